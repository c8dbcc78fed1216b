"""The kernel for a neuron with many faults and few levels, whose faults share their outcomes.

On each sample, every level in reach is evaluated once. Nearly always the levels around the sound
one change nothing, and those further out only change an output. So four bounds per sample settle a
fault on a vector of samples, and the few levels beyond them are looked up.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from ....core.arrays import Codes, Reals
from ....design.judge import Tally
from .outcomes import Rule, evaluate, fan_out, looked_up, rule_of, scaled, settled
from .packing import ABOVE, BELOW, STEEPEST, VALUES, Floats, Net, Scratch, SoundRun
from .simd import (
    WIDTH,
    Vector,
    bits,
    cast,
    item,
    kernel,
    load,
    lowest_one,
    part,
    store,
    where,
    zeros,
)
from .tallies import Effects, count_changed, count_failed

_SOUND, _CHANGED, _FAILED = range(3)
_FAR = 1 << 30
_LOWEST, _HIGHEST, _LEVEL, _SAME_FROM, _SAME_TO, _PLAIN_FROM, _PLAIN_TO = range(7)


class Table(NamedTuple):
    """For one neuron and a group of samples. Levels are numbered from the layer's lowest."""

    vectors: np.ndarray  # of levels, by the names above
    place: np.ndarray  # [samples, levels]: where in the next three a level is
    levels: np.ndarray  # those evaluated for the latest sample, rising
    marks: np.ndarray  # [samples, places], like the next
    gains: Reals
    changed: np.ndarray  # per fault, a bit for each of the last 64 samples

    @classmethod
    def empty(cls, levels: int, faults: int) -> Self:
        place, marks, (listed, *_) = np.zeros((3, WIDTH, levels + 2 * WIDTH), np.int32)
        vectors, changed = zeros(np.int32, 7, WIDTH), np.zeros(faults, np.int64)
        return cls(vectors, place, listed, marks, np.zeros(marks.shape), changed)


class _Group(NamedTuple):
    """One neuron, with the effects from `start` to `end`, on the samples from `first` on."""

    rule: Rule
    below: Any
    above: Any
    start: int
    end: int
    first: int
    samples: int
    tile: Floats
    sums: Vector


