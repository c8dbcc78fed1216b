"""Every command's wall time, start-up included, on shapes that nothing was tuned on.

Each run has a new cache, in which only fthw's own kernels and Verilator's runtime are compiled
beforehand. So a time includes all that a new design costs.
"""

import argparse
import resource
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.common import ROOT, python, show


class Case(NamedTuple):
    rows: int
    features: int
    classes: int  # 0 for a regression
    network: str
    bits: int


CASES = {
    "tiny": Case(60, 2, 2, "--hidden 3", 8),
    "usual": Case(2000, 40, 6, "--hidden 48", 8),
    "10x rows": Case(20_000, 40, 6, "--hidden 48", 8),
    "10x wide": Case(2000, 200, 6, "--hidden 110", 4),
    "deep": Case(2000, 20, 4, "--hidden 24,24,24,24,24", 16),
    "RBF": Case(2000, 6, 0, "--kind rbf --hidden 60", 8),
}
ON_DATA = "out --data data.csv"
COMMANDS = {
    "train": "train data.csv -o float.fthw {network}",
    "eval": "eval float.fthw --data data.csv",
    "convert": "convert float.fthw -o float.onnx",
    "quantize": "quantize float.fthw --data data.csv -o q.fthw --bits {bits}",
    "noise": "noise q.fthw --data data.csv",
    "export": "export q.fthw -o out",
    "export --loadable": "export q.fthw -o loadable --loadable",
    "pack": "pack float.fthw --for loadable --data data.csv -o weights.bin --max-loss 50",
    "run": f"run {ON_DATA} --fault lane.0.acc.b3:sa1",
    "verify": f"verify {ON_DATA} --samples 3",
    "verify --formal": "verify out --formal",
    "faults": f"faults {ON_DATA} -o faults.parquet",
    "sweep": f"sweep {ON_DATA}",
    "worst": f"worst {ON_DATA} -k 2",
    "vectors": f"vectors {ON_DATA}",
    "certify": "certify q.fthw --data data.csv -k 2",
    "certify --lanes": "certify q.fthw --data data.csv --lanes 4",
    "report": f"report {ON_DATA} -o report.html --results faults.parquet",
    "harden": f"harden {ON_DATA} -o hardened",
}
# An iCEBreaker holds only some of the cases, so these run on the first.
ON_A_CHIP = {
    "build": "build q.fthw --board icebreaker --fault-slots 0 -o chip",
    "faults --on bitstream --critical-bits": (
        "faults chip --data data.csv --on bitstream -o bits.parquet --critical-bits critical.csv"
    ),
    "reliability": "reliability chip --data data.csv --upset-rate 1e-7/day --results bits.parquet",
}
NEEDED = ("train", "quantize", "export")
WARMING = (f"faults {ON_DATA} --no-replay", f"sweep {ON_DATA} --trials 20")


def write_data(case, path):
    random = np.random.default_rng(0)
    x = random.normal(size=(case.rows, case.features))
    scores = np.tanh(x[:, :8] @ random.normal(size=(min(case.features, 8), case.classes or 1)) / 2)
    y = scores.argmax(axis=1) if case.classes else scores[:, 0]
    np.savetxt(path, np.c_[x, y], "%.5g", ",")


class Checkout:
    """One version of fthw, with a cache and a working folder of its own."""

    def __init__(self, path, scratch, clock):
        self.path, self.clock, self.scratch = path, clock, Path(tempfile.mkdtemp(dir=scratch))
        self.folder = self.scratch

    def start(self, name):
        self.folder = self.scratch / name
        self.folder.mkdir()
        write_data(CASES[name], self.folder / "data.csv")

    def time(self, line, program=("-m", "fthw")):
        start, cache = self.clock(), self.scratch / "cache"
        python(*program, *line.split(), checkout=self.path, cache=cache, folder=self.folder)
        return f"{self.clock() - start:.2f}"


def processor_time():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def start_up(checkouts, demo):
    first = f"faults {checkouts[-1].path}/rtl/digits_mlp --data digits"
    rows = [
        ("Python doing nothing", "pass", ["-c"]),
        ("`import numpy`", "", ["-c", "import numpy"]),
        ("`fthw --help`", "--help"),
        ("the first campaign ever, which compiles the kernels", f"{first} --no-replay"),
        ("the first RTL check ever, which compiles Verilator's runtime", first),
        *[("`fthw demo`", "demo")] * demo,
    ]
    times = [[name, " / ".join(each.time(*call) for each in checkouts)] for name, *call in rows]
    show("Start-up", ["", "seconds"], times)


def main(cases, chosen, against, cpu):
    wanted = [*NEEDED, *(chosen or COMMANDS | ON_A_CHIP)]
    with tempfile.TemporaryDirectory() as scratch:
        clock = processor_time if cpu else time.perf_counter
        checkouts = [Checkout(path, scratch, clock) for path in filter(None, (ROOT, against))]
        start_up(checkouts, demo=not chosen)
        times = {}
        for case in cases:
            for each in checkouts:
                each.start(case)
            lines = COMMANDS | (ON_A_CHIP if case == cases[0] else {})
            for name, line in (item for item in lines.items() if item[0] in wanted):
                words = line.format(**CASES[case]._asdict())
                times.setdefault(name, []).append(" / ".join(x.time(words) for x in checkouts))
                print(case, name, times[name][-1], file=sys.stderr)
                for warming in WARMING * (name == "export"):
                    for each in checkouts:
                        each.time(warming)
    show("Commands, in seconds", ["", *cases], [[name, *row] for name, row in times.items()])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--commands", nargs="+", choices=COMMANDS | ON_A_CHIP, dest="chosen")
    parser.add_argument("--against", type=Path, help="another checkout, whose times follow a /")
    parser.add_argument("--cpu", action="store_true", help="processor time, for a busy machine")
    main(**vars(parser.parse_args()))
