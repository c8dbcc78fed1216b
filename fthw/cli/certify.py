"""`fthw certify`"""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

import numpy as np
from tabulate import tabulate

from ..core.balance import is_uneven
from ..core.scores import NO_BETTER_THAN_CONSTANT, listed_shares
from ..exchange.models import load
from ..studies.certificates import NOT_COVERED, Certificate, certify
from ..training.objective import require_number
from .data_options import add_sample_options, add_task_option, read_samples
from .output import Outcome

_MOST_ROWS = 9


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="QMODEL", help="a quantized model, or a folder that `fthw export` wrote")
    add_sample_options(parser)
    add_task_option(parser)
    add(
        "-k",
        "--neurons",
        type=int,
        default=1,
        metavar="K",
        help="faulty hidden neurons (default: 1)",
    )
    add(
        "-w",
        "--weights",
        type=int,
        default=0,
        metavar="W",
        help="faulty output weights and biases as well (default: 0)",
    )
    add(
        "--tolerance",
        type=float,
        nargs="+",
        metavar="T",
        help="how far a regression may move, in target units (default: 5%% of its range)",
    )
    add(
        "--attack",
        type=int,
        metavar="ROW",
        help="list the worst faults for this row, from 0 (default: the first that they break)",
    )
    add(
        "--require",
        type=float,
        default=0,
        metavar="SHARE",
        help="exit 1 if a lesser share, from 0 to 1, is proven; classes weigh equally",
    )


def run(args: Namespace) -> Outcome:
    require_number("--require", args.require, "[0, 1]")
    network = _open(args.model)
    data, rows = read_samples(args, network)
    budget = {"neurons": args.neurons, "weights": args.weights}
    certificate = certify(
        network, data.x, data.y, tolerance=args.tolerance, task=args.task, **budget
    )
    network = certificate.judge.network
    facts: dict[str, Any] = budget | {
        "share": certificate.share,
        "balanced_share": certificate.balanced_share,
        "class_shares": certificate.class_shares,
        "constant": certificate.constant,
        "shares": certificate.shares,
        "proven": certificate.proven.sum(),
        "samples": len(data),
        "rows": rows,
        "exact": certificate.exact,
        "not_covered": NOT_COVERED,
    }
    claim = "keep the right class" if data.y is not None else "keep their class"
    if not network.schema.classifies:
        claim = f"stay within {_numbers(certificate.judge.tolerance)} of the fault-free output"
    also = f" and {_count(args.weights, 'faulty output weight')}" if args.weights else ""
    lines = [
        f"{certificate.share:.2%} of {len(data):,} {rows} provably {claim} "
        f"under any {_count(args.neurons, 'faulty hidden neuron')}{also}.",
        "This is exact: some such faults break each of the others."
        if certificate.exact
        else "This is a lower bound: more rows may be safe than can be proven.",
    ]
    if is_uneven(certificate.judge.true_classes):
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
    lines += ["", _table(certificate), ""]
    if (row := _row_to_attack(certificate, args.attack)) is not None:
        faults = [str(fault) for fault in certificate.attack(row)]
        facts["attack"] = {"row": row, "faults": faults}
        lines.append(f"Worst faults for row {row}: {' '.join(f'--fault {x}' for x in faults)}")
    lines.append(f"Not covered: faults in {NOT_COVERED}.")
    proven = 0 if certificate.constant else certificate.balanced_share
    if proven < args.require:
        lines.append(f"FAIL: {args.require:.2%} is required, with classes weighing equally.")
    return Outcome("\n".join(lines), facts, proven >= args.require)


def _open(path: str) -> Any:
    if not Path(path).is_dir():
        return load(path)
    from ..studies.sweeps import as_design

    return as_design(path).network


def _table(certificate: Certificate) -> str:
    counts = np.unique(np.linspace(0, certificate.neurons, _MOST_ROWS).round().astype(int))
    rows = [(count, f"{certificate.shares[count]:.2%}") for count in counts]
    return tabulate(rows, ["faulty neurons", "proven"], stralign="right")


def _row_to_attack(certificate: Certificate, asked: int | None) -> int | None:
    judge, broken = certificate.judge, ~certificate.proven
    if judge.network.schema.classifies and judge.truth is not None:
        broken &= judge.scores(judge.clean) > 0  # the others are wrong with no fault at all
    if asked is None and certificate.exact and broken.any():
        return int(broken.argmax())
    return asked


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def _numbers(values: Any) -> str:
    return ", ".join(f"{value:.3g}" for value in values)
