"""The DSP's model against Yosys's own, in Icarus, under random settings."""

import subprocess

import numpy as np
import pytest

from fthw.campaigns.configuration.dsp import Dsp
from fthw.campaigns.configuration.fabric import Fabric
from fthw.fpga.ice40_bitstream import Bitstream
from fthw.fpga.ice40_database import BITS, database
from fthw.logicsim.netlist import Driver
from tests.campaigns.configuration.icebox import CELLS

CYCLES = 12
# Each input's tile, counted from the lowest, and its wires there: from IceStorm's documentation.
PORTS = {
    **{
        name: (tile, [f"{at % 8}:in_{3 if at < 8 else 1}" for at in range(16)])
        for tile, name in enumerate("DBAC")
    },
    **{f"{name}HOLD": (tile, ["0:in_0"]) for tile, name in enumerate("DBAC")},
    **{
        name + half: (tile, [f"{cell}:in_0"])
        for half, tile in (("BOT", 0), ("TOP", 3))
        for cell, name in enumerate(("OHOLD", "OLOAD", "ADDSUB"), 1)
    },
    "CI": (0, ["4:in_0"]),
    "CE": (2, ["global:cen"]),
}


def ours(settings, stimulus):
    bits, addresses = np.zeros(BITS, bool), database().settings("mac16")[0, 5]
    bits[[addresses[name] for name, value in settings.items() if value]] = True
    fabric = Fabric(Bitstream(bits, {}))
    dsp, gates = Dsp(fabric, 0, 5, addresses), fabric.gates
    values = [0] * len(gates.drivers) + [1, 0]  # ONE and ZERO count from the end
    for inputs in stimulus:
        forced = {
            fabric._pins[fabric.wires[0, 5 + tile, f"lutff_{wire}"]][0]: inputs[name] >> at & 1
            for name, (tile, wires) in (PORTS | {"CLK": (2, ["global:clk"])}).items()
            for at, wire in enumerate(wires)
        }
        for net, (driver, pins) in enumerate(zip(gates.drivers, gates.pins, strict=True)):
            a, b, s = (values[pin] for pin in pins)
            given = {Driver.WIRE: a, Driver.XOR: a ^ b, Driver.MUX: b if s else a}
            values[net] = forced.get(net, given.get(driver, values[net]))
        yield sum(values[net] << at for at, net in enumerate(dsp._outputs))
        held = [net for net, driver in enumerate(gates.drivers) if driver is Driver.FLIP_FLOP]
        for net, value in [(net, values[gates.pins[net][0]]) for net in held]:
            values[net] = value


def theirs(settings, stimulus, folder):
    parameters = {}
    for name, value in settings.items():
        stem, _, place = name.rpartition("_")
        name, value = (stem, value << int(place)) if place in "01" else (name, value)
        parameters[name] = parameters.get(name, 0) | value
    steps = [
        " ".join(f"{name} = {inputs[name]};" for name in PORTS)
        + ' #1 $display("%d", O); CLK = 1; #1 CLK = 0;'
        for inputs in stimulus
    ]
    resets = ", ".join(f".{side}RST{half}(reset)" for side in "IO" for half in ("TOP", "BOT"))
    (folder / "bench.v").write_text(
        "module bench; reg CLK = 0, reset = 0; wire [31:0] O;\n"
        + "".join(f"reg [{len(wires) - 1}:0] {name};\n" for name, (_, wires) in PORTS.items())
        + f"SB_MAC16 #({', '.join(f'.{name}({value})' for name, value in parameters.items())}) "
        + f"dsp ({', '.join(f'.{name}({name})' for name in [*PORTS, 'CLK', 'O'])}, {resets}, "
        + ".ACCUMCI(1'b0), .SIGNEXTIN(1'b0));\n"
        + f"initial begin #1 reset = 1; #1 reset = 0; {' '.join(steps)} end endmodule"
    )
    command = ["iverilog", "-DNO_ICE40_DEFAULT_ASSIGNMENTS", "-s", "bench", "bench.v", CELLS]
    subprocess.run(command, cwd=folder, check=True)
    return list(map(int, subprocess.check_output(["vvp", "a.out"], cwd=folder).split()))


@pytest.mark.parametrize("seed", range(16))
def test_equals_the_model_in_yosys(seed, tmp_path):
    random = np.random.default_rng(seed)
    settings = {name: int(random.integers(2)) for name in database().settings("mac16")[0, 5]}
    # In 8 by 8 mode the registers of the whole product stand still, and nothing may read them.
    settings["MODE_8x8"] &= not any(settings[f"PIPELINE_16x16_MULT_REG{at}"] for at in (1, 2))
    stimulus = [
        {name: int(random.integers(1 << len(wires))) for name, (_, wires) in PORTS.items()}
        | {"CLK": 1, "CE": int(random.random() < 0.8)}
        for _ in range(CYCLES)
    ]
    assert list(ours(settings, stimulus)) == theirs(settings, stimulus, tmp_path)
