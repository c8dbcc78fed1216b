"""`fthw vectors`"""

from argparse import ArgumentParser, Namespace

import numpy as np
from tabulate import tabulate

from ..core.errors import InputError
from ..hdl.exporting import load_design
from ..reporting.numbers import percent
from ..studies.vector_files import load_vectors, require_vector_path
from ..targets.registry import run as run_design
from .data_options import add_sample_options, read_samples
from .design_options import add_fault_option, add_target_options, target_options
from .fault_options import add_judging_options, add_sites_option
from .output import Outcome, require_not_input


def configure(parser: ArgumentParser) -> None:
    add_target_options(parser, "none; --check needs one")
    add_sample_options(parser, required=False)
    add = parser.add_argument
    add("-o", "--output", metavar="VECTORS.csv", help="write input and expected output codes")
    add("--count", type=int, default=32, metavar="N", help="the most vectors (default: 32)")
    add("--coverage", type=float, default=1, metavar="C", help="stop at this share of the faults")
    add("--data-only", action="store_true", help="choose among the data's rows, and make none up")
    add_sites_option(parser)
    add_judging_options(parser)
    add("--check", metavar="VECTORS.csv", help="instead, test the part at --on with these vectors")
    add_fault_option(parser)


def run(args: Namespace) -> Outcome:
    if (args.check is None) == (args.data is None):
        raise InputError("give --data to choose vectors, or --check to test a part with them")
    if args.check is None and (args.on or args.fault):
        raise InputError("--on and --fault go with --check")
    if args.check is not None and (not args.on or args.output):
        raise InputError("--check needs --on or --port, to say which part to test, and takes no -o")
    return _choose(args) if args.check is None else _check(args)


def _choose(args: Namespace) -> Outcome:
    from ..studies.vectors import select_vectors  # checking a part needs no numba

    if args.output:
        require_not_input(args.output, args.data, args.labels)
        require_vector_path(args.output)
    design = load_design(args.directory)
    data, rows = read_samples(args, design.network)
    shared = ("count", "coverage", "sites", "tolerance", "task", "seed")
    options = {name: getattr(args, name) for name in shared}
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
        tabulate(cells, ["vectors", "coverage"], stralign="right"),
        "",
        f"Wrote {args.output}." if args.output else "Give -o VECTORS.csv to keep them.",
    ]
    kept = ("coverage", "coverages", "harmless", "hidden_changing", "hidden_failing")
    facts = {"vectors": len(found), "faults": len(found.faults), "hidden": hidden, "rows": rows}
    return Outcome("\n".join(lines), facts | {name: getattr(found, name) for name in kept})


def _check(args: Namespace) -> Outcome:
    codes, expected = load_vectors(args.check, load_design(args.directory).network)
    options = {"faults": args.fault, "on": args.on, **target_options(args)}
    outputs = run_design(args.directory, codes=codes, **options)
    wrong = np.flatnonzero((outputs != expected).any(axis=1))
    verdict = "FAIL" if len(wrong) else "PASS"
    text = f"{verdict} on {args.on}: {len(wrong)} of {len(codes)} vectors gave wrong outputs."
    for at in wrong[:1]:
        text += f"\nVector {at} gave {outputs[at].tolist()}, not {expected[at].tolist()}."
    facts = {"target": args.on, "vectors": len(codes), "wrong": wrong, "passed": not len(wrong)}
    return Outcome(text, facts, not len(wrong))
