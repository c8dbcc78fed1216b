"""A design's Verilog, flattened, without its memories, multipliers and any faulty copies."""

import json
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

Yosys = Callable[[str], str]  # runs a script in the work folder


class Pin(NamedTuple):
    """A port that a circuit gained where a cell was taken out."""

    name: str
    bits: int


class Box(NamedTuple):
    """A memory or a multiplier, which a proof need not look into."""

    kind: tuple[str, str]  # equal for copies of one, if their widths and contents are too
    reading: list[Pin]
    data: Pin
    writing: list[Pin]


class Circuit(NamedTuple):
    name: str  # of its module, which is in `NAME.il`
    boxes: list[Box]
    faulty: list[Pin]  # what the faulty copies gave


class Circuits:
    def __init__(self, verilog: str, top: str, folder: Path, yosys: Yosys) -> None:
        self._top, self._folder, self._yosys = top, folder, yosys
        (folder / "design.v").write_text(verilog, "utf-8")
        yosys(
            f"read_verilog design.v; hierarchy -check -top {top}; proc -norom\n"
            "setattr -mod -unset keep_hierarchy; setattr -unset keep_hierarchy\n"
            "opt_clean; memory_collect; setundef -zero -undriven -init -params\n"
            "rename -enumerate -pattern multiplier% t:$mul\n"
            "write_rtlil design.il; tee -q -o copies.txt select -list c:*_copy2"
        )
        listed = (folder / "copies.txt").read_text("utf-8")
        self.triplicated: list[str] = re.findall(r"/(\w+)_copy2$", listed, re.MULTILINE)

    def without(self, name: str, blocks: Sequence[str] = (), copy: int = 0) -> Circuit:
        """The circuit in which this copy of these blocks may give any values."""
        cut = [f"{block}_copy{copy}" if copy else block for block in blocks]
        self._yosys(
            "read_rtlil design.il\n"
            + "".join(f"setattr -set keep_hierarchy 1 c:{cell}\n" for cell in cut)
            + f"flatten -noscopeinfo; rename {self._top} {name}; cd {name}\n"
            "select -set removed t:$mem_v2 t:$mul %u a:keep_hierarchy %u\n"
            "json -o cells.json @removed; expose -evert @removed; cd ..\n"
            f"hierarchy -top {name}; write_rtlil {name}.il"
        )
        modules = json.loads((self._folder / "cells.json").read_bytes())["modules"]
        boxes, faulty = [], []
        for label, cell in modules.get(name, {}).get("cells", {}).items():
            pins = {
                port: Pin(f"{label}.{port}", len(bits))
                for port, bits in cell["connections"].items()
                if bits
            }
            if cell["type"] in ("$mem_v2", "$mul"):
                boxes += [_box(label, cell, pins)] if pins.keys() & {"RD_DATA", "Y"} else []
            else:
                faulty += [
                    x for port, x in pins.items() if cell["port_directions"][port] != "input"
                ]
        return Circuit(name, boxes, faulty)


def _box(label: str, cell: dict[str, Any], pins: dict[str, Pin]) -> Box:
    reading, [data], writing = (
        [pins[port] for port in ports.split() if port in pins]
        for ports in ("RD_ADDR A B", "RD_DATA Y", "WR_EN WR_ADDR WR_DATA")
    )
    kind = re.sub(r"_copy\d", "", label), json.dumps(cell["parameters"] | {"MEMID": None})
    return Box(kind, reading, data, writing)
