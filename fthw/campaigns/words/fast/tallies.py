"""Kernels that tally faults on inputs, neurons, weights and biases, a vector of faults at a time.

Each such fault moves one value of the network, so its outcome on a sample is that of a variant.
"""

from typing import Any, NamedTuple

import numpy as np

from ....core.arrays import Codes
from ....design.judge import Tally
from .outcomes import codes_of, evaluate, fan_out, rule_of
from .packing import Floats, Net, Scratch, SoundRun
from .simd import (
    WIDTH,
    bits,
    cast,
    count_ones,
    gather,
    item,
    kernel,
    load,
    lowest_one,
    part,
    store,
    where,
)

SA0, SA1, FLIP = range(3)  # as in `BIT_KINDS`
_BOTH = 1 | 1 << WIDTH


class Effects(NamedTuple):
    """Fault `row[f]` adds `factor[f] * values[source[f]] + offset[f]` to the sum of a neuron.

    Neuron j of the layer has those from `bounds[j]` to `bounds[j + 1]`.
    """

    bounds: Codes
    row: np.ndarray
    source: np.ndarray
    factor: Floats
    offset: Floats


@part
def count_changed(tally: Tally, row: int, first: int, samples: int) -> None:
    """Count in the `samples` from `first` on, given as bits. Earlier ones have been counted."""
    at = np.uint64(row)
    if (tally.witness[at] < 0) & (samples != 0):
        tally.witness[at] = first + lowest_one(samples)
    tally.changed[at] += count_ones(samples)


@part
def count_failed(tally: Tally, classes: Codes, row: int, first: int, samples: int) -> None:
    at = np.uint64(row)
    while samples:
        s = first + lowest_one(samples)
        if not tally.failed[at]:
            tally.witness[at] = s
        tally.failed[at] += 1
        tally.failed_by_class[at, np.uint64(item(classes, s))] += 1
        samples &= samples - 1


@part
def note(scratch: Scratch, kind: int, s: int, outcome: Any, counted: Any) -> None:
    """Keep a sample's outcome for the `counted` variants: a bit each for changed, then failed."""
    changed, failed, gain = outcome
    scratch.marks[kind, s] = (bits(changed) | bits(failed) << WIDTH) & bits(counted) * _BOTH
    store(load(scratch.gains, kind) + where(counted, gain, 0), scratch.gains, kind)


@part
def count_noted(
    tally: Tally, classes: Codes, scratch: Scratch, kind: int, rows: Any, start: int, end: int
) -> None:
    """Count what was noted for a vector of faults, those at `rows[start:end]`, and clear it."""
    for f in range(min(end - start, WIDTH)):
        row = item(rows, start + f)
        for first in range(0, len(classes), WIDTH):
            marks = load(scratch.marks, kind, first) >> f
            count_changed(tally, row, first, bits(marks & 1 != 0))
            count_failed(tally, classes, row, first, bits(marks & 1 << WIDTH != 0))
        tally.gain[row] = scratch.gains[kind, f]
    store(0, scratch.gains, kind)
    for first in range(0, len(classes), WIDTH):
        store(0, scratch.marks, kind, first)


@kernel
def tally_values(
    net: Net,
    run: SoundRun,
    scratch: Scratch,
    at: int,
    inputs: Codes,
    toggles: Codes,
    rows: Any,
    tally: Tally,
) -> None:
    """Faults on the bits `toggles` of those inputs of layer `at`. `rows` is as [bits, kinds].

    On each sample a stuck bit is either flipped or sound, so one variant serves every kind.
    """
    layer, real, size = net.layers[at], run.values.dtype, rows.shape[1]
    for start in range(0, size, WIDTH):
        some, toggle = load(inputs, start), load(toggles, start)
        fan_out(net, scratch, at, some)
        for s in range(len(run.values)):
            was = gather(run.values, s, layer.first_input, some)
            codes = cast(was, np.int64)
            change = cast((codes ^ toggle) - codes, real)
            if layer.radial:  # (x' - c)² - (x - c)² = -2(x' - x)c + (x' - x)(x' + x)
                factor, offset = change * -2, change * (was + was + change)
            else:
                factor, offset = change, change * 0
            outcome = evaluate(net, run, scratch, s, at, factor, offset)
            for kind in range(3):  # a fault is excited unless the bit has its value
                note(scratch, kind, s, outcome, where(codes & toggle != 0, SA1, SA0) != kind)
        for kind in range(3):
            count_noted(tally, run.classes, scratch, kind, rows[kind], start, size)


@kernel
def list_effects(
    layer: Any, codes: Codes, is_weight: bool, worth: Codes, faults: Any, effects: Effects
) -> None:
    """List the faults that change their word. `faults` are in order, as (word, bit, kind).

    `codes` is as [neurons, words], and `worth` is what setting each bit adds to a word as read.
    """
    (words, bit, kind), (neurons, each), f, size = faults, codes.shape, 0, 0
    for j in range(neurons):
        while f < len(words) and item(words, f) < (j + 1) * each:
            i = item(words, f) - j * each
            code = item(codes, j, i)
            is_set = code >> item(bit, f) & 1
            change, at = item(worth, item(bit, f)) * (1 - 2 * is_set), np.uint64(size)
            effects.row[at], effects.source[at] = f, layer.first_input + i
            if layer.radial:  # (x - c')² - (x - c)² = -2(c' - c)x + (c' - c)(c' + c)
                effects.factor[at], effects.offset[at] = -2 * change, change * (2 * code + change)
            else:
                effects.factor[at], effects.offset[at] = (
                    change * is_weight,
                    change * (1 - is_weight),
                )
            size += (item(kind, f) != is_set) & (change != 0)
            f += 1
        effects.bounds[j + 1] = size


@kernel
def tally_effects(
    net: Net, run: SoundRun, scratch: Scratch, at: int, effects: Effects, tally: Tally
) -> None:
    layer, bounds = net.layers[at], effects.bounds
    rule = rule_of(layer)
    for j in range(layer.neurons):
        neuron = layer.first_neuron + j
        if bounds[j] < bounds[j + 1]:
            fan_out(net, scratch, at + 1, cast(j, np.int64))
        for start in range(bounds[j], bounds[j + 1], WIDTH):
            source = load(effects.source, start)
            factor, offset = load(effects.factor, start), load(effects.offset, start)
            for s in range(len(run.values)):
                sums = factor * gather(run.values, s, 0, source) + (
                    offset + item(run.sums, s, neuron)
                )
                codes = codes_of(net, rule, neuron, sums)
                change = codes - item(run.values, s, net.inputs + neuron)
                if bits(change != 0):
                    outcome = evaluate(net, run, scratch, s, at + 1, change, change * 0)
                    note(scratch, FLIP, s, outcome, change != 0)
            count_noted(tally, run.classes, scratch, FLIP, effects.row, start, bounds[j + 1])
