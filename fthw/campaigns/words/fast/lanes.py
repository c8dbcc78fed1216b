"""Lane faults, which act on every step of a lane.

In the first layer one pass serves every bit. A fault on bit b leaves the bits below it sound, and
with them every carry into it. So it adds a multiple of 2^b to a sum, and the multiple follows from
how often the fault-free run has the bit set in a product, or toggles it in the accumulator. Later
layers have other inputs under each fault, and there the lane's steps are taken one by one.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from ....core.formats import Word
from ....design.design import Design
from ....design.faults import FaultList, Mask
from ....design.judge import Tally
from ....design.sites import Bank, BankKey, Role
from .outcomes import accumulate, activate, judge
from .packing import Net, Scratch, SoundRun
from .simd import WIDTH, Vector, cast, item, kernel, load, padded, part, store, zeros
from .tallies import FLIP, SA0, SA1, count_noted, note

_PRODUCTS, _TOGGLES, _ALTERNATING = range(3)  # the words whose bits are counted
_BIT, _PER_COUNT, _CONSTANT = range(4, 7)  # what describes a fault, after its four masks


def lane_integer(acc: Word) -> type:
    """Bits above the accumulator's never reach those below, so any type that holds it will do."""
    return np.int32 if acc.bits <= 32 else np.int64


class Lanes(NamedTuple):
    number: int
    spare_bits: int  # of `lane_integer`, above the accumulator's
    layers: int  # how many a lane can spoil: not the last, if outputs are voted
    weights: np.ndarray  # each layer's as [neurons, inputs]
    bias: np.ndarray

    @classmethod
    def of(cls, design: Design) -> Self:
        integer, layers = lane_integer(design.acc_word), range(len(design.network.layers))
        weights, bias = (
            np.concatenate([design.parameters(BankKey(role, at))[0].ravel() for at in layers])
            for role in (Role.WEIGHT, Role.BIAS)
        )
        spare, spoilt = (
            np.iinfo(integer).bits - design.acc_word.bits,
            len(layers) - design.schedule.voted,
        )
        return cls(
            design.schedule.lanes, spare, spoilt, weights.astype(integer), bias.astype(integer)
        )


class _Job(NamedTuple):
    """Faults of one lane that need the same counts, and room to work."""

    lane: int
    counted: int
    rows: np.ndarray  # in the tally
    faults: np.ndarray  # a column each
    words: np.ndarray  # a vector per input of a layer
    counts: np.ndarray  # [turns, planes, samples]: bit b of plane p is bit p of the count for bit b


