"""`fthw verify`"""

import dataclasses
import math
from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..core.files import is_writable
from ..core.scores import listed_shares
from ..design.judge import settle_task
from ..targets.verification import verify
from .design_options import TARGET_OPTIONS, add_target_options, add_weights_option
from .options import given
from .output import Outcome, table, wrote
from .study_options import (
    add_study_options,
    read_study,
)

_PASSED_ON = f"faults task waveform weights {TARGET_OPTIONS}"


def configure(parser: ArgumentParser) -> None:
    add = add_study_options(parser, judges=False, data=False)
    add_target_options(add, "cocotb, or amaranth without Icarus")
    add_weights_option(add)
    add.flag("--formal", "prove the stream rules, and that one copy of a tripled block is masked")
    seconds = "for samples (default: 10, or no limit with --samples), and for proofs (default: 600)"
    add.value("--seconds S", float, seconds)
    add.value("--waveform FILE.vcd", str, "record the first mismatch, sample or broken rule")


def run(args: Namespace) -> Outcome:
    outcomes = [_simulate(args)] if args.data else []
    if args.formal or not args.data:
        outcomes.append(_prove(args))
    passed = all(each.passed for each in outcomes)
    facts = {key: value for each in outcomes for key, value in each.facts.items()}
    return Outcome("\n\n".join(each.text for each in outcomes), facts | {"passed": passed}, passed)


def _prove(args: Namespace) -> Outcome:
    options = given(args, "seconds waveform" if args.data else f"seconds {_PASSED_ON}")
    if Path(args.directory).is_dir() and is_writable(Path(args.directory)):
        options.setdefault("waveform", Path(args.directory, "counterexample.vcd"))
    proof = verify(args.directory, formal=args.formal, **options)
    headers, rows = proof.cells()
    lines = [proof.headline(), table(rows, headers), *wrote(proof.waveform)]
    return Outcome("\n".join(lines), dataclasses.asdict(proof), proof.passed)


def _simulate(args: Namespace) -> Outcome:
    network, data, rows = read_study(args)
    seconds = 10 if args.seconds is None and args.samples is None else args.seconds
    result = verify(args.directory, data.x, data.y, seconds=seconds, **given(args, _PASSED_ON))
    lines = [result.headline(rows)]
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
    facts = dataclasses.asdict(result) | {"rows": rows}
    del facts["proof"]
    return Outcome("\n".join(lines + wrote(args.waveform)), facts, result.passed).with_saturation(
        network, data.x
    )
