"""`fthw worst`"""

import shlex
from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from pathlib import Path

from ..core.numbers import percent, score
from ..design.judge import settle_task
from ..studies.worst_sets import worst_faults
from .options import given
from .output import Outcome, table
from .study_options import (
    add_seed_option,
    add_sites_option,
    add_study_options,
    data_arguments,
    read_study,
)


def configure(parser: ArgumentParser) -> None:
    add = add_study_options(parser, model=True)
    add.value("-k K", int, "faults at once", 2)
    add_sites_option(add)
    add.value("--beam N", int, "sets kept at each step", 4)
    add_seed_option(add)


def run(args: Namespace) -> Outcome:
    network, data, rows = read_study(args)
    options = given(args, "k sites beam tolerance task seed")
    found = worst_faults(args.directory, data.x, data.y, **options)
    last, metric = found[-1], settle_task(network, data.y, args.tolerance, args.task).schema.metric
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
        table(cells),
    ]
    if Path(args.directory).is_dir():
        faults = [word for fault in last.faults for word in ("--fault", str(fault))]
        replay = shlex.join(["fthw", "run", args.directory, *data_arguments(args), *faults])
        lines += ["", f"Replay it: {replay}"]
    sets = [asdict(each) | {"faults": list(map(str, each.faults))} for each in found]
    return Outcome("\n".join(lines), sets[-1] | {"rows": rows, "metric": metric, "by_k": sets})
