"""A rare-event detector and its data."""

import numpy as np

import fthw
from fthw.core.activations import Activation
from fthw.core.network import Dense, Network


def readings(rows, seed=0):
    """Six sensors. One row in fifty is a leak: some sensor is far from its usual value."""
    random = np.random.default_rng(seed)
    x, leaks = random.normal(size=(rows, 6)), np.arange(rows) % 50 == 49
    x[np.arange(rows), random.integers(6, size=rows)] += leaks * random.choice([-8, 8], rows)
    return x, np.where(leaks, "leak", "quiet")


def detector():
    """It finds every leak. The alarm is its first class, as sorted labels have it."""
    far = Dense(np.r_[np.eye(6), -np.eye(6)], np.full(12, -4.0), Activation("relu"))
    layers = [far, Dense(-np.ones((1, 12)), np.array([0.4]))]
    network = Network.unscaled(layers, "classification", classes=("leak", "quiet"))
    return fthw.quantize(network, readings(2000)[0], bits=8)


def write_readings(path, rows, seed=0):
    x, y = readings(rows, seed)
    lines = [",".join([*map(str, row), label]) for row, label in zip(x.round(4), y, strict=True)]
    path.write_text("\n".join(["a,b,c,d,e,f,state", *lines]))
    return path
