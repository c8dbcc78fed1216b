"""Yosys's JSON form of a flat module, as a `Netlist` whose nets have names."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ..core.errors import ToolError
from .netlist import ONE, ZERO, Driver, Memory, MemoryPort, Netlist, Nets, block_of

Json = dict[str, Any]

_DRIVERS = {f"$_{gate.name}_": gate for gate in Driver if gate >= Driver.NOT}
_DRIVERS |= {"$_DFF_P_": Driver.FLIP_FLOP, "$mem_v2": Driver.MEMORY}
_CORE = re.compile(r"^core(\.|$)")  # a mere wrapper: the instances in it count as the top's own


class Wire(NamedTuple):
    """A net as Yosys has it: `bit` is its number there."""

    bit: int
    scope: str
    driver: Driver
    pins: list[int | str]


def wires_of(module: Json) -> list[Wire]:
    """Every net, in the order of the netlist: the inputs, then instance by instance."""
    inputs = [port for port in module["ports"].values() if port["direction"] == "input"]
    wires = [Wire(bit, "", Driver.INPUT, []) for port in inputs for bit in port["bits"]]
    for name, cell in module["cells"].items():
        driver, pins = _DRIVERS.get(cell["type"]), cell["connections"]
        clocks = pins.get("C", []) + pins.get("WR_CLK", [])
        if driver is None or {*clocks} - {*module["ports"]["clk"]["bits"]}:
            raise ToolError(f"the Verilog has a {cell['type']} that is not a gate or timed by clk")
        outputs = pins.get("Y") or pins.get("Q") or pins["RD_DATA"]
        read = [pins[pin][0] for pin in "DABS" if pin in pins]
        wires += [Wire(bit, _scope(name, cell), driver, read) for bit in outputs]
    return sorted(wires, key=lambda wire: (wire.scope, min(wire.driver, Driver.NOT)))


def read_netlist(module: Json) -> Netlist:
    wires = wires_of(module)
    numbers = defaultdict(lambda: ZERO, {wire.bit: net for net, wire in enumerate(wires)})
    numbers: dict[int | str, int] = numbers | {"1": ONE}

    def nets(bits: list[int | str]) -> Nets:
        return np.array([numbers[bit] for bit in bits], np.int32)

    def ports(direction: str) -> dict[str, Nets]:
        listed = module["ports"].items()
        return {name: nets(port["bits"]) for name, port in listed if port["direction"] == direction}

    def memory(name: str, cell: Json) -> Memory:
        parameters, pins = cell["parameters"], cell["connections"]
        width = int(parameters["WIDTH"], 2)

        def memory_ports(side: str) -> Iterator[MemoryPort]:
            count = int(parameters[f"{side}_PORTS"], 2)
            enables = pins["WR_EN"] if side == "WR" else []
            parts = (nets(pins[f"{side}_ADDR"]), nets(pins[f"{side}_DATA"]), nets(enables))
            return (
                map(MemoryPort, *(np.split(part, count) for part in parts)) if count else iter(())
            )

        contents = np.frombuffer(parameters["INIT"].encode(), "S1")[::-1] == b"1"
        reads, writes = tuple(memory_ports("RD")), tuple(memory_ports("WR"))
        name = _scope(name, cell)
        return Memory(name, block_of(name), contents.reshape(-1, width), reads, writes)

    ones = {
        bit
        for named in module["netnames"].values()
        for bit, value in zip(
            named["bits"], named["attributes"].get("init", "")[::-1], strict=False
        )
        if value == "1"
    }
    return Netlist(
        names=tuple(_names(module, wires)),
        scopes=tuple(wire.scope for wire in wires),
        drivers=np.array([wire.driver for wire in wires], np.int8),
        pins=nets([bit for wire in wires for bit in [*wire.pins, *"000"][:3]]).reshape(-1, 3),
        initial=np.array([wire.driver is Driver.FLIP_FLOP and wire.bit in ones for wire in wires]),
        memories=tuple(memory(*item) for item in module["cells"].items() if _is_memory(item[1])),
        inputs=ports("input"),
        outputs=ports("output"),
    )


def _is_memory(cell: Json) -> bool:
    return cell["type"] == "$mem_v2"


def _scope(name: str, cell: Json) -> str:
    path = name if _is_memory(cell) else cell["attributes"].get("scopename", "")
    # A table is named after the module that it was cut from, and Amaranth numbers clashing names.
    path = re.sub(r"\$\d+", "", re.sub(r"\S*_table$", "table", path)).replace(" ", ".")
    return _CORE.sub("", path)


def _names(module: Json, wires: list[Wire]) -> Iterator[str]:
    """A net's name in the Verilog of its own instance, or else a number there."""
    aliases = defaultdict(list)
    for name, named in module["netnames"].items():
        if re.fullmatch(r"([a-z]\w*\.)*[a-z]\w*", name, re.ASCII | re.IGNORECASE):
            for place, bit in enumerate(named["bits"]):
                aliases[bit].append(
                    (_CORE.sub("", name), place if len(named["bits"]) > 1 else None)
                )

    counts = Counter()
    for scope, driver, bit in ((wire.scope, wire.driver, wire.bit) for wire in wires):
        own = [alias for alias in aliases[bit] if alias[0].rpartition(".")[0] == scope]
        if driver is Driver.INPUT:
            own = [alias for alias in own if alias[0] in module["ports"]]
        if own:
            name, place = min(own, key=lambda alias: (len(alias[0]), alias))
            yield name if place is None else f"{name}.b{place}"
        else:
            letter = {Driver.MEMORY: "data.b", Driver.FLIP_FLOP: "ff"}.get(driver, "gate")
            yield f"{scope}.{letter}{counts[scope, letter]}".lstrip(".")
            counts[scope, letter] += 1
