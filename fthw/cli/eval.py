"""`fthw eval`: a model's accuracy or error."""

import math
from argparse import ArgumentParser, Namespace

from ..core.errors import InputError
from ..core.quantized import QuantizedNetwork
from ..io.data import describe
from .data_options import add_model_options, add_sample_options, choose_rows, open_model, read_data
from .output import Outcome


def configure(parser: ArgumentParser) -> None:
    add_model_options(parser)
    add_sample_options(parser)


def run(args: Namespace) -> Outcome:
    model = open_model(args)
    data = read_data(args, model)
    if data.y is None:
        raise InputError(f"{args.data} has no targets to score against; give --target or --labels")
    reading = f"{args.data}: {describe(data)}."
    data, words = choose_rows(args, model, data)
    model = model.for_data(data)
    metric, score = model.schema.metric, model.score(data.x, data.y)
    facts = {metric: score, "task": model.schema.task, "samples": len(data), "rows": words}
    text = f"{_in_words(metric, score).capitalize()} on {len(data):,} {words}"
    if isinstance(model, QuantizedNetwork):
        facts[f"float_{metric}"] = float_score = model.source.score(data.x, data.y)
        text += f"; in float, {_in_words(metric, float_score)}"
    return Outcome(f"{reading}\n{text}.", facts)


def _in_words(metric: str, score: float) -> str:
    if metric == "accuracy":
        return f"accuracy {score:.2%}"
    return f"mean squared error {score:.4g} (root {math.sqrt(score):.4g})"
