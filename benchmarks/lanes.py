"""Training against lanes: beside redundancy of the same cost, on other networks, under many faults.

DATA is a folder with MNIST's two t10k-*-ubyte.gz files; without it, MNIST is left out. Every
figure is at 8 bits on held-out rows, as the mean of five splits that had no part in any tuning.
"""

import argparse
import logging
from functools import cache
from pathlib import Path

import numpy as np

import fthw
from fthw.core.balance import repeated_evenly
from fthw.fpga.boards import BOARDS
from fthw.fpga.occupancy import occupancy
from tests.detector import readings

from .common import show
from .objectives import mnist

SPLITS = range(10, 15)
SHARED = "control activation"  # what `triple` covers besides the lanes and their memories
VOTED, CHECKED = f"outputs {SHARED}", f"checksum {SHARED}"
# A rival gets the best of these by its held-out accuracy, which flatters it a little.
_AS_LONG = {"objective": "input-noise:deviation=0.4", "steps": 6000, "validation": 0}
RIVAL_RECIPES = [
    {},
    _AS_LONG,
    _AS_LONG | {"activation": "tanh"},
    _AS_LONG | {"activation": "sigmoid", "learning_rate": 0.03},
]
MANY_FAULTS = {"lane-bits": [1, 2, 4], "stuck-bits": [64, 256], "bit-errors": [1e-3, 1e-2]}


@cache
def trained(data, **options):
    """For each split, the 8-bit network and its held-out rows."""
    pairs = []
    for seed in SPLITS:
        train, test = data.split(test=0.3, seed=seed)
        network = fthw.train(train, seed=seed, **options)
        pairs.append((fthw.quantize(network, train.x, bits=8), test))
    return pairs


def under_lane_faults(pairs, **hardware):
    """The score with no fault and under the worst stuck bit of any lane, then `failure_sum`."""
    rows = []
    for network, test in pairs:
        result = fthw.campaign(fthw.Design(network, **hardware), test.x, test.y, sites=["lane"])
        worst = result.score.min() if network.schema.classifies else result.score.max()
        rows.append([result.clean_score, worst, result.failure_sum])
    return np.mean(rows, axis=0)


def proven(pairs, lanes):
    return np.mean([fthw.certify(q, test.x, test.y, lanes=lanes).share for q, test in pairs])


def best_rival(data, cycles, **hardware):
    """The most accurate network that this hardware runs in so many cycles."""

    def latency(hidden):
        network = fthw.train(data.take(slice(200)), hidden=hidden, steps=1)
        return fthw.Design(fthw.quantize(network, data.x[:200], bits=8), **hardware).latency

    hidden = hardware["lanes"]
    while latency(hidden + 1) <= cycles:
        hidden += 1
    tried = [trained(data, hidden=hidden, **recipe) for recipe in RIVAL_RECIPES]
    return max(tried, key=lambda pairs: sum(q.score(test.x, test.y) for q, test in pairs))


