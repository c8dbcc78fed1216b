"""`fthw compare`"""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from ..core.arrays import Reals
from ..core.errors import InputError
from ..core.files import require_replaceable, starts_with, write_files
from ..core.plotting import require_figure_path, save_figure
from ..reporting.comparison_plot import plot_comparison
from ..studies.comparison import USUAL_FAULTS, Comparison, Entry, compare
from ..studies.fault_models import FAULT_MODELS
from .data_options import read_data
from .options import Options, given
from .output import Outcome, require_not_input, table, wrote
from .train_options import OBJECTIVE_HELP, add_training_options, training_options

_CSV_START = b"objective,seed,faults,level,error"


def configure(parser: ArgumentParser) -> None:
    add, models = (
        Options(parser),
        f"{', '.join(FAULT_MODELS)} (default: {' and '.join(USUAL_FAULTS)})",
    )
    objectives = f"repeatable: all, {OBJECTIVE_HELP} (default: six usual ones)"
    add.value("--objective NAME", str, objectives, action="append")
    add.value("--seeds N", int, "networks per objective", 3)
    add.value("--seed N", int, "the first of them", 0)
    add.value("--bits N", int, "the word length", 8)
    add.value("--faults MODEL=LEVEL,...", str, f"repeatable: {models}", action="append")
    add.value("--trials N", int, "draws per level", 100)
    add.value("-k --neurons K", int, "to certify for", 1)
    add.value("-o --output FILE.csv", str, "write every seed's figures")
    add.value("--plot FILE", str, "draw the curves, as .png, .svg or .pdf")
    add_training_options(parser, hidden="64 for an MLP, 32 for an RBF network")


def run(args: Namespace) -> Outcome:
    _check_outputs(args)
    options = training_options(args) | given(args, "seeds seed test bits trials neurons")
    faults = dict(map(_fault_levels, args.faults or []))
    data = read_data(args)
    result = compare(data, args.objective, faults=faults, **options)
    if args.output:
        import polars as pl

        write_files({Path(args.output): pl.DataFrame(result.rows()).write_csv()})
    if args.plot:
        save_figure(plot_comparison(result), args.plot)

    error = "Wrong classes in %" if result.classifies else "Mean squared error"
    parts = [
        f"{args.data}: {data}.\n"
        f"{error} on {result.samples:,} held-out rows, at {result.bits} bits: "
        f"mean ± standard deviation over {args.seeds} seed{'s' * (args.seeds > 1)}.",
        _overview(result),
        *(_by_level(result, model) for model in result.levels),
        *wrote(args.output, args.plot),
    ]
    facts = {
        "metric": "error_rate" if result.classifies else "mse",
        "samples": result.samples,
        "bits": result.bits,
        "neurons": result.neurons,
        "levels": result.levels,
        "objectives": {entry.objective: _facts(entry) for entry in result.entries},
    }
    return Outcome("\n\n".join(parts), facts)


def _check_outputs(args: Namespace) -> None:
    require_not_input(args, args.output, args.plot)
    if args.plot:
        require_figure_path(args.plot)
    if args.output:
        require_replaceable(args.output, "a comparison", starts_with(_CSV_START))


def _fault_levels(text: str) -> tuple[str, Any]:
    model, _, listed = text.partition("=")
    if not listed and model in USUAL_FAULTS:
        return model, USUAL_FAULTS[model]
    try:
        return model, [float(level) for level in listed.split(",")]
    except ValueError:
        raise InputError(f"--faults takes the form bit-errors=1e-4,1e-3, not {text!r}") from None


def _overview(result: Comparison) -> str:
    rows = [
        [
            entry.objective + (f" ({entry.failed} failed)" if entry.failed else ""),
            "-".join(map(str, entry.networks[0].sizes)),
            spread(entry.clean, percent=result.classifies),
            spread(entry.certified, percent=True),
            f"{entry.seconds.mean():.2f}",
        ]
        for entry in result.entries
    ]
    proven = f"% proven, k = {result.neurons}"
    return table(rows, ["objective", "network", "no faults", proven, "seconds to train"])


def _by_level(result: Comparison, model: str) -> str:
    rows = [
        [entry.objective, *(spread(x, percent=result.classifies) for x in entry.errors[model].T)]
        for entry in result.entries
    ]
    heads = [FAULT_MODELS[model].level_name, *(f"{level:g}" for level in result.levels[model])]
    return f"{FAULT_MODELS[model].title}\n{table(rows, heads)}"


def spread(values: Reals, *, percent: bool) -> str:
    """The mean, and the standard deviation if there are several values."""
    mean = f"{100 * values.mean():.1f}" if percent else f"{values.mean():.3g}"
    if len(values) == 1:
        return mean
    deviation = values.std(ddof=1)
    return f"{mean} ± {100 * deviation:.1f}" if percent else f"{mean} ± {deviation:.1g}"


def _facts(entry: Entry) -> dict[str, Any]:
    figures = {name: getattr(entry, name) for name in ("clean", "errors", "certified", "seconds")}
    return figures | {"sizes": entry.networks[0].sizes, "failed": entry.failed}
