"""The boards that fthw builds for. Their pins come from amaranth-boards."""

import math
import pkgutil
from dataclasses import dataclass
from typing import Any

from ..core.errors import ToolError, require_choice
from .tools import INSTALL


@dataclass(frozen=True, kw_only=True)
class Flow:
    """A family's tools and their arguments, where {top} is the name of the top level."""

    family: str
    router: str
    constraints: str
    router_output: str
    packer: str
    packer_arguments: str
    suffix: str  # of a bitstream
    dsp_mhz: float = math.inf  # the DSPs' rating, where the router does not time them
    resources: dict[str, str]  # the names in the router's report, and ours


@dataclass(frozen=True, kw_only=True)
class Board:
    """The capacities only serve to refuse a design early; the router has the last word."""

    name: str
    platform_class: str
    flow: Flow
    device: str  # the router's arguments that choose the chip
    loader: str  # the command that takes a bitstream to the board
    luts: int
    dsps: int
    ram_bits: int

    def platform(self) -> Any:
        """A new Amaranth platform: each can be prepared only once."""
        try:
            return pkgutil.resolve_name(f"amaranth_boards.{self.platform_class}")()
        except ImportError:
            raise ToolError(f"amaranth-boards is missing; {INSTALL}") from None


_ICE40 = Flow(
    family="ice40",
    router="nextpnr-ice40",
    constraints="--pcf {top}.pcf",
    router_output="--asc routed --write placed.json",
    packer="icepack",
    packer_arguments="routed bitstream",
    suffix=".bin",
    dsp_mhz=50,
    resources={"ICESTORM_LC": "logic cells", "ICESTORM_DSP": "DSPs", "ICESTORM_RAM": "block RAMs"},
)
_ECP5 = Flow(
    family="ecp5",
    router="nextpnr-ecp5",
    constraints="--lpf {top}.lpf",
    router_output="--textcfg routed",
    packer="ecppack",
    packer_arguments="--compress routed bitstream",
    suffix=".bit",
    resources={
        "TRELLIS_COMB": "logic cells",
        "TRELLIS_FF": "flip-flops",
        "MULT18X18D": "DSPs",
        "DP16KD": "block RAMs",
    },
)
_GOWIN = Flow(
    family="gowin",
    router="nextpnr-gowin",
    constraints="--vopt cst={top}.cst",
    router_output="--write routed",
    packer="gowin_pack",
    packer_arguments="-d GW1N-9C --sspi_as_gpio --mspi_as_gpio -o bitstream routed",
    suffix=".fs",
    resources={
        "LUT4": "logic cells",
        "DFF": "flip-flops",
        "ALU": "adder cells",
        "MULT18X18": "DSPs",
        "MULT9X9": "half DSPs",
        "BSRAM": "block RAMs",
    },
)


def _ulx3s(name: str, size: int, luts: int, dsps: int, rams: int) -> Board:
    return Board(
        name=name,
        platform_class=f"ulx3s:ULX3S_{size}F_Platform",
        flow=_ECP5,
        device=f"--{size}k --package CABGA381 --speed 6",
        loader="openFPGALoader -b ulx3s",
        luts=luts,
        dsps=dsps,
        ram_bits=rams * 18 * 1024,
    )


BOARDS = {
    board.name: board
    for board in (
        Board(
            name="icebreaker",
            platform_class="icebreaker:ICEBreakerPlatform",
            flow=_ICE40,
            device="--up5k --package sg48",
            loader="iceprog",
            luts=5280,
            dsps=8,
            ram_bits=30 * 4 * 1024,
        ),
        Board(
            name="tangnano9k",
            platform_class="tang_nano_9k:TangNano9kPlatform",
            flow=_GOWIN,
            device="--device GW1NR-LV9QN88PC6/I5 --vopt family=GW1N-9C",
            loader="openFPGALoader -b tangnano9k",
            luts=8640,
            dsps=20,
            ram_bits=26 * 18 * 1024,
        ),
        # The 12F is the 25F's die, and the open tools use all of it.
        _ulx3s("ulx3s-12f", 12, 24_288, 28, 56),
        _ulx3s("ulx3s-25f", 25, 24_288, 28, 56),
        _ulx3s("ulx3s-45f", 45, 43_848, 72, 108),
        _ulx3s("ulx3s", 85, 83_640, 156, 208),
    )
}


def find_board(name: str) -> Board:
    require_choice("the board", name, BOARDS)
    return BOARDS[name]
