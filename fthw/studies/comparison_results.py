"""What a comparison found: each seed's figures, their intervals, and paired differences."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ..core.arrays import Reals
from ..core.errors import InputError, require_choice
from ..core.files import PathLike, require_replaceable, starts_with, write_files
from ..core.network import Network
from ..core.plotting import save_figure
from ..core.results import Cells, Result
from .comparison_plot import Panel, draw_panels
from .fault_models import FaultModel
from .sweeps import Estimate

if TYPE_CHECKING:
    import polars as pl
    from matplotlib.figure import Figure

_CSV_START = b"objective,seed,faults,level,error"


def over_seeds(values: Reals) -> Estimate:
    """The mean over the first axis, with Student's 95% interval. One seed has none: NaN."""
    from scipy.special import stdtrit

    count, mean = len(values), values.mean(axis=0)
    reach = stdtrit(count - 1, 0.975) * values.std(0, ddof=1) / count**0.5 if count > 1 else np.nan
    return Estimate(mean, mean - reach, mean + reach)


def with_interval(values: Reals, *, percent: bool, sign: str = "") -> str:
    """One figure's mean over the seeds, ± the reach of its interval."""
    mean, _, high = over_seeds(values * (100 if percent else 1))
    text = f"{mean:{sign}.1f}" if percent else f"{mean:{sign}.3g}"
    return text if len(values) == 1 else f"{text} ± {high - mean:{'.1f' if percent else '.2g'}}"


def require_comparison_path(path: PathLike) -> None:
    if Path(path).suffix.lower() != ".csv":
        raise InputError(f"a comparison's name must end in .csv, not {path}")
    require_replaceable(path, "a comparison", starts_with(_CSV_START))


@dataclass(frozen=True, eq=False)
class Entry(Result):
    """One objective's networks and figures; every array has a row per seed.

    An error is the share of wrong classes, or the mean squared error, of the quantized network on
    the held-out rows. Uneven classes weigh equally. `errors` has a column per level of each model.
    """

    objective: str
    networks: tuple[Network, ...]
    seconds: Reals
    clean: Reals
    errors: dict[str, Reals]
    certified: Reals
    lane_certified: Reals | None = None  # under any one lane, if the outputs are voted

    @property
    def failed(self) -> int:
        """How many of the runs ended without meeting their objective's own stopping rule."""
        return sum(network.schema.training["outcome"] == "failed" for network in self.networks)

    def curves(self, model: str) -> Reals:
        """`errors` under a fault model, after a column for no faults."""
        return np.c_[self.clean, self.errors[model]]

    def headline(self) -> str:
        figures = {"with no faults": self.clean}
        figures |= {f"under the most {name}": each[:, -1] for name, each in self.errors.items()}
        percent = self.networks[0].schema.classifies
        said = [f"{with_interval(x, percent=percent)} {when}" for when, x in figures.items()]
        return f"{self.objective}: {', '.join(said)}"

    def cells(self) -> Cells:
        seeds = [network.schema.training["seed"] for network in self.networks]
        rows = zip(seeds, self.clean, self.certified, self.seconds, strict=True)
        return ["seed", "error with no faults", "proven", "seconds"], list(rows)


