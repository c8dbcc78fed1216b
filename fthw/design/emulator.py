"""The emulator: the readable definition of what a design computes under faults."""

import numpy as np
from numpy.typing import NDArray

from ..core.arrays import Codes
from ..core.quantized import QuantizedLayer
from .design import Design
from .faults import Mask, Masks
from .protection import Block
from .sites import BankKey, Role
from .streams import Outputs, Status


def emulate(design: Design, codes: Codes, masks: Masks) -> Outputs:
    """What the design gives for input codes, with any number of faulty words."""
    if not masks:
        return Outputs(design.network.infer(codes), np.zeros(len(codes), np.int64), False)
    run = Emulation(design, codes, masks)
    return Outputs(run.outputs, run.status, bool(run.status.any()))


def majority(a: Codes, b: Codes, c: Codes) -> Codes:
    return a & b | a & c | b & c


class Emulation:
    """Values come as a list: one array for each copy of the block that holds them."""

    def __init__(self, design: Design, codes: Codes, masks: Masks) -> None:
        self.design, self.masks = design, masks
        self.status = np.zeros(len(codes), np.int64)
        copies = range(design.protection.copies(Block.ACTIVATION))
        values = [self.read(codes, BankKey.values(0, copy)) for copy in copies]
        for at, layer in enumerate(design.network.layers):
            sums = self.layer_sums(at, values)
            values = [self.read(layer.finish(sums[c]), BankKey.values(at + 1, c)) for c in copies]
        [self.outputs] = self.cross(values, 1)

    def read(self, words: Codes, key: BankKey) -> Codes:
        """The words of one bank as their readers see them."""
        faulty = {site.index: mask for site, mask in self.masks.items() if site.bank.key == key}
        if faulty:
            words = words.copy()
        for index, mask in faulty.items():
            words[..., *index] = mask(words[..., *index])
        return words

    def flag(self, status: Status, samples: NDArray[np.bool_] | np.bool_) -> None:
        self.status |= status * samples

    def cross(self, values: list[Codes], copies: int) -> list[Codes]:
        """Pass values to a block with this many copies: copy to copy, fanned out, or voted."""
        if len(values) <= copies:
            return values * (copies // len(values))
        return [self.vote(*values)]

    def vote(self, a: Codes, b: Codes, c: Codes) -> Codes:
        self.flag(Status.CORRECTED, ((a != b) | (a != c)).any(axis=-1))
        return majority(a, b, c)

    def parameters(self, key: BankKey) -> Codes:
        """A layer's weights or biases, as a lane reads them from memory."""
        codes, word = self.design.parameters(key)
        stored = self.read(word.encode(codes), key)
        if word.protected:
            self.flag(Status.CORRECTED, word.syndrome(stored).any())
        return word.decode(stored)

    def layer_sums(self, at: int, values: list[Codes]) -> list[Codes]:
        design, layer = self.design, self.design.network.layers[at]
        tripled = np.arange(layer.neurons) % design.schedule.lanes < design.protection.lanes
        if tripled.all() or not tripled.any():
            return self.through_lanes(at, values, 3 if tripled.all() else 1)
        three, one = self.through_lanes(at, values, 3, ~tripled), self.through_lanes(at, values, 1)
        return [np.where(tripled, a, b) for a, b in zip(three, one, strict=True)]

    def through_lanes(
        self, at: int, values: list[Codes], copies: int, absent: NDArray[np.bool_] | None = None
    ) -> list[Codes]:
        """The sums if each lane has this many copies. The `absent` neurons meet no voter."""
        sums, memories = [], self.design.protection.copies(Block.MEMORIES)
        for copy, x in enumerate(self.cross(values, copies)):
            weights = self.parameters(BankKey(Role.WEIGHT, at, copy % memories))
            bias = self.parameters(BankKey(Role.BIAS, at, copy % memories))
            sums.append(self.lane_sums(self.design.network.layers[at], x, weights, bias, copy))
        present = sums if absent is None else [each * ~absent for each in sums]
        return self.cross(present, len(values))

    def lane_sums(
        self, layer: QuantizedLayer, x: Codes, weights: Codes, bias: Codes, copy: int
    ) -> Codes:
        """Every neuron's accumulator, as this copy of its lane works it out."""
        sums, lanes = layer.accumulate(x, weights, bias), self.design.schedule.lanes
        on_product, on_acc = (
            {site.index[0]: mask for site, mask in self.masks.items() if site.bank.key == key}
            for key in (BankKey(Role.PRODUCT, None, copy), BankKey(Role.ACCUMULATOR, None, copy))
        )
        for lane in on_product | on_acc:
            mine = slice(lane, None, lanes)
            masks = on_product.get(lane, Mask()), on_acc.get(lane, Mask())
            sums[:, mine] = self.steps(layer, x, weights[mine], bias[mine], *masks)
        return sums

    def steps(
        self,
        layer: QuantizedLayer,
        x: Codes,
        weights: Codes,
        bias: Codes,
        on_product: Mask,
        on_acc: Mask,
    ) -> Codes:
        """One lane's neurons, input by input: under a lane fault the order matters."""
        sums = on_acc(np.tile(bias, (len(x), 1)))
        for index in range(layer.inputs):
            product = on_product(layer.product(x[:, index, None], weights[:, index]))
            sums = on_acc(self.design.acc_word.wrap(sums + product))
        return sums
