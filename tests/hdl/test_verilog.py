"""The Verilog as a reviewer and other tools meet it."""

import operator
import re
import subprocess

import numpy as np
import pytest
from amaranth import Cat, Module, Mux, Shape
from amaranth.lib import wiring
from amaranth.sim import Simulator

import fthw
from fthw.design.emulator import emulate
from fthw.fpga.tools import run_yosys
from fthw.hdl.modules import write_modules
from fthw.hdl.verilog import verilog
from fthw.targets.base import Job
from fthw.targets.registry import open_target
from tests.networks import random_inputs, random_network, random_protection

OPERATIONS = [
    *(operator.add, operator.sub, operator.mul, operator.and_, operator.or_, operator.xor),
    *(operator.eq, operator.ne, operator.lt, operator.ge, Cat),
    lambda a, b: ~a,
    lambda a, b: -a,
    lambda a, b: a >> b.as_unsigned()[:2],
    lambda a, b: a << b.as_unsigned()[:2],
    lambda a, b: a[len(a) // 2 :],
    lambda a, b: a.as_signed(),
    lambda a, b: a.as_unsigned(),
    lambda a, b: Mux(a, b, a - 3),
    lambda a, b: Cat(a.any(), a.all(), b.xor()),
]


def test_random_expressions_mean_in_icarus_what_they_mean_in_amaranth(tmp_path):
    random = np.random.default_rng(0)
    shapes = [Shape(width, signed) for width in (1, 3, 6) for signed in (False, True)]
    widths = random.integers(1, 16, 400).tolist()

    class Expressions(wiring.Component):
        def elaborate(self, platform):
            m, draws = Module(), np.random.default_rng(1)

            def drawn(depth):
                if not depth:
                    return getattr(self, f"x{draws.integers(len(shapes))}")
                return OPERATIONS[draws.integers(len(OPERATIONS))](
                    drawn(depth - 1), drawn(depth - 1)
                )

            m.d.comb += [getattr(self, f"y{at}").eq(drawn(1 + at % 3)) for at in range(len(widths))]
            return m

    inputs = {f"x{at}": wiring.In(shape) for at, shape in enumerate(shapes)}
    outputs = {f"y{at}": wiring.Out(width) for at, width in enumerate(widths)}
    top, rows, due = Expressions(inputs | outputs), random.integers(64, size=(40, 6)).tolist(), []

    async def bench(context):
        for row in rows:
            for name, value in zip(inputs, row, strict=True):
                context.set(getattr(top, name), value)
            due.extend(context.get(getattr(top, name)) for name in outputs)

    simulator = Simulator(top)
    simulator.add_testbench(bench)
    simulator.run()
    (tmp_path / "dut.v").write_text(write_modules(top, "dut", {}))
    shown = "".join(f'$display("%0d", dut.{name});' for name in outputs)
    steps = ["".join(f"x{at} = {x}; " for at, x in enumerate(row)) + f"#1 {shown}" for row in rows]
    ports = ", ".join(f".{name}({name})" for name in inputs)
    lines = ["module bench;", f"reg [5:0] {', '.join(inputs)};", f"dut dut({ports});"]
    (tmp_path / "bench.v").write_text("\n".join([*lines, "initial begin", *steps, "end endmodule"]))
    subprocess.run(["iverilog", "bench.v", "dut.v"], cwd=tmp_path, check=True, capture_output=True)
    assert list(map(int, subprocess.check_output(["vvp", "a.out"], cwd=tmp_path).split())) == due


def random_design(seed):
    network, lanes = random_network(seed), 1 + seed % 5
    options = [{}, {"protection": random_protection(seed, network, lanes)}, {"arch": "unrolled"}]
    options = options[seed % 3] | {"loadable": seed % 3 < 2 and seed % 7 < 3}
    return fthw.Design(network, lanes=lanes, fault_slots=seed % 4, **options)


@pytest.mark.parametrize(
    "seed", [*range(21), *(pytest.param(n, marks=pytest.mark.slow) for n in range(21, 45))]
)
def test_verilators_strictest_lint_has_nothing_to_say(seed, tmp_path):
    (path := tmp_path / "fthw_top.v").write_text(text := verilog(random_design(seed)))
    done = subprocess.run(
        ["verilator", "--lint-only", "-Wall", path], capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")
    assert re.findall(r"lint_off (\w+)", text) == ["DECLFILENAME"]


def test_ports_are_in_order_and_lanes_share_a_module(digits_mlp):
    design = fthw.Design(digits_mlp, lanes=5, protection="triple")
    text = verilog(design)
    ports = re.search(r"^module fthw_top \((.*?)^\);", text, re.MULTILINE | re.DOTALL)[1]
    assert re.findall(r"(\w+),?$", re.sub("//.*", "", ports), re.M) == ["clk", "rst", *design.ports]
    assert len(re.findall(r"^module fthw_top_lane", text, re.MULTILINE)) == 1
    assert len(re.findall(r"^  fthw_top_lane lane\d", text, re.MULTILINE)) == 15
    assert all(str(fact) in text[:600] for fact in ("64-32-10", design.latency, design.protection))


def test_yosys_finds_the_users_top_module(tmp_path):
    wrapper = "module mine(input c, output y); fthw_top core(.clk(c), .m_axis_tlast(y)); endmodule"
    (tmp_path / "all.v").write_text(verilog(random_design(0)) + wrapper)
    assert "Top module:  \\mine" in run_yosys("read_verilog all.v\nhierarchy -auto-top", tmp_path)


@pytest.mark.parametrize("target", ["cocotb", pytest.param("verilator", marks=pytest.mark.slow)])
@pytest.mark.parametrize("protection", ["all", "triple", "control"])
def test_one_cycle_of_reset_and_clearing_the_slots_need_no_initial_values(protection, target):
    """As in an ASIC. Icarus starts registers as X, and Verilator at random."""
    network = random_network(2, sizes=[3, 4, 2], bits=5, radial=False)
    design, job = fthw.Design(network, protection=protection), Job(random_inputs(network, 3), {})
    text, count = re.subn(r"(reg  .*\w) = \d+'d\d+", r"\1", verilog(design))
    with open_target(target, design, text) as opened:
        np.testing.assert_equal(opened.run([job])[0], emulate(design, *job))
    assert count > 50
