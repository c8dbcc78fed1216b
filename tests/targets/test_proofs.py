import re
from pathlib import Path

import pytest
from vcd.reader import TokenKind, tokenize

import fthw
from tests.networks import random_inputs, random_network

STREAMS = ("quiet in reset", "held while stalled", "tlast on the last value")
NETWORK = random_network(2, sizes=[3, 4, 3], bits=4, radial=False)


def exported(folder, pattern=None, replacement=None, **options):
    """An export, with the first match of `pattern` in its Verilog replaced."""
    path = fthw.export(fthw.Design(NETWORK, **{"lanes": 2} | options), folder)
    if pattern:
        text, count = re.subn(pattern, replacement, path.read_text(), count=1)
        assert count
        path.write_text(text)
    return folder


def last_values(path):
    """Of the signals at the top of a waveform, by name."""
    names, values, depth = {}, {}, 0
    with Path(path).open("rb") as file:
        for token in tokenize(file):
            depth += (token.kind is TokenKind.SCOPE) - (token.kind is TokenKind.UPSCOPE)
            if token.kind is TokenKind.VAR:
                names[token.var.id_code] = token.var.reference if depth == 1 else None
            elif token.kind in (TokenKind.CHANGE_SCALAR, TokenKind.CHANGE_VECTOR):
                values[names[token.data.id_code]] = str(token.data.value)
    return values


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


@pytest.mark.parametrize(
    ("options", "blocks"),
    [
        slow({"arch": "unrolled"}, ""),
        slow({}, ""),
        slow({"protection": "detect"}, ""),
        slow({"protection": "checksum control activation"}, "control activation drain"),
        slow({"protection": "all", "loadable": True}, "control activation lane0 lane1 drain"),
        slow(
            {"protection": "triple", "loadable": True},
            "control activation weights biases lane0 lane1 drain",
        ),
    ],
)
def test_sound_hardware_is_proved(options, blocks, tmp_path):
    proof = fthw.verify(exported(tmp_path, **options), formal=True)
    assert proof.passed and "PASS" in repr(proof)
    assert proof.proved == (*STREAMS, *(f"one copy of {x} is masked" for x in blocks.split()))


@pytest.mark.slow
def test_voters_before_wide_multipliers_are_proved():
    network = random_network(2, sizes=[7, 9, 5], bits=16)
    design = fthw.Design(network, lanes=3, protection="outputs control activation")
    assert len(fthw.verify(design, formal=True, seconds=200).proved) == 7


def test_a_miswired_voter_fails_though_every_sample_passes(tmp_path):
    twice = r"(voter_lane0_acc \(\s*\.copies_0\((\w+)\),\s*\.copies_1\()\w+"
    folder = exported(tmp_path, twice, r"\1\2", protection="lanes=1", fault_slots=0)
    x = random_inputs(NETWORK, 3)
    result = fthw.verify(folder, x, formal=True, waveform=tmp_path / "w.vcd")
    assert not result.mismatches and not result.passed
    assert (result.proof.proved, result.proof.failed) == (STREAMS, ("one copy of lane0 is masked",))
    end = last_values(tmp_path / "w.vcd")
    assert end["broken"] == "1" and end["faulty_m_axis_tdata"] != end["m_axis_tdata"]


@pytest.mark.parametrize(
    ("pattern", "replacement", "rule"),
    [
        (r"(assign steering_present =) steering_advance &", r"\1", "held while stalled"),
        slow(r"(assign outputs_valid = \w+) & ~rst", r"\1", "quiet in reset"),
        slow(r"(fetched_last <=) send_index_last", r"\1 1", "tlast on the last value"),
    ],
)
def test_a_broken_handshake_is_named_and_recorded(pattern, replacement, rule, command):
    exported("out", pattern, replacement)
    done = command("verify", "out", "--formal", "--json")
    assert done.status == 1 and done.json["failed"] == [rule] and len(done.json["proved"]) == 2
    assert last_values("out/counterexample.vcd")["broken"] == "1"


@pytest.mark.slow
def test_a_breach_too_rare_for_random_inputs_is_found(tmp_path):
    rare = r"\1 | rst & s_axis_tlast;"
    folder = exported(tmp_path, r"(assign s_axis_tready = [^;]+);", rare)
    proof = fthw.verify(folder, formal=True, waveform=tmp_path / "w.vcd")
    assert proof.failed == ("quiet in reset",) and last_values(proof.waveform)["broken"] == "1"


@pytest.mark.slow
def test_a_block_that_lacks_a_copy_fails(tmp_path):
    folder = exported(tmp_path, r" lane0_copy2 \(", " spare (", protection="lanes=1")
    proof = fthw.verify(folder, formal=True, waveform=tmp_path / "w.vcd")
    assert proof.failed == ("one copy of lane0 is masked",) and not proof.waveform


def test_a_time_out_is_not_a_pass(command):
    exported("out", protection="control")
    done = command("verify", "out", "--formal", "--seconds", 0.01)
    assert done.status == 1 and done.out.count("out of time") == 4


def test_there_must_be_something_to_check(command):
    exported("out")
    assert command("verify", "out").refused("--data", "--formal")
    assert command("verify", "out", "--formal", "--fault", "input.0:sa0").refused("faults")
    assert command("verify", "nowhere", "--formal").refused("nowhere")
