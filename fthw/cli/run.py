"""`fthw run`"""

from argparse import ArgumentParser, Namespace
from typing import Any

from numpy.typing import NDArray

from ..core.errors import require_integer
from ..core.scores import Scores
from ..design.judge import Judge
from ..design.streams import Status
from ..targets.registry import run as run_design
from .design_options import TARGET_OPTIONS, add_target_options, add_weights_option
from .options import given
from .output import Outcome, table
from .study_options import (
    add_study_options,
    read_study,
)

_ROWS_SHOWN = 20


def configure(parser: ArgumentParser) -> None:
    add = add_study_options(parser, judges=False)
    add_target_options(add, "emulator")
    add_weights_option(add)
    add.value("--net-fault FAULT", str, "with --on gates, a net's, such as control.gate17:sa0")
    add.value("--sample I", int, "run only this row, such as a witness")


def run(args: Namespace) -> Outcome:
    network, data, rows = read_study(args)
    first = 0 if args.sample is None else require_integer("--sample", args.sample, 0, len(data) - 1)
    if args.sample is not None:
        data = data.take(slice(first, first + 1))
    # Predictions and failures depend on the task, so this asks for it if nothing tells.
    judge, target = Judge.of(network, data.x, data.y, task=args.task), args.on or "emulator"
    network, schema = judge.network, judge.network.schema
    options = given(args, f"faults net_fault weights {TARGET_OPTIONS}")
    outputs = run_design(args.directory, codes=judge.codes, flags=True, **options)
    codes = outputs.codes
    predictions, failed = schema.predict(network.decode(codes)), judge.failures(codes)
    columns = {"sample": range(first, first + len(codes)), "prediction": _shown(predictions)}
    facts = {"target": target, "samples": len(codes), "codes": codes, "predictions": predictions}
    summary = f"Ran {len(codes):,} {rows} on {target}"
    if args.faults or args.net_fault:
        columns["without faults"] = _shown(schema.predict(network.decode(judge.clean)))
        facts |= {"changed": (codes != judge.clean).any(axis=1).sum(), "failed": failed.sum()}
        summary += f"; the faults change {facts['changed']:,} and fail {facts['failed']:,}"
    if judge.truth is not None:
        scores = Scores.of(schema, network.decode(codes), judge.truth)
        facts |= scores.facts()
        summary += f"; {scores}"
    facts |= {name: getattr(outputs, name) for name in ("untrusted", "corrected", "error")}
    if outputs.error:
        columns["flags"] = [(Status(each).name or "").lower() for each in outputs.status.tolist()]
        summary += (
            f". The hardware raised `error`, and flagged {outputs.untrusted.sum():,} as untrusted "
            f"and {outputs.corrected.sum():,} as corrected"
        )
    columns["output codes"] = [" ".join(map(str, row)) for row in codes[:_ROWS_SHOWN]]
    shown = table(zip(*columns.values(), strict=False), list(columns))
    more = "\n... --json has every row" if len(codes) > _ROWS_SHOWN else ""
    return Outcome(f"{shown}{more}\n{summary}.", facts).with_saturation(network, data.x)


def _shown(predictions: NDArray[Any]) -> list[str]:
    rows = predictions[:_ROWS_SHOWN].reshape(min(len(predictions), _ROWS_SHOWN), -1).tolist()
    return [" ".join(f"{x:g}" if isinstance(x, float) else str(x) for x in row) for row in rows]
