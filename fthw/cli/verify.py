"""`fthw verify`"""

import dataclasses
import math
from argparse import ArgumentParser, Namespace

from ..core.scores import listed_shares
from ..design.judge import settle_task
from ..targets.verification import verify
from .design_options import TARGET_OPTIONS, add_target_options, add_weights_option
from .options import given
from .output import Outcome, wrote
from .study_options import (
    add_study_options,
    read_study,
)


def configure(parser: ArgumentParser) -> None:
    add = add_study_options(parser, judges=False)
    add_target_options(add, "cocotb, or amaranth without Icarus")
    add_weights_option(add)
    add.value("--seconds S", float, "the time to take (default: 10, or no limit with --samples)")
    add.value("--waveform FILE.vcd", str, "record the first mismatch or sample")


def run(args: Namespace) -> Outcome:
    network, data, rows = read_study(args)
    seconds = 10 if args.seconds is None and args.samples is None else args.seconds
    options = given(args, f"faults task waveform weights {TARGET_OPTIONS}")
    result = verify(args.directory, data.x, data.y, seconds=seconds, **options)
    under = f" under {', '.join(result.faults)}" if result.faults else ""
    lines = [
        f"{'PASS' if result.passed else 'FAIL'} on {result.target}{under}: {result.mismatches} "
        f"mismatches with the integers in {result.samples:,} of {result.offered:,} {rows}."
    ]
    if result.first_mismatch:
        lines.append(f"First mismatch: {result.first_mismatch}.")
    if result.edit:
        lines.append(f"Edited: {result.edit}.")
    agree = "" if math.isnan(result.agreement) else f"{result.agreement:.2%} of decisions agree; "
    lines.append(
        f"Against the float model: {agree}"
        f"output error {result.rms_error:.3g} RMS, {result.max_error:.3g} at most."
    )
    if data.y is not None:
        metric = settle_task(network, data.y, task=args.task).schema.metric
        recall = f" (recall: {listed_shares(result.recall)})" if result.recall else ""
        lines.append(
            f"On these rows, {metric} is {result.score:.4g}{recall}; "
            f"float {result.float_score:.4g}."
        )
    facts = dataclasses.asdict(result) | {"passed": result.passed, "rows": rows}
    return Outcome("\n".join(lines + wrote(args.waveform)), facts, result.passed).with_saturation(
        network, data.x
    )
