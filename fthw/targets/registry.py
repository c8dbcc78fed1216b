"""Targets by name, and `run`."""

import inspect
import pkgutil
from typing import Any

from ..core.arrays import Codes
from ..core.errors import InputError, require_choice
from ..design.design import Design
from ..design.faults import Faults
from ..hdl.exporting import Source, resolve
from .base import Job, Target

TARGETS = {
    "emulator": "emulator:Emulator",
    "amaranth": "amaranth_sim:AmaranthSimulator",
    "cocotb": "cocotb_sim:Cocotb",
    "netlist": "ice40_netlist:Ice40Netlist",
    "serial": "serial_port:Serial",
    "cocotb-verilator": "cocotb_sim:CocotbVerilator",
    "verilator": "verilator:Verilator",
    "gates": "gates:Gates",
}


def target_class(name: str) -> type[Target]:
    require_choice("the target", name, TARGETS)
    return pkgutil.resolve_name(f"{__package__}.{TARGETS[name]}")


def first_available(*names: str) -> str:
    """The first of these targets that can run here, or else Amaranth's simulator."""
    return next((name for name in names if target_class(name).available()), "amaranth")


def open_target(name: str, design: Design, verilog: str | None = None, **options: Any) -> Target:
    """`options` are the target's own, such as a serial `port`; those that are None are left out."""
    cls = target_class(name)
    given = {key: value for key, value in options.items() if value is not None}
    if unknown := given.keys() - inspect.signature(cls).parameters.keys():
        raise InputError(f"the target {name} takes no {', '.join(sorted(unknown))}")
    return cls(design, verilog=verilog, **given)


def run(
    design: Source,
    x: Any = None,
    *,
    codes: Any = None,
    faults: Faults = (),
    on: str = "emulator",
    **options: Any,
) -> Codes:
    """Output codes as [samples, outputs], for samples `x` or for input `codes`."""
    design, verilog = resolve(design)
    if (x is None) == (codes is None):
        raise InputError("give either samples or input codes, and not both")
    inputs = design.network.encode(x) if codes is None else design.network.check_codes(codes)
    job = Job(inputs, design.masks(faults))
    with open_target(on, design, verilog, **options) as target:
        return target.run([job])[0]
