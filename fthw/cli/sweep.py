"""`fthw sweep`"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from tabulate import tabulate

from ..core.errors import InputError
from ..core.files import contains, require_replaceable, write_files
from ..reporting.plotting import require_figure_path, save_figure
from ..reporting.sweep_plot import sweep_figure
from ..reporting.sweep_table import CSV_HEADER, sweep_csv, sweep_table
from ..studies.fault_models import FAULT_MODELS, models_for
from ..studies.sweeps import TRIALS, sweep
from .data_options import add_sample_options, read_samples
from .fault_options import add_judging_options, add_source_argument, names, open_design
from .output import Outcome, require_not_input


def configure(parser: ArgumentParser) -> None:
    add_source_argument(parser)
    add_sample_options(parser)
    add = parser.add_argument
    add(
        "--model",
        choices=FAULT_MODELS,
        action="append",
        metavar="NAME",
        help=f"of {', '.join(FAULT_MODELS)}; repeatable (default: all that apply)",
    )
    add("--levels", type=names, metavar="A,B,...", help="one model's counts, rates or variances")
    add("--trials", type=int, default=TRIALS, metavar="N", help=f"per level (default: {TRIALS})")
    add("--confidence", type=float, default=0.95, metavar="C", help="of intervals (default: 0.95)")
    add_judging_options(parser)
    add("-o", "--output", metavar="TABLE.csv", help="write every figure")
    add("--plot", metavar="FILE", help="draw the curves: PNG, SVG or PDF")


def run(args: Namespace) -> Outcome:
    _check(args)
    design = open_design(args)
    data, rows = read_samples(args, design.network)
    shared = ("levels", "trials", "confidence", "tolerance", "task", "seed")
    options = {name: getattr(args, name) for name in shared}
    models = dict.fromkeys(args.model or models_for(design))
    sweeps = [sweep(design, data.x, data.y, model=model, **options) for model in models]
    if args.output:
        write_files({Path(args.output): sweep_csv(sweeps)})
    if args.plot:
        save_figure(sweep_figure(sweeps), args.plot)

    first = sweeps[0]
    opening = (
        f"Means over {args.trials:,} faulty parts a level and {len(data):,} {rows}, "
        f"with {100 * args.confidence:g}% intervals; seed {args.seed}."
    )
    if data.y is not None:
        opening += f" With no fault, {first.metric} is {first.clean_score:.4g}."
    parts = [opening]
    for each in sweeps:
        headers, cells = sweep_table(each)
        table = tabulate(cells, headers, disable_numparse=True, stralign="right")
        parts.append(f"{each.model.title}\n{table}")
    parts += [f"Wrote {path}." for path in (args.output, args.plot) if path]
    facts = {name: getattr(first, name) for name in ("samples", "metric", "clean_score")}
    facts |= {name: options[name] for name in ("trials", "confidence", "seed")}
    facts |= {"rows": rows, "sweeps": {each.model.name: each.columns() for each in sweeps}}
    return Outcome("\n\n".join(parts), facts)


def _check(args: Namespace) -> None:
    if args.levels and len(args.model or ()) != 1:
        raise InputError("--levels needs exactly one --model, since each has its own unit")
    for path in (args.output, args.plot):
        require_not_input(path, args.directory, args.data, args.labels)
    if args.output:
        if Path(args.output).suffix.lower() != ".csv":
            raise InputError(f"the table's name must end in .csv, not {args.output}")
        require_replaceable(args.output, "a table of sweeps", contains(CSV_HEADER))
    if args.plot:
        require_figure_path(args.plot)
