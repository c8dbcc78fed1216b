"""Measuring quantization noise: Sum's S_b, and the figures that predict the damage."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ..core.arrays import Reals
from ..core.errors import InputError, require_integer
from ..core.formats import Format, Word, step
from ..core.progress import progress
from ..core.quantized import QuantizedNetwork
from ..core.results import Cells, Result
from .calibration import Calibration
from .inputs import aligned_source
from .losses import ERROR_BOUND, Loss, output_spread, staged_outputs
from .precisions import LEAST_BITS, Precisions
from .propagation import Propagation
from .search import Search

SUMS_FORMAT = Format(True, 8, 5)  # the grid of the paper's appendix
MOST_DRAWS = 20_000_000
_SWEPT_BITS = (2, 3, 4, 5, 6, 7, 8, 10, 12, 16)


@dataclass(frozen=True, eq=False)
class RoundingNoise(Result):
    """What rounding does to some values z. A value that is exactly zero has no b."""

    s_b: float  # the variance of b = (z - z̃) / z
    excess_kurtosis: float  # of b; 0 for a Gaussian
    energy_ratio: float  # Σ(z - z̃)² / Σz²
    zeroed: float  # the share of the non-zero values that became zero
    b: Reals

    @classmethod
    def of(cls, exact: Reals, rounded: Reals, stored: Reals | None = None) -> Self:
        """b is that of `rounded`; the rest is of the values `stored`, if those differ."""
        stored, present = rounded if stored is None else stored, exact != 0
        if not present.any():
            return cls(0.0, 0.0, 0.0, 0.0, np.zeros(0))
        b = (exact - rounded)[present] / exact[present]
        squares = (b - b.mean()) ** 2
        s_b = float(squares.mean())
        kurtosis = float(np.mean((squares / s_b) ** 2)) - 3 if s_b else 0.0
        return cls(s_b, kurtosis, _ratio(stored, exact), float(np.mean(stored[present] == 0)), b)

    @property
    def snr_db(self) -> float:
        return _decibels(self.energy_ratio)

    def headline(self) -> str:
        return f"Rounding noise: S_b {self.s_b:.3g}, SNR {self.snr_db:.1f} dB."


@dataclass(frozen=True)
class LayerNoise:
    """Errors are RMS, of the network's worst output, over that output's standard deviation."""

    weight_word: Word
    output_word: Word
    weights: RoundingNoise  # or centres
    weight_bits_needed: int  # for plain rounding of these weights alone to err by at most 2%
    snr_db: float  # of this layer's outputs
    saturated: float  # the share of this layer's outputs that lie beyond their word
    sensitivity: dict[str, float]  # error per unit of relative noise: inputs, weights, centres...
    predicted_error: float  # with this layer and those before it in integers
    measured_error: float
    changed: float | None  # the share of decisions that then change


_ROWS: list[tuple[str, str, Callable[[LayerNoise], Any]]] = [
    ("weight word", "", lambda layer: str(layer.weight_word)),
    ("S_b", ".3g", lambda layer: layer.weights.s_b),
    ("energy ratio", ".3g", lambda layer: layer.weights.energy_ratio),
    ("SNR of weights, dB", ".1f", lambda layer: layer.weights.snr_db),
    ("weights rounded to zero", ".2%", lambda layer: layer.weights.zeroed),
    ("weight bits for 2% error", "", lambda layer: layer.weight_bits_needed),
    ("output word", "", lambda layer: str(layer.output_word)),
    ("SNR of outputs, dB", ".1f", lambda layer: layer.snr_db),
    ("outputs saturated", ".3%", lambda layer: layer.saturated),
    *(
        (f"sensitivity to {name}", ".3g", lambda layer, name=name: layer.sensitivity.get(name))
        for name in ("inputs", "weights", "centres", "widths")
    ),
    ("error so far, predicted", ".2%", lambda layer: layer.predicted_error),
    ("error so far, measured", ".2%", lambda layer: layer.measured_error),
    ("decisions changed so far", ".2%", lambda layer: layer.changed),
]


@dataclass(frozen=True)
class Noise(Result):
    samples: int
    weights: RoundingNoise  # of all layers together
    inputs_saturated: float
    layers: tuple[LayerNoise, ...]
    loss: Loss

    @property
    def s_b(self) -> float:
        return self.weights.s_b

    def headline(self) -> str:
        return f"Quantization noise on {self.samples:,} samples: {self.loss.summary}."

    def cells(self) -> Cells:
        """A column per layer. Figures that no layer has are left out."""
        rows = []
        for name, style, read in _ROWS:
            values = list(map(read, self.layers))
            if any(value is not None for value in values):
                rows.append([name, *("" if x is None else f"{x:{style}}" for x in values)])
        return ["", *(f"L{at}" for at in range(len(self.layers)))], rows


def format_noise(
    format: Format | str = SUMS_FORMAT, *, draws: int = 1_000_000, seed: int = 0
) -> RoundingNoise:
    """The noise of values spread evenly over a format's range.

    There is one draw in each of `draws` equal slices. The few values near zero decide S_b, and with
    free draws their number would move its second digit.
    """
    format = Format.parse(format) if isinstance(format, str) else format
    draws = require_integer("draws", draws, 1, MOST_DRAWS)
    random = np.random.default_rng(require_integer("seed", seed, 0))
    shares = (np.arange(draws) + random.random(draws)) / draws
    exact = (format.word.min + shares * 2**format.bits) * step(format.frac)
    return RoundingNoise.of(exact, format.decode(format.encode(exact)))


def noise(network: QuantizedNetwork, x: Any, y: Any = None) -> Noise:
    """A quantized network against its float model on the samples `x`, layer by layer."""
    if not isinstance(network, QuantizedNetwork):
        raise InputError(f"noise is measured on a quantized network, not {network!r}")
    network = network.for_targets(y)
    schema, rows, source = network.schema, network.schema.rows(x), aligned_source(network)
    truth = None if y is None else schema.truth(y, len(rows))
    values, codes = source.trace(rows), network.trace(network.encode(rows))
    exact, staged = schema.outputs.undo(values[-1]), staged_outputs(network, rows)
    propagation = Propagation(network, rows, output_spread(schema, exact))

    layers, versions = [], []
    for at, predicted in enumerate(propagation.predicted_errors()):
        layer, frac = network.layers[at], network.weight_frac(at)
        weights, word = source.layers[at].weights, layer.weight_word
        # Compensation moves small weights by many times their size, which is not the paper's b.
        plain = word.quantize(weights, frac, network.input_rounding)
        versions.append([(part * step(frac)).ravel() for part in (plain, layer.weights)])
        versions[-1].insert(0, weights.ravel())
        loss = Loss.between(schema, exact, staged[f"L{at}.neuron"])
        excess = 100 * propagation.plain_rounding_error(at) / ERROR_BOUND
        layers.append(
            LayerNoise(
                word,
                layer.output_word,
                RoundingNoise.of(*versions[-1]),
                max(word.bits + math.ceil(math.log2(excess or 1e-9)), LEAST_BITS),
                _decibels(_ratio(codes[at + 1] * step(layer.output_frac), values[at + 1])),
                float(layer.output_word.saturates(values[at + 1], layer.output_frac).mean()),
                propagation.sensitivities(at),
                predicted,
                loss.error,
                loss.changed,
            )
        )
    return Noise(
        len(rows),
        RoundingNoise.of(*map(np.concatenate, zip(*versions, strict=True))),
        float(network.input_word.saturates(values[0], network.input_frac).mean()),
        tuple(layers),
        Loss.between(schema, exact, network.decode(codes[-1]), truth),
    )


def loss_by_bits(network: QuantizedNetwork, x: Any) -> dict[int, Loss]:
    """The loss on `x` of the float model, quantized afresh on `x` at widths from 2 to 16 bits."""
    search = Search(Calibration(network.source, x), None)
    return {
        bits: search.attempt(Precisions.of(network.source, bits=bits)).loss
        for bits in progress("trying widths", _SWEPT_BITS)
    }


def _ratio(rounded: Reals, exact: Reals) -> float:
    return float(np.sum((rounded - exact) ** 2) / (np.sum(exact**2) or 1))


def _decibels(energy_ratio: float) -> float:
    return -10 * math.log10(energy_ratio) if energy_ratio else math.inf
