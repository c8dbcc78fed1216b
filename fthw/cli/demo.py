"""`fthw demo`"""

import shlex
from argparse import ArgumentParser, Namespace
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import fthw

from ..core.dataset import Dataset
from ..core.numbers import amount
from ..core.progress import log
from ..design.design import Design
from ..design.protection import Protection
from .output import Outcome, table

_VERIFY_SECONDS = 0.5
_HIDDEN = 32
EXAMPLES = {"digits": "mlp", "sinc": "rbf"}  # each data set, and the kind of network for it


@dataclass(frozen=True)
class Defence:
    name: str
    objective: str
    protection: str


DEFENCES = (
    Defence("none", "plain", "none"),
    Defence("training", "lane-faults:lanes=4", "outputs control activation"),
    Defence("checksum", "plain", "checksum control activation"),
)
_REPORTED = "digits-none"


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "-o", "--output", default="fthw-demo", metavar="DIR", help="default: fthw-demo"
    )


def run(args: Namespace) -> Outcome:
    root, rows = Path(args.output), []
    report = root / "report.html"
    for data, kind in EXAMPLES.items():
        (train, test), networks = fthw.load_data(data).split(), {}
        for defence in DEFENCES:
            folder, objective = root / f"{data}-{defence.name}", defence.objective
            log.info(f"{folder.name}: training, checking the Verilog, trying every stuck bit")
            if objective not in networks:
                network = fthw.train(train, kind=kind, hidden=_HIDDEN, objective=objective)
                networks[objective] = fthw.quantize(network, train.x, bits=8)
            design = Design(networks[objective], protection=Protection.parse(defence.protection))
            facts = {"folder": folder.name, "data": data, "kind": kind, "defence": defence.name}
            rows.append(facts | _measure(design, data, test, folder, report))

    bare, trained = (shlex.quote(str(root / f"digits-{x.name}")) for x in DEFENCES[:2])
    text = f"""\
{_table(rows)}

Scores are on held-out rows: accuracy for digits, mean squared error for sinc. The worst fault is
the worst of every stuck bit in the inputs, weights, neurons, multipliers and accumulators.
"training" teaches the network to do without any one multiplier, and votes on its outputs.
"checksum" adds two multipliers that correct the others. Both triple the logic that these share.
S_b is the variance of the weights' relative rounding error.

{root}/ has each design's Verilog and faults.csv. Next, open {report}, or try:

  fthw verify {bare} --data digits --fault {rows[0]["worst_fault"]}
  fthw certify {trained} --data digits --lanes 4
  fthw harden {bare} --data digits -o hardened"""
    passed = not any(row["mismatches"] for row in rows)
    return Outcome(text, {"networks": rows, "directory": root, "report": report}, passed)


def _measure(
    design: Design, data: str, test: Dataset, folder: Path, report: Path
) -> dict[str, Any]:
    network = design.network
    fthw.export(design, folder)
    verified = fthw.verify(folder, test.x, test.y, seconds=_VERIFY_SECONDS)
    result = fthw.campaign(design, test.x, test.y, output=folder / "faults.csv")
    if folder.name == _REPORTED:
        log.info(f"{folder.name}: writing the report")
        found = {"results": result, "verification": verified, "rows": "held-out rows"}
        fthw.report(folder, test.x, test.y, output=report, data_options=["--data", data], **found)

    worst = int(result.score.argmin() if network.schema.classifies else result.score.argmax())
    return {
        "objective": network.schema.training["objective"],
        "protection": str(design.protection),
        "sizes": network.sizes,
        "metric": result.metric,
        "float": network.source.score(test.x, test.y),
        "quantized": result.clean_score,
        "s_b": fthw.noise(network, test.x).s_b,
        "target": verified.target,
        "samples": verified.samples,
        "mismatches": verified.mismatches,
        "faults": len(result),
        "failure_sum": result.failure_sum,
        "worst_fault": str(result.faults[worst]),
        "under_worst_fault": result.score[worst],
        "multipliers": design.multipliers,
        "cycles": design.latency,
    }


def _table(rows: list[dict[str, Any]]) -> str:
    def line(row: dict[str, Any]) -> dict[str, Any]:
        score = "{:.1%}".format if row["metric"] == "accuracy" else amount
        return {
            "\nnetwork": f"{row['data']} {row['kind'].upper()}",
            "\ndefence": row["defence"],
            "\nfloat": score(row["float"]),
            "\n8 bits": score(row["quantized"]),
            "\nS_b": f"{row['s_b']:.3f}",
            "Verilog\nmatches": f"{row['samples'] - row['mismatches']}/{row['samples']}",
            "worst\nfault": score(row["under_worst_fault"]),
            "\nmultipliers": row["multipliers"],
            "\ncycles": row["cycles"],
        }

    return table(map(line, rows))
