"""`fthw quantize`: a float model to a fixed-point one."""

from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from typing import Any

from ..core.arrays import Codes
from ..core.formats import Word
from ..core.quantized import QuantizedNetwork
from ..core.saving import require_model_path
from ..quantization.calibration import float_model
from ..quantization.losses import Loss, ftl_margin
from ..quantization.precisions import DEFAULT_BITS
from ..quantization.quantizer import quantize
from ..training.finetuning import finetune
from ..training.trainer import refit
from .data_options import add_model_options, add_sample_options, open_model
from .options import Options
from .output import Outcome, require_not_input, table
from .precision_options import (
    add_precision_options,
    add_threshold_option,
    calibration_rows,
    judged,
    precision_options,
)


def configure(parser: ArgumentParser) -> None:
    add_model_options(parser)
    add_sample_options(parser)
    add = parser.add_argument
    add("-o", "--output", required=True, metavar="QMODEL", help="the .fthw file to write")
    add("--finetune", action="store_true", help="then train the codes, within their formats")
    refitted = "first solve an RBF network's output weights again (default: for weight-noise)"
    add("--refit", nargs="?", const="weight-noise", metavar="OBJECTIVE", help=refitted)
    add_threshold_option(Options(parser))
    add_precision_options(parser)


def run(args: Namespace) -> Outcome:
    require_not_input(args, args.output)
    require_model_path(args.output)
    options, model = precision_options(args), open_model(args)
    parts = calibration_rows(args, model)
    data = next(iter(parts.values()))
    model = original = model.for_data(data)
    if args.refit:
        model = refit(model, data.x, data.y, objective=args.refit, bits=args.bits or DEFAULT_BITS)
    network = quantize(model, data.x, data.y, threshold=args.threshold, **options)
    if args.finetune:
        network = finetune(network, data.x, data.y, digits=args.digits)
    network.save(args.output)

    words = _words(network)
    cells = [(label, word, _span(frac)) for label, (word, frac) in words.items()]
    lines = [table(cells, ["words", "type", "fraction bits"]), ""]
    facts: dict[str, Any] = {"model": args.output, "task": network.schema.task}
    facts["bits"] = {label: word.bits for label, (word, _) in words.items()}
    for rows, part in parts.items():
        line, figures = judged(network, rows, part)
        lines.append(line)
        facts |= figures  # the held-out rows have the say
        if args.refit:
            before = float_model(original, threshold=args.threshold).forward(part.x)
            moved = Loss.between(network.schema, before, network.forward(part.x))
            facts["refitted"] = share = moved.error if moved.changed is None else moved.changed
            what = "a standard deviation" if moved.changed is None else "decisions"
            lines.append(
                f"Against the model before refitting, it differs by {share:.2%} of {what}."
            )
    if args.threshold is not None:
        facts["alarm"] = alarm = network.schema.classes[1]
        lines.append(f"The one output is above 0 for class {alarm!r}.")
    if margin := ftl_margin(network, data.x, data.y):
        lines.append(f"FTL-algo, on the calibration rows: {margin}.")
        facts["margin"] = {**asdict(margin), "holds": margin.holds}
    return Outcome("\n".join([*lines, f"Wrote {args.output}."]), facts)


def _words(network: QuantizedNetwork) -> dict[str, tuple[Word, Codes]]:
    words = {"input": (network.input_word, network.input_frac)}
    for at, layer in enumerate(network.layers):
        words[f"L{at}.weight"] = layer.weight_word, network.weight_frac(at)
        if layer.bias_word:
            words[f"L{at}.bias"] = layer.bias_word, layer.acc_frac
        words[f"L{at}.neuron"] = layer.output_word, layer.output_frac
    return words


def _span(frac: Codes) -> str:
    low, high = frac.min(), frac.max()
    return str(low) if low == high else f"{low} to {high}"
