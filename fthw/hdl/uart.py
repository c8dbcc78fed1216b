"""A UART's two halves: eight data bits, no parity and one stop bit, at `divisor` cycles a bit."""

from amaranth import Cat, Const, Module, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ..core.errors import InputError, require_integer
from .frames import MOST_BAUD
from .logic import without_reset

_FEWEST_CYCLES = 4  # in a bit: with fewer, the receiver cannot find its middle
_TOLERANCE = 0.01  # the two ends together may differ by about 2% at that rate


def divisor(clock_hz: float, baud: int) -> int:
    """Cycles per bit."""
    cycles = max(round(clock_hz / require_integer("baud", baud, 1, MOST_BAUD)), _FEWEST_CYCLES)
    if abs(clock_hz / cycles / baud - 1) > _TOLERANCE:
        raise InputError(
            f"a {clock_hz / 1e6:g} MHz clock cannot make {baud:,} baud; "
            f"the nearest it can make is {clock_hz / cycles:,.0f}"
        )
    return cycles


def _ticks(m: Module, cycles: int, running: Value, first: int) -> Signal:
    """High in the `first`th cycle of `running`, from 0, and every `cycles` cycles from then on."""
    timer = Signal(range(-1, cycles))  # its sign is the tick, which needs no comparator
    tick = Signal()
    m.d.comb += tick.eq(timer[-1])
    m.d.sync += timer.eq(timer - 1)
    with m.If(tick):
        m.d.sync += timer.eq(cycles - 2)
    with m.If(~running):
        m.d.sync += timer.eq(first - 1)
    return tick


class Receiver(wiring.Component):
    """`valid` is high for one cycle a byte. A byte with no stop bit is dropped.

    `line` must already be in step with the clock.
    """

    line: Signal
    data: Signal
    valid: Signal

    def __init__(self, cycles: int) -> None:
        self._cycles = cycles
        super().__init__({"line": In(1, init=1), "data": Out(8), "valid": Out(1)})
        without_reset(self.data)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        level, running = self.line, Signal()
        tick = _ticks(m, self._cycles, running, first=self._cycles // 2 - 1)
        bits = Signal(9)  # the start bit, the only zero at first, reaches bit 0 after the data

        m.d.sync += self.valid.eq(0)
        with m.If(~running):
            m.d.sync += [running.eq(~level), bits.eq(-1)]
        with m.Elif(tick):
            m.d.sync += bits.eq(Cat(bits[1:], level))
            with m.If(~bits[0]):
                m.d.sync += [running.eq(0), self.data.eq(bits[1:]), self.valid.eq(level)]
            with m.Elif(bits.all() & level):  # a glitch, not a start bit
                m.d.sync += running.eq(0)
        return m


class Transmitter(wiring.Component):
    """Takes `data` when `valid`, which may be high only while `ready`.

    `ready` comes back as the stop bit begins, so that bytes can follow with no gap.
    """

    line: Signal
    data: Signal
    valid: Signal
    ready: Signal

    def __init__(self, cycles: int) -> None:
        self._cycles = cycles
        super().__init__(
            {"line": Out(1, init=1), "data": In(8), "valid": In(1), "ready": Out(1, init=1)}
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        tick = _ticks(m, self._cycles, Const(1), first=1)
        bits = Signal(10)

        with m.If(self.valid):
            m.d.sync += [bits.eq(Cat(0, self.data, 1)), self.ready.eq(0)]
        with m.Elif(tick & ~self.ready):
            m.d.sync += [self.line.eq(bits[0]), bits.eq(bits[1:]), self.ready.eq(bits[1:] == 0)]
        return m
