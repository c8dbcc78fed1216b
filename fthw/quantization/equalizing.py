"""Rescaling a float network's neurons, which changes no output, until they fit given words."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ..core.arrays import Reals
from ..core.formats import step
from ..core.headroom import is_scale_free
from ..core.network import Dense, Network
from ..core.quantized import QuantizedNetwork
from .calibration import Calibration
from .inputs import rescaled

_TINY = 1e-12
_MOST_SHARED = 8  # a neuron gives up at most 3 bits, as in `scales.balanced`


def equalized(data: Calibration, like: QuantizedNetwork, share: float) -> tuple[Network, float]:
    """The network for the words of `like`, and the factor by which its scores had to shrink.

    Each scale-free neuron grows until its weights or its output fill their word. That shrinks the
    next layer's weights on it, so it gives some back to them: more with a greater `share`.
    """
    source = data.source
    aligned = rescaled(source, like.schema.inputs).layers
    layers, before = list(source.layers), np.ones(like.sizes[0])

    def fill(at: int) -> Reals:
        """Each weight as a share of its word, before any rescaling."""
        codes = np.abs(aligned[at].weights) / step(like.weight_frac(at))
        return codes / like.layers[at].weight_word.max

    def is_free(at: int) -> bool:
        return is_scale_free(like, at) and not getattr(layers[at], "output_format", None)

    for at, (layer, fixed) in enumerate(zip(source.layers, like.layers, strict=True)):
        factor = np.ones(fixed.neurons)
        if is_free(at):
            factor = 1 / _peaks(fill(at) / before, np.ptp(data.values[at], axis=0) > 0)
            if at == len(layers) - 1:
                factor[:] = min(factor.min(), 1)
            else:
                word = fixed.output_word
                peak = data.extent(at + 1, word.bits, free=True).peak / step(fixed.output_frac)
                peak = np.maximum(peak / word.max, _TINY)
                factor = np.minimum(factor, 1 / peak)
                onward = fill(at + 1) / factor
                if is_free(at + 1):
                    onward /= _peaks(onward, peak > _TINY)[:, None]
                onward = np.maximum(onward.max(axis=0), _TINY)
                given = np.minimum(np.sqrt(share * peak * factor / onward), 1 / onward)
                factor /= given.clip(1, _MOST_SHARED)
        if isinstance(layer, Dense):
            weights = layer.weights * factor[:, None] / before
            bias = None if layer.bias is None else layer.bias * factor
            layers[at] = replace(layer, weights=weights, bias=bias, weight_formats=None)
        before = factor
    return replace(source, layers=layers), float(before[0])


def _peaks(sizes: Reals, varies: NDArray[np.bool]) -> Reals:
    """Each neuron's largest weight. One on an input that never varied may cost a bit at most."""
    peaks, used = sizes.max(axis=1), (sizes * varies).max(axis=1)
    return np.where(used > 0, np.minimum(peaks, 2 * used), np.where(peaks > 0, peaks, 1))
