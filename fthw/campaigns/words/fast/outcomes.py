"""The one question that the fast campaign asks: what if this value of this sample were that code?

It is asked of a vector of such variants at once, all of one sample. They share that sample's sums,
so each layer adds only what the changed codes add, and passes over neurons that stay as they are.
An outcome is three vectors: whether an output changed, whether that failed, and the gain in score.
"""

from typing import Any, NamedTuple

import numpy as np

from .packing import ABOVE, BELOW, CLASSES, LABELS, STEEPEST, Net, Scratch, SoundRun
from .simd import (
    WIDTH,
    Vector,
    bits,
    cast,
    floor,
    gather,
    item,
    largest,
    load,
    lowest_one,
    part,
    rint,
    store,
    where,
)


class Rule(NamedTuple):
    """A layer's activation as plain values, which the compiler can keep in registers."""

    bent: bool
    even: bool
    half: Any
    low: Any
    high: Any
    tabled: bool
    level_zero: int


@part
def rule_of(of: Any) -> Rule:
    return Rule(of.bent, of.even, of.half, of.low, of.high, of.tabled, of.level_zero)


@part
def scaled(sums: Vector, rule: Rule, below: Any, above: Any) -> Vector:
    """Levels, before they are rounded and saturated."""
    return (sums * where(sums < 0, below, above) if rule.bent else sums * above) + rule.half


@part
def settled(levels: Vector, rule: Rule) -> Vector:
    levels = where(levels > rule.low, levels, rule.low)
    levels = where(levels < rule.high, levels, rule.high)
    return rint(levels) if rule.even else floor(levels)


@part
def looked_up(levels: Vector, rule: Rule, tables: Any) -> Vector:
    return gather(tables, rule.level_zero, cast(levels, np.int32)) if rule.tabled else levels


@part
def codes_of(net: Net, rule: Rule, neuron: int, sums: Vector) -> Vector:
    levels = scaled(sums, rule, item(net.slopes, BELOW, neuron), item(net.slopes, ABOVE, neuron))
    return looked_up(settled(levels, rule), rule, net.tables)


@part
def _keep_change(scratch: Scratch, k: int, change: Vector) -> Any:
    """Returns a bit for neuron k, among 64, if it changed."""
    store(change, scratch.changes, k)
    return np.int64(bits(change != 0) != 0) << (k & 63)


@part
def _list_moved(scratch: Scratch, count: int, start: int, neurons: int) -> int:
    """A loop of its own, so that no store has to wait for a comparison to find its place."""
    while neurons:
        scratch.moved[np.uint64(count)] = start + lowest_one(neurons)
        count, neurons = count + 1, neurons & (neurons - 1)
    return count


@part
def activate(net: Net, run: SoundRun, scratch: Scratch, s: int, at: int) -> Any:
    """From the sums of layer `at`, list the changes to its codes. Returns how many there are."""
    layer, count = net.layers[at], np.int64(0)
    rule, first, neurons = rule_of(layer), layer.first_neuron, layer.neurons
    for start in range(0, neurons, 64):
        moved = 0
        for k in range(start, min(start + 64, neurons)):
            codes = codes_of(net, rule, first + k, load(scratch.sums, k))
            moved |= _keep_change(scratch, k, codes - item(run.values, s, net.inputs + first + k))
        count = _list_moved(scratch, count, start, moved)
    return count


@part
def _activate_in_reach(
    net: Net, run: SoundRun, scratch: Scratch, s: int, at: int, factor: Vector, offset: Vector
) -> Any:
    """The same for `evaluate`'s first layer, where a bound rules out most neurons at a glance."""
    layer, count, most, shift = net.layers[at], np.int64(0), largest(factor), largest(offset)
    rule, first, neurons = rule_of(layer), layer.first_neuron, layer.neurons
    for start in range(0, neurons, 64):
        awake = moved = 0
        for k in range(start, min(start + 64, neurons), WIDTH):
            below, above = load(net.slopes, BELOW, first + k), load(net.slopes, ABOVE, first + k)
            levels = scaled(load(run.sums, s, first + k), rule, below, above)
            reach = load(scratch.heaviest, k) * most + shift
            reach *= load(net.slopes, STEEPEST, first + k)
            moves = bits(settled(levels - reach, rule) != settled(levels + reach, rule))
            awake |= (moves & ((1 << min(neurons - k, WIDTH)) - 1)) << (k - start)
        while awake:
            k = start + lowest_one(awake)
            sums = factor * load(scratch.fan_out, k) + (offset + item(run.sums, s, first + k))
            sound = item(run.values, s, net.inputs + first + k)
            moved |= _keep_change(scratch, k, codes_of(net, rule, first + k, sums) - sound)
            awake &= awake - 1
        count = _list_moved(scratch, count, start, moved)
    return count


