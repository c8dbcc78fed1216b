"""One design's way through the tools, in a scratch folder."""

import json
import re
from collections import defaultdict
from pathlib import Path
from typing import Any, NamedTuple

from ..core.errors import CheckError, ToolError
from ..core.progress import log
from ..design.design import Design
from .boards import Board
from .fitting import Usage
from .separating import separate_copies
from .synthesis import synthesize_in
from .tools import run_tool
from .top import read_script, top_files, top_name


class Timing(NamedTuple):
    """The highest clock, and the first and last nets of the path that sets it."""

    fmax_mhz: float
    start: str
    end: str


def hold_violations(router_log: str) -> list[str]:
    """The pins at which the router found a hold time to be missed.

    Its Gowin timing model counts the delays of a block RAM's ADB pins four times over, and so
    reports violations there that are not real.
    """
    pins = re.findall(r"Hold/min time violation for.*?hold .*?Source (\S+)", router_log, re.DOTALL)
    return [pin for pin in pins if not re.search(r"\.ADB\d+$", pin)]


class Implementation:
    """Synthesizes at once. `cells` is Yosys's count, and `usage` the router's."""

    def __init__(self, design: Design, verilog: str, board: Board, baud: int, folder: Path) -> None:
        self.design, self.verilog, self.board, self._folder = design, verilog, board, folder
        for name, content in top_files(design, verilog, board, baud).items():
            (folder / name).write_text(content, "utf-8")
        dsp = design.multipliers <= board.dsps and not design.unrolled
        if not dsp and not design.unrolled:
            log.info(
                "The %s has %d DSPs for %d multipliers, so all are built from logic.",
                *(board.name, board.dsps, design.multipliers),
            )
        read, top, family = read_script(design), top_name(design), board.flow.family
        write = "write_json netlist.json"
        self.cells = synthesize_in(folder, read, top, family, dsp=dsp, write=write)
        if family == "ice40" and design.protection.control:
            netlist = json.loads((folder / "netlist.json").read_bytes())
            separate_copies(netlist["modules"][top])
            (folder / "netlist.json").write_text(json.dumps(netlist))

        found = self._router(["--pack-only"], "Packing")["utilization"]
        self.usage = {name: Usage(**found[key]) for key, name in board.flow.resources.items()}

    def route(self, seed: int) -> Timing:
        # Timing is judged by the caller, which can say more than the router's exit status.
        options = [
            "--seed",
            str(seed),
            "--timing-allow-fail",
            *self.board.flow.router_output.split(),
        ]
        report = self._router(options, "Placing and routing")
        if len(report.get("fmax", ())) != 1:
            raise ToolError(f"{self.board.flow.router} did not report the timing of one clock")
        if pins := hold_violations(self.router_log().decode(errors="replace")):
            raise CheckError(f"hold time missed at {pins[0]}; try another --seed")
        [clock] = report["fmax"].values()
        path = next(
            each for each in report["critical_paths"] if each["from"] == each["to"] != "<async>"
        )
        nets = [step["net"] for step in path["path"] if "net" in step]
        if self.cells.dsps and clock["achieved"] > self.board.flow.dsp_mhz:
            return Timing(self.board.flow.dsp_mhz, "a DSP's input", "its output")
        return Timing(clock["achieved"], nets[0], nets[-1])

    def pack(self) -> bytes:
        flow, path = self.board.flow, self._folder / "bitstream"
        run_tool(flow.packer, flow.packer_arguments.split(), self._folder, "Writing the bitstream")
        if not path.is_file() or not path.stat().st_size:
            raise ToolError(f"{flow.packer} wrote no bitstream")
        return path.read_bytes()

    def cell_scopes(self) -> dict[str, str]:
        """Per instance, the places of its registers, memories and DSPs, if the flow says them."""
        path, places = self._folder / "placed.json", defaultdict(list)
        modules = json.loads(path.read_bytes())["modules"].values() if path.exists() else ()
        for name, cell in (item for module in modules for item in module["cells"].items()):
            known = cell["attributes"]
            scope = known.get("hdlname", "").rpartition(" ")[0] or known.get("scopename")
            if scope := scope or (cell["type"] == "ICESTORM_RAM" and name.replace(".", " ")):
                places[".".join(scope.split()[:3])].append(known["NEXTPNR_BEL"])
        return {scope: " ".join(each) for scope, each in places.items()}

    def router_log(self) -> bytes:
        return (self._folder / "router.log").read_bytes()

    def _router(self, options: list[str], description: str) -> dict[str, Any]:
        flow, report = self.board.flow, self._folder / "report.json"
        report.unlink(missing_ok=True)  # an earlier report must never be taken for this one
        constraints = flow.constraints.format(top=top_name(self.design))
        files = f"--json netlist.json {constraints} --report report.json --log router.log"
        run_tool(
            flow.router,
            [*self.board.device.split(), *files.split(), *options],
            self._folder,
            description,
        )
        return json.loads(report.read_text())
