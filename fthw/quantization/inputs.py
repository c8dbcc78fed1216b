"""The scaling that the host applies to a quantized network's inputs."""

from dataclasses import replace

import numpy as np

from ..core.network import Dense, Network, Radial
from ..core.quantized import QuantizedNetwork
from ..core.schema import Scaling
from .calibration import Extent


def guarded(network: Network, extent: Extent) -> Extent:
    """Widen the range of features that hardly varied, until their step matters as a typical one's.

    A pixel that was dark in every calibration image may yet be bright.
    """
    (low, high), first = extent, network.layers[0]
    if isinstance(first, Radial):
        centres = first.weights
        return Extent(np.minimum(low, centres.min(axis=0)), np.maximum(high, centres.max(axis=0)))
    gain = np.abs(first.weights).max(axis=0)
    effects = (gain * (high - low))[(gain > 0) & (high > low)]
    if not effects.size:
        return extent
    room = np.quantile(effects, 0.5, method="lower") / np.maximum(gain, gain.max() * 1e-30)
    more = np.maximum(np.minimum(room, (high - low).max()) - (high - low), 0)
    if low.min() >= 0:
        return Extent(low, high + more)
    return Extent(low - more / 2, high + more / 2)


def refitted(network: Network, extent: Extent) -> tuple[Network, Extent]:
    """The network with an offset and a scale per feature that make better use of the input word.

    A regression's error depends on every bit, so its features are stretched over the whole word. A
    classifier keeps its own scaling, but for features that lie far from zero.
    """
    (low, high), first = extent, network.layers[0]
    stretch = not network.schema.classifies
    offset = low if low.min() >= 0 else (low + high) / 2
    if isinstance(first, Dense) and first.bias is None:  # only a bias can undo an offset
        offset = np.zeros_like(offset)
    elif not stretch:
        offset = np.where(np.abs(offset) > high - low, offset, 0)
    reach = np.maximum(high - offset, offset - low) * 1.01  # a word stops just short of 1
    if isinstance(first, Radial):  # distances need one scale
        reach = np.full_like(reach, reach.max())
    scale, old = np.where(stretch & (reach > 0), reach, 1), network.schema.inputs
    scaling = Scaling(old.undo(offset), old.scale * scale)
    return rescaled(network, scaling), Extent((low - offset) / scale, (high - offset) / scale)


def rescaled(network: Network, inputs: Scaling) -> Network:
    """The same function, with another scaling on the host and a first layer to match."""
    old, (first, *rest) = network.schema.inputs, network.layers
    gain, shift = inputs.scale / old.scale, old.apply(inputs.offset)
    if (gain == 1).all() and not shift.any():
        return network
    if isinstance(first, Radial):
        first = Radial((first.weights - shift) / gain, first.width / float(gain[0]) ** 2)
    else:
        bias = first.bias
        if shift.any():
            bias = first.weights @ shift + (0 if bias is None else bias)
        first = replace(first, weights=first.weights * gain, bias=bias, weight_formats=None)
    limits = None if network.input_limits is None else (network.input_limits - shift) / gain
    schema = replace(network.schema, inputs=inputs)
    return Network([first, *rest], schema, input_limits=limits)


def aligned_source(network: QuantizedNetwork) -> Network:
    """The float network whose weights and values the codes stand for, one by one."""
    return rescaled(network.source, network.schema.inputs)
