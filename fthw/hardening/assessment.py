"""A design's area and summed failures, over all of it: every gate and every stored bit."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..campaigns.results import CampaignResult
from ..campaigns.running import campaign
from ..design.design import Design
from ..design.judge import Judge
from ..design.protection import Protection
from ..design.sites import SiteKind
from ..logicsim.netlist import Size
from ..targets.gate_synthesis import gate_netlist

# A lane's registers are flip-flops, which the gates already count.
_STORED = [kind for kind in SiteKind if kind is not SiteKind.LANE]
_GATE_WORK = 4e11  # cycles times nets squared, which is about ten seconds with protection


@dataclass(frozen=True, eq=False)
class Assessment:
    design: Design
    size: Size
    gates: CampaignResult
    stored: CampaignResult

    @property
    def area(self) -> int:
        return self.size.area

    @property
    def failure_sum(self) -> float:
        """With every class weighing the same."""
        return self.gates.balanced_failure_sum + self.stored.balanced_failure_sum


def stored_bits(design: Design, kind: SiteKind | None = None) -> int:
    """Only words that are used count, so rows that pad a memory flatter no design."""
    kinds = _STORED if kind is None else [kind]
    return sum(bank.size * bank.word.bits for bank in design.sites.banks if bank.kind in kinds)


def size_of(design: Design) -> Size:
    return gate_netlist(design).size._replace(stored_bits=stored_bits(design))


def assess(
    design: Design, x: Any, *, gate_samples: int | None = None, **options: Any
) -> Assessment:
    """Stored bits are tried on all the samples, and gates on `gate_samples` of all classes."""
    count = gate_samples or _affordable_samples(design)
    judge = Judge.of(design.network, x)
    some = judge.evenly(max(count, len(np.unique(judge.classes))))
    gates = campaign(design, x[some], on="gates", **options)
    return Assessment(design, size_of(design), gates, campaign(design, x, sites=_STORED, **options))


def _affordable_samples(design: Design) -> int:
    """From 8 to 32, and the same with any protection, so that designs meet the same samples."""
    nets = len(gate_netlist(replace(design, protection=Protection())))
    return min(max(int(_GATE_WORK / (design.interval * nets**2)), 8), 32)
