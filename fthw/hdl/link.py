"""A design's exported Verilog behind a UART, speaking the protocol of `frames`.

rx ─► Receiver ─► unescape ─► queue ─► Server ─► Transmitter ─► tx
                     └── restart ──────┘  ↕
                                       datapath

The link has as many copies as the datapath's control.
"""

from amaranth import Cat, ClockSignal, Instance, Module, Mux, ResetInserter, ResetSignal, Signal
from amaranth.lib import wiring
from amaranth.lib.cdc import FFSynchronizer
from amaranth.lib.wiring import In, Out

from ..design.design import Design, Port
from ..design.protection import Block
from ..design.streams import Status
from . import frames
from .logic import register, without_reset
from .ports import has_core, is_stream
from .redundancy import Redundancy
from .server import Server
from .uart import Receiver, Transmitter
from .verilog import verilog as fresh_verilog


class Link(wiring.Component):
    """The module named `design.name` is left for the exported Verilog to supply."""

    rx: Signal
    tx: Signal
    error: Signal
    activity: Signal  # changes with each result

    def __init__(self, design: Design, verilog: str, cycles_per_bit: int) -> None:
        self._design, self._ports, self._cycles = design, design.ports_in(verilog), cycles_per_bit
        self._identity = frames.identity(verilog)
        # Copy meets copy, with no voter between, unless that would pass over a user's edits.
        self._to_core = has_core(design) and verilog == fresh_verilog(design)
        super().__init__(
            {"rx": In(1, init=1), "tx": Out(1, init=1), "error": Out(1), "activity": Out(1)}
        )

    def elaborate(self, platform: object) -> Module:
        m, design = Module(), self._design
        blocks, count = Redundancy(m), design.protection.copies(Block.CONTROL)
        ends = blocks.add(
            "end", count, lambda: _End(design, self._ports, self._identity, self._cycles)
        )
        blocks.keep_in_step(ends, 0)
        # Two synchronizers may differ by a cycle, which only a vote forgives.
        levels = [Signal(init=1, name=f"level{at}") for at in range(1 if count == 2 else count)]
        for at, level in enumerate(levels):
            blocks.add(
                f"synchronizer{at}",
                1,
                lambda o=level: FFSynchronizer(self.rx, o, init=1),
            )
        blocks.connect([end.line for end in ends], levels, "rx", 0)
        blocks.connect([self.tx], [end.tx for end in ends], "tx", 0)

        ports = []
        for name, port in self._ports.items():
            labels = (
                [f"{name}_{at}" for at in range(3)] if self._to_core and is_stream(name) else [name]
            )
            theirs, ours = (
                [Signal(port.bits, name=x) for x in labels],
                [end.core[name] for end in ends],
            )
            if port.is_input:
                blocks.connect(theirs, ours, name, 0)
            else:
                m.d.comb += [each.eq(theirs[at % len(theirs)]) for at, each in enumerate(ours)]
            ports += [("i" if port.is_input else "o", each.name, each) for each in theirs]
        reset = blocks.single([end.reset for end in ends], "reset", 0)
        module = f"{design.name}_core" if self._to_core else design.name
        m.submodules.datapath = Instance(module, *ports, i_clk=ClockSignal(), i_rst=reset)

        apart = Signal()
        if count == 2:
            seen = register(m, Cat(alarm.raised for alarm in blocks.alarms), "seen")
            m.d.sync += apart.eq((apart | seen.any()) & ~reset)
        m.d.comb += [end.apart.eq(apart) for end in ends]
        m.d.comb += [
            self.error.eq(ends[0].core.get("error", 0) | apart),
            self.activity.eq(ends[0].activity),
        ]
        return m


class _End(wiring.Component):
    """One copy of the link. `core` has its side of each of the datapath's ports."""

    line: Signal
    apart: Signal  # the two copies have differed, so no result can be trusted
    tx: Signal
    reset: Signal  # of the datapath
    activity: Signal

    def __init__(
        self, design: Design, ports: dict[str, Port], identity: bytes, cycles: int
    ) -> None:
        self._design, self._identity, self._cycles = design, identity, cycles
        self.core = {name: Signal(port.bits, name=name) for name, port in ports.items()}
        outputs = {"tx": Out(1, init=1), "reset": Out(1), "activity": Out(1)}
        super().__init__({"line": In(1, init=1), "apart": In(1)} | outputs)
        without_reset(self.reset)

    def elaborate(self, platform: object) -> Module:
        m, core = Module(), self.core
        m.submodules.receiver = receiver = Receiver(self._cycles)
        m.submodules.transmitter = transmitter = Transmitter(self._cycles)
        m.d.comb += [receiver.line.eq(self.line), self.tx.eq(transmitter.line)]

        restarts, escapes = (receiver.data == byte for byte in (frames.RESTART, frames.ESCAPE))
        escaped = Signal()
        with m.If(receiver.valid):
            m.d.sync += escaped.eq(escapes)
        restart = receiver.valid & restarts | ResetSignal(allow_reset_less=True)
        restart = register(m, restart, "restart")

        doubt = Mux(self.apart, Status.UNTRUSTED.value << 1 | 1, 0)
        server = Server(self._design, self._identity, core, transmitter, doubt)
        m.submodules.server = ResetInserter(restart)(server.m)
        m.d.sync += [
            server.queue.put.eq(receiver.valid & ~restarts & ~escapes),
            server.queue.tail.eq(receiver.data ^ Mux(escaped, frames.ESCAPE_FLIP, 0)),
            # A new fault resets the datapath, so that `error` speaks of those now in the slots.
            self.reset.eq(restart | core.get("fault_write", 0)),
        ]
        with m.If(core["m_axis_tready"] & core["m_axis_tlast"]):
            m.d.sync += self.activity.eq(~self.activity)
        return m
