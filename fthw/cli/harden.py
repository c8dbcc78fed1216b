"""`fthw harden`"""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from tabulate import tabulate

from ..core.plotting import require_figure_path, save_figure
from ..hardening.assessment import Assessment
from ..hardening.choosing import DEFAULT_BUDGET, Hardening, harden
from ..hardening.estimates import Candidate
from ..hdl.exporting import export, export_files, load_design
from ..reporting.hardening_plot import hardening_figure
from .options import given
from .output import Outcome, require_not_input, table
from .study_options import (
    add_study_options,
    read_study,
)

_STEP = 0.8  # the table skips plans that leave more than this share of the row above's failures


def configure(parser: ArgumentParser) -> None:
    add = add_study_options(parser)
    add.value("-o --output DIR2", str, "the folder for the hardened design", required=True)
    add.value(
        "--budget B", float, f"extra area, as a share of the plain's (default: {DEFAULT_BUDGET:g})"
    )
    add.value("--limit F", float, "instead, the least area with this failure_sum")
    add.value("--gate-samples N", int, "for the gates' faults (default: 8 to 32)")
    add.value("--plot FILE", str, "draw the trade-off here (default: DIR2/trade-off.svg)")


def run(args: Namespace) -> Outcome:
    design = load_design(args.directory)
    plot = Path(args.plot or Path(args.output, "trade-off.svg"))
    require_figure_path(plot)
    require_not_input(args, args.output)
    export_files(design, args.output)  # refuses a folder of other files now, not after the work
    _, data, rows = read_study(args)
    options = given(args, "budget limit tolerance task gate_samples")
    result = harden(args.directory, data.x, data.y, **options)
    export(result.design, args.output)
    save_figure(hardening_figure(result), plot)

    before, after = result.before, result.after
    gain = f"{before.failure_sum / after.failure_sum:.1f} times lower"
    verdict = f"failure_sum is {gain} for {result.extra_area:.0%} more area."
    if not result.design.protection:
        verdict = "No protection fits the budget." if args.limit is None else "None is needed."
    measured = [
        {"design": name, **_facts(each)} for name, each in (("plain", before), ("hardened", after))
    ]
    text = "\n\n".join(
        [
            f"The trade-off, estimated:\n{_trade_off(result)}",
            f"Measured on other {rows} ({after.gates.samples:,} for gates, "
            f"{after.stored.samples:,} for stored bits):\n"
            + tabulate(measured, "keys", floatfmt=",.1f", intfmt=","),
            f"Protection: {result.design.protection}\n{verdict}\nWrote {args.output} and {plot}."
            + ("" if result.passed else f"\nFAIL: that is above the limit of {args.limit:g}."),
        ]
    )
    facts = {
        "protection": result.design.protection,
        "failure_sum_before": before.failure_sum,
        "failure_sum_after": after.failure_sum,
        "extra_area": result.extra_area,
        "before": _facts(before),
        "after": _facts(after),
        "plans": [plan._asdict() for plan in result.plans],
        "plot": plot,
        "passed": result.passed,
    }
    return Outcome(text, facts, result.passed)


def _facts(assessed: Assessment) -> dict[str, Any]:
    sums = {
        "in_gates": assessed.gates.balanced_failure_sum,
        "in_stored_bits": assessed.stored.balanced_failure_sum,
    }
    return (
        assessed.size._asdict()
        | {"area": assessed.area, "failure_sum": assessed.failure_sum}
        | sums
    )


def _trade_off(result: Hardening) -> str:
    shown: list[Candidate] = []
    for plan in result.plans:
        chosen = plan.protection == result.design.protection
        if chosen or not shown or plan.failure_sum < _STEP * shown[-1].failure_sum:
            shown.append(plan)
    rows = [
        (f"{plan.area / shown[0].area - 1:+.0%}", f"{plan.failure_sum:,.0f}", str(plan.protection))
        for plan in shown
    ]
    return table(rows, ["area", "failure_sum", "protection"])
