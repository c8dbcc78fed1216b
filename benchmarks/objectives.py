"""Every objective on the same data under the same faults, and `ftl` on MNIST by N_tm.

DATA is a folder with sonar.csv, MackeyGlass_t17.txt and MNIST's two t10k-*-ubyte.gz files.
Without it, only digits is used. The whole takes about ten minutes.
"""

import argparse
import logging
import time
from pathlib import Path

import torch

import fthw
from fthw.studies.comparison_results import with_interval
from fthw.training.catalogue import every_objective

from .common import show

FAULTS = {"dead-nodes": [0.2], "weight-noise": [0.1]}
FTL_STEPS_ON_MNIST = 1000  # each takes all 7,000 images


def data_sets(folder):
    yield "digits", fthw.load_data("digits")
    if folder:
        yield "Sonar", fthw.load_data(folder / "sonar.csv")
        yield "Mackey-Glass", fthw.load_data(folder / "MackeyGlass_t17.txt", lags=8)
        yield "MNIST", mnist(folder)


def mnist(folder):
    return fthw.load_data(folder / "t10k-images-idx3-ubyte.gz")


def cell(name, data, kind, objective, seeds):
    """The error with no faults, then under each fault model."""
    classifies, large = data.task == "classification", name == "MNIST"
    if objective.startswith("ftl") and not classifies:
        return ""
    options = {"steps": FTL_STEPS_ON_MNIST} if large and objective.startswith("ftl") else {}
    options |= {"kind": kind, "hidden": 64, "seeds": 1 if large else seeds, "faults": FAULTS}
    [entry] = fthw.compare(data, [objective], **options).entries
    scale = 1 if classifies else 1e4
    errors = [entry.clean, *(each[:, 0] for each in entry.errors.values())]
    means = (with_interval(scale * each.mean(keepdims=True), percent=classifies) for each in errors)
    means = (f"{float(mean):g}" if "e" in mean else mean for mean in means)
    return " / ".join(means) + " †" * bool(entry.failed)


def ftl_by_margin(data):
    train, test = data.split(test=0.3, seed=0)
    for loss in ("squared", "hinge"):
        for n_tm in (1, 2, 4, 8):
            start = time.process_time()
            objective = f"ftl:n_tm={n_tm},loss={loss}"
            network = fthw.train(train, objective=objective, steps=FTL_STEPS_ON_MNIST, device="cpu")
            seconds, record = time.process_time() - start, network.schema.training
            quantized = fthw.quantize(network, train.x, bits=8)
            shares = fthw.certify(quantized, test.x, test.y, neurons=4).shares
            run = [record["outcome"], f"{record['outputs_short']:,}", f"{record['steps']:,}"]
            yield [loss, n_tm, *run, f"{seconds:.0f}", f"{shares[0]:.1%}", f"{shares[4]:.1%}"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", metavar="DATA", nargs="?", type=Path)
    parser.add_argument("--seeds", type=int, default=3, help="per cell; MNIST takes one")
    parser.add_argument("--only", choices=["objectives", "ftl"], help="one of the two tables")
    args = parser.parse_args()
    torch.set_num_threads(1)
    logging.getLogger("fthw").setLevel(logging.ERROR)  # the tables say which runs failed
    if args.only != "ftl":
        sets = dict(data_sets(args.data))
        rows = [
            [kind.upper(), f"`{objective}`"]
            + [cell(name, data, kind, objective, args.seeds) for name, data in sets.items()]
            for kind in ("mlp", "rbf")
            for objective in every_objective(kind)
        ]
        title = "Error with no faults / with 20% dead nodes / with weight noise of variance 0.1"
        show(title, ["kind", "objective", *sets], rows)
        print("\nWrong classes in %; for Mackey-Glass, MSE times 10⁴. † FTL-algo failed in a run.")
    if args.data and args.only != "objectives":
        heads = ["loss", "N_tm", "outcome", "outputs short", "steps", "CPU seconds", "accuracy"]
        show("ftl on MNIST", [*heads, "proven, k = 4"], list(ftl_by_margin(mnist(args.data))))


if __name__ == "__main__":
    main()
