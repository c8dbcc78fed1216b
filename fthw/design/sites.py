"""Fault sites: the words that a design holds or computes."""

import math
import re
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property

import numpy as np

from ..core.errors import InputError
from ..core.formats import Word


class SiteKind(StrEnum):
    INPUT = "input"
    WEIGHT = "weight"
    BIAS = "bias"
    NEURON = "neuron"
    LANE = "lane"

    @classmethod
    def _missing_(cls, value: object) -> None:
        raise InputError(f"a kind of site must be one of {', '.join(cls)}, not {value!r}")


def copy_label(label: str, copy: int) -> str:
    return f"{label}.copy{copy}" if copy else label


@dataclass(frozen=True)
class Bank:
    """An array of like sites, such as one layer's weights."""

    pattern: str  # a site's name, with {} for each index
    kind: SiteKind
    layer: int | None
    shape: tuple[int, ...]
    word: Word
    copy: int = 0  # 1 or 2 in the further copies of a triplicated block
    number: int = 0  # counts from 1 within a design; the fault port's 0 is "no fault"
    first: int = 0  # the design-wide number of this bank's first site

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @cached_property
    def label(self) -> str:
        """The name without indices, such as `L0.weight` or `lane.acc`."""
        return self.pattern.replace(".{}", "")


@dataclass(frozen=True)
class Site:
    bank: Bank
    index: tuple[int, ...]

    @property
    def number(self) -> int:
        """This site's place in its design's list."""
        return self.bank.first + int(np.ravel_multi_index(self.index, self.bank.shape))

    def __str__(self) -> str:
        return self.bank.pattern.format(*self.index)


class Sites(Sequence[Site]):
    """Every site of a design, numbered bank after bank."""

    def __init__(self, banks: Iterable[Bank]) -> None:
        self.banks: list[Bank] = []
        self._count = 0
        for number, bank in enumerate(banks, 1):
            self.banks.append(replace(bank, number=number, first=self._count))
            self._count += bank.size
        self._by_label = {bank.label: bank for bank in self.banks}

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, number: int) -> Site:  # pyright: ignore[reportIncompatibleMethodOverride]
        number = range(self._count)[number]
        bank = self.banks[bisect_right(self.banks, number, key=lambda bank: bank.first) - 1]
        return Site(bank, tuple(map(int, np.unravel_index(number - bank.first, bank.shape))))

    def bank(self, label: str) -> Bank | None:
        return self._by_label.get(label)

    def number(self, label: str, copy: int = 0) -> int:
        """A bank's number on the fault port, or -1, which no address has, if it is absent."""
        bank = self.bank(copy_label(label, copy))
        return bank.number if bank else -1

    def find(self, name: str) -> Site:
        """The site with this name, or an error that says what the design has instead."""
        index = tuple(map(int, re.findall(r"\.(\d{1,9})\b", name)))
        bank = self.bank(re.sub(r"\.\d+\b", "", name))
        if bank is None:
            has = ", ".join(self._by_label)
            raise InputError(f"the design has no site {name}; its sites are {has}")
        inside = len(index) == len(bank.shape) and all(np.less(index, bank.shape))
        if not inside or str(Site(bank, index)) != name:
            first, last = self[bank.first], self[bank.first + bank.size - 1]
            raise InputError(f"the design has no site {name}; these run from {first} to {last}")
        return Site(bank, index)