@part
def accumulate(net: Net, run: SoundRun, scratch: Scratch, s: int, at: int, count: int) -> None:
    """The sums of layer `at`: the kept ones, plus what the listed changes add."""
    layer, weights = net.layers[at], net.weights
    neurons, first, start = layer.neurons, layer.first_neuron, layer.first_weight
    # Six sums at a time stay in registers. Any beyond the layer's last are never read.
    for k in range(0, neurons, 6):
        n = first + k
        a, b, c = _kept(run, s, n), _kept(run, s, n + 1), _kept(run, s, n + 2)
        d, e, f = _kept(run, s, n + 3), _kept(run, s, n + 4), _kept(run, s, n + 5)
        for i in range(count):
            moved = item(scratch.moved, i)
            change, row = load(scratch.changes, moved), start + k + moved * neurons
            a, b = a + change * item(weights, row), b + change * item(weights, row + 1)
            c, d = c + change * item(weights, row + 2), d + change * item(weights, row + 3)
            e, f = e + change * item(weights, row + 4), f + change * item(weights, row + 5)
        store(a, scratch.sums, k)
        store(b, scratch.sums, k + 1)
        store(c, scratch.sums, k + 2)
        store(d, scratch.sums, k + 3)
        store(e, scratch.sums, k + 4)
        store(f, scratch.sums, k + 5)


@part
def _kept(run: SoundRun, s: int, neuron: int) -> Vector:
    return cast(item(run.sums, s, neuron), run.sums.dtype)


@part
def evaluate(
    net: Net, run: SoundRun, scratch: Scratch, s: int, at: int, factor: Vector, offset: Vector
) -> Any:
    """The outcome if the sums of layer `at` gain `factor * scratch.fan_out + offset`."""
    layer = net.layers[at]
    if layer.last:
        first = layer.first_neuron
        for k in range(layer.neurons):
            sums = factor * load(scratch.fan_out, k) + (offset + item(run.sums, s, first + k))
            store(sums, scratch.sums, k)
    else:
        count = _activate_in_reach(net, run, scratch, s, at, factor, offset)
        while True:
            if not count:
                return unchanged()
            at += 1
            accumulate(net, run, scratch, s, at, count)
            if net.layers[at].last:
                break
            count = activate(net, run, scratch, s, at)
    return judge(net, run, scratch, s, at, net.layers[at].raw)


@part
def fan_out(net: Net, scratch: Scratch, at: int, inputs: Vector) -> None:
    """Prepare `evaluate` for variants that move these inputs of layer `at`."""
    layer = net.layers[at]
    for k in range(layer.neurons):
        weights = gather(net.weights, layer.first_weight + k, inputs * layer.neurons)
        store(weights, scratch.fan_out, k)
        scratch.heaviest[k] = largest(weights)


@part
def unchanged() -> Any:
    nothing = cast(0, np.float64)
    return nothing != 0, nothing != 0, nothing


@part
def judge(net: Net, run: SoundRun, scratch: Scratch, s: int, at: int, raw: bool) -> Any:
    """The outcome, from the sums of the last layer. If `raw`, they are its codes already."""
    layer, codes = net.layers[at], scratch.sums
    outputs, rule, first = layer.neurons, rule_of(layer), layer.first_neuron
    for k in range(0 if raw else outputs):
        store(codes_of(net, rule, first + k, load(codes, k)), codes, k)
    first = run.values.shape[1] - outputs
    changed, failed, gain = unchanged()
    if run.task == CLASSES:
        best = load(codes, 0)
        choice = where(best > 0, np.int32(outputs == 1), 0)
        for k in range(outputs):
            code = load(codes, k)
            changed |= code != item(run.values, s, first + k)
            choice, best = where(code > best, k, choice), where(code > best, code, best)
        was, label = item(run.classes, s), item(run.truth, s, 0)
        return changed, choice != was, where(choice == label, 1.0, 0.0) - np.float64(was == label)
    wrong, was_right = failed, True
    for k in range(outputs):
        code, was, truth = load(codes, k), item(run.values, s, first + k), item(run.truth, s, k)
        changed |= code != was
        if run.task == LABELS:
            label = where(code > 0, np.int32(1), 0)
            failed |= label != np.int32(was > 0)
            wrong |= label != truth
            was_right &= np.int32(was > 0) == truth
        else:
            moved, slack = cast(code, np.float64) - was, item(run.slack, k)
            failed |= (moved > slack) | (moved < -slack)
            moved *= item(run.units, k)
            gain += moved * (moved + 2 * truth)
    if run.task == LABELS:
        return changed, failed, where(wrong, 0.0, 1.0) - np.float64(was_right)
    return changed, failed, gain * (1 / outputs)
