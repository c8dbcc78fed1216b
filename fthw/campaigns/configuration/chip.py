"""A whole chip rebuilt from its bits alone, and every flip that touches its live logic."""

from collections.abc import Callable, Iterator, Mapping
from typing import TypeVar

import numpy as np

from ...core.arrays import Codes
from ...fpga.boards import Board
from ...fpga.ice40_bitstream import Bitstream
from ...fpga.ice40_database import Pad, Tile, database
from ...logicsim.netlist import Driver, Nets
from ...logicsim.program import Compiled
from .block_ram import ROW_BITS, ROWS, BlockRam, is_powered
from .dsp import Dsp, is_used
from .fabric import Fabric
from .flips import Flip, FlipClass, unknown
from .host import add_receiver, add_sender
from .logic import LogicCell, LogicTile, used_cells

Part = LogicTile | LogicCell | BlockRam | Dsp
AnyPart = TypeVar("AnyPart", bound=Part)


class Chip:
    """`scopes` names some cells' instances, by place. A bit on the serial line takes `cycles`."""

    def __init__(
        self, bitstream: Bitstream, board: Board, cycles: int, scopes: Mapping[str, str]
    ) -> None:
        self._fabric = fabric = Fabric(bitstream)
        self._scopes, self.scopes = scopes, ["", *sorted({*scopes.values()})]
        self._parts: list[Part] = []
        self._named: list[tuple[slice, int]] = []
        self._pads: dict[Pad, int] = {}
        self._add_pads(board, cycles)
        self._add_cells()
        fabric.connect_pins()

        netlist = fabric.gates.netlist()
        self._live = netlist.live.tolist()
        self.scope_of = self._inherited_scopes(netlist.pins)
        self.flip_flops = [
            net for net in netlist.flip_flops.tolist() if self._live[net] and net >= self._first
        ]
        self._cones: dict[int, frozenset[int]] = {}
        self.flips = list(self._live_flips())
        # The flips have added logic of their own, and the stored bits are numbered after it.
        self.compiled = Compiled(fabric.gates.netlist())

    def _add_pads(self, board: Board, cycles: int) -> None:
        fabric, gates, platform = self._fabric, self._fabric.gates, board.platform()
        pads, uart = database().pads(platform.package.lower()), platform.resources["uart", 0]
        pins = {each.name: each.ios[0] for each in uart.ios} | {
            name: platform.resources[resource, 0].ios[0]
            for name, resource in (("clock", platform.default_clk), ("error", "led"))
        }
        nets = {"clock": fabric.clock, "rx": gates.wire(add_sender(gates))}
        for name in ("clock", "rx", "tx", "error"):
            x, y, z = pad = pads[pins[name].names[0]]
            if name in nets:
                fabric.output(x, y, f"io_{z}:D_IN_0", nets[name])
            else:
                nets[name] = fabric.pin(x, y, f"io_{z}:D_OUT_0")
            self._pads[pad] = nets[name]
        add_receiver(gates, nets["tx"], cycles)
        gates.start_cell()
        error = gates.invert(nets["error"]) if pins["error"].invert else nets["error"]
        gates.outputs["error"] = [error]
        self._first = len(gates.drivers)

    def _add_cells(self) -> None:
        fabric, chip = self._fabric, database()
        for x, y in np.argwhere(chip.tiles == Tile.LOGIC).tolist():
            if cells := used_cells(fabric, x, y):
                tile = self._add("", LogicTile, fabric, x, y)
                for z in cells:
                    self._add(f"X{x}/Y{y}/lc{z}", LogicCell, tile, z)
        for x, y in np.argwhere(chip.tiles == Tile.RAM_BOTTOM).tolist():
            if is_powered(fabric, x, y):
                self._add(f"X{x}/Y{y}/ram", BlockRam, fabric, x, y)
        for (x, y), settings in chip.settings("mac16").items():
            if is_used(fabric, x, y):
                self._add(f"X{x}/Y{y}/mac16_0", Dsp, fabric, x, y, settings)

    def _add(self, place: str, make: Callable[..., AnyPart], *arguments: object) -> AnyPart:
        drivers = self._fabric.gates.drivers
        first, part = len(drivers), make(*arguments)
        self._parts.append(part)
        if place in self._scopes:
            self._named.append((slice(first, len(drivers)), self.scopes.index(self._scopes[place])))
        return part

    def _inherited_scopes(self, pins: Nets) -> Codes:
        """Per net, a place in `scopes`. Synthesis names no table, so each takes its reader's."""
        scopes = np.zeros(len(pins) + 2, np.int64)
        for nets, scope in self._named:
            scopes[nets] = scope
        scopes[-2:], fresh = -1, np.flatnonzero(scopes[:-2] * self._live)
        while len(fresh):
            reader, pin = np.nonzero(scopes[pins[fresh]] == 0)
            readers, fresh = fresh[reader], pins[fresh[reader], pin]
            scopes[fresh] = scopes[readers]
        return scopes[:-2]

    def _live_flips(self) -> Iterator[Flip]:
        live = self._live
        groups = [part.flips(live) for part in self._parts]
        for group in (*groups, self._fabric.switch_flips(live), self._pad_flips()):
            for flip in group:
                if not (nets := tuple(net for net in flip.nets if live[net])):
                    continue
                others = {each[1] for each in flip.assumptions if each and each[1] >= 0}
                if any(not self._cone(other).isdisjoint(nets) for other in others):
                    yield unknown(flip.address, FlipClass.TIMING, nets)  # it closes a loop
                else:
                    yield flip._replace(nets=nets)

    def _pad_flips(self) -> Iterator[Flip]:
        """A pad's own settings, those that its tile shares, and a PLL that takes over the clock."""
        reached: dict[int, list[int]] = {}
        for (x, y, z), net in self._pads.items():
            for name, (address, *_) in database().functions(x, y).items():
                if name.startswith((f"IOB_{z}", "IoCtrl")):
                    reached.setdefault(address, []).append(net)
        for settings in database().settings("pll").values():
            kinds = (address for name, address in settings.items() if "PLLTYPE" in name)
            reached |= {address: [self._fabric.clock] for address in kinds}
        return (unknown(address, FlipClass.SETTING, nets) for address, nets in reached.items())

    def _cone(self, net: int) -> frozenset[int]:
        """The wires that a net follows within one cycle."""
        gates, cones, waiting = self._fabric.gates, self._cones, [net]
        while net not in cones:
            driver = gates.drivers[last := waiting[-1]]
            pins = [pin for pin in gates.pins[last] if pin >= 0 and driver >= Driver.WIRE]
            if unknown_pins := [pin for pin in pins if pin not in cones]:
                waiting += unknown_pins
                continue
            parts = [frozenset([last] * (driver is Driver.WIRE)), *(cones[pin] for pin in pins)]
            largest = max(parts, key=len)
            shared = all(part <= largest for part in parts)
            cones[waiting.pop()] = largest if shared else largest.union(*parts)
        return cones[net]

    def stored_bits(self) -> Iterator[tuple[BlockRam, Codes, Codes, int]]:
        """Each block RAM, its used bits, their numbers as nets, and its scope."""
        rams = (part for part in self._parts if isinstance(part, BlockRam))
        for number, ram in enumerate(rams):
            bits, netlist = np.array(ram.used_bits(self._live), np.int64), self.compiled.netlist
            scope = self.scope_of[netlist.memories[number].reads[0].data[0]]
            yield ram, bits, len(netlist) + number * ROWS * ROW_BITS + bits, int(scope)
