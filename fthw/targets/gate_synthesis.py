"""From Verilog to generic gates, with Yosys. Results are kept in the user's cache."""

import gzip
import json
import tempfile
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from ..core.cache import CacheEntry
from ..core.errors import InputError
from ..core.files import write_files
from ..core.progress import waiting
from ..design.design import Design
from ..fpga.tools import run_yosys
from ..hdl.exporting import Source, resolve
from ..hdl.verilog import verilog
from ..logicsim.netlist import Driver, Netlist
from ..logicsim.yosys_json import Json, read_netlist

MAX_NETS = 500_000

# Ripple carry is the smallest adder, and what an FPGA's carry chains are.
_RIPPLE = """\
(* techmap_celltype = "$lcu" *)
module _80_ripple (P, G, CI, CO);
  parameter WIDTH = 2;
  input [WIDTH-1:0] P, G;
  input CI;
  output [WIDTH-1:0] CO;
  assign CO = G | (P & {CO, CI});
endmodule
"""

# Each of the top module's instances is optimised by itself. Afterwards only logic that nothing
# reads is removed, so copies and voters stay. Registers keep their enables and resets as gates.
# A voter keeps its form, which like an FPGA's one LUT has a single net that matters.
_SCRIPT = """\
read_verilog design.v
hierarchy -check -top {top}
proc -norom
flatten -scopename -noscopeinfo A:top {top}_core %u %n
hierarchy -top {top}
opt_expr -mux_undef
memory_collect
setundef -zero -init -params
opt -nodffe -nosdff
wreduce
alumacc
opt_clean
select -set stored c:*weights* c:*biases* {top}_*weights*/* {top}_*biases*/*
setattr -set submod "table" t:$mem_v2 r:WR_PORTS=0 %i @stored %d
submod
memory_map A:top %n *_table %i
opt -fast -full -nodffe -nosdff
techmap -map +/techmap.v -map ripple.v
setundef -zero -undriven
opt -fast -nodffe -nosdff
dfflegalize -cell $_DFF_P_ 01
abc -g {gates} {top}_voter* %n
opt -fast -nodffe -nosdff
setattr -mod -unset keep_hierarchy
setattr -unset keep_hierarchy -unset src
flatten -scopename -noscopeinfo
opt_clean
hierarchy -top {top}
write_json netlist.json"""


def gate_netlist(design: Source) -> Netlist:
    """The design to ship, which has no fault port, as gates, flip-flops and memories."""
    return netlist_of(synthesize_shipped(*resolve(design)))


def synthesize_shipped(design: Design, text: str | None) -> bytes:
    """`text` is the design's exported Verilog, which serves unless it has a fault port."""
    return synthesize(replace(design, fault_slots=0), None if design.fault_slots else text)


def synthesize(design: Design, text: str | None) -> bytes:
    """The design, or its Verilog `text`, as one flat module in Yosys's JSON form, compressed."""
    if design.preloaded:  # the same gates, with memories that start as the load would leave them
        design, text = replace(design, preloaded=None), None
    if (nets := _estimated_nets(design)) > MAX_NETS:
        raise InputError(
            f"the design is too large to run as gates: about {nets:,} nets, where the limit is "
            f"{MAX_NETS:,}; fold it onto fewer lanes"
        )
    text = verilog(design) if text is None else text
    gates = ",".join(gate.name for gate in Driver if gate > Driver.NOT)
    script = _SCRIPT.format(top=design.name, gates=gates)

    def run() -> bytes:
        with tempfile.TemporaryDirectory(prefix="fthw-") as name:
            folder = Path(name)
            write_files({folder / "design.v": text, folder / "ripple.v": _RIPPLE})
            run_yosys(script, folder, "Synthesizing to gates")
            return gzip.compress((folder / "netlist.json").read_bytes(), 1, mtime=0)

    return CacheEntry.of("gates", script, _RIPPLE, text).read_or_make(run)


def _estimated_nets(design: Design) -> int:
    """Multipliers dominate, and grow with the product of their operands' widths."""
    layers = design.network.layers
    sizes = [layer.input_word.bits * layer.weight_word.bits for layer in layers]
    if design.arch == "unrolled":
        products = [np.count_nonzero(layer.weights) for layer in layers]
        return int(1.5 * np.dot(products, sizes))
    return 10 * max(sizes) * design.multipliers


def module_of(synthesized: bytes) -> Json:
    [module] = json.loads(gzip.decompress(synthesized))["modules"].values()
    return module


@lru_cache(maxsize=4)
def netlist_of(synthesized: bytes) -> Netlist:
    with waiting("Reading the netlist"):
        return read_netlist(module_of(synthesized))
