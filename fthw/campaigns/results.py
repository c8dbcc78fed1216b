"""The result of a campaign, whatever its faults are and wherever it ran."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from enum import StrEnum
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from numpy.typing import NDArray

from ..core.arrays import Codes, Reals
from ..core.errors import require_choice, require_integer
from ..core.files import PathLike
from ..core.progress import waiting
from ..core.results import Cells, Result

if TYPE_CHECKING:
    import polars as pl

Places = slice | Codes  # positions in a list of faults
_BLOCK_FAULTS, _MOST_BLOCKS = 1 << 16, 32


class Effect(StrEnum):
    """The worst that a fault did on any sample. A kind of campaign may add worse ones."""

    NEVER_EXCITED = "never excited"
    MASKED = "masked"
    OUTPUT_CHANGED = "output changed"
    DECISION_CHANGED = "decision changed"


class Catalogue(Protocol):
    """What a result asks only when it needs to: see `Injector`."""

    def describe(self, places: Places) -> "pl.LazyFrame": ...

    def provenance(self) -> dict[str, Any]: ...


def class_columns(class_sizes: Codes) -> list[str]:
    """The table's columns of failures by class. A detector's alarm is its rarer class."""
    if len(class_sizes) == 2:
        return ["false_alarms", "misses"][:: 1 if class_sizes[1] <= class_sizes[0] else -1]
    return [f"failed_{at}" for at in range(len(class_sizes))] if len(class_sizes) > 1 else []


def group_keys(catalogue: Catalogue, by: Sequence[str]) -> list[str]:
    """The columns `by`, checked. A neuron's number means something only with its layer."""
    columns = _group_columns(catalogue)
    for name in by:
        require_choice("a column to sum by", name, columns)
    within = ["layer"] if "neuron" in by and "layer" not in by and "layer" in columns else []
    return [*within, *dict.fromkeys(by)]


def _group_columns(catalogue: Catalogue) -> list[str]:
    names = catalogue.describe(slice(0)).collect_schema().names()
    return [name for name in names if name not in ("fault", "excited")]


@dataclass(frozen=True)
class Confirmation:
    """How many faults were checked in RTL against the emulator, and how many disagreed."""

    target: str
    checked: int
    worst: int  # of those checked, how many head the ranking; the rest were drawn at random
    disagreements: int
    first_disagreement: str | None
    whole: bool  # each fault ran on every sample, not only on its witness
    twin: bool  # the design has no fault port, so a twin that has one stood in

    @property
    def confirmed(self) -> int:
        return self.checked - self.disagreements

    @property
    def passed(self) -> bool:
        return not self.disagreements


@dataclass(frozen=True, eq=False)
class Sampling:
    """The faults are a sample of `population`; each stands for `weight` of them."""

    population: int
    places: Codes  # in the whole list
    weight: Reals
    interval: tuple[float, float]  # holds the exhaustive `failure_sum` 95 times in 100
    margin: float
    seed: int


