"""Files by their names."""

import gzip

import numpy as np
import onnx
import pytest

import fthw
from tests.quantization.floats import mlp, samples


def gzipped(path):
    packed = path.with_name(path.name + ".gz")
    packed.write_bytes(gzip.compress(path.read_bytes()))
    path.unlink()
    return packed


@pytest.mark.parametrize("name", ["m.fthw", "m.onnx", "M.ONNX"])
def test_gzipped_models_load(tmp_path, name):
    network, path, x = mlp(), tmp_path / name, samples(0, 6)
    network.save(path) if name == "m.fthw" else fthw.to_onnx(network, path)
    packed = gzipped(path)
    assert np.allclose(fthw.load(packed).forward(x), network.forward(x), atol=1e-5)
    for damaged in packed.read_bytes()[:200], gzip.compress(b"no model"):
        packed.write_bytes(damaged)
        with pytest.raises(fthw.InputError, match=f"{name}.gz.*(truncated|cannot be read)"):
            fthw.load(packed)


def test_a_gzipped_graph_finds_the_weights_beside_it(tmp_path):
    network, path, x = mlp(), tmp_path / "m.onnx", samples(0, 6)
    fthw.to_onnx(network, path)
    onnx.save(onnx.load(path), path, save_as_external_data=True, location="w", size_threshold=0)
    assert np.allclose(fthw.load(gzipped(path)).forward(x), network.forward(x), atol=1e-5)


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("my net.h5", "tf2onnx.convert --keras 'my net.h5' --output 'my net.onnx'"),
        ("m.keras", "tf2onnx.convert --keras m.keras --output m.onnx"),
        ("m.tflite", "tf2onnx.convert --tflite m.tflite --output m.onnx"),
        ("m.pkl.gz", "from_sklearn"),
        ("absent.onnx.gz", "there is no model file absent.onnx.gz"),
    ],
)
def test_other_files_get_the_way_to_convert_them(command, name, words):
    assert command("convert", name, "-o", "m.fthw").refused(words)
