"""Whether a design fits a board, and what would."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..core.errors import InputError
from ..design.design import Design
from ..design.sites import SiteKind
from ..hdl.frames import QUEUE_BYTES
from .boards import BOARDS, Board

_NEARLY_AS_FAST = 1.1  # more lanes are not worth their area for less gain than this
_ROUTABLE = 0.85  # a chip whose logic is fuller than this routes slowly, or not at all


class Usage(NamedTuple):
    used: int
    available: int

    @property
    def share(self) -> float:
        return self.used / self.available


def crowding(usage: Mapping[str, Usage]) -> float:
    """Above 1, the design does not fit or can hardly be routed."""
    return max(x.share / (_ROUTABLE if name == "logic cells" else 1) for name, x in usage.items())


def require_room(design: Design, board: Board) -> None:
    """Refuse, before any tool runs, what is sure not to fit."""
    if problem := _shortage(design, board):
        # These bounds are low, so another board is offered only if it passes them by far.
        shrunk = (
            replace(b, luts=b.luts // 4, ram_bits=b.ram_bits * 3 // 4) for b in BOARDS.values()
        )
        others = [other.name for other in shrunk if not _shortage(design, other)]
        elsewhere = f"; or try the board {' or '.join(others)}" if others else ""
        raise InputError(f"the design does not fit the {board.name}: {problem}{elsewhere}")


def require_packed(design: Design, board: Board, usage: Mapping[str, Usage]) -> None:
    """Refuse, before placing, what the router's own count says is too large."""
    name, worst = max(usage.items(), key=lambda item: item[1].share)
    if worst.share <= 1:
        return
    larger = [each.name for each in BOARDS.values() if each.luts > 2 * board.luts * worst.share]
    remedies = {
        "the folded datapath": design.unrolled,
        "--lanes auto": design.multipliers and design.schedule.lanes > 1,
        "fewer fault slots": design.fault_slots,
        "less protection": design.protection,
        "fewer bits": True,
        f"the board {' or '.join(larger)}": larger,
    }
    raise InputError(
        f"the design does not fit the {board.name}: it needs {worst.used:,} {name} of "
        f"{worst.available:,}; try {', '.join(each for each, helps in remedies.items() if helps)}"
    )


def fastest_lanes(design: Design, board: Board, most: int | None = None) -> Design:
    """The design with no more than `most` lanes or the board's DSPs, and nearly the best speed."""
    most = most or min(max(design.network.sizes[1:]), board.dsps)
    least = design.protection.least_lanes
    options = [_with_lanes(design, lanes) for lanes in range(least, max(most, least) + 1)]
    options = options[:1] + [each for each in options[1:] if each.multipliers <= board.dsps]
    best = min(each.interval for each in options)
    return next(each for each in options if each.interval <= best * _NEARLY_AS_FAST)


def _with_lanes(design: Design, lanes: int) -> Design:
    """If every lane was triplicated, every lane still is."""
    tripled = design.protection.lanes
    tripled = lanes if tripled == design.schedule.lanes else min(tripled, lanes)
    return replace(design, lanes=lanes, protection=replace(design.protection, lanes=tripled))


def _shortage(design: Design, board: Board) -> str | None:
    if design.unrolled:
        needed = _least_adder_luts(design)
        if needed > board.luts:
            return (
                f"its adders need at least {needed:,} LUTs of {board.luts:,}; "
                "the folded datapath needs far fewer"
            )
        return None

    banks = [bank for bank in design.sites.banks if bank.kind is SiteKind.WEIGHT]
    needed = sum(bank.size * bank.word.bits for bank in banks)
    free = board.ram_bits - 8 * QUEUE_BYTES
    if needed > free:
        weights = sum(layer.weights.size for layer in design.network.layers)
        bits = free * max(layer.weight_word.bits for layer in design.network.layers) // needed
        narrower = f", or these at {bits} bits" if bits >= 2 else ""
        return (
            f"its {weights:,} weights take {needed:,} bits of block RAM, and {free:,} are free: "
            f"room for at most {weights * free // needed:,} such weights{narrower}"
        )
    # A lane has an addend and an accumulator, each with a LUT for every bit.
    most = board.luts // (2 * design.acc_word.bits)
    if design.multipliers > most:
        lanes = fastest_lanes(design, board).lanes
        return f"its {design.multipliers} lanes need over {board.luts:,} LUTs; try --lanes {lanes}"
    return None


def _least_adder_luts(design: Design) -> int:
    """Far below what sharing reaches: an adder as wide as an input for every four weights."""
    return sum(
        int(np.count_nonzero(np.unique(layer.weights, axis=0))) * layer.input_word.bits // 4
        for layer in design.network.layers
    )
