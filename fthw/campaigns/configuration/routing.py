"""The switches of a bitstream: which wire drives which, and what one flipped bit would choose."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...fpga.ice40_database import WIDTH, Switches, database

# A global net reaches a tile through a buffer in its column. This is each buffer's row, and the
# first row that it serves.
_BUFFER_ROWS, _SERVED_FROM = (4, 5, 14, 15, 26, 27), (0, 5, 11, 15, 21, 27)


class Change(NamedTuple):
    """A switch with one bit flipped. A source of -1 is none."""

    address: int
    sink: int
    old: int
    new: int


class Routing:
    """The switches that are on form trees. `drivers` has each wire's parent, or -1."""

    def __init__(self, bits: NDArray[np.bool_]) -> None:
        self.first_column_wire = len(database().wires)
        self._switches = switches = _with_globals(self.first_column_wire)
        self._patterns = (bits[switches.bits] & (switches.bits >= 0)) @ (1 << np.arange(5))
        self._sources = switches.sources[np.arange(len(self._patterns)), self._patterns]
        drivers, on = np.full(switches.sinks.max() + 1, -1), self._sources >= 0
        drivers[switches.sinks[on]] = self._sources[on]
        self.drivers: list[int] = drivers.tolist()
        self.read: set[int] = set(self._sources[on].tolist())

    def upstream(self, wire: int) -> Iterator[int]:
        """This wire, its driver, and so on."""
        seen = set()
        while wire >= 0 and wire not in seen:
            yield wire
            seen.add(wire)
            wire = self.drivers[wire]

    def changes(self, sinks: Iterable[int]) -> Iterator[Change]:
        """Every flip that changes the source of a switch into one of these wires."""
        switches = self._switches
        chosen = np.isin(switches.sinks, list(sinks))
        switch, place = np.nonzero(chosen[:, None] & (switches.bits >= 0))
        old, new = (
            self._sources[switch],
            switches.sources[switch, self._patterns[switch] ^ 1 << place],
        )
        rows = np.stack([switches.bits[switch, place], switches.sinks[switch], old, new], axis=1)
        return map(Change._make, rows[old != new].tolist())


def _with_globals(first: int) -> Switches:
    """The chip's switches, and one-bit ones for each global's source and its column buffers."""
    chip, bands = database(), len(_BUFFER_ROWS)
    real, wires = chip.switches, chip.wires
    nets = [wires[0, 1, f"glb_netwk_{number}"] for number in range(len(chip.globals))]
    added = [
        (each.bit, net, wires[*each.buffer, "fabout"], wires[x, y, f"io_{z}:D_IN_0"])
        for each, net in zip(chip.globals, nets, strict=True)
        for x, y, z in [each.pad]
    ]
    for column, (x, y) in enumerate((x, y) for x in range(WIDTH) for y in _BUFFER_ROWS):
        functions = chip.functions(x, y)
        for number, net in enumerate(nets):
            [bit] = functions[f"ColBufCtrl.glb_netwk_{number}"]
            added.append((bit, first + column * len(nets) + number, -1, net))

    numbers = np.full(first + 1, -1, np.int32)
    numbers[nets] = range(len(nets))
    sources, (switch, pattern) = real.sources.copy(), np.nonzero(numbers[real.sources] >= 0)
    column = real.columns[switch] * bands + np.digitize(real.rows[switch], _SERVED_FROM) - 1
    sources[switch, pattern] = first + column * len(nets) + numbers[sources[switch, pattern]]
    rows = np.array(added, np.int32)
    return real._replace(
        bits=np.vstack([real.bits, np.pad(rows[:, :1], ((0, 0), (0, 4)), constant_values=-1)]),
        sinks=np.append(real.sinks, rows[:, 1]),
        sources=np.vstack([sources, np.pad(rows[:, 2:], ((0, 0), (0, 30)), constant_values=-1)]),
    )
