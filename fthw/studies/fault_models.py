"""Random faults on many words at once: the fault models of the literature, on the integers."""

import copy
import math
import sys
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from numbers import Real
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.random import Generator

from ..campaigns.words.fast.reruns import Parts, bank_masks
from ..core.arrays import Codes, Reals, as_reals
from ..core.errors import InputError, require_choice
from ..core.formats import Rounding
from ..design.design import Design
from ..design.faults import Faults, Mask
from ..design.sites import Bank, SiteKind
from ..training.objective import spell


class Draw(NamedTuple):
    """Faulty parts. A weight is a part's true chance over the chance that it had of being drawn."""

    parts: Parts
    weights: Reals


class FaultModel:
    """A way in which parts fail at random, more so at a higher level.

    For your own, subclass this and override `faults` or `weights`. Several threads call them.
    """

    name: ClassVar[str] = ""
    title: ClassVar[str] = ""
    level_name: ClassVar[str] = "level"
    levels: ClassVar[Sequence[float]] = ()  # those that are swept unless others are given
    most_level: ClassVar[float] = math.inf
    single_fault_level: ClassVar[float | None] = None  # where a faulty part has just one fault
    design: Design  # what the masks apply to, in the copy that `on` gives

    def __init_subclass__(cls) -> None:
        cls.name = vars(cls).get("name", cls.__name__)
        cls.title = vars(cls).get("title", cls.name)

    def faults(self, design: Design, level: float, random: Generator) -> Faults:
        """Those of one part, such as `["L0.neuron.3:sa1"]`. Protection acts on them."""
        raise InputError(f"the fault model {self.name} must override faults or weights")

    def weights(self, codes: Any, layer: int, level: float, random: Generator) -> Any:
        """A dense layer's weight codes, as [parts, neurons, inputs], once they are disturbed.

        They are then rounded and saturated. This changes values, so protection does not act.
        """
        return codes

    def on(self, design: Design) -> Self:
        """A copy that draws parts of this design."""
        if self._overrides("faults") and self._overrides("weights"):
            raise InputError(f"the fault model {self.name} overrides both faults and weights")
        bound = copy.copy(self)
        bound._prepare(design)
        return bound

    def draw(self, level: float, count: int, random: Generator) -> Draw:
        """`count` parts. If `chance` is below 1, they must all have a fault."""
        masks = {}
        if self._overrides("weights"):
            for bank, codes in _weights(self.design)[1].items():
                each = np.repeat(codes.astype(np.float32)[None], count, axis=0)
                new = as_reals(self.weights(each, bank.layer or 0, level, random), "the weights")
                if new.shape != each.shape:
                    raise InputError(f"{self.name} must keep the weights' shape, {each.shape}")
                masks[bank.key] = Mask(0, bank.word.quantize(new, 0, Rounding.HALF_EVEN))
            return Draw(Parts(count, masks), np.ones(count))
        for part in range(count):
            for site, mask in self.design.masks(self.faults(self.design, level, random)).items():
                if (key := site.bank.key) not in masks:
                    shape = (count, *site.bank.shape)
                    masks[key] = Mask(np.full(shape, -1), np.zeros(shape, np.int64))
                masks[key].keep[part, *site.index], masks[key].toggle[part, *site.index] = mask
        return Draw(Parts(count, masks), np.ones(count))

    def default_levels(self) -> Sequence[float]:
        return self.levels

    def check(self, level: float) -> None:
        if not 0 <= level <= self.most_level:
            raise InputError(
                f"the {self.level_name} must be from 0 to {self.most_level:g}, not {level:g}"
            )

    def chance(self, level: float) -> float:
        """That a part has any fault. Sound parts need no trials, so tiny rates cost no more."""
        return float(level > 0)

    def __str__(self) -> str:
        settings = vars(self).items()
        return spell(self.name, {name: x for name, x in settings if isinstance(x, Real | str)})

    def _prepare(self, design: Design) -> None:
        # Through `vars`, since a user's model may be a frozen dataclass.
        vars(self)["design"] = _weights(design)[0] if self._overrides("weights") else design

    def _overrides(self, hook: str) -> bool:
        return getattr(type(self), hook) is not getattr(FaultModel, hook)


