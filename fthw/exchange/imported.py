"""The last steps of every import: make the network, then check it against the original."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from ..core.arrays import Reals
from ..core.dataset import Task
from ..core.errors import InputError
from ..core.network import Activation, Dense, Network
from ..core.schema import Scaling, Schema
from .tracing import Values

PROBES = 24


def build_network(values: Values, task: Task | None, **meaning: Any) -> Network:
    """The network that gives `values`. With no `task`, it is guessed from the last layer."""
    outputs, scale, shift = Scaling.identity(values.at.size), values.scale, values.shift
    scaled = (scale != 1).any() or shift.any()
    finished = values.direct and values.stem.layers and scale.all()
    if finished and scaled and task is not Task.CLASSIFICATION:
        outputs = Scaling(shift.ravel(), scale.ravel())
    elif scaled or not finished:
        values, scaled = values.activate(Activation()), False
    stem = values.stem
    schema = Schema(task or Task.REGRESSION, stem.inputs, outputs, task_guessed=not task, **meaning)
    network = Network(stem.layers, schema, stem.input_format)
    if task or scaled or not _like_a_classifier(stem.layers):
        return network
    return network.with_schema(replace(schema, task=Task.CLASSIFICATION))


def _like_a_classifier(layers: tuple[Dense, ...]) -> bool:
    """One sigmoid, or scores for fewer classes than there are features, as torch leaves them."""
    outputs, activation = len(layers[-1].weights), layers[-1].activation.name
    if outputs == 1:
        return activation == "sigmoid"
    return activation == "linear" and len(layers) > 1 and outputs < layers[0].weights.shape[1]


def softmax(scores: Reals) -> Reals:
    """Probabilities per class. A lone score is that of the second class of two."""
    scores = np.hstack([0 * scores, scores]) if scores.shape[1] == 1 else scores
    powers = np.exp(scores - scores.max(axis=1, keepdims=True))
    return powers / powers.sum(axis=1, keepdims=True)


def check_import(
    network: Network,
    original: Callable[[Reals], Any],
    *,
    dtype: Any = np.float32,
    half: bool = False,
    probabilities: bool = False,
) -> None:
    """Refuse a network whose outputs differ from the original's on random samples.

    The original takes its inputs as `dtype`, and works in 16 bits if `half`.
    """
    random = np.random.default_rng(0)
    spread = np.geomspace(0.1, 10, PROBES)[:, None]
    x = network.schema.inputs.undo(random.normal(0, spread, (PROBES, network.sizes[0])))
    x = x.astype(dtype).astype(np.float64)
    expected, found = np.asarray(original(x), np.float64), network.forward(x)
    if network.schema.host_sigmoid:
        found = Activation("sigmoid")(found)
    elif probabilities:
        found = softmax(found)
    if expected.size != found.size:
        raise InputError("its outputs are not one row for each sample")
    errors = np.abs(found - expected.reshape(found.shape)).max(axis=1)
    # The original also loses digits where it subtracts an offset far larger than the scale.
    inputs, unit = network.schema.inputs, np.finfo(np.float16 if half else np.float32).eps
    precision = max(1e-3, unit * (50 + 10 * np.abs(inputs.offset / inputs.scale).max()))
    wrong = ~(errors <= precision * max(np.abs(expected).max(), 1e-3))
    # A value next to a rounding boundary may fall either way in another precision.
    rounds = network.input_format or any(
        isinstance(layer, Dense) and layer.output_format for layer in network.layers
    )
    if wrong.sum() > (PROBES // 4 if rounds else 0):
        raise InputError(f"its outputs differ from a dense chain's by up to {errors.max():.3g}")
