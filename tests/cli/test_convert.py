from pathlib import Path

import numpy as np

import fthw
from tests.exchange.graphs import Builder, run_onnx

X = np.random.default_rng(0).normal(size=(50, 4)).astype(np.float32)


def test_there_and_back(command):
    g = Builder()
    g.save("a.onnx", g.dense(g.Relu(g.dense("x", 4, 5)), 5, 2))
    facts = command("convert", "a.onnx", "-o", "b.fthw", "--task", "regression", "--json").json
    assert (facts["sizes"], facts["task"]) == ([4, 5, 2], "regression")
    assert command("convert", "b.fthw", "-o", "c.onnx").status == 0
    assert np.allclose(run_onnx("a.onnx", X), run_onnx("c.onnx", X), atol=1e-5)
    assert not fthw.load("c.onnx").schema.classifies


def test_refusals_leave_files_alone(command):
    g = Builder()
    theirs = Path(g.save("a.onnx", g.dense("x", 4, 2))).read_bytes()
    g.save("bad.onnx", g.Sin("x"))
    assert command("convert", "bad.onnx", "-o", "b.fthw").refused("Sin")
    assert command("convert", "a.onnx", "-o", "b.json").refused(".onnx or .fthw")
    assert command("convert", "a.onnx", "-o", "a.onnx").refused("also an input")
    assert Path("a.onnx").read_bytes() == theirs
    assert sorted(path.name for path in Path().iterdir()) == ["a.onnx", "bad.onnx"]
