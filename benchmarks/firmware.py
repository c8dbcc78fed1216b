"""Retrained models in one loadable design, and the time that proofs take."""

import logging
import os
import tempfile
from pathlib import Path

import numpy as np

import fthw
from benchmarks.common import show
from fthw.quantization.losses import Loss
from tests.detector import readings

RTL = Path(__file__).parents[1] / "rtl"


def split(name):
    return lambda seed: [(x.x, x.y) for x in fthw.load_data(name).split(test=0.3, seed=seed)]


def leaks(seed):
    """12-bit counts."""
    parts = readings(20_000, seed), readings(100_000, 50 + seed)
    return [(np.rint(2048 + 100 * x), y) for x, y in parts]


def plant(seed):
    """A control law whose gains and trim change with the seed."""
    x = np.random.default_rng(seed).uniform([-1, -2, -0.5, 10], [1, 4, 0.5, 30], (7000, 4))
    gain, (a, b, c, d) = 1 + 0.1 * seed, x.T
    y = np.c_[gain * np.sin(2 * a) + 0.3 * b * c + 0.05 * seed, 5 * np.tanh(b - 1) + 0.1 * gain * d]
    return (x[:2000], y[:2000]), (x[2000:], y[2000:])


FAMILIES = {
    "digits, 64-32-10": (split("digits"), {"hidden": [32]}, {}),
    "detector, 6-16-2, raw `u12`": (leaks, {"hidden": [16]}, {"raw_inputs": "u12"}),
    "controller, 4-24-24-2": (plant, {"hidden": [24, 24]}, {}),
    "controller, 4-24-2, tanh": (plant, {"hidden": [24], "activation": "tanh"}, {}),
    "sinc, RBF": (split("sinc"), {"kind": "rbf", "hidden": 16, "objective": "multi-node"}, {}),
}


def retrained(data, training, quantizing, image):
    """The held-out loss of the exported model, then of five others that are loaded in its place."""
    losses, design = [], None
    for seed in range(6):
        train, (x, y) = data(seed)
        model = fthw.train(train, seed=seed, **training)
        design = design or fthw.Design(fthw.quantize(model, *train, **quantizing), loadable=True)
        try:
            weights = fthw.pack(model, design, *train, output=image).path if seed else None
        except fthw.CheckError:
            losses.append("refused")
            continue
        outputs = design.network.decode(fthw.run(design, x, weights=weights))
        loss = Loss.between(model.schema, model.forward(x), outputs, model.schema.truth(y, len(x)))
        losses.append(f"{loss.percent:.2f}")
    return losses[0], ", ".join(losses[1:])


def proofs():
    network = fthw.load(RTL / "digits_mlp" / "model.fthw")
    for label, options in {
        "none": {},
        "`detect`": {"protection": "detect"},
        "`checksum control activation`": {"protection": "checksum control activation"},
        "`triple`": {"protection": "triple"},
        "`triple`, loadable": {"protection": "triple", "loadable": True},
        "none, unrolled": {"arch": "unrolled"},
    }.items():
        start = sum(os.times()[:4])  # with the tools that it runs
        proof = fthw.verify(fthw.Design(network, **options), formal=True)
        yield label, len(proof.proved), len(proof.failed), f"{sum(os.times()[:4]) - start:.0f}"


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as folder:
        rows = [(name, *retrained(*x, Path(folder, "w.bin"))) for name, x in FAMILIES.items()]
    show("Loss on held-out rows", ["network", "exported", "five loaded"], rows)
    show("Proofs", ["protection", "proved", "failed", "CPU seconds"], list(proofs()))
