"""Faults on nets, and their text form: `NET:sa0`, `NET:sa1` and `FLIP_FLOP:flip@CYCLE`."""

import re
from typing import NamedTuple, Self

import numpy as np

from ..core.arrays import Codes
from ..core.errors import InputError
from .netlist import ONE, ZERO, Driver, Netlist
from .patches import LASTING, Mix, Patches

KINDS = ("sa0", "sa1", "flip")
UPSET = KINDS.index("flip")


class NetFaults(NamedTuple):
    """Nets stuck at 0 or 1, or flip-flops upset in one `cycle`, counted from power-up."""

    net: Codes
    value: Codes  # a place in KINDS
    cycle: Codes

    @classmethod
    def parse(cls, netlist: Netlist, *texts: str) -> Self:
        rows = [_parse(netlist, text) for text in texts]
        return cls(*np.array(rows, np.int64).reshape(-1, 3).T)

    def take(self, places: Codes | slice) -> Self:
        return type(self)(*(column[places] for column in self))

    def patches(self) -> Patches:
        """Each fault in a machine of its own."""
        upset = self.value == UPSET
        mix, other = np.where(upset, Mix.XOR, Mix.COPY), np.where(self.value, ONE, ZERO)
        cycle = np.where(upset, self.cycle, LASTING)
        return Patches(np.arange(len(upset)), self.net, mix, other, cycle)

    def names(self, netlist: Netlist) -> list[str]:
        return [
            f"{netlist.names[net]}:{KINDS[value]}" + (f"@{cycle}" if value == UPSET else "")
            for net, value, cycle in zip(*(column.tolist() for column in self), strict=True)
        ]


def _parse(netlist: Netlist, text: str) -> tuple[int, int, int]:
    match = re.fullmatch(r"(\S+):(?:(sa[01])|flip@(\d{1,15}))", str(text).strip(), re.ASCII)
    if not match:
        raise InputError(f"{text!r} is not a fault on a net; write NET:sa0|sa1 or NET:flip@CYCLE")
    name, stuck, cycle = match.groups()
    if name not in netlist.names:
        raise InputError(f"the netlist has no net {name}")
    net = netlist.names.index(name)
    if not stuck and netlist.drivers[net] != Driver.FLIP_FLOP:
        raise InputError(f"only a flip-flop can be upset, and {name} is not one")
    return net, KINDS.index(stuck or "flip"), int(cycle or 0)
