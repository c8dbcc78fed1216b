"""The real host code against the real top level, through a pseudo-terminal."""

import dataclasses
import os
import sys

import numpy as np
import pytest

import fthw
from fthw.design.emulator import emulate
from fthw.hdl import frames
from fthw.hdl.verilog import verilog
from fthw.targets.base import Job
from fthw.targets.registry import open_target
from tests.board import SimulatedBoard, Terminal
from tests.networks import random_fault_sets, random_inputs, random_network

PATIENT = 20  # seconds, where no reply should go missing: a simulated board is slow
FAULT = "L1.neuron.0.b3:flip"


@pytest.fixture(scope="module")
def design():
    network = random_network(3, sizes=[5, 4, 3], bits=8, task="classification", radial=False)
    return fthw.Design(network, lanes=2)


@pytest.fixture(scope="module")
def shared_board(design, tmp_path_factory):
    with SimulatedBoard(design, tmp_path_factory.mktemp("board")) as board:
        yield board


@pytest.fixture
def board(shared_board):
    shared_board.damage()
    return shared_board


def connect(design, board, timeout=PATIENT, text=None):
    return open_target("serial", design, text, port=board.port, baud=board.baud, timeout=timeout)


def check(design, board, fault_sets, samples=3, timeout=PATIENT):
    codes = random_inputs(design.network, samples)
    jobs = [Job(codes, design.masks(faults)) for faults in fault_sets]
    with connect(design, board, timeout) as target:
        for job, outputs in zip(jobs, target.run(jobs), strict=True):
            np.testing.assert_equal(outputs, emulate(design, *job))
    return target


def at(position, change):
    return lambda seen, byte: change(byte) if seen == position else [byte]


def test_samples_and_faults_of_every_kind(design, board, caplog):
    check(design, board, [*random_fault_sets(design), []])
    assert not caplog.records


def test_a_fault_changes_the_answer_and_does_not_outlive_its_run(design, board):
    codes = random_inputs(design.network, 1)
    options = {"codes": codes, "on": "serial", "port": board.port, "timeout": PATIENT}
    faulty, lit = fthw.run(design, faults=[FAULT], **options), board.activity_led
    clean = fthw.run(design, **options)
    assert (faulty ^ clean).tolist() == [[8, 0, 0]]
    assert (clean == fthw.run(design, codes=codes)).all()
    assert board.activity_led != lit


@pytest.mark.parametrize("samples", [10, pytest.param(400, marks=pytest.mark.slow)])
def test_reserved_bytes_and_a_full_queue(design, board, caplog, samples):
    """Replies are longer than requests here, so with many samples the host has to hold back."""
    special = [frames.RESTART, frames.ESCAPE, frames.RESTART ^ frames.ESCAPE_FLIP, *frames.Command]
    codes = random_inputs(design.network, samples)
    codes[:10] = np.random.default_rng(0).choice(special, (10, 5))
    with connect(design, board) as target:
        [outputs] = target.run([Job(codes, {})])
    np.testing.assert_equal(outputs, emulate(design, codes, {}))
    assert not caplog.records


DAMAGE = {
    "lost": lambda byte: [],
    "corrupt": lambda byte: [byte ^ 0x10],
    "doubled": lambda byte: [byte, byte],
    "made a restart": lambda byte: [frames.RESTART],
}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize(
    ("direction", "position"),
    [("to_board", 14), ("to_board", 35), ("to_host", 30)],
    ids=["fault", "sample", "result"],
)
def test_recovers_from_a_damaged_byte(design, board, caplog, direction, position, damage):
    board.damage(**{direction: at(position, DAMAGE[damage])})
    check(design, board, [[FAULT], []], timeout=1.5)
    assert "restarted" in caplog.text


@pytest.mark.parametrize(("direction", "position"), [("to_board", 0), ("to_host", 3)])
def test_recovers_from_a_damaged_greeting(design, board, direction, position):
    board.damage(**{direction: at(position, DAMAGE["corrupt"])})
    check(design, board, [[]], timeout=1.5)


def test_a_fault_write_that_the_host_never_made_is_noticed(design, board, caplog):
    """Even if it is well formed and its reply is lost, so that only the checksum can tell."""
    [write, _] = design.slot_writes(design.masks([FAULT]))
    stray = frames.escape(bytes([frames.Command.FAULT]) + frames.fault_body(design, write))
    commands = []

    def insert(position, byte):
        commands.append(position > 10 and byte == frames.Command.SAMPLE)
        return [*stray, byte] if commands[-1] and sum(commands) == 1 else [byte]

    first = frames.IDENTITY_BYTES + 3 * frames.TRAILER_BYTES
    board.damage(insert, lambda position, byte: [] if first <= position < first + 5 else [byte])
    check(design, board, [[]])
    assert "restarted" in caplog.text


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(5))
def test_a_noisy_wire_never_gives_a_wrong_answer(design, board, seed, monkeypatch):
    # A third of the attempts fail at once here, so by chance the host would often give up.
    monkeypatch.setattr("fthw.targets.serial_port._ATTEMPTS", 16)
    random = np.random.default_rng(seed)

    def noise(position, byte):
        return [byte] if random.random() > 0.004 else random.integers(256, size=seed % 3).tolist()

    board.damage(noise, noise)
    check(design, board, random_fault_sets(design, seed), samples=8, timeout=1)