def tally_lanes(
    net: Net,
    run: SoundRun,
    scratch: Scratch,
    lanes: Lanes,
    bank: Bank,
    faults: FaultList,
    tally: Tally,
) -> None:
    masks, sound = faults.masks(bank.word), [np.full(len(faults), each) for each in Mask()]
    kind, bit, integer = faults.kind, ~masks.keep | masks.toggle, lanes.weights.dtype
    # Each step adds the bit's worth to a first sum if `constant`, and `per_count` more if counted.
    per_count, counted = -1 - (kind == FLIP), np.full(len(faults), _PRODUCTS)
    if bank.role is Role.PRODUCT:
        masks, constant = [*masks, *sound], kind != SA0
    else:
        masks, constant = [*sound, *masks], kind == FLIP
        per_count[kind == SA1], counted = 1, np.where(kind == FLIP, _ALTERNATING, _TOGGLES)
    columns = np.array([*masks, bit, per_count, constant * bit * net.inputs]).astype(integer)

    turns = -(-int(net.layers[0]["neurons"]) // lanes.number)
    words = zeros(integer, int(net.layers["inputs"].max()) + 1, WIDTH)
    counts = zeros(integer, turns, net.inputs.bit_length(), padded(len(run.sums)))
    jobs = (faults.site - bank.first) * 3 + counted
    for job in np.unique(jobs).tolist():
        rows = np.flatnonzero(jobs == job)
        some = columns.take(np.resize(rows, padded(len(rows))), axis=1)
        _tally_job(
            net, run, scratch, lanes, _Job(job // 3, job % 3, rows, some, words, counts), tally
        )


@part
def product(x: Vector, weight: Any, radial: bool) -> Vector:
    return (x - weight) * (x - weight) if radial else x * weight


@part
def step(sums: Vector, x: Vector, weight: Any, radial: bool, masks: Any) -> Vector:
    """`masks` are the product's two, then the accumulator's."""
    return ((sums + ((product(x, weight, radial) & masks[0]) ^ masks[1])) & masks[2]) ^ masks[3]


@kernel
def _tally_job(
    net: Net, run: SoundRun, scratch: Scratch, lanes: Lanes, job: _Job, tally: Tally
) -> None:
    faults, spare = job.faults, lanes.spare_bits
    for group in range(len(run.tiles)):
        for turn, j in enumerate(range(job.lane, net.layers[0].neurons, lanes.number)):
            _list_words(net.layers[0], run.tiles[group], lanes, job, j)
            _count_bits(job.words, net.inputs, job.counts, turn, group * WIDTH)

    for start in range(0, len(job.rows), WIDTH):
        keep, toggle = load(faults, 2, start), load(faults, 3, start)
        masks = load(faults, 0, start), load(faults, 1, start), keep, toggle
        for s in range(len(run.sums)):
            moved = at = np.int64(0)
            while True:
                layer = net.layers[at]
                accumulate(net, run, scratch, s, at, moved)
                if at:
                    _list_inputs(layer, run.values[s], scratch, moved, job.words)
                neurons = layer.neurons if at < lanes.layers else 0
                for turn, j in enumerate(range(job.lane, neurons, lanes.number)):
                    bias = item(lanes.bias, layer.first_neuron + j)
                    sums = (keep & bias) ^ toggle
                    first = layer.first_weight + j * layer.inputs
                    for i in range(layer.inputs if at else 0):
                        weight = item(lanes.weights, first + i)
                        sums = step(sums, load(job.words, i), weight, False, masks)
                    if not at:
                        sums += _error(job, turn, s, start) + np.int64(item(run.sums, s, j)) - bias
                    store(cast(sums << spare >> spare, run.sums.dtype), scratch.sums, j)
                if layer.last:
                    break
                moved = activate(net, run, scratch, s, at)
                at += 1
            note(scratch, FLIP, s, judge(net, run, scratch, s, at, False), keep == keep)
        count_noted(tally, run.classes, scratch, FLIP, job.rows, start, len(job.rows))


@part
def _list_words(layer: Any, tile: Any, lanes: Lanes, job: _Job, j: int) -> None:
    """A word for each fault-free step of neuron j of the first layer, on a group of samples."""
    inputs, radial, sums = layer.inputs, layer.radial, cast(lanes.bias[j], job.words.dtype)
    for i in range(inputs):
        x = cast(load(tile, i), job.words.dtype)
        word = product(x, item(lanes.weights, j * inputs + i), radial)
        before, sums = sums, sums + word
        if job.counted == _TOGGLES:
            word = before ^ sums
        elif job.counted == _ALTERNATING:  # a bit flipped at each step is sound at every other
            word = sums ^ (i % 2 - 1)
        store(word, job.words, i)


@part
def _count_bits(words: Any, size: int, counts: Any, turn: int, first: int) -> None:
    """Count how many of the words have each bit, with a tree of adders that works on all bits."""
    for plane in range(counts.shape[1]):
        store(0, words, size)
        total, size = cast(0, words.dtype), (size + 1) // 2
        for i in range(size):
            a, b = load(words, 2 * i), load(words, 2 * i + 1)
            store(a & b | total & (a ^ b), words, i)
            total ^= a ^ b
        store(total, counts, turn, plane, first)


@part
def _error(job: _Job, turn: int, s: int, start: int) -> Vector:
    """What a vector of faults adds to a first sum, over its steps."""
    bit = load(job.faults, _BIT, start)
    total = bit * 0
    for plane in range(job.counts.shape[1] - 1, -1, -1):
        total += total + (bit & item(job.counts, turn, plane, s))
    return total * load(job.faults, _PER_COUNT, start) + load(job.faults, _CONSTANT, start)


@part
def _list_inputs(layer: Any, values: Any, scratch: Scratch, moved: int, words: Any) -> None:
    first = layer.first_input
    for i in range(layer.inputs):
        store(cast(cast(item(values, first + i), values.dtype), words.dtype), words, i)
    for at in range(moved):
        i = item(scratch.moved, at)
        store(load(words, i) + cast(load(scratch.changes, i), words.dtype), words, i)
