"""What a flipped bit is, as a fault."""

from collections.abc import Iterable
from enum import StrEnum
from typing import NamedTuple

from ...logicsim.netlist import ONE, ZERO
from ...logicsim.patches import Mix


class FlipClass(StrEnum):
    UNUSED = "unused"
    UNDOCUMENTED = "undocumented"
    TABLE = "table"
    MODE = "mode"
    OPEN = "open"
    OTHER_SOURCE = "other source"
    SHORT = "short"
    IDLE_PIN = "idle pin"
    COLUMN_BUFFER = "column buffer"
    SETTING = "setting"
    TIMING = "timing"
    STORED = "stored"
    UPSET = "upset"


NOT_SIMULATED = (FlipClass.UNDOCUMENTED, FlipClass.SETTING, FlipClass.TIMING)

Assumption = tuple[Mix, int] | None  # how another net is mixed in, or None if nothing changes
FLOATING: tuple[Assumption, ...] = ((Mix.COPY, ZERO), (Mix.COPY, ONE))
INVERTED: Assumption = (Mix.XOR, ONE)


class Flip(NamedTuple):
    """All of `nets` change in the same way, which is one of the `assumptions`."""

    address: int
    kind: FlipClass
    nets: tuple[int, ...]
    assumptions: tuple[Assumption, ...]


def unknown(address: int, kind: FlipClass, nets: Iterable[int]) -> Flip:
    """A flip that cannot be simulated may do nothing, or spoil all the nets that it reaches."""
    return Flip(address, kind, tuple(nets), (None, *FLOATING, INVERTED))
