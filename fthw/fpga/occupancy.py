"""How much of a board a design takes, without the wait for placing and routing."""

import json
import tempfile
from pathlib import Path
from typing import NamedTuple

from ..core.cache import CacheEntry, sources_hash
from ..design.design import Design
from ..hdl.frames import BAUD
from ..hdl.verilog import verilog
from .boards import Board
from .fitting import Usage, crowding
from .routing import Implementation
from .tools import tool_identity
from .top import top_files


class Resources(NamedTuple):
    luts: int
    flip_flops: int
    dsps: int
    block_rams: int


class Occupancy(NamedTuple):
    """What `build` would report: the whole chip, with its serial link."""

    resources: Resources
    usage: dict[str, Usage]

    @property
    def scarcest(self) -> str:
        return max(self.usage, key=lambda name: self.usage[name].share)

    @property
    def share(self) -> float:
        return self.usage[self.scarcest].share

    @property
    def fits(self) -> bool:
        return crowding(self.usage) <= 1


def occupancy(design: Design, board: Board) -> Occupancy:
    text = verilog(design)

    def measure() -> bytes:
        with tempfile.TemporaryDirectory(prefix="fthw-") as scratch:
            work = Implementation(design, text, board, BAUD, Path(scratch))
        counts = [getattr(work.cells, name) for name in Resources._fields]
        return json.dumps([counts, work.usage]).encode()

    tools = map(tool_identity, ("yosys", board.flow.router))
    flow = sources_hash(Path(__file__).parent)
    sources = top_files(design, text, board, BAUD).values()
    entry = CacheEntry.of("occupancy", repr(board), flow, *tools, *sources)
    counts, usage = json.loads(entry.read_or_make(measure))
    return Occupancy(Resources(*counts), {name: Usage(*each) for name, each in usage.items()})
