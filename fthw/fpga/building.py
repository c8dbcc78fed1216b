"""From a design to a bitstream for a board."""

import dataclasses
import hashlib
import json
import math
import tempfile
from dataclasses import dataclass
from pathlib import Path

from .. import __version__
from ..core.errors import CheckError, InputError, require_integer
from ..core.files import PathLike, write_files
from ..core.progress import log
from ..core.results import Result
from ..design.design import Design
from ..hdl import frames
from ..hdl.exporting import Source, builds, export_files, resolve, write_export
from ..hdl.uart import divisor
from ..hdl.verilog import verilog as fresh_verilog
from .boards import Board, find_board
from .fitting import Usage, crowding, fastest_lanes, require_packed, require_room
from .routing import Implementation
from .tools import require_tools


@dataclass(frozen=True, kw_only=True)
class Build(Result):
    """Sizes and Fmax are the tools' own, for the whole chip: the datapath with its serial link."""

    bitstream: Path
    board: str
    identity: str
    lanes: int | None  # None if unrolled
    luts: int
    flip_flops: int
    dsps: int
    block_rams: int
    usage: dict[str, Usage]
    fmax_mhz: float
    clock_mhz: float  # the board's oscillator, which the bitstream runs from
    baud: int
    samples_per_second: float  # the datapath's, at `clock_mhz`
    samples_per_second_at_fmax: float
    samples_per_second_over_link: float

    def headline(self) -> str:
        fullest, usage = max(self.usage.items(), key=lambda item: item[1].share)
        return (
            f"{self.luts:,} LUTs, {self.flip_flops:,} flip-flops, {self.dsps} DSPs and "
            f"{self.block_rams} block RAMs; the fullest are the {fullest}, at {usage.share:.0%}.\n"
            f"Fmax {self.fmax_mhz:.1f} MHz; the board's clock is {self.clock_mhz:g} MHz."
        )


def build(
    design: Source,
    directory: PathLike,
    *,
    board: str,
    auto_lanes: bool = False,
    baud: int = frames.BAUD,
    min_mhz: float = 0,
    seed: int = 1,
) -> Build:
    """Write the design's export to `directory`, with a bitstream, its report and the router's log.

    An export folder that is built in place keeps its Verilog, even if edited. `auto_lanes` takes
    the fastest number of lanes that fits. Timing must be met at the board's clock and at `min_mhz`;
    if not, or if anything else fails, nothing is written.
    """
    source, (design, verilog), directory = design, resolve(design), Path(directory)
    chip = find_board(board)
    require_tools("yosys", chip.flow.router, chip.flow.packer)
    clock_hz = chip.platform().default_clk_frequency
    divisor(clock_hz, baud)
    require_integer("seed", seed, 0, 2**31 - 1)
    if not 0 <= min_mhz < math.inf:
        raise InputError(f"min_mhz must be 0 or more, not {min_mhz}")
    if auto_lanes and design.unrolled:
        raise InputError("only the folded datapath has lanes to choose")
    design = fastest_lanes(design, chip) if auto_lanes else design
    require_room(design, chip)

    in_place = not auto_lanes and _same_folder(source, directory)
    if verilog is not None and not in_place and verilog != fresh_verilog(resolve(source)[0]):
        raise InputError(f"the Verilog in {source} was edited, so it can be built only in place")
    bitstream, report, router_log = _outputs(directory, chip)
    if not in_place:
        export_files(design, directory)  # refuses, before the long work, to replace a user's file

    with tempfile.TemporaryDirectory(prefix="fthw-") as scratch:
        text = verilog if in_place and verilog is not None else fresh_verilog(design)
        work = Implementation(design, text, chip, baud, Path(scratch))
        while auto_lanes and (smaller := _relieved(work)):
            work = Implementation(smaller, fresh_verilog(smaller), chip, baud, Path(scratch))
        require_packed(work.design, chip, work.usage)
        timing, needed = work.route(seed), max(clock_hz / 1e6, min_mhz)
        if timing.fmax_mhz < needed:
            advice = "a deeper --pipeline" if design.unrolled else "fewer fault slots"
            raise CheckError(
                f"timing missed: {timing.fmax_mhz:.1f} MHz, not {needed:g}, on the path from "
                f"{timing.start} to {timing.end}; try {advice} or another --seed"
            )
        files = {bitstream: work.pack(), router_log: work.router_log()}
        cells = work.cell_scopes()

    result = _summary(work, bitstream, timing.fmax_mhz, clock_hz, baud)
    facts = {"fthw": __version__, **dataclasses.asdict(result), "bitstream": bitstream.name}
    facts |= {"sha256": hashlib.sha256(files[bitstream]).hexdigest(), "cells": cells}
    files[report] = (json.dumps(facts, indent=1) + "\n").encode()
    if in_place:
        write_files(files)
    else:
        write_export(export_files(work.design, directory) | files, directory)
    return result


def _same_folder(source: Source, directory: Path) -> bool:
    return not isinstance(source, Design) and directory.exists() and directory.samefile(source)


def _outputs(directory: Path, board: Board) -> list[Path]:
    """The paths of the bitstream, report and log, which may replace only an earlier build's."""
    paths = [directory / (board.name + suffix) for suffix in (board.flow.suffix, ".json", ".log")]
    ours = paths[1] in builds(directory)
    for path in paths:
        if path.exists() and not (ours and path.is_file()):
            raise InputError(f"{path} is not from an earlier build; move it or build elsewhere")
    return paths


def _relieved(work: Implementation) -> Design | None:
    """A design with fewer lanes, if this one crowds the chip and has lanes to spare."""
    lanes, excess = work.design.schedule.lanes, crowding(work.usage)
    if excess <= 1 or lanes == work.design.protection.least_lanes:
        return None
    smaller = fastest_lanes(work.design, work.board, max(int(lanes / max(excess, 1.3)), 1))
    log.info("%d lanes crowd the %s; trying %d.", lanes, work.board.name, smaller.lanes)
    return smaller


def _summary(
    work: Implementation, bitstream: Path, fmax_mhz: float, clock_hz: float, baud: int
) -> Build:
    design, cells = work.design, work.cells
    return Build(
        bitstream=bitstream,
        board=work.board.name,
        identity=frames.identity(work.verilog).hex(),
        lanes=None if design.unrolled else design.schedule.lanes,
        luts=cells.luts,
        flip_flops=cells.flip_flops,
        dsps=cells.dsps,
        block_rams=cells.block_rams,
        usage=work.usage,
        fmax_mhz=fmax_mhz,
        clock_mhz=clock_hz / 1e6,
        baud=baud,
        samples_per_second=clock_hz / design.interval,
        samples_per_second_at_fmax=fmax_mhz * 1e6 / design.interval,
        samples_per_second_over_link=1 / frames.sample_seconds(design, clock_hz, baud),
    )
