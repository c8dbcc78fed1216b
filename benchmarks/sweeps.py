"""How often a sweep's 95% intervals hold the exhaustive value, over many seeds."""

import argparse
import itertools

import numpy as np

import fthw
from benchmarks.common import network, show
from fthw.design.judge import Judge


def one_stuck_bit(q, test):
    result = fthw.campaign(fthw.Design(q), test.x, test.y)
    return result.failure_sum / len(result), result.score.mean()


def dead_nodes(q, test, rate):
    """Every pattern of dead nodes, weighted by its chance."""
    design, judge, total = fthw.Design(q), Judge.of(q, test.x, test.y), np.zeros(2)
    for dead in itertools.product((False, True), repeat=q.sizes[1]):
        faults = [f"L0.neuron.{j}:sa0" for j in np.flatnonzero(dead)]
        outputs = fthw.run(design, codes=judge.codes, faults=faults)
        chance = np.where(dead, rate, 1 - rate).prod()
        total += chance * np.array([judge.failures(outputs).mean(), judge.scores(outputs).mean()])
    return total


def trained(data, **options):
    train, test = fthw.load_data(data).split(test=0.3, seed=0)
    return fthw.quantize(fthw.train(train, **options), train.x), test


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=200)
    seeds = parser.parse_args().seeds
    mlp, rbf = network("A"), trained("sinc", kind="rbf", hidden=[12], objective="multi-node")
    small, wide = trained("digits", hidden=[12]), network("B")
    cases = [
        ("digits 64-32-10", mlp, "stuck-bits", 1, one_stuck_bit(*mlp)),
        ("Fashion-MNIST 784-128-10", wide, "stuck-bits", 1, one_stuck_bit(*wide)),
        ("sinc RBF 1-12-1", rbf, "stuck-bits", 1, one_stuck_bit(*rbf)),
        ("digits 64-12-10", small, "dead-nodes", 0.01, dead_nodes(*small, 0.01)),
        ("sinc RBF 1-12-1", rbf, "dead-nodes", 0.2, dead_nodes(*rbf, 0.2)),
    ]
    rows = []
    for name, (q, test), model, level, exact in cases:
        covered = np.zeros(2)
        for seed in range(seeds):
            found = fthw.sweep(q, test.x, test.y, model=model, levels=[level], seed=seed)
            for at, estimate in enumerate((found.failure, found.score)):
                covered[at] += estimate.low[0] <= exact[at] <= estimate.high[0]
        rows.append([name, model, f"{level:g}", *(f"{count / seeds:.1%}" for count in covered)])
    headers = ["network", "model", "level", "failure covered", "score covered"]
    show(f"Coverage of 95% intervals over {seeds} seeds", headers, rows)


if __name__ == "__main__":
    main()
