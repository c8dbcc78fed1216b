"""What the page shows of a campaign, however many faults it has."""

from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from ..campaigns.configuration.critical import CriticalBits, critical_bits
from ..campaigns.harm import sums_by_class, worst_harm
from ..campaigns.results import CampaignResult, Effect
from ..core.arrays import Codes
from ..core.balance import is_uneven
from .entries import LEVELS, Entry
from .fault_words import fault_model, in_words
from .replays import Replays

Rows = list[dict[str, Any]]
_WORST_SHOWN = 10


class Digest:
    def __init__(self, entry: Entry, replays: Replays) -> None:
        self._entry, self._replays = entry, replays
        self.level, self.broken = entry.level, entry.broken
        self.on_words, _, self.on_bitstream = (entry.level == each for each in LEVELS)
        result = self.result = entry.result
        sampling, judge = result.sampling, replays.evidence.judge

        sites = result.summary("site").sort("failure_sum", descending=True, maintain_order=True)
        self.sites: Rows = sites.to_dicts()
        self.faults = sampling.population if sampling else len(result)
        self.outcomes = {name: int(sites[name].sum()) for name in result.outcomes}
        self.harmful = sum(self.outcomes[x] for x in (Effect.DECISION_CHANGED, *result.mishaps))
        self.worst_share = result.worst_share[result.worst]
        totals = {"faults": self.faults, "failure_sum": result.failure_sum} | self.outcomes
        self.total = totals | {"site": "all", "worst_share": self.worst_share}
        self.model = fault_model(result)
        self.worst_harm = worst_harm(result, judge)
        uneven = is_uneven(judge.classes) and len(result.class_sizes) > 1
        self.by_class = uneven and sums_by_class(result, judge)
        self.mean_score = np.average(result.score, weights=sampling and sampling.weight)
        lowest = result.score.argmin() if result.metric == "accuracy" else result.score.argmax()
        self.worst_score = result.score[lowest]
        # The fault that does most to the score, where that is not the worst one.
        self.costliest = self._listed(
            [lowest] * bool(abs(self.worst_score - result.score[result.worst]) > 0)
        )

        order, self.group = _worst_first(result), "bank" if self.on_words else "block"
        described = result.catalogue.describe(sampling.places[order] if sampling else order)
        heads = np.flatnonzero(described.select(pl.col(self.group).is_first_distinct()).collect())
        self.worst = self._listed(order[:_WORST_SHOWN])
        self.worst_elsewhere = self._listed(order[heads[heads >= _WORST_SHOWN]])

    @cached_property
    def bits(self) -> CriticalBits:
        return critical_bits(self.result)

    def _listed(self, places: Any) -> Rows:
        rows = self.result.table(np.asarray(places, np.int64)).to_dicts()
        return [row | self._explained(row) for row in rows if row["witness"] >= 0]

    def _explained(self, row: dict[str, Any]) -> dict[str, Any]:
        """A flipped bit of a bitstream cannot be replayed."""
        entry, replays, fault, witness = self._entry, self._replays, row["fault"], row["witness"]
        sample, replay = (
            int(entry.rows[witness]),
            replays.on_word if self.on_words else replays.on_net,
        )
        return {
            "words": in_words(replays.evidence.design, row),
            "sample": sample,
            "effect": replays.effect(fault, sample) if self.on_words else None,
            "replay": None if self.on_bitstream else replay(entry, fault, witness),
        }


def _worst_first(result: CampaignResult) -> Codes:
    """The faults that fail a sample, or else those that change one.

    The first is the one that `fthw faults` names. Many fail as much, and the score orders those.
    """
    places = np.flatnonzero(result.failed if result.failed.any() else result.changed)
    score = np.nan_to_num(result.score[places]) * (1 if result.metric == "accuracy" else -1)
    harm = -result.changed[places], score, -result.failed[places], -result.worst_share[places]
    return places[np.lexsort((*harm, places != result.worst))]
