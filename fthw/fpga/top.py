"""A board's top level: the link on the board's serial pins, and two LEDs."""

from typing import Any

from amaranth import ClockDomain, ClockSignal, Elaboratable, Module
from amaranth.lib import io

from ..design.design import Design
from ..design.protection import Block
from ..hdl.link import Link
from ..hdl.uart import divisor
from .boards import Board


class _Top(Elaboratable):
    """Everything runs from the board's oscillator: the link, not the clock, sets the pace."""

    def __init__(self, link: Link) -> None:
        self._link = link

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        # Registers start at their initial values and the host restarts the link, so no reset is
        # needed, and a timer for one would be a single point of failure.
        m.domains.sync = ClockDomain(reset_less=True)
        oscillator = platform.request(platform.default_clk, dir="-")
        m.submodules.clock = clock = io.Buffer(io.Direction.Input, oscillator)
        m.d.comb += ClockSignal().eq(clock.i)
        m.submodules.link = link = self._link
        uart = platform.request("uart", 0, dir="-")
        m.submodules.rx = rx = io.Buffer(io.Direction.Input, uart.rx)
        m.d.comb += link.rx.eq(rx.i)
        for name, port in (
            ("tx", uart.tx),
            ("error", platform.request("led", 0, dir="-")),
            ("activity", platform.request("led", 1, dir="-")),
        ):
            m.submodules[name] = pin = io.Buffer(io.Direction.Output, port)
            m.d.comb += pin.o.eq(getattr(link, name))
        if ("esp32", 0) in platform.resources:  # a low wifi_gpio0 lets the ESP32 reboot the ULX3S
            gpio0 = platform.request("esp32", 0, dir="-").gpio0
            m.submodules.wifi_gpio0 = pin = io.Buffer(io.Direction.Output, gpio0)
            m.d.comb += pin.o.eq(1)
        return m


def top_name(design: Design) -> str:
    return f"{design.name}_board"


def top_files(design: Design, verilog: str, board: Board, baud: int) -> dict[str, str]:
    """The design's Verilog, the top level as RTLIL, and its pin and clock constraints."""
    platform, top = board.platform(), top_name(design)
    link = Link(design, verilog, divisor(platform.default_clk_frequency, baud))
    plan = platform.prepare(_Top(link), top, emit_src=False)
    wanted = [f"{top}{suffix}" for suffix in (".il", ".pcf", ".lpf", ".cst")]
    files = {name: plan.files[name] for name in wanted if name in plan.files}
    return files | {f"{design.name}.v": verilog}


def read_script(design: Design) -> str:
    """The Yosys commands that read those files, and note on each cell where it came from."""
    top = top_name(design)
    read = f"read_verilog {design.name}.v\nread_rtlil {top}.il"
    if design.protection.copies(Block.CONTROL) > 1:  # Amaranth writes no attribute on a module
        parts = ("end", "end_copy?", "synchronizer?", "voter_*")
        read += f"\nsetattr -mod -set keep_hierarchy 1 {' '.join(f'{top}.link.{x}' for x in parts)}"
    return f"{read}\nhierarchy -top {top}\nproc\nflatten -scopename"
