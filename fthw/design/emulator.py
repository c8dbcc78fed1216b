"""The emulator: the readable definition of what a design computes under faults."""

import numpy as np
from numpy.typing import NDArray

from ..core.arrays import Codes
from ..core.formats import Word
from .checksums import CheckLayer, checked
from .design import Design
from .faults import Mask, Masks
from .lanes import Layer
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
        for at in range(len(design.network.layers)):
            sums = self.layer_sums(at, values)
            values = [
                self.read(self.finish(at, sums[c]), BankKey.values(at + 1, c)) for c in copies
            ]
        [self.outputs] = self.cross(values, 1)

    def finish(self, at: int, sums: Codes) -> Codes:
        return self.design.network.layers[at].finish(sums)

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
        """Pass values to a block with this many copies: copy to copy, fanned out, or voted.

        Of two copies, the first is believed and the second is only compared with it.
        """
        if len(values) <= copies:
            return values * (copies // len(values))
        if len(values) == 2:
            self.flag(Status.UNTRUSTED, (values[0] != values[1]).any(axis=-1))
            return values[:1]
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
        if design.protection.checks:
            return [self.checked_sums(at, *self.cross(values, 1))] * len(values)
        if design.schedule.repeats(layer) > 1:
            return [self.repeated_sums(at, *self.cross(values, 1))] * len(values)
        tripled = np.arange(layer.neurons) % design.schedule.lanes < design.protection.lanes
        if design.protection.lanes in (0, design.schedule.lanes):
            return self.through_lanes(at, values, 3 if tripled.all() else 1)
        three, one = self.through_lanes(at, values, 3, ~tripled), self.through_lanes(at, values, 1)
        return [np.where(tripled, a, b) for a, b in zip(three, one, strict=True)]

    def checked_sums(self, at: int, x: Codes) -> Codes:
        sums, checks = (self.sums(BankKey(Role.WEIGHT, at, 0, check), x) for check in (False, True))
        sums, corrected, lost = checked(
            sums, checks, self.design.schedule.lanes, self.design.acc_word
        )
        self.flag(Status.CORRECTED, corrected)
        self.flag(Status.UNTRUSTED, lost)
        return sums

    def repeated_sums(self, at: int, x: Codes) -> Codes:
        a, b, c = (self.sums(BankKey(Role.WEIGHT, at, copy), x) for copy in range(3))
        self.flag(Status.UNTRUSTED, ((a != b) & (a != c) & (b != c)).any(axis=-1))
        return self.vote(a, b, c)

    def through_lanes(
        self, at: int, values: list[Codes], copies: int, absent: NDArray[np.bool_] | None = None
    ) -> list[Codes]:
        """The sums if each lane has this many copies. The `absent` neurons meet no voter."""
        memories = self.design.protection.copies(Block.MEMORIES)
        sums = [
            self.sums(BankKey(Role.WEIGHT, at, copy % memories), x, copy)
            for copy, x in enumerate(self.cross(values, copies))
        ]
        present = sums if absent is None else [each * ~absent for each in sums]
        return self.cross(present, len(values))

    def sums(self, key: BankKey, x: Codes, copy: int = 0) -> Codes:
        """The accumulator for each row of a bank of weights, in this copy of its lane."""
        weights, bias = self.parameters(key), self.parameters(key._replace(role=Role.BIAS))
        lane_keys = (
            BankKey(role, None, copy, key.check) for role in (Role.PRODUCT, Role.ACCUMULATOR)
        )
        return self.lane_sums(key, x, weights, bias, *lane_keys)

    def lane_sums(
        self, key: BankKey, x: Codes, weights: Codes, bias: Codes, product: BankKey, acc: BankKey
    ) -> Codes:
        layer, word = self.design.layer_of(key), self.design.lanes_of(key).acc_word
        sums = layer.accumulate(x, weights, bias)
        on_product, on_acc = (
            {site.index[0]: mask for site, mask in self.masks.items() if site.bank.key == each}
            for each in (product, acc)
        )
        for lane in on_product | on_acc:
            mine = self.design.rows_on(lane, key)
            part = layer.rows(mine) if isinstance(layer, CheckLayer) else layer
            masks = on_product.get(lane, Mask()), on_acc.get(lane, Mask())
            sums[:, mine] = self.steps(part, word, x, weights[mine], bias[mine], *masks)
        return sums

    def steps(
        self,
        layer: Layer,
        word: Word,
        x: Codes,
        weights: Codes,
        bias: Codes,
        on_product: Mask,
        on_acc: Mask,
    ) -> Codes:
        """One lane's neurons, input by input: under a lane fault the order matters."""
        sums = on_acc(np.tile(bias, (len(x), 1)))
        for index in range(x.shape[1]):
            product = on_product(layer.product(x[:, index, None], weights[:, index]))
            sums = on_acc(word.wrap(sums + product))
        return sums
