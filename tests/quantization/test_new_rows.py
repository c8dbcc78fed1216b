"""The bound on rows that calibration never saw: in heavy tails, and in rare classes."""

from dataclasses import replace

import numpy as np
import pytest

import fthw
from fthw.core.network import Dense, Network
from fthw.quantization.calibration import Calibration
from fthw.quantization.lookalikes import Lookalikes
from fthw.quantization.losses import Loss
from fthw.quantization.search import Search
from tests.quantization.floats import (
    DRAWS,
    RELU,
    detector,
    error,
    heavy_tailed,
    mlp,
    samples,
    telemetry,
    widths,
)


@pytest.mark.parametrize("draw", DRAWS)
@pytest.mark.parametrize("seed", range(2))
def test_heavy_tails_stay_within_2_percent(seed, draw):
    network, x = heavy_tailed(seed), DRAWS[draw](np.random.default_rng(seed), (21000, 5))
    assert error(fthw.quantize(network, x[:1000]), network, x[1000:]) < 0.02


@pytest.mark.parametrize("guessed", [False, True])
def test_a_corner_that_no_given_row_is_in_does_not_saturate(guessed):
    hidden = Dense([[1, 0, 0], [0, 1, 0], [20, 20, 20]], [1, 1, -48], RELU)
    network = Network.unscaled([hidden, Dense([[1, 0, 5], [0, 1, 0]], [0, 0])], "regression")
    x, new = samples(0, 3, 1000), samples(1, 3, 20000)
    x = x[x.sum(axis=1) < 2.45]
    if guessed:
        schema = replace(network.schema, task="classification", task_guessed=True)
        network = replace(network, schema=schema)
    assert error(fthw.quantize(network, x), network, new) < 0.02


@pytest.mark.parametrize("seed", range(1, 4))
def test_an_easy_regression_stays_at_8_bits(seed):
    assert set(widths(fthw.quantize(mlp(seed), samples(seed, 6, 1000)))) == {8}


def test_lookalikes_keep_relations_levels_and_limits():
    a, b = samples(0, 2).T
    rows = np.c_[a, b, 2 * a - b, a > 0]
    free = Lookalikes(rows, np.full(4, -np.inf), np.full(4, np.inf)).draw(5000)
    assert np.allclose(free[:, 2], 2 * free[:, 0] - free[:, 1]) and set(free[:, 3]) == {0, 1}
    assert len(np.unique(free[:, 0])) > 4900 and free[:, 0].max() > 1.2
    held = Lookalikes(rows, np.full(4, -1), np.ones(4)).draw(5000)
    assert np.abs(held[:, 0]).max() < 1


def test_whole_numbers_in_a_whole_format_are_not_blamed(caplog):
    x = np.random.default_rng(0).integers(4, size=(400, 6))
    quantized = fthw.quantize(mlp(), x, formats={"input": "fxp-u2/0"})
    assert error(quantized, mlp(), x) < 0.02 and "Quantizing costs" not in caplog.text


@pytest.mark.parametrize("narrowest", [False, True])
@pytest.mark.parametrize("labelled", [False, True])
def test_a_rare_class_is_kept(labelled, narrowest):
    (x, y), (new, truth) = telemetry(0, 20000), telemetry(1, 50000)
    plain = fthw.quantize(detector(), x, bits=8)
    assert plain.score(new, truth) > 0.995 and plain.predict(new)[truth == 1].mean() < 0.97
    quantized = fthw.quantize(detector(), x, y if labelled else None, narrowest=narrowest)
    assert quantized.predict(new)[truth == 1].mean() > 0.985


def test_the_loss_weighs_classes_equally():
    exact = np.r_[np.full(96, -1.0), np.ones(4)][:, None]
    rounded, schema = exact.copy(), detector().schema
    rounded[-1] = -1
    unlabelled = Loss.between(schema, exact, rounded)
    assert (unlabelled.changed, unlabelled.percent) == pytest.approx((0.01, 12.5))
    labelled = Loss.between(schema, exact, rounded, np.r_[np.zeros(98, int), 1, 1])
    assert (labelled.accuracy_drop, labelled.percent) == pytest.approx((0.01, 25))


def test_rounding_is_fitted_to_every_class_alike():
    x, _ = telemetry(0, 30000)
    decisions = detector().predict(Calibration(detector(), x).fitted)
    assert decisions[:8].sum() == 4 and decisions.mean() == 0.5


def test_a_bound_that_is_met_but_in_doubt_gives_the_widest_words_and_says_so(caplog, monkeypatch):
    monkeypatch.setattr(Search, "_likely_error", lambda *_: 0.03)
    assert set(widths(fthw.quantize(mlp(), samples(0, 6)))) == {16}
    assert "up to 3.00% on new rows, over the bound of 2" in caplog.text
