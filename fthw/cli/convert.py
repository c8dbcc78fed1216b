"""`fthw convert`: between ONNX and `.fthw` files."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..core.errors import InputError
from .data_options import add_model_options, open_model
from .output import Outcome, require_not_input


def configure(parser: ArgumentParser) -> None:
    add_model_options(parser)
    parser.add_argument("-o", "--output", required=True, help="the .onnx or .fthw file to write")


def run(args: Namespace) -> Outcome:
    suffix = Path(args.output).suffix.lower()
    if suffix not in (".onnx", ".fthw"):
        raise InputError(f"the output's name must end in .onnx or .fthw, unlike {args.output}")
    require_not_input(args, args.output)
    model = open_model(args)
    if suffix == ".onnx":
        from ..exchange.onnx_export import to_onnx

        to_onnx(model, args.output)
    else:
        model.save(args.output)
    schema, sizes = model.schema, "-".join(map(str, model.sizes))
    guess = " (a guess; --task sets it)" if schema.task_guessed else ""
    facts = {"output": args.output, "sizes": model.sizes, "task": schema.task}
    return Outcome(f"Wrote {args.output}: {sizes}, {schema.task}{guess}.", facts)
