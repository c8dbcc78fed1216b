"""Building the integer network for given precisions, a layer at a time."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..core.activations import SIGMOID
from ..core.arrays import Codes, Reals
from ..core.formats import MAX_BITS, Rounding, Word, step
from ..core.network import Dense, Radial
from ..core.progress import progress
from ..core.quantized import QuantizedLayer, QuantizedNetwork
from ..core.schema import Scaling
from . import activations, scales
from .calibration import Calibration, Extent
from .inputs import guarded, refitted, rescaled
from .precisions import Precisions
from .weights import Grid, compensated, compensated_with_bias

_WIDEST_BIAS = Word(True, 48)


class _Coding(NamedTuple):
    """How the inputs, or one layer's outputs, are held, and how much each matters downstream."""

    word: Word
    frac: Codes
    rounding: Rounding
    effect: Reals


def build(data: Calibration, precisions: Precisions) -> QuantizedNetwork:
    return _Builder(data, precisions).network()


class _Builder:
    """Each layer is fitted to the codes that the integer layers before it really give."""

    def __init__(self, data: Calibration, precisions: Precisions) -> None:
        self.data, self.precisions = data, precisions
        source = data.source
        extent = guarded(source, self._extent(0))
        if precisions.raw:
            source = rescaled(source, Scaling.identity(source.sizes[0]))
        # A given format is in the float network's units, so the inputs cannot be rescaled.
        elif not (
            source.input_format or precisions.formats("input") or precisions.formats("L0.weight")
        ):
            source, extent = refitted(source, extent)
        self.layers, self.schema, self.input_extent = source.layers, source.schema, extent
        inputs = replace(source, input_format=None).scaled_inputs(data.fitted)
        self.values = [inputs, *data.values[1:]]

    def network(self) -> QuantizedNetwork:
        first = given = self._coding(0)
        codes = first.word.quantize(self.values[0], first.frac, first.rounding)
        layers: list[QuantizedLayer] = []
        raw = bool(self.precisions.raw)
        for at, source in enumerate(progress("rounding", self.layers, unit="layer")):
            if layers:
                codes = layers[-1].finish(layers[-1].accumulate(codes))
            out = self._coding(at + 1) if f"L{at}.neuron" in self.precisions.by_label else None
            if isinstance(source, Dense):
                layers.append(self._dense(at, source, codes.astype(np.float64), given, out))
            elif out:
                layers.append(_radial(source, given, out, raw=raw))
            given = out._replace(frac=layers[-1].output_frac) if out else given
        spread, source = np.ptp(self.data.outputs, axis=0), self.data.source
        return QuantizedNetwork(
            layers, self.schema, first.frac, spread, source, first.rounding, raw
        )

    def _extent(self, stage: int) -> Extent:
        label = _label(stage)
        return self.data.extent(
            stage, self.precisions.bits(label), free=label in self.precisions.free
        )

    def _compared(self, at: int) -> bool:
        """Whether the outputs of layer `at` are, or may yet be, the scores of classes."""
        return at == len(self.layers) - 1 and (self.schema.classifies or self.schema.task_guessed)

    def _one_scale(self, stage: int) -> bool:
        """Whether the inputs (stage 0) or the outputs of layer `stage - 1` must share a scale."""
        if self.precisions.formats(f"L{stage}.weight") or self.precisions.formats(_label(stage)):
            return True
        if not stage:
            return isinstance(self.layers[0], Radial)
        layer = self.layers[stage - 1]
        return (
            activations.is_tabled(layer)
            or activations.is_limited(layer)
            or self._compared(stage - 1)
        )

    def _coding(self, stage: int) -> _Coding:
        precisions, label, source = self.precisions, _label(stage), self.layers[stage - 1]
        extent = self._extent(stage) if stage else self.input_extent
        peak, last = extent.peak, stage == len(self.layers)
        gain = 1 / np.maximum(peak, 1e-100) if last else np.abs(self.layers[stage].weights).max(0)
        lowest = source.bounds[0] if stage else extent.low.min()
        word, rounding = Word(bool(lowest < 0), precisions.bits(label)), precisions.rounding
        if formats := precisions.formats(label):
            word, frac, rounding = formats[0].word, formats[0].frac, formats[0].rounding
        elif stage and isinstance(source, Dense) and source.activation.curve is SIGMOID:
            frac = word.bits  # the word then spans a sigmoid's range, as certificates assume
        else:
            shared = self._one_scale(stage)
            frac = scales.value_fracs(word, self.values[stage], extent, shared=shared)
            if not shared and not last:
                frac = scales.balanced(frac, word, peak, gain, precisions.bits(f"L{stage}.weight"))
            if shared or not stage:
                frac = scales.filled(frac)
            if stage and activations.is_tabled(source) and source.bounds[1] == 1:
                # Let exactly 1 saturate by a step, rather than spend a whole bit on it.
                frac = np.maximum(frac, word.bits - word.signed)
        return _Coding(word, np.full(len(peak), frac), rounding, gain * peak + 1e-300)

    def _dense(
        self, at: int, layer: Dense, inputs: Reals, given: _Coding, out: _Coding | None
    ) -> QuantizedLayer:
        precisions, label = self.precisions, f"L{at}.weight"
        formats, sums = precisions.formats(label), self.data.sums[at]
        weights = layer.weights * step(given.frac)  # per unit of input code
        bias = np.zeros(len(weights)) if layer.bias is None else layer.bias
        if formats:
            grid = Grid(formats[0].word, precisions.digits, formats[0].rounding)
            acc_frac = np.resize([each.frac for each in formats], len(weights)) + given.frac[0]
        else:
            mode = Rounding.HALF_EVEN if precisions.compensate else precisions.rounding
            grid = Grid(Word(True, precisions.bits(label)), precisions.digits, mode)
            stuck, bias = _stuck(layer, weights, bias, given.word)
            weights, sums = weights * ~stuck[:, None], np.where(stuck, bias, sums)
            shown = out.word.bits if out else None
            shared = not out and self._compared(at)
            acc_frac = scales.acc_fracs(
                grid,
                weights,
                bias,
                inputs,
                given.word,
                shown,
                shared=shared,
                compensate=precisions.compensate,
            )
        if out and not self._one_scale(at + 1):
            gathered, out_frac = scales.gather_shifts(acc_frac, out.frac, out.effect)
            acc_frac, out = acc_frac if formats else gathered, out._replace(frac=out_frac)
        elif out and not formats:
            # Precision beyond what the outputs can show would only lengthen shifts and biases.
            enough = out.frac[0] + given.word.bits + grid.word.bits
            used = np.minimum(acc_frac, enough)
            acc_frac = np.minimum(used, scales.typical(used, out.effect) + 1)

        unit = step(-acc_frac)
        weights, bias = weights * unit[:, None], bias * unit
        if formats or not precisions.compensate:
            weights = grid.round(weights)
        elif layer.bias is None:
            weights = compensated(weights, grid, inputs, sums * unit)
        else:
            weights, bias = compensated_with_bias(weights, grid, inputs, sums * unit)
        bias_word = _WIDEST_BIAS
        if precisions.unit_range and not out:
            bias_word = Word(True, int(np.clip(acc_frac[0] + 1, 1, bias_word.bits)))
        biases = None if layer.bias is None else bias_word.quantize(bias, 0, grid.rounding)
        codes = weights.astype(np.int64)
        bare = QuantizedLayer(codes, biases, given.word, grid.word, acc_frac, acc_frac)
        if not out and self._compared(at) and np.ptp(acc_frac):
            # Given formats differ by neuron, so shift the outputs up to the finest of them.
            word = Word(True, bare.acc_word.bits + int(np.ptp(acc_frac)))
            out = _Coding(word, np.full_like(acc_frac, acc_frac.max()), Rounding.FLOOR, bias)
        return _activated(bare, layer, out, sums) if out else bare


