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
from .lanes import lane_integer, step
from .outcomes import kernel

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
        arrays = (each.astype(integer, "C") for each in (values.T, layer.weights, bias, squares))
        steps = _steps(*arrays, layer.radial and not key.check)
        np.bitwise_or.at(seen, design.rows_of(key) % len(seen), steps)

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
def _steps(inputs: Any, weights: Any, bias: Any, squares: Any, radial: bool) -> Any:
    """Per neuron, the bits ever 1 and ever 0 in its products, then in its running sums."""
    seen = np.empty((len(weights), 4), inputs.dtype)
    whole, acc = inputs.dtype.type, np.empty(inputs.shape[1], inputs.dtype)
    for j in range(len(weights)):
        for s in range(len(acc)):
            acc[s] = bias[j]
        product_any, product_all, acc_any, acc_all = whole(0), whole(-1), bias[j], bias[j]
        for i in range(len(inputs)):
            x, weight = inputs[i], weights[j, i]
            for s in range(len(acc)):
                total = whole(
                    step(acc[s], x[s], weight + squares[j] * x[s], radial, (-1, 0, -1, 0))
                )
                product, acc[s] = whole(total - acc[s]), total
                product_any = whole(product_any | product)
                product_all = whole(product_all & product)
                acc_any, acc_all = whole(acc_any | total), whole(acc_all & total)
        seen[j, 0], seen[j, 1] = product_any, ~product_all
        seen[j, 2], seen[j, 3] = acc_any, ~acc_all
    return seen
