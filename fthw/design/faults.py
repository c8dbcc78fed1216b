"""Faults, their text form, and what they do to a word."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, NamedTuple, Self, overload

import numpy as np
from numpy.typing import NDArray

from ..core.arrays import Codes
from ..core.errors import InputError
from ..core.formats import Word
from .sites import Bank, Site, SiteKind, Sites


class FaultKind(StrEnum):
    SA0 = "sa0"
    SA1 = "sa1"
    FLIP = "flip"
    HOLD = "="

    @classmethod
    def _missing_(cls, value: object) -> None:
        raise InputError(f"a kind of fault must be sa0, sa1 or flip, not {value!r}")


BIT_KINDS = (FaultKind.SA0, FaultKind.SA1, FaultKind.FLIP)  # a FaultList stores places in this


class Mask(NamedTuple):
    """`F(v) = (v & keep) ^ toggle`, for ints or arrays.

    Both are sign-extended like the word's codes, so `F` maps codes to codes with no wrapping.
    """

    keep: Any = -1
    toggle: Any = 0

    @classmethod
    def of(cls, word: Word, cleared: Any, toggled: Any) -> Self:
        return cls(~word.wrap(cleared), word.wrap(toggled))

    def __call__(self, codes: Any) -> Any:
        return (codes & self.keep) ^ self.toggle


Masks = dict[Site, Mask]


@dataclass(frozen=True)
class Fault:
    """`site[.bBIT]:kind` or `site:=CODE`. With no bit, the kind takes the whole word."""

    site: str
    kind: FaultKind
    bit: int | None = None
    code: int = 0

    @classmethod
    def parse(cls, text: str) -> Self:
        pattern = r"([\w.]+?)(?:(?:\.b(\d{1,9}))?:(sa0|sa1|flip)|:=(-?\d{1,20}))"
        match = re.fullmatch(pattern, text.strip(), re.ASCII)
        if not match:
            raise InputError(
                f"{text!r} is not a fault; write SITE[.bBIT]:sa0|sa1|flip or SITE:=CODE, "
                "such as L0.weight.3.17.b7:sa1"
            )
        site, bit, kind, code = match.groups()
        if kind is None:
            return cls(site, FaultKind.HOLD, code=int(code))
        return cls(site, FaultKind(kind), None if bit is None else int(bit))

    def effect(self, word: Word) -> tuple[int, int]:
        """The bits of `word` that this fault clears, and those that it then inverts."""
        if self.kind == FaultKind.HOLD:
            if not word.min <= self.code <= word.max:
                raise InputError(f"{self}: this word holds codes from {word.min} to {word.max}")
            return word.mask, self.code & word.mask
        if self.bit is not None and not 0 <= self.bit < word.bits:
            raise InputError(f"{self}: this word has bits 0 to {word.bits - 1}")
        bits = word.mask if self.bit is None else 1 << self.bit
        return bits * (self.kind != FaultKind.FLIP), bits * (self.kind != FaultKind.SA0)

    def __str__(self) -> str:
        if self.kind == FaultKind.HOLD:
            return f"{self.site}:={self.code}"
        return f"{self.site}{'' if self.bit is None else f'.b{self.bit}'}:{self.kind}"


Faults = Iterable[Fault | str] | Fault | str


def parse_faults(faults: Faults) -> list[Fault]:
    listed = [faults] if isinstance(faults, Fault | str) else faults
    return [fault if isinstance(fault, Fault) else Fault.parse(str(fault)) for fault in listed]


def merge_faults(sites: Sites, faults: Faults) -> Masks:
    """One mask per faulty word. Faults that disagree on a bit are refused."""
    effects: dict[Site, tuple[int, int]] = {}
    for fault in parse_faults(faults):
        site = sites.find(fault.site)
        cleared, toggled = fault.effect(site.bank.word)
        was_cleared, was_toggled = effects.get(site, (0, 0))
        shared = (cleared | toggled) & (was_cleared | was_toggled)
        if clash := shared & ((cleared ^ was_cleared) | (toggled ^ was_toggled)):
            bit = clash.bit_length() - 1
            raise InputError(f"{fault} disagrees with an earlier fault on bit {bit} of {site}")
        effects[site] = cleared | was_cleared, toggled | was_toggled
    return {site: Mask.of(site.bank.word, *effect) for site, effect in effects.items()}


@dataclass(frozen=True, eq=False, repr=False)
class FaultList(Sequence[Fault]):
    """Single-bit faults as arrays, since a campaign has millions."""

    sites: Sites
    site: NDArray[np.int32]
    bit: NDArray[np.int8]
    kind: NDArray[np.int8]

    @classmethod
    def exhaustive(
        cls,
        sites: Sites,
        site_kinds: Iterable[str] | None = None,
        kinds: Iterable[str] = BIT_KINDS[:2],
    ) -> Self:
        """Each kind of fault on each bit of each site of the given kinds, in that nesting."""
        wanted = set(SiteKind) if site_kinds is None else set(map(SiteKind, site_kinds))
        banks = [bank for bank in sites.banks if bank.kind in wanted]
        asked = set(map(FaultKind, kinds))
        places = np.array([at for at, kind in enumerate(BIT_KINDS) if kind in asked], np.int8)
        if not banks or not len(places):
            raise InputError(f"the design has no such faults on {', '.join(sorted(wanted))} sites")
        site, bit = [], []
        for bank in banks:
            bits = np.arange(bank.word.bits, dtype=np.int8).repeat(len(places))
            site.append((bank.first + np.arange(bank.size, dtype=np.int32)).repeat(len(bits)))
            bit.append(np.tile(bits, bank.size))
        site, bit = np.concatenate(site), np.concatenate(bit)
        return cls(sites, site, bit, np.tile(places, len(site) // len(places)))

    def __len__(self) -> int:
        return len(self.site)

    @overload
    def __getitem__(self, at: int) -> Fault: ...
    @overload
    def __getitem__(self, at: slice | NDArray[Any]) -> "FaultList": ...
    def __getitem__(self, at: Any) -> "Fault | FaultList":
        if isinstance(at, int | np.integer):
            site = self.sites[int(self.site[at])]
            return Fault(str(site), BIT_KINDS[self.kind[at]], int(self.bit[at]))
        return FaultList(self.sites, self.site[at], self.bit[at], self.kind[at])

    def by_bank(self) -> Iterator[tuple[Bank, Codes]]:
        """Each bank that has faults here, with their places in this list."""
        for bank in self.sites.banks:
            places = np.flatnonzero(
                (self.site >= bank.first) & (self.site < bank.first + bank.size)
            )
            if len(places):
                yield bank, places

    def spans(self) -> dict[Bank, range]:
        """The same for a list that is in order, where a bank's faults are together."""
        banks = self.sites.banks
        ends = self.site.searchsorted(np.array([bank.first for bank in banks], np.int32)).tolist()
        spans = zip(banks, map(range, ends, [*ends[1:], len(self)]), strict=True)
        return {bank: span for bank, span in spans if span}

    def masks(self, word: Word) -> Mask:
        """The masks of all these faults as arrays, given the word that their sites share."""
        bits = 1 << self.bit.astype(np.int64)
        flips, zeros = BIT_KINDS.index(FaultKind.FLIP), BIT_KINDS.index(FaultKind.SA0)
        return Mask.of(word, bits * (self.kind != flips), bits * (self.kind != zeros))

    def __repr__(self) -> str:
        return f"<FaultList of {len(self):,}>"
