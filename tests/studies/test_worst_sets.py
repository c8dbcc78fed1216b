import itertools

import numpy as np
import pytest

import fthw
from fthw.design.judge import Judge
from tests.networks import random_inputs, random_network


def failures(design, x, faults):
    return Judge.of(design.network, x).failures(fthw.run(design, x, faults=faults))


@pytest.mark.parametrize("seed", range(4))
def test_the_worst_pair_is_the_one_that_trying_every_pair_finds(seed):
    task = ["classification", "regression"][seed % 2]
    design = fthw.Design(random_network(seed, sizes=[3, 3, 2], bits=4, task=task, radial=False))
    x = random_inputs(design.network, 100)
    singles = fthw.campaign(design, x, sites=["weight"])
    excited = [
        singles.faults[at] for at in np.flatnonzero(singles.table()["outcome"] != "never excited")
    ]
    most = max(failures(design, x, pair).sum() for pair in itertools.combinations(excited, 2))
    one, two = fthw.worst_faults(design, x, k=2, sites=["weight"])
    assert (one.failed, one.exact) == (singles.failed.max(), True)
    assert two.failed == most > 0


def test_each_set_does_what_it_says_on_all_the_samples(digits, digits_mlp):
    train, _ = digits
    design = fthw.Design(digits_mlp)
    found = fthw.worst_faults(design, train.x, train.y, k=3, sites=["weight"], beam=1)
    assert found[0].failed < found[1].failed < found[2].failed
    for k, each in enumerate(found, 1):
        failed, outputs = (
            failures(design, train.x, each.faults),
            fthw.run(design, train.x, faults=each.faults),
        )
        assert len(each.faults) == k
        assert all(".weight." in fault.site for fault in each.faults)
        assert (each.failed, each.witness) == (failed.sum(), failed.argmax())
        assert each.score == pytest.approx(np.mean(outputs.argmax(axis=1) == train.y))
        assert each.exact == (k == 1)


@pytest.mark.parametrize("protection", ["weights", "triple"])
def test_it_finds_the_pairs_that_defeat_protection(digits, digits_mlp, protection):
    design, x = fthw.Design(digits_mlp, protection=protection), digits[1].x[:60]
    one, two = fthw.worst_faults(design, x, k=2, sites=["weight"], beam=1)
    assert one.changed == 0
    assert two.failed == failures(design, x, two.faults).sum() > 0


def test_no_more_faults_are_added_once_every_sample_fails(digits, digits_mlp):
    *_, last = fthw.worst_faults(digits_mlp, digits[1].x[:30], k=6)
    assert (last.failed, last.exact) == (30, True)
    assert len(last.faults) < 6


@pytest.mark.parametrize("k", [0, 33, 1.5])
def test_k_out_of_range_is_refused(digits, digits_mlp, k):
    with pytest.raises(fthw.InputError, match="k must be"):
        fthw.worst_faults(digits_mlp, digits[1].x, k=k)
