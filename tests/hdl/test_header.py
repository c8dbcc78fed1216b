import ctypes
import subprocess
from dataclasses import replace

import numpy as np
import pytest

import fthw
from fthw.core.schema import Scaling
from fthw.hdl.header import header
from tests.detector import detector, readings
from tests.firmware import Compiled, compile_c
from tests.networks import random_codes, random_network

HOSTILE = ('a"b\\', "*/ #error\n{{ 7*7 }}", "??/ é1 %s\t")


def compiled(network, tmp_path):
    return Compiled(header(fthw.Design(network)), tmp_path / "header.so")


def controller(rounding, *, clamped=False):
    """Feature 0 has a step of a power of two, so that it can tie exactly."""
    network = random_network(1, sizes=[3, 4, 2], bits=8, task="regression")
    inputs = Scaling(np.array([2048.0, 1999.7, -3.3]), np.array([64, 517.31, -7e2]))
    outputs = Scaling(np.array([0.1, -3e3]), np.array([1 / 3, 7.7e-3]))
    schema = replace(network.schema, inputs=inputs, outputs=outputs)
    limits = np.array([[-5.1, -np.inf, -1], [9, 1.3, np.inf]]) if clamped else None
    source = replace(network.source, schema=schema, input_limits=limits)
    frac = np.array([3, 6, 4])
    return replace(network, schema=schema, source=source, input_frac=frac, input_rounding=rounding)


@pytest.mark.parametrize(
    ("rounding", "clamped"),
    [("nearest_posinf", False), ("around", False), ("floor", False), ("nearest_posinf", True)],
)
def test_encoding_equals_pythons(rounding, clamped, tmp_path):
    network, random = controller(rounding, clamped=clamped), np.random.default_rng(0)
    counts = np.tile(np.arange(4096.0)[:, None], 3)
    edges = network.schema.inputs.undo(np.arange(-600, 600)[:, None] / 2 / 2.0**network.input_frac)
    beside = [np.nextafter(edges, side) for side in (-np.inf, np.inf)]
    floats = random.normal(size=(3000, 3)) * 10 ** random.uniform(-3, 6, (3000, 3))
    x = np.vstack([counts, edges, *beside, floats, [[1.7e308, -1.7e308, 5e-324]]])
    codes = compiled(network, tmp_path).convert("encode", x, np.float64, np.int32)
    np.testing.assert_array_equal(codes, network.encode(x))
    assert len(np.unique(codes)) > 100


def test_values_that_python_refuses_are_told_apart_and_stay_in_the_word(tmp_path):
    network = controller("nearest_posinf")
    c, word = compiled(network, tmp_path), network.input_word
    x = np.array([[np.nan, np.inf, np.inf], [0, -np.inf, 0], [0, 1.7e308, 0]])
    assert c.answers("is_finite", x, np.float64) == [0, 0, 1]
    codes = c.convert("encode", x, np.float64, np.int32)
    assert codes[0].tolist() == [word.min, word.max, word.min]  # the last scale is negative


def test_decoding_equals_pythons_to_the_last_bit(tmp_path):
    network = controller("floor")
    codes = random_codes(np.random.default_rng(0), network.output_word, (2000, 2))
    c = compiled(network, tmp_path)
    values = c.convert("decode", codes, np.int64, np.float64)
    np.testing.assert_array_equal(values, network.decode(codes))

    beats = np.ravel(fthw.Design(network).output_stream.pack(codes)).tolist()
    output_code = c.function("output_code", ctypes.c_int64)
    found = [output_code(ctypes.c_uint64(beat | 1 << 60)) for beat in beats]
    assert found == codes.ravel().tolist()


@pytest.mark.parametrize("outputs", [1, 4])
def test_decisions_equal_pythons_with_ties(outputs, tmp_path):
    network = random_network(0, sizes=[2, outputs], task="classification")
    codes = np.random.default_rng(0).integers(-1, 2, (300, outputs)) << 40
    decisions = compiled(network, tmp_path).answers("decide", codes, np.int64)
    assert decisions == network.schema.decide(codes).tolist()


def test_a_multi_label_model_gives_every_label(tmp_path):
    network = random_network(0, sizes=[2, 3], task="multi-label")
    codes = np.random.default_rng(0).integers(-1, 2, (50, 3))
    labels = compiled(network, tmp_path).convert("decide_labels", codes, np.int64, np.intc)
    np.testing.assert_array_equal(labels, network.schema.decide(codes))


def test_a_detector_raises_its_alarms_through_c(tmp_path):
    network, (x, y) = detector(), readings(500, seed=1)
    c = compiled(network, tmp_path)
    outputs = network.infer(c.convert("encode", x, np.float64, np.int32).astype(np.int64))
    name = c.function("class_name", ctypes.c_char_p)
    assert [name(each).decode() for each in c.answers("decide", outputs, np.int64)] == y.tolist()
    assert name(2) == name(-1) == b""


@pytest.mark.parametrize(
    "compiler",
    [("gcc", "-x", "c", "-std=c99"), *(("g++", "-x", "c++", f"-std=c++{n}") for n in (11, 20))],
    ids=lambda words: words[-1],
)
def test_two_exports_share_a_program_and_names_stay_text(compiler, tmp_path):
    first = random_network(0, sizes=[3, 3], task="classification")
    first = replace(first, schema=replace(first.schema, classes=HOSTILE, features=HOSTILE[::-1]))
    for name, network in (("pump", first), ("Pump", controller("around", clamped=True))):
        fthw.export(fthw.Design(network, name=name), tmp_path / f"{name[0].isupper()}")
    source = """
        #include <stdio.h>
        #include "False/pump.h"
        #include "True/Pump.h"
        #include "False/pump.h"
        int main(void) {
            for (int i = 0; i < pump_CLASSES; i++)
                printf("%s|%s|", pump_class_name(i), pump_input_name(2 - i));
            return Pump_OUTPUTS - 2;
        }
    """
    compile_c(source, tmp_path / "program", f"-I{tmp_path}", compiler=compiler)
    printed = subprocess.check_output([tmp_path / "program"]).decode()
    assert printed == "".join(f"{name}|{name}|" for name in HOSTILE)
