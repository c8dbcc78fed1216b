"""A network and its fault-free run as the flat float arrays that the kernels read.

Every number is a whole one, or one times a power of two, and small enough for its float type to
hold exactly. Floats are used because their arithmetic vectorises at any width.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ....core.arrays import Codes, Reals
from ....core.formats import Rounding
from ....core.quantized import QuantizedLayer, QuantizedNetwork
from ....design.judge import Judge

Floats = NDArray[Any]  # float32 where that is exact, else float64


class Net(NamedTuple):
    """Values are numbered inputs first, then layer by layer; layer l reads from `start[l]` on."""

    start: Codes
    weight_start: Codes
    weights: Floats  # each layer's as [inputs, neurons]
    bias: Floats  # per value, like the next two
    up: Floats  # level = round(acc * up), or acc * down where acc is negative
    down: Floats
    low: Floats  # per layer, like the next four
    high: Floats
    half: Floats  # added before the floor
    even: NDArray[np.bool_]  # round half to even instead
    table_start: Codes  # where level 0 is in `tables`
    tabled: NDArray[np.bool_]
    tables: Floats
    radial: bool
    raw_output: bool  # the last layer has no activation


class SoundRun(NamedTuple):
    """The fault-free run of a few samples, and what to judge outputs by."""

    sums: Floats  # [samples, values]
    values: Floats  # [samples, values]
    columns: Floats  # the same as [values, samples]
    classifies: bool
    multi_label: bool
    decision: Codes  # `Judge.classes`
    label: Codes  # as [samples, 1], or [samples, outputs] if multi-label; -1 with no labels
    slack: Reals  # per output, like the next
    units: Reals  # zero with no labels
    error: Reals  # [samples, outputs], in target units


def float_type(network: QuantizedNetwork, first_sums: Codes) -> type:
    """float32 if no sum under one fault can outgrow it."""
    for number, layer in enumerate(network.layers):
        reach = (np.abs(first_sums).max() if number == 0 else _reach(layer)) + _one_fault(layer)
        if max(int(reach) * layer.finish.largest_odd_gain, layer.output_word.max) >= 1 << 23:
            return np.float64
    return np.float32


def _reach(layer: QuantizedLayer) -> int:
    """The largest sum for any inputs, with the weights as they are."""
    bias = 0 if layer.bias_word is None else -layer.bias_word.min
    return int(np.abs(layer.weights).sum(axis=1).max()) * layer.input_word.mask + bias


def _one_fault(layer: QuantizedLayer) -> int:
    """The most that one faulty word, or a term of its effect, can add to a sum."""
    x, w = layer.input_word.bits, layer.weight_word.bits
    product = 8 << 2 * max(x, w) if layer.radial else 1 << (x + w)
    return max(product, 0 if layer.bias_word is None else layer.bias_word.mask)


def pack_network(network: QuantizedNetwork, real: type) -> Net:
    layers, finishes = network.layers, [layer.finish for layer in network.layers]

    def per_value(parts: Sequence[Any]) -> Floats:
        return np.concatenate([np.zeros(network.sizes[0]), *parts]).astype(real)

    tables = [np.zeros(0) if f.table is None else f.table for f in finishes]
    table_start = np.cumsum([0, *map(len, tables)])[:-1] - [f.low for f in finishes]
    return Net(
        start=np.cumsum([0, *network.sizes]),
        weight_start=np.cumsum([0, *(layer.weights.size for layer in layers)]),
        weights=np.concatenate([layer.weights.T.ravel() for layer in layers]).astype(real),
        bias=per_value(
            [np.zeros(each.neurons) if each.bias is None else each.bias for each in layers]
        ),
        up=per_value([f.factors[1] for f in finishes]),
        down=per_value([f.factors[0] for f in finishes]),
        low=np.array([f.low for f in finishes], real),
        high=np.array([f.high for f in finishes], real),
        half=np.array([0.5 * (f.rounding is Rounding.HALF_UP) for f in finishes], real),
        even=np.array([f.rounding is Rounding.HALF_EVEN for f in finishes]),
        table_start=table_start.astype(np.int64),
        tabled=np.array([f.table is not None for f in finishes]),
        tables=np.concatenate(tables).astype(real),
        radial=layers[0].radial,
        raw_output=layers[-1].activation is None,
    )


def pack_run(judge: Judge, sums: Sequence[Codes], values: Sequence[Codes], real: type) -> SoundRun:
    """`sums` has each layer's accumulators, and `values` the inputs and each layer's codes."""
    network, truth = judge.network, judge.truth
    classifies, multi_label = network.schema.classifies, network.schema.multi_label
    unlabelled = np.full(judge.clean.shape if multi_label else len(judge), -1)
    label = truth if truth is not None and classifies else unlabelled
    targets = None if classifies else truth
    rows = np.concatenate(values, axis=1, dtype=real)
    return SoundRun(
        sums=np.concatenate([np.zeros(values[0].shape, real), *sums], axis=1, dtype=real),
        values=rows,
        columns=np.ascontiguousarray(rows.T),
        classifies=classifies,
        multi_label=multi_label,
        decision=judge.classes,
        label=np.ascontiguousarray(label.reshape(len(judge), -1)),
        slack=judge.slack,
        units=judge.units * (targets is not None),
        error=np.zeros(judge.clean.shape)
        if targets is None
        else network.decode(judge.clean) - targets,
    )
