"""`fthw noise`: the quantization noise of a format, or of a model layer by layer."""

from argparse import ArgumentParser, Namespace
from dataclasses import asdict, replace

from ..core.errors import InputError
from ..core.formats import Format, Rounding
from ..core.plotting import require_figure_path, save_figure
from ..core.quantized import QuantizedNetwork
from ..quantization.measurement import (
    SUMS_FORMAT,
    RoundingNoise,
    format_noise,
    loss_by_bits,
    noise,
)
from ..quantization.quantizer import quantize
from ..reporting.noise_plot import noise_figure
from .data_options import add_model_options, add_sample_options, open_model, read_samples
from .output import Outcome, require_not_input, table
from .precision_options import add_precision_options, calibration_rows, precision_options


def configure(parser: ArgumentParser) -> None:
    parser.epilog = (
        "With no MODEL, values drawn evenly over one --format (default: fxp-s8/5) are quantized. "
        "A float MODEL is quantized first."
    )
    add_model_options(parser, required=False)
    add_sample_options(parser, required=False)
    parser.add_argument(
        "--plot", metavar="FILE", help="draw b, and error by width: PNG, SVG or PDF"
    )
    add_precision_options(parser)


def run(args: Namespace) -> Outcome:
    if (args.model is None) != (args.data is None):
        raise InputError("give MODEL and --data together, or neither")
    if args.plot:
        require_figure_path(args.plot)
        require_not_input(args, args.plot)
    outcome = _of_format(args) if args.model is None else _of_model(args)
    if not args.plot:
        return outcome
    return Outcome(f"{outcome.text}\nWrote {args.plot}.", outcome.facts | {"plot": args.plot})


def _of_format(args: Namespace) -> Outcome:
    options = precision_options(args)
    rounding, formats = options.pop("rounding", Rounding.HALF_UP), options.pop("formats", {})
    text = formats.pop("weight", str(SUMS_FORMAT))
    if options or formats:
        raise InputError("with no MODEL, give only --rounding and one --format such as fxp-s8/5")
    format = Format.parse(text, rounding)
    found = format_noise(format)
    if args.plot:
        widths = {bits: replace(format, bits=bits) for bits in range(2, 17, 2)}
        by_bits = {bits: format_noise(each) for bits, each in widths.items()}
        save_figure(noise_figure(found, by_bits), args.plot)
    lines = [
        f"{len(found.b):,} values spread evenly over {format}, with rounding {format.rounding}:",
        f"S_b = {found.s_b:.2g}, the variance of b = (z - z̃) / z; its excess kurtosis is "
        f"{found.excess_kurtosis:.0f}, where a Gaussian's is 0.",
        f"Energy ratio {found.energy_ratio:.2g} ({found.snr_db:.1f} dB); "
        f"{found.zeroed:.2%} of the values round to zero.",
    ]
    facts = {"format": str(format), "rounding": format.rounding, "draws": len(found.b)}
    return Outcome("\n".join(lines), facts | _facts(found))


def _of_model(args: Namespace) -> Outcome:
    options, network = precision_options(args), open_model(args)
    if isinstance(network, QuantizedNetwork) and not options:
        data, words = read_samples(args, network)
    else:
        parts = list(calibration_rows(args, network).items())
        (_, first), (words, data) = parts[0], parts[-1]
        network = quantize(network.for_data(first), first.x, first.y, **options)
    network = network.for_data(data)
    found = noise(network, data.x, data.y)
    if args.plot:
        save_figure(noise_figure(found.weights, loss_by_bits(network, data.x)), args.plot)

    headers, cells = found.cells()
    lines = [
        table(cells, headers),
        "",
        f"S_b = {found.s_b:.3g} over all weights; {found.inputs_saturated:.3%} of inputs saturate.",
        f"On {found.samples:,} {words}: {found.loss.summary}.",
    ]
    layers = [
        vars(layer) | {"weights": _facts(layer.weights), "s_b": layer.weights.s_b}
        for layer in found.layers
    ]
    facts = {"samples": found.samples, "rows": words, "inputs_saturated": found.inputs_saturated}
    facts |= _facts(found.weights) | asdict(found.loss) | {"layers": layers}
    return Outcome("\n".join(lines), facts)


def _facts(found: RoundingNoise) -> dict[str, float]:
    names = ("s_b", "excess_kurtosis", "energy_ratio", "snr_db", "zeroed")
    return {name: getattr(found, name) for name in names}
