"""The campaign on gates beside Yosys's `mutate` in a compiled Verilator harness.

The peer is given every advantage: only a sample of the faults is built into its netlist, which
keeps that small, and its time leaves out compiling. Both run on one core, and must agree.
"""

import json
import subprocess
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

import fthw
from benchmarks.common import network, seconds, show
from fthw.design.streams import PAUSES, RESET_CYCLES
from fthw.fpga.tools import run_yosys
from fthw.logicsim.yosys_json import wires_of
from fthw.targets.gate_synthesis import module_of, synthesize_shipped

SAMPLES, MUTANTS = 20, 63

# The same bench as the gate simulator's. It prints how many samples each mutant changes or loses.
HARNESS = """
#include <chrono>
#include <cstdio>
#include "Vtop.h"
const uint64_t inputs[] = {%(inputs)s}, expected[] = {%(expected)s};
const bool pauses[][2] = {%(pauses)s};
const int SAMPLES = %(samples)d, IN = %(source_beats)d, OUT = %(sink_beats)d;

int changed(int mutant) {
    Vtop top;
    top.mutant = mutant;
    int sent = 0, received = 0, right = 0, due = %(reset)d + %(timeout)d;
    bool free = true, same = true;
    for (int cycle = 0; received < SAMPLES * OUT && cycle <= due; cycle++) {
        top.rst = cycle < %(reset)d;
        if (!top.rst) {
            const bool* pause = pauses[(cycle - %(reset)d) %% std::size(pauses)];
            top.m_axis_tready = !pause[1];
            if (free) {
                top.s_axis_tvalid = sent < SAMPLES * IN && !pause[0];
                top.s_axis_tdata = top.s_axis_tvalid ? inputs[sent] : 0;
                top.s_axis_tlast = top.s_axis_tvalid && (sent + 1) %% IN == 0;
            }
        }
        top.clk = 0;
        top.eval();
        free = !top.s_axis_tvalid || top.s_axis_tready;
        sent += top.s_axis_tvalid && top.s_axis_tready;
        if (top.m_axis_tvalid && top.m_axis_tready) {
            same &= top.m_axis_tdata == expected[received++];
            if (top.m_axis_tlast != (received %% OUT == 0)) break;
            if (top.m_axis_tlast && sent < received / OUT * IN) break;
            if (top.m_axis_tlast) right += same, same = true, due = cycle + %(timeout)d;
        }
        top.clk = 1;
        top.eval();
    }
    return SAMPLES - right;
}

int main() {
    auto start = std::chrono::steady_clock::now();
    for (int mutant = 1; mutant <= %(mutants)d; mutant++) printf("%%d ", changed(mutant));
    printf("%%f", std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
}
"""


def harness(design, codes):
    def beats(stream, values):
        return ",".join(str(beat) for sample in stream.pack(values) for beat in sample)

    return HARNESS % {
        "inputs": beats(design.input_stream, codes),
        "expected": beats(design.output_stream, design.network.infer(codes)),
        "pauses": ",".join(f"{{{source:d},{sink:d}}}" for source, sink in PAUSES.tolist()),
        "samples": len(codes),
        "source_beats": design.input_stream.beats,
        "sink_beats": design.output_stream.beats,
        "reset": RESET_CYCLES,
        "timeout": design.timeout,
        "mutants": MUTANTS,
    }


def mutate(design, codes, folder):
    """A seeded sample of faults on gates: their names, what they change, and the seconds taken."""
    synthesized, netlist = synthesize_shipped(design, None), fthw.gate_netlist(design)
    module, random = module_of(synthesized), np.random.default_rng(0)
    nets = {wire.bit: name for wire, name in zip(wires_of(module), netlist.names, strict=True)}
    cells = module["cells"]
    gates = [name for name, cell in cells.items() if "Y" in cell["connections"]]
    script, names = ["read_json netlist.json"], []
    for number, at in enumerate(random.choice(len(gates), MUTANTS, replace=False), 1):
        cell, value = gates[at], random.integers(2)
        names.append(f"{nets[cells[cell]['connections']['Y'][0]]}:sa{value}")
        cells[f"mutated{number}"] = cells.pop(cell)
        script.append(
            f"mutate -mode const{value} -module top -cell mutated{number} -port Y -portbit 0 "
            f"-ctrl mutant {MUTANTS.bit_length()} {number}"
        )
    (folder / "netlist.json").write_text(json.dumps({"modules": {"top": module}}))
    # Verilator is far slower on gates that drive single bits of wide wires.
    tidy = ["splitnets", "opt_clean -purge", "write_verilog -noattr top.v"]
    run_yosys("\n".join(script + tidy), folder)
    (folder / "main.cpp").write_text(harness(design, codes))
    options = "--cc --exe --build -O3 --x-assign 0 --x-initial 0 --noassert -Wno-fatal -Wno-lint"
    flags = ["-CFLAGS", "-std=c++17 -march=native", "-MAKEFLAGS", "OPT_FAST=-O2"]
    command = ["verilator", *options.split(), *flags, "top.v", "main.cpp"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    *changed, taken = subprocess.check_output([folder / "obj_dir" / "Vtop"], text=True).split()
    return names, list(map(int, changed)), float(taken)


def main():
    model, test = network("A", SAMPLES)
    plain, rows, results = fthw.Design(model, fault_slots=0), [], []

    for protection in ("none", "all"):
        design = replace(plain, protection=protection)

        def run(design=design):
            results.append(fthw.campaign(design, test.x, test.y, on="gates", workers=1))

        taken, nets = seconds(run, repeats=1), len(fthw.gate_netlist(design))
        rows.append([f"fthw, protection {protection}", nets, len(results[-1]), taken])

    with tempfile.TemporaryDirectory() as folder:
        names, changed, taken = mutate(plain, model.encode(test.x), Path(folder))
    ours = dict(zip(results[0].faults, results[0].changed.tolist(), strict=True))
    assert changed == [ours[name] for name in names], "the two simulators disagree"
    rows.insert(0, ["Yosys mutate and Verilator, protection none", rows[0][1], MUTANTS, taken])

    def cells(name, nets, count, time):
        times = f"{count / time / (MUTANTS / taken):,.0f}" if "none" in name else ""
        return name, f"{nets:,}", f"{count:,}", f"{time:.2f}", f"{count / time:,.0f}", times

    show(
        f"Stuck-at faults on gates: 64-32-10, 4 lanes, {SAMPLES} samples, one core",
        ["", "nets", "faults", "seconds", "faults a second", "times the peer"],
        [cells(*row) for row in rows],
    )


if __name__ == "__main__":
    main()
