"""The options of the commands that run samples through a design and judge the outputs."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..core.dataset import Dataset
from ..core.quantized import QuantizedNetwork
from ..design.sites import SiteKind
from ..hdl.exporting import resolve
from .data_options import add_reading_options, add_sample_options, add_task_option, read_samples
from .design_options import load_quantized
from .options import Options, names


def add_study_options(
    parser: ArgumentParser, *, model: bool = False, judges: bool = True, data: bool = True
) -> Options:
    """The design, its samples and, if it `judges`, what counts as a failure."""
    add, also = Options(parser), ", or a quantized model for its default design" * model
    add.add("directory", metavar="DIR", help=f"a folder written by `fthw export`{also}")
    add_sample_options(parser, required=data)
    add_task_option(parser)
    if judges:
        add.value(
            "--tolerance T",
            names,
            "how far a regression may move, in target units: one value, or one per output "
            "(default: 5%% of its range)",
        )
    return add


def add_seed_option(add: Options) -> None:
    add.value("--seed N", int, "of every random draw", 0)


def add_sites_option(add: Options, also: str = "") -> None:
    add.value("--sites A,B,...", names, f"of {', '.join(SiteKind)}{also} (default: all)")


def add_limit_options(add: Options) -> None:
    add.value("--max-failure-sum F", float, "exit 1 if failure_sum is above this")
    add.value("--max-silent-sum F", float, "exit 1 if its unflagged part is above this")
    add.value("--max-worst W", float, "exit 1 if a fault fails a larger share of any class")


def add_rate_options(add: Options, *, required: bool) -> None:
    rate = "per bit, as 1e-7/day or 4e-9/hour; or as 75FIT/Mbit"
    add.value("--upset-rate RATE", str, rate, required=required)
    add.value("--scrub TIME", str, "between scrubs, such as 60s or 1h (default: never)")
    immune = "the part has no configuration memory that can be upset"
    add.add("--no-configuration", dest="configuration", action="store_false", help=immune)


def add_worker_options(add: Options) -> None:
    add.value("--workers N", int, "default: one per core")
    add.value("--scheduler ADDRESS", str, "run on this Dask cluster, such as tcp://host:8786")
    add.value("--checkpoints FOLDER", str, "where to keep progress (default: your cache)")


def read_study(args: Namespace) -> tuple[QuantizedNetwork, Dataset, str]:
    """The design's network, the chosen rows, and words for them."""
    source, weights = args.directory, getattr(args, "weights", None)
    is_model = Path(source).is_file() and not weights
    network = load_quantized(source) if is_model else resolve(source, weights)[0].network
    return network, *read_samples(args, network)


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
