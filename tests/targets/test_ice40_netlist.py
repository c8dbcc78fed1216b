import numpy as np
import pytest

import fthw
from fthw.design.emulator import emulate
from fthw.targets.base import Job
from fthw.targets.registry import open_target
from tests.networks import random_fault_sets, random_inputs, random_network


def check(design, samples):
    """Returns the netlist."""
    codes = random_inputs(design.network, samples)
    jobs = [Job(codes, design.masks(faults)) for faults in random_fault_sets(design, several=1)]
    with open_target("netlist", design) as target:
        for job, outputs in zip(jobs, target.run(jobs), strict=True):
            np.testing.assert_equal(outputs, emulate(design, *job))
        return target.verilog


def test_dsps_and_block_ram_give_the_integers():
    network = random_network(3, sizes=[20, 6, 2], bits=8, radial=False)
    netlist = check(fthw.Design(network, lanes=2, fault_slots=1), samples=1)
    assert "SB_MAC16 #(" in netlist.rpartition("module fthw_top")[2]
    assert "SB_RAM40_4K #(" in netlist.rpartition("module fthw_top")[2]


@pytest.mark.slow
@pytest.mark.parametrize("options", [{}, {"protection": "all"}, {"arch": "unrolled"}], ids=str)
@pytest.mark.parametrize("seed", range(3))
def test_random_designs(seed, options):
    check(
        fthw.Design(random_network(seed, radial=seed == 1, sizes=[4, 3, 2]), **options), samples=2
    )


@pytest.mark.slow
def test_it_is_the_folders_verilog_that_is_synthesized(command, digits_mlp):
    source = fthw.export(fthw.Design(digits_mlp, fault_slots=0), "out")
    verify = ["verify", "out", "--data", "digits", "--samples", 2, "--on", "netlist", "--json"]
    assert command(*verify).status == 0
    source.write_text(source.read_text().replace(" * ", " + "))
    assert command(*verify).json["mismatches"] == 2


@pytest.mark.parametrize("loadable", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_weights_that_fill_part_of_a_block_rams_width_keep_their_values(loadable):
    network = random_network(1, sizes=[40, 12], bits=4, task="classification")
    design = fthw.Design(network, lanes=3, fault_slots=0, loadable=loadable)
    codes = random_inputs(network, 2)
    np.testing.assert_equal(fthw.run(design, codes=codes, on="netlist"), network.infer(codes))
