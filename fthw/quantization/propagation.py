"""How small errors inside a network reach its outputs, to first order."""

import numpy as np

from ..core.arrays import Reals
from ..core.balance import first_covering, row_classes
from ..core.formats import step
from ..core.network import Dense, Layer, Radial
from ..core.quantized import QuantizedNetwork
from .inputs import aligned_source

_MOST_SLOPES = 1 << 22  # rows × outputs × neurons
_NUDGE = 2.0**-12
_FEWEST_ROWS, _MOST_ROWS = 16, 4096


class Propagation:
    """The float network's slopes on a sample of `rows`.

    Every figure is an RMS error of the worst output, in units of its `spread`.
    """

    def __init__(self, network: QuantizedNetwork, rows: Reals, spread: Reals) -> None:
        self.network, self.source = network, aligned_source(network)
        sizes = network.sizes
        count = np.clip(_MOST_SLOPES // (sizes[-1] * max(sizes)), _FEWEST_ROWS, _MOST_ROWS)
        rows = np.random.default_rng(0).permutation(rows)
        decides = network.schema.classifies
        classes = row_classes(self.source.predict(rows)) if decides else np.zeros(len(rows))
        self.rows = rows[first_covering(classes, count)]
        self.values = self.source.trace(self.rows)
        layers = self.source.layers
        self.sums = [layer.accumulate(x) for layer, x in zip(layers, self.values, strict=False)]

        # Slopes as [rows, outputs, neurons], by each stage's values and by each layer's sums.
        scale = np.diag(network.schema.outputs.scale / spread)
        self.by_values = [np.broadcast_to(scale, (len(self.rows), *scale.shape))]
        self.by_sums: list[Reals] = []
        for at, layer in reversed(list(enumerate(layers))):
            slope = self.by_values[0] * _slope(layer, self.sums[at], self.values[at + 1])[:, None]
            back = np.tensordot(slope, layer.weights, 1)
            if isinstance(layer, Radial):
                back = 2 * (slope.sum(axis=2, keepdims=True) * self.values[at][:, None] - back)
            self.by_sums.insert(0, slope)
            self.by_values.insert(0, back)

    def sensitivities(self, at: int) -> dict[str, float]:
        """The error per unit of relative noise, drawn for each value by itself."""
        layer, x = self.source.layers[at], self.values[at]
        weights, by_sums = layer.weights, self.by_sums[at]
        variances = {"inputs": _spread(self.by_values[at], x**2)}
        if isinstance(layer, Radial):
            moves = x**2 @ (weights**2).T - 2 * x @ (weights**3).T + (weights**4).sum(axis=1)
            variances["centres"] = _spread(by_sums, 4 * np.maximum(moves, 0))
            variances["widths"] = _spread(by_sums, self.sums[at] ** 2)
        else:
            variances["weights"] = _spread(by_sums, x**2 @ (weights**2).T)
        return {name: _worst(variance) for name, variance in variances.items()}

    def plain_rounding_error(self, at: int) -> float:
        """The error if each of a layer's weights were off by up to half a step, uniformly."""
        variance = step(self.network.weight_frac(at)) ** 2 / 12
        if self.network.layers[at].radial:
            return _worst(_spread(self.by_sums[at], 4 * self.sums[at] * variance[0, 0]))
        return _worst(_spread(self.by_sums[at], self.values[at] ** 2 @ variance.T))

    def predicted_errors(self) -> list[float]:
        """The error with each layer and all before it in integers.

        What is known is carried forward as it is: the errors of inputs, weights and biases, and
        saturation. Each rounding of a hidden value adds independent noise, uniform over a step.
        """
        network, errors = self.network, []
        inputs = network.encode(self.rows) * step(network.input_frac)
        known, variance = _carry(self.by_values[0], inputs - self.values[0]), 0.0
        for at, (layer, source) in enumerate(zip(network.layers, self.source.layers, strict=True)):
            weights = layer.weights * step(network.weight_frac(at))
            bias = None if layer.bias is None else layer.bias * step(layer.acc_frac)
            stored = Radial(weights, 1) if layer.radial else Dense(weights, bias)
            known += _carry(self.by_sums[at], stored.accumulate(self.values[at]) - self.sums[at])
            if layer.activation and not getattr(source, "output_format", None):
                values, word = self.values[at + 1], layer.output_word
                unit = step(layer.output_frac)
                held = np.clip(values, word.min * unit, word.max * unit)
                known += _carry(self.by_values[at + 1], held - values)
                variance += _spread(self.by_values[at + 1], (values != 0) * unit**2 / 12)
                if layer.activation.table is not None:
                    index = step(layer.acc_frac) / layer.activation.factors[1]
                    variance += _spread(self.by_sums[at], np.ones_like(values) * index**2 / 12)
            errors.append(_worst(known**2 + variance))
        return errors


def _slope(layer: Layer, sums: Reals, values: Reals) -> Reals:
    if isinstance(layer, Radial):
        return -values / layer.width
    if layer.activation.rectifies:  # a rounded output can be 0 where the sum is not
        return np.where(sums > 0, values < layer.bounds[1], layer.activation.slope)
    return (layer.activation(sums + _NUDGE) - layer.activation(sums - _NUDGE)) / (2 * _NUDGE)


def _carry(slopes: Reals, changes: Reals) -> Reals:
    return np.einsum("ron,rn->ro", slopes, changes)


def _spread(slopes: Reals, variances: Reals) -> Reals:
    return np.einsum("ron,ron,rn->ro", slopes, slopes, variances)


def _worst(squares: Reals) -> float:
    return float(np.sqrt(squares.mean(axis=0).max()))
