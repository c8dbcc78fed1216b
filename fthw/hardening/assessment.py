"""What a design costs on a board, and its failures over every gate and every stored bit."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..campaigns.results import CampaignResult
from ..campaigns.running import campaign
from ..design.design import Design
from ..design.judge import Judge
from ..design.protection import Block
from ..design.sites import SiteKind
from ..fpga.occupancy import Occupancy
from ..targets.gate_synthesis import gate_netlist

# A lane's registers are flip-flops, which the gates already count.
_STORED = [kind for kind in SiteKind if kind is not SiteKind.LANE]
_STORED_SAMPLES = 512
_GATE_SITES = {
    Block.CONTROL: {"control"},
    Block.ACTIVATION: {"activation", "table", "drain", "vote"},
    Block.LANES: {"lane"},
    Block.MEMORIES: {"weights", "biases"},
}
_FLAGGED_WEIGHT = 0.1  # a wrong answer that is flagged is a lesser harm than a silent one


class Failures(NamedTuple):
    """In its sums every class weighs the same."""

    gates: CampaignResult
    stored: CampaignResult

    @property
    def failure_sum(self) -> float:
        return sum(each.balanced_failure_sum for each in self)

    @property
    def silent_sum(self) -> float:
        """Each fault's part of `failure_sum`, times the share of its failures with no flag."""
        return sum(
            float(each.balanced_shares @ (each.silent / np.maximum(each.failed, 1)))
            for each in self
        )


def failures(
    design: Design, x: Any, *, gate_samples: int, copies: bool = True, **options: Any
) -> Failures:
    """Both campaigns take as many samples of each class as they can.

    Without `copies`, the gates of tripled blocks are left out, since their faults are outvoted.
    """
    judge = Judge.of(design.network, x)
    few, many = (
        x[judge.evenly(max(count, len(np.unique(judge.classes))))]
        for count in (gate_samples, _STORED_SAMPLES)
    )
    gates = campaign(design, few, on="gates", sites=None if copies else _exposed(design), **options)
    return Failures(gates, campaign(design, many, sites=_STORED, **options))


def _exposed(design: Design) -> set[str]:
    sites = {block.rstrip(" 0123456789") for block in gate_netlist(design).blocks.tolist()}
    for block, kinds in _GATE_SITES.items():
        if design.protection.copies(block, design.schedule.lanes - 1) == 3:
            sites -= kinds
    return sites


@dataclass(frozen=True, eq=False)
class Assessment:
    design: Design
    occupancy: Occupancy
    failure_sum: float
    silent_sum: float

    @property
    def cost(self) -> float:
        """The share of the board's scarcest resource."""
        return self.occupancy.share

    @property
    def harm(self) -> float:
        return self.silent_sum + _FLAGGED_WEIGHT * (self.failure_sum - self.silent_sum)

    def beats(self, other: "Assessment") -> bool:
        """Whether it is better on some count, and worse on none."""
        ours, theirs = (
            np.array([*x.occupancy.resources, x.design.interval, x.failure_sum, x.silent_sum])
            for x in (self, other)
        )
        usable = self.occupancy.fits or not other.occupancy.fits
        return bool(usable and (ours <= theirs).all() and (ours < theirs).any())
