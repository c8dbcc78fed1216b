"""The layers that an import has finished so far, and the one that it is still adding up."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from ..core.activations import Activation
from ..core.arrays import Codes, Reals
from ..core.errors import InputError
from ..core.formats import Format, Rounding, Word, step
from ..core.network import Dense, Layer, Network, Radial
from ..core.progress import log
from ..core.schema import Scaling, Schema

_UNREAD = 2.0**-200  # stands for no sharpness, on a feature that no distance counts


@dataclass(frozen=True, eq=False)
class WeightSteps:
    """Weights that are whole multiples of `step`, with codes that fit `word`."""

    word: Word
    step: Reals


@dataclass(frozen=True, eq=False)
class Sums:
    """A layer that has no activation yet. Its grid, if it has one, has a step per neuron."""

    weights: Reals
    bias: Reals
    grid: WeightSteps | None = None

    def layer(self, activation: Activation) -> Dense:
        formats = None
        if self.grid:
            word, (mantissa, exponent) = self.grid.word, np.frexp(self.grid.step)
            if (mantissa == 0.5).all():
                formats = tuple(Format(word.signed, word.bits, 1 - int(e)) for e in exponent)
            else:
                log.info("weights whose scale is no power of two do not keep their format")
        return Dense(self.weights, self.bias if self.bias.any() else None, activation, formats)


@dataclass(frozen=True, eq=False)
class Stem:
    """The finished start of a network."""

    inputs: Scaling
    input_limits: Reals  # as [low and high, features], infinite where there is no clamp
    input_format: Format | None = None
    layers: tuple[Layer, ...] = ()
    extra_layers: int = 0  # those that only pass values on, to round or activate them again

    @classmethod
    def of_gaussians(cls, centres: Reals, sharpness: Reals, limits: Reals) -> "Stem":
        """`exp(-Σ sharpness · (x - centres)²)`, all as [nodes, features] and in raw units.

        The host's scaling takes the part of a width that goes with a feature.
        """
        by_node = sharpness.max(axis=1)
        relative = sharpness / by_node[:, None]
        by_feature = relative.mean(axis=0)
        if not np.allclose(relative, by_feature, rtol=1e-5, atol=0):
            raise InputError(
                "each node has its own width for each feature; a width may go with the node, "
                "with the feature, or be the product of the two"
            )
        inputs = Scaling.identity(len(by_feature))
        if by_feature.min() < 1 - 1e-9:
            inputs = Scaling(centres.mean(axis=0), np.maximum(by_feature, _UNREAD) ** -0.5)
        return cls(
            inputs, inputs.apply(limits), None, (Radial(inputs.apply(centres), 1 / by_node),)
        )

    @classmethod
    def side_by_side(cls, stems: Sequence["Stem"]) -> "tuple[Stem, list[Codes]]":
        """Radial layers as one that has each distinct node once, and the places of their nodes."""
        if not all(np.allclose(stem.raw_limits, stems[0].raw_limits) for stem in stems):
            raise InputError("it joins inputs that are clamped in different ways")
        layers: list[Any] = [(stem.inputs, stem.layers[0]) for stem in stems]
        centres = np.vstack([inputs.undo(layer.weights) for inputs, layer in layers])
        sharpness = np.vstack(
            [np.outer(np.ones(len(x.weights)) / x.width, inputs.scale**-2) for inputs, x in layers]
        )
        keys = np.hstack([centres * sharpness**0.5, np.log(sharpness)]).round(9)
        _, firsts, places = np.unique(keys, True, True, axis=0)
        order = np.argsort(firsts)
        stem = cls.of_gaussians(
            centres[firsts[order]], sharpness[firsts[order]], stems[0].raw_limits
        )
        ends = np.cumsum([each.width for each in stems])[:-1]
        return stem, np.split(np.argsort(order)[places.ravel()], ends)

    @property
    def raw_limits(self) -> Reals:
        return np.sort(self.inputs.undo(self.input_limits), axis=0)

    @property
    def last(self) -> Dense | None:
        """The last layer, if that is a dense one."""
        return next((layer for layer in self.layers[-1:] if isinstance(layer, Dense)), None)

    @property
    def is_radial(self) -> bool:
        return bool(self.layers) and self.last is None

    @property
    def width(self) -> int:
        return len(self.layers[-1].weights if self.layers else self.inputs)

    @property
    def format(self) -> Format | None:
        """That to which its outputs are rounded."""
        return (self.last and self.last.output_format) if self.layers else self.input_format

    def same_layers_as(self, other: "Stem") -> bool:
        same = (self.layers, self.input_format) == (other.layers, other.input_format)
        return same and self.inputs.same_as(other.inputs)

    def network(self, schema: Schema) -> Network:
        limits = self.input_limits if np.isfinite(self.input_limits).any() else None
        return Network(self.layers, schema, self.input_format, limits)

    def __call__(self, x: Reals) -> Reals:
        values = self.inputs.apply(x).clip(*self.input_limits)
        if format := self.input_format:
            values = format.decode(format.encode(values))
        for layer in self.layers:
            values = layer.activate(layer.accumulate(values))
        return values

    def ending_in(self, **changes: Any) -> "Stem":
        return replace(self, layers=(*self.layers[:-1], replace(self.layers[-1], **changes)))

    def rounded(self, format: Format) -> "Stem":
        if self.layers:
            return self.ending_in(output_format=format)
        return replace(self, input_format=format)

    def held_to(self, format: Format, low: int, high: int) -> "tuple[Stem, float] | None":
        """This stem with its `format` held to the codes `low` to `high`, if a layer can do that.

        The number must then be added to its outputs.
        """
        word, unit = Word.holding(low, high), float(step(format.frac))
        if (word.min, word.max) == (low, high):
            return self.rounded(replace(format, **asdict(word))), 0
        if not (last := self.last) or low == high:
            return None
        activation = last.activation
        plain_relu = activation.name == "relu" and not activation.slope and low >= 0
        # An odd shift would send ties to odd codes, and sums of fixed-point products often tie.
        moves_ties = low % 2 and format.rounding is Rounding.HALF_EVEN and last.weight_formats
        limit = min(high * unit, activation.limit or np.inf) - low * unit
        if not (plain_relu or activation.name == "linear") or moves_ties or limit <= 0:
            return None
        # Counted from `low`, the codes are those of a clipped ReLU.
        bias = np.zeros(self.width) if last.bias is None else last.bias
        stem = self.ending_in(
            bias=bias - low * unit if low else last.bias,
            activation=Activation("relu", limit=limit),
            output_format=replace(format, signed=False, bits=(high - low).bit_length()),
        )
        return stem, low * unit
