"""What the float network does on the calibration data."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..core.activations import SIGMOID, TANH, Activation
from ..core.arrays import Codes, Reals
from ..core.balance import is_uneven, repeated_evenly, row_classes
from ..core.errors import InputError
from ..core.formats import Word
from ..core.network import Dense, Network
from ..core.progress import progress
from ..core.quantized import QuantizedNetwork
from .lookalikes import Lookalikes
from .thresholds import Threshold, with_threshold

_FIT_ROWS = 4096  # more rows than this no longer improve the rounding
_BLOCK_ROWS = 1024
_GROUPS = 16
_REACH, _CAUTIOUS_REACH = 4, 7  # of an 8-bit word; a wider one can spare more
_FEWEST_LOOKALIKES, _MOST_LOOKALIKES = 2048, 16384
_MOST_PRODUCTS = 1 << 28  # lookalikes × weights, which decides the time that a trial takes
_HEADROOM = 0.5  # as a share of how far lookalikes went beyond the given rows


class Extent(NamedTuple):
    """Per column, the least and greatest value to expect."""

    low: Reals
    high: Reals

    @property
    def peak(self) -> Reals:
        return np.maximum(self.high, -self.low)


def float_model(model: Any, y: Any = None, threshold: Threshold | None = None) -> Network:
    """The network to quantize: a classifier's last sigmoid or tanh changes no decision."""
    network = model.source if isinstance(model, QuantizedNetwork) else model
    if not isinstance(network, Network):
        raise InputError(
            f"only an fthw network can be quantized, not {type(model).__name__}; "
            "see fthw.load, fthw.from_torch and fthw.from_sklearn"
        )
    network = network.for_targets(y)
    if threshold is not None:
        return with_threshold(network, threshold)
    *hidden, last = network.layers
    squashed = isinstance(last, Dense) and last.activation.curve in (SIGMOID, TANH)
    if squashed and network.schema.classifies:
        last = replace(last, activation=Activation(), output_format=None)
        return replace(network, layers=[*hidden, last])
    return network


class Calibration:
    """What the float network does on the data, shared by all the widths that are tried.

    Rounding is fitted to the rows `fitted`, whose `values` and `sums` are kept. Stage 0 is the
    inputs, and stage k + 1 the outputs of layer k.

    One rare row that saturates can take an RMS error far past its bound. A `cautious` calibration
    therefore also draws `lookalikes`, many more rows than were given, to set ranges and judge by.
    Where inputs are `raw`, those are counts of that word too.
    """

    def __init__(
        self,
        source: Network,
        x: Any,
        y: Any = None,
        *,
        cautious: bool = False,
        raw: Word | None = None,
    ) -> None:
        self.source, self.rows = source, source.schema.rows(x)
        schema, count = source.schema, len(self.rows)
        self.truth = None if y is None else schema.truth(y, count)
        order = np.random.default_rng(0).permutation(count)
        self.outputs, self._extremes = self._survey(order)
        # Some rows are left out of the fitting, so that the loss shows any overfitting.
        cut = min(count * 3 // 4, _FIT_ROWS) if count >= 64 else count
        if schema.classifies:
            classes = row_classes(schema.decide(self.outputs) if self.truth is None else self.truth)
            order = order[repeated_evenly(classes[order], cut)] if is_uneven(classes) else order
        self.fitted = self.rows[order[:cut]]
        self.lookalikes: Reals | None = None
        self._records: list[Reals] = []
        if cautious:
            self._look_further(raw)
        self.values, self.sums = [source.scaled_inputs(self.fitted)], []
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

    def _look_further(self, raw: Word | None) -> None:
        source = self.source
        weights = sum(layer.weights.size for layer in source.layers)
        count = min(max(_MOST_PRODUCTS // weights, _FEWEST_LOOKALIKES), _MOST_LOOKALIKES)
        near, far = (
            np.sort(source.schema.inputs.undo(np.array(self._extrapolated(0, reach))), axis=0)
            for reach in (_REACH, _CAUTIOUS_REACH)
        )
        if raw:
            near, far = (ends.clip(raw.min, raw.max) for ends in (near, far))
        maker = Lookalikes(self.rows, near[0], near[1], whole=bool(raw))
        self.lookalikes = maker.draw(count)
        extreme = maker.extreme(source, self.lookalikes, far)
        self._records = source.trace(extreme)
        # With the extreme rows among those fitted, no weight is saturated for seeming unused.
        filling = maker.draw(min(_FIT_ROWS - len(self.fitted), count))
        self.fitted = np.vstack([self.fitted, filling, extreme])

    def extent(self, stage: int, bits: int, *, free: bool) -> Extent:
        """The values that a word of `bits` bits should hold, on new rows too.

        A cautious calibration leaves more room in a `free` word, which can be widened for it.
        """
        cautious = free and self.lookalikes is not None
        if not (cautious and stage):
            return self._extrapolated(stage, (_CAUTIOUS_REACH if cautious else _REACH) + bits - 8)
        low, high = self._records[stage].min(axis=0), self._records[stage].max(axis=0)
        lows, highs = self._extremes[stage]
        # The further the search got beyond the given rows, the more may be left to find.
        gained = np.array([lows.min(axis=0) - low, high - highs.max(axis=0)])
        room = _HEADROOM * gained
        floor, ceiling = self.source.layers[stage - 1].bounds
        return Extent(np.maximum(low - room[0], floor), np.minimum(high + room[1], ceiling))

    def _extrapolated(self, stage: int, reach: int) -> Extent:
        """The groups' mean extremes, moved out by `reach` of their standard deviations.

        They agree where values are bounded, and scatter where values have a tail.
        """
        lows, highs = self._extremes[stage]
        low, high = lows.min(axis=0), highs.max(axis=0)
        floor = 0 if low.min() >= 0 else -np.inf
        shared = np.count_nonzero(high == high.max()) > 1  # a true limit, such as a white pixel
        ceiling = high.max() if shared and not stage else np.inf
        if stage:
            floor, ceiling = self.source.layers[stage - 1].bounds
        elif (limits := self.source.input_limits) is not None:
            floor, ceiling = np.maximum(floor, limits[0]), np.minimum(ceiling, limits[1])
        return Extent(
            np.clip(lows.mean(axis=0) - reach * lows.std(axis=0), floor, low),
            np.clip(highs.mean(axis=0) + reach * highs.std(axis=0), high, ceiling),
        )
