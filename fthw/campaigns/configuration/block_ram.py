"""A block RAM: 256 rows of 16 bits, which each port may see as more rows of fewer bits."""

from collections.abc import Iterator, Sequence

import numpy as np

from ...fpga.ice40_database import database
from ...logicsim.netlist import ONE, ZERO
from .fabric import Fabric
from .flips import Flip, FlipClass, unknown

ROWS, ROW_BITS = 256, 16
_ROW_PINS = 8


def is_powered(fabric: Fabric, x: int, y: int) -> bool:
    return bool(fabric.bits[database().functions(x, y)["RamConfig.PowerUp"]])


def _pin_of(bit: int, mode: int) -> int:
    """In mode m, 2^m neighbouring bits share a data pin, and the high address bits choose one."""
    return (bit >> mode << mode) + (0, 0, 1, 3)[mode]


class BlockRam:
    """`y` is the lower of its two tiles."""

    def __init__(self, fabric: Fabric, x: int, y: int) -> None:
        self.place, self._fabric, gates = (x, y), fabric, fabric.gates
        self._functions = [
            *database().functions(x, y).items(),
            *database().functions(x, y + 1).items(),
        ]
        modes = [fabric.bits[dict(self._functions)[f"RamConfig.CBIT_{at}"][0]] for at in range(4)]
        write_mode, self._mode = (int(low + 2 * high) for low, high in (modes[:2], modes[2:]))
        self.writable = fabric.is_clocked(*self._wire("WCLK"))

        self._address = self._pins("RADDR", _ROW_PINS + self._mode)
        clocks = [fabric.pin(*self._wire(f"{side}CLK")) for side in "RW"]
        write = self._write_port(clocks[1], write_mode) if self.writable else None
        row = gates.memory(fabric.rams[x, y], self._address[:_ROW_PINS], write)
        held = gates.register([*row, *self._address[_ROW_PINS:]], self._enable("R", clocks[0]))
        gates.start_cell()
        words = [[bit] for bit in held[:ROW_BITS]]
        for select in held[ROW_BITS:]:
            words = [gates.choose(select, *words[at : at + 2]) for at in range(0, len(words), 2)]
        self._data = {}
        for at, [bit] in enumerate(words):
            pin = _pin_of(at << self._mode, self._mode)
            self._data[pin] = fabric.output(*self._wire(f"RDATA_{pin}"), gates.wire(bit))
        for clock in clocks:
            fabric.timed[clock] += self._data.values()

    def _wire(self, name: str) -> tuple[int, int, str]:
        x, y = self.place
        return x, y + ((x, y, f"ram:{name}") not in self._fabric.wires), f"ram:{name}"

    def _pins(self, name: str, count: int) -> list[int]:
        return [self._fabric.pin(*self._wire(f"{name}_{at}")) for at in range(count)]

    def _enable(self, side: str, clock: int) -> int:
        fabric, gates = self._fabric, self._fabric.gates
        ticks = gates.both(clock, fabric.pin(*self._wire(f"{side}CLKE"), ONE))
        return gates.both(ticks, fabric.pin(*self._wire(f"{side}E")))

    def _write_port(self, clock: int, mode: int) -> tuple[list[int], list[int], list[int]]:
        gates, bits = self._fabric.gates, range(ROW_BITS)
        gates.start_cell()
        address, data = self._pins("WADDR", _ROW_PINS + mode), self._pins("WDATA", ROW_BITS)
        enable = self._enable("W", clock)
        if mode:
            parts = [gates.equals(address[_ROW_PINS:], part) for part in range(1 << mode)]
            enables = [gates.both(enable, part) for part in parts] * (ROW_BITS >> mode)
        else:
            enables = [gates.mux(mask, enable, ZERO) for mask in self._pins("MASK", ROW_BITS)]
        return address[:_ROW_PINS], [data[_pin_of(bit, mode)] for bit in bits], enables

    def flips(self, live: Sequence[bool]) -> Iterator[Flip]:
        for name, (address, *_) in self._functions:
            if not name.startswith("ColBufCtrl"):
                yield unknown(address, FlipClass.SETTING, self._data.values())

    def used_bits(self, live: Sequence[bool]) -> list[int]:
        """The bits, counted row by row, that the address can reach and that something reads."""
        rows, bits = np.divmod(np.arange(ROWS * ROW_BITS), ROW_BITS)
        used = np.array([live[self._data[_pin_of(bit, self._mode)]] for bit in range(ROW_BITS)])[
            bits
        ]
        address = rows | bits % (1 << self._mode) << _ROW_PINS
        for place, pin in enumerate(self._address):
            if (level := self._fabric.gates.level(pin)) is not None:
                used &= address >> place & 1 == (level == ONE)
        return np.flatnonzero(used).tolist()
