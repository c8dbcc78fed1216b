"""Random faults on many words at once: the fault models of the literature, on the integers."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from typing import ClassVar, NamedTuple

import numpy as np
from numpy.random import Generator

from ..campaigns.words.fast.reruns import Parts, bank_masks
from ..core.arrays import Codes, Reals
from ..core.errors import InputError
from ..design.design import Design
from ..design.faults import Mask
from ..design.sites import Bank, SiteKind


class Draw(NamedTuple):
    """Faulty parts. A weight is a part's true chance over the chance that it had of being drawn."""

    parts: Parts
    weights: Reals


class FaultModel(ABC):
    """A way in which parts of one design fail at random, more so at a higher level."""

    name: ClassVar[str]
    title: ClassVar[str]
    level_name: ClassVar[str]
    single_fault_level: ClassVar[float | None] = None  # where a faulty part has just one fault
    design: Design  # what the masks apply to

    @abstractmethod
    def __init__(self, design: Design) -> None: ...

    @abstractmethod
    def default_levels(self) -> Sequence[float]: ...

    @abstractmethod
    def draw(self, level: float, count: int, random: Generator) -> Draw:
        """Parts with at least one fault each."""

    def check(self, level: float) -> None:
        if not 0 <= level <= 1:
            raise InputError(f"the {self.level_name} must be from 0 to 1, not {level:g}")

    def chance(self, level: float) -> float:
        """That a part has any fault. Sound parts need no trials, so tiny rates cost no more."""
        return float(level > 0)


class _Picks(FaultModel):
    """Each unit, a bit or a whole word, fails by itself at the rate given by the level.

    A few rare units do most of the harm. So that a sweep meets them, half of the draws take one
    unit with every bank equally likely and high bits favoured; the draw's weight undoes the bias.
    """

    single_fault_level = 1e-15

    def _pick_from(self, design: Design, banks: Sequence[Bank], *, bits: bool) -> None:
        if not banks:
            raise InputError(f"this design has nothing that {self.name} could act on")
        self.design, self._banks = design, banks
        # A group is one bit position, or else the whole word, of every word in a bank.
        groups = [
            (at, 1 << bit if bits else bank.word.mask, ((bit + 1) / bank.word.bits) ** 2)
            for at, bank in enumerate(banks)
            for bit in (range(bank.word.bits) if bits else [bank.word.bits - 1])
        ]
        self._bank, self._bits, favour = map(np.array, zip(*groups, strict=True))
        favour = favour / np.bincount(self._bank, favour)[self._bank] / len(banks)
        sizes = np.array([banks[at].size for at in self._bank])
        self._starts = np.cumsum([0, *sizes])
        self._favour, self._odds = favour.cumsum(), favour / sizes * sizes.sum()
        self.units = int(sizes.sum())

    @abstractmethod
    def _toggled(self, bank: Bank, bits: Codes, random: Generator) -> tuple[Codes, Codes]:
        """Of each failed unit's `bits`, those that are cleared and those then inverted."""

    def chance(self, level: float) -> float:
        return 1.0 if level == 1 else float(-np.expm1(self.units * np.log1p(-level)))

    def _failed(self, level: float, count: int, random: Generator) -> Codes:
        """Per part, how many units: binomial, given that it is not 0."""
        if level == 1:
            return np.full(count, self.units)
        # Find the first failed unit, then count those after it.
        first = np.log1p(-random.random(count) * self.chance(level)) // np.log1p(-level)
        return 1 + random.binomial(np.maximum(self.units - 1 - first.astype(np.int64), 0), level)

    def draw(self, level: float, count: int, random: Generator) -> Draw:
        failed = self._failed(level, count, random)
        part, firsts = np.arange(count).repeat(failed), failed.cumsum() - failed
        units = np.concatenate([random.choice(self.units, n, False) for n in failed.tolist()])

        group = np.searchsorted(self._favour[:-1], random.random(count))
        favoured = random.integers(self._starts[group], self._starts[group + 1])
        swapped = (random.random(count) < 0.5) & ~np.logical_or.reduceat(
            units == favoured[part], firsts
        )
        units[firsts[swapped]] = favoured[swapped]

        groups = np.searchsorted(self._starts, units, side="right") - 1
        words, banks, masks = units - self._starts[groups], self._bank[groups], {}
        for at in np.unique(banks):
            bank, mine = self._banks[at], banks == at
            each = Mask.of(bank.word, *self._toggled(bank, self._bits[groups[mine]], random))
            masks[bank.key] = bank_masks(bank, count, part[mine], words[mine], each)
        odds = np.add.reduceat(self._odds[groups], firsts) / failed
        return Draw(Parts(count, masks), 2 / (1 + odds))


def _banks(design: Design, *kinds: SiteKind) -> list[Bank]:
    return [bank for bank in design.sites.banks if bank.kind in kinds]


