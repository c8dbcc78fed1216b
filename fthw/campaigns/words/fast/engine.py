"""Tallies any list of single-bit faults on one block of samples."""

from functools import cached_property
from typing import assert_never

import numpy as np

from ....design.design import Design
from ....design.faults import FaultList
from ....design.judge import Judge, Tally
from ....design.sites import Bank, Role
from .lanes import Lanes, tally_lanes
from .packing import Net, Scratch, SoundRun, allocate, float_type, pack_network, pack_run
from .sharing import Table, tally_shared
from .simd import WIDTH, padded
from .tallies import Effects, list_effects, tally_effects, tally_values

_BLOCK_SAMPLES = 1024
_State = tuple[Net, SoundRun, Scratch]


def tally_in_blocks(design: Design, judge: Judge, faults: FaultList) -> Tally:
    total = Tally.empty(len(faults), judge.class_count)
    for first in range(0, len(judge) if len(faults) else 0, _BLOCK_SAMPLES):
        engine = Engine(design, judge.take(slice(first, first + _BLOCK_SAMPLES)))
        total.add(slice(None), engine.tally(faults), first)
    return total


class Engine:
    """Keeps the fault-free run of the judge's samples. Threads may share one."""

    def __init__(self, design: Design, judge: Judge) -> None:
        self._design, self._classes = design, judge.class_count
        sums, values = [], [judge.codes]
        for layer in design.network.layers:
            sums.append(layer.accumulate(values[-1]))
            values.append(layer.finish(sums[-1]))
        self._real = float_type(design, sums[0])
        self._net = pack_network(design.network, self._real)
        self._run = pack_run(judge, sums, values, self._real)

    def tally(self, faults: FaultList) -> Tally:
        if (faults.site[1:] < faults.site[:-1]).any():
            order = np.argsort(faults.site)
            return Tally._make(each[np.argsort(order)] for each in self.tally(faults[order]))
        tally = Tally.empty(len(faults), self._classes)
        state = self._net, self._run, allocate(self._net, self._run)
        for bank, span in faults.spans().items():
            exposed = faults.site.searchsorted(np.int32(bank.first + self._design.outvoted(bank)))
            if exposed >= span.stop:
                continue
            mine = slice(exposed, span.stop)
            some, part = faults[mine], Tally._make(each[mine] for each in tally)
            match bank.role:
                case Role.PRODUCT | Role.ACCUMULATOR:
                    tally_lanes(*state, self._lanes, bank, some, part)
                case Role.WEIGHT | Role.BIAS:
                    self._parameters(state, bank, some, part)
                case Role.INPUT | Role.NEURON:
                    self._values(state, bank, some, part)
                case _:
                    assert_never(bank.role)
        return tally

    def _values(self, state: _State, bank: Bank, faults: FaultList, tally: Tally) -> None:
        # By bit, then by word: in a vector of low bits, most later neurons stay as they are.
        keys = faults.bit.astype(np.int64) * bank.size + (faults.site - bank.first)
        keys, places = np.unique(keys, return_inverse=True)
        bit, word = np.divmod(np.resize(keys, padded(len(keys))), bank.size)
        rows = np.arange(3 * len(keys)).reshape(3, -1)
        kinds = Tally.empty(rows.size, self._classes)
        tally_values(*state, bank.reader, word, bank.word.wrap(1 << bit), rows, kinds)
        for mine, every in zip(tally, kinds, strict=True):
            mine[:] = every[rows[faults.kind, places]]

    def _parameters(self, state: _State, bank: Bank, faults: FaultList, tally: Tally) -> None:
        assert bank.layer is not None
        at, room = bank.layer, len(faults) + WIDTH
        layer, (codes, word) = self._design.network.layers[at], self._design.parameters(bank.key)
        worth = word.decode(bank.word.wrap(1 << np.arange(bank.word.bits)))
        bounds = np.zeros(layer.neurons + 1, np.int64)
        effects = Effects(bounds, *np.zeros((2, room), np.int32), *np.zeros((2, room), self._real))
        listed = (faults.site - np.int32(bank.first), faults.bit, faults.kind)
        codes = np.ascontiguousarray(codes).reshape(layer.neurons, -1)
        list_effects(self._net.layers[at], codes, bank.role is Role.WEIGHT, worth, listed, effects)

        levels, crowd = layer.finish.high - layer.finish.low + 1, np.diff(bounds).max()
        if bank.role is Role.WEIGHT and 4 * crowd >= levels:
            # Finding the levels that occur pays where evaluating one takes several layers.
            every = crowd >= levels * (1 if self._net.layers[at + 1]["last"] else 8)
            table = Table.empty(levels, crowd)
            tally_shared(*state, at, effects, self._largest_inputs[at], every, table, tally)
        else:
            tally_effects(*state, at, effects, tally)

    @cached_property
    def _largest_inputs(self) -> np.ndarray:
        """As [layers, samples]."""
        tiles, layers = self._run.tiles, self._net.layers[["first_input", "inputs"]].tolist()
        parts = (tiles[:, first : first + size] for first, size in layers)
        return np.array([np.maximum(each.max(axis=1), -each.min(axis=1)).ravel() for each in parts])

    @cached_property
    def _lanes(self) -> Lanes:
        return Lanes.of(self._design)
