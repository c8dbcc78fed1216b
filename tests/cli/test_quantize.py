from pathlib import Path

import numpy as np
import pytest

import fthw
from fthw.core.saving import model_bytes
from fthw.design.unrolling import signed_digits
from tests.quantization.floats import mlp, samples, widths

DIGITS = ("quantize", "float.fthw", "--data", "digits", "-o", "my project/q.fthw")


@pytest.fixture
def quantize(command, digits_mlp):
    digits_mlp.source.save("float.fthw")
    return lambda *options: command(*DIGITS, *options)


def test_it_calibrates_on_the_training_rows_and_reports_the_held_out(quantize, digits, digits_mlp):
    facts, (_, test) = quantize("--json").json, digits
    assert Path(facts["model"]).read_bytes() == model_bytes(digits_mlp)
    assert (facts["rows"], facts["samples"]) == ("held-out rows", 540)
    assert facts["accuracy"] == digits_mlp.score(test.x, test.y)
    assert facts["float_accuracy"] == digits_mlp.source.score(test.x, test.y)
    assert "On 1,257 training rows: accuracy" in quantize().out


def test_too_few_bits_are_obeyed_with_a_warning(quantize):
    done = quantize("--bits", 2)
    assert done.status == 0 and "points of balanced accuracy, over the bound of 0.5" in done.err
    assert widths(fthw.load(DIGITS[-1])) == [2] * 4


def test_formats_and_rounding_reach_the_model(quantize):
    options = ["--format", "Q3.4", "--format", "input=fxp-u5/4", "--format", "L0.neuron=6"]
    assert quantize(*options, "--rounding", "floor").status == 0
    network = fthw.load(DIGITS[-1])
    assert widths(network) == [5, 7, 6, 7] and (network.weight_frac(1) == 4).all()
    assert network.input_rounding == network.layers[0].activation.rounding == "floor"


def test_fine_tuning_with_one_digit(quantize):
    facts = quantize("--digits", 1, "--weight-bits", 4, "--finetune", "--json").json
    assert facts["accuracy"] > facts["float_accuracy"] - 0.01
    assert all(signed_digits(layer.weights).max() == 1 for layer in fthw.load(DIGITS[-1]).layers)


def test_the_narrowest_widths_hold_on_held_out_rows(quantize):
    facts = quantize("--narrowest", "--max-loss", 1, "--json").json
    assert facts["bits"]["L0.weight"] <= 5 and facts["accuracy_drop"] <= 0.01


def test_data_without_labels_is_enough(command):
    mlp().save("float.fthw")
    np.save("x.npy", samples(0, 6))
    facts = command("quantize", "float.fthw", "--data", "x.npy", "-o", "q.fthw", "--json").json
    assert 0 < facts["error"] < 0.02 and "mse" not in facts


def test_the_ftl_margin_is_reported(command, digits):
    train = digits[0].take(slice(100))
    fthw.train(train, hidden=[48], objective="ftl:n_tm=2,loss=hinge").save("ftl.fthw")
    np.savez("rows.npz", x=train.x, y=train.y)
    arguments = ["quantize", "ftl.fthw", "--data", "rows.npz", "-o", "q.fthw"]
    assert command(*arguments, "--json").json["margin"]["holds"]
    assert "the margin of 2 holds for 100.00%" in command(*arguments).out


@pytest.mark.parametrize(
    ("options", "word"),
    [
        (["--bits", 17], "2 to 16"),
        (["--format", "s8"], "not a format"),
        (["--format", "L5.weight=8"], "L5.weight"),
        (["--format", "Q3.5", "--format", "Q2.6"], "two formats"),
        (["--max-loss", -1], "above 0"),
        (["-o", "float.fthw"], "also an input"),
        (["-o", "notes.txt"], "left as it is"),
    ],
)
def test_bad_options_write_nothing(quantize, options, word):
    Path("notes.txt").write_text("mine")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert quantize(*options).refused(word)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before
