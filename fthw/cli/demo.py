"""`fthw demo`"""

import shlex
from argparse import ArgumentParser, Namespace
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import fthw

from ..core.progress import log
from .output import Outcome, table

_VERIFY_SECONDS = 1.5
_DEAD_SHARES = (0.2, 0.4)


@dataclass(frozen=True)
class Example:
    folder: str
    data: str
    kind: str
    hidden: int
    objective: str


EXAMPLES = (
    Example("digits-plain", "digits", "mlp", 32, "plain"),
    Example("digits-node-faults", "digits", "mlp", 32, "node-faults"),
    Example("sinc-plain", "sinc", "rbf", 16, "plain"),
    Example("sinc-multi-node", "sinc", "rbf", 16, "multi-node"),
)
_SHOWN = EXAMPLES[1]  # the report and the hints are about this one


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "-o", "--output", default="fthw-demo", metavar="DIR", help="default: fthw-demo"
    )


def run(args: Namespace) -> Outcome:
    root = Path(args.output)
    report = root / "report.html"
    rows = [_take_through(example, root / example.folder, report) for example in EXAMPLES]

    shown = shlex.quote(str(root / _SHOWN.folder))
    text = f"""\
{_table(rows)}

Scores are accuracy for the 64-32-10 MLP and mean squared error for the 1-16-1 RBF, on held-out
rows. Training for faults keeps a network working as its nodes die.
failure_sum adds up, over every single stuck bit, the share of rows that it spoils. Much of that is
in the lanes, which all neurons share, so training does little for it; `fthw harden` does.

{root}/ has each network's Verilog and faults.csv. Next, open {report}, or try:

  fthw faults {shown} --data digits --by lane
  fthw verify {shown} --data digits --fault lane.0.acc.b14:sa1
  fthw harden {shown} --data digits -o hardened"""
    passed = not any(row["mismatches"] for row in rows)
    return Outcome(text, {"networks": rows, "directory": root, "report": report}, passed)


def _take_through(example: Example, folder: Path, report: Path) -> dict[str, Any]:
    log.info(f"{example.folder}: training, quantizing, verifying the Verilog, trying every fault")
    train, test = fthw.load_data(example.data).split()
    network = fthw.train(
        train, kind=example.kind, hidden=example.hidden, objective=example.objective
    )
    quantized = fthw.quantize(network, train.x, bits=8)
    design = fthw.Design(quantized)
    fthw.export(design, folder)
    verified = fthw.verify(folder, test.x, test.y, seconds=_VERIFY_SECONDS)
    result = fthw.campaign(design, test.x, test.y, output=folder / "faults.csv")
    if example is _SHOWN:
        log.info(f"{example.folder}: writing the report")
        found = {"results": result, "verification": verified, "rows": "held-out rows"}
        fthw.report(
            folder, test.x, test.y, output=report, data_options=["--data", example.data], **found
        )

    dead = fthw.sweep(design, test.x, test.y, model="dead-nodes", levels=_DEAD_SHARES)
    by_site = dict(result.summary("site").select("site", "failure_sum").iter_rows())
    return asdict(example) | {
        "sizes": quantized.sizes,
        "metric": result.metric,
        "float": network.score(test.x, test.y),
        "quantized": result.clean_score,
        "with_dead_nodes": dead.score.mean,
        "faults": len(result),
        "failure_sum": result.failure_sum,
        "lane_share": by_site["lane"] / result.failure_sum,
        "target": verified.target,
        "samples": verified.samples,
        "mismatches": verified.mismatches,
    }


def _table(rows: list[dict[str, Any]]) -> str:
    def line(row: dict[str, Any]) -> dict[str, str]:
        score = "{:.1%}".format if row["metric"] == "accuracy" else "{:.4f}".format
        return {
            "\nnetwork": f"{row['data']} {row['kind'].upper()}",
            "\nobjective": row["objective"],
            "\nfloat": score(row["float"]),
            "\n8 bits": score(row["quantized"]),
            **{
                f"{share:.0%} of\nnodes dead": score(mean)
                for share, mean in zip(_DEAD_SHARES, row["with_dead_nodes"], strict=True)
            },
            f"exact on\n{row['target']}": f"{row['samples'] - row['mismatches']}/{row['samples']}",
            "\nfailure_sum": f"{row['failure_sum']:.0f}",
            "share in\nlanes": f"{row['lane_share']:.0%}",
        }

    return table(map(line, rows))
