"""Kernels that tally faults on inputs, neurons, weights and biases, for one `SoundRun` of samples.

Each such fault moves one value of the network, so its outcome on a sample is that of a variant.
"""

from typing import Any

import numpy as np

from ....design.judge import Tally
from .outcomes import CHANGED, COUNT_BITS, FAILED, Variants, evaluate, kernel, level, part
from .packing import Floats, Net, SoundRun

MAX_LEVELS = 1 << 14  # a neuron with more is too fine for its faults to share outcomes
_FEW_LEVELS = 1024  # going through more pays only for a neuron with many faults
_COUNT = (1 << COUNT_BITS) - 1


@kernel
def tally_values(
    net: Net,
    run: SoundRun,
    layer: int,
    values: Any,
    keep: Any,
    toggle: Any,
    variants: Variants,
    tally: Tally,
) -> None:
    """Fault f masks `values[f]`, which `layer` reads."""
    codes = np.empty_like(run.columns[0])
    for f, value in enumerate(values):
        for s, code in enumerate(run.columns[value]):
            codes[s] = (int(code) & keep[f]) ^ toggle[f]
        _tally_codes(net, run, layer, value, codes, variants, tally, f)


@part
def _tally_codes(
    net: Net,
    run: SoundRun,
    layer: int,
    value: int,
    codes: Floats,
    variants: Variants,
    tally: Tally,
    f: int,
) -> None:
    """Fault f gives `value` these codes, one per sample."""
    count = np.int64(0)  # a plain 0 would have `evaluate` compiled for that value too
    for s, was in enumerate(run.columns[value]):
        variants.sample[count], variants.code[count] = s, codes[s]
        count += codes[s] != was
    evaluate(net, run, layer, value, variants, count)
    total = variants.mark[:count].sum()
    wanted = _count(tally, f, total, 0.0 if run.classifies else variants.gain[:count].sum())
    for v in range(count if wanted == FAILED else 0):
        failed = variants.mark[v] >> COUNT_BITS & 1
        tally.failed_by_class[f, run.decision[variants.sample[v]]] += failed
    for v in range(count if wanted else 0):
        if variants.mark[v] & wanted:
            tally.witness[f] = variants.sample[v]
            return


@part
def _count(tally: Tally, f: int, marks: Any, gain: float) -> int:
    """Store a sum of marks. Returns the mark that the witness must have, or 0 if there is none."""
    changed, failed = marks & _COUNT, (marks >> COUNT_BITS) & _COUNT
    tally.changed[f], tally.failed[f] = changed, failed
    tally.gain[f] = gain + (marks >> 2 * COUNT_BITS)
    return FAILED if failed else CHANGED if changed else 0