@kernel
def tally_shared(
    net: Net,
    run: SoundRun,
    scratch: Scratch,
    at: int,
    effects: Effects,
    largest_input: Floats,
    every_level: bool,
    table: Table,
    tally: Tally,
) -> None:
    """Unless `every_level` in reach is to be evaluated, those that occur are found first."""
    layer, rule = net.layers[at], rule_of(net.layers[at])
    for j in range(layer.neurons):
        neuron, start, end = layer.first_neuron + j, effects.bounds[j], effects.bounds[j + 1]
        if start == end:
            continue
        fan_out(net, scratch, at + 1, cast(j, np.int64))
        below, above = net.slopes[BELOW, neuron], net.slopes[ABOVE, neuron]
        factor = offset = rule.low - rule.low
        for f in range(start, end):
            factor = max(factor, abs(item(effects.factor, f)))
            offset = max(offset, abs(item(effects.offset, f)))

        for first in range(0, len(run.sums), WIDTH):
            samples, tile = min(len(run.sums) - first, WIDTH), run.tiles[first // WIDTH]
            for e in range(WIDTH):
                scratch.sums[0, e] = item(run.sums, first + min(e, samples - 1), neuron)
            sums = load(scratch.sums, 0)
            group = _Group(rule, below, above, start, end, first, samples, tile, sums)
            reach = (load(largest_input, first) * factor + offset) * net.slopes[STEEPEST, neuron]
            _find_levels(table, group, effects, reach, every_level)
            for e in range(samples):
                size = _list_levels(table, e, every_level)
                sound = item(run.values, first + e, net.inputs + neuron)
                for i in range(1, size if size > 2 else 0, WIDTH):
                    levels = cast(load(table.levels, i), tile.dtype) + rule.low
                    change = looked_up(levels, rule, net.tables) - sound
                    outcome = evaluate(net, run, scratch, first + e, at + 1, change, change * 0)
                    marks = where(outcome[0], np.int32(_CHANGED), _SOUND)
                    store(where(outcome[1], _FAILED, marks), table.marks, e, i)
                    store(outcome[2], table.gains, e, i)
                # In a regression every change has a gain of its own, so none is plain.
                _bound(table, e, size, -1 if run.task == VALUES else _CHANGED)
            _settle(table, group, effects, run.classes, tally)
            if first % 64 == 64 - WIDTH or first + WIDTH >= len(run.sums):
                for f in range(end - start):
                    row = item(effects.row, start + f)
                    count_changed(tally, row, first & -64, item(table.changed, f))
                    table.changed[f] = 0


@part
def _faulty(group: _Group, effects: Effects, f: int) -> Vector:
    x = load(group.tile, item(effects.source, f))
    sums = x * item(effects.factor, f) + (group.sums + item(effects.offset, f))
    return scaled(sums, group.rule, group.below, group.above)


@part
def _keep(table: Table, name: int, levels: Vector, rule: Rule) -> None:
    store(cast(settled(levels, rule) - rule.low, np.int32), table.vectors, name)


@part
def _find_levels(table: Table, group: _Group, effects: Effects, reach: Vector, every: bool) -> None:
    """Keep the sound levels and the ends of the reach. A level that occurs gets the place -1."""
    for f in range(group.start, group.start if every else group.end):
        _keep(table, _LEVEL, _faulty(group, effects, f), group.rule)
        for e in range(WIDTH):
            table.place[e, np.uint32(item(table.vectors, _LEVEL, e))] = -1
    levels = scaled(group.sums, group.rule, group.below, group.above)
    _keep(table, _LOWEST, levels - reach, group.rule)
    _keep(table, _HIGHEST, levels + reach, group.rule)
    _keep(table, _LEVEL, levels, group.rule)


@part
def _list_levels(table: Table, e: int, every: bool) -> Any:
    """List a sample's levels from place 1 on, and return where they end."""
    vectors, place, size, sound = table.vectors, table.place, np.uint32(1), table.vectors[_LEVEL, e]
    place[e, sound] = -1
    for level in range(np.uint32(vectors[_LOWEST, e]), np.uint32(vectors[_HIGHEST, e] + 1)):
        occurs = every | (place[e, level] < 0)
        place[e, level], table.levels[size] = size, level
        size = np.uint32(size + occurs)
    store(sound, table.levels, size)  # fills the last vector with harmless variants
    return np.int64(size)


@part
def _bound(table: Table, e: int, size: int, plain: int) -> None:
    """Going down and up from the sound level: how far nothing changes, and then only `plain`ly."""
    marks, levels, middle = table.marks, table.levels, table.place[e, table.vectors[_LEVEL, e]]
    marks[e, 0], levels[0], marks[e, size], levels[size] = _FAILED, -_FAR, _FAILED, _FAR
    for side in range(2):
        step = 2 * side - 1
        i = middle + step
        while item(marks, e, i) == _SOUND:
            i += step
        table.vectors[_SAME_FROM + side, e] = item(levels, i) + 1 - side
        while item(marks, e, i) == plain:
            i += step
        table.vectors[_PLAIN_FROM + side, e] = item(levels, i) + 1 - side


@part
def _settle(table: Table, group: _Group, effects: Effects, classes: Codes, tally: Tally) -> None:
    """Find each fault's outcome on the group's samples."""
    rule, real, present = group.rule, group.tile.dtype, (1 << group.samples) - 1
    same_from = cast(load(table.vectors, _SAME_FROM), real) + rule.low
    same_to = cast(load(table.vectors, _SAME_TO), real) + rule.low
    plain_from = cast(load(table.vectors, _PLAIN_FROM), real) + rule.low
    plain_to = cast(load(table.vectors, _PLAIN_TO), real) + rule.low
    for f in range(group.start, group.end):
        levels = _faulty(group, effects, f)
        if rule.even:  # a floor or saturation would change no comparison
            levels = settled(levels, rule)
        changed = ~bits((levels >= same_from) & (levels < same_to)) & present
        odd = ~bits((levels >= plain_from) & (levels < plain_to)) & present
        if odd:
            _keep(table, _LEVEL, levels, rule)
            row, failed, gain = item(effects.row, f), 0, 0.0
            while odd:
                e = lowest_one(odd)
                i = item(table.place, e, item(table.vectors, _LEVEL, e))
                changed ^= np.int64(item(table.marks, e, i) == _SOUND) << e
                failed |= np.int64(item(table.marks, e, i) == _FAILED) << e
                gain += item(table.gains, e, i)
                odd &= odd - 1
            tally.gain[row] += gain
            count_failed(tally, classes, row, group.first, failed)
        table.changed[np.uint64(f - group.start)] |= changed << (group.first & 63)
