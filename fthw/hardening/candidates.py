"""The designs that `harden` compares."""

from collections.abc import Iterator
from dataclasses import replace

from ..design.design import MAX_LANES, Design
from ..design.protection import Protection
from ..design.trained_lanes import trained_lanes

# Hamming codes and lone copies are left out: on an FPGA, one of these is smaller and safer.
_USUAL = ["none", "detect", "checksum control activation", "triple"]
_VOTED = "outputs control activation"


def protections(design: Design) -> tuple[list[str], list[str]]:
    """Those to try, and weaker ones with no more multipliers for when none of them will do."""
    if trained_lanes(design.network):
        return [*_USUAL, _VOTED], ["control activation"]
    return _USUAL, ["control activation", _VOTED]


def with_protection(design: Design, text: str, max_cycles: int) -> Design:
    """With the fewest lanes that are fast enough. If none are, with the design's own."""
    protection = Protection.parse(text)
    least = protection.least_lanes
    fast = (each for each in _by_lanes(design, protection) if each.interval <= max_cycles)
    return next(fast, None) or replace(
        design, lanes=max(design.lanes, least), protection=protection
    )


def _by_lanes(design: Design, protection: Protection) -> Iterator[Design]:
    """Training for L lanes holds on a multiple of L too, and only voted outputs gain by it."""
    step = (protection.outputs and trained_lanes(design.network)) or 1
    for lanes in range(-(-protection.least_lanes // step) * step, MAX_LANES + 1, step):
        candidate = replace(design, lanes=lanes, protection=protection)
        if candidate.schedule.lanes < lanes:
            return
        yield candidate
