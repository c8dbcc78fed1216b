"""Estimates `failure_sum` from a sample of the faults, to a margin of error.

A few faults do most of the harm, so a plain random sample would mostly miss it. Faults are drawn
from strata of like faults instead, by the root of their size: the small strata, which hold the
harmful ones, are soon used up, and the large ones are not left to a handful of draws.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from ..core.arrays import Codes
from ..core.progress import log
from .injector import Counts
from .results import Sampling

_FIRST_DRAW = 16  # from each stratum
_LEAST_FREEDOM = 30


def sample(
    strata: Codes,
    count: Callable[[Codes], Counts],
    samples: int,
    margin: float,
    seed: int,
    transient: NDArray[np.bool_] | None = None,
) -> tuple[Counts, Sampling]:
    """Draw more and more faults, until the 95% interval is within `margin` of the estimate."""
    strata = np.unique(strata, return_inverse=True)[1]
    sizes = np.bincount(strata)
    turn, random = np.empty(len(strata), np.int64), np.random.default_rng(seed)
    for members in np.split(np.argsort(strata, kind="stable"), np.cumsum(sizes)[:-1]):
        turn[members] = random.permutation(len(members))

    rounds: list[Codes] = []
    parts: list[Counts] = []
    shares = np.sqrt(np.maximum(sizes, np.median(sizes)) / sizes.max())
    taken, most = np.zeros_like(sizes), _FIRST_DRAW
    while True:
        wanted = np.minimum(np.maximum(np.ceil(most * shares), _FIRST_DRAW), sizes).astype(np.int64)
        rounds.append(np.flatnonzero((turn >= taken[strata]) & (turn < wanted[strata])))
        parts.append(count(rounds[-1]))
        taken, places = wanted, np.concatenate(rounds)
        harm = np.concatenate([part.tally.failed for part in parts], dtype=np.int64)
        if transient is not None:  # these are no part of `failure_sum`
            harm[transient[places]] = 0
        estimate, below, above, freedom = _estimate(harm, strata[places], sizes, taken)
        if len(places) == len(strata) or (freedom >= _LEAST_FREEDOM and above <= margin * estimate):
            break
        tried = f"{len(places):,}"
        log.info("After %s faults, failure_sum is about %.4g.", tried, estimate / samples)
        most = most * 3 // 2

    order = np.argsort(places)
    counts = Counts.of([column[order] for column in Counts.joined(parts).arrays])
    known = int(harm.sum())  # what the faults tried do is a floor, and all if none are left
    ends = (max(estimate - below, known), estimate + above) if above else (known, known)
    interval = ends[0] / samples, ends[1] / samples
    weight = (sizes / taken)[strata[places[order]]]
    return counts, Sampling(len(strata), places[order], weight, interval, margin, seed)


def _estimate(harm: Codes, strata: Codes, sizes: Codes, taken: Codes) -> tuple[float, ...]:
    """The estimated sum, its interval's reach below and above, and how well those are known."""
    mean = np.bincount(strata, harm) / taken
    spread = sizes * (sizes - taken) / (taken * np.maximum(taken - 1, 1))
    shares = spread[strata] * (harm - mean[strata]) ** 2  # each fault's part in the sum's variance
    if not (variance := shares.sum()):
        return float(sizes @ mean), 0.0, 0.0, 0.0
    # Where a few faults make up most of the variance, it is itself uncertain, and t widens for it.
    freedom = 2 * variance**2 / (shares**2).sum()
    # A sample that misses the worst faults looks both low and sure. So the upper end counts each
    # stratum's worst fault once more, or one that fails a sample where none was seen to.
    worst = np.zeros(len(sizes), np.int64)
    np.maximum.at(worst, strata, harm)
    unseen = spread @ np.maximum(worst - mean, 1) ** 2
    reaches = stdtrit(freedom, 0.975) * np.sqrt([variance, variance + unseen])
    return float(sizes @ mean), *reaches.tolist(), float(freedom)
