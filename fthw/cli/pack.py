"""`fthw pack`: new weights for a loadable export."""

from argparse import ArgumentParser, Namespace

from ..hdl.packing import pack
from .data_options import add_model_options, add_sample_options, open_model
from .options import Options, given
from .output import Outcome, require_not_input
from .precision_options import add_loss_option, add_threshold_option, calibration_rows, judged


def configure(parser: ArgumentParser) -> None:
    add_model_options(parser)
    add_sample_options(parser)
    add = Options(parser)
    add.value("--for DIR", str, "a folder from `export --loadable`", dest="design", required=True)
    add.value("-o --output IMAGE", str, "the file to write", required=True)
    add_loss_option(add)
    add_threshold_option(add)


def run(args: Namespace) -> Outcome:
    require_not_input(args, args.output)
    model = open_model(args)
    parts = calibration_rows(args, model)
    data, options = next(iter(parts.values())), given(args, "output max_loss threshold")
    packed = pack(model.for_data(data), args.design, data.x, data.y, **options)
    facts = {"image": args.output, "identity": f"{packed.identity:08x}", "words": packed.words}
    lines = []
    for rows, part in parts.items():
        line, figures = judged(packed.network, rows, part)
        lines.append(line)
        facts |= figures
    lines.append(f"Wrote {args.output}: {packed.words:,} words for design {facts['identity']}.")
    return Outcome("\n".join(lines), facts).with_saturation(packed.network, data.x)
