"""The netlist of a chip as it grows: its cells give it their pins and outputs, by wire."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from ...fpga.ice40_bitstream import Bitstream
from ...fpga.ice40_database import database
from ...logicsim.builder import Builder
from ...logicsim.netlist import ONE, ZERO
from ...logicsim.patches import Mix
from .flips import FLOATING, Assumption, Flip, FlipClass, unknown
from .routing import Change, Routing


class Fabric:
    """There is one clock. As a net it is high, which says that it ticks."""

    def __init__(self, bitstream: Bitstream) -> None:
        self.bits, self.rams = bitstream
        self.gates, self.routing, self.wires = Builder(), Routing(self.bits), database().wires
        self.clock = self.gates.wire(ONE)
        # Per pin that acts between the clock's edges, the nets that it can spoil.
        self.timed: dict[int, list[int]] = defaultdict(list)
        self._pins: dict[int, tuple[int, int]] = {}  # by wire: its net, and its value if open
        self._outputs = {
            wire: ZERO
            for (*_, name), wire in self.wires.items()
            if name.endswith((":out", ":lout"))
        }

    def pin(self, x: int, y: int, name: str, idle: int = ZERO) -> int:
        net = self.gates.wire(idle)
        self._pins[self.wires[x, y, name]] = net, idle
        return net

    def output(self, x: int, y: int, name: str, net: int) -> int:
        self._outputs[self.wires[x, y, name]] = net
        return net

    def is_read(self, x: int, y: int, name: str) -> bool:
        return self.wires.get((x, y, name)) in self.routing.read

    def is_driven(self, x: int, y: int, name: str) -> bool:
        return self.routing.drivers[self.wires[x, y, name]] >= 0

    def is_clocked(self, x: int, y: int, name: str) -> bool:
        return self._source(self.wires[x, y, name]) == self.clock

    def connect_pins(self) -> None:
        for wire, (net, idle) in self._pins.items():
            source = self._source(self.routing.drivers[wire])
            self.gates.connect(net, idle if source is None else source)

    def _source(self, wire: int, cut: int = -1) -> int | None:
        """The net on a wire, or None if it floats, as it does if it hangs from the wire `cut`."""
        for each in self.routing.upstream(wire):
            if each == cut or each in self._outputs:
                return None if each == cut else self._outputs[each]
        return None

    def switch_flips(self, live: Iterable[bool]) -> Iterator[Flip]:
        below, live = defaultdict(list), list(live)
        for wire, (net, _) in self._pins.items():
            for each in self.routing.upstream(wire) if live[net] else ():
                if each != wire and each in self._outputs:
                    break
                below[each].append(net)
        pins = {wire: tuple(nets) for wire, nets in below.items()}
        for change in self.routing.changes(pins):
            yield self._switch_flip(change, pins[change.sink])

    def _switch_flip(self, change: Change, pins: tuple[int, ...]) -> Flip:
        address, sink, old, new = change
        if new < 0:
            buffer = sink >= self.routing.first_column_wire
            kind, source = FlipClass.COLUMN_BUFFER if buffer else FlipClass.OPEN, None
        else:
            idle = FlipClass.IDLE_PIN if self.routing.drivers[sink] < 0 else FlipClass.SHORT
            kind, source = idle if old < 0 else FlipClass.OTHER_SOURCE, self._source(new, sink)

        assumptions: tuple[Assumption, ...] = FLOATING if source is None else ((Mix.COPY, source),)
        if new < 0 and sink in self._pins:
            assumptions = ((Mix.COPY, self._pins[sink][1]),)
        if kind is FlipClass.SHORT:  # either driver may win, or the low or the high level
            both = () if source is None or source < 0 else ((Mix.AND, source), (Mix.OR, source))
            assumptions = (None, *assumptions, *both)

        if source == self.clock or (source is not None and self.timed.keys() & pins):
            return unknown(
                address, FlipClass.TIMING, (n for p in pins for n in self.timed.get(p, [p]))
            )
        if all(self.gates.pins[pin][0] == self.clock for pin in pins):  # no level of it ticks
            assumptions = tuple(dict.fromkeys(each and (Mix.COPY, ZERO) for each in assumptions))
        return Flip(address, kind, pins, assumptions)
