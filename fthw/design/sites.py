"""Fault sites: the words that a design holds or computes."""

import math
import re
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import Enum, StrEnum
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..core.errors import InputError
from ..core.formats import Word
from .protection import Block


class SiteKind(StrEnum):
    """The groups of sites that users choose among."""

    INPUT = "input"
    WEIGHT = "weight"
    BIAS = "bias"
    NEURON = "neuron"
    LANE = "lane"

    @classmethod
    def _missing_(cls, value: object) -> None:
        raise InputError(f"a kind of site must be one of {', '.join(cls)}, not {value!r}")


class Role(Enum):
    """What a word is for: its kind, its block, its name, and what its indices count."""

    INPUT = SiteKind.INPUT, Block.ACTIVATION, "input.{}", ("input",)
    WEIGHT = SiteKind.WEIGHT, Block.MEMORIES, "weight.{}.{}", ("neuron", "input")
    BIAS = SiteKind.BIAS, Block.MEMORIES, "bias.{}", ("neuron",)
    NEURON = SiteKind.NEURON, Block.ACTIVATION, "neuron.{}", ("neuron",)
    PRODUCT = SiteKind.LANE, Block.LANES, "lane.{}.product", ("lane",)
    ACCUMULATOR = SiteKind.LANE, Block.LANES, "lane.{}.acc", ("lane",)

    def __init__(self, kind: SiteKind, block: Block, pattern: str, axes: tuple[str, ...]) -> None:
        self.kind, self.block, self.pattern, self.axes = kind, block, pattern, axes


class BankKey(NamedTuple):
    """Names a bank. `copy` is above 0 in the further copies of a redundant block.

    The check lanes have weights, biases, products and accumulators as the others do.
    """

    role: Role
    layer: int | None = None
    copy: int = 0
    check: bool = False

    @classmethod
    def values(cls, reader: int, copy: int = 0) -> "BankKey":
        """The values that a layer reads. Those past the last layer are the outputs."""
        return cls(Role.NEURON, reader - 1, copy) if reader else cls(Role.INPUT, None, copy)

    @property
    def pattern(self) -> str:
        """A site's name, with {} for each index."""
        layer = "" if self.layer is None else f"L{self.layer}."
        return (
            "check." * self.check
            + layer
            + self.role.pattern
            + (f".copy{self.copy}" if self.copy else "")
        )


@dataclass(frozen=True)
class Bank:
    """An array of like sites, such as one layer's weights."""

    key: BankKey
    shape: tuple[int, ...]
    word: Word
    number: int = 0  # counts from 1 within a design; the fault port's 0 is "no fault"
    first: int = 0  # the design-wide number of this bank's first site

    @property
    def role(self) -> Role:
        return self.key.role

    @property
    def kind(self) -> SiteKind:
        return self.key.role.kind

    @property
    def layer(self) -> int | None:
        return self.key.layer

    @property
    def reader(self) -> int:
        """The first layer that reads what these words hold or lead to."""
        return 0 if self.layer is None else self.layer + 1

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @cached_property
    def label(self) -> str:
        """The name without indices, such as `L0.weight` or `lane.acc`."""
        return self.key.pattern.replace(".{}", "")


@dataclass(frozen=True)
class Site:
    bank: Bank
    index: tuple[int, ...]

    @property
    def number(self) -> int:
        """This site's place in its design's list."""
        return self.bank.first + int(np.ravel_multi_index(self.index, self.bank.shape))

    def __str__(self) -> str:
        return self.bank.key.pattern.format(*self.index)


class Sites(Sequence[Site]):
    """Every site of a design, numbered bank after bank."""

    def __init__(self, banks: Iterable[Bank]) -> None:
        self.banks: list[Bank] = []
        self._count = 0
        for number, bank in enumerate(banks, 1):
            self.banks.append(replace(bank, number=number, first=self._count))
            self._count += bank.size
        self.by_key = {bank.key: bank for bank in self.banks}

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, number: int) -> Site:  # pyright: ignore[reportIncompatibleMethodOverride]
        number = range(self._count)[number]
        bank = self.banks[bisect_right(self.banks, number, key=lambda bank: bank.first) - 1]
        return Site(bank, tuple(map(int, np.unravel_index(number - bank.first, bank.shape))))

    def find(self, name: str) -> Site:
        """The site with a user's name for it, or an error that says what the design has."""
        index = tuple(map(int, re.findall(r"\.(\d{1,9})\b", name)))
        by_label = {bank.label: bank for bank in self.banks}
        bank = by_label.get(re.sub(r"\.\d+\b", "", name))
        if bank is None:
            raise InputError(f"the design has no site {name}; its sites are {', '.join(by_label)}")
        inside = len(index) == len(bank.shape) and all(np.less(index, bank.shape))
        if not inside or str(Site(bank, index)) != name:
            first, last = self[bank.first], self[bank.first + bank.size - 1]
            raise InputError(f"the design has no site {name}; these run from {first} to {last}")
        return Site(bank, index)
