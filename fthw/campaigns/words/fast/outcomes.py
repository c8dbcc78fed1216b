"""The one question that the fast campaign asks: what if this value of this sample were that code?

Such a case is a variant. Its outcome is a mark, which packs three counts so that marks can be
summed: changed, failed, and the change in right answers. A regression's change in error is kept
beside it.
"""

from typing import Any, NamedTuple

import numpy as np

from ....core.compiling import cached, inner
from .packing import Floats, Net, SoundRun

COUNT_BITS = 10
CHANGED, FAILED, RIGHT = 1, 1 << COUNT_BITS, 1 << 2 * COUNT_BITS
_SCRATCH_VALUES = 1 << 13  # variants go through the layers in groups that stay in cache

# None of these flags reorders arithmetic; they let comparisons become vector minima and maxima.
_SHARED: Any = {
    "fastmath": {"nnan", "ninf", "nsz"},
    "error_model": "numpy",
}
kernel = cached(**_SHARED)
part = inner(**_SHARED)


class Variants(NamedTuple):
    sample: np.ndarray
    code: Floats
    mark: np.ndarray
    gain: np.ndarray
    here: Floats  # scratch for one layer's values, and for the next layer's
    there: Floats


def allocate(net: Net, capacity: int) -> Variants:
    real = net.weights.dtype
    scratch = max(_SCRATCH_VALUES, 64 * int(np.diff(net.start)[1:].max()))
    kinds = (np.int32, real, np.int32, np.float64)
    sample, code, mark, gain = (np.zeros(capacity, kind) for kind in kinds)
    return Variants(sample, code, mark, gain, np.zeros(scratch, real), np.zeros(scratch, real))


@part
def level(acc: Any, up: Any, down: Any, half: Any, even: Any, low: Any, high: Any) -> Any:
    scaled = acc * (down if acc < 0 else up)
    return min(max(np.rint(scaled) if even else np.floor(scaled + half), low), high)


@part
def evaluate(
    net: Net, run: SoundRun, layer: int, value: int, variants: Variants, count: int
) -> None:
    """Mark the first `count` variants of `value`, which `layer` reads (or which is an output)."""
    layers = len(net.low)
    widest = net.start[-1] - net.start[-2]
    for later in range(layer, layers):
        widest = max(widest, net.start[later + 2] - net.start[later + 1])
    group = len(variants.here) // widest
    for first in range(0, count, group):
        samples = variants.sample[first : min(first + group, count)]
        here, there = variants.here, variants.there
        rows = _moved(net, run, layer, value, samples, variants.code[first:], here)
        for later in range(layer, layers):
            start, end = net.start[later + 1], net.start[later + 2]
            if later > layer:
                here, there = there, here
                sums = here[: len(samples) * (end - start)].reshape(len(samples), end - start)
                rows = np.dot(rows, weights_of(net, later), sums)
            _activate(net, later, rows, later > layer)
        if run.multi_label:
            _judge_labels(run, samples, rows, variants.mark[first:])
        elif run.classifies:
            _judge_classes(run, samples, rows, variants.mark[first:])
        else:
            _judge_values(run, samples, rows, variants.mark[first:], variants.gain[first:])


@part
def weights_of(net: Net, layer: int) -> Floats:
    flat = net.weights[net.weight_start[layer] : net.weight_start[layer + 1]]
    return flat.reshape(net.start[layer + 1] - net.start[layer], -1)


