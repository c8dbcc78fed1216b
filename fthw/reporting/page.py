"""The report: one HTML file that needs no network and runs no script."""

import datetime
import os
import platform
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from importlib import metadata
from numbers import Real
from pathlib import Path
from typing import Any

import jinja2

from .. import __version__
from ..campaigns.limits import Limits
from ..campaigns.results import CampaignResult
from ..core import numbers
from ..core.errors import InputError, require_integer
from ..core.files import PathLike, contains, require_replaceable, write_files
from ..core.progress import waiting
from ..core.results import Result
from ..design.design import Design
from ..hdl.exporting import Source
from ..studies.certificates import NOT_COVERED
from ..studies.rates import scrub_hours, time_in_words, upsets_per_hour
from ..studies.reliability import between
from ..studies.sweeps import TRIAL_SAMPLES
from ..targets.verification import Verification
from .charts import svg_points
from .curves import sweep_cells, sweep_charts
from .digest import Digest
from .entries import Saved
from .evidence import Evidence, gather
from .fault_words import BLOCKS, FLIPS
from .heat_maps import bit_map, floor_plans, neuron_maps
from .noise_plot import noise_charts
from .remedy import Remedy, remedy
from .replays import Replays

REPORT_TRIALS = 200
RTL_SECONDS = 3.0
_MARK = '<meta name="generator" content="fthw '


@dataclass(frozen=True)
class Report(Result):
    """Where the page is, and what it says. It `passed` if the RTL agreed and no limit broke."""

    path: Path
    evidence: Evidence
    remedy: Remedy

    @property
    def passed(self) -> bool:
        return self.evidence.passed

    def headline(self) -> str:
        return f"The report in {self.path} {'passes' if self.passed else 'fails'}."


def report(
    design: Source,
    x: Any,
    y: Any = None,
    *,
    output: PathLike = "report.html",
    results: Iterable[Saved] | Saved = (),
    verification: Verification | None = None,
    max_failure_sum: float | None = None,
    max_silent_sum: float | None = None,
    max_worst: float | None = None,
    upset_rate: str | None = None,
    scrub: str | float | None = None,
    configuration: bool = True,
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
    they are not run again. The limits hold for each of them, and for the campaign on words. An
    `upset_rate` adds the figures of `reliability`. `seconds` is the budget for RTL, and `neurons`
    the most faulty ones to certify. Lines to run are shell commands if `design` is a folder and
    `data_options` read the same samples, as `["--data", "digits"]` might; otherwise they are
    Python. `rows` names the samples.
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
    limits = Limits(max_failure_sum, max_silent_sum, max_worst)
    rates = _rate_options(upset_rate, scrub, configuration)
    listed = [results] if isinstance(results, CampaignResult | str | os.PathLike) else list(results)
    given = {"results": listed, "verification": verification, "tolerance": tolerance, "task": task}
    evidence = gather(design, x, y, limits=limits, rate_options=rates, **given, **settings)

    directory = None if isinstance(design, Design) else str(design)
    replays = Replays(evidence, directory, list(map(str, data_options)))
    title = title or (Path(directory).resolve().name if directory else evidence.design.name)
    settings = vars(limits) | rates | settings
    with waiting("drawing"):
        advice = remedy(replays)
        page = _render(replays, title=title, rows=rows, settings=settings, remedy=advice)
    write_files({Path(output): page.encode(errors="replace")})
    return Report(Path(output), evidence, advice)


def require_report_path(path: PathLike) -> None:
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"a report's name must end in .html, not {path}")
    require_replaceable(path, "a report from fthw", contains(_MARK))


def _rate_options(upset_rate: str | None, scrub: Any, configuration: bool) -> dict[str, Any]:
    """Those of `reliability` that were given, checked before any work."""
    if upset_rate is None:
        if scrub is not None or not configuration:
            raise InputError("--scrub and --no-configuration are for rates; give --upset-rate too")
        return {}
    upsets_per_hour(upset_rate)
    scrub_hours(scrub)
    options = {"upset_rate": upset_rate, "scrub": f"{scrub}s" if isinstance(scrub, Real) else scrub}
    return options if configuration else options | {"configuration": False}


def _render(replays: Replays, **words: Any) -> str:
    evidence = replays.evidence
    design, main, judge = evidence.design, evidence.campaigns[0], evidence.judge
    campaigns = [Digest(entry, replays) for entry in evidence.entries]
    tables = [each.result.summary("block") for each in campaigns if not each.on_words]
    tables += [evidence.rates.table("block")] if evidence.rates else []
    blocks = {name for table in tables for name in table["block"]}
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
        "time": time_in_words,
    }
    versions = {name: metadata.version(name) for name in ("numpy", "numba", "amaranth", "cocotb")}
    maps, curves = (bit_map, neuron_maps, floor_plans), (noise_charts, sweep_charts, sweep_cells)
    templates.globals |= {each.__name__: each for each in (*maps, *curves, svg_points, between)}
    templates.globals |= words | {
        "evidence": evidence,
        "design": design,
        "schema": design.network.schema,
        "judge": judge,
        "labelled": judge.truth is not None,
        "metric": "accuracy" if main.metric == "accuracy" else "mean squared error",
        "replays": replays,
        "campaigns": campaigns,
        "blocks": {name: meaning for name, meaning in BLOCKS.items() if name in blocks},
        "noisiest": _noisiest(evidence.noise_sources),
        "trial_samples": min(TRIAL_SAMPLES, len(judge)),
        "not_covered": NOT_COVERED,
        "flips": FLIPS,
        "date": datetime.date.today().isoformat(),
        "versions": {"fthw": __version__, "Python": platform.python_version(), **versions},
    }
    return templates.get_template("report.html").render()


def _noisiest(sources: dict[str, float]) -> dict[str, Any] | None:
    """The layer whose rounding adds most to the error, with its share and that of the inputs."""
    layers: dict[str, float] = {}
    for label, error in sources.items():
        name = label.partition(".")[0]
        layers[name] = layers.get(name, 0) + error
    total, inputs = sum(layers.values()), layers.pop("input")
    name = max(layers, key=layers.__getitem__)
    if not layers[name]:
        return None
    return {"name": name, "share": layers[name] / total, "inputs": inputs / total}
