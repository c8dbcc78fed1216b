"""The campaign on the emulator's fast path."""

from collections.abc import Iterator
from contextlib import closing
from functools import cached_property

import numpy as np

from ...design.judge import Judge
from ...design.sites import Bank, SiteKind
from ...targets.base import Target
from ..injector import Counter, Counts
from ..results import CampaignResult, Confirmation, Places
from .catalogue import WordInjector

# Work is reckoned in multiply-accumulates, and only to cut the job up evenly.
_LEAST_WORK, _MOST_WORK = 1 << 31, 1 << 35  # in a piece: some 5 ms, and under a second
_PIECES = 256
_WORDS = 16  # their faults fill whole vectors
_STEP_WORK = 8  # of a look-up, an activation, or a step of a faulty lane


class EmulatedInjector(WordInjector):
    target = "emulator"
    _rtl: Target | None = None

    @cached_property
    def block_samples(self) -> int:  # pyright: ignore[reportIncompatibleVariableOverride]
        """Fewer in a wide network, so that a block's values take little memory."""
        return min(max((1 << 21) // sum(self.design.network.sizes) // 256, 1) * 256, 2048)

    def counter(self, judge: Judge) -> Counter:
        """With `detect`, no single fault on a word is silent."""
        from .fast.engine import (
            Engine,  # numba is slow to load, and a simulator can compile meanwhile
        )

        engine = Engine(self.design, judge)

        def count(places: Places) -> Counts:
            tally = engine.tally(self.faults[places])
            return Counts(tally, (np.zeros_like(tally.failed),) * len(self.signals))

        return count

    def cuts(self, places: Places, count: int) -> Iterator[slice]:
        """Faults that share work stay together: a neuron's weights, a lane's bits."""
        faults, samples = self.faults[places], min(len(self.judge), self.block_samples)
        costs = {span: self._cost(bank, len(span)) for bank, span in faults.spans().items()}
        total = sum(len(span) // together * work for span, (together, work) in costs.items())
        piece = min(max(total * samples // _PIECES, _LEAST_WORK), _MOST_WORK)
        for span, (together, work) in costs.items():
            size = together * max(min(piece // (work * samples), (1 << 17) // together), 1)
            yield from (slice(at, min(at + size, span.stop)) for at in span[::size])

    def _cost(self, bank: Bank, faults: int) -> tuple[int, int]:
        """How many faults of a bank belong together, and the work of those on one sample."""
        layers, reader = self.design.network.layers, bank.reader
        sizes = [layer.weights.size + _STEP_WORK * layer.neurons for layer in layers]
        each = -(-faults // bank.shape[0])
        if bank.kind is SiteKind.LANE:
            return each, (each * sum(sizes[1:]) * 2 + _STEP_WORK * sizes[0] // bank.size) + each
        first = layers[min(reader, len(layers) - 1)].neurons
        variant = _STEP_WORK * (first + 4) + sum(sizes[reader + 1 :])
        if bank.kind is not SiteKind.WEIGHT:
            return _WORDS * each, _WORDS * each * variant // 2
        finish = layers[reader - 1].finish
        return each, each * _STEP_WORK + variant * min(each, finish.high - finish.low)

    def prepare_to_confirm(self) -> None:
        from .replay import best_target

        self._rtl = self._rtl or best_target(self.design, self.verilog)

    def confirm(self, result: CampaignResult, seconds: float, seed: int) -> Confirmation:
        from .replay import replay

        self.prepare_to_confirm()
        assert self._rtl
        with closing(self):
            return replay(self._rtl, self.judge, result, seconds, seed, not self.design.fault_slots)

    def close(self) -> None:
        if self._rtl:
            self._rtl.close()
            self._rtl = None
