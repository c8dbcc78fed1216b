"""Parses the command line, runs one command, and turns errors into exit statuses.

A command is a module of this package with `configure(parser)` and `run(args) -> Outcome`. Only the
chosen one is imported, so `fthw --help` loads nothing heavy.
"""

import argparse
import atexit
import gc
import importlib
import io
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from .. import __version__
from ..core.errors import FthwError, InputError
from .notes import showing_notes

COMMANDS = {
    "demo": "take two small networks through every stage",
    "train": "train an MLP or an RBF network",
    "compare": "train several objectives and measure them under the same faults",
    "eval": "measure a model's accuracy or error",
    "convert": "turn an ONNX model into a .fthw file, or the reverse",
    "quantize": "turn a float model into a fixed-point one",
    "noise": "measure quantization noise",
    "export": "write Verilog, a manifest and a cocotb bench",
    "pack": "fit another model to a loadable export, as an image of weights",
    "run": "run samples through a design, with or without faults",
    "verify": "check the RTL against the integer and float models",
    "faults": "find what every stuck-at fault does",
    "sweep": "measure how random faults degrade a design as their rate grows",
    "worst": "search for the k faults that do most harm together",
    "vectors": "choose a few test inputs that expose the most faults",
    "certify": "prove which samples survive any k faulty neurons",
    "reliability": "turn an upset rate into FIT, coverage and mean time to failure",
    "report": "write the verdict, maps, curves and worst faults to one HTML file",
    "harden": "choose the protection that is worth its area",
    "build": "make a bitstream for an FPGA board",
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see `{self.prog} --help`)")


def _parser(chosen: str | None) -> argparse.ArgumentParser:
    parser = _Parser(
        prog="fthw",
        description="Fault-tolerant neural networks for FPGAs. Start with `fthw demo`.",
        epilog="Exit status: 0 done, 1 a check failed, 2 bad input or a missing tool.",
    )
    parser.add_argument("--version", action="version", version=f"fthw {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        description = f"{summary[0].upper()}{summary[1:]}."
        command = commands.add_parser(name, help=summary, description=description)
        if name == chosen:
            module = importlib.import_module(f"{__package__}.{name}")
            module.configure(command)
            command.add_argument("--json", action="store_true", help="print one JSON object")
            command.set_defaults(run=module.run)
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    if arguments is None:
        arguments = sys.argv[1:]
        _hurry()
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # a legacy code page lacks σ, ± and users' labels
            stream.reconfigure(errors="backslashreplace")
    try:
        args = _parser(arguments[0] if arguments else None).parse_args(arguments or ["--help"])
        with showing_notes():
            outcome = args.run(args)
        print(outcome.json() if args.json else outcome.text)
        return 0 if outcome.passed else 1
    except FthwError as error:
        return _fail(str(error), error.exit_status)
    except BrokenPipeError:
        return 141
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error), 2)
    except MemoryError:
        return _fail("out of memory", 2)
    except KeyboardInterrupt:
        return _fail("interrupted", 130)


def _hurry() -> None:
    """Settings for a process that is ours alone, and short-lived."""
    # Imports make many objects and no garbage. Searching them takes a fifth of a small command.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    # Otherwise BLAS's threads spin for a tenth of a second after it loads, and after each product.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "18")


def _fail(message: str, status: int) -> int:
    print("fthw:", " ".join(message.splitlines()), file=sys.stderr)
    return status
