"""Sensor counts as input codes: what they must be like, and which feature is to blame."""

import re

import numpy as np

from ..core.arrays import Reals
from ..core.errors import InputError, require_integer
from ..core.formats import Word
from ..core.network import Network, Radial
from ..core.quantized import QuantizedNetwork

_MOST_BITS = 24


def parse_raw(text: object) -> Word:
    match = re.fullmatch(r"([su])(\d{1,3})", str(text))
    if not match:
        raise InputError(f"raw inputs are written like u12 or s16, not {text!r}")
    return Word(match[1] == "s", require_integer("raw inputs' bits", int(match[2]), 1, _MOST_BITS))


def require_counts(network: Network, rows: Reals, word: Word) -> None:
    """Refuse samples that are not counts, and a network that cannot take counts as they are."""
    schema = network.schema
    for row, at in np.argwhere(word.quantize(rows, 0) != rows)[:1].tolist():
        raise InputError(
            f"{schema.feature_name(at)} does not fit raw {word} inputs: it has "
            f"{rows[row, at]:.10g}, and they are whole numbers from {word.min} to {word.max}"
        )
    first, scale = network.layers[0], schema.inputs.scale
    if not isinstance(first, Radial):
        return
    for at in np.flatnonzero(~np.isclose(scale, scale[0], rtol=1e-9, atol=0))[:1]:
        raise InputError(
            f"{schema.feature_name(at)} does not fit raw inputs: an RBF network's distances need "
            f"one scale, but it has {scale[at]:.6g} and {schema.feature_name(0)} {scale[0]:.6g}; "
            "training with --width gives one"
        )
    centres = schema.inputs.undo(first.weights)
    for node, at in np.argwhere(np.abs(centres) > 2 << word.bits)[:1].tolist():
        raise InputError(
            f"{schema.feature_name(at)} does not fit raw {word} inputs: a centre lies far "
            f"beyond them, at {centres[node, at]:.6g}"
        )


def misfit(network: QuantizedNetwork, rows: Reals) -> str:
    """The feature that costs the first layer most of its precision, and why."""
    first, spans = network.layers[0], np.ptp(rows, axis=0)
    if first.radial:
        at, why = np.argmin(np.where(spans > 0, spans, np.inf)), "centres are whole counts"
    else:
        at, why = np.abs(first.weights).sum(axis=0).argmax(), "its weights crowd out the others"
    name = network.schema.feature_name(int(at))
    return f"{name} does not fit raw inputs: it spans {spans[at]:,.0f} counts, and {why}"
