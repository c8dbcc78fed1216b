import itertools

import numpy as np
import pytest

import fthw
from fthw.design.faults import FaultList
from fthw.studies.vector_files import load_vectors
from tests.networks import random_inputs, random_network


def changes(design, codes, fault):
    return (fthw.run(design, codes=codes, faults=[fault]) != design.network.infer(codes)).any(1)


@pytest.mark.parametrize("seed", range(6))
def test_each_fault_is_first_exposed_where_the_set_says(seed):
    network = random_network(seed, sizes=[2, 3, 2, 2][: 3 + seed % 2], bits=3)
    design = fthw.Design(network, lanes=2, protection=["none", "weights=1 lanes=1"][seed > 3])
    x, word = random_inputs(network, 10), network.input_word
    found = fthw.select_vectors(design, x, count=4)
    assert np.array_equal(found.expected, fthw.run(design, codes=found.codes))
    shown = np.array([changes(design, found.codes, fault) for fault in found.faults])
    assert np.array_equal(found.exposed_by, np.where(shown.any(1), shown.argmax(1), -1))
    assert found.coverage == shown.any(1).mean()
    hidden = found.faults[found.exposed_by < 0]
    assert found.hidden_changing == sum(changes(design, x, fault).any() for fault in hidden)

    every_input = np.array(list(itertools.product(range(word.min, word.max + 1), repeat=2)))
    harmless = set(FaultList.exhaustive(design.sites)) - set(found.faults)
    assert len(harmless) == found.harmless > 0
    assert not any(changes(design, every_input, fault).any() for fault in harmless)


def test_a_few_made_up_vectors_expose_more_than_all_the_data(digits, digits_mlp):
    design, x = fthw.Design(digits_mlp), digits[1].x
    by_data = np.count_nonzero(fthw.campaign(design, x).changed)
    found = fthw.select_vectors(design, x, count=16)
    assert len(found) == 16
    assert np.count_nonzero(found.exposed_by >= 0) > by_data
    assert (np.diff(found.coverages) > 0).all()


def test_data_only_takes_rows_and_stops_at_the_coverage(digits, digits_mlp):
    x = digits[1].x
    found = fthw.select_vectors(digits_mlp, x, synthetic=False, coverage=0.55)
    assert found.coverages[-2] < 0.55 <= found.coverage
    assert {row.tobytes() for row in found.codes} <= {row.tobytes() for row in digits_mlp.encode(x)}


def test_a_saved_set_loads_only_for_its_own_network(tmp_path):
    network, other = (random_network(seed, sizes=[3, 4, 2], bits=8) for seed in (2, 6))
    found = fthw.select_vectors(network, random_inputs(network, 20), count=3)
    for _ in range(2):  # our own file may be replaced
        found.save(tmp_path / "set.csv")
    codes, expected = load_vectors(tmp_path / "set.csv", network)
    assert np.array_equal(codes, found.codes)
    assert np.array_equal(expected, found.expected)
    with pytest.raises(fthw.InputError):
        load_vectors(tmp_path / "set.csv", other)


def test_a_design_that_hides_every_fault_is_refused(digits, digits_mlp):
    with pytest.raises(fthw.InputError, match="protection hides"):
        fthw.select_vectors(fthw.Design(digits_mlp, protection="triple"), digits[1].x)
