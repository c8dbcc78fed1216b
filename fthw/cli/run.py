"""`fthw run`"""

from argparse import ArgumentParser, Namespace

from tabulate import tabulate

from ..core.errors import require_integer
from ..core.scores import Scores
from ..design.judge import Judge
from ..hdl.exporting import load_design
from ..targets.registry import run as run_design
from .data_options import add_sample_options, add_task_option, read_samples
from .design_options import add_fault_option, add_target_options, target_options
from .output import Outcome

_ROWS_SHOWN = 20


def configure(parser: ArgumentParser) -> None:
    add_target_options(parser, "emulator")
    add_sample_options(parser)
    add_task_option(parser)
    add_fault_option(parser)
    parser.add_argument(
        "--net-fault", metavar="FAULT", help="with --on gates, a net's, such as control.gate17:sa0"
    )
    parser.add_argument(
        "--sample", type=int, metavar="I", help="run only this row, such as a witness"
    )


def run(args: Namespace) -> Outcome:
    network = load_design(args.directory).network
    data, rows = read_samples(args, network)
    first = 0 if args.sample is None else require_integer("--sample", args.sample, 0, len(data) - 1)
    if args.sample is not None:
        data = data.take(slice(first, first + 1))
    # Predictions and failures depend on the task, so this asks for it if nothing tells.
    judge, target = Judge.of(network, data.x, data.y, task=args.task), args.on or "emulator"
    network, schema = judge.network, judge.network.schema
    codes = run_design(
        args.directory,
        codes=judge.codes,
        faults=args.fault,
        net_fault=args.net_fault,
        on=target,
        **target_options(args),
    )

    predictions, failed = schema.predict(network.decode(codes)), judge.failures(codes)
    columns = {"sample": range(first, first + len(codes)), "prediction": predictions.tolist()}
    facts = {"target": target, "samples": len(codes), "codes": codes, "predictions": predictions}
    summary = f"Ran {len(codes):,} {rows} on {target}"
    if args.fault or args.net_fault:
        columns["without faults"] = schema.predict(network.decode(judge.clean)).tolist()
        facts |= {"changed": (codes != judge.clean).any(axis=1).sum(), "failed": failed.sum()}
        summary += f"; the faults change {facts['changed']:,} and fail {facts['failed']:,}"
    if judge.truth is not None:
        scores = Scores.of(schema, network.decode(codes), judge.truth)
        facts |= scores.facts()
        summary += f"; {scores}"
    columns["output codes"] = [" ".join(map(str, row)) for row in codes[:_ROWS_SHOWN]]
    table = tabulate({name: cells[:_ROWS_SHOWN] for name, cells in columns.items()}, "keys")
    more = "\n... --json has every row" if len(codes) > _ROWS_SHOWN else ""
    return Outcome(f"{table}{more}\n{summary}.", facts)
