"""A detector's threshold, folded into its last bias."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ..core.activations import SIGMOID, TANH, Activation
from ..core.arrays import listing
from ..core.errors import InputError, require_number
from ..core.network import Dense, Network
from ..core.schema import Label, Scaling, Schema
from ..core.targets import Task

# A level, or the alarm's class with its level. Unless it is named, the alarm is the second class.
Threshold = float | Mapping[Label, float]


def with_threshold(network: Network, threshold: Threshold) -> Network:
    """A classifier with one output, above 0 for the alarm, which becomes its second class.

    The level is on a lone output as the model gives it, after any sigmoid. With two outputs it is
    on the alarm's softmax probability.
    """
    schema, (*hidden, last) = network.schema, network.layers
    outputs = len(schema.outputs)
    if not isinstance(last, Dense) or schema.multi_label or outputs > 1 + schema.classifies:
        raise InputError("a threshold needs a model with one output, or with two classes")
    if schema.has_ftl_proof:
        raise InputError("a threshold would void what ftl proves")
    alarm, level = _alarm_and_level(schema, threshold)
    if schema.threshold is not None:
        if (alarm, level) != (1, schema.threshold):
            raise InputError(f"the model already has the threshold {schema.threshold:g}")
        return network

    side = 1 if alarm else -1
    if outputs == 2:
        if last.activation != Activation():
            raise InputError(f"a threshold needs scores, not the outputs of a {last.activation}")
        mix, at = np.array([[-side, side]]), _sum_at(Activation("sigmoid"), level)
    elif schema.host_sigmoid or (schema.classifies and last.activation.curve is SIGMOID):
        mix, at = np.array([[side]]), _sum_at(Activation("sigmoid"), level)
    else:
        side *= np.sign(schema.outputs.scale[0])
        inner = float(schema.outputs.apply(np.array([level]))[0])
        mix, at = np.array([[side]]), side * _sum_at(last.activation, inner)
    bias = np.zeros(outputs) if last.bias is None else last.bias
    schema = replace(
        schema,
        task=Task.CLASSIFICATION,
        outputs=Scaling.identity(1),
        classes=schema.classes[:: 1 if alarm else -1],
        task_guessed=False,
        host_sigmoid=False,
        user_output_scaling=None,
        threshold=level,
        thresholds_targets=not schema.classifies,
    )
    layers = [*hidden, Dense(mix @ last.weights, mix @ bias - at)]
    return replace(network, layers=layers, schema=schema)


def _alarm_and_level(schema: Schema, threshold: Threshold) -> tuple[int, float]:
    alarm = 1
    level: Any = threshold
    if isinstance(threshold, Mapping):
        names = [str(each) for each in schema.classes]
        if len(threshold) != 1 or str(*threshold) not in names:
            known = f"one of {listing(schema.classes)}" if names else "no class in a regression"
            raise InputError(f"a threshold can name {known}, not {listing([*threshold])}")
        [(name, level)] = threshold.items()
        alarm = names.index(str(name))
    require_number("threshold", level, "(-inf, inf)")
    return alarm, float(level)


def _sum_at(activation: Activation, level: float) -> float:
    """The sum at which the activation passes `level`."""
    low, high = activation.bounds
    if not low < level < high:
        raise InputError(f"the threshold must lie where the output can pass it: {low} to {high}")
    if activation.curve is SIGMOID:
        return math.log(level / (1 - level))
    if activation.curve is TANH:
        return math.atanh(level)
    if activation.curve or (activation.slope and level <= 0):
        raise InputError(f"a threshold cannot be folded through a {activation}")
    return level
