"""Targets by name, and `run`."""

import inspect
import pkgutil
from typing import Any, Literal, overload

from ..core.arrays import Codes
from ..core.errors import InputError, require_choice
from ..core.files import PathLike
from ..design.design import Design
from ..design.faults import Faults
from ..design.streams import Outputs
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


@overload
def run(design: Source, x: Any = None, *, flags: Literal[True], **options: Any) -> Outputs: ...
@overload
def run(
    design: Source, x: Any = None, *, flags: Literal[False] = False, **options: Any
) -> Codes: ...
def run(
    design: Source,
    x: Any = None,
    *,
    codes: Any = None,
    faults: Faults = (),
    on: str = "emulator",
    flags: bool = False,
    weights: PathLike | None = None,
    **options: Any,
) -> Codes | Outputs:
    """Output codes as [samples, outputs], for samples `x` or for input `codes`.

    With `flags`, those are the result's `.codes`, beside `.untrusted` and `.corrected` for each
    sample, and `.error` for the run. `weights` is an image from `pack`, which is loaded first.
    """
    design, verilog = resolve(design, weights)
    if (x is None) == (codes is None):
        raise InputError("give either samples or input codes, and not both")
    inputs = design.network.encode(x) if codes is None else design.network.check_codes(codes)
    job = Job(inputs, design.masks(faults))
    with open_target(on, design, verilog, **options) as target:
        [outputs] = target.run([job])
    return outputs if flags else outputs.codes
