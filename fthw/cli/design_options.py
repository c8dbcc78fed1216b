"""The options by which commands describe hardware, and choose where to run it."""

from argparse import Action, ArgumentParser, Namespace
from dataclasses import fields
from typing import Any

from ..core.errors import InputError
from ..core.files import PathLike
from ..core.quantized import QuantizedNetwork
from ..design.design import ARCHITECTURES, Design
from ..exchange.models import load
from ..hdl.frames import BAUD, LATE
from ..targets.registry import TARGETS
from .options import Options, given

TARGET_OPTIONS = "on port baud timeout"


def load_quantized(path: PathLike) -> QuantizedNetwork:
    model = load(path)
    if not isinstance(model, QuantizedNetwork):
        raise InputError(f"{path} is a float model; run `fthw quantize` on it first")
    return model


def add_design_options(parser: ArgumentParser, *, for_board: bool = False) -> None:
    """`for_board` lets the model be an export folder, and the lanes `auto`."""

    def lanes(text: str) -> int | str:
        return text if for_board and text == "auto" else int(text)

    folder = ", or a folder written by `fthw export` or `fthw harden`" * for_board
    add, auto = Options(parser), ", or auto for the fastest that fits" * for_board
    add.add("model", help=f"a quantized .fthw file{folder}")
    add.add("--arch", choices=ARCHITECTURES, help=f"default: {Design.arch}")
    add.value("--lanes N", lanes, f"folded: multipliers{auto} (default: {Design.lanes})")
    add.value("--pipeline N", int, "unrolled: register stages (default: two adders in each)")
    slots = f"words that can be faulty at once; 0 for no port (default: {Design.fault_slots})"
    add.value("--fault-slots K", int, slots)
    words = "folded: detect, 'checksum control activation', outputs, triple, or other words"
    add.value("--protect WHAT", str, words, dest="protection")
    add.value("--name NAME", str, f"of the top module (default: {Design.name})")
    add.add("--loadable", action="store_true", default=None, help="add a port for new weights")


def design_options(args: Namespace) -> dict[str, Any]:
    """The options of `Design` that were given."""
    return given(args, " ".join(field.name for field in fields(Design)[1:-1]))


class _Port(Action):
    def __call__(self, parser: Any, args: Namespace, port: Any, option: Any = None) -> None:
        args.port, args.on = port, args.on or "serial"


def add_target_options(add: Options, default: str, *, faults: bool = True) -> None:
    """`default` says in words where it runs without `--on`. A campaign chooses its own faults."""
    add.add(
        "--on",
        choices=[*TARGETS, *["bitstream"] * (not faults)],
        help=f"where to run (default: {default})",
    )
    add.add("--port", action=_Port, help="a board's serial port; implies --on serial")
    add.value("--baud N", int, f"as given to `fthw build` (default: {BAUD})")
    add.value("--timeout S", float, f"how late a board may reply (default: {LATE})")
    if faults:
        example = "inject a fault, such as L0.neuron.3.b7:sa1; repeatable"
        add.value("--fault FAULT", str, example, action="append", dest="faults")


def add_weights_option(add: Options) -> None:
    add.value("--weights IMAGE", str, "from `fthw pack`, to load into the design first")
