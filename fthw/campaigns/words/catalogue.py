"""Campaigns over the bits of a design's words, which are what the fault port reaches."""

from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ...core.arrays import Codes
from ...core.progress import waiting
from ...design.design import Design
from ...design.emulator import emulate
from ...design.faults import BIT_KINDS, FaultList
from ...design.judge import Judge
from ...design.sites import Bank, Role, SiteKind
from ..injector import Injector, listed
from ..results import Places

if TYPE_CHECKING:
    import polars as pl

    from .fast.excitation import Excitation


class WordInjector(Injector):
    faults: FaultList

    def __init__(
        self,
        design: Design,
        judge: Judge,
        *,
        verilog: str | None = None,
        sites: Iterable[str] | str | None = None,
        kinds: Iterable[str] | str = BIT_KINDS[:2],
    ) -> None:
        super().__init__(design, judge)
        self.verilog = verilog
        self._sites, self._kinds = None if sites is None else listed(sites), listed(kinds)
        self.faults = FaultList.exhaustive(design.sites, self._sites, self._kinds)
        # Otherwise one faulty word never makes a result untrusted.
        self.signals = ("silent",) * design.protection.detect
        self._present = list(self.faults.spans())

        inside = "the adders" if design.unrolled else "the inside of multipliers"
        skipped = {bank.kind: None for bank in design.sites.banks if bank not in self._present}
        self.leaves_out = (
            f"These faults leave out activation tables, rounding logic, {inside} and control, "
            "which a campaign on gates covers"
            + (f", and by request the {', '.join(skipped)} sites." if skipped else ".")
        )

    def arguments(self) -> dict[str, Any]:
        return {"sites": self._sites, "kinds": self._kinds}

    def _bank_numbers(self, faults: FaultList) -> Codes:
        return np.searchsorted(
            [bank.first for bank in faults.sites.banks][1:], faults.site, "right"
        )

    def try_pairs(self, judge: Judge, pairs: NDArray[Any]) -> tuple[NDArray[Any], ...]:
        runs = [emulate(self.design, judge.codes, self.design.masks(pair)) for pair in pairs]
        failed = judge.failures(np.array([run.codes for run in runs]))
        silent = failed & ~np.array([run.untrusted for run in runs])
        return failed.sum(axis=1), silent.sum(axis=1), failed.sum(axis=1)

    def strata(self) -> Codes:
        return self._bank_numbers(self.faults) * 64 + self.faults.bit

    @cached_property
    def _excitation(self) -> "Excitation":
        from .fast.excitation import Excitation

        lanes = any(bank.kind is SiteKind.LANE for bank in self._present)
        with waiting("Finding the faults that are never excited"):
            return Excitation(self.design, self.judge.codes, lanes=lanes)

    def describe(self, places: Places) -> "pl.LazyFrame":
        import polars as pl

        faults = self.faults[places]
        words = self._words.gather(faults.site)
        kinds = pl.Series("kind", list(map(str, BIT_KINDS)), pl.Enum(list(map(str, BIT_KINDS))))
        excited = self._excitation.excited(faults) if len(faults) else np.zeros(0, np.bool_)
        rows = words.with_columns(
            pl.Series("bit", faults.bit), kinds.gather(faults.kind), excited=pl.Series(excited)
        )
        name = pl.format("{}.b{}:{}", "word", "bit", "kind")
        return rows.lazy().select(name.alias("fault"), pl.exclude("word"))

    @cached_property
    def _words(self) -> "pl.DataFrame":
        import polars as pl

        return pl.concat(map(self._bank_words, self.design.sites.banks))

    def _bank_words(self, bank: Bank) -> "pl.DataFrame":
        """A row for each site of a bank."""
        import polars as pl

        axes, labels = bank.role.axes, [bank.label for bank in self.design.sites.banks]
        indices = np.indices(bank.shape, np.int32).reshape(len(axes), -1)
        others = {axis for role in Role for axis in role.axes} - set(axes)
        return (
            pl.DataFrame(dict(zip(axes, indices, strict=True)))
            .with_columns(pl.lit(None, pl.Int32).alias(name) for name in others)
            .select(
                pl.format(bank.key.pattern, *axes).alias("word"),
                pl.lit(str(bank.kind), pl.Enum(list(map(str, SiteKind)))).alias("site"),
                pl.lit(bank.label, pl.Enum(labels)).alias("bank"),
                pl.lit(bank.layer, pl.Int16).alias("layer"),
                "neuron",
                "input",
                "lane",
            )
        )