def _weights(design: Design) -> tuple[Design, dict[Bank, Codes]]:
    """For models that change a weight's value and not its storage: a bare design and its weights.

    An RBF's centres are left out, as in Sum's analysis.
    """
    bare = Design(design.network)
    banks = zip(_banks(bare, SiteKind.WEIGHT), bare.network.layers, strict=True)
    return bare, {bank: layer.weights for bank, layer in banks if not layer.radial}


class StuckBits(_Picks):
    """k distinct bits, of any sites, each stuck at 0 or at 1 with equal chance."""

    name, title, level_name = "stuck-bits", "Stuck bits", "number of faults"
    single_fault_level = 1

    def __init__(self, design: Design) -> None:
        self._pick_from(design, design.sites.banks, bits=True)

    def default_levels(self) -> Sequence[float]:
        ratio = 2 if self.units < 200_000 else 4
        return [ratio**power for power in range(7) if ratio**power <= self.units]

    def check(self, level: float) -> None:
        if not 0 <= level <= self.units or level % 1:
            raise InputError(
                f"the {self.level_name} must be a whole number up to {self.units:,}, not {level:g}"
            )

    def chance(self, level: float) -> float:
        return float(level > 0)

    def _failed(self, level: float, count: int, random: Generator) -> Codes:
        return np.full(count, int(level))

    def _toggled(self, bank: Bank, bits: Codes, random: Generator) -> tuple[Codes, Codes]:
        return bits, bits * (random.random(len(bits)) < 0.5)


class BitErrors(_Picks):
    """Each stored bit of the weights and biases reads inverted with chance p."""

    name, title, level_name = "bit-errors", "Bit errors in memory", "bit error rate"

    def __init__(self, design: Design) -> None:
        self._pick_from(design, _banks(design, SiteKind.WEIGHT, SiteKind.BIAS), bits=True)

    def default_levels(self) -> Sequence[float]:
        return [1e-6, 1e-5, 1e-4, 1e-3, 3e-3, 1e-2, 3e-2]

    def _toggled(self, bank: Bank, bits: Codes, random: Generator) -> tuple[Codes, Codes]:
        return 0 * bits, bits


class DeadNodes(_Picks):
    """Each hidden neuron is stuck at 0 with chance p."""

    name, title, level_name = "dead-nodes", "Dead hidden nodes", "node fault rate"

    def __init__(self, design: Design) -> None:
        last = len(design.network.layers) - 1
        hidden = [bank for bank in _banks(design, SiteKind.NEURON) if bank.layer != last]
        self._pick_from(design, hidden, bits=False)

    def default_levels(self) -> Sequence[float]:
        return [0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.4]

    def _toggled(self, bank: Bank, bits: Codes, random: Generator) -> tuple[Codes, Codes]:
        return bits, 0 * bits


class StuckWeights(_Picks):
    """Each weight, with chance p, is stuck at +W, 0 or -W: W is its layer's largest code."""

    name, title, level_name = "stuck-weights", "Weights stuck at +W, 0 or -W", "weight fault rate"

    def __init__(self, design: Design) -> None:
        bare, weights = _weights(design)
        self._pick_from(bare, list(weights), bits=False)
        self._stuck = {
            bank: np.clip(np.abs(codes).max() * np.array([1, 0, -1]), bank.word.min, bank.word.max)
            for bank, codes in weights.items()
        }

    def default_levels(self) -> Sequence[float]:
        return [1e-4, 3e-4, 1e-3, 3e-3, 1e-2, 3e-2, 0.1]

    def _toggled(self, bank: Bank, bits: Codes, random: Generator) -> tuple[Codes, Codes]:
        return bits, self._stuck[bank][random.integers(3, size=len(bits))] & bits


class WeightNoise(FaultModel):
    """Each weight w becomes w(1 + b), rounded and saturated; b is normal with this variance."""

    name, title, level_name = "weight-noise", "Multiplicative weight noise", "noise variance"

    def __init__(self, design: Design) -> None:
        self.design, self._weights = _weights(design)

    def default_levels(self) -> Sequence[float]:
        return [3e-4, 1e-3, 3e-3, 1e-2, 3e-2, 0.1, 0.3]

    def draw(self, level: float, count: int, random: Generator) -> Draw:
        masks = {}
        for bank, codes in self._weights.items():
            noise = random.standard_normal((count, *codes.shape), np.float32)
            noisy = np.rint(codes.astype(np.float32) * (1 + level**0.5 * noise))
            masks[bank.key] = Mask(0, noisy.clip(bank.word.min, bank.word.max).astype(np.int64))
        return Draw(Parts(count, masks), np.ones(count))


FAULT_MODELS: dict[str, type[FaultModel]] = {
    model.name: model for model in (StuckBits, BitErrors, DeadNodes, StuckWeights, WeightNoise)
}


def models_for(design: Design) -> list[str]:
    """The models that have something to act on: an unrolled design stores no bits, for one."""
    names = []
    for name, model in FAULT_MODELS.items():
        with suppress(InputError):
            model(design)
            names.append(name)
    return names
