import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import fthw
from fthw.campaigns.levels import unpack
from fthw.campaigns.running import open_injector
from fthw.design.emulator import emulate
from fthw.design.image import AddressMap, loaded_with
from fthw.hdl.verilog import verilog
from fthw.targets.base import Job
from fthw.targets.registry import open_target
from tests.board import SimulatedBoard
from tests.hdl.streaming import follow
from tests.networks import (
    random_fault_sets,
    random_inputs,
    random_network,
    random_protection,
    retrained,
)

PROTECTIONS = ["none", "detect", "checksum control activation", "triple", "outputs weights biases"]


def small(protection="none", seed=3, **options):
    network = random_network(seed, sizes=[3, 5, 2], bits=6, radial=protection == "detect")
    return fthw.Design(network, lanes=3, protection=protection, loadable=True, **options)


def reloaded(design, seed=0):
    return loaded_with(design, retrained(design.network, seed))


@pytest.mark.parametrize(("seed", "protection"), list(enumerate(PROTECTIONS)))
def test_no_result_comes_of_half_a_load_under_a_stalling_master(seed, protection, tmp_path):
    design, blank = small(protection, fault_slots=0), seed % 2
    new, codes = reloaded(design), random_inputs(design.network, 8)
    addresses, text = AddressMap(design), verilog(design)
    if blank:  # tables are constants, and keep theirs
        text, count = re.subn(r"(?m)^ *column\d+\[\d+\] = .*\n", "", text)
        text = re.sub(r"(reg  .*\w) = \d+'d\d+", r"\1", text)
        assert count >= len(addresses.words) / 3
    plan = {
        "frames": [design.input_stream.to_bytes(row).hex() for row in codes],
        "old": list(addresses.words.items()),
        "new": list(AddressMap(new).words.items()),
        "absent": [8, max(addresses.words) + 4],
        "identity": addresses.identity,
        "blank": blank,
        "stop_after": 2 * design.interval + seed,
    }
    seen = {
        name: design.output_stream.from_bytes(bytes.fromhex("".join(frames)))
        for name, frames in follow("load_bench", design, plan, tmp_path, text).items()
    }
    before, after = design.network.infer(codes), new.network.infer(codes)
    np.testing.assert_array_equal(seen["read back meanwhile"], before)
    np.testing.assert_array_equal(seen["loaded"], after)
    assert any(
        np.array_equal(seen["changed meanwhile"], np.r_[after[:turn], before[turn:]])
        for turn in range(1, len(codes))
    )
    assert (before != after).any(axis=1).all()


@pytest.mark.parametrize(
    "seed", [*range(3), *(pytest.param(n, marks=pytest.mark.slow) for n in range(3, 40))]
)
def test_any_weights_in_any_protection_equal_the_emulator_under_faults(seed):
    network, lanes = random_network(seed, radial=seed % 4 == 1 or None), 1 + seed * 3 % 5
    protection = random_protection(seed, network, lanes)
    design = fthw.Design(network, lanes=lanes, protection=protection, loadable=True)
    design = reloaded(design, seed)
    sets = random_fault_sets(design, seed)
    jobs = [Job(random_inputs(network, 2, seed), design.masks(faults)) for faults in sets]
    with open_target("cocotb", design) as target:
        np.testing.assert_equal(target.run(jobs), [emulate(design, *job) for job in jobs])
    assert max(AddressMap(design).words) >> design.port_address_bits - 1 == 1


@pytest.fixture
def packed(command):
    design = small("detect")
    fthw.export(design, "out")
    Path("new.bin").write_bytes(AddressMap(new := reloaded(design)).image())
    np.save("x.npy", x := random_inputs(design.network, 4))
    return design, new.network, x


@pytest.mark.parametrize("target", ["emulator", "amaranth", "cocotb", "verilator", "gates"])
def test_every_target_takes_weights(packed, command, target):
    design, new, x = packed
    done = command(
        "run", "out", "--data", "x.npy", "--weights", "new.bin", "--on", target, "--json"
    )
    assert done.json["codes"] == new.infer(x).tolist() != design.network.infer(x).tolist()


def test_a_board_takes_weights_and_then_its_own_again(packed, tmp_path):
    design, new, x = packed
    with SimulatedBoard(design, tmp_path) as board:
        link = {"on": "serial", "port": board.port, "baud": board.baud, "timeout": 20}
        np.testing.assert_equal(fthw.run("out", x, weights="new.bin", **link), new.infer(x))
        np.testing.assert_equal(fthw.run("out", x, **link), design.network.infer(x))


def test_checks_and_campaigns_are_of_the_loaded_weights(packed, command):
    design, new, x = packed
    assert command("verify", "out", "--data", "x.npy", "--weights", "new.bin").status == 0
    found = command("faults", "out", "--data", "x.npy", "--weights", "new.bin", "--json")
    due = fthw.campaign(replace(design, network=new), x).failure_sum
    assert (found.status, found.json["failure_sum"]) == (0, due)
    assert due != fthw.campaign(design, x).failure_sum
    worker = unpack(open_injector("out", x, weights="new.bin", on="cocotb").pack())
    assert verilog(worker.design) == verilog(design) and worker.design.preloaded


def test_a_wrong_image_is_refused(packed, command):
    design, *_ = packed
    image, firmware = Path("new.bin").read_bytes(), 4 * len(AddressMap(design).words) + 12
    for content, cause in {
        image[:40] + bytes([image[40] ^ 4]) + image[41:]: "damaged",
        image[:-9]: "truncated",
        image[:firmware]: "part for firmware",
        b"": "not an image",
        AddressMap(small("detect", seed=4)).image(): "another design",
    }.items():
        Path("bad.bin").write_bytes(content)
        assert command("run", "out", "--data", "x.npy", "--weights", "bad.bin").refused(cause)
    fthw.export(replace(design, loadable=False), "fixed")
    assert command("run", "fixed", "--data", "x.npy", "--weights", "new.bin").refused("--loadable")
    assert command(
        "export", "out/model.fthw", "-o", "u", "--loadable", "--arch", "unrolled"
    ).refused("folded")
    with pytest.raises(fthw.InputError, match=r"hardware"):
        loaded_with(design, small("detect", seed=4).network)
