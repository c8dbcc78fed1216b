"""The options that `sweep`, `worst`, `vectors` and `report` share."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..design.design import Design
from ..studies.sweeps import as_design
from .data_options import add_reading_options, add_task_option
from .design_options import load_quantized


def names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",")]


def add_source_argument(parser: ArgumentParser) -> None:
    parser.add_argument(
        "directory",
        metavar="DIR",
        help="a folder written by `fthw export`, or a quantized model for its default design",
    )


def open_design(args: Namespace) -> Design:
    source = args.directory
    return Design(load_quantized(source)) if Path(source).is_file() else as_design(source)


def add_judging_options(parser: ArgumentParser) -> None:
    add_task_option(parser)
    parser.add_argument(
        "--tolerance",
        type=names,
        metavar="T",
        help="how far a regression may move, in target units: one value, or one per output "
        "(default: 5%% of its range)",
    )
    parser.add_argument(
        "--seed", type=int, default=0, metavar="N", help="of every random draw (default: 0)"
    )


def add_sites_option(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--sites",
        type=names,
        metavar="A,B,...",
        help="of input, weight, bias, neuron and lane (default: all)",
    )


def data_arguments(args: Namespace) -> list[str]:
    """The words that make another command read the same rows."""
    reading = ArgumentParser()
    add_reading_options(reading)
    words = []
    for name in ("data", *vars(reading.parse_args([])), "task", "split", "samples"):
        given, flag = getattr(args, name), f"--{name.replace('_', '-')}"
        for value in given if isinstance(given, list) else [] if given is None else [given]:
            if isinstance(value, bool):
                words.append(flag if value else f"--no-{flag[2:]}")
            else:
                words += [f"{flag}={value}"] if str(value).startswith("-") else [flag, str(value)]
    return words