@kernel
def tally_parameters(
    net: Net,
    run: SoundRun,
    layer: int,
    bounds: Any,
    source: Any,
    factor: Floats,
    offset: Floats,
    variants: Variants,
    tally: Tally,
) -> None:
    """Fault f adds `factor[f] * values[source[f]] + offset[f]` to one neuron's sum.

    Neuron j of `layer` has the faults from `bounds[j]` to `bounds[j + 1]`.
    """
    samples, half, even = len(run.values), net.half[layer], net.even[layer]
    low, high = net.low[layer], net.high[layer]
    span = int(high - low) + 1
    shared = span <= MAX_LEVELS
    marks = np.empty((samples, span if shared else 0), np.int32)
    gains = np.empty((samples, span if shared and not run.classifies else 0))
    levels = np.empty(samples, run.values.dtype)
    largest_input = np.empty_like(levels)
    for s in range(samples):
        largest_input[s] = np.abs(run.values[s, net.start[layer] : net.start[layer + 1]]).max()

    for j in range(len(bounds) - 1):
        value, first, end = net.start[layer + 1] + j, bounds[j], bounds[j + 1]
        if first == end:
            continue
        sums = run.sums[:, value].copy()
        rule = (net.up[value], net.down[value], half, even, low, high)
        faults = (source[first:end], factor[first:end], offset[first:end])
        if shared and end - first >= (16 if span <= _FEW_LEVELS else span // 16):
            reach = _reach(run, sums, largest_input, faults, rule, marks, levels)
            _mark_levels(net, run, layer, value, reach, marks, gains, variants)
            _look_up(run, sums, faults, rule, reach, marks, gains, levels, tally, first)
            continue
        for f in range(first, end):
            _levels(sums, run.columns[source[f]], factor[f], offset[f], rule, levels)
            for s in range(samples if net.tabled[layer] else 0):
                levels[s] = net.tables[net.table_start[layer] + int(levels[s])]
            _tally_codes(net, run, layer + 1, value, levels, variants, tally, f)


@part
def _levels(sums: Floats, x: Floats, factor: Any, offset: Any, rule: Any, levels: Floats) -> None:
    up, down, half, even, low, high = rule
    for s in range(len(sums)):
        levels[s] = level(sums[s] + factor * x[s] + offset, up, down, half, even, low, high)


@part
def _reach(
    run: SoundRun,
    sums: Floats,
    largest_input: Floats,
    faults: Any,
    rule: Any,
    marks: Any,
    levels: Floats,
) -> Any:
    """Per sample, the first and last column of `marks` in reach; those needed are set to 1."""
    (source, factor, offset), low = faults, rule[4]
    reach = np.empty((2, len(sums)), np.int64)
    for side, sign in enumerate((-1, 1)):
        most = np.array([sign * np.abs(factor).max(), sign * np.abs(offset).max()], sums.dtype)
        _levels(sums, largest_input, most[0], most[1], rule, levels)
        for s in range(len(sums)):
            reach[side, s] = int(levels[s] - low)
    # With a negative slope the levels fall until the sum is 0, and rise from there.
    for s in range(len(sums) if rule[1] < 0 else 0):
        reach[0, s], reach[1, s] = int(min(max(0, low), rule[5]) - low), reach[:, s].max()
    # With many more faults than levels, finding those that occur would cost more than it saves.
    crowded = len(source) >= 4 * marks.shape[1]
    for s in range(len(sums)):
        marks[s, reach[0, s] : reach[1, s] + 1] = crowded
    for f in range(0 if crowded else len(source)):
        _levels(sums, run.columns[source[f]], factor[f], offset[f], rule, levels)
        for s in range(len(sums)):
            marks[s, np.uint32(levels[s] - low)] = 1
    return reach


@part
def _mark_levels(
    net: Net,
    run: SoundRun,
    layer: int,
    value: int,
    reach: Any,
    marks: Any,
    gains: Any,
    variants: Variants,
) -> None:
    """Replace each 1 in `marks` by the outcome of that level, evaluating each code once."""
    low, count = int(net.low[layer]), np.int64(0)
    for s in range(len(marks)):
        clean = previous = run.values[s, value]
        for at in range(reach[0, s], reach[1, s] + 1):
            if marks[s, at]:
                code = (
                    net.tables[net.table_start[layer] + low + at] if net.tabled[layer] else low + at
                )
                if code != clean and code != previous:
                    variants.sample[count], variants.code[count] = s, code
                    previous, count = variants.code[count], count + 1
                marks[s, at] = 0 if code == clean else count  # for now, 1 + the variant
    evaluate(net, run, layer + 1, value, variants, count)
    for s in range(len(marks)):
        for at in range(reach[0, s], reach[1, s] + 1):
            v = marks[s, at] - 1
            marks[s, at] = 0 if v < 0 else variants.mark[v]
            if not run.classifies:
                gains[s, at] = 0 if v < 0 else variants.gain[v]


@part
def _look_up(
    run: SoundRun,
    sums: Floats,
    faults: Any,
    rule: Any,
    reach: Any,
    marks: Any,
    gains: Any,
    levels: Floats,
    tally: Tally,
    first: int,
) -> None:
    """Tally each fault from the marks of the levels that it leads to."""
    (source, factor, offset), low = faults, rule[4]
    quiet_from, quiet_to, eventful = _quiet_levels(run, reach, marks, low)
    for f in range(len(source)):
        _levels(sums, run.columns[source[f]], factor[f], offset[f], rule, levels)
        total, gain = np.int32(0), 0.0
        for s in range(len(levels)):
            total = np.int32(total + ((levels[s] < quiet_from[s]) | (levels[s] > quiet_to[s])))
        for s in eventful:
            total += marks[s, np.uint32(levels[s] - low)]
        for s in range(0 if run.classifies else len(levels)):
            gain += gains[s, np.uint32(levels[s] - low)]
        wanted = _count(tally, first + f, total, gain)
        for s in eventful[: len(eventful) * (wanted == FAILED)]:
            failed = marks[s, np.uint32(levels[s] - low)] >> COUNT_BITS & 1
            tally.failed_by_class[first + f, run.decision[s]] += failed
        for s in range(len(levels) if wanted else 0):
            if marks[s, np.uint32(levels[s] - low)] & wanted:
                tally.witness[first + f] = s
                break


@part
def _quiet_levels(run: SoundRun, reach: Any, marks: Any, low: Any) -> Any:
    """Sort out the samples that need no look-up, which are most of them.

    In those, one range of levels changes nothing and all others just change the output, so two
    comparisons give the mark. For the eventful rest, the range is everything.
    """
    quiet = np.empty((2, len(marks)), run.values.dtype)
    eventful = np.zeros(len(marks), np.bool_)
    for s in range(len(marks)):
        start, end = reach[0, s], reach[1, s]
        while start < end and marks[s, start] == CHANGED:
            start += 1
        while start < end and marks[s, end] == CHANGED:
            end -= 1
        eventful[s] = marks[s, start : end + 1].any()
        quiet[0, s] = low + (0 if eventful[s] else start)
        quiet[1, s] = low + (marks.shape[1] if eventful[s] else end)
    return quiet[0], quiet[1], np.flatnonzero(eventful).astype(np.uint32)
