"""Choosing the protection and the lanes for a board."""

import math
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

from ..core.errors import InputError, require_integer
from ..core.numbers import amount
from ..core.progress import log
from ..core.results import Cells, Result
from ..core.threads import thread_pool, usable_cores
from ..design.design import Design
from ..design.judge import Judge
from ..design.protection import Protection
from ..fpga.boards import Board, find_board
from ..fpga.fitting import require_packed, require_room
from ..fpga.occupancy import occupancy
from ..hdl.exporting import Source, as_design
from ..targets.gate_synthesis import gate_netlist
from .assessment import Assessment, failures
from .candidates import protections, with_protection

DEFAULT_BOARD = "ulx3s"
_GATE_WORK = 1e11  # cycles times nets squared, which is a few seconds with protection


@dataclass(frozen=True, eq=False, kw_only=True)
class Hardening(Result):
    """`plans` are the designs that no other beats, with `triple`, the cheapest first."""

    before: Assessment
    after: Assessment
    plans: list[Assessment]
    board: str
    max_cycles: int
    budget: float
    limit: float | None

    @property
    def design(self) -> Design:
        return self.after.design

    @property
    def failure_sum_before(self) -> float:
        return self.before.failure_sum

    @property
    def failure_sum_after(self) -> float:
        return self.after.failure_sum

    @property
    def extra_area(self) -> float:
        """The added cost, as a share of the plain design's."""
        return self.after.cost / self.before.cost - 1

    @property
    def passed(self) -> bool:
        return self.limit is None or self.failure_sum_after <= self.limit

    def headline(self) -> str:
        before, after, design = self.before, self.after, self.design
        if not design.protection:
            needless = self.limit is not None and self.passed
            return "No protection is needed." if needless else "No protection that helps fits."
        return (
            f"Chosen: {_words(design)}, on {design.schedule.lanes} lane(s). It takes "
            f"{after.cost:.1%} of the {self.board}'s {after.occupancy.scarcest}.\n"
            f"failure_sum goes from {amount(before.failure_sum)} to {amount(after.failure_sum)}, "
            f"of which {amount(after.silent_sum)} is silent."
        )

    def cells(self) -> Cells:
        headers = ["protection", "lanes", "cycles", "LUTs", "FFs", "DSPs", "RAMs"]
        return [*headers, "board", "failure_sum", "silent", ""], [
            [
                *(_words(each.design), each.design.schedule.lanes, each.design.interval),
                *(*each.occupancy.resources, f"{each.cost:.1%}"),
                *(amount(each.failure_sum), amount(each.silent_sum)),
                "chosen" if each is self.after else _objection(each, self.max_cycles, self.budget),
            ]
            for each in self.plans
        ]


def harden(
    design: Source,
    x: Any,
    y: Any = None,
    *,
    board: str = DEFAULT_BOARD,
    max_cycles: int | None = None,
    budget: float | None = None,
    limit: float | None = None,
    tolerance: Any = None,
    task: str | None = None,
    gate_samples: int | None = None,
    workers: int | None = None,
) -> Hardening:
    """The design that does least harm within `budget`, or the cheapest that keeps to `limit`.

    `budget` is a share of the board's scarcest resource, by default all of it. `limit` is a
    `failure_sum` over all gates and stored bits, in which classes weigh equally. An inference may
    take `max_cycles`, by default as many as it does now.
    """
    design, chip = as_design(design), find_board(board)
    if design.unrolled:
        raise InputError("only the folded datapath can be hardened, not the unrolled one")
    if budget is not None and limit is not None:
        raise InputError("give a budget or a limit, not both")
    for name, value in (("budget", budget), ("limit", limit)):
        if value is not None and not (isinstance(value, Real) and 0 <= value < math.inf):
            raise InputError(f"{name} must be a number, 0 or more, not {value!r}")
    counts = {"max_cycles": max_cycles, "gate_samples": gate_samples, "workers": workers}
    for name in (name for name, value in counts.items() if value is not None):
        require_integer(name, counts[name], 1)

    rows = design.network.schema.rows(x)
    network = Judge.of(design.network, rows, y, tolerance, task).network
    plain = replace(design, network=network, protection=Protection())
    cycles, share = max_cycles or design.interval, 1 if budget is None else budget
    smallest = with_protection(plain, "none", cycles)
    if smallest.interval > cycles:
        raise InputError(f"no number of lanes brings an inference down to {cycles:,} cycles")
    require_room(smallest, chip)
    options = {"tolerance": tolerance, "gate_samples": gate_samples or _affordable_samples(plain)}

    def assessed(designs: Iterable[Design]) -> list[Assessment]:
        return _assess(designs, chip, rows, workers or usable_cores(), options)

    def allowed(each: Assessment) -> bool:
        return not _objection(each, cycles, share if each.design.protection else 1)

    usual, weaker = protections(plain)
    tried = assessed([plain, *_candidates(plain, usual, cycles)])
    if not any(allowed(each) for each in tried if each.design.protection.control):
        tried += assessed(_candidates(plain, weaker, cycles))
    if not (usable := [each for each in tried if allowed(each)]):
        [least] = assessed([smallest])
        require_packed(smallest, chip, least.occupancy.usage)
        raise InputError(f"the design crowds the {board} even with no protection")

    chosen = min(_unbeaten(usable), key=_preference(limit))
    shown = [
        x for x in tried if x in _unbeaten(tried) or x.design.protection.memories or x is chosen
    ]
    return Hardening(
        before=tried[0],
        after=chosen,
        plans=sorted(shown, key=lambda each: each.cost),
        board=board,
        max_cycles=cycles,
        budget=share,
        limit=limit,
    )


def _candidates(plain: Design, texts: Iterable[str], cycles: int) -> list[Design]:
    found = []
    for text in texts:
        with suppress(InputError):  # check lanes can be too wide for a network
            found.append(with_protection(plain, text, cycles))
    return [x for x in found if x.protection or x.schedule.lanes != plain.schedule.lanes]


def _assess(
    designs: Iterable[Design], board: Board, rows: Any, workers: int, options: dict[str, Any]
) -> list[Assessment]:
    """Synthesis takes most of the time and only one core, so designs run side by side."""

    def assess(design: Design) -> Assessment:
        log.info(f"Measuring: {_words(design)}, on {design.schedule.lanes} lane(s)")
        found = failures(design, rows, copies=False, workers=1, **options)
        return Assessment(design, occupancy(design, board), found.failure_sum, found.silent_sum)

    with thread_pool(workers) as pool:  # the largest come last, and should start first
        return list(pool.map(assess, list(designs)[::-1]))[::-1]


def _affordable_samples(plain: Design) -> int:
    return min(max(int(_GATE_WORK / (plain.interval * len(gate_netlist(plain)) ** 2)), 8), 32)


def _objection(plan: Assessment, max_cycles: int, budget: float) -> str:
    if not plan.occupancy.fits:
        return "does not fit"
    return "too slow" if plan.design.interval > max_cycles else "over budget" * (plan.cost > budget)


def _unbeaten(plans: list[Assessment]) -> list[Assessment]:
    return [plan for plan in plans if not any(other.beats(plan) for other in plans)]


def _preference(limit: float | None) -> Callable[[Assessment], tuple[float, float]]:
    if limit is None:
        return lambda plan: (plan.harm, plan.cost)
    return lambda plan: (max(plan.failure_sum, limit), plan.cost)


def _words(design: Design) -> str:
    tripled = Protection.parse("triple").fitted(design.network, design.schedule.lanes)
    return "triple" if design.protection == tripled else str(design.protection)
