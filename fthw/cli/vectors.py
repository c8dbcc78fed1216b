"""`fthw vectors`"""

from argparse import ArgumentParser, Namespace

import numpy as np

from ..core.errors import InputError
from ..core.numbers import percent
from ..hdl.exporting import load_design
from ..studies.vector_files import load_vectors, require_vector_path
from ..targets.registry import run as run_design
from .design_options import TARGET_OPTIONS, add_target_options
from .options import given
from .output import Outcome, require_not_input, table
from .study_options import (
    add_seed_option,
    add_sites_option,
    add_study_options,
    read_study,
)


def configure(parser: ArgumentParser) -> None:
    add = add_study_options(parser, data=False)
    add.value("-o --output VECTORS.csv", str, "write input and expected output codes")
    add.value("--count N", int, "the most vectors", 32)
    add.value("--coverage C", float, "stop at this share of the faults", 1)
    add.flag("--data-only", "choose among the data's rows, and make none up")
    add_sites_option(add)
    add_seed_option(add)
    add.value("--check VECTORS.csv", str, "instead, test the part at --on with these vectors")
    add_target_options(add, "none; --check needs one")


def run(args: Namespace) -> Outcome:
    if (args.check is None) == (args.data is None):
        raise InputError("give --data to choose vectors, or --check to test a part with them")
    if args.check is None and (args.on or args.faults):
        raise InputError("--on and --fault go with --check")
    if args.check is not None and (not args.on or args.output):
        raise InputError("--check needs --on or --port, to say which part to test, and takes no -o")
    return _choose(args) if args.check is None else _check(args)


def _choose(args: Namespace) -> Outcome:
    from ..studies.vectors import select_vectors  # checking a part needs no numba

    if args.output:
        require_not_input(args, args.output)
        require_vector_path(args.output)
    _, data, rows = read_study(args)
    options = given(args, "count coverage sites tolerance task seed")
    found = select_vectors(args.directory, data.x, data.y, synthetic=not args.data_only, **options)
    if args.output:
        found.save(args.output)

    hidden = int((found.exposed_by < 0).sum())
    counts = sorted({min(1 << power, len(found)) for power in range(len(found).bit_length() + 1)})
    cells = [(count, percent(found.coverages[count - 1])) for count in counts]
    lines = [
        f"{len(found)} vectors expose {percent(found.coverage)} of {len(found.faults):,} stuck "
        f"bits at the outputs. Another {found.harmless:,} cannot change any output.",
        f"Of the {hidden:,} left hidden, {found.hidden_changing:,} change an output on the "
        f"{len(data):,} {rows}, and {found.hidden_failing:,} fail one.",
        "",
        table(cells, ["vectors", "coverage"]),
        "",
        f"Wrote {args.output}." if args.output else "Give -o VECTORS.csv to keep them.",
    ]
    kept = ("coverage", "coverages", "harmless", "hidden_changing", "hidden_failing")
    facts = {"vectors": len(found), "faults": len(found.faults), "hidden": hidden, "rows": rows}
    return Outcome("\n".join(lines), facts | {name: getattr(found, name) for name in kept})


def _check(args: Namespace) -> Outcome:
    codes, expected = load_vectors(args.check, load_design(args.directory).network)
    options = given(args, f"faults {TARGET_OPTIONS}")
    outputs = run_design(args.directory, codes=codes, **options)
    wrong = np.flatnonzero((outputs != expected).any(axis=1))
    verdict = "FAIL" if len(wrong) else "PASS"
    text = f"{verdict} on {args.on}: {len(wrong)} of {len(codes)} vectors gave wrong outputs."
    for at in wrong[:1]:
        text += f"\nVector {at} gave {outputs[at].tolist()}, not {expected[at].tolist()}."
    facts = {"target": args.on, "vectors": len(codes), "wrong": wrong, "passed": not len(wrong)}
    return Outcome(text, facts, not len(wrong))
