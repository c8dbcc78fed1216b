"""`fthw eval`: a model's accuracy or error."""

from argparse import ArgumentParser, Namespace

from ..core.errors import InputError
from ..core.quantized import QuantizedNetwork
from ..core.scores import NO_BETTER_THAN_CONSTANT, scores_of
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
    reading = f"{args.data}: {data}."
    data, words = choose_rows(args, model, data)
    model = model.for_data(data)
    scores = scores_of(model, data.x, data.y)
    facts = scores.facts() | {"task": model.schema.task, "samples": len(data), "rows": words}
    lines = [reading, f"On {len(data):,} {words}: {scores}."]
    if isinstance(model, QuantizedNetwork):
        exact = scores_of(model.source, data.x, data.y)
        facts |= exact.facts("float_")
        lines.append(f"In float: {exact}.")
    lines += [NO_BETTER_THAN_CONSTANT] * scores.constant
    return Outcome("\n".join(lines), facts).with_saturation(model, data.x)
