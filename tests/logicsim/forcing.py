"""Yosys's netlist under Icarus with one net forced: the gate simulator's independent answer."""

import json
import subprocess

import numpy as np

from fthw.design.streams import PAUSES, RESET_CYCLES
from fthw.fpga.tools import run_yosys
from fthw.logicsim.bench import Ending
from fthw.logicsim.faults import UPSET
from fthw.logicsim.simulator import Outcomes
from fthw.logicsim.yosys_json import wires_of
from fthw.targets.gate_synthesis import module_of, synthesize_shipped

BENCH = """
module bench;
  reg [{data_bits}-1:0] s_axis_tdata = 0, beats [0:{total}-1];
  reg [0:0] clk = 0, rst = 1, s_axis_tvalid = 0, s_axis_tlast = 0, m_axis_tready = 0;
  reg [{period}-1:0] source_pauses = {source_pauses}, sink_pauses = {sink_pauses};
  reg free = 1, alarm = 0;
  integer fault, cycle, sent = 0, received = 0, due = {reset} + {timeout};
  gates dut ({connections});
  {outputs}

  task stop(input integer ending);
    begin $display("end %0d %0d", ending, alarm); $finish; end
  endtask

  initial begin
    {beats}
    if (!$value$plusargs("fault=%d", fault)) $finish;
    #1 for (cycle = 0; 1; cycle = cycle + 1) begin
      {faults}
      if (cycle >= {reset}) begin
        rst = 0;
        m_axis_tready = !sink_pauses[(cycle - {reset}) % {period}];
        if (free) begin
          s_axis_tvalid = sent < {total} && !source_pauses[(cycle - {reset}) % {period}];
          s_axis_tdata = s_axis_tvalid ? beats[sent] : 0;
          s_axis_tlast = s_axis_tvalid && (sent + 1) % {source_beats} == 0;
        end
      end
      #1 if (cycle >= {reset}) begin
        alarm = alarm | error;
        free = !s_axis_tvalid || s_axis_tready;
        sent = sent + (s_axis_tvalid && s_axis_tready);
        if (m_axis_tvalid && m_axis_tready) begin
          received = received + 1;
          if (m_axis_tlast !== (received % {sink_beats} == 0)
              || m_axis_tlast && sent < received / {sink_beats} * {source_beats}) begin
            alarm = alarm | m_axis_tuser;  // its bit 0
            stop({broken});
          end else begin
            $display("beat %0d %0d", {{m_axis_tuser, m_axis_tdata}}, alarm);
            if (m_axis_tlast) begin alarm = 0; due = cycle + {timeout}; end
            if (received == {samples} * {sink_beats}) stop({done});
          end
        end
        if (cycle >= due) stop({hang});
      end
      #1 clk = 1;
      #1 clk = 0;
    end
  end
endmodule
"""


def fill_memories(module):
    """Give each memory a row for every address, so that none reads as X."""
    for parameters in (cell["parameters"] for cell in module["cells"].values()):
        if "INIT" in parameters:
            rows, width = 1 << int(parameters["ABITS"], 2), int(parameters["WIDTH"], 2)
            parameters |= {"SIZE": f"{rows:032b}", "INIT": parameters["INIT"].zfill(rows * width)}


def one_wire_per_net(module, wires):
    """Forcing an alias would leave the net itself alone, so there must be none."""
    initial = {
        bit: {"init": value}
        for named in module["netnames"].values()
        for bit, value in zip(
            named["bits"], named["attributes"].get("init", "")[::-1], strict=False
        )
        if value != "x"
    }
    inputs = [port for port in module["ports"].values() if port["direction"] == "input"]
    return {
        "cells": module["cells"],
        "ports": {f"n{b}": {"direction": "input", "bits": [b]} for p in inputs for b in p["bits"]},
        "netnames": {
            f"n{bit}": {"bits": [bit], "attributes": initial.get(bit, {})} for bit, *_ in wires
        },
    }


def bench(design, module, wires, codes, faults):
    def wire(bit):
        return f"dut.n{bit}" if isinstance(bit, int) else f"1'b{bit}"

    def injection(net, value, cycle):
        name = wire(wires[net].bit)
        if value == UPSET:
            return f"cycle == {cycle}) {name} = !{name};"
        return f"cycle == 0) force {name} = {value};"

    def pattern(pauses):
        return f"{len(pauses)}'b" + "".join(str(int(pause)) for pause in pauses[::-1])

    absent = {"direction": "output", "bits": ["0"]}
    ports = {"error": absent, "m_axis_tuser": absent} | module["ports"]
    beats = [beat for sample in design.input_stream.pack(codes) for beat in sample]
    data_bits = design.input_stream.data_bits
    return BENCH.format(
        connections=", ".join(
            f".n{bit}({name}[{place}] & 1'b1)"
            for name, port in ports.items()
            if port["direction"] == "input"
            for place, bit in enumerate(port["bits"])
        ),
        outputs="\n".join(
            f"wire [{len(p['bits'])}-1:0] {name} = {{{', '.join(map(wire, p['bits'][::-1]))}}};"
            for name, p in ports.items()
            if p["direction"] == "output"
        ),
        faults="\n".join(
            f"if (fault == {at} && {injection(*fault)}"
            for at, fault in enumerate(zip(*faults, strict=True))
        ),
        beats="\n".join(f"beats[{at}] = {data_bits}'h{beat:x};" for at, beat in enumerate(beats)),
        data_bits=data_bits,
        total=len(beats),
        samples=len(codes),
        source_beats=design.input_stream.beats,
        sink_beats=design.output_stream.beats,
        period=len(PAUSES),
        source_pauses=pattern(PAUSES[:, 0]),
        sink_pauses=pattern(PAUSES[:, 1]),
        reset=RESET_CYCLES,
        timeout=design.timeout,
        **{ending.name.lower(): ending.value for ending in Ending},
    )


def forced(design, codes, faults, folder):
    """What `Simulator.under` should give."""
    module = module_of(synthesize_shipped(design, None))
    wires = wires_of(module)
    fill_memories(module)
    flat = {"modules": {"gates": one_wire_per_net(module, wires)}}
    (folder / "gates.json").write_text(json.dumps(flat))
    run_yosys("read_json gates.json\nwrite_verilog -noattr gates.v", folder)
    (folder / "bench.v").write_text(bench(design, module, wires, codes, faults))
    subprocess.run(
        ["iverilog", "-g2005", "-o", "run", "bench.v", "gates.v"], cwd=folder, check=True
    )

    stream, rows = design.output_stream, []
    for at in range(len(faults.net)):
        text = subprocess.check_output(["vvp", "-n", "run", f"+fault={at}"], cwd=folder, text=True)
        lines = [line.split() for line in text.splitlines()]
        beats = [(int(line[1]), int(line[2])) for line in lines if line[0] == "beat"]
        ending, alarm = next(map(int, line[1:]) for line in lines if line[0] == "end")
        delivered = len(beats) // stream.beats
        beats = beats[: delivered * stream.beats]
        beats += [(0, alarm)] * (len(codes) * stream.beats - len(beats))
        data, flags = zip(*beats, strict=True)
        results = [list(beat.to_bytes(stream.data_bits // 8 + 1, "little")) for beat in data]
        results = np.reshape(results, (len(codes), stream.beats, -1))
        rows.append((results, delivered, ending, flags[stream.beats - 1 :: stream.beats]))
    return Outcomes(*map(np.array, zip(*rows, strict=True)))
