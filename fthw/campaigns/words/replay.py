"""Confirms a campaign on the emulator by replaying some of its faults in RTL."""

import itertools
from dataclasses import replace

import numpy as np

from ...core.arrays import Codes
from ...core.errors import CheckError
from ...core.progress import log, progress
from ...design.design import Design
from ...design.emulator import emulate
from ...design.judge import Judge
from ...targets.base import Job, Target
from ...targets.registry import first_available, open_target
from ...targets.verification import comparable
from ...targets.verilator import Verilator
from ..results import CampaignResult, Confirmation

_MOST_FAULTS = 1000


def with_fault_port(design: Design, verilog: str | None) -> tuple[Design, str | None]:
    """The design and its Verilog, or a twin that differs only in having a fault port."""
    if design.fault_slots:
        return design, verilog
    log.info("The design has no fault port, so the RTL that runs is a twin that has one.")
    return replace(design, fault_slots=1), None


def replay(
    target: Target, judge: Judge, result: CampaignResult, seconds: float, seed: int, twin: bool
) -> Confirmation:
    """The worst faults and random ones take turns, so that a slow simulator reaches both."""
    random, half = np.random.default_rng(seed), _MOST_FAULTS // 2
    worst = result.ranking(half)
    drawn = random.choice(len(result), min(_MOST_FAULTS, len(result)), replace=False)
    turns = itertools.zip_longest(worst.tolist(), drawn[~np.isin(drawn, worst)][:half].tolist())
    places = np.array([place for turn in turns for place in turn if place is not None])
    # A fault that shows on no sample has no witness, and must not show on a random one.
    samples = result.witness[places]
    samples = np.where(samples < 0, random.integers(len(judge), size=len(places)), samples)

    design = target.design
    jobs = [
        Job(judge.codes[sample : sample + 1], design.masks(result.faults[place]))
        for place, sample in zip(places.tolist(), samples.tolist(), strict=True)
    ]
    # First, since the simulator may still be compiling.
    emulated = [emulate(design, *job) for job in progress("Emulating", jobs, unit="fault")]
    try:
        runs = target.run(jobs, seconds=seconds)
    except CheckError as error:  # the campaign's own work is still worth returning
        return Confirmation(target.name, 1, 1, 1, str(error), whole=False, twin=twin)
    places, samples = places[: len(runs)], samples[: len(runs)]
    outputs = np.concatenate(comparable(target, *runs))
    due = np.concatenate(comparable(target, *emulated[: len(runs)]))
    codes = outputs[:, : design.network.sizes[-1]]
    wrong = np.flatnonzero(
        (outputs != due).any(axis=1) | _contradict(result, places, judge.take(samples), codes)
    )
    first = None
    for at in wrong[:1]:
        place = int(places[at])
        first = (
            f"under {result.faults[place]}, sample {samples[at]} gave {outputs[at].tolist()} "
            f"(codes, status, error) in the RTL and {due[at].tolist()} on the emulator; the "
            f"campaign has it change "
            f"{result.changed[place]} samples and fail {result.failed[place]}"
        )
    ranked = int(np.isin(places, worst).sum())
    return Confirmation(target.name, len(places), ranked, len(wrong), first, whole=False, twin=twin)


def _contradict(result: CampaignResult, places: Codes, judge: Judge, outputs: Codes) -> np.ndarray:
    """Per fault, whether its witness does not show what the campaign's row says."""
    changed = (outputs != judge.clean).any(axis=1)
    failed = judge.failures(outputs)
    return (changed != (result.changed[places] > 0)) | (failed != (result.failed[places] > 0))


def best_target(design: Design, verilog: str | None) -> Target:
    """Verilator, unless compiling would take far longer than the replay and Icarus can stand in."""
    design, verilog = with_fault_port(design, verilog)
    if Verilator.available():
        target = Verilator(design, verilog=verilog)
        if target.build().quick or first_available("cocotb") != "cocotb":
            target.start_compiling()
            return target
        target.close()
    return open_target(first_available("cocotb"), design, verilog)
