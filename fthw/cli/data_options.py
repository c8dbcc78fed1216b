"""The options by which every command takes its data, and a model that was made elsewhere."""

from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from typing import Any

import numpy as np

from ..core.arrays import Codes
from ..core.balance import first_covering, row_classes
from ..core.dataset import Dataset, Task
from ..core.errors import InputError, require_integer
from ..core.model import Model
from ..core.network import Network
from ..core.progress import log
from ..core.quantized import QuantizedNetwork
from ..core.seen import RowParts, SeenRows, find_parts
from ..data.loading import DateStyle, load_data
from ..exchange.models import load

DATA_HELP = "a CSV, Excel, Parquet, ARFF, .npz, .npy or IDX file, or digits or sinc"


def add_reading_options(parser: ArgumentParser) -> None:
    """How to read `args.data`, which the command declares itself."""
    add = parser.add_argument_group("reading the data (a model remembers its columns)").add_argument
    column: dict[str, Any] = {"action": "append", "metavar": "COLUMN"}
    add("--target", **column, help="by name, or by index from 0; repeatable (default: the last)")
    add("--ignore", **column, help="a column to leave out; repeatable")
    add("--keep", **column, help="a feature, though it only counts the rows; repeatable")
    add("--labels", metavar="FILE", help="a file that holds the targets")
    add("--lags", type=int, metavar="N", help="predict each value of a series from the N before")
    add("--header", action=BooleanOptionalAction, help="whether a row names the columns")
    add("--separator", metavar="CHAR", help="between cells, if it cannot be told; tab for a tab")
    add("--decimal", choices=[".", ","], metavar="MARK", help=". or , if it cannot be told")
    add("--dates", choices=list(map(str, DateStyle)), help="how dates like 01/02/2024 are written")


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
    add("--output-scale", metavar="S", help="the model gives targets / S; one, or one an output")
    add("--output-offset", metavar="O", help="the model gives (targets - O) / S")
    add("--output-name", action="append", metavar="NAME", help="an output to keep; repeatable")


def open_model(args: Namespace) -> Network | QuantizedNetwork:
    def split(text: str | None) -> list[str] | None:
        return None if text is None else [part.strip() for part in text.split(",")]

    classes = split(args.classes)
    if classes and all(label.removeprefix("-").isdecimal() for label in classes):
        classes = [int(label) for label in classes]
    names = ("input_scale", "input_offset", "output_scale", "output_offset")
    scaling = {name: split(getattr(args, name)) for name in names}
    return load(args.model, outputs=args.output_name, task=args.task, classes=classes, **scaling)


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
        keep=args.keep or (),
        model=model,
        header=args.header,
        separator="\t" if args.separator in ("tab", r"\t") else args.separator,
        decimal=args.decimal,
        dates=args.dates,
    )


def add_sample_options(parser: ArgumentParser, *, required: bool = True) -> None:
    """`--data`, how to read it, and which of its rows to give to a model."""
    parser.add_argument("--data", required=required, help=DATA_HELP)
    add_reading_options(parser)
    parser.add_argument(
        "--split",
        choices=["train", "test", "all"],
        help="the rows that the model was trained on, those that it was not, or both",
    )
    parser.add_argument("--samples", type=int, metavar="N", help="only N rows, of every class")


def read_samples(args: Namespace, model: Model) -> tuple[Dataset, str]:
    """The rows that the options choose, and words for them, such as "held-out rows"."""
    return choose_rows(args, model, read_data(args, model))


def choose_rows(args: Namespace, model: Model, data: Dataset) -> tuple[Dataset, str]:
    """`read_samples`, for data that has been read. By default, the rows not trained on."""
    parts = find_parts(model.schema.split, data.x)
    if args.split in ("train", "test") and len(parts.new) == len(data):
        raise InputError(f"the model was not trained on a split of {args.data}; drop --split")
    if args.split == "train":
        rows = parts.training
    elif args.split == "all" or not (args.split or len(parts.unseen)):
        rows = np.arange(len(data))
    else:
        rows = parts.unseen
        if len(parts.training) and len(parts.new):
            log.info("left out %d training rows; --split all takes them too", len(parts.training))
    if not len(rows):
        kind = "training" if args.split == "train" else "held-out or new"
        raise InputError(f"{args.data} has no {kind} rows for this model; drop --split")
    return first_samples(args, model, data.take(rows)), rows_in_words(model, parts, rows)


def rows_in_words(model: Model, parts: RowParts, rows: Codes) -> str:
    """What these rows are to the model, for the line that gives a figure."""
    training, held_out = (np.isin(rows, part) for part in (parts.training, parts.held_out))
    if training.any():
        return "training rows" if training.all() else "rows, training ones included"
    if held_out.all():
        return "held-out rows"
    if isinstance(seen := model.schema.split, SeenRows) and seen.truth_table_rows:
        return "rows of a truth table"
    return "unseen rows" if held_out.any() or len(parts.training) else "rows"


def first_samples(args: Namespace, model: Model, data: Dataset) -> Dataset:
    """The first `--samples` rows, but for those that give way so that every class is there."""
    if args.samples is None:
        return data
    count = require_integer("--samples", args.samples, 1)
    if (model.schema.task if data.y is None else data.task) is Task.REGRESSION:
        return data.take(slice(count))
    answers = model.predict(data.x) if data.y is None else data.y
    return data.take(first_covering(row_classes(answers), count))
