"""Mapping Verilog to an FPGA family's cells with Yosys, and counting them."""

import json
import re
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ..core.errors import require_choice
from .tools import run_yosys


class Family(NamedTuple):
    """How to synthesize for a family, and a pattern for the names of each kind of its cells."""

    command: str
    with_dsps: str
    without_dsps: str
    luts: str
    carries: str
    flip_flops: str
    dsps: str
    block_rams: str


FAMILIES = {
    "ice40": Family(
        "synth_ice40", "-dsp", "", "SB_LUT4", "SB_CARRY", "SB_DFF.*", "SB_MAC16", "SB_RAM40_4K.*"
    ),
    "ecp5": Family(
        "synth_ecp5", "", "-nodsp", "LUT4", "CCU2C", "TRELLIS_FF", "MULT18X18D", "P?DPW?16KD"
    ),
    "gowin": Family(
        "synth_gowin -nowidelut",  # smaller and faster here, and routed sooner
        "",
        "-nodsp",
        r"LUT\d",
        "ALU",
        "DFF.*",
        r"MULT\d+X\d+",
        "(SP|S?DP|pROM)(X9)?B?",
    ),
    "xilinx": Family(
        "synth_xilinx -flatten -noiopad -noclkbuf",
        *("", "-nodsp", r"LUT\d", "CARRY4", "FD[CPRS]E", "DSP48E1", r"RAMB\d+E1"),
    ),
}

# Yosys 0.71 reorders a block RAM's contents with XORs, so its unused bits spoil their neighbours
# unless they are given values first.
_ICE40_STEPS = """\
{synth} -run :map_ram
memory_libmap -lib +/ice40/brams.txt -lib +/ice40/spram.txt -no-auto-huge
setundef -zero -params t:$__ICE40_RAM4K_
{synth} -run map_ram:"""


@dataclass(frozen=True)
class Cells:
    """`counts` has every type of cell by its own name; the properties add up the kinds."""

    family: str
    counts: Mapping[str, int]

    def _total(self, pattern: str) -> int:
        return sum(count for name, count in self.counts.items() if re.fullmatch(pattern, name))

    @property
    def luts(self) -> int:
        return self._total(FAMILIES[self.family].luts)

    @property
    def carries(self) -> int:
        return self._total(FAMILIES[self.family].carries)

    @property
    def flip_flops(self) -> int:
        return self._total(FAMILIES[self.family].flip_flops)

    @property
    def dsps(self) -> int:
        return self._total(FAMILIES[self.family].dsps)

    @property
    def block_rams(self) -> int:
        return self._total(FAMILIES[self.family].block_rams)


def synthesize(verilog: str, top: str, family: str = "ice40", *, dsp: bool = True) -> Cells:
    """The cells that the module `top` of some Verilog text maps to."""
    with tempfile.TemporaryDirectory(prefix="fthw-") as name:
        (Path(name) / "design.v").write_text(verilog, "utf-8")
        return synthesize_in(Path(name), "read_verilog design.v", top, family, dsp=dsp)


def synthesize_in(
    folder: Path, read: str, top: str, family: str, *, dsp: bool = True, write: str = ""
) -> Cells:
    """The same in a folder, between the Yosys commands `read` and `write`. The result is flat."""
    require_choice("the family", family, FAMILIES)
    flow = FAMILIES[family]
    synth = f"{flow.command} -top {top} {flow.with_dsps if dsp else flow.without_dsps}"
    script = [
        read,
        "scratchpad -set abc9.verify false",  # ABC's self-check takes minutes on adders
        _ICE40_STEPS.format(synth=synth) if family == "ice40" else synth,
        # Redundant copies had to stay apart while logic was being merged, and that is over.
        "setattr -unset keep_hierarchy",
        "setattr -mod -unset keep_hierarchy",
        "flatten -noscopeinfo",
        f"hierarchy -top {top}",
        f"tee -q -o cells.json stat -json -top {top}",
        write,
    ]
    run_yosys("\n".join(script), folder)
    counts = json.loads((folder / "cells.json").read_text())["design"]["num_cells_by_type"]
    return Cells(family, {name: n for name, n in counts.items() if name != "$scopeinfo"})
