"""Everything that a report states: measured here, or taken from campaigns already run."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..campaigns.loading import load_results
from ..campaigns.results import CampaignResult
from ..campaigns.running import campaign
from ..campaigns.words.on_emulator import EmulatedInjector
from ..core.errors import CheckError, InputError
from ..core.files import PathLike
from ..core.progress import log
from ..design.design import Design
from ..design.judge import Judge, settle_task
from ..hdl.exporting import Source, as_design, resolve
from ..quantization.losses import Loss
from ..quantization.measurement import Noise, loss_by_bits, noise
from ..studies.certificates import Certificate, certify
from ..studies.fault_models import models_for
from ..studies.sweeps import Sweep, sweep
from ..targets.registry import first_available
from ..targets.verification import Verification, verify

Saved = CampaignResult | PathLike

_WIDTH_SAMPLES = 1000  # enough to draw the error at each width
_MISMATCHES = {
    "model_sha256": "another model",
    "design": "other hardware options",
    "codes_sha256": "other samples",
    "tolerance": "another tolerance",
}


@dataclass(frozen=True, eq=False)
class Evidence:
    """`campaigns[0]` is on the design's words. `verification` is text if the RTL broke down."""

    design: Design
    verilog: str | None
    judge: Judge
    provenance: dict[str, Any]
    float_score: float
    campaigns: list[CampaignResult]
    files: list[str]  # those that campaigns were read from
    verification: Verification | str | None
    noise: Noise
    losses: dict[int, Loss]
    sweeps: list[Sweep]
    certificate: Certificate | None

    @property
    def passed(self) -> bool:
        """Whether the RTL agreed with the emulator wherever it was asked."""
        checks = [self.verification, *(each.confirmation for each in self.campaigns)]
        return all(not isinstance(each, str) and each.passed for each in checks if each is not None)


def gather(
    source: Source,
    x: Any,
    y: Any,
    *,
    results: Iterable[Saved] | Saved,
    verification: Verification | None,
    tolerance: Any,
    task: str | None,
    neurons: int,
    trials: int,
    seconds: float,
    seed: int,
) -> Evidence:
    design, verilog = resolve(source)
    if not seconds:
        as_design(source)
    design = replace(design, network=settle_task(design.network, y, tolerance, task))
    network, rows = design.network, design.network.schema.rows(x)
    listed = [results] if isinstance(results, CampaignResult | str | os.PathLike) else list(results)
    campaigns = [
        each if isinstance(each, CampaignResult) else load_results(each) for each in listed
    ]
    if tolerance is None and campaigns and not network.schema.classifies:
        tolerance = campaigns[0].catalogue.provenance()["tolerance"]
    judge = Judge.of(network, rows, y, tolerance)
    injector = EmulatedInjector(design, judge, verilog=verilog)
    campaigns = [
        _matching(injector, result, "the campaign" if given is result else str(given))
        for given, result in zip(listed, campaigns, strict=True)
    ]

    log.info("Sweeping random faults")
    options = {"tolerance": tolerance, "seed": seed}
    sweeps = [sweep(design, rows, y, model=m, trials=trials, **options) for m in models_for(design)]
    whole = [each for each in campaigns if _is_whole(each, injector)]
    if not whole:
        log.info("Trying every single fault")
    main = whole[0] if whole else campaign(design, rows, y, **options)
    others = [each for each in campaigns if each is not main]

    checked: Verification | str | None = verification
    if seconds:
        log.info("Checking the RTL")
        if main.confirmation is None:
            main = replace(main, confirmation=injector.confirm(main, seconds / 2, seed))
        replayed = main.confirmation  # its simulator is ready, unless it held a twin
        ready = [replayed.target] if replayed and not replayed.twin and not replayed.whole else []
        try:
            if checked is None:
                checked = verify(
                    source,
                    rows,
                    task=task,
                    on=first_available(*ready, "cocotb"),
                    seconds=seconds / 2,
                )
        except CheckError as error:
            checked = str(error)

    log.info("Measuring noise and certifying")
    neurons = min(neurons, sum(network.sizes[1:-1]))
    return Evidence(
        design=design,
        verilog=verilog,
        judge=judge,
        provenance=injector.provenance(),
        float_score=np.nan if y is None else network.source.score(rows, y),
        campaigns=[main, *others],
        files=[str(each) for each in listed if not isinstance(each, CampaignResult)],
        verification=checked,
        noise=noise(network, rows, y),
        losses=loss_by_bits(network, rows[:_WIDTH_SAMPLES]),
        sweeps=sweeps,
        certificate=certify(network, rows, y, neurons=neurons, tolerance=tolerance)
        if neurons
        else None,
    )


def on_words(result: CampaignResult) -> bool:
    """Whether its faults are on the design's sites, and not on gates."""
    return "bank" in result.group_columns


def _is_whole(result: CampaignResult, default: EmulatedInjector) -> bool:
    """Whether it is of every stuck bit, on every sample. Only then can it give the verdict."""
    faults = result.sampling.population if result.sampling else len(result)
    if not on_words(result) or (faults, result.samples) != (
        len(default.faults),
        len(default.judge),
    ):
        return False
    by_class = len(result.class_sizes) == default.judge.class_count
    return by_class and {*result.summary("kind")["kind"]} == {"sa0", "sa1"}


def _matching(default: EmulatedInjector, result: CampaignResult, name: str) -> CampaignResult:
    """A campaign may have taken only the first samples; all else must be as in the report."""
    found, judge = result.catalogue.provenance(), default.judge
    part, leading = (
        EmulatedInjector(default.design, judge.take(rows), verilog=default.verilog)
        for rows in (judge.first(result.samples), slice(result.samples))
    )
    if leading.provenance()["codes_sha256"] == found.get("codes_sha256"):
        part = leading
    due = part.provenance()
    for key, what in _MISMATCHES.items():
        if found.get(key) != due[key]:
            raise InputError(f"{name} was run with {what} than this report's; run it again")
    if not np.isclose(result.clean_score, part.judge.clean_score, 1e-9, 0, equal_nan=True):
        raise InputError(f"{name} was run with other labels than this report's; run it again")
    ran, here = found.get("verilog_sha256"), due["verilog_sha256"]
    if ran and here and ran != here:
        raise InputError(f"{name} was run with other Verilog than this report's; run it again")
    # A check of Verilog that cannot be told to be this one vouches for nothing here.
    return result if ran == here else replace(result, confirmation=None)