class _Picks(FaultModel, ABC):
    """Each unit, a bit or a whole word, fails by itself at the rate given by the level.

    A few rare units do most of the harm. So that a sweep meets them, half of the draws take one
    unit with every bank equally likely and high bits favoured; the draw's weight undoes the bias.
    """

    most_level, single_fault_level = 1, 1e-15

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
        units = random.integers(self.units, size=len(part))
        pairs = np.sort(part * self.units + units)
        for at in np.unique(pairs[1:][pairs[1:] == pairs[:-1]] // self.units):  # drew a unit twice
            units[firsts[at] : firsts[at] + failed[at]] = random.choice(
                self.units, failed[at], False
            )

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
    most_level, single_fault_level = math.inf, 1
    units = sys.maxsize  # until there is a design

    def _prepare(self, design: Design) -> None:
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


class LaneBits(StuckBits):
    """The same, among the bits of the lanes' products and accumulators only."""

    name, title = "lane-bits", "Stuck bits in the lanes"

    def _prepare(self, design: Design) -> None:
        self._pick_from(design, _banks(design, SiteKind.LANE), bits=True)

    def default_levels(self) -> Sequence[float]:
        return [level for level in (1, 2, 4, 8) if level <= self.units]


class BitErrors(_Picks):
    """Each stored bit of the weights and biases reads inverted with chance p."""

    name, title, level_name = "bit-errors", "Bit errors in memory", "bit error rate"
    levels = (1e-6, 1e-5, 1e-4, 1e-3, 3e-3, 1e-2, 3e-2)

    def _prepare(self, design: Design) -> None:
        self._pick_from(design, _banks(design, SiteKind.WEIGHT, SiteKind.BIAS), bits=True)

    def _toggled(self, bank: Bank, bits: Codes, random: Generator) -> tuple[Codes, Codes]:
        return 0 * bits, bits


class DeadNodes(_Picks):
    """Each hidden neuron is stuck at 0 with chance p."""

    name, title, level_name = "dead-nodes", "Dead hidden nodes", "node fault rate"
    levels = (0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.4)

    def _prepare(self, design: Design) -> None:
        last = len(design.network.layers) - 1
        hidden = [bank for bank in _banks(design, SiteKind.NEURON) if bank.layer != last]
        self._pick_from(design, hidden, bits=False)

    def _toggled(self, bank: Bank, bits: Codes, random: Generator) -> tuple[Codes, Codes]:
        return bits, 0 * bits


class StuckWeights(_Picks):
    """Each weight, with chance p, is stuck at +W, 0 or -W: W is its layer's largest code."""

    name, title, level_name = "stuck-weights", "Weights stuck at +W, 0 or -W", "weight fault rate"
    levels = (1e-4, 3e-4, 1e-3, 3e-3, 1e-2, 3e-2, 0.1)

    def _prepare(self, design: Design) -> None:
        bare, weights = _weights(design)
        self._pick_from(bare, list(weights), bits=False)
        self._stuck = {
            bank: np.clip(np.abs(codes).max() * np.array([1, 0, -1]), bank.word.min, bank.word.max)
            for bank, codes in weights.items()
        }

    def _toggled(self, bank: Bank, bits: Codes, random: Generator) -> tuple[Codes, Codes]:
        return bits, self._stuck[bank][random.integers(3, size=len(bits))] & bits


class WeightNoise(FaultModel):
    """Each weight w becomes w(1 + b), rounded and saturated; b is normal with this variance."""

    name, title, level_name = "weight-noise", "Multiplicative weight noise", "noise variance"
    levels = (3e-4, 1e-3, 3e-3, 1e-2, 3e-2, 0.1, 0.3)
    most_level = 1

    def weights(self, codes: Any, layer: int, level: float, random: Generator) -> Any:
        return codes * (1 + level**0.5 * random.standard_normal(codes.shape, np.float32))


FAULT_MODELS: dict[str, FaultModel] = {
    model.name: model()
    for model in (StuckBits, LaneBits, BitErrors, DeadNodes, StuckWeights, WeightNoise)
}


def as_fault_model(given: Any) -> FaultModel:
    """A name, a `FaultModel`, or a subclass that needs no settings."""
    if isinstance(given, type) and issubclass(given, FaultModel):
        return given()
    if not isinstance(given, FaultModel):
        require_choice("the fault model", given, FAULT_MODELS)
    return given if isinstance(given, FaultModel) else FAULT_MODELS[str(given)]


def models_for(design: Design) -> list[str]:
    """The models that have something to act on: an unrolled design stores no bits, for one.

    `lane-bits` is left out, as a part of `stuck-bits`.
    """
    names = []
    for name, model in FAULT_MODELS.items():
        with suppress(InputError):
            model.on(design)
            names.append(name)
    return [name for name in names if name != LaneBits.name]
