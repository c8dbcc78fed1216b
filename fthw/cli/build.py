"""`fthw build`"""

import dataclasses
import shlex
from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..core.errors import InputError
from ..design.design import Design
from ..design.trained_lanes import design_for, warn_of_mismatch
from ..fpga.boards import BOARDS
from ..fpga.building import Build, build
from ..hdl.exporting import Source
from ..hdl.frames import BAUD
from .design_options import add_design_options, design_options, load_quantized
from .options import Options, given
from .output import Outcome


def configure(parser: ArgumentParser) -> None:
    add_design_options(parser, for_board=True)
    add = Options(parser)
    add.add("--board", required=True, choices=BOARDS, help="ulx3s is the 85F")
    add.value("-o --output DIR", str, "the folder to write (default: the one given)")
    add.value("--baud N", int, "of the serial link", BAUD)
    add.value("--min-mhz F", float, "a clock that timing must meet besides the board's")
    add.value("--seed N", int, "of the placer", 1)


def run(args: Namespace) -> Outcome:
    auto = args.lanes == "auto"
    options = given(args, "board baud min_mhz seed")
    result = build(_source(args, auto), args.output or args.model, auto_lanes=auto, **options)
    return Outcome(_describe(result), dataclasses.asdict(result))


def _source(args: Namespace, auto: bool) -> Source:
    options = design_options(args)
    if auto:
        del options["lanes"]
    if Path(args.model).is_dir():
        if options:
            raise InputError(f"{args.model} already holds a design; give its model to change it")
        return args.model
    if not args.output:
        raise InputError("name the folder to write with -o DIR")
    design = (Design if auto else design_for)(load_quantized(args.model), **options)
    warn_of_mismatch(design)
    return design


def _describe(result: Build) -> str:
    lanes = f", with {result.lanes} lane(s)" if result.lanes else ""
    folder = shlex.quote(str(result.bitstream.parent))
    baud = "" if result.baud == BAUD else f" --baud {result.baud}"
    return (
        f"Wrote {result.bitstream}{lanes}.\n"
        f"{result.headline()}\n"
        f"Samples a second: {result.samples_per_second_at_fmax:,.0f} at Fmax, "
        f"{result.samples_per_second:,.0f} at the board's clock, "
        f"at most {result.samples_per_second_over_link:,.0f} over the serial link.\n"
        f"Load: {BOARDS[result.board].loader} {shlex.quote(str(result.bitstream))}\n"
        f"Next: fthw verify {folder} --data DATA --port PORT{baud}"
    )
