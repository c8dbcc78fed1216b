"""Tallies any list of single-bit faults on one block of samples."""

from collections.abc import Callable
from functools import cached_property
from typing import assert_never

import numpy as np

from ....core.arrays import Codes
from ....design.design import Design
from ....design.faults import FaultList, Mask
from ....design.judge import Judge, Tally
from ....design.sites import Bank, Role
from .lanes import in_groups, lane_integer, lane_outputs
from .outcomes import Variants, allocate
from .packing import SoundRun, float_type, pack_network, pack_run
from .tallies import MAX_LEVELS, tally_parameters, tally_values

_BLOCK_SAMPLES = 1024
_RUN_SAMPLES = 256  # few enough for a mark's counts, and for a neuron's marks to stay in cache
_LANE_FAULTS = 16  # judged together, since that step holds Python's lock


def tally_in_blocks(design: Design, judge: Judge, faults: FaultList) -> Tally:
    total = Tally.empty(len(faults), judge.class_count)
    for first in range(0, len(judge) if len(faults) else 0, _BLOCK_SAMPLES):
        engine = Engine(design, judge.take(slice(first, first + _BLOCK_SAMPLES)))
        total.add(slice(None), engine.tally(faults), first)
    return total


class Engine:
    """Keeps the fault-free run of the judge's samples. Threads may share one."""

    def __init__(self, design: Design, judge: Judge) -> None:
        self._design, self._judge = design, judge
        sums, values = [], [judge.codes]
        for layer in design.network.layers:
            sums.append(layer.accumulate(values[-1]))
            values.append(layer.finish(sums[-1]))
        self._first_codes = values[1]
        self._real = real = float_type(design.network, sums[0])
        self._net = pack_network(design.network, real)
        self._runs: dict[int, SoundRun] = {}
        for first in range(0, len(judge), _RUN_SAMPLES):
            rows = slice(first, first + _RUN_SAMPLES)
            parts = [each[rows] for each in sums], [each[rows] for each in values]
            self._runs[first] = pack_run(judge.take(rows), *parts, real)

    def tally(self, faults: FaultList) -> Tally:
        tally = Tally.empty(len(faults), self._judge.class_count)
        for bank, places in faults.by_bank():
            places = places[faults.site[places] >= bank.first + self._design.outvoted(bank)]
            if not len(places):
                continue
            some = faults[places]
            words, masks = some.site.astype(np.int64) - bank.first, some.masks(bank.word)
            match bank.role:
                case Role.PRODUCT | Role.ACCUMULATOR:
                    part = self._lanes(bank, words, masks)
                case Role.WEIGHT | Role.BIAS:
                    excited, part = self._parameters(bank, words, masks)
                    places = places[excited]
                case Role.INPUT | Role.NEURON:
                    values = self._net.start[bank.reader] + words
                    part = self._over_runs(tally_values, len(words), 1, bank.reader, values, *masks)
                case _:
                    assert_never(bank.role)
            tally.add(places, part)
        return tally

    def _parameters(self, bank: Bank, words: Codes, masks: Mask) -> tuple[Codes, Tally]:
        """Which faults change their word at all, in neuron order, and the tally of those."""
        assert bank.layer is not None
        layer, is_weight = self._design.network.layers[bank.layer], bank.role is Role.WEIGHT
        codes, word = self._design.parameters(bank.key)
        stored = codes.ravel()[words]
        faulty = word.decode(masks(word.encode(stored)))
        excited = np.flatnonzero(faulty != stored)
        excited = excited[np.argsort(words[excited], kind="stable")]
        stored, faulty, change = stored[excited], faulty[excited], (faulty - stored)[excited]

        neuron, source = np.divmod(words[excited], layer.inputs if is_weight else 1)
        if layer.radial:  # (x - c')² - (x - c)² = -2(c' - c)x + (c' - c)(c' + c)
            factor, offset = -2 * change, change * (faulty + stored)
        else:
            factor, offset = change * is_weight, change * (not is_weight)
        return excited, self._over_runs(
            tally_parameters,
            len(excited),
            min(layer.finish.high - layer.finish.low + 1, MAX_LEVELS),
            bank.layer,
            np.searchsorted(neuron, np.arange(layer.neurons + 1)),
            self._net.start[bank.layer] + source,
            factor.astype(self._real),
            offset.astype(self._real),
        )

    def _over_runs(
        self, kernel: Callable[..., None], faults: int, codes: int, *arguments: object
    ) -> Tally:
        """Sum a kernel's tallies, giving it room for `codes` variants of each sample."""
        variants: Variants = allocate(self._net, _RUN_SAMPLES * codes + 1)
        total = Tally.empty(faults, self._judge.class_count)
        for first, run in self._runs.items():
            part = Tally.empty(faults, self._judge.class_count)
            kernel(self._net, run, *arguments, variants, part)
            total.add(slice(None), part, first)
        return total

    @cached_property
    def _groups(self) -> tuple[np.ndarray, np.ndarray]:
        inputs = in_groups(self._judge.codes, lane_integer(self._design.acc_word))
        return inputs, in_groups(self._first_codes, self._real)

    def _lanes(self, bank: Bank, lanes: Codes, masks: Mask) -> Tally:
        design, tally = self._design, Tally.empty(len(lanes), self._judge.class_count)
        sound = [np.full(len(lanes), neutral) for neutral in Mask()]
        both = [*sound, *masks] if bank.role is Role.ACCUMULATOR else [*masks, *sound]
        rows = np.column_stack(both).astype(lane_integer(design.acc_word))
        count, bits = design.schedule.lanes, design.acc_word.bits
        for first in range(0, len(lanes), _LANE_FAULTS):
            some = slice(first, first + _LANE_FAULTS)
            outputs = [
                lane_outputs(
                    self._net, *self._groups, lane, count, row, bits, design.schedule.voted
                )
                for lane, row in zip(lanes[some], rows[some], strict=True)
            ]
            tally.add(some, self._judge.tally(np.array(outputs)[:, : len(self._judge)]))
        return tally
