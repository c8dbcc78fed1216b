from dataclasses import replace

import numpy as np
import pytest

import fthw
from fthw.core.numbers import percent
from fthw.core.plotting import FORMATS, figure, literal, save_figure
from fthw.quantization.losses import Loss
from fthw.reporting.charts import Axis
from fthw.reporting.heat_maps import bit_map, neuron_maps
from fthw.reporting.noise_plot import noise_charts, noise_figure
from tests.networks import random_inputs, random_network


def test_one_harmful_fault_lights_its_own_cell_even_in_a_wide_layer():
    design = fthw.Design(random_network(0, sizes=[2, 600, 2], bits=4, radial=False))
    result = fthw.campaign(design, random_inputs(design.network, 4))
    lone = (result.table()["fault"] == "L0.weight.301.1.b2:sa1").to_numpy()
    result = replace(result, failed=lone.astype(np.int32) * 2)

    def lit(drawn):
        return np.argwhere(drawn.shades > 0).tolist()

    banks = bit_map(design, result)
    assert lit(banks) == [[1, 2]] and banks.y.ticks[1] == "L0.weight"
    assert banks.runs()[1] == "M2 1h1"
    [panel] = (each for each in neuron_maps(design, result) if lit(each))
    [[row, column]], (rows, columns) = lit(panel), panel.values.shape
    assert panel.title == "L0.weight"
    assert (row, column) == (int((1 - panel.y.place(2)) * rows), int(panel.x.place(301) * columns))


def test_error_against_width_has_a_point_for_each_measurement_and_no_other():
    changed = {2: 0.2, 4: 0.0, 6: 0.001, 8: 0.0}
    losses = {bits: Loss(2.0**-bits, share, None, None) for bits, share in changed.items()}
    noise = fthw.format_noise(draws=100)
    chart = noise_charts(noise, losses)[-1]
    line = chart.lines[1]
    assert dict(zip(line.x, line.y, strict=True)) == changed
    heights = dict(zip(chart.y.ticks.values(), chart.y.place(list(chart.y.ticks)), strict=True))
    assert chart.y.place(line.y)[1:] == pytest.approx([heights[x] for x in ("0", "0.1%", "0")])
    assert heights["0"] < heights["0.1%"]

    drawn = noise_figure(noise, losses)
    drawn.draw_without_rendering()
    axes = drawn.axes[-1]
    assert axes.lines[1].get_ydata().tolist() == chart.y.place(line.y).tolist()
    assert not axes.get_legend().get_window_extent().overlaps(axes.get_window_extent())


@pytest.mark.parametrize("scale", [Axis.linear, Axis.logarithmic])
@pytest.mark.parametrize("values", [[0, 0], [1, 1], [0.97, 0.9701], [0, 1e-12, 3e9], [0.3, 64]])
def test_an_axis_holds_its_values_with_a_few_distinct_ticks(scale, values):
    axis = scale("", np.array(values, float))
    assert (np.abs(axis.place(values) - 0.5) <= 0.5 + 1e-9).all()
    assert 2 <= len({*axis.ticks.values()}) == len(axis.ticks) <= 8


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
