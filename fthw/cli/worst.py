"""`fthw worst`"""

import shlex
from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from pathlib import Path

from tabulate import tabulate

from ..design.judge import settle_task
from ..reporting.numbers import percent, score
from ..studies.worst_sets import worst_faults
from .data_options import add_sample_options, read_samples
from .fault_options import (
    add_judging_options,
    add_sites_option,
    add_source_argument,
    data_arguments,
    open_design,
)
from .output import Outcome


def configure(parser: ArgumentParser) -> None:
    add_source_argument(parser)
    add_sample_options(parser)
    add = parser.add_argument
    add("-k", type=int, default=2, metavar="K", help="faults at once (default: 2)")
    add_sites_option(parser)
    add("--beam", type=int, default=4, metavar="N", help="sets kept at each step (default: 4)")
    add_judging_options(parser)


def run(args: Namespace) -> Outcome:
    design = open_design(args)
    data, rows = read_samples(args, design.network)
    options = {
        name: getattr(args, name) for name in ("k", "sites", "beam", "tolerance", "task", "seed")
    }
    found = worst_faults(design, data.x, data.y, **options)
    last, metric = (
        found[-1],
        settle_task(design.network, data.y, args.tolerance, args.task).schema.metric,
    )
    cells = [
        {"k": k, "failed": f"{each.failed:,}", "share": percent(each.failed / each.samples)}
        | ({} if data.y is None else {metric: score(each.score, metric)})
        | {"faults": "\n".join(map(str, each.faults))}
        for k, each in enumerate(found, 1)
    ]
    lines = [
        f"The worst set found of up to {args.k} stuck bits fails {last.failed:,} "
        f"of {last.samples:,} {rows}.",
        "No such set fails more." if last.exact else "This is a search: a worse set may exist.",
        "",
        tabulate(cells, "keys", disable_numparse=True),
    ]
    if Path(args.directory).is_dir():
        faults = [word for fault in last.faults for word in ("--fault", str(fault))]
        replay = shlex.join(["fthw", "run", args.directory, *data_arguments(args), *faults])
        lines += ["", f"Replay it: {replay}"]
    sets = [asdict(each) | {"faults": list(map(str, each.faults))} for each in found]
    return Outcome("\n".join(lines), sets[-1] | {"rows": rows, "metric": metric, "by_k": sets})
