"""Another model for hardware that exists, in which only the weights and biases can change."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..core.activations import Activation
from ..core.arrays import Reals, listing, plain_name
from ..core.errors import CheckError, InputError
from ..core.formats import Rounding, step
from ..core.network import Dense, Layer, Network
from ..core.progress import log
from ..core.quantized import QuantizedNetwork
from ..core.schema import Scaling
from .calibration import Calibration, float_model
from .equalizing import equalized
from .inputs import rescaled
from .losses import may_regress
from .raw import require_counts
from .search import Search
from .thresholds import Threshold
from .weights import Grid, compensated, compensated_with_bias

_SHARES = (0, 1 / 8, 1)  # of `equalized`; the best depends on the network


def quantize_like(
    model: Network | QuantizedNetwork,
    like: QuantizedNetwork,
    x: Any,
    y: Any = None,
    *,
    max_loss: float | None = None,
    threshold: Threshold | None = None,
) -> QuantizedNetwork:
    """`like` with the weights and biases of `model`, within the loss that `quantize` allows.

    Its words, activations, encoding and decoding stay, and so does its threshold unless another
    is given. Its `source` is `model` with neurons rescaled to fit. That changes no output, though
    a classifier's scores may all shrink by one factor.
    """
    known = getattr(model, "schema", like.schema).threshold is not None
    if threshold is None and like.schema.threshold is not None and not known:
        threshold, alarm = like.schema.threshold, like.schema.classes[1]
        threshold = {alarm: threshold} if alarm in model.schema.classes else threshold
    network = float_model(model, y, threshold)
    if network.schema.task_guessed and not like.schema.task_guessed:
        network = float_model(network.with_schema(network.schema.with_task(like.schema.task)))
    _require_same_kind(network, like)
    network = _with_output_scaling(network, like.schema.outputs)
    raw = like.input_word if like.raw_inputs else None
    if raw:
        require_counts(network, network.schema.rows(x), raw)
    data = Calibration(network, x, y, cautious=may_regress(network.schema), raw=raw)
    search, trials = Search(data, max_loss), []
    for share in _SHARES:
        source, scores = equalized(data, like, share)
        trials.append((search.judge(_rounded(source, like, data.fitted), scores=scores), scores))
    best, scores = min(trials, key=lambda each: (not each[0].within, each[0].likely_error))
    if not np.array_equal(best.network.input_limits, like.input_limits):  # pyright: ignore[reportArgumentType]
        raise InputError("the model does not clamp its inputs as the design's does")
    if search.breaks_bound(best):
        saturated = best.network.saturation(x)
        raise CheckError(
            f"the model does not fit the design: quantizing {search.shortfall(best)}; "
            + f"{saturated}; " * bool(saturated)
            + "allow a greater loss, or export this model"
        )
    if not best.within:
        log.warning("Quantizing %s.", search.shortfall(best))
    if scores < 1:
        log.info("Scores are %.3g times the model's, so that its weights fit.", scores)
    return best.network


def _require_same_kind(network: Network, like: QuantizedNetwork) -> None:
    def require(what: str, new: object, old: object) -> None:
        if new != old:
            raise InputError(f"the design's {what} {old}, but the model's {new}")

    new, old = network.schema, like.schema
    require("sizes are", *("-".join(map(str, each.sizes)) for each in (network, like)))
    for at, pair in enumerate(zip(network.layers, like.source.layers, strict=True)):
        require(f"L{at}.neuron is", *map(_kind, pair))
        if like.layers[at].bias is None and np.any(getattr(pair[0], "bias", None)):
            raise InputError(f"the design has no L{at}.bias, but the model has")
    if not old.task_guessed:
        require("task is", new.task, old.task)
    if new.classifies and old.classifies:
        for at, names in enumerate(zip(new.classes, old.classes, strict=True)):
            require(f"class {at} is", *(listing([name]) for name in names))
    columns = [("input", new.features, old.features)]
    for kind, *both in columns + [("output", new.targets, old.targets)] * (not old.classifies):
        for at, names in enumerate(zip(*(each or () for each in both), strict=False)):
            if len(set(map(plain_name, names))) > 1:
                require(f"{kind} {at} is", *map(repr, names))


def _kind(layer: Layer) -> str:
    return str(layer.activation) if isinstance(layer, Dense) else "gaussian"


def _with_output_scaling(network: Network, outputs: Scaling) -> Network:
    """The same function, with another scaling on the host and a last layer to match."""
    old, (*hidden, last) = network.schema.outputs, network.layers
    if old.same_as(outputs):
        return network
    if not isinstance(last, Dense) or last.activation != Activation() or last.output_format:
        raise InputError(
            f"the model scales its outputs unlike the design's, and L{len(hidden)}.neuron "
            "cannot make up for it, as it is not linear"
        )
    bias = outputs.apply(old.undo(np.zeros(len(old)) if last.bias is None else last.bias))
    layers = [*hidden, Dense(last.weights * (old.scale / outputs.scale)[:, None], bias)]
    return replace(network, layers=layers, schema=replace(network.schema, outputs=outputs))


def _rounded(source: Network, like: QuantizedNetwork, rows: Reals) -> QuantizedNetwork:
    """Each layer is fitted to the codes that the integer layers before it really give."""
    aligned, layers = rescaled(source, like.schema.inputs), []
    values, codes = source.trace(rows), like.encode(rows)
    for at, fixed in enumerate(like.layers):
        grid, inputs = Grid(fixed.weight_word, None, Rounding.HALF_EVEN), codes.astype(np.float64)
        ideal, bias = aligned.layers[at].weights / step(like.weight_frac(at)), None
        sums = source.layers[at].accumulate(values[at]) / step(fixed.acc_frac)
        if fixed.radial:
            weights = grid.round(ideal)
        elif fixed.bias_word:
            weights, bias = compensated_with_bias(ideal, grid, inputs, sums)
            bias = fixed.bias_word.quantize(bias, 0)
        else:
            weights = compensated(ideal, grid, inputs, sums)
        bits = fixed.bias_word.bits if fixed.bias_word else fixed.bias_bits
        layers.append(replace(fixed, weights=weights.astype(np.int64), bias=bias, bias_bits=bits))
        codes = layers[-1].finish(layers[-1].accumulate(codes))
    return replace(like, layers=layers, schema=aligned.schema, source=source)