def beside_redundancy(data, hidden, lanes, board):
    def row(name, pairs, protection, lanes):
        design = fthw.Design(pairs[0][0], lanes=lanes, protection=protection, fault_slots=0)
        clean, worst, failure_sum = under_lane_faults(pairs, lanes=lanes, protection=protection)
        proof = f"{proven(pairs, lanes):.1%}" if design.protection.outputs else ""
        built = occupancy(design, board).resources if board else None
        costs = [built.dsps if built else design.multipliers, f"{design.latency:,}"]
        costs.append(f"{built.luts:,}" if built else "")
        figures = [f"{clean:.1%}", f"{worst:.1%}", f"{failure_sum:.1f}", proof]
        return [name, f"`{protection.split()[0]}`", design.network.sizes[1], *costs, *figures]

    ours = trained(data, hidden=hidden, objective=f"lane-faults:lanes={lanes}")
    cycles = fthw.Design(ours[0][0], lanes=lanes, protection=VOTED).latency
    yield row("plain", trained(data, hidden=hidden), "none", lanes)
    yield row("plain, sigmoid", trained(data, hidden=hidden, activation="sigmoid"), VOTED, lanes)
    yield row("`lane-faults`", ours, VOTED, lanes)
    for protection, fewer in (("triple", lanes // 3), (CHECKED, lanes - 2)):
        rival = best_rival(data, cycles, lanes=fewer, protection=protection)
        yield row("best smaller", rival, protection, fewer)


def other_networks(digits):
    detector, sinc = fthw.Dataset(*readings(5000)), fthw.load_data("sinc")
    for name, data, lanes, options in [
        ("digits", digits, 4, {"hidden": (32, 32)}),
        ("digits", digits, 8, {"kind": "rbf", "hidden": 64}),
        ("2% leaks", detector, 4, {"hidden": 64}),
        ("2% leaks", detector, 4, {"hidden": (32, 32)}),
        ("sinc", sinc, 8, {"hidden": 32}),
        ("sinc", sinc, 8, {"kind": "rbf", "hidden": 32}),
    ]:
        cells = []
        for objective in ("plain", f"lane-faults:lanes={lanes}"):
            pairs = trained(data, objective=objective, **options)
            if data is detector:  # as many leaks as quiet rows
                pairs = [(q, test.take(repeated_evenly(test.y, len(test)))) for q, test in pairs]
            form = "{:.4f}" if data is sinc else "{:.1%}"
            clean, worst, _ = under_lane_faults(pairs, lanes=lanes, protection="outputs")
            cells.append(f"{form.format(clean)} / {form.format(worst)}")
        shape = f"{options.get('kind', 'mlp').upper()} {'-'.join(map(str, pairs[0][0].sizes))}"
        yield [name, shape, lanes, *cells, f"{proven(pairs, lanes):.1%}"]


def many_faults(digits):
    for protection in ("none", VOTED, CHECKED, "triple"):
        for objective in ("plain", "node-faults", "certified", "lane-faults:lanes=8"):
            rows = []
            for network, test in trained(digits, hidden=64, objective=objective):
                design = fthw.Design(network, lanes=8, protection=protection)
                curves = [
                    fthw.sweep(design, test.x, test.y, model=model, levels=levels, trials=200)
                    for model, levels in MANY_FAULTS.items()
                ]
                rows.append(np.r_[curves[0].clean_score, *(each.score.mean for each in curves)])
            names = [f"`{protection.split()[0]}`", f"`{objective.partition(':')[0]}`"]
            yield [*names, *(f"{100 * mean:.1f}" for mean in np.mean(rows, axis=0))]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", metavar="DATA", nargs="?", type=Path)
    parser.add_argument("--only", choices=["digits", "mnist", "others", "many"], help="one part")
    args = parser.parse_args()
    logging.getLogger("fthw").setLevel(logging.ERROR)
    digits = fthw.load_data("digits")
    heads = ["training", "protection", "hidden", "DSPs", "cycles", "LUTs", "no fault"]
    heads += ["worst lane fault", "lanes' failure_sum", "proven"]
    sets = {"digits": (digits, BOARDS["ulx3s"])}
    sets |= {"mnist": (mnist(args.data), None)} if args.data else {}
    for name, (data, board) in sets.items():
        for hidden, lanes in [(32, 4), (64, 8)] * (args.only in (None, name)):
            rows = list(beside_redundancy(data, hidden, lanes, board))
            show(f"{name}, {lanes} multipliers at most", heads, rows)
    if args.only in (None, "others"):
        heads = ["data", "network", "lanes", "plain", "`lane-faults`", "proven"]
        show("With no fault / the worst lane fault", heads, list(other_networks(digits)))
    if args.only in (None, "many"):
        levels = [f"{model} {x:g}" for model, levels in MANY_FAULTS.items() for x in levels]
        heads = ["protection", "training", "no faults", *levels]
        show("Accuracy in %, digits 64-64-10 on 8 lanes", heads, list(many_faults(digits)))


if __name__ == "__main__":
    main()