def test_a_link_that_keeps_failing_says_so(design, board):
    board.damage(to_board=lambda position, byte: [byte ^ (byte == 0x11)])
    with connect(design, board, 1.5) as target, pytest.raises(fthw.CheckError, match="checksum"):
        target.run([Job(np.full((2, 5), 0x11), {})])


def test_a_time_budget_cuts_the_run_short(design, board):
    jobs = [Job(random_inputs(design.network, 1000), {})] * 2
    with connect(design, board) as target:
        [outputs] = target.run(jobs, seconds=1e-6)
    assert 0 < len(outputs) < 1000
    np.testing.assert_equal(outputs, emulate(design, jobs[0].codes[: len(outputs.codes)], {}))


def test_the_wrong_bitstream_is_named(design, board):
    other = dataclasses.replace(design, lanes=3)
    held = frames.identity(verilog(design)).hex()
    with connect(other, board) as target, pytest.raises(fthw.InputError, match=held):
        target.run([Job(random_inputs(design.network, 1), {})])


class Echo(Terminal):
    def serve(self):
        while not self.closing.is_set():
            os.write(self.far, self.receive(0.05))


@pytest.mark.parametrize(("device", "cause"), [(Terminal, "not answer"), (Echo, "not speak")])
def test_another_device_is_told_from_a_board(design, device, cause):
    with device() as terminal, pytest.raises(fthw.ToolError, match=cause):
        fthw.run(design, codes=[[0] * 5], on="serial", port=terminal.port, timeout=0.05)


def test_a_port_in_use_is_refused(design, board):
    with connect(design, board), pytest.raises(fthw.InputError, match="another program"):
        connect(design, board)


def test_commands_reach_the_board(design, board, command, tmp_path):
    fthw.export(design, "my project")
    np.savez("rows.npz", x=random_inputs(design.network, 2), y=[0, 1])
    common = ["my project", "--data", "rows.npz", "--json"]
    link = ["--port", board.port, "--timeout", PATIENT]

    ran = command("run", *common, *link, "--fault", FAULT).json
    assert ran["target"] == "serial"
    assert ran["codes"] == command("run", *common, "--fault", FAULT).json["codes"]
    verified = command("verify", *common, *link, "--on", "serial")
    assert (verified.status, verified.json["samples"]) == (0, 2)
    campaign = ["faults", *common, "--sites", "input", "--kinds", "flip", "--no-replay"]
    assert (
        command(*campaign, *link).json["failure_sum"] == command(*campaign).json["failure_sum"] > 0
    )

    assert command("run", *common, "--on", "serial").refused("--port")
    assert command("run", *common, "--port", tmp_path / "absent").refused("absent", "No such")
    assert command("run", *common, "--port", "rows.npz").refused("not a serial port")
    assert command("run", *common, *link, "--on", "cocotb").refused("takes no")
    many = [word for at in range(3) for word in ("--fault", f"input.{at}:sa0")]
    assert command("run", *common, *link, *many).refused("2 fault slots")


def test_a_missing_pyserial_says_what_to_install(design, board, monkeypatch):
    monkeypatch.setitem(sys.modules, "serial", None)
    with pytest.raises(fthw.ToolError, match=r"\[fpga\]"):
        connect(design, board)


def test_error_lights_a_led_and_is_reported_per_job(design, tmp_path):
    protected = dataclasses.replace(design, protection="lanes=1 weights")
    with SimulatedBoard(protected, tmp_path, skew=-0.01) as board:
        outvoted = ["lane.0.acc.b2:flip"]
        check(protected, board, [outvoted, [], outvoted])
        assert board.error_led
        check(protected, board, [[]])
        assert not board.error_led


@pytest.mark.parametrize(
    ("sizes", "bits", "options"),
    [
        ([7, 3, 2], 12, {"arch": "unrolled"}),
        ([1, 1, 1], 2, {"fault_slots": 0}),
        ([1, 2, 1], 3, {"protection": "control activation", "fault_slots": 0}),
        pytest.param(
            [2, 3, 2], 4, {"protection": "checksum control activation"}, marks=pytest.mark.slow
        ),
        pytest.param([3, 4, 9], 16, {"fault_slots": 5}, marks=pytest.mark.slow),
        pytest.param([1, 1], 8, {"arch": "unrolled", "fault_slots": 0}, marks=pytest.mark.slow),
    ],
    ids=str,
)
def test_any_design(tmp_path, sizes, bits, options):
    design = fthw.Design(random_network(1, sizes=sizes, bits=bits), **options)
    with SimulatedBoard(design, tmp_path, baud=2_400_000) as board:
        check(design, board, random_fault_sets(design, several=1) if design.fault_slots else [[]])


@pytest.mark.slow
def test_a_sample_longer_than_the_queue(tmp_path):
    design = fthw.Design(random_network(1, sizes=[600, 2], bits=16), lanes=2)
    with SimulatedBoard(design, tmp_path) as board:
        check(design, board, [[]], samples=2, timeout=120)


@pytest.mark.slow
def test_the_synthesized_chip_at_the_default_rate(design, tmp_path):
    with SimulatedBoard(design, tmp_path, baud=frames.BAUD, skew=0.02, synthesized=True) as board:
        check(design, board, [[], [FAULT], ["L0.weight.1.2:flip"]], timeout=60)
