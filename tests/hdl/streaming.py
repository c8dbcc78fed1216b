"""Runs any design's Verilog under Icarus, through the cocotbext-axi bench."""

import json
from dataclasses import dataclass

import numpy as np
from cocotb_tools.runner import get_runner

from fthw.design.emulator import emulate
from fthw.hdl.manifest import describe
from fthw.hdl.verilog import verilog
from tests.networks import random_fault_sets, random_inputs


@dataclass
class Case:
    codes: np.ndarray
    faults: tuple = ()
    idle: float = 0  # the share of cycles in which the source pauses
    back_pressure: float = 0
    reset_after: int = 0  # cycles into a first attempt, which a reset then ends
    short_frame: int = 0  # bytes of an incomplete vector to send first


@dataclass
class Seen:
    codes: np.ndarray
    cycles: list  # from the first beat in, to each vector's last beat out
    error: bool
    status: list


def follow(bench, design, plan, folder, text=None, standard="-g2005"):
    """Runs a module of cocotb tests, which reads the plan. Returns what it saw."""
    ports = describe(design)["ports"]
    inputs = [name for name in ports if ports[name]["direction"] == "input" and name != "clk"]
    plan = plan | {"inputs": inputs, "outputs": list(ports), "timeout": design.timeout}
    (folder / "plan.json").write_text(json.dumps(plan))
    (folder / "top.v").write_text(text or verilog(design))
    runner, where = get_runner("icarus"), {"hdl_toplevel": design.name, "build_dir": folder}
    options = {"build_args": [standard], "timescale": ("1ns", "1ns"), "always": True}
    runner.build(sources=[folder / "top.v"], **options, **where)
    runner.test(test_module=f"tests.hdl.{bench}", **where)
    return json.loads((folder / "seen.json").read_text())


def stream(design, cases, folder, standard="-g2005"):
    plan = {"cases": []}
    for case in cases:
        frames = [design.input_stream.to_bytes(row).hex() for row in case.codes]
        plan["cases"].append(
            {name: getattr(case, name) for name in ("idle", "back_pressure", "reset_after")}
            | {"frames": frames, "short_frame": "a5" * case.short_frame}
            | {"slots": design.slot_writes(design.masks(case.faults))}
        )
    return [
        Seen(
            design.output_stream.from_bytes(bytes.fromhex("".join(seen["frames"]))),
            seen["cycles"],
            bool(seen["error"]),
            seen["status"],
        )
        for seen in follow("axi_bench", design, plan, folder, standard=standard)
    ]


def assert_streams_like_the_emulator(design, folder, seed, standard="-g2005"):
    """Timing with no stalls, then faults of every bank under stalls and resets."""
    random, cases = np.random.default_rng(seed), [Case(random_inputs(design.network, 5, seed))]
    for number, faults in enumerate(
        random_fault_sets(design, seed) if design.fault_slots else [[]] * 4
    ):
        idle, back_pressure = random.choice([0, 0.3, 0.8], 2).tolist()
        reset_after = int(random.integers(1, 2 * design.latency + 1)) * (number % 3 == 1)
        codes = random_inputs(design.network, 3, seed + number)
        cases.append(Case(codes, faults, idle, back_pressure, reset_after))

    results = stream(design, cases, folder, standard)
    for case, seen in zip(cases, results, strict=True):
        due = emulate(design, case.codes, design.masks(case.faults))
        np.testing.assert_array_equal(seen.codes, due.codes, str(case))
        assert (seen.status, seen.error) == (due.status.tolist(), due.error), case
    cycles = results[0].cycles
    assert (cycles[0], cycles[-1] - cycles[-2]) == (design.latency, design.interval)
    return cases, results
