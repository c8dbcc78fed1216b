"""Keeps the copies in an iCE40 netlist from sharing what one flipped bit can break.

A tile has one switch for its clock, and the router drives each constant from one cell. So each
copy gets constants of its own. Its 1 also enables its plain flip-flops, since those with different
enables cannot be placed in one tile.
"""

import re
from typing import Any

_ENABLED = {"SB_DFF": "SB_DFFE", "SB_DFFSR": "SB_DFFESR", "SB_DFFSS": "SB_DFFESS"}


def separate_copies(module: dict[str, Any]) -> None:
    """Changes a flat module in Yosys's JSON form."""
    cells, nets = module["cells"], module["netnames"]
    first = 1 + max(bit for net in nets.values() for bit in net["bits"] if isinstance(bit, int))
    for cell in cells.values():
        named = re.search(r"_copy(\d) ", cell["attributes"].get("hdlname", ""))
        zero, pins = first + 2 * (int(named[1]) if named else 0), cell["connections"]
        if cell["type"] in _ENABLED:
            cell["type"], pins["E"] = _ENABLED[cell["type"]], ["1"]
            cell["port_directions"]["E"] = "input"
        for name, bits in pins.items() if "_IO" not in cell["type"] else ():
            pins[name] = [zero + int(bit) if _needs_wire(name, bit) else bit for bit in bits]
    for number in range(6):
        nets[f"constant{number}"] = {"bits": [first + number]}
        cells[f"constant{number}_source"] = {
            "type": "SB_LUT4",
            "parameters": {"LUT_INIT": str(number % 2) * 16},
            "port_directions": {"O": "output"},
            "connections": {"O": [first + number]},
        }


def _needs_wire(pin: str, bit: int | str) -> bool:
    """The chip holds other pins at their constants by itself."""
    return pin not in ("CI", "CE") if bit == "1" else bit == "0" and pin.startswith("WCLK")
