import json

import numpy as np
import pytest
import safetensors
import safetensors.numpy

import fthw
from fthw.core.saving import model_bytes
from tests.networks import random_inputs, random_network


@pytest.mark.parametrize("seed", range(12))
def test_a_model_comes_back_whole(seed, tmp_path):
    network = random_network(seed)
    network.save(tmp_path / "q.fthw")
    loaded, x = fthw.load(tmp_path / "q.fthw"), random_inputs(network, 20)
    np.testing.assert_array_equal(loaded.forward(x), network.forward(x))
    np.testing.assert_array_equal(loaded.source.forward(x), network.source.forward(x))
    assert model_bytes(loaded) == model_bytes(network)


def test_a_file_cut_or_altered_anywhere_is_refused(tmp_path):
    whole, path = model_bytes(random_network(0)), tmp_path / "q.fthw"
    altered = [whole[:-9] + b"\x55" + whole[-8:], whole.replace(b'low\\": 0', b'low\\": 1')]
    for content in [*(whole[:end] for end in (0, 5, 40, len(whole) // 2, -1)), *altered]:
        assert content != whole
        path.write_bytes(content)
        with pytest.raises(fthw.InputError, match="truncated"):
            fthw.load(path)


def test_a_newer_file_is_refused(tmp_path):
    header = {"fthw": json.dumps({"version": 3})}
    safetensors.numpy.save_file({"a": np.zeros(1)}, tmp_path / "q.fthw", header)
    with pytest.raises(fthw.InputError, match="version 3, newer"):
        fthw.load(tmp_path / "q.fthw")


def test_saving_replaces_a_model_and_nothing_else(tmp_path):
    random_network(0).save(tmp_path / "q.fthw")
    random_network(1).save(tmp_path / "q.fthw")
    assert fthw.load(tmp_path / "q.fthw").sizes == random_network(1).sizes
    (tmp_path / "data.csv").write_text("1,2\n")
    with pytest.raises(fthw.InputError, match="not an fthw model"):
        random_network(0).save(tmp_path / "data.csv")
    assert (tmp_path / "data.csv").read_text() == "1,2\n"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["data.csv", "q.fthw"]
