"""`fthw compare`"""

from argparse import ArgumentParser, Namespace
from typing import Any

from ..core.errors import InputError
from ..core.plotting import require_figure_path
from ..design.design import ARCHITECTURES, Design
from ..studies.comparison import USUAL_FAULTS, compare
from ..studies.comparison_results import Comparison, Entry, require_comparison_path, with_interval
from ..studies.fault_models import FAULT_MODELS
from .data_options import read_data
from .options import Options, given
from .output import Outcome, require_not_input, table, wrote
from .train_options import OBJECTIVE_HELP, add_training_options, training_options


def configure(parser: ArgumentParser) -> None:
    add, models = (
        Options(parser),
        f"{', '.join(FAULT_MODELS)} (default: {', '.join(USUAL_FAULTS)})",
    )
    objectives = f"repeatable; differences are from the first: all, {OBJECTIVE_HELP}"
    add.value("--objective NAME", str, objectives, action="append")
    add.value("--seeds N", int, "networks per objective, each on a split of its own", 3)
    add.value("--seed N", int, "the first of them", 0)
    add.value("--bits N", int, "the word length", 8)
    add.value("--faults MODEL=LEVEL,...", str, f"repeatable: {models}", action="append")
    add.value("--trials N", int, "draws per level", 100)
    add.value("-k --neurons K", int, "to certify for", 1)
    add.value("-o --output FILE.csv", str, "write every seed's figures")
    add.value("--plot FILE", str, "draw the curves, as .png, .svg or .pdf")
    add = Options(parser, "the hardware that faults strike")
    add.add("--arch", choices=ARCHITECTURES, help=f"default: {Design.arch}")
    add.value("--lanes N", int, f"folded: multipliers (default: as trained for, or {Design.lanes})")
    add.value("--protect WHAT", str, "folded: as for `fthw export`", dest="protection")
    add_training_options(parser, hidden="64 for an MLP, 32 for an RBF network")


def run(args: Namespace) -> Outcome:
    _check_outputs(args)
    options = training_options(args) | given(args, "seeds seed test bits trials neurons")
    options |= given(args, "arch lanes protection")
    faults = dict(map(_fault_levels, args.faults or []))
    data = read_data(args)
    result = compare(data, args.objective, faults=faults, **options)
    if args.output:
        result.save(args.output)
    if args.plot:
        result.plot(args.plot)

    parts = [
        f"{args.data}: {data}.\n{result.caption}",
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
        "hardware": result.hardware,
        "table": result.table().to_dicts(),
    }
    return Outcome("\n\n".join(parts), facts)


def _check_outputs(args: Namespace) -> None:
    require_not_input(args, args.output, args.plot)
    if args.plot:
        require_figure_path(args.plot)
    if args.output:
        require_comparison_path(args.output)


def _fault_levels(text: str) -> tuple[str, Any]:
    model, _, listed = text.partition("=")
    if not listed:
        return model, None
    try:
        return model, [float(level) for level in listed.split(",")]
    except ValueError:
        raise InputError(f"--faults takes the form bit-errors=1e-4,1e-3, not {text!r}") from None


def _overview(result: Comparison) -> str:
    rows = [
        [
            entry.objective + (f" ({entry.failed} failed)" if entry.failed else ""),
            "-".join(map(str, entry.networks[0].sizes)),
            with_interval(entry.clean, percent=result.classifies),
            *(with_interval(x, percent=True) for x in _proofs(entry)),
            f"{entry.seconds.mean():.2f}",
        ]
        for entry in result.entries
    ]
    proven = [f"% proven, k = {result.neurons}", "% proven, any lane"]
    proven = proven[: len(_proofs(result.entries[0]))]
    return table(rows, ["objective", "network", "no faults", *proven, "seconds to train"])


def _proofs(entry: Entry) -> list[Any]:
    return [shares for shares in (entry.certified, entry.lane_certified) if shares is not None]


def _by_level(result: Comparison, model: str) -> str:
    headers, rows = result.by_level(model)
    return f"{result.models[model].title}\n{table(rows, headers)}"


def _facts(entry: Entry) -> dict[str, Any]:
    names = ("clean", "errors", "certified", "lane_certified", "seconds")
    figures = {name: getattr(entry, name) for name in names}
    return figures | {"sizes": entry.networks[0].sizes, "failed": entry.failed}
