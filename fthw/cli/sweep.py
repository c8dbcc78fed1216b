"""`fthw sweep`"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..core.errors import InputError
from ..core.files import contains, require_replaceable, write_files
from ..core.plotting import require_figure_path, save_figure
from ..hdl.exporting import as_design
from ..reporting.sweep_plot import sweep_figure
from ..reporting.sweep_table import CSV_HEADER, sweep_csv
from ..studies.fault_models import FAULT_MODELS, models_for
from ..studies.sweeps import TRIALS, sweep
from .options import given, names
from .output import Outcome, require_not_input, table, wrote
from .study_options import (
    add_seed_option,
    add_study_options,
    read_study,
)


def configure(parser: ArgumentParser) -> None:
    add, listed = add_study_options(parser, model=True), ", ".join(FAULT_MODELS)
    models = f"of {listed}; repeatable (default: all that apply)"
    add.value("--model NAME", str, models, choices=FAULT_MODELS, action="append")
    add.value("--levels A,B,...", names, "one model's counts, rates or variances")
    add.value("--trials N", int, "per level", TRIALS)
    add.value("--confidence C", float, "of intervals", 0.95)
    add_seed_option(add)
    add.value("-o --output TABLE.csv", str, "write every figure")
    add.value("--plot FILE", str, "draw the curves: PNG, SVG or PDF")


def run(args: Namespace) -> Outcome:
    _check(args)
    design, (_, data, rows) = as_design(args.directory), read_study(args)
    options = given(args, "levels trials confidence tolerance task seed")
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
        headers, cells = each.cells()
        parts.append(f"{each.model.title}\n{table(cells, headers)}")
    parts += wrote(args.output, args.plot)
    facts = {name: getattr(first, name) for name in ("samples", "metric", "clean_score")}
    facts |= {name: options[name] for name in ("trials", "confidence", "seed")}
    facts |= {"rows": rows, "sweeps": {each.model.name: each.columns() for each in sweeps}}
    return Outcome("\n\n".join(parts), facts)


def _check(args: Namespace) -> None:
    if args.levels and len(args.model or ()) != 1:
        raise InputError("--levels needs exactly one --model, since each has its own unit")
    require_not_input(args, args.output, args.plot)
    if args.output:
        if Path(args.output).suffix.lower() != ".csv":
            raise InputError(f"the table's name must end in .csv, not {args.output}")
        require_replaceable(args.output, "a table of sweeps", contains(CSV_HEADER))
    if args.plot:
        require_figure_path(args.plot)
