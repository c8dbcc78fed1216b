"""What the float network does on the calibration data."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..core.arrays import Codes, Reals
from ..core.errors import InputError
from ..core.network import Activation, Dense, Layer, Network
from ..core.progress import progress
from ..core.quantized import QuantizedNetwork

_FIT_ROWS = 4096  # more rows than this no longer improve the rounding
_BLOCK_ROWS = 1024
_GROUPS = 16


class Extent(NamedTuple):
    """Per column, the least and greatest value to expect."""

    low: Reals
    high: Reals

    @property
    def peak(self) -> Reals:
        return np.maximum(self.high, -self.low)


def float_model(model: Any, y: Any = None) -> Network:
    """The network to quantize: a classifier's last sigmoid or tanh changes no decision."""
    network = model.source if isinstance(model, QuantizedNetwork) else model
    if not isinstance(network, Network):
        raise InputError(
            f"only an fthw network can be quantized, not {type(model).__name__}; "
            "see fthw.load, fthw.from_torch and fthw.from_sklearn"
        )
    network = network.for_targets(y)
    *hidden, last = network.layers
    squashed = isinstance(last, Dense) and last.activation.name in ("sigmoid", "tanh")
    if squashed and network.schema.classifies:
        last = replace(last, activation=Activation(), output_format=None)
        return replace(network, layers=[*hidden, last])
    return network


class Calibration:
    """One pass of the float network over the data, shared by all the widths that are tried.

    Rounding is fitted to the rows `fitted`, whose `values` and `sums` are kept. `unseen` are the
    others, on which the loss is as it will be on new data. Stage 0 is the inputs, and stage k + 1
    the outputs of layer k.
    """

    def __init__(self, source: Network, x: Any, y: Any = None) -> None:
        self.source, self.rows = source, source.schema.rows(x)
        count = len(self.rows)
        self.truth = None if y is None else source.schema.truth(y, count)
        order = np.random.default_rng(0).permutation(count)
        cut = min(count * 3 // 4, _FIT_ROWS) if count >= 64 else count
        self.fitted, self.unseen = order[:cut], order[cut:]
        self.outputs, self._extremes = self._survey(order)
        self.values, self.sums = [source.scaled_inputs(self.rows[self.fitted])], []
        for layer in source.layers:
            self.sums.append(layer.accumulate(self.values[-1]))
            self.values.append(layer.activate(self.sums[-1]))

    def _survey(self, order: Codes) -> tuple[Reals, list[Extent]]:
        """The outputs for every row, and each stage's extremes as [groups of rows, columns]."""
        source, count = self.source, len(order)
        groups = min(_GROUPS, count)
        blocks = np.array_split(order, groups * -(-count // (groups * _BLOCK_ROWS)))
        outputs = np.empty((count, source.sizes[-1]))
        ends = [np.empty((2, len(blocks), size)) for size in source.sizes]
        for at, block in enumerate(progress("calibrating", blocks)):
            with np.errstate(over="ignore", invalid="ignore"):
                trace = source.trace(self.rows[block])
            outputs[block] = source.schema.outputs.undo(trace[-1])
            for end, values in zip(ends, trace, strict=True):
                end[:, at] = values.min(axis=0), values.max(axis=0)
        if not all((np.abs(end) < 1e100).all() for end in ends):
            raise InputError("the float network gives values beyond 1e100 on this data")
        grouped = [end.reshape(2, -1, groups, end.shape[-1]) for end in ends]
        return outputs, [Extent(low.min(axis=0), high.max(axis=0)) for low, high in grouped]

    def extent(self, stage: int, bits: int, *, bounded: bool) -> Extent:
        """The values that a word of `bits` bits should hold, on new rows too.

        The groups' extremes agree where values are bounded and scatter where they have a tail, so
        their scatter measures the headroom to leave, and a wider word can spare more. One saturated
        row can take a regression past a bound on its loss, so a `bounded` one leaves more still.
        """
        lows, highs = self._extremes[stage]
        low, high = lows.min(axis=0), highs.max(axis=0)
        careful = bounded and not self.source.schema.classifies
        reach = (7 if careful else 4) + (bits - 8)  # in standard deviations
        floor = 0 if low.min() >= 0 else -np.inf
        shared = np.count_nonzero(high == high.max()) > 1  # a true limit, such as a white pixel
        ceiling = high.max() if shared and not stage else np.inf
        if stage:
            floor, ceiling = bounds(self.source.layers[stage - 1])
        elif (limits := self.source.input_limits) is not None:
            floor, ceiling = np.maximum(floor, limits[0]), np.minimum(ceiling, limits[1])
        return Extent(
            np.clip(lows.mean(axis=0) - reach * lows.std(axis=0), floor, low),
            np.clip(highs.mean(axis=0) + reach * highs.std(axis=0), high, ceiling),
        )


def bounds(layer: Layer) -> Reals:
    """The least and greatest output that a float layer can give."""
    if isinstance(layer, Dense):
        return layer.activate(np.array([-1e120, 1e120]))
    return np.array([0.0, 1.0])
