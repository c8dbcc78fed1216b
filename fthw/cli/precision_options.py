"""How to quantize and on which rows, for `fthw quantize`, `noise` and `pack`."""

from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from typing import Any

import numpy as np

from ..core.dataset import Dataset
from ..core.errors import InputError
from ..core.formats import Rounding
from ..core.model import Model
from ..core.quantized import QuantizedNetwork
from ..core.scores import NO_BETTER_THAN_CONSTANT, scores_of
from ..core.seen import SeenRows, find_parts, trainable
from ..quantization.losses import measure_loss
from ..quantization.thresholds import Threshold
from .data_options import choose_rows, first_samples, read_data, rows_in_words
from .options import Options, given


def add_precision_options(parser: ArgumentParser) -> None:
    add, flag = Options(parser, "precision"), {"action": "store_const"}
    add.value("--bits N", int, "of every word, 2 to 16 (default: 8, or more where needed)")
    add.value("--weight-bits N", int, "of the weights alone")
    formats = (
        "a format such as fxp-s8/5 or Q3.5, or a width, for input, weight (the default), "
        "neuron, L0.weight, L0.neuron and so on; repeatable"
    )
    add.value("--format [WORDS=]FORMAT", str, formats, action="append")
    add.add(
        "--rounding", choices=list(map(str, Rounding)), help="default: nearest_posinf (half up)"
    )
    add.value("--digits N", int, "the most non-zero signed digits that a weight may have")
    add.value("--raw-inputs WORD", str, "the hardware takes the data's counts: u12, s16 and so on")
    add_loss_option(add)
    add.add("--narrowest", **flag, const=True, help="find the fewest bits within that loss")
    add.add(
        "--no-compensate", **flag, const=False, dest="compensate", help="round each weight alone"
    )


def add_loss_option(add: Options) -> None:
    loss = "in points of balanced accuracy (default: 0.5), or of an output's deviation (default: 2)"
    add.value("--max-loss PERCENT", float, loss)


def add_threshold_option(add: Options) -> None:
    level = "make one output, above 0 where the model's output or probability is above LEVEL"
    add.value("--threshold [CLASS=]LEVEL", threshold, level)


def threshold(text: str) -> Threshold:
    name, named, level = text.rpartition("=")
    return {name: float(level)} if named else float(level)


def precision_options(args: Namespace) -> dict[str, Any]:
    """The options that were given, as `quantize` takes them."""
    options = given(
        args, "bits weight_bits rounding digits max_loss narrowest compensate raw_inputs"
    )
    for text in args.format or ():
        label, _, value = text.rpartition("=")
        if options.setdefault("formats", {}).setdefault(label or "weight", value) != value:
            raise InputError(f"--format gives {label or 'weight'} two formats")
    return options


def calibration_rows(args: Namespace, model: Model) -> dict[str, Dataset]:
    """By the words for them: the rows to calibrate on, then any unseen rows to judge by."""
    data, known = read_data(args, model), model.schema.split
    if args.split:
        data, words = choose_rows(args, model, data)
        found = [(words, data)]
    else:
        parts = find_parts(known, data.x)
        trained = len(known.training) if isinstance(known, SeenRows) else 0
        if len(parts.training) >= min(len(parts.new), max(trained / 2, 1)):
            chosen = parts.training, parts.unseen
        else:  # a few training rows in a new file are too few to calibrate on
            chosen = np.union1d(parts.training, parts.new), parts.held_out
        found = [
            (rows_in_words(model, parts, rows), first_samples(args, model, data.take(rows)))
            for rows in chosen
            if len(rows)
        ]
    if getattr(args, "finetune", False) or getattr(args, "refit", None):
        first = found[0][1]
        found[0] = "training rows", first.take(trainable(known, first.x))
    return dict(found)


def judged(network: QuantizedNetwork, rows: str, data: Dataset) -> tuple[str, dict[str, Any]]:
    """What quantizing cost on some rows, as a line and as facts."""
    loss = measure_loss(network, data.x, data.y)
    text, facts = loss.summary, {"rows": rows, "samples": len(data)} | asdict(loss)
    if data.y is not None:
        after, before = (scores_of(model, data.x, data.y) for model in (network, network.source))
        text = f"{after}, and in float {before}; {text}"
        text += f". {NO_BETTER_THAN_CONSTANT[:-1]}" * after.constant
        facts |= after.facts() | before.facts("float_")
    return f"On {len(data):,} {rows}: {text}.", facts
