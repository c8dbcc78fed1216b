"""`fthw harden`"""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from ..core.plotting import require_figure_path, save_figure
from ..fpga.boards import BOARDS
from ..hardening.assessment import Assessment
from ..hardening.choosing import DEFAULT_BOARD, harden
from ..hdl.exporting import export, export_files, load_design
from ..reporting.hardening_plot import hardening_figure
from .options import given
from .output import Outcome, require_not_input, table
from .study_options import add_study_options, read_study


def configure(parser: ArgumentParser) -> None:
    add = add_study_options(parser)
    add.value("-o --output DIR2", str, "the folder for the hardened design", required=True)
    add.add("--board", choices=BOARDS, help=f"to choose for (default: {DEFAULT_BOARD}, an ECP5)")
    add.value("--max-cycles N", int, "for each inference (default: as many as now)")
    add.value("--budget B", float, "the share of the board that it may take (default: 1)")
    add.value("--limit F", float, "instead, the cheapest design with this failure_sum")
    add.value("--gate-samples N", int, "for the gates' faults (default: 8 to 32)")
    add.value("--plot FILE", str, "draw the trade-off here (default: DIR2/trade-off.svg)")


def run(args: Namespace) -> Outcome:
    design = load_design(args.directory)
    plot = Path(args.plot or Path(args.output, "trade-off.svg"))
    require_figure_path(plot)
    require_not_input(args, args.output)
    export_files(design, args.output)  # refuses a folder of other files now, not after the work
    _, data, rows = read_study(args)
    options = given(args, "board max_cycles budget limit tolerance task gate_samples")
    result = harden(args.directory, data.x, data.y, **options)
    export(result.design, args.output)
    save_figure(hardening_figure(result), plot)

    headers, cells = result.cells()
    port = " and the fault port (--fault-slots 0 leaves it out)" * bool(design.fault_slots)
    lines = [
        table(cells, headers),
        f"\nResources are for the {result.board}, with the serial link{port}.",
        f"Failures are over every gate and stored bit, on {rows}.\n",
        result.headline(),
        f"Wrote {args.output} and {plot}.",
        *[f"FAIL: that is above the limit of {args.limit or 0:g}."] * (not result.passed),
    ]
    facts = _facts(result.after) | {
        "board": result.board,
        "failure_sum_before": result.failure_sum_before,
        "failure_sum_after": result.failure_sum_after,
        "extra_area": result.extra_area,
        "before": _facts(result.before),
        "after": _facts(result.after),
        "plans": [_facts(plan) for plan in result.plans],
        "plot": plot,
        "passed": result.passed,
    }
    return Outcome("\n".join(lines), facts, result.passed)


def _facts(plan: Assessment) -> dict[str, Any]:
    return {
        "protection": plan.design.protection,
        "lanes": plan.design.schedule.lanes,
        "cycles": plan.design.interval,
        "resources": plan.occupancy.resources._asdict(),
        "cost": plan.cost,
        "fits": plan.occupancy.fits,
        "failure_sum": plan.failure_sum,
        "silent_sum": plan.silent_sum,
    }
