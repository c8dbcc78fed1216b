"""What training for lanes does to the hardware's faults, and how the model carries its lanes."""

import numpy as np
import pytest

import fthw
from fthw.design.trained_lanes import mismatch, trained_lanes
from tests.detector import readings


def trained(data, objective, **options):
    return fthw.quantize(fthw.train(data, objective=objective, **options), data.x, bits=8)


def lane_campaign(network, data, lanes=4):
    design = fthw.Design(network, lanes=lanes, protection="outputs")
    return fthw.campaign(design, data.x, data.y, sites=["lane"])


@pytest.fixture(scope="module")
def tolerant(digits):
    return trained(digits[0], "lane-faults:lanes=5", hidden=40, steps=1500)


def test_digits_survive_the_worst_lane_fault_and_the_proof_holds(digits, digits_mlp, tolerant):
    _, test = digits
    result, plain = lane_campaign(tolerant, test, 5), lane_campaign(digits_mlp, test, 5)
    proof = fthw.certify(tolerant, test.x, test.y, lanes=5)
    assert result.score.min() > 0.93 > proof.share > 0.85 > 0.5 > plain.score.min()
    sure = test.take(np.flatnonzero(proof.proven))
    assert lane_campaign(tolerant, sure, 5).score.min() == 1
    assert lane_campaign(tolerant, sure, 10).score.min() == 1  # a part of a lane's neurons
    assert lane_campaign(tolerant, sure, 4).score.min() < 1


def test_two_hidden_layers_are_proven_too(digits):
    train, test = digits
    network = trained(train, "lane-faults+weight-decay:strength=1e-5", hidden=[32, 32], steps=1000)
    proof = fthw.certify(network, test.x, test.y, lanes=4)
    assert proof.share > 0.7 and not proof.exact
    assert lane_campaign(network, test.take(np.flatnonzero(proof.proven))).score.min() == 1


def test_a_detector_keeps_its_rare_class():
    train, test = fthw.Dataset(*readings(3000)), fthw.Dataset(*readings(2000, seed=1))
    network = trained(train, "lane-faults", hidden=[32, 32], steps=1500)
    proof = fthw.certify(network, test.x, test.y, lanes=4)
    assert min(proof.class_shares.values()) > 0.7


@pytest.mark.parametrize("kind", ["mlp", "rbf"])
def test_a_regression_errs_far_less_under_its_worst_lane_fault(kind):
    train, test = fthw.load_data("sinc").split()
    plain, tolerant = (
        lane_campaign(trained(train, objective, kind=kind, steps=800), test, 8)
        for objective in ("plain", "lane-faults:lanes=8")
    )
    assert tolerant.score.max() < plain.score.max() / 5
    assert tolerant.clean_score < 2 * plain.clean_score


def test_fine_tuning_keeps_the_lanes_or_records_others(digits, tolerant, tmp_path):
    train, _ = digits

    def lanes_after(*y, **options):
        fthw.finetune(tolerant, train.x, *y, steps=2, **options).save(tmp_path / "m.fthw")
        return trained_lanes(fthw.load(tmp_path / "m.fthw"))

    assert lanes_after() == lanes_after(train.y) == 5
    assert lanes_after(train.y, objective="lane-faults:lanes=8") == 8
    assert lanes_after(train.y, objective="plain") is None


def test_a_refit_cannot_move_the_nodes():
    train, _ = fthw.load_data("sinc").split()
    with pytest.raises(fthw.InputError, match="a refit keeps"):
        fthw.refit(fthw.train(train, kind="rbf"), train.x, objective="lane-faults")


@pytest.mark.parametrize(
    ("options", "fits"),
    [
        ({"lanes": 10, "protection": "outputs"}, True),
        ({"lanes": 41, "protection": "outputs"}, True),  # a neuron on each
        ({"lanes": 2, "protection": "checksum"}, True),
        ({"lanes": 2, "protection": "triple"}, True),
        ({"arch": "unrolled"}, True),
        ({"lanes": 8, "protection": "outputs"}, False),
        ({"lanes": 5, "protection": "detect"}, False),
    ],
)
def test_which_designs_fit(tolerant, options, fits):
    assert (mismatch(fthw.Design(tolerant, **options), 5) is None) == fits


def test_export_takes_the_lanes_and_says_a_mismatch(tolerant, command):
    tolerant.save("q.fthw")
    done = command("export", "q.fthw", "-o", "right")
    assert "5 lane(s), protection: outputs" in done.out and not done.err
    done = command("export", "q.fthw", "-o", "wrong", "--lanes", 2)
    assert done.status == 0 and "one of 5 lanes, but this design has 2" in done.err

    certify = ("--data", "digits", "--lanes", 5, "--require", 0.8)
    assert "under any one faulty lane of 5" in command("certify", "right", *certify).out
    assert command("certify", "wrong", *certify).refused("for 5 lanes", "wrong has 2")


def test_compare_gives_every_objective_the_trained_hardware(digits):
    objectives, options = ["plain", "lane-faults:lanes=8"], {"seeds": 1, "trials": 40, "steps": 500}
    result = fthw.compare(digits[0], objectives, faults={"lane-bits": [1]}, **options)
    plain, tolerant = result.entries
    assert result.hardware == {"lanes": 8, "protection": "outputs"}
    assert tolerant.errors["lane-bits"] < plain.errors["lane-bits"] / 1.5
    assert tolerant.lane_certified > 0.7 > 0.1 > plain.lane_certified
