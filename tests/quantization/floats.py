"""Random float networks of every kind, and samples for them."""

import itertools

import numpy as np

from fthw.core.activations import Activation
from fthw.core.network import Dense, Network, Radial

ACTIVATIONS = [
    *map(Activation, ["linear", "relu", "sigmoid", "tanh"]),
    Activation("relu", slope=0.1),
    Activation("relu", limit=1.5),
    Activation("relu", slope=0.3, limit=0.7),
]
RELU = Activation("relu")


def samples(seed, features, count=400):
    return np.random.default_rng(seed).uniform(-1, 1, (count, features))


def mlp(seed=0, sizes=(6, 16, 3), task="regression", activation=RELU):
    random, layers = np.random.default_rng(seed), []
    for inputs, neurons in itertools.pairwise(sizes):
        weights = random.normal(0, 1.5 / inputs**0.5, (neurons, inputs))
        hidden = [activation] * (len(layers) < len(sizes) - 2)
        layers.append(Dense(weights, random.normal(0, 0.3, neurons), *hidden))
    return Network.unscaled(layers, task)


def any_network(seed):
    """One to three layers: radial or of any activation, with and without biases."""
    random = np.random.default_rng(seed)
    sizes = random.integers(3, 9, random.integers(2, 5))
    task = ["classification", "regression"][seed % 2]
    layers = list(mlp(seed, sizes, task).layers)
    for at, layer in enumerate(layers):
        plain = at == len(layers) - 1 and (task == "classification" or random.random() < 0.5)
        activation = ACTIVATIONS[0 if plain else random.integers(len(ACTIVATIONS))]
        layers[at] = Dense(layer.weights, layer.bias if random.random() < 0.7 else None, activation)
    if len(layers) > 1 and seed % 5 == 0:
        layers[0] = Radial(random.uniform(-1, 1, layers[0].weights.shape), sizes[0] / 2)
    return Network.unscaled(layers, task)


def error(quantized, network, x):
    """The RMS error of the worst output, over its standard deviation."""
    exact = network.forward(x)
    return np.max(np.sqrt(np.mean((quantized.forward(x) - exact) ** 2, axis=0)) / exact.std(axis=0))


def widths(network):
    words = [(layer.input_word.bits, layer.weight_word.bits) for layer in network.layers]
    return list(itertools.chain(*words))


def heavy_tailed(seed, sizes=(5, 24, 24, 24, 24, 24, 3)):
    """A deep, narrow controller, many of whose neurons fire on only a few rows in a hundred."""
    random, layers = np.random.default_rng(seed), []
    values = random.uniform(-0.5, 0.5, (2000, sizes[0]))
    for neurons in sizes[1:-1]:
        weights = random.standard_t(3, (neurons, values.shape[1]))
        weights /= (values @ weights.T).std(axis=0)[:, None]
        sums = values @ weights.T
        bias = -np.array([np.quantile(each, random.uniform(0.4, 0.99)) for each in sums.T])
        layers.append(Dense(weights, bias, RELU))
        values = RELU(sums + bias)
    last = Dense(random.normal(size=sizes[:-3:-1]), np.zeros(sizes[-1]))
    return Network.unscaled([*layers, last], "regression")


DRAWS = {
    "uniform": lambda random, shape: random.uniform(-0.5, 0.5, shape),
    "normal": lambda random, shape: random.normal(0, 0.2, shape),
    "Laplace": lambda random, shape: random.laplace(0, 0.12, shape),
    "skewed": lambda random, shape: random.beta(2, 5, shape) * 1.2 - 0.5,
}


def telemetry(seed, rows):
    """Two sensors that should agree. In one row of fifty they do not, which is an anomaly."""
    random = np.random.default_rng(seed)
    level, y = random.uniform(-2, 2, rows), random.random(rows) < 0.02
    gap = random.normal(0, 0.0005, rows) + y * random.uniform(0.042, 0.06, rows)
    return np.c_[level, level + gap], y.astype(int)


def detector():
    """Finds every anomaly of `telemetry`."""
    hidden = Dense([[-100.0, 100.0], [100.0, -100.0]], [0.0, 0.0], RELU)
    return Network.unscaled([hidden, Dense([[1.0, 1.0]], [-4.0])], "classification")
