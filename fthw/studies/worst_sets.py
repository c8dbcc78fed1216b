"""A search for the few single-bit faults that do most harm together."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ..campaigns.results import CampaignResult
from ..campaigns.running import campaign
from ..campaigns.words.fast.reruns import Parts, Reruns
from ..core.arrays import Codes, Reals
from ..core.errors import require_integer
from ..core.progress import progress
from ..core.quantized import QuantizedNetwork
from ..core.results import Cells, Result
from ..design.design import Design
from ..design.faults import BIT_KINDS, Fault, FaultKind, FaultList
from ..design.judge import Judge
from ..design.protection import Block
from ..design.sites import Site
from ..hdl.exporting import Source, as_design

MAX_FAULTS = 32
_SEARCH_SAMPLES = 512
_CANDIDATES = 256  # the worst single faults; half as many again come from across the design


@dataclass(frozen=True)
class Combination(Result):
    """Faults that act at once, with their totals as in a campaign.

    `exact` says that no set of this size fails more samples. Otherwise a worse one may exist.
    """

    faults: tuple[Fault, ...]
    changed: int
    failed: int
    score: float
    witness: int
    samples: int
    exact: bool

    def headline(self) -> str:
        doubt = "" if self.exact else "; a worse set may exist"
        listed = " ".join(map(str, self.faults))
        return f"{self.failed:,} of {self.samples:,} samples fail under {listed}{doubt}."


class Combinations(Result, list[Combination]):
    """The worst found of each size."""

    def headline(self) -> str:
        return "\n".join(map(str, self))

    def cells(self) -> Cells:
        rows = [(" ".join(map(str, x.faults)), x.changed, x.failed, x.exact) for x in self]
        return ["faults", "changed", "failed", "exact"], rows


class _Bit(NamedTuple):
    """A fault, by its site's number: quick to hash and to sort."""

    site: int
    bit: int
    kind: FaultKind


_Set = frozenset[_Bit]


def worst_faults(
    design: Source | QuantizedNetwork,
    x: Any,
    y: Any = None,
    *,
    k: int = 2,
    sites: Iterable[str] | None = None,
    tolerance: Any = None,
    task: str | None = None,
    beam: int = 4,
    seed: int = 0,
) -> Combinations:
    """The stuck bits found to fail most samples together: at most 1, 2, ..., `k` of them.

    The search grows its `beam` best sets from a campaign's worst faults, and swaps their members.
    """
    design = as_design(design)
    k, beam = require_integer("k", k, 1, MAX_FAULTS), require_integer("beam", beam, 1, 1000)
    random = np.random.default_rng(require_integer("seed", seed, 0))
    judge = Judge.of(design.network, x, y, tolerance, task)
    options = {"sites": sites, "tolerance": tolerance, "task": task}
    singles = campaign(design, x, y, **options)
    moves = [frozenset([bit]) for bit in _candidates(singles)]
    if design.protection and k > 1:
        bare = replace(design, protection="none")
        moves += _pairs(design, bare, _candidates(campaign(bare, x, y, **options)))

    shuffled = random.permutation(len(judge))
    some = np.sort(shuffled[judge.take(shuffled).first(_SEARCH_SAMPLES)])
    search, whole = _Search(design, judge.take(some), beam), _Search(design, judge, 1)
    beams, found = [[frozenset[_Bit]()]], [whole.combination(moves[0], exact=True)]
    for size in progress("searching", range(1, k + 1), unit="fault"):
        if found[-1].failed < len(judge):
            beams.append(search.grow(beams, moves))
        if size > 1:
            rivals = [] if found[-1].failed == len(judge) else beams[-1]
            rivals = [replace(found[-1], exact=False), *map(whole.combination, rivals)]
            best = max(rivals, key=lambda each: each.failed)
            found.append(replace(best, exact=best.failed == len(judge)))
    return Combinations(found)


