"""Which faults are ever excited: whose bit, in the fault-free run, differs from the stuck value.

A fault that is never excited leaves the run exactly as it was, so that run is all there is to ask.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....core.arrays import Codes
from ....design.checksums import CheckLayer
from ....design.design import Design
from ....design.faults import FaultList
from ....design.sites import Bank, BankKey, Role
from .lanes import lane_integer, product
from .simd import WIDTH, cast, item, kernel, load, store, tiled, zeros

_SAMPLES = 1024


class Excitation:
    """Per word, as two rows: the bits that are ever 1, and the bits that are ever 0."""

    def __init__(self, design: Design, codes: Codes, *, lanes: bool) -> None:
        self._design, network = design, design.network
        self._values = [np.zeros((2, size), np.int64) for size in network.sizes]
        self._lanes = [np.zeros((group.count, 4), np.int64) for group in design.lane_groups]
        banks = [key for key in design.sites.by_key if key.role is Role.WEIGHT and lanes]
        for first in range(0, len(codes), _SAMPLES):
            trace = network.trace(codes[first : first + _SAMPLES])
            for seen, values in zip(self._values, trace, strict=True):
                seen |= [np.bitwise_or.reduce(values), ~np.bitwise_and.reduce(values)]
            for key in (key for key in banks if key.copy < design.repeats(key)):
                self._add_steps(key, trace[key.layer or 0])

    def _add_steps(self, key: BankKey, values: Codes) -> None:
        design, layer, seen = self._design, self._design.layer_of(key), self._lanes[key.check]
        bias, integer = (
            design.parameters(key._replace(role=Role.BIAS))[0],
            lane_integer(design.lanes_of(key).acc_word),
        )
        squares = layer.squares if isinstance(layer, CheckLayer) else 0 * bias
        arrays = (each.astype(integer, "C") for each in (layer.weights, bias, squares))
        steps = zeros(integer, layer.neurons, 4, WIDTH)
        _steps(tiled(values, integer), *arrays, layer.radial and not key.check, steps)
        np.bitwise_or.at(seen, design.rows_of(key) % len(seen), np.bitwise_or.reduce(steps, axis=2))

    def excited(self, faults: FaultList) -> NDArray[np.bool_]:
        excited = np.zeros(len(faults), np.bool_)
        for bank, places in faults.by_bank():
            some = faults[places]
            ones, zeros = self._seen(bank)[:, some.site - bank.first]
            mask = some.masks(bank.word)
            excited[places] = (~mask(-1) & ones | mask(0) & zeros) & bank.word.mask != 0
        return excited

    def _seen(self, bank: Bank) -> Codes:
        match bank.role:
            case Role.PRODUCT:
                return self._lanes[bank.key.check].T[:2]
            case Role.ACCUMULATOR:
                return self._lanes[bank.key.check].T[2:]
            case Role.INPUT | Role.NEURON:
                return self._values[bank.reader]
            case Role.WEIGHT | Role.BIAS:
                codes, word = self._design.parameters(bank.key)
                stored = word.encode(codes).ravel()
                return np.array([stored, ~stored])


@kernel
def _steps(tiles: Any, weights: Any, bias: Any, squares: Any, radial: bool, seen: Any) -> None:
    """Per neuron, the bits ever 1 and ever 0 in its products, then in its running sums."""
    for j in range(len(weights)):
        start = cast(bias[j], tiles.dtype)
        product_ones, product_zeros, ones, zeros = start * 0, start * 0, start, start ^ -1
        for group in range(len(tiles)):
            sums = start
            for i in range(tiles.shape[1]):
                x = load(tiles, group, i)
                word = product(x, x * item(squares, j) + item(weights, j, i), radial)
                product_ones, product_zeros = product_ones | word, product_zeros | word ^ -1
                sums += word
                ones, zeros = ones | sums, zeros | sums ^ -1
        store(product_ones, seen, j, 0)
        store(product_zeros, seen, j, 1)
        store(ones, seen, j, 2)
        store(zeros, seen, j, 3)