@dataclass(frozen=True, eq=False)
class CampaignResult(Result):
    """One entry per fault in each array. Scores are NaN with no labels.

    A sample's class here is the one that it gets with no fault, and a regression has one class.
    """

    faults: Sequence[Any]
    changed: NDArray[np.int32]
    failed: NDArray[np.int32]
    score: Reals
    witness: NDArray[np.int32]
    failed_by_class: NDArray[np.int32]  # as [faults, classes]
    class_sizes: Codes
    clean_score: float
    metric: str
    target: str
    leaves_out: str
    catalogue: Catalogue
    mishaps: Mapping[str, NDArray[np.int32]] = field(default_factory=dict)
    signals: Mapping[str, NDArray[np.int32]] = field(default_factory=dict)
    transient: NDArray[np.bool_] | None = None  # which faults last one cycle, if any do
    sampling: Sampling | None = None
    confirmation: Confirmation | None = None

    def __len__(self) -> int:
        return len(self.failed)

    @property
    def samples(self) -> int:
        return int(self.class_sizes.sum())

    @property
    def failure_sum(self) -> float:
        """The sum over the lasting faults of `failed / samples`; an estimate if sampled."""
        return float(self._lasting_total(self.failed) / self.samples)

    @property
    def silent(self) -> NDArray[np.int32]:
        """Per fault, the failed samples that the hardware did not flag."""
        return self.signals.get("silent", self.failed)

    @property
    def silent_sum(self) -> float:
        """The unflagged part of `failure_sum`."""
        return float(self._lasting_total(self.silent) / self.samples)

    @property
    def failure_sum_by_class(self) -> Reals:
        """`failure_sum` on each class's own samples; NaN for a class that has none."""
        sizes = np.where(self.class_sizes, self.class_sizes, np.nan)
        return self._lasting_total(self.failed_by_class) / sizes

    @property
    def balanced_failure_sum(self) -> float:
        """`failure_sum` with every class weighing the same."""
        return float(np.nanmean(self.failure_sum_by_class))

    @property
    def upset_failures(self) -> float | None:
        """How many samples a one-cycle upset fails on average, if any upsets were tried."""
        tried = self.transient is not None and self.transient.any()
        return float(self.failed[self.transient].mean()) if tried else None

    def class_shares(self, places: Places = slice(None)) -> Reals:
        """As [faults, classes], the share of each class's samples that a fault fails."""
        return self.failed_by_class[places] / np.maximum(self.class_sizes, 1)

    @property
    def balanced_shares(self) -> Reals:
        """Per fault, its part of `balanced_failure_sum`."""
        return self.class_shares().sum(axis=1) / np.count_nonzero(self.class_sizes)

    @cached_property
    def worst_share(self) -> Reals:
        """Per fault, the share that it fails of the class that it hurts most."""
        shares = np.zeros(len(self))
        for block in self._blocks():
            failing = block.start + np.flatnonzero(self.failed[block])
            shares[failing] = self.class_shares(failing).max(axis=1)
        return shares

    def _blocks(self) -> list[slice]:
        """Work on millions of faults goes a block at a time, so that it copies no whole table."""
        size = max(-(-len(self) // _MOST_BLOCKS), _BLOCK_FAULTS)
        return [slice(first, first + size) for first in range(0, len(self), size)]

    def _lasting_total(self, counts: NDArray[np.int32]) -> Any:
        counted = self.failed > 0 if self.transient is None else (self.failed > 0) & ~self.transient
        if self.sampling:
            return self.sampling.weight[counted] @ counts[counted]
        return counts[counted].sum(axis=0, dtype=np.int64)

    @property
    def interval(self) -> tuple[float, float]:
        """The 95% interval of `failure_sum`, which has no width if every fault was tried."""
        return self.sampling.interval if self.sampling else (self.failure_sum, self.failure_sum)

    @property
    def worst(self) -> int:
        """The place of the fault that heads the ranking."""
        return int(self._harm.argmax())

    @property
    def outcomes(self) -> tuple[str, ...]:
        """The classes, the mildest first. Where excitation is unknown, the first is "masked"."""
        known = "excited" in self.catalogue.describe(slice(0)).collect_schema()
        return (*map(str, list(Effect)[not known :]), *self.mishaps)

    @cached_property
    def _harm(self) -> Codes:
        failing, severity = np.flatnonzero(self.failed), np.zeros(len(self), np.int64)
        by_share = np.unique(self.worst_share[failing], return_inverse=True)[1]
        severity[failing] = 1 + np.unique(by_share << 32 | self.failed[failing], True, True)[2]
        return severity << 32 | self.changed

    def ranking(self, top: int | None = None) -> Codes:
        """The faults' places, worst first: by `worst_share`, `failed`, `changed`, then place."""
        mildness = -self._harm
        if top is None or require_integer("top", top, 0) >= len(self):
            return np.argsort(mildness, kind="stable")
        near = np.flatnonzero(mildness <= np.partition(mildness, top)[top])
        return near[np.argsort(mildness[near], kind="stable")[:top]]

    def table(self, places: Places = slice(None)) -> "pl.DataFrame":
        """A row per fault, in the order of `faults`; `table(ranking(10))` has the ten worst."""
        return self._rows(places).collect()

    def summary(self, *by: str) -> "pl.DataFrame":
        """Per group of faults: their number, `failure_sum`, the worst, and the count by outcome.

        Group by any descriptive columns of `table`. Faults that lack one of them are left out.
        """
        import polars as pl

        keys, weight = group_keys(self.catalogue, by or ["site"]), pl.col("weight")
        worst = pl.col("worst").filter(pl.col("harm") == pl.col("harm").max()).min()
        largest = pl.col("worst_failed", "worst_share", "harm").max()
        sums, counts = pl.col("failure_sum", "silent_sum"), pl.col("faults", *self.outcomes)

        def grouped(rows: pl.LazyFrame) -> pl.DataFrame:
            groups = rows.group_by(keys).agg(counts.sum(), sums.sum(), worst, largest)
            return groups.collect(engine="in-memory")  # streaming takes far more for one block

        def alone(block: slice) -> pl.LazyFrame:
            """Each fault as a group of one."""
            rows, lasting = self._rows(block), self.transient is None or ~self.transient[block]
            if not self.sampling:
                rows = rows.with_columns(weight=pl.lit(1, pl.Int64))
            return rows.with_row_index("worst", block.start).with_columns(
                *((weight * (pl.col("outcome") == name)).alias(name) for name in self.outcomes),
                faults=weight,
                failure_sum=weight * pl.col("failed") * lasting,
                silent_sum=weight * pl.col("silent") * lasting,
                worst_failed="failed",
                harm=pl.Series(self._harm[block]),
            )

        parts = [grouped(alone(block).drop_nulls(keys)) for block in self._blocks()]
        groups = (
            grouped(pl.concat(parts).lazy())
            .with_columns(counts.round().cast(pl.Int64), sums / self.samples)
            .select(*keys, "faults", sums, "worst", "worst_failed", "worst_share", *self.outcomes)
            .sort(keys)
        )
        names = self._rows(groups["worst"].to_numpy().astype(np.int64)).select(worst="fault")
        return groups.with_columns(names.collect())

    @property
    def group_columns(self) -> list[str]:
        """The columns that `summary` can group by."""
        return _group_columns(self.catalogue)

    def save(self, path: PathLike) -> None:
        """Write the ranked table as `.csv` or `.parquet`, for `load_results` or any other tool."""
        from .result_files import write_table  # polars is slow to load

        order, sampling = self.ranking(), self.sampling
        facts = (
            "samples",
            "metric",
            "target",
            "leaves_out",
            "failure_sum",
            "silent_sum",
            "outcomes",
        )
        about = {name: getattr(self, name) for name in facts} | {
            "class_sizes": self.class_sizes.tolist(),
            "clean_score": None if np.isnan(self.clean_score) else self.clean_score,
            "mishaps": list(self.mishaps),
            "signals": list(self.signals),
            "sampling": sampling
            and {k: v for k, v in vars(sampling).items() if not isinstance(v, np.ndarray)},
            "confirmation": self.confirmation and asdict(self.confirmation),
            "provenance": self.catalogue.provenance(),
        }
        with waiting("Writing the results"):
            rows = self.table(order).with_columns(
                place=sampling.places[order] if sampling else order
            )
            write_table(path, rows, about)

    def _rows(self, places: Places) -> "pl.LazyFrame":
        import polars as pl

        listed = self.sampling.places[places] if self.sampling else places
        rows = self.catalogue.describe(listed)
        counts = {name: getattr(self, name) for name in ("changed", "failed", "score", "witness")}
        counts |= {
            **self.mishaps,
            **self.signals,
            "silent": self.silent,
            "worst_share": self.worst_share,
        }
        counts |= dict(zip(class_columns(self.class_sizes), self.failed_by_class.T, strict=False))
        if self.sampling:
            counts["weight"] = self.sampling.weight

        outcomes = self.outcomes
        signs = [pl.col("excited")] if Effect.NEVER_EXCITED in outcomes else []
        signs += [pl.col(name) > 0 for name in ("changed", "failed", *self.mishaps)]
        grade = pl.max_horizontal(sign.cast(pl.UInt8) * at for at, sign in enumerate(signs, 1))
        names = pl.lit(pl.Series(outcomes, dtype=pl.Enum(outcomes)))
        columns = [pl.Series(name, each[places], nan_to_null=True) for name, each in counts.items()]
        rows = rows.with_columns(columns).with_columns(outcome=names.gather(grade))
        return rows.select(pl.exclude("excited", *counts), *counts)

    def headline(self) -> str:
        return (
            f"failure_sum {self.failure_sum:.4g} from {len(self):,} faults on {self.samples:,} "
            f"samples; the worst is {self.faults[self.worst]}."
        )

    def cells(self) -> Cells:
        table = self.summary()
        return table.columns, table.rows()
