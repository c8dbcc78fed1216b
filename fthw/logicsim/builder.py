"""Makes a netlist of cells from small pieces: multiplexers, tables, adders and registers."""

from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray

from .netlist import ONE, ZERO, Driver, Memory, MemoryPort, Netlist, Nets

Bits = Sequence[int]  # nets, the lowest first


def constant(value: int, bits: int) -> list[int]:
    return [ONE if value >> place & 1 else ZERO for place in range(bits)]


class Builder:
    """Each method gives nets, and adds no gate where a constant settles the matter.

    New gates belong to the cell that `start_cell` began. A wire is a cell of its own.
    """

    def __init__(self) -> None:
        self.drivers: list[Driver] = []
        self.pins: list[tuple[int, int, int]] = []
        self._cells: list[int] = []
        self._cell = -1
        self._high: list[int] = []
        self._memories: list[Memory] = []
        self.inputs: dict[str, list[int]] = {}
        self.outputs: dict[str, Bits] = {}

    def start_cell(self) -> None:
        self._cell = -1

    def _add(self, driver: Driver, a: int = ZERO, b: int = ZERO, s: int = ZERO) -> int:
        net = len(self.drivers)
        if self._cell < 0 and driver is not Driver.WIRE:
            self._cell = net
        self.drivers.append(driver)
        self.pins.append((a, b, s))
        self._cells.append(net if driver is Driver.WIRE else self._cell)
        return net

    def input(self, name: str, bits: int = 1) -> list[int]:
        return self.inputs.setdefault(name, [self._add(Driver.INPUT) for _ in range(bits)])

    def wire(self, source: int = ZERO) -> int:
        return self._add(Driver.WIRE, source)

    def tap(self, source: int) -> int:
        """A wire within the cell."""
        net = self.wire(source)
        self._cell = self._cells[net] = net if self._cell < 0 else self._cell
        return net

    def flip_flop(self, *, high: bool = False) -> int:
        self._high += [len(self.drivers)] * high
        return self._add(Driver.FLIP_FLOP)

    def connect(self, net: int, source: int) -> int:
        """Say what a wire or a flip-flop takes."""
        self.pins[net] = source, ZERO, ZERO
        return net

    def hold(self, flip_flops: Bits, data: Bits, enable: int, reset: int = ZERO) -> None:
        for net, bit in zip(flip_flops, data, strict=True):
            self.connect(net, self.mux(reset, self.mux(enable, net, bit), ZERO))

    def register(self, data: Bits, enable: int, reset: int = ZERO) -> list[int]:
        flip_flops = [self.flip_flop() for _ in data]
        self.hold(flip_flops, data, enable, reset)
        return flip_flops

    def level(self, net: int) -> int | None:
        """ZERO or ONE, if the net is wired to that."""
        while net >= 0 and self.drivers[net] is Driver.WIRE:
            net = self.pins[net][0]
        return net if net < 0 else None

    def memory(
        self, contents: NDArray[np.bool_], address: Bits, write: tuple[Bits, Bits, Bits] | None
    ) -> list[int]:
        """What is read at `address`. `write` has an address, data, and an enable for each bit."""
        self.start_cell()
        data = [self._add(Driver.MEMORY) for _ in contents[0]]
        self.start_cell()
        read = MemoryPort(*map(_array, (address, data, ())))
        writes = (MemoryPort(*map(_array, write)),) if write else ()
        self._memories.append(Memory("", "", contents, (read,), writes))
        return data

    def mux(self, select: int, low: int, high: int) -> int:
        if select < 0 or low == high:
            return high if select == ONE else low
        return select if (low, high) == (ZERO, ONE) else self._add(Driver.MUX, low, high, select)

    def xor(self, a: int, b: int) -> int:
        if ZERO in (a, b) or a == b:
            return ZERO if a == b else b if a == ZERO else a
        return self._add(Driver.XOR, a, b)

    def invert(self, net: int) -> int:
        return self.xor(net, ONE)

    def both(self, a: int, b: int) -> int:
        return self.mux(a, ZERO, b) if b != ZERO else ZERO

    def choose(self, select: int, low: Bits, high: Bits) -> list[int]:
        return [self.mux(select, *pair) for pair in zip(low, high, strict=True)]

    def equals(self, bits: Bits, value: int) -> int:
        same = ONE
        for place, bit in enumerate(bits):
            same = self.both(bit, same) if value >> place & 1 else self.mux(bit, same, ZERO)
        return same

    def decode(self, bits: Bits) -> dict[int, int]:
        """Each number that the bits can spell, with a net that says when they do."""
        spelt = {0: ONE}
        for place, bit in enumerate(bits):
            level = self.level(bit)
            bit = bit if level is None else level
            lows = {value: self.mux(bit, net, ZERO) for value, net in spelt.items()}
            highs = {value | 1 << place: self.both(bit, net) for value, net in spelt.items()}
            spelt = {value: net for value, net in (lows | highs).items() if net != ZERO}
        return spelt

    def table(self, inputs: Bits, rows: Sequence[bool]) -> int:
        """The row that the inputs number."""

        @cache
        def part(rows: tuple[bool, ...]) -> int:
            if len(rows) == 1:
                return ONE if rows[0] else ZERO
            select = inputs[len(rows).bit_length() - 2]
            low, high = rows[: len(rows) // 2], rows[len(rows) // 2 :]
            if all(a != b for a, b in zip(low, high, strict=True)):
                return self.xor(select, part(low))
            return self.mux(select, part(low), part(high))

        return part(tuple(rows))

    def majority(self, a: int, b: int, c: int) -> int:
        return self.mux(self.xor(a, b), a, c)

    def add(self, a: Bits, b: Bits, carry: int = ZERO) -> list[int]:
        """The sum, which is one bit wider."""
        total = []
        for x, y in zip(a, b, strict=True):
            differ = self.xor(x, y)
            total.append(self.xor(differ, carry))
            carry = self.mux(differ, x, carry)
        return [*total, carry]

    def multiply(self, a: Bits, b: Bits, a_signed: bool, b_signed: bool) -> list[int]:
        """A product of sign bit and other bit weighs minus one: its inverse, less a constant."""
        width = len(a) + len(b)
        minus = [
            [
                (a_signed and i == len(a) - 1) != (b_signed and j == len(b) - 1)
                for i in range(len(a))
            ]
            for j in range(len(b))
        ]
        offset = sum(sign << i + j for j, row in enumerate(minus) for i, sign in enumerate(row))
        total = [ZERO] * width
        for j, (y, row) in enumerate(zip(b, minus, strict=True)):
            terms = [
                self.mux(y, ONE, self.invert(x)) if sign else self.both(y, x)
                for x, sign in zip(a, row, strict=True)
            ]
            total[j : j + len(a) + 1] = self.add(total[j : j + len(a)], terms)
        return self.add(total, constant(-offset, width))[:width]

    def netlist(self) -> Netlist:
        unnamed = ("",) * len(self.drivers)
        return Netlist(
            names=unnamed,
            scopes=unnamed,
            drivers=np.array(self.drivers, np.int8),
            pins=np.array(self.pins, np.int32),
            initial=np.isin(np.arange(len(unnamed)), self._high),
            memories=tuple(self._memories),
            inputs={name: _array(nets) for name, nets in self.inputs.items()},
            outputs={name: _array(nets) for name, nets in self.outputs.items()},
            cells=np.array(self._cells),
        )


def _array(nets: Bits) -> Nets:
    return np.array(nets, np.int32)
