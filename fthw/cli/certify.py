"""`fthw certify`"""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from ..core.balance import is_uneven
from ..core.errors import InputError, require_number
from ..core.scores import NO_BETTER_THAN_CONSTANT, listed_shares
from ..design.trained_lanes import mismatch
from ..hdl.exporting import as_design
from ..studies.certificates import Certificate, certify
from .data_options import read_samples
from .options import given, names
from .output import Outcome, table
from .study_options import add_study_options


def configure(parser: ArgumentParser) -> None:
    add = add_study_options(parser, model=True, judges=False)
    add.value("--tolerance T", names, "how far a regression may move, in its units", nargs="+")
    add.value("-k --neurons K", int, "faulty hidden neurons (default: 1; with --lanes, 0)")
    add.value("-w --weights W", int, "faulty output weights and biases as well", 0)
    add.value("--lanes L", int, "any one of L lanes gives any values, under the protection outputs")
    add.value("--attack ROW", int, "list this row's worst faults (default: the first they break)")
    add.value("--require SHARE", float, "exit 1 if less is proven; classes weigh equally", 0)


def run(args: Namespace) -> Outcome:
    require_number("--require", args.require, "[0, 1]")
    design = as_design(args.directory)
    data, rows = read_samples(args, design.network)
    options = given(args, "neurons weights lanes tolerance task")
    certificate = certify(design.network, data.x, data.y, **options)
    if args.lanes and Path(args.directory).is_dir() and (reason := mismatch(design, args.lanes)):
        raise InputError(f"the proof is for {args.lanes} lanes, but {args.directory} {reason}")
    network = certificate.judge.network
    facts: dict[str, Any] = {
        "neurons": certificate.neurons,
        "weights": certificate.weights,
        "lanes": certificate.lanes,
        "share": certificate.share,
        "balanced_share": certificate.balanced_share,
        "class_shares": certificate.class_shares,
        "constant": certificate.constant,
        "shares": certificate.shares,
        "proven": certificate.proven.sum(),
        "samples": len(data),
        "rows": rows,
        "exact": certificate.exact,
        "not_covered": certificate.not_covered,
    }
    claim = "keep the right class" if data.y is not None else "keep their class"
    if network.schema.multi_label:
        claim = claim.replace("class", "labels")
    if not network.schema.classifies:
        claim = f"stay within {_numbers(certificate.judge.tolerance)} of the fault-free output"
    voted = ", with the protection outputs" * bool(args.lanes)
    lines = [
        f"{certificate.share:.2%} of {len(data):,} {rows} provably {claim} "
        f"under {certificate.faults}{voted}.",
        "This is exact: some such faults break each of the others."
        if certificate.exact
        else "This is a lower bound: more rows may be safe than can be proven.",
    ]
    if network.schema.multi_label or is_uneven(certificate.judge.true_classes):
        by_class = listed_shares(certificate.class_shares)
        lines.insert(1, f"By class: {by_class}; {certificate.balanced_share:.2%} on average.")
    if certificate.constant:
        lines.insert(0, f"{NO_BETTER_THAN_CONSTANT} This proves nothing of use.")
    if (bound := certificate.bound) is not None:
        facts |= {"bound": bound.max(0), "mean_bound": bound.mean(0)}
        lines.append(
            f"No output moves by more than {_numbers(bound.max(0))} "
            f"(a row's bound is {_numbers(bound.mean(0))} on average)."
        )
    headers, cells = certificate.cells()
    lines += ["", table(cells, headers), ""] if len(cells) > 1 else []
    if (row := _row_to_attack(certificate, args.attack)) is not None:
        faults = [str(fault) for fault in certificate.attack(row)]
        facts["attack"] = {"row": row, "faults": faults}
        lines.append(f"Worst faults for row {row}: {' '.join(f'--fault {x}' for x in faults)}")
    lines.append(f"Not covered: faults in {certificate.not_covered}.")
    proven = 0 if certificate.constant else certificate.balanced_share
    if proven < args.require:
        lines.append(f"FAIL: {args.require:.2%} is required, with classes weighing equally.")
    return Outcome("\n".join(lines), facts, proven >= args.require)


def _row_to_attack(certificate: Certificate, asked: int | None) -> int | None:
    judge, broken = certificate.judge, ~certificate.proven
    if judge.network.schema.classifies and judge.truth is not None:
        broken &= judge.scores(judge.clean) > 0  # the others are wrong with no fault at all
    if asked is None and certificate.exact and broken.any():
        return int(broken.argmax())
    return asked


def _numbers(values: Any) -> str:
    return ", ".join(f"{value:.3g}" for value in values)
