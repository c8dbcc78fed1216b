"""`fthw report`"""

from argparse import ArgumentParser, Namespace

from ..campaigns.harm import worst_harm
from ..reporting.page import REPORT_TRIALS, RTL_SECONDS, report, require_report_path
from .options import given
from .output import Outcome, require_not_input
from .study_options import (
    add_seed_option,
    add_study_options,
    data_arguments,
    read_study,
)


def configure(parser: ArgumentParser) -> None:
    add, saved = add_study_options(parser), "a campaign saved by `fthw faults -o`; repeatable"
    add.value("-o --output REPORT.html", str, "the file to write", "report.html")
    add.value("--results FILE", str, saved, action="append")
    add.value("--title TEXT", str, "default: the folder's name")
    add.value("--neurons K", int, "faulty ones to certify", 4)
    add.value("--trials N", int, "for each point of a curve", REPORT_TRIALS)
    add.value("--seconds S", float, "to spend on simulating the RTL; 0 for none", RTL_SECONDS)
    add_seed_option(add)


def run(args: Namespace) -> Outcome:
    require_not_input(args, args.output)
    require_report_path(args.output)
    _, data, rows = read_study(args)
    options = given(args, "output results title tolerance task neurons trials seconds seed")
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
