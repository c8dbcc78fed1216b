"""`fthw report`"""

from argparse import ArgumentParser, Namespace

from ..hdl.exporting import load_design
from ..reporting.harm import worst_harm
from ..reporting.page import REPORT_TRIALS, RTL_SECONDS, report, require_report_path
from .data_options import add_sample_options, read_samples
from .fault_options import add_judging_options, data_arguments
from .output import Outcome, require_not_input


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("directory", metavar="DIR", help="a folder written by `fthw export`")
    add_sample_options(parser)
    add("-o", "--output", default="report.html", metavar="REPORT.html", help="default: report.html")
    add(
        "--results",
        action="append",
        default=[],
        metavar="FILE",
        help="a campaign saved by `fthw faults -o`, on words or on gates; repeatable",
    )
    add("--title", help="default: the folder's name")
    add("--neurons", type=int, default=4, metavar="K", help="faulty ones to certify (default: 4)")
    add(
        "--trials",
        type=int,
        default=REPORT_TRIALS,
        metavar="N",
        help=f"for each point of a curve (default: {REPORT_TRIALS})",
    )
    add(
        "--seconds",
        type=float,
        default=RTL_SECONDS,
        metavar="S",
        help=f"to spend on simulating the RTL; 0 for none (default: {RTL_SECONDS:g})",
    )
    add_judging_options(parser)


def run(args: Namespace) -> Outcome:
    require_not_input(args.output, args.data, args.labels)
    require_report_path(args.output)
    data, rows = read_samples(args, load_design(args.directory).network)
    shared = (
        "output",
        "results",
        "title",
        "tolerance",
        "task",
        "neurons",
        "trials",
        "seconds",
        "seed",
    )
    options = {name: getattr(args, name) for name in shared}
    made = report(
        args.directory, data.x, data.y, data_options=data_arguments(args), rows=rows, **options
    )
    result = made.evidence.campaigns[0]
    lines = [
        f"failure_sum {result.failure_sum:,.3f}: {len(result):,} faults on {len(data):,} {rows}. "
        f"The worst fails {worst_harm(result, made.evidence.judge)}.",
        *([] if made.passed else ["FAIL: the RTL disagrees with the emulator; see the report."]),
        f"Wrote {args.output}.",
    ]
    facts = {
        "report": made.path,
        "faults": len(result),
        "samples": len(data),
        "rows": rows,
        "failure_sum": result.failure_sum,
        "passed": made.passed,
    }
    return Outcome("\n".join(lines), facts, made.passed)
