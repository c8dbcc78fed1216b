"""The last steps of every import: make the network, then check it against the original."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from ..core.activations import Activation
from ..core.arrays import Reals, listing
from ..core.dataset import Task
from ..core.errors import InputError
from ..core.network import Network, Radial
from ..core.progress import log
from ..core.schema import Scaling, Schema
from .tracing import Values

PROBES = 48
_AT_CENTRES = slice(1, None, 4)  # of the probes of an RBF network

Outputs = Sequence[str | int] | str | int | None


def chosen_outputs(asked: Outputs, names: Sequence[str], inner: Collection[str] = ()) -> list[str]:
    """The outputs to keep: all, or those asked for by name or number, or `inner` tensors."""
    if asked is None:
        return list(names)
    numbered = {str(at): name for at, name in enumerate(names)}
    known = numbered | {name: name for name in (*inner, *names)}
    wanted = [str(each) for each in np.ravel(np.asarray(asked, object))]
    for name in wanted or [""]:
        if name not in known:
            raise InputError(f"it has no output {name!r}; it has {listing(names)}")
    return [known[name] for name in wanted]


@contextmanager
def offering(names: Sequence[str], asked: Outputs) -> Iterator[None]:
    """If a model with several outputs cannot be imported whole, say which there are."""
    try:
        yield
    except InputError as error:
        if asked is not None or len(names) < 2:
            raise
        advice = f"its outputs are {listing(names)}: keep some with outputs= or --output-name"
        raise InputError(f"{error}; {advice}") from None


def checked_network(
    values: Values,
    original: Callable[[Reals], Any],
    *,
    dtype: Any = np.float32,
    half: bool = False,
    finish: Callable[[Reals], Any] = np.asarray,
) -> Network:
    """The network that gives `values`, refused if it differs from the original on random samples.

    The original takes its inputs as `dtype`, and works in 16 bits if `half`. `finish` turns the
    network's outputs into the original's.
    """
    network = _network(values)
    x = _probes(network).astype(dtype).astype(np.float64)
    expected, found = np.asarray(original(x), np.float64), finish(network.forward(x))
    if expected.size != found.size:
        raise InputError("its outputs are not one row for each sample")
    errors = np.abs(found - expected.reshape(found.shape)).max(axis=1)
    # The original also loses digits where it subtracts an offset far larger than the scale.
    inputs, unit = network.schema.inputs, np.finfo(np.float16 if half else np.float32).eps
    precision = max(1e-3, unit * (50 + 10 * np.abs(inputs.offset / inputs.scale).max()))
    allowed = precision * max(np.abs(expected).max(), 1e-3)
    if not (errors <= allowed + _cancelled(network, dtype)).all():
        raise InputError(f"its outputs differ from a dense chain's by up to {errors.max():.3g}")
    at_centres, usual = (
        errors[_AT_CENTRES].max(),
        np.abs(expected.reshape(found.shape)[_AT_CENTRES]),
    )
    if min(_cancelled(network, dtype), at_centres) > 1e-4 * usual.max():
        log.warning(
            "the model's weights are so large that rounding shows in its own outputs, and the "
            "import differs by %.2g at its centres; fthw.refit or --refit finds smaller ones",
            at_centres,
        )
    return network


def _cancelled(network: Network, dtype: Any) -> float:
    """What the original loses to rounding, if it is an RBF network with huge weights."""
    if len(network.layers) != 2 or not isinstance(network.layers[0], Radial):
        return 0
    sizes = np.abs(network.layers[1].weights).sum(axis=1) * np.abs(network.schema.outputs.scale)
    return 4 * float(np.finfo(dtype).eps * sizes.max())


def with_meaning(network: Network, task: Task | None, **meaning: Any) -> Network:
    """A checked network with what its model says of it. With no `task`, that is guessed."""
    network = network.with_plain_scores() if task not in (None, Task.REGRESSION) else network
    if task:
        schema = replace(network.schema, task=task, task_guessed=False, **meaning)
        return replace(network, schema=schema)
    classifies = network.schema.outputs.is_identity and _like_a_classifier(network.layers)
    guess = Task.CLASSIFICATION if classifies else Task.REGRESSION
    return network.with_schema(replace(network.schema, task=guess, **meaning))


def _network(values: Values) -> Network:
    if not (values.direct and values.stem.layers and values.scale.all()):
        values = values.activate(Activation())
    stem, outputs = values.stem, Scaling(values.shift.ravel(), values.scale.ravel())
    if stem.extra_layers:
        log.warning(
            "%d of the imported layers only round, activate or reorder values once more, and add "
            "fault sites; if the model was quantized elsewhere, its float model has fewer",
            stem.extra_layers,
        )
    return stem.network(Schema(Task.REGRESSION, stem.inputs, outputs, task_guessed=True))


def _like_a_classifier(layers: Sequence[Any]) -> bool:
    """One sigmoid, or scores for fewer classes than there are features, as torch leaves them."""
    outputs, activation = len(layers[-1].weights), str(getattr(layers[-1], "activation", ""))
    if outputs == 1:
        return activation == "sigmoid"
    return activation == "linear" and len(layers) > 1 and outputs < layers[0].weights.shape[1]


def softmax(scores: Reals) -> Reals:
    """Probabilities per class. A lone score is that of the second class of two."""
    scores = np.hstack([0 * scores, scores]) if scores.shape[1] == 1 else scores
    powers = np.exp(scores - scores.max(axis=1, keepdims=True))
    return powers / powers.sum(axis=1, keepdims=True)


def _probes(network: Network) -> Reals:
    """Samples of many sizes. Where inputs are bounded, half of them span the bounds and more."""
    random, features = np.random.default_rng(0), network.sizes[0]
    x = random.normal(0, np.geomspace(0.1, 10, PROBES)[:, None], (PROBES, features))
    far = network.schema.inputs.undo(np.outer([-1e30, 1e30], np.ones(features)))
    low, high = network.scaled_inputs(far)
    spanning = low + (high - low) * random.uniform(-0.25, 1.25, x[::2].shape)
    x[::2] = np.where(high - low < 1e6, spanning, x[::2])
    if isinstance(first := network.layers[0], Radial):  # elsewhere every node gives 0
        nodes = np.resize(random.permutation(len(first.weights)), PROBES)
        reach = np.sqrt(np.broadcast_to(first.width, len(first.weights))[nodes] / features)
        near = first.weights[nodes] + random.normal(0, 0.7, x.shape) * reach[:, None]
        x = np.where(np.arange(PROBES)[:, None] % 4, near, x)
        x[_AT_CENTRES] = first.weights[nodes[_AT_CENTRES]]
        scale = network.schema.inputs.scale
        x = np.where(scale > 1e25, x / scale, x)  # a feature that it does not read
    return network.schema.inputs.undo(x)
