"""The AXI4-Lite port of a loadable design. `design.image` has its address map."""

from itertools import groupby
from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ...design.image import GO, STOP, AddressMap
from ..logic import any_of, named, register, without_reset
from .steering import Steering, steering_signature

_SLAVE_ERROR = 2


class WeightPort(wiring.Component):
    """Serves one access at a time, a write before a read."""

    steering: Steering
    unload: Signal
    columns: list[Signal]  # what each one read in the cycle before
    row: Signal
    data: Signal
    writes: Signal  # per column, the registers' first

    def __init__(self, addresses: AddressMap) -> None:
        self._addresses, design, count = addresses, addresses.design, len(addresses.columns)
        self.pins = [name for name in design.ports if name.startswith("s_axi_")]
        ports = {name: design.ports[name] for name in (*self.pins, "unload")}
        super().__init__(
            {name: (In if port.is_input else Out)(port.bits) for name, port in ports.items()}
            | {"steering": In(steering_signature(design.schedule)), "columns": In(32).array(count)}
            | {"row": Out(design.schedule.row_bits), "data": Out(32), "writes": Out(count + 1)}
        )
        without_reset(self.data)

    def _pin(self, name: str) -> Any:
        return getattr(self, f"s_axi_{name}")

    def elaborate(self, platform: object) -> Module:
        m, pin, steering = Module(), self._pin, self.steering
        busy, writes = Signal(name="busy"), named(m, pin("awvalid") & pin("wvalid"), "offered")
        starts = named(m, ~busy & (writes | pin("arvalid")), "starts")
        with m.If(starts):
            address = register(m, Mux(writes, pin("awaddr"), pin("araddr"))[2:], "address")
            whole = register(m, pin("wstrb").all(), "whole")
            m.d.sync += busy.eq(1)
        with m.If(starts & writes):
            m.d.sync += self.data.eq(pin("wdata"))
        m.d.sync += [pin("awready").eq(starts & writes), pin("arready").eq(starts & ~writes)]
        column = address[len(self.row) :]
        m.d.comb += [pin("wready").eq(pin("awready")), self.row.eq(address)]

        stored = register(m, self._exists(column), "stored")
        named_register = register(m, (column == 0) & (self.row[1:] == 0), "is_register")
        commands = named_register & ~self.row[0] & register(m, self._obeyed(m), "obeyed")
        allowed = named(m, whole & (stored & steering.open | commands), "allowed")
        writing = register(m, pin("awready"), "writing", reset=True)
        m.d.sync += self.writes.eq(
            Mux(writing & allowed, Cat(column == at for at in range(len(self.writes))), 0)
        )
        with m.If(writing):
            m.d.sync += [pin("bvalid").eq(1), pin("bresp").eq(Mux(allowed, 0, _SLAVE_ERROR))]

        cycle = self._addresses.design.schedule.summed - 5
        free, waiting = ~steering.adding[0] & ~steering.adding[cycle], Signal(name="waiting")
        m.d.sync += waiting.eq(pin("arready") | waiting & ~free)
        fetched = register(m, waiting & free, "fetched", reset=True)
        status = Mux(named_register & ~self.row[0], Cat(steering.live, steering.open), 0)
        with m.If(fetched):
            response = Mux(stored | named_register, 0, _SLAVE_ERROR)
            m.d.sync += [pin("rresp").eq(response), pin("rvalid").eq(1)]
            identifies = register(m, named_register & self.row[0], "identifies")
            parts = [register(m, status, "status"), Mux(identifies, self._addresses.identity, 0)]
        # Registers that stay 0 unless chosen need a third of the LUTs of a multiplexer.
        for at, word in enumerate(self.columns, 1):
            parts.append(part := Signal(32, name=f"column{at}", reset_less=True))
            with m.If(fetched):
                m.d.sync += part.eq(word)
            with m.If(register(m, ~stored | (column != at), f"passes_over{at}")):
                m.d.sync += part.eq(0)
        m.d.comb += pin("rdata").eq(any_of(parts))
        for channel in "br":
            with m.If(pin(f"{channel}valid") & pin(f"{channel}ready")):
                m.d.sync += [pin(f"{channel}valid").eq(0), busy.eq(0)]
        return m

    def _exists(self, column: Value) -> Value:
        spans, numbered = [], enumerate(self._addresses.columns, 1)
        for depth, group in groupby(numbered, lambda item: len(item[1].memory.rows)):
            among = any_of([column == number for number, _ in group])
            spans.append(among & (self.row < depth) if depth < 1 << len(self.row) else among)
        return any_of(spans)

    def _obeyed(self, m: Module) -> Value:
        """Whether the data is STOP, or GO after as many words as there are."""
        total, command = len(self._addresses.words), self.data[:4]
        bits = total.bit_length()
        count = Signal(bits + 1, init=(1 << bits) - total, name="count")  # so a carry says full
        with m.If(self.unload | self.writes[0] & (command == STOP)):
            m.d.sync += count.eq(count.init)
        with m.Elif(self.writes[1:].any() & ~count[-1]):
            m.d.sync += count.eq(count + 1)
        return (command == STOP) | (command == GO) & count[-1]
