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


def load_quantized(path: PathLike) -> QuantizedNetwork:
    model = load(path)
    if not isinstance(model, QuantizedNetwork):
        raise InputError(f"{path} is a float model; run `fthw quantize` on it first")
    return model


def add_design_options(parser: ArgumentParser, *, for_board: bool = False) -> None:
    """`for_board` lets the model be an export folder, and the lanes `auto`."""

    def lanes(text: str) -> int | str:
        return text if for_board and text == "auto" else int(text)

    folder = ", or a folder written by `fthw export` or `fthw harden`" if for_board else ""
    auto = ", or auto for the fastest that fits" if for_board else ""
    parser.add_argument("model", help=f"a quantized .fthw file{folder}")
    parser.add_argument("--arch", choices=ARCHITECTURES, help=f"default: {Design.arch}")
    parser.add_argument(
        "--lanes",
        type=lanes,
        metavar="N",
        help=f"folded: multiply-accumulate units{auto} (default: {Design.lanes})",
    )
    parser.add_argument(
        "--pipeline",
        type=int,
        metavar="N",
        help="unrolled: register stages (default: one for about every two adders in a row)",
    )
    parser.add_argument(
        "--fault-slots",
        type=int,
        metavar="K",
        help=f"words that can be faulty at once; 0 for no port (default: {Design.fault_slots})",
    )
    parser.add_argument(
        "--protect",
        dest="protection",
        metavar="WHAT",
        help="folded: all, triple, or words like 'control activation lanes=2 weights=4,8 biases'",
    )
    parser.add_argument("--name", help=f"of the top module (default: {Design.name})")


def design_options(args: Namespace) -> dict[str, Any]:
    """The options of `Design` that were given."""
    options = {field.name: getattr(args, field.name) for field in fields(Design)[1:]}
    return {name: value for name, value in options.items() if value is not None}


def read_design(args: Namespace) -> Design:
    return Design(load_quantized(args.model), **design_options(args))


class _Port(Action):
    def __call__(self, parser: Any, args: Namespace, port: Any, option: Any = None) -> None:
        args.port, args.on = port, args.on or "serial"


def add_target_options(parser: ArgumentParser, default: str) -> None:
    """The export folder and `--on`. `default` says in words where it runs without `--on`."""
    parser.add_argument("directory", metavar="DIR", help="a folder written by `fthw export`")
    parser.add_argument("--on", choices=TARGETS, help=f"where to run (default: {default})")
    parser.add_argument(
        "--port",
        action=_Port,
        help="a board's serial port, such as /dev/ttyUSB1; implies --on serial",
    )
    parser.add_argument("--baud", type=int, help=f"as given to `fthw build` (default: {BAUD})")
    parser.add_argument(
        "--timeout", type=float, metavar="S", help=f"how late a board may reply (default: {LATE})"
    )


def target_options(args: Namespace) -> dict[str, Any]:
    """The chosen target's own options, for `open_target`."""
    return {"port": args.port, "baud": args.baud, "timeout": args.timeout}


def add_fault_option(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--fault",
        action="append",
        default=[],
        help="inject a fault, such as L0.neuron.3.b7:sa1; may be repeated",
    )