@part
def _moved(
    net: Net, run: SoundRun, layer: int, value: int, samples: Any, codes: Floats, scratch: Floats
) -> Floats:
    """The sums of `layer` for each variant: the kept ones, plus what the one value changes."""
    is_output = layer == len(net.low)
    start = net.start[layer + 1 - is_output]
    width = net.start[layer + 2 - is_output] - start
    rows = scratch[: len(samples) * width].reshape(len(samples), width)
    first = np.uint64(start)  # unsigned, or numba's check for negative indices stops vectorising
    if is_output:
        for v, s in enumerate(samples):
            for k in range(np.uint64(width)):
                rows[v, k] = run.values[s, first + k]
            rows[v, value - start] = codes[v]
        return rows
    weights = weights_of(net, layer)[value - net.start[layer]]
    radial = net.radial and layer == 0
    for v, s in enumerate(samples):
        was = run.values[s, value]
        change = codes[v] - was
        # (x' - c)² - (x - c)² = -2(x' - x)c + (x' - x)(x' + x)
        factor = -(change + change) if radial else change
        offset = change * (codes[v] + was) if radial else change - change
        for k in range(np.uint64(width)):
            rows[v, k] = run.sums[s, first + k] + factor * weights[k] + offset
    return rows


@part
def _activate(net: Net, layer: int, rows: Floats, add_bias: bool) -> None:
    start, end = net.start[layer + 1], net.start[layer + 2]
    bias, up, down = net.bias[start:end], net.up[start:end], net.down[start:end]
    half, even, low, high = net.half[layer], net.even[layer], net.low[layer], net.high[layer]
    if net.raw_output and layer == len(net.low) - 1:
        for v in range(len(rows) * add_bias):
            for k in range(len(bias)):
                rows[v, k] += bias[k]
        return
    for v in range(len(rows)):
        for k in range(len(bias)):
            acc = rows[v, k] + bias[k] if add_bias else rows[v, k]
            rows[v, k] = level(acc, up[k], down[k], half, even, low, high)
    if net.tabled[layer]:
        flat, zero = rows.reshape(-1), net.table_start[layer]
        for at in range(len(flat)):
            flat[at] = net.tables[np.uint64(zero + int(flat[at]))]


@part
def _judge_classes(run: SoundRun, samples: Any, rows: Floats, marks: Any) -> None:
    outputs = np.uint64(rows.shape[1])
    first = np.uint64(run.values.shape[1]) - outputs
    for v, s in enumerate(samples):
        was = run.decision[s]
        leader, changed, rivals = rows[v, was if outputs > 1 else 0], False, 0
        for k in range(outputs):
            changed |= rows[v, k] != run.values[s, first + k]
            rivals += rows[v, k] >= leader
        now = int(leader > 0) if outputs == 1 else was if rivals == 1 else np.argmax(rows[v])
        right = int(now == run.label[s, 0]) - int(was == run.label[s, 0])
        marks[v] = changed * CHANGED + (now != was) * FAILED + right * RIGHT


@part
def _judge_labels(run: SoundRun, samples: Any, rows: Floats, marks: Any) -> None:
    first = run.values.shape[1] - rows.shape[1]
    for v, s in enumerate(samples):
        changed, failed, is_right, was_right = False, False, True, True
        for k in range(rows.shape[1]):
            now, was = rows[v, k], run.values[s, first + k]
            changed |= now != was
            failed |= (now > 0) != (was > 0)
            is_right &= int(now > 0) == run.label[s, k]
            was_right &= int(was > 0) == run.label[s, k]
        marks[v] = changed * CHANGED + failed * FAILED + (int(is_right) - int(was_right)) * RIGHT


@part
def _judge_values(run: SoundRun, samples: Any, rows: Floats, marks: Any, gains: Any) -> None:
    outputs = np.uint64(rows.shape[1])
    first = np.uint64(run.values.shape[1]) - outputs
    for v, s in enumerate(samples):
        changed, failed, gain = False, False, 0.0
        for k in range(outputs):
            codes = np.float64(rows[v, k]) - run.values[s, first + k]
            changed |= codes != 0
            failed |= abs(codes) > run.slack[k]
            moved = codes * run.units[k]
            gain += moved * (moved + 2 * run.error[s, k])
        marks[v], gains[v] = changed * CHANGED + failed * FAILED, gain / outputs
