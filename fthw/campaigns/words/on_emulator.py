"""The campaign on the emulator's fast path."""

import importlib
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from ...design.judge import Judge
from ...design.sites import Bank, SiteKind
from ..injector import Counter, Counts
from ..results import CampaignResult, Confirmation, Places
from .catalogue import WordInjector
from .fast.engine import Engine
from .fast.tallies import MAX_LEVELS

# Work is reckoned in multiply-accumulates, and only to cut the job up evenly.
_LEAST_WORK, _MOST_WORK = 1 << 29, 1 << 34  # in a piece: some 20 ms, and under a second
_PIECES = 256
_LOOK_UP_WORK = 6
_VALUE_WORK = 8


class EmulatedInjector(WordInjector):
    target = "emulator"

    @cached_property
    def block_samples(self) -> int:  # pyright: ignore[reportIncompatibleVariableOverride]
        """Fewer in a wide network, so that a block's values take little memory."""
        return min(max((1 << 21) // sum(self.design.network.sizes) // 256, 1) * 256, 2048)

    def counter(self, judge: Judge) -> Counter:
        """With `detect`, no single fault on a word is silent."""
        engine = Engine(self.design, judge)

        def count(places: Places) -> Counts:
            tally = engine.tally(self.faults[places])
            return Counts(tally, (np.zeros_like(tally.failed),) * len(self.signals))

        return count

    def cuts(self, places: Places, count: int) -> Iterator[slice]:
        """A neuron's weights stay together if they share their outcomes."""
        faults, samples = self.faults[places], min(len(self.judge), self.block_samples)
        spans = {bank: self._span(bank, faults) for bank in self._present}
        costs = {span: self._cost(bank, len(span)) for bank, span in spans.items() if span}
        total = sum(len(span) // together * work for span, (together, work) in costs.items())
        piece = min(max(total * samples // _PIECES, _LEAST_WORK), _MOST_WORK)
        for span, (together, work) in costs.items():
            size = together * max(min(piece // (work * samples), (1 << 17) // together), 1)
            yield from (slice(at, min(at + size, span.stop)) for at in span[::size])

    def _cost(self, bank: Bank, faults: int) -> tuple[int, int]:
        """How many faults of a bank belong together, and the work of those on one sample."""
        layers = self.design.network.layers
        sizes = [layer.weights.size + _VALUE_WORK * layer.neurons for layer in layers]
        if bank.kind is SiteKind.LANE:
            return 1, 4 * sum(sizes) // bank.size + 4 * sum(sizes[1:]) + 1
        reader = bank.reader
        first = layers[min(reader, len(layers) - 1)].neurons
        variant = _VALUE_WORK * (first + 4) + sum(sizes[reader + 1 :])
        finish = layers[reader - 1].finish
        if bank.kind is not SiteKind.WEIGHT or finish.high - finish.low >= MAX_LEVELS:
            return 1, variant
        together = max(faults // bank.shape[0], 1)
        return together, together * _LOOK_UP_WORK + variant * min(
            together, finish.high - finish.low
        )

    def confirm(self, result: CampaignResult, seconds: float, seed: int) -> Confirmation:
        from .replay import replay

        return replay(self.design, self.verilog, self.judge, result, seconds, seed)


# The kernels' BLAS. numba would load it on first use, too late for its threads to be limited.
importlib.import_module("scipy.linalg.cython_blas")