def _candidates(result: CampaignResult) -> list[_Bit]:
    """The worst single faults first, then the worst few on each neuron, input or lane."""
    faults = result.faults
    assert isinstance(faults, FaultList)
    order = np.lexsort((-faults.bit, -result.changed, -result.failed))
    order = order[: max(np.count_nonzero(result.changed), 1)]
    owners = np.empty(len(faults), np.int64)
    for bank, places in faults.by_bank():
        owners[places] = bank.first + (faults.site[places] - bank.first) // (
            bank.size // bank.shape[0]
        )
    rest = order[_CANDIDATES:]
    _, first = np.unique(owners[rest], return_index=True)
    chosen = faults[np.concatenate([order[:_CANDIDATES], rest[np.sort(first)[: _CANDIDATES // 2]]])]
    columns = chosen.site.tolist(), chosen.bit.tolist(), [BIT_KINDS[at] for at in chosen.kind]
    return list(map(_Bit, *columns))


def _pairs(design: Design, bare: Design, harmful: list[_Bit]) -> Iterator[_Set]:
    """Protection hides a harmful fault until a second joins it: in a copy, lane or word."""
    for number, bit, kind in harmful[: _CANDIDATES // 2]:
        plain = bare.sites[number]
        site = Site(design.sites.by_key[plain.bank.key], plain.index)
        bank, first = site.bank, _Bit(site.number, bit, kind)
        if site.number - bank.first < design.outvoted(bank):
            beside = site.index[0] - 1 if site.index[0] else min(1, bank.shape[0] - 1)
            copy = design.sites.by_key.get(bank.key._replace(copy=1))
            twin = Site(copy, site.index) if copy else Site(bank, (beside, *site.index[1:]))
            yield frozenset([first, first._replace(site=twin.number)])
        elif bank.role.block is Block.MEMORIES:
            codes, word = design.parameters(bank.key)
            stored = int(word.encode(np.asarray(codes[site.index])))
            for other in range(bank.word.bits if word.protected else 0):
                second = _Bit(site.number, other, BIT_KINDS[1 - (stored >> other & 1)])
                yield frozenset([first, second])


class _Search:
    def __init__(self, design: Design, judge: Judge, beam: int) -> None:
        self._design, self._judge, self._beam = design, judge, beam
        self._reruns, self._known = Reruns(design, judge.codes), dict[_Set, tuple[int, float]]()
        self._leads = np.maximum(self._lead(judge.clean), 1)

    def grow(self, beams: list[list[_Set]], moves: list[_Set]) -> list[_Set]:
        """The best sets with one fault more than those of the last beam."""
        size = len(beams)
        sets = [old | move for move in moves if len(move) <= size for old in beams[-len(move)]]
        best = self._best(sets + beams[-1])
        leader = None
        while leader != best[0] and size > 2:
            leader = best[0]
            swaps = (leader - {out} | move for out in sorted(leader) for move in moves)
            best = self._best([*best, *(each for each in swaps if len(each) <= size)])
        return best

    def _best(self, sets: list[_Set]) -> list[_Set]:
        """Those that fail most samples, and as many that come closest to failing them all."""
        sound = [each for each in dict.fromkeys(sets) if len({b[:2] for b in each}) == len(each)]
        batch, known = self._reruns.batch, self._known
        for first in progress("trying", range(0, len(sound), batch), unit="batch"):
            self._try([each for each in sound[first : first + batch] if each not in known])
            for each in sound[first : first + batch]:
                if known[each][0] == len(self._judge):
                    return [each]
        by_failures = sorted(sound, key=known.__getitem__, reverse=True)
        by_strain = sorted(sound, key=lambda each: known[each][1], reverse=True)
        return list(dict.fromkeys(by_failures[: self._beam] + by_strain[: self._beam // 2]))

    def _try(self, sets: list[_Set]) -> None:
        """Failed samples, and strain: a smooth measure that guides the search before any fail."""
        if sets:
            outputs = self._outputs(sets)
            failed = self._judge.failures(outputs).sum(axis=1)
            strain = np.minimum(1 - self._lead(outputs) / self._leads, 1).sum(axis=1)
            self._known.update(zip(sets, zip(failed, strain, strict=True), strict=True))

    def _lead(self, outputs: Codes) -> Reals:
        """Per sample, how many codes the outputs are from failing."""
        judge, schema = self._judge, self._judge.network.schema
        if not schema.classifies:
            return (judge.slack + 1 - np.abs(outputs - judge.clean)).min(axis=-1)
        if outputs.shape[-1] == 1 or schema.multi_label:
            return (outputs * np.where(judge.clean > 0, 1.0, -1.0)).min(axis=-1)
        winners = (..., np.arange(len(judge)), schema.decide(judge.clean))
        rivals = outputs.astype(float)
        rivals[winners] = -np.inf
        # With the classes first, NumPy compares long rows and not many short ones.
        return outputs[winners] - np.moveaxis(rivals, -1, 0).copy().max(axis=0)

    def _outputs(self, sets: list[_Set]) -> Codes:
        bits = [(site, bit, BIT_KINDS.index(kind)) for each in sets for site, bit, kind in each]
        site, bit, kind = np.array(bits, np.int32).reshape(-1, 3).T
        faults = FaultList(self._design.sites, site, bit.astype(np.int8), kind.astype(np.int8))
        return self._reruns.outputs(Parts.of(faults, list(map(len, sets))))

    def _faults(self, faults: _Set) -> tuple[Fault, ...]:
        sites = self._design.sites
        return tuple(Fault(str(sites[site]), kind, bit) for site, bit, kind in sorted(faults))

    def combination(self, faults: _Set, *, exact: bool = False) -> Combination:
        judge = self._judge
        tally = judge.tally(self._outputs([faults]))
        return Combination(
            faults=self._faults(faults),
            changed=int(tally.changed[0]),
            failed=int(tally.failed[0]),
            score=judge.clean_score + float(tally.gain[0]) / len(judge),
            witness=int(tally.witness[0]),
            samples=len(judge),
            exact=exact,
        )
