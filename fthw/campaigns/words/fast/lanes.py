"""Lane faults, which act on every step of a lane and so need its sums worked out again."""

from typing import Any

import numpy as np

from ....core.arrays import Codes
from ....core.formats import Word
from .outcomes import kernel, level, part, weights_of
from .packing import Floats, Net

_SAMPLES = 128  # a lane's sums for this many samples stay in the first-level cache


def lane_integer(acc: Word) -> type:
    """Bits above the accumulator's never reach those below, so any type that holds it will do."""
    return np.int32 if acc.bits <= 32 else np.int64


def in_groups(values: Codes, kind: type) -> np.ndarray:
    """[samples, values] as [groups, values, samples of the group], padded with zeros."""
    size = min(_SAMPLES, len(values))
    padded = np.zeros((len(values) + -len(values) % size, values.shape[1]), kind)
    padded[: len(values)] = values
    return np.ascontiguousarray(padded.reshape(-1, size, values.shape[1]).transpose(0, 2, 1))


@kernel
def lane_outputs(
    net: Net, inputs: Any, sound: Floats, lane: int, lanes: int, masks: Any, bits: int, voted: bool
) -> Codes:
    """Output codes as [samples, outputs] under `masks`: the product's two, then the accumulator's.

    `inputs` and `sound`, the first layer's fault-free codes, are in groups. If the outputs are
    `voted`, the lane cannot spoil the last layer.
    """
    outputs = np.empty((len(inputs), inputs.shape[2], net.start[-1] - net.start[-2]), np.int64)
    for g in range(len(inputs)):
        x, values = inputs[g], sound[g].copy()
        for layer in range(len(net.low)):
            weights = weights_of(net, layer).T
            bias = net.bias[net.start[layer + 1] : net.start[layer + 2]]
            if layer:
                x, values = values.astype(inputs.dtype), np.dot(weights, values)
                for j in range(len(values)):
                    _activate(net, layer, j, values[j], bias[j], values[j])
            if voted and layer == len(net.low) - 1:
                break
            starts = ((bias[lane::lanes].astype(np.int64) & masks[2]) ^ masks[3]).astype(x.dtype)
            mine = np.ascontiguousarray(weights[lane::lanes]).astype(x.dtype)
            sums = lane_sums(x, mine, starts, net.radial and layer == 0, masks)
            # A faulty sum may be too large for a float32 to hold.
            wrapped = np.empty(sums.shape[1])
            for turn in range(len(sums)):
                for s in range(len(wrapped)):
                    wrapped[s] = (np.int64(sums[turn, s]) << (64 - bits)) >> (64 - bits)
                j = lane + turn * lanes
                _activate(net, layer, j, wrapped, 0.0, values[j])
        for k in range(len(values)):
            for s in range(values.shape[1]):
                outputs[g, s, k] = values[k, s]
    return outputs.reshape(-1, outputs.shape[2])


@part
def _activate(net: Net, layer: int, j: int, sums: Floats, bias: Any, codes: Floats) -> None:
    up, down = net.up[net.start[layer + 1] + j], net.down[net.start[layer + 1] + j]
    half, even, low, high = net.half[layer], net.even[layer], net.low[layer], net.high[layer]
    for s in range(len(sums)):
        codes[s] = level(sums[s] + bias, up, down, half, even, low, high)
    for s in range(len(sums) if net.tabled[layer] else 0):
        codes[s] = net.tables[net.table_start[layer] + int(codes[s])]


@part
def step(acc: Any, x: Any, weight: Any, radial: bool, masks: Any) -> Any:
    product = (x - weight) * (x - weight) if radial else x * weight
    return ((acc + ((product & masks[0]) ^ masks[1])) & masks[2]) ^ masks[3]


@kernel
def lane_sums(x: Any, weights: Any, starts: Any, radial: bool, masks: Any) -> Any:
    """For `x` as [inputs, samples], the sums as [neurons, samples], to be wrapped by the caller."""
    (neurons, inputs), samples = weights.shape, x.shape[1]
    acc = np.empty((neurons, samples), x.dtype)
    m = (masks[0], masks[1], masks[2], masks[3])
    for j in range(neurons):
        acc[j] = starts[j]
    # Four inputs at a time keep each sum in a register for longer.
    for i in range(0, inputs - 3, 4):
        x0, x1, x2, x3 = x[i], x[i + 1], x[i + 2], x[i + 3]
        for j in range(neurons):
            w0, w1, w2, w3 = weights[j, i], weights[j, i + 1], weights[j, i + 2], weights[j, i + 3]
            for s in range(samples):
                total = step(step(acc[j, s], x0[s], w0, radial, m), x1[s], w1, radial, m)
                acc[j, s] = step(step(total, x2[s], w2, radial, m), x3[s], w3, radial, m)
    for i in range(inputs - inputs % 4, inputs):
        for j in range(neurons):
            for s in range(samples):
                acc[j, s] = step(acc[j, s], x[i, s], weights[j, i], radial, m)
    return acc
