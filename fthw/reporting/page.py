"""The report: one HTML file that needs no network and runs no script."""

import base64
import hashlib
import platform
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from importlib import metadata
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jinja2
import numpy as np
import polars as pl

from .. import __version__
from ..campaigns.harm import sums_by_class, worst_harm
from ..campaigns.results import CampaignResult, Effect
from ..core import numbers
from ..core.balance import is_uneven
from ..core.errors import InputError, require_integer
from ..core.files import PathLike, contains, require_replaceable, write_files
from ..core.plotting import figure_bytes
from ..core.progress import waiting
from ..design.design import Design
from ..hdl.exporting import Source
from ..studies.certificates import NOT_COVERED
from ..studies.sweeps import TRIAL_SAMPLES
from ..targets.verification import Verification
from .evidence import Evidence, Saved, gather, on_words
from .heat_maps import bit_map, neuron_maps
from .noise_plot import noise_figure
from .replays import Replays
from .sweep_plot import sweep_figure

if TYPE_CHECKING:
    from matplotlib.figure import Figure

REPORT_TRIALS = 200
RTL_SECONDS = 3.0
_WORST_SHOWN = 10
_MARK = '<meta name="generator" content="fthw '


@dataclass(frozen=True)
class Report:
    """Where the page is, and the evidence in it. It has not `passed` if the RTL disagreed."""

    path: Path
    evidence: Evidence

    @property
    def passed(self) -> bool:
        return self.evidence.passed

    def __repr__(self) -> str:
        return f"<Report in {self.path}>"


def report(
    design: Source,
    x: Any,
    y: Any = None,
    *,
    output: PathLike = "report.html",
    results: Iterable[Saved] | Saved = (),
    verification: Verification | None = None,
    title: str | None = None,
    data_options: Sequence[str] = (),
    rows: str = "samples",
    tolerance: Any = None,
    task: str | None = None,
    neurons: int = 4,
    trials: int = REPORT_TRIALS,
    seconds: float = RTL_SECONDS,
    seed: int = 0,
) -> Report:
    """Measure a design on these samples, and write what a review needs to one HTML file.

    `results` are campaigns on the same design and samples, or their files; like `verification`,
    they are not run again. `seconds` is the budget for RTL, and `neurons` the most faulty ones to
    certify. Replays are shell commands if `design` is a folder and `data_options` read the same
    samples, as `["--data", "digits"]` might; otherwise they are Python. `rows` names the samples.
    """
    require_report_path(output)
    if not (isinstance(seconds, Real) and seconds >= 0):
        raise InputError(f"seconds must be 0 or more, not {seconds!r}")
    if isinstance(data_options, str):
        raise InputError(f"data_options must be a list of words, not {data_options!r}")
    if verification is not None and verification.faults:
        raise InputError("the verification for a report must be one without faults")
    neurons = require_integer("neurons", neurons, 0)
    settings = {"neurons": neurons, "trials": trials, "seconds": seconds, "seed": seed}
    given = {"results": results, "verification": verification, "tolerance": tolerance, "task": task}
    evidence = gather(design, x, y, **given, **settings)

    directory = None if isinstance(design, Design) else str(design)
    replays = Replays(evidence, directory, list(map(str, data_options)))
    title = title or (Path(directory).resolve().name if directory else evidence.design.name)
    with waiting("drawing"):
        page = _render(evidence, replays, title=title, rows=rows, settings=settings)
    write_files({Path(output): page.encode(errors="replace")})
    return Report(Path(output), evidence)


def require_report_path(path: PathLike) -> None:
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"a report's name must end in .html, not {path}")
    require_replaceable(path, "a report from fthw", contains(_MARK))


def _render(evidence: Evidence, replays: Replays, **words: Any) -> str:
    design, main, judge = evidence.design, evidence.campaigns[0], evidence.judge
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(str(__package__), "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {
        "percent": numbers.percent,
        "amount": numbers.amount,
        "score": lambda value: numbers.score(value, main.metric),
        "count": "{:,}".format,
        "image": _image,
    }
    verilog = evidence.verilog and hashlib.sha256(evidence.verilog.encode()).hexdigest()
    versions = {name: metadata.version(name) for name in ("numpy", "numba", "amaranth", "cocotb")}
    templates.globals |= words | {
        "evidence": evidence,
        "design": design,
        "schema": design.network.schema,
        "judge": judge,
        "labelled": judge.truth is not None,
        "metric": "accuracy" if main.metric == "accuracy" else "mean squared error",
        "replays": replays,
        "repeat": replays.repeat(words["settings"]),
        "campaigns": [_digest(result, replays) for result in evidence.campaigns],
        "noise_figure": noise_figure(evidence.noise.weights, evidence.losses),
        "bit_map": bit_map(design, main),
        "neuron_maps": None if main.sampling else neuron_maps(design, main),
        "sweep_figure": sweep_figure(evidence.sweeps),
        "trial_samples": min(TRIAL_SAMPLES, len(judge)),
        "not_covered": NOT_COVERED,
        "verilog_sha256": verilog,
        "versions": {"fthw": __version__, "Python": platform.python_version(), **versions},
    }
    return templates.get_template("report.html").render()


def _digest(result: CampaignResult, replays: Replays) -> dict[str, Any]:
    """What the page shows of a campaign, however many faults it has."""

    words = on_words(result)

    def listed(places: Any) -> list[dict[str, Any]]:
        rows = [row for row in result.table(places).to_dicts() if row["witness"] >= 0]
        for row in rows:
            found = row["fault"], row["witness"]
            row["replay"] = replays.on_word(result, *found) if words else replays.on_net(*found)
            row["effect"] = replays.effect(*found) if words else None
        return rows

    sites = result.summary("site").sort("failure_sum", descending=True, maintain_order=True)
    classifies = result.metric == "accuracy"
    # Many faults fail every sample; the score tells them apart.
    shortfall = np.nan_to_num(result.score if classifies else -result.score)
    order = np.lexsort((-result.changed, shortfall, -result.failed, -result.worst_share))
    group = "bank" if words else "site"
    firsts = result.catalogue.describe(_in_list(result, order)).select(
        pl.col(group).is_first_distinct()
    )
    heads = firsts.collect().to_series().to_numpy(writable=True)
    heads[:_WORST_SHOWN] = False
    weights = result.sampling.weight if result.sampling else None
    return {
        "result": result,
        "on_words": words,
        "faults": result.sampling.population if result.sampling else len(result),
        "sites": sites.to_dicts(),
        "outcomes": {name: sites[name].sum() for name in result.outcomes},
        "harmful": sum(sites[name].sum() for name in (Effect.DECISION_CHANGED, *result.mishaps)),
        "worst_share": result.worst_share[result.worst],
        "worst_harm": worst_harm(result, replays.evidence.judge),
        "by_class": is_uneven(replays.evidence.judge.classes)
        and len(result.class_sizes) > 1
        and sums_by_class(result, replays.evidence.judge),
        "mean_score": np.average(result.score, weights=weights),
        "worst_score": result.score.min() if classifies else result.score.max(),
        "worst": listed(order[:_WORST_SHOWN]),
        "worst_elsewhere": listed(order[heads]),
    }


def _in_list(result: CampaignResult, places: Any) -> Any:
    return result.sampling.places[places] if result.sampling else places


def _image(drawn: "Figure") -> str:
    return f"data:image/svg+xml;base64,{base64.b64encode(figure_bytes(drawn, '.svg')).decode()}"
