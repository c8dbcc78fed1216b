from dataclasses import replace

import numpy as np
import pytest

import fthw
from fthw.core import cache
from fthw.logicsim.netlist import Driver, block_of
from fthw.targets import gate_synthesis as synthesis
from tests.logicsim.designs import design_of
from tests.networks import random_network


@pytest.mark.parametrize(
    ("scope", "block"),
    [
        ("control.sequencer", "control"),
        ("control_copy2", "control"),
        ("lane12_copy1", "lane 12"),
        ("activation_copy1.table", "table"),
        ("voter_lane0_acc", "voter"),
        ("weights0.rows", "weights 0"),
    ],
)
def test_blocks_come_from_instances(scope, block):
    assert block_of(scope) == block


@pytest.mark.parametrize("name", ["mlp", "rbf", "protected", "unrolled"])
def test_every_net_has_a_name_of_its_own_and_is_counted_once(name):
    netlist = fthw.gate_netlist(design_of(name))
    assert len(set(netlist.names)) == len(netlist)
    assert {"clock", "reset", "port", "control"} <= set(netlist.blocks)
    for net_name, scope in zip(netlist.names, netlist.scopes, strict=True):
        assert net_name.startswith(scope)
    gates, flip_flops, bits = netlist.size
    assert gates + flip_flops == (netlist.drivers > Driver.MEMORY).sum()
    assert netlist.size.area == gates + 4 * flip_flops + bits


def test_parameters_and_buffers_stay_memories_and_tables_become_gates():
    design = design_of("rbf")
    sizes, network = fthw.gate_netlist(design).block_sizes, design.network
    for at, layer in enumerate(network.layers):
        assert sizes[f"weights {at}"].stored_bits == layer.weights.size * layer.weight_word.bits
    words = [network.input_word, *(layer.output_word for layer in network.layers)]
    buffers = sum(max(size, 2) * word.bits for size, word in zip(network.sizes, words, strict=True))
    assert sizes["activation"].stored_bits == buffers
    assert sizes["table"].gates and not sizes["table"].stored_bits


def test_copies_and_voters_survive():
    netlist = fthw.gate_netlist(design_of("protected"))
    instances = np.array([scope.partition(".")[0] for scope in netlist.scopes])[netlist.flip_flops]
    for block in ("control", "lane0", "activation"):
        [count] = {(instances == block + copy).sum() for copy in ("", "_copy1", "_copy2")}
        assert count > 0
    assert netlist.block_sizes["voter"].gates > 0


def test_the_netlist_is_of_the_design_to_ship_and_is_made_once(monkeypatch, tmp_path):
    design = design_of("mlp")
    shipped = fthw.gate_netlist(design)
    fthw.export(replace(design, fault_slots=2), tmp_path)
    synthesis.netlist_of.cache_clear()
    monkeypatch.setattr(synthesis, "run_yosys", None)
    assert fthw.gate_netlist(tmp_path).names == shipped.names
    assert not any(name.startswith("fault") for name in shipped.inputs)


def test_synthesis_gives_the_same_netlist_in_an_empty_cache(monkeypatch, tmp_path):
    design = design_of("unrolled")
    before = synthesis.synthesize_shipped(design, None)
    monkeypatch.setattr(cache, "cache_folder", lambda kind: tmp_path / "my project")
    assert synthesis.synthesize_shipped(design, None) == before
    assert len(list(tmp_path.glob("*/*"))) == 1


def test_a_design_past_the_limit_is_refused_before_synthesis():
    network = random_network(0, sizes=[784, 64, 10], bits=8, radial=False)
    with pytest.raises(fthw.InputError, match="too large"):
        fthw.gate_netlist(fthw.Design(network, arch="unrolled"))
