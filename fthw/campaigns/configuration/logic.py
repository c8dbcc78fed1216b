"""A logic tile: eight cells, each a table of four inputs with a carry and a flip-flop."""

from collections.abc import Iterator, Sequence

from ...fpga.ice40_database import database
from ...logicsim.netlist import ONE, ZERO
from ...logicsim.patches import Mix
from .fabric import Fabric
from .flips import FLOATING, INVERTED, Flip, FlipClass, unknown

CELLS = 8
# Which of a cell's twenty bits hold each row of its table, and its modes.
_ROWS = (4, 14, 15, 5, 6, 16, 17, 7, 3, 13, 12, 2, 1, 11, 10, 0)
_CARRY, _REGISTER, _SETS, _ASYNCHRONOUS = 8, 9, 18, 19


def used_cells(fabric: Fabric, x: int, y: int) -> list[int]:
    functions = database().functions(x, y)
    return [
        z
        for z in range(CELLS)
        if fabric.bits[functions[f"LC_{z}"]].any() or fabric.is_read(x, y, f"lutff_{z}:out")
    ]


class LogicTile:
    """What its cells share. `carries` has the carry into each."""

    def __init__(self, fabric: Fabric, x: int, y: int) -> None:
        self.fabric, self.place, self.functions = fabric, (x, y), database().functions(x, y)
        self.clock = fabric.pin(x, y, "lutff_global:clk")
        self.reset = fabric.pin(x, y, "lutff_global:s_r")
        fabric.gates.start_cell()
        self.enable = fabric.gates.both(self.clock, fabric.pin(x, y, "lutff_global:cen", ONE))
        idle = ONE if fabric.bits[self.functions["CarryInSet"][0]] else ZERO
        carry = fabric.output(x, y, "carry_in_mux", fabric.pin(x, y, "carry_in_mux", idle))
        self.carries = [carry, *[ZERO] * CELLS]

    def flips(self, live: Sequence[bool]) -> Iterator[Flip]:
        fabric, [sets], [falling] = (
            self.fabric,
            self.functions["CarryInSet"],
            self.functions["NegClk"],
        )
        yield unknown(falling, FlipClass.TIMING, fabric.timed.get(self.clock, ()))
        chained = fabric.is_driven(*self.place, "carry_in_mux")
        ways = (None, (Mix.COPY, ONE)) if chained else (INVERTED,)
        yield Flip(sets, FlipClass.MODE, (self.carries[0],), ways)


class LogicCell:
    def __init__(self, tile: LogicTile, z: int) -> None:
        self._tile, fabric, gates = tile, tile.fabric, tile.fabric.gates
        self._addresses = tile.functions[f"LC_{z}"]
        self._bits = bits = fabric.bits[self._addresses].tolist()

        def output(name: str, net: int) -> int:
            if (*tile.place, f"lutff_{z}:{name}") in fabric.wires:  # the last has no cascade
                fabric.output(*tile.place, f"lutff_{z}:{name}", net)
            return net

        self._pins = [fabric.pin(*tile.place, f"lutff_{z}:in_{at}") for at in range(4)]
        gates.start_cell()
        self._majority = gates.majority(self._pins[1], self._pins[2], tile.carries[z])
        self._carry = output("cout", gates.wire(self._majority if bits[_CARRY] else ZERO))
        tile.carries[z + 1] = self._carry
        gates.start_cell()
        self._reset_value = gates.wire(ONE if bits[_SETS] else ZERO)
        table = gates.table(self._pins, [bits[at] for at in _ROWS])
        self._table = output("lout", gates.tap(table) if bits[_REGISTER] else gates.wire(table))
        self._out = output("out", gates.wire(self._flip_flop() if bits[_REGISTER] else self._table))
        fabric.timed[tile.clock] += [self._out] * bits[_REGISTER]

    def _flip_flop(self) -> int:
        tile, gates = self._tile, self._tile.fabric.gates
        taken = gates.mux(tile.reset, self._table, self._reset_value)
        return gates.register([taken], tile.enable)[0]

    def flips(self, live: Sequence[bool]) -> Iterator[Flip]:
        gates, bits, at = self._tile.fabric.gates, self._bits, self._addresses
        carried = FLOATING if bits[_CARRY] else ((Mix.COPY, self._majority),)
        yield Flip(at[_CARRY], FlipClass.MODE, (self._carry,), carried)
        if live[self._table]:
            gates.start_cell()
            for row, selected in gates.decode(self._pins).items():
                yield Flip(at[_ROWS[row]], FlipClass.TABLE, (self._table,), ((Mix.XOR, selected),))
        if live[self._out]:
            gates.start_cell()
            other = self._table if bits[_REGISTER] else self._flip_flop()
            yield Flip(at[_REGISTER], FlipClass.MODE, (self._out,), ((Mix.COPY, other),))
        if bits[_REGISTER] and gates.level(self._tile.reset) != ZERO:
            yield Flip(at[_SETS], FlipClass.MODE, (self._reset_value,), (INVERTED,))
            yield unknown(at[_ASYNCHRONOUS], FlipClass.TIMING, [self._out])
