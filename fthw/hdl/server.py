"""What the serial link does with the bytes that it has received."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.crc.catalog import CRC32_ISO_HDLC  # pyright: ignore[reportMissingImports]
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out

from ..design.design import Design
from ..design.streams import Status
from . import frames
from .frames import Command
from .logic import any_of, counter, register, select
from .uart import Transmitter


class _Queue(wiring.Component):
    """A ring of bytes. The host never overfills it, so it does without a FIFO's slow level logic.

    `head` holds the oldest byte while `waiting`, which is low for two cycles after a `take`.
    """

    put: Signal
    tail: Signal
    take: Signal
    head: Signal
    waiting: Signal

    def __init__(self) -> None:
        super().__init__(
            {"put": In(1), "tail": In(8), "take": In(1), "head": Out(8), "waiting": Out(1)}
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.ring = ring = Memory(shape=8, depth=frames.QUEUE_BYTES + 1, init=[])
        writer, reader = ring.write_port(), ring.read_port()
        m.d.comb += [writer.en.eq(self.put), writer.data.eq(self.tail)]
        with m.If(self.put):
            m.d.sync += writer.addr.eq(writer.addr + 1)
        with m.If(self.take):
            m.d.sync += reader.addr.eq(reader.addr + 1)
        fetched = register(m, (writer.addr != reader.addr) & ~self.take, "fetched", reset=True)
        m.d.sync += [self.head.eq(reader.data), self.waiting.eq(fetched & ~self.take)]
        return m


class Server:
    """Serves one request at a time.

    It moves a byte in at most every fourth cycle, so that each decision can wait for a register
    and the link never limits the clock. The bits of `doubt` are set in every status.
    """

    def __init__(
        self,
        design: Design,
        identity: bytes,
        core: dict[str, Signal],
        transmitter: Transmitter,
        doubt: Value,
    ) -> None:
        self.design, self.core = design, core
        self.m = m = Module()
        m.submodules.queue = self.queue = _Queue()
        checksum: Any = CRC32_ISO_HDLC(8).create()
        m.submodules.checksum = checksum
        self.states = {"command": Signal(init=1, name="in_command")}  # one-hot
        self.got, self.sent, self.last = (
            Signal(name="got"),
            Signal(name="sent"),
            Signal(name="last"),
        )
        self.reads: dict[str, int] = {}  # the states that take bytes, and how many
        self.writes: dict[str, Value] = {}  # those that give bytes, and which

        beat_bytes = design.input_stream.data_bits // 8
        fault_bytes = sum(frames.fault_field_bytes(design)) if design.fault_slots else 0
        write_bytes = frames.address_bytes(design) + 4 if design.loadable else 0
        longest = max(beat_bytes, fault_bytes, write_bytes)
        self.body = Signal(8 * longest, name="body", reset_less=True)
        with m.If(self.got):
            m.d.sync += self.body.eq(Cat(self.body[8:], self.queue.head))

        self.serve(Command.IDENTIFY, "nonce")
        self.read("nonce", frames.NONCE_BYTES, then="identity")
        self.write("identity", Cat(Const(byte, 8) for byte in identity), then="status")
        self.infer(beat_bytes)
        if design.fault_slots:
            self.inject(fault_bytes)
        if design.loadable:
            self.store(write_bytes)
        status = Signal(len(Status), name="result_status")
        if "m_axis_tuser" in core:
            with m.If(self.state("accept") | self.state("command")):
                m.d.sync += status.eq(Mux(self.state("accept"), core["m_axis_tuser"], 0))
        self.write(
            "status", Cat(core.get("error", 0), status, Const(0, 5)) | doubt, then="checksum"
        )
        self.write("checksum", checksum.crc, then="command")
        self.move_bytes(transmitter)
        m.d.sync += [
            checksum.valid.eq(self.got | self.sent & ~self.state("checksum")),
            checksum.data.eq(Mux(self.got, self.queue.head, transmitter.data)),
        ]

    def infer(self, beat_bytes: int) -> None:
        m, core, beats = self.m, self.core, self.design.input_stream.beats
        beat = counter(beats, "beat")
        m.d.sync += core["s_axis_tlast"].eq(beat == beats - 1)
        m.d.comb += [
            core["s_axis_tdata"].eq(self.body[-8 * beat_bytes :]),
            core["s_axis_tvalid"].eq(self.state("offer")),
            core["m_axis_tready"].eq(self.state("accept")),
        ]
        with m.If(self.state("offered")):
            m.d.sync += beat.eq(Mux(core["s_axis_tlast"], 0, beat + 1))

        self.serve(Command.SAMPLE, "sample")
        self.read("sample", beat_bytes, then="offer")
        self.go("offer", core["s_axis_tready"], "offered")
        self.go("offered", ~core["s_axis_tlast"], "sample")
        self.go("offered", core["s_axis_tlast"], "compute")
        self.go("compute", core["m_axis_tvalid"], "result")
        self.write("result", core["m_axis_tdata"], then="accept")
        self.go("accept", ~core["m_axis_tlast"], "compute")
        self.go("accept", core["m_axis_tlast"], "status")

    def inject(self, size: int) -> None:
        rest = self.body[-8 * size :]
        for field, width in frames.fault_field_bytes(self.design)._asdict().items():
            self.m.d.comb += self.core[f"fault_{field}"].eq(rest[: 8 * width])
            rest = rest[8 * width :]
        self.m.d.comb += self.core["fault_write"].eq(self.state("inject"))
        self.serve(Command.FAULT, "fault")
        self.read("fault", size, then="inject")
        self.go("inject", 1, "status")

    def store(self, size: int) -> None:
        core = self.core
        self.m.d.comb += [
            core["s_axi_awaddr"].eq(self.body[-8 * size : -32]),
            core["s_axi_wdata"].eq(self.body[-32:]),
            core["s_axi_wstrb"].eq(15),
            core["s_axi_awvalid"].eq(self.state("store")),
            core["s_axi_wvalid"].eq(self.state("store")),
            core["s_axi_bready"].eq(self.state("stored")),
        ]
        self.serve(Command.WRITE, "word")
        self.read("word", size, then="store")
        self.go("store", core["s_axi_awready"], "stored")
        self.go("stored", core["s_axi_bvalid"], "response")
        self.write("response", Cat(core["s_axi_bresp"], Const(0, 6)), then="status")

    def state(self, name: str) -> Signal:
        return self.states.setdefault(name, Signal(name=f"in_{name}"))

    def go(self, state: str, when: Any, then: str) -> None:
        with self.m.If(self.state(state) & when):
            self.m.d.sync += [self.state(state).eq(0), self.state(then).eq(1)]

    def serve(self, command: Command, state: str) -> None:
        asked = register(self.m, self.queue.head == command, f"asks_{state}")
        self.go("command", self.got & asked, state)

    def read(self, state: str, size: int, *, then: str) -> None:
        self.reads[state] = size
        self.go(state, self.got & self.last, then)

    def write(self, state: str, value: Value, *, then: str) -> None:
        self.writes[state] = value
        self.go(state, self.sent & self.last, then)

    def move_bytes(self, transmitter: Transmitter) -> None:
        """Pulse `got` or `sent` for each byte of a state, with `last` on the last of them."""
        m, reads = self.m, {"command": 1} | self.reads
        sizes = reads | {state: len(value) // 8 for state, value in self.writes.items()}
        count = counter(max(sizes.values()), "count")
        with m.If(self.got | self.sent):
            m.d.sync += count.eq(Mux(self.last, 0, count + 1))

        reading, writing = (Cat(map(self.state, names)).any() for names in (reads, self.writes))
        ends = [self.state(state) & (count == size - 1) for state, size in sizes.items()]
        m.d.sync += [
            self.got.eq(reading & self.queue.waiting & ~self.got),
            self.sent.eq(writing & transmitter.ready & ~self.sent),
            self.last.eq(any_of(ends)),
        ]
        outgoing = [
            Mux(
                self.state(state),
                select(count, [value[at:][:8] for at in range(0, len(value), 8)]),
                0,
            )
            for state, value in self.writes.items()
        ]
        m.d.comb += [
            self.queue.take.eq(self.got),
            transmitter.valid.eq(self.sent),
            transmitter.data.eq(register(m, any_of(outgoing), "outgoing")),
        ]
