"""Everything that a report states: measured here, or taken from campaigns already run."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..campaigns.limits import Limits
from ..campaigns.results import CampaignResult
from ..campaigns.running import BITSTREAM_SAMPLES, campaign
from ..campaigns.words.on_emulator import EmulatedInjector
from ..core.errors import CheckError
from ..core.progress import log
from ..design.design import Design
from ..design.judge import Judge, settle_task
from ..hdl.exporting import Source, as_design, resolve
from ..quantization.losses import Loss, blame
from ..quantization.measurement import Noise, loss_by_bits, noise
from ..studies.certificates import Certificate, certify
from ..studies.fault_models import models_for
from ..studies.reliability import Reliability, reliability
from ..studies.sweeps import Sweep, sweep
from ..targets.registry import first_available
from ..targets.verification import Verification, verify
from .entries import Entry, Saved, is_whole, loaded, matching

_WIDTH_SAMPLES = 1000  # enough to draw the error at each width


@dataclass(frozen=True, eq=False)
class Evidence:
    """`entries[0]` is on the design's words. `verification` is text if the RTL broke down."""

    design: Design
    judge: Judge
    provenance: dict[str, Any]
    float_score: float
    limits: Limits
    entries: list[Entry]
    files: list[str]  # those that campaigns were read from
    verification: Verification | str | None
    rates: Reliability | None
    noise: Noise
    noise_sources: dict[str, float]  # as `blame` gives them
    losses: dict[int, Loss]
    sweeps: list[Sweep]
    certificate: Certificate | None

    @property
    def campaigns(self) -> list[CampaignResult]:
        return [entry.result for entry in self.entries]

    @property
    def broken_limits(self) -> list[str]:
        return [f"on {each.level}, {text}" for each in self.entries for text in each.broken or ()]

    @property
    def rtl_agrees(self) -> bool:
        """With the emulator, wherever it was asked."""
        checks = [self.verification, *(each.confirmation for each in self.campaigns)]
        return all(not isinstance(each, str) and each.passed for each in checks if each is not None)

    @property
    def passed(self) -> bool:
        return self.rtl_agrees and not self.broken_limits


def gather(
    source: Source,
    x: Any,
    y: Any,
    *,
    results: list[Saved],
    verification: Verification | None,
    limits: Limits,
    rate_options: dict[str, Any],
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
    given = list(map(loaded, results))
    if tolerance is None and given and not network.schema.classifies:
        tolerance = given[0][1].catalogue.provenance()["tolerance"]
    judge = Judge.of(network, rows, y, tolerance)
    injector = EmulatedInjector(design, judge, verilog=verilog)
    entries = [matching(source, injector, *each).against(limits, judge) for each in given]

    options, rates = {"tolerance": tolerance, "seed": seed}, None
    if rate_options:
        log.info("Working out failure rates")
        settings = options | rate_options | {"task": network.schema.task}
        rates, own = _rates(source, rows, y, judge, entries, settings)
        entries += own

    log.info("Sweeping random faults")
    sweeps = [sweep(design, rows, y, model=m, trials=trials, **options) for m in models_for(design)]
    if main := next((each for each in entries if is_whole(each.result, injector)), None):
        entries.remove(main)
    else:
        log.info("Trying every single fault")
        main = Entry(campaign(design, rows, y, **options), np.arange(len(judge)))
        main = main.against(limits, judge)

    checked: Verification | str | None = verification
    if seconds:
        log.info("Checking the RTL")
        replayed = main.result.confirmation or injector.confirm(main.result, seconds / 2, seed)
        if main.result.confirmation is None:
            main = replace(main, result=replace(main.result, confirmation=replayed))
        # Its simulator is ready, unless it held a twin.
        ready = [] if replayed.twin or replayed.whole else [replayed.target]
        try:
            if checked is None:
                on = first_available(*ready, "cocotb")
                checked = verify(source, rows, task=task, on=on, seconds=seconds / 2)
        except CheckError as error:
            checked = str(error)

    log.info("Measuring noise and certifying")
    neurons = min(neurons, sum(network.sizes[1:-1]))
    return Evidence(
        design=design,
        judge=judge,
        provenance=injector.provenance(),
        float_score=np.nan if y is None else network.source.score(rows, y),
        limits=limits,
        entries=[main, *entries],
        files=[str(each) for each in results if not isinstance(each, CampaignResult)],
        verification=checked,
        rates=rates,
        noise=noise(network, rows, y),
        noise_sources=blame(network, rows[:_WIDTH_SAMPLES]),
        losses=loss_by_bits(network, rows[:_WIDTH_SAMPLES]),
        sweeps=sweeps,
        certificate=certify(network, rows, y, neurons=neurons, tolerance=tolerance)
        if neurons
        else None,
    )


def _rates(
    source: Source, x: Any, y: Any, judge: Judge, entries: list[Entry], options: dict[str, Any]
) -> tuple[Reliability, list[Entry]]:
    """Also gives the campaign on the bitstream, if it had to run one."""
    if not options.get("configuration", True):
        return reliability(source, x, y, **options), []
    saved = next((each for each in entries if each.level == "the bitstream"), None)
    rows = saved.rows if saved else judge.first(BITSTREAM_SAMPLES)
    labels = None if y is None else np.asarray(y)[rows]
    rates = reliability(source, x[rows], labels, results=saved and saved.result, **options)
    return rates, [] if saved else [Entry(rates.exposure.campaigns[0], rows)]
