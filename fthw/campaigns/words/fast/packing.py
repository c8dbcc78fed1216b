"""A network and its fault-free run as the flat float arrays that the kernels read.

Every number is a whole one, or one times a power of two, and small enough for its float type to
hold exactly. Floats are used because every processor multiplies and adds them in one instruction.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ....core.arrays import Codes, Reals
from ....core.formats import Rounding
from ....core.quantized import QuantizedLayer, QuantizedNetwork
from ....design.design import Design
from ....design.judge import Judge
from .simd import WIDTH, padded, tiled, zeros

Floats = NDArray[Any]  # float32 where that is exact, else float64
CLASSES, LABELS, VALUES = range(3)  # what the outputs stand for
BELOW, ABOVE, STEEPEST = range(3)  # slopes for sums below 0, for the rest, and the larger size
_EXACT = 1 << 23  # a float32 holds the whole numbers up to here, and their halves


class Net(NamedTuple):
    """Neurons are numbered through all layers. One more layer passes the outputs on as they are.

    Weights, slopes and a run's sums end in zeros, so that a vector can be read from any place on.
    """

    layers: np.ndarray  # see `_layer_records`
    inputs: int  # values are numbered too: the inputs, then the neurons
    weights: Floats  # each layer's as [inputs, neurons]
    slopes: Floats  # per neuron, what a step of its sum adds to its level: three rows, named above
    tables: Floats


class SoundRun(NamedTuple):
    """The fault-free run of some samples, and what to judge outputs by."""

    sums: Floats  # [samples, neurons]
    values: Floats  # [samples, values]
    tiles: Floats  # the same as [groups of samples, values, samples of the group]
    task: int
    classes: Codes  # `Judge.classes`
    truth: Reals  # per sample: its class, its labels, or its errors in target units; see `units`
    slack: Reals  # per output, like the next
    units: Reals  # with no labels these are 0, and a classifier's truth is -1


class Scratch(NamedTuple):
    """One thread's vectors."""

    fan_out: Floats  # per neuron of a layer, its weights for the values that are moved
    heaviest: Floats  # the largest magnitude in each of those
    sums: Floats  # per neuron of a layer
    changes: Floats  # per neuron of a layer, in its code
    moved: Codes  # the neurons for which that is not 0
    marks: NDArray[np.int32]  # per kind of fault and sample: see `tallies.note`
    gains: Reals  # per kind of fault


def allocate(net: Net, run: SoundRun) -> Scratch:
    room, real = int(net.layers["neurons"].max()) + WIDTH, net.weights.dtype
    fan_out, sums, changes = zeros(real, 3, room, WIDTH)
    heaviest, moved = np.zeros(room, real), np.zeros(room, np.int64)
    marks, gains = np.zeros((3, padded(len(run.sums))), np.int32), np.zeros((3, WIDTH))
    return Scratch(fan_out, heaviest, sums, changes, moved, marks, gains)


def float_type(design: Design, first_sums: Codes) -> type:
    """float32 if no sum under one fault can outgrow it, or a lane's only where levels saturate."""
    for number, layer in enumerate(design.network.layers):
        finish = layer.finish
        reach = (np.abs(first_sums).max() if number == 0 else _reach(layer)) + _one_fault(layer)
        exact, slopes = _EXACT // finish.largest_odd_gain, np.abs(finish.factors)
        saturated = exact * slopes[slopes > 0].min() >= max(-finish.low, finish.high)
        lanes_fit = saturated or design.unrolled or design.acc_word.max < exact
        if reach >= exact or layer.output_word.max >= _EXACT or not lanes_fit:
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
    layers = network.layers
    weights = [*(each.weights.T for each in layers), np.eye(network.sizes[-1])]
    tables = [each.finish.table for each in layers if each.finish.table is not None]
    slopes = np.hstack([*(each.finish.factors for each in layers), np.zeros((2, WIDTH))])
    return Net(
        layers=_layer_records(network, real),
        inputs=network.sizes[0],
        weights=np.concatenate([*weights, np.zeros(WIDTH)], None, dtype=real),
        slopes=np.vstack([slopes, np.abs(slopes).max(axis=0)], dtype=real),
        tables=np.concatenate([[], *tables], dtype=real),
    )


def _layer_records(network: QuantizedNetwork, real: type) -> np.ndarray:
    """`level_zero` is a place in the tables. A `bent` layer has two slopes, a `raw` one no
    activation, and an `even` one rounds half to even; the others add `half` and take the floor.
    """
    places = ("inputs", "neurons", "first_input", "first_neuron", "first_weight", "level_zero")
    flags = ("radial", "last", "raw", "bent", "even", "tabled")
    kinds = {places: np.int64, ("low", "high", "half"): real, flags: np.bool_}
    fields = np.dtype([(name, kind) for names, kind in kinds.items() for name in names], align=True)
    records, sizes = [], network.sizes
    value = neuron = weight = entry = 0
    for layer in network.layers:
        finish, tabled = layer.finish, layer.finish.table is not None
        half, even = (finish.rounding is mode for mode in (Rounding.HALF_UP, Rounding.HALF_EVEN))
        records.append(
            (
                *(layer.inputs, layer.neurons, value, neuron, weight, entry - finish.low),
                *(finish.low, finish.high, half / 2),
                *(layer.radial, layer is network.layers[-1], layer.activation is None),
                *(finish.gains is not None, even, tabled),
            )
        )
        value, neuron = value + layer.inputs, neuron + layer.neurons
        weight, entry = weight + layer.weights.size, entry + tabled * (finish.high - finish.low + 1)
    passing = (sizes[-1], sizes[-1], value, neuron, weight, 0, 0, 0, 0, 0, 1, 1, 0, 0, 0)
    return np.array([*records, passing], fields)


def pack_run(judge: Judge, sums: Sequence[Codes], values: Sequence[Codes], real: type) -> SoundRun:
    """`sums` has each layer's accumulators, and `values` the inputs and each layer's codes."""
    network, schema, truth = judge.network, judge.network.schema, judge.truth
    if truth is None:
        truth = np.full(judge.clean.shape, -1.0)
    elif not schema.classifies:
        truth = network.decode(judge.clean) - truth
    rows = np.ascontiguousarray(np.hstack(values, dtype=real))
    return SoundRun(
        sums=np.hstack([*sums, values[-1], np.zeros((len(rows), WIDTH))], dtype=real),
        values=rows,
        tiles=tiled(rows, real),
        task=LABELS if schema.multi_label else CLASSES if schema.classifies else VALUES,
        classes=judge.classes,
        truth=truth.reshape(len(judge), -1).astype(np.float64, "C"),
        slack=judge.slack,
        units=judge.units * (judge.truth is not None),
    )
