"""The design as synthesized for the iCE40, DSPs and block RAM included, under cocotb."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from ..core.errors import ToolError
from ..design.design import Design
from ..design.streams import Outputs
from ..fpga.synthesis import synthesize_in
from ..fpga.tools import installed
from .base import Job
from .cocotb_sim import Cocotb

# Nets are split because a simulator wakes every reader of a vector when one of its bits changes.
WRITE_NETLIST = """\
splitnets
opt_clean -purge
write_verilog -noattr netlist.v
write_file cells.v +/ice40/cells_sim.v"""


class Ice40Netlist(Cocotb):
    name = "netlist"

    def __init__(self, design: Design, *, verilog: str | None = None) -> None:
        super().__init__(design, verilog=verilog)
        self._synthesized = False

    @classmethod
    def available(cls) -> bool:
        return Cocotb.available() and installed("yosys")

    def _run(
        self, jobs: Sequence[Job], seconds: float | None, waveform: Path | None
    ) -> list[Outputs]:
        if not Cocotb.available():
            raise ToolError("the target netlist needs Icarus Verilog: apt-get install iverilog")
        if not self._synthesized:
            for job in jobs:  # too many faults are refused before the long work
                self.design.slot_writes(job.masks)
            self.verilog, self._synthesized = ice40_netlist(self.text(), self.design.name), True
        return super()._run(jobs, seconds, waveform)


def ice40_netlist(verilog: str, top: str) -> str:
    """Verilog for a simulator: the synthesized `top`, with Yosys's models of the iCE40's cells."""
    with tempfile.TemporaryDirectory(prefix="fthw-") as name:
        folder = Path(name)
        (folder / "design.v").write_text(verilog, "utf-8")
        synthesize_in(folder, "read_verilog design.v", top, "ice40", write=WRITE_NETLIST)
        return read_netlist(folder)


def read_netlist(folder: Path) -> str:
    """What `WRITE_NETLIST` left in a folder, as one text."""
    netlist, cells = ((folder / file).read_text("utf-8") for file in ("netlist.v", "cells.v"))
    return f"`define NO_ICE40_DEFAULT_ASSIGNMENTS\n{cells}\n{netlist}"
