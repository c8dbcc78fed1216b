"""The options by which every command takes its data, and a model that was made elsewhere."""

from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from typing import Any

from ..core.dataset import Dataset, Task
from ..core.errors import InputError, require_integer
from ..core.model import Model
from ..core.network import Network
from ..core.progress import log
from ..core.quantized import QuantizedNetwork
from ..exchange.models import load
from ..io.data import load_data

DATA_HELP = "a CSV, TSV, .npz, .npy or IDX file, or digits or sinc"


def add_reading_options(parser: ArgumentParser) -> None:
    """How to read `args.data`, which the command declares itself."""
    add = parser.add_argument_group("reading the data (a model remembers its columns)").add_argument
    column: dict[str, Any] = {"action": "append", "metavar": "COLUMN"}
    add("--target", **column, help="by name, or by index from 0; repeatable (default: the last)")
    add("--ignore", **column, help="a column to leave out; repeatable")
    add("--labels", metavar="FILE", help="a file that holds the targets")
    add("--lags", type=int, metavar="N", help="predict each value of a series from the N before")
    add("--header", action=BooleanOptionalAction, help="whether a row names the columns")
    add("--separator", metavar="CHAR", help="between cells, if it cannot be told; tab for a tab")
    add("--decimal", choices=[".", ","], metavar="MARK", help=". or , if it cannot be told")


def add_task_option(parser: ArgumentParser) -> None:
    parser.add_argument("--task", choices=list(map(str, Task)), help="default: told by the targets")


def add_model_options(parser: ArgumentParser, *, required: bool = True) -> None:
    """The model, and what an imported one does not say about itself."""
    add = parser.add_argument
    add("model", metavar="MODEL", nargs=None if required else "?", help="a .fthw or .onnx file")
    add_task_option(parser)
    add("--classes", metavar="A,B,...", help="the label of each output (default: 0, 1, ...)")
    add("--input-scale", metavar="S", help="the model takes data / S; one number, or one a feature")
    add("--input-offset", metavar="O", help="the model takes (data - O) / S")


def open_model(args: Namespace) -> Network | QuantizedNetwork:
    def split(text: str | None) -> list[str] | None:
        return None if text is None else [part.strip() for part in text.split(",")]

    classes = split(args.classes)
    if classes and all(label.removeprefix("-").isdecimal() for label in classes):
        classes = [int(label) for label in classes]
    scaling = {"input_scale": split(args.input_scale), "input_offset": split(args.input_offset)}
    return load(args.model, task=args.task, classes=classes, **scaling)


def read_data(args: Namespace, model: Model | None = None) -> Dataset:
    """All of `args.data`, with its columns matched to the model's if there is one."""
    # A bare array is all features, but training needs a target.
    needs_column = not (model or args.labels or args.lags) and args.data.lower().endswith(".npy")
    return load_data(
        args.data,
        args.labels,
        target=args.target or (-1 if needs_column else None),
        task=getattr(args, "task", None),
        lags=args.lags,
        ignore=args.ignore or (),
        model=model,
        header=args.header,
        separator="\t" if args.separator in ("tab", r"\t") else args.separator,
        decimal=args.decimal,
    )


def add_sample_options(parser: ArgumentParser, *, required: bool = True) -> None:
    """`--data`, how to read it, and which of its rows to give to a model."""
    parser.add_argument("--data", required=required, help=DATA_HELP)
    add_reading_options(parser)
    parser.add_argument(
        "--split",
        choices=["train", "test", "all"],
        help="which rows of the data that the model was trained on",
    )
    parser.add_argument("--samples", type=int, metavar="N", help="use only the first N rows")


def read_samples(args: Namespace, model: Model, default: str = "test") -> tuple[Dataset, str]:
    """The rows that the options choose, and words for them, such as "held-out rows"."""
    return choose_rows(args, model, read_data(args, model), default)


def choose_rows(args: Namespace, model: Model, data: Dataset, default: str) -> tuple[Dataset, str]:
    """`read_samples`, for data that has been read."""
    split, part = model.schema.split, args.split or default
    if part != "all" and split is not None and split.fingerprint == data.fingerprint:
        data = data.divide(split)[part == "test"]
        words = "held-out rows" if part == "test" else "training rows"
    elif args.split in ("train", "test"):
        raise InputError(f"the model was not trained on a split of {args.data}; drop --split")
    else:
        words = "rows"
    if args.samples is not None:
        data = data.take(slice(require_integer("--samples", args.samples, 1)))
    if model.schema.task_guessed and data.y is None:
        log.info("the model is taken for %s, by its shape; --task sets it", model.schema.task)
    return data, words
