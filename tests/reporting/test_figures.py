from dataclasses import replace

import numpy as np
import pytest

import fthw
from fthw.core.numbers import percent
from fthw.core.plotting import FORMATS, figure, literal, save_figure
from fthw.reporting.heat_maps import bit_map, neuron_maps
from tests.networks import random_inputs, random_network


def test_one_harmful_fault_lights_its_own_cell_even_in_a_wide_layer():
    design = fthw.Design(random_network(0, sizes=[2, 600, 2], bits=4, radial=False))
    result = fthw.campaign(design, random_inputs(design.network, 4))
    lone = (result.table()["fault"] == "L0.weight.301.1.b2:sa1").to_numpy()
    result = replace(result, failed=lone.astype(np.int32) * 2)

    def lit(axes):
        [image] = axes.images
        return np.argwhere(image.get_array().filled(0) >= image.norm.vmin).tolist()

    axes = bit_map(design, result).axes[0]
    assert lit(axes) == [[1, 2]]
    assert axes.get_yticklabels()[1].get_text() == "L0.weight"
    panels = {each.get_title("left"): lit(each) for each in neuron_maps(design, result).axes[:-1]}
    assert {name: cells for name, cells in panels.items() if cells} == {"L0.weight": [[2, 100]]}


@pytest.mark.parametrize("suffix", FORMATS)
def test_a_figure_replaces_only_an_earlier_one_and_is_repeatable(tmp_path, suffix):
    ours, theirs, written = tmp_path / f"ours{suffix}", tmp_path / f"theirs{suffix}", set()
    for _ in range(2):
        with figure(2, 1) as drawn:
            drawn.subplots().set_title(literal(r"$\nonsense$"))
        save_figure(drawn, ours)
        written.add(ours.read_bytes())
    assert len(written) == 1
    theirs.write_text("mine")
    with pytest.raises(fthw.InputError, match="left as it is"):
        save_figure(drawn, theirs)
    assert theirs.read_text() == "mine"


def test_a_share_never_rounds_to_none_or_all():
    shares = [0, 1e-6, 0.004, 0.5, 0.99999, 1]
    assert list(map(percent, shares)) == ["0%", "0.0001%", "0.4%", "50.0%", ">99.9%", "100%"]
