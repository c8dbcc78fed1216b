"""The emulator: the readable definition of what a design computes under faults."""

import numpy as np
from numpy.typing import NDArray

from ..core.arrays import Codes
from ..core.quantized import QuantizedLayer
from .design import Design
from .faults import Mask, Masks
from .sites import SiteKind, copy_label


def emulate(design: Design, codes: Codes, masks: Masks) -> Codes:
    """Output codes for input codes, with any number of faulty words."""
    return Emulation(design, codes, masks).outputs if masks else design.network.infer(codes)


def detect(design: Design, codes: Codes, masks: Masks) -> NDArray[np.bool_]:
    """Per sample, whether it would raise a protected design's `error` output."""
    return Emulation(design, codes, masks).seen


def majority(a: Codes, b: Codes, c: Codes) -> Codes:
    return a & b | a & c | b & c


class Emulation:
    """Values come as a list: one array for each copy of the block that holds them."""

    def __init__(self, design: Design, codes: Codes, masks: Masks) -> None:
        self.design, self.masks = design, masks
        self.seen = np.zeros(len(codes), np.bool_)
        copies = range(design.protection.copies("activation"))
        values = [self.read(codes, "input", copy) for copy in copies]
        for at, layer in enumerate(design.network.layers):
            sums = self.layer_sums(at, values)
            values = [self.read(layer.finish(sums[c]), f"L{at}.neuron", c) for c in copies]
        [self.outputs] = self.cross(values, 1)

    def read(self, words: Codes, label: str, copy: int) -> Codes:
        """The words of one bank as their readers see them."""
        label = copy_label(label, copy)
        faulty = {site.index: mask for site, mask in self.masks.items() if site.bank.label == label}
        if faulty:
            words = words.copy()
        for index, mask in faulty.items():
            words[..., *index] = mask(words[..., *index])
        return words

    def cross(self, values: list[Codes], copies: int) -> list[Codes]:
        """Pass values to a block with this many copies: copy to copy, fanned out, or voted."""
        if len(values) <= copies:
            return values * (copies // len(values))
        return [self.vote(*values)]

    def vote(self, a: Codes, b: Codes, c: Codes) -> Codes:
        self.seen |= ((a != b) | (a != c)).any(axis=1)
        return majority(a, b, c)

    def parameters(self, at: int, kind: SiteKind, copy: int) -> Codes:
        """A layer's weights or biases, as a copy of a lane reads them from memory."""
        codes, word = self.design.parameters(at, kind)
        copy %= self.design.protection.copies("memories")
        stored = self.read(word.encode(codes), f"L{at}.{kind}", copy)
        if word.protected:
            self.seen |= word.syndrome(stored).any()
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
        inputs = enumerate(self.cross(values, copies))
        sums = [self.lane_sums(at, x, copy) for copy, x in inputs]
        return self.cross(
            sums if absent is None else [each * ~absent for each in sums], len(values)
        )

    def lane_sums(self, at: int, x: Codes, copy: int) -> Codes:
        """Every neuron's accumulator, as this copy of its lane works it out."""
        layer = self.design.network.layers[at]
        weights = self.parameters(at, SiteKind.WEIGHT, copy)
        bias = self.parameters(at, SiteKind.BIAS, copy)
        sums = layer.accumulate(x, weights, bias)
        lanes: dict[int, list[Mask]] = {}
        for site, mask in self.masks.items():
            if site.bank.kind is SiteKind.LANE and site.bank.copy == copy:
                on_acc = site.bank.label.startswith("lane.acc")
                lanes.setdefault(site.index[0], [Mask(), Mask()])[on_acc] = mask
        for lane, masks in lanes.items():
            mine = slice(lane, None, self.design.schedule.lanes)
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
