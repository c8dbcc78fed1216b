import numpy as np
import pytest

import fthw
from fthw.campaigns.injector import Counts
from fthw.campaigns.sampling import sample


@pytest.fixture(scope="module")
def job(digits, digits_mlp):
    return fthw.Design(digits_mlp), digits[1].x, digits[1].y


@pytest.fixture(scope="module")
def exhaustive(job):
    return fthw.campaign(*job)


def looked_up(failed):
    """Counts from a finished campaign, so that hundreds of seeds take a second."""

    def count(places):
        counts = Counts.empty(len(places), 1, 0)
        counts.tally.failed[:] = failed[places]
        return counts

    return count


def test_a_sample_has_the_exhaustive_rows_and_keeps_its_margin(job, exhaustive):
    result = fthw.campaign(*job, margin=0.05, seed=1)
    places, (low, high) = result.sampling.places, result.interval
    assert len(result) < len(exhaustive) / 3 and result.sampling.population == len(exhaustive)
    assert result.table().drop("weight").equals(exhaustive.table(places))
    assert 0.95 <= low / result.failure_sum < 1 < high / result.failure_sum <= 1.05
    assert result.summary()["faults"].equals(exhaustive.summary()["faults"])
    assert fthw.campaign(*job, margin=0.05, seed=1, workers=1).interval == (low, high)
    assert fthw.campaign(*job, margin=0.05, seed=2).interval != (low, high)


@pytest.mark.parametrize("margin", [0.2, 0.04])
def test_intervals_cover_the_exhaustive_sum_about_95_times_in_100(exhaustive, margin):
    strata, count = exhaustive.catalogue.strata(), looked_up(exhaustive.failed)
    draws = [sample(strata, count, exhaustive.samples, margin, seed)[1] for seed in range(400)]
    covered = [draw.interval[0] <= exhaustive.failure_sum <= draw.interval[1] for draw in draws]
    assert 0.92 <= np.mean(covered) <= 0.985


def test_intervals_leave_room_for_rare_harm_in_large_strata():
    """As in a wide layer, where one weight fault in thousands tips a sample that is near a tie."""
    random = np.random.default_rng(0)
    strata = np.arange(16).repeat([20_000] * 8 + [400] * 8)
    failed = np.where(strata < 8, random.random(len(strata)) < 1e-3, random.poisson(1, len(strata)))
    count = looked_up(failed)
    highs = [sample(strata, count, 1, 0.2, seed)[1].interval[1] for seed in range(40)]
    assert np.mean(np.less(highs, failed.sum())) <= 0.05


@pytest.mark.parametrize("harmful", [0, 3])
def test_rare_harm_is_not_taken_for_none(harmful):
    failed = np.zeros(5000, np.int32)
    failed[:harmful] = 10
    _, sampling = sample(np.zeros(5000, np.int64), looked_up(failed), 10, 0.5, 0)
    assert sampling.interval == (harmful, harmful)