@dataclass(frozen=True, eq=False)
class Comparison(Result):
    """`levels` holds each fault model's levels, and `neurons` the k of `Entry.certified`.

    For one seed, all objectives have the same split, so their differences are paired.
    """

    entries: tuple[Entry, ...]
    models: dict[str, FaultModel]
    levels: dict[str, Reals]
    neurons: int
    bits: int
    samples: int  # held out, on average
    hardware: dict[str, Any]  # the options of `Design` that were given

    @property
    def classifies(self) -> bool:
        return self.entries[0].networks[0].schema.classifies

    @property
    def seeds(self) -> int:
        return len(self.entries[0].clean)

    def __getitem__(self, objective: str) -> Entry:
        entries = {entry.objective: entry for entry in self.entries}
        require_choice("the objective", objective, entries)
        return entries[objective]

    def error(self, objective: str, model: str) -> Estimate:
        """With no faults, then at each of a fault model's levels."""
        found = over_seeds(self[objective].curves(model))
        return Estimate(*np.clip(found, 0, 1 if self.classifies else None))

    def difference(self, objective: str, model: str, against: str | None = None) -> Estimate:
        """`error` less that of another objective, by default the first, seed by seed."""
        other = self.entries[0] if against is None else self[against]
        return over_seeds(self[objective].curves(model) - other.curves(model))

    def table(self, against: str | None = None) -> "pl.DataFrame":
        """A row per objective, fault model and level, with `error` and `difference`."""
        import polars as pl

        parts = []
        for name in (entry.objective for entry in self.entries):
            for model, levels in self.levels.items():
                columns = {"objective": name, "faults": model, "level": np.r_[0, levels]}
                figures = self.error(name, model), self.difference(name, model, against)
                for figure, each in zip(("error", "difference"), figures, strict=True):
                    columns |= zip((figure, f"{figure}_low", f"{figure}_high"), each, strict=True)
                parts.append(pl.DataFrame(columns, nan_to_null=True))
        return pl.concat(parts)

    def rows(self) -> list[dict[str, Any]]:
        """A row per objective, seed, fault model and level. Level 0 is the fault-free network."""
        return [
            {
                "objective": entry.objective,
                "seed": network.schema.training["seed"],
                "faults": model,
                "level": level,
                "error": error,
            }
            for entry in self.entries
            for model, levels in self.levels.items()
            for network, errors in zip(entry.networks, entry.curves(model), strict=True)
            for level, error in zip([0.0, *levels.tolist()], errors.tolist(), strict=True)
        ]

    def save(self, path: PathLike) -> None:
        """Write `rows` as a CSV file."""
        import polars as pl

        require_comparison_path(path)
        write_files({Path(path): pl.DataFrame(self.rows()).write_csv()})

    def plot(self, path: PathLike | None = None) -> "Figure":
        """The curves from no faults on, in their intervals. `path` is a PNG, SVG or PDF file."""
        scale, panels = 100 if self.classifies else 1, []
        for model, levels in self.levels.items():
            errors = {x.objective: self.error(x.objective, model) for x in self.entries}
            curves = {name: Estimate(*np.multiply(scale, each)) for name, each in errors.items()}
            panels.append(Panel(self.models[model], np.r_[0, levels], curves))
        band = f"95% interval of the\nmean over {self.seeds} seeds" if self.seeds > 1 else None
        drawn = draw_panels(panels, f"{self._quantity}, at {self.bits} bits", band)
        if path is not None:
            save_figure(drawn, path)
        return drawn

    @property
    def caption(self) -> str:
        """What the figures are."""
        hardware = "".join(f", {name} {value}" for name, value in self.hardware.items())
        over = f"mean ± its 95% interval over {self.seeds} seeds" if self.seeds > 1 else "one seed"
        return (
            f"{self._quantity.capitalize()} on {self.samples:,} held-out rows, "
            f"at {self.bits} bits{hardware}: {over}."
        )

    @property
    def _quantity(self) -> str:
        return "wrong answers in %" if self.classifies else "mean squared error"

    def headline(self) -> str:
        return "\n".join([self.caption, *map(str, self.entries)])

    def by_level(self, model: str) -> Cells:
        """Each objective's errors under one fault model, then its differences from the first."""
        first, percent = self.entries[0], self.classifies
        rows = [
            [entry.objective, *(with_interval(x, percent=percent) for x in entry.curves(model).T)]
            for entry in self.entries
        ]
        for entry in self.entries[1:]:
            apart = (entry.curves(model) - first.curves(model)).T
            cells = (with_interval(x, percent=percent, sign="+") for x in apart)
            rows.append([f"{entry.objective} less {first.objective}", *cells])
        levels = (f"{level:g}" for level in self.levels[model])
        return [self.models[model].level_name, "none", *levels], rows

    def cells(self) -> Cells:
        tables = {model: self.by_level(model) for model in self.levels}
        _, rows = next(iter(tables.values()))
        headers, rows = ["objective", "no faults"], [list(row[:2]) for row in rows]
        for model, (heads, parts) in tables.items():
            headers += [f"{model} {level}" for level in heads[2:]]
            rows = [[*row, *part[2:]] for row, part in zip(rows, parts, strict=True)]
        return headers, rows
