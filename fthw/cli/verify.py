"""`fthw verify`"""

import dataclasses
import math
from argparse import ArgumentParser, Namespace

from ..core.scores import listed_shares
from ..design.judge import settle_task
from ..hdl.exporting import load_design
from ..targets.verification import verify
from .data_options import add_sample_options, add_task_option, read_samples
from .design_options import add_fault_option, add_target_options, target_options
from .output import Outcome


def configure(parser: ArgumentParser) -> None:
    add_target_options(parser, "cocotb, or amaranth without Icarus")
    add_sample_options(parser)
    add_task_option(parser)
    add_fault_option(parser)
    parser.add_argument(
        "--seconds",
        type=float,
        metavar="S",
        help="take as many samples as fit in this time (default: 10, or no limit with --samples)",
    )
    parser.add_argument(
        "--waveform", metavar="FILE.vcd", help="record the first mismatch or sample"
    )


def run(args: Namespace) -> Outcome:
    network = load_design(args.directory).network
    data, rows = read_samples(args, network)
    result = verify(
        args.directory,
        data.x,
        data.y,
        faults=args.fault,
        on=args.on,
        task=args.task,
        seconds=10 if args.seconds is None and args.samples is None else args.seconds,
        waveform=args.waveform,
        **target_options(args),
    )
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
    if args.waveform:
        lines.append(f"Wrote {args.waveform}.")
    facts = dataclasses.asdict(result) | {"passed": result.passed, "rows": rows}
    return Outcome("\n".join(lines), facts, result.passed)