def _label(stage: int) -> str:
    return f"L{stage - 1}.neuron" if stage else "input"


def _radial(layer: Radial, given: _Coding, out: _Coding, *, raw: bool) -> QuantizedLayer:
    word, acc_frac = given.word, np.full(len(layer.weights), 2 * given.frac[0])
    if raw:  # the sensor's range cannot grow to take in a centre just beyond it
        ends = np.rint([word.min, word.max, layer.weights.min(), layer.weights.max()])
        word = Word.holding(ends.min(), ends.max())
    centres = word.quantize(layer.weights, given.frac, given.rounding)
    bare = QuantizedLayer(centres, None, given.word, word, acc_frac, out.frac, radial=True)
    frac, gain_bits = int(out.frac[0]), _gain_bits(bare, out.word)
    finish = activations.gaussians(layer, out.word, acc_frac, frac, out.rounding, gain_bits)
    return replace(bare, activation=finish)


def _gain_bits(bare: QuantizedLayer, like: Word) -> int:
    return max(min(like.bits, MAX_BITS - bare.acc_word.bits), 2)


def _stuck(layer: Dense, weights: Reals, bias: Reals, word: Word) -> tuple[Any, Reals]:
    """The neurons that no input codes can move, and the biases with theirs made as small as can be.

    Their weights can go, and their biases would otherwise widen every other neuron's.
    """
    low, high = layer.activation.flat_beyond
    corners = weights * word.min, weights * word.max
    least, greatest = (pick(*corners).sum(axis=1) + bias for pick in (np.minimum, np.maximum))
    stuck = (greatest <= low) | (least >= high)
    return stuck, np.where(stuck, bias.clip(low, high), bias)


def _activated(bare: QuantizedLayer, layer: Dense, out: _Coding, sums: Reals) -> QuantizedLayer:
    word, frac, rounding = out.word, int(out.frac[0]), out.rounding
    if activations.is_tabled(layer):
        activation = activations.table(layer, word, bare.acc_frac, frac, rounding, sums)
    else:
        shift, gain_bits = bare.acc_frac - out.frac, _gain_bits(bare, bare.weight_word)
        activation = activations.rectifier(layer, word, shift, frac, rounding, gain_bits)
    return replace(bare, output_frac=out.frac, activation=activation)
