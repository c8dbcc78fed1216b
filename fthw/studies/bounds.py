"""The worst that a number of faulty neurons and weights can do to a layer's accumulators.

A faulty neuron takes any code of its word, and so does a faulty weight or bias. A sum is linear in
each of them, so the worst case lies at the ends of those ranges, and is found with no enumeration.
"""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np

from ..core.arrays import Codes
from ..core.formats import Word
from ..core.quantized import QuantizedLayer, QuantizedNetwork
from ..design.faults import Fault, FaultKind

NOBODY = -1  # in place of a neuron: an accumulator that is always 0


class Box(NamedTuple):
    """The least and greatest value of each entry."""

    low: Codes
    high: Codes

    def freed(self, word: Word, entries: slice) -> "Box":
        """The same, but those entries of each row may take any code of the word."""
        low, high = self.low.copy(), self.high.copy()
        low[:, entries], high[:, entries] = word.min, word.max
        return Box(low, high)


class Choice(NamedTuple):
    """Which of a term's three words are faulty."""

    neuron: int
    plus: int
    minus: int

    @property
    def weights(self) -> int:
        return self.plus + self.minus


_CHOICES = [Choice(*flags) for flags in product((0, 1), repeat=3)]


@dataclass(frozen=True, eq=False)
class Leads:
    """Differences of two accumulators of `layer`, as [samples, leads]: `plus`'s less `minus`'s.

    A lead is a sum of terms, one for each input and one for the biases.
    """

    layer: QuantizedLayer
    plus: Codes
    minus: Codes

    def least(self, boxes: Sequence[Box], neurons: int, weights: int = 0) -> Codes:
        """Lower bounds as [1 + neurons, samples, leads], for 0, 1, ... faulty neurons.

        `boxes[n]` holds the layer's inputs when n of those faults are spent further upstream.
        With one box of single values, the bounds are reached.
        """
        bounds = self._least(boxes[0], neurons, weights)
        for spent, box in enumerate(boxes[1:], 1):
            bounds[spent:] = np.minimum(bounds[spent:], self._least(box, neurons - spent, weights))
        return bounds

    def least_at(self, box: Box) -> Codes:
        """The inputs within one sample's box at which a lone lead is least."""
        [plus], [minus] = self._weights(self.plus, 0), self._weights(self.minus, 0)
        return np.where((plus - minus)[0, :, :-1] > 0, box.low, box.high)

    def attack(self, number: int, inputs: Codes, neurons: int, weights: int) -> list[Fault]:
        """Faults that bring a lone lead of layer `number` to its least, on one sample."""
        box, faults = Box(inputs, inputs), []
        gains = self._gains(box, _CHOICES)[1]
        tables = list(_best_gains(gains, neurons, weights))
        corners = {choice: self._corners(box, choice) for choice in _CHOICES}
        for term in reversed(range(len(tables) - 1)):
            choice = next(
                choice
                for choice, gain in zip(_CHOICES, gains[:, term], strict=True)
                if choice.neuron <= neurons
                and choice.weights <= weights
                and tables[term][neurons - choice.neuron, weights - choice.weights] + gain
                == tables[term + 1][neurons, weights]
            )
            neurons, weights = neurons - choice.neuron, weights - choice.weights
            options = ([int(codes[0, 0, term]) for codes in each] for each in corners[choice])
            codes = min(options, key=lambda option: option[0] * (option[1] - option[2]))
            name = "bias.{}" if term == self.layer.inputs else f"weight.{{}}.{term}"
            sites = [f"L{number - 1}.neuron.{term}"]
            sites += [f"L{number}.{name.format(row.item())}" for row in (self.plus, self.minus)]
            for faulty, site, code in zip(choice, sites, codes, strict=True):
                faults += [Fault(site, FaultKind.HOLD, code=code)] * faulty
        return faults[::-1]

    def _least(self, box: Box, neurons: int, weights: int) -> Codes:
        if weights:
            sound, gains = self._gains(box, _CHOICES)
            [best] = deque(_best_gains(gains, neurons, weights), maxlen=1)
            return sound - best[:, weights]
        sound, (_, gains) = self._gains(box, [_CHOICES[0], Choice(1, 0, 0)])
        largest = np.sort(np.moveaxis(gains, 0, -1))[..., ::-1][..., :neurons]
        padded = np.pad(largest, [(0, 0), (0, 0), (1, neurons - largest.shape[-1])])
        return sound - np.moveaxis(padded.cumsum(-1), -1, 0)

    def _gains(self, box: Box, choices: Sequence[Choice]) -> tuple[Codes, Codes]:
        """The leads with no fault here, and what each choice takes as [choices, terms, ...]."""
        terms = []
        for choice in choices:
            products = [x * (a - b) for x, a, b in self._corners(box, choice)]
            terms.append(products[0] if len(products) == 1 else np.minimum.reduce(products))
        return terms[0].sum(-1), np.moveaxis(
            terms[0] - np.stack(np.broadcast_arrays(*terms)), -1, 1
        )

    def _corners(self, box: Box, choice: Choice) -> list[tuple[Codes, Codes, Codes]]:
        """The (input, plus weight, minus weight) triples among which each term has its least."""
        word = self.layer.input_word
        if choice.neuron:
            ends = [np.full((1, self.layer.inputs), end) for end in (word.min, word.max)]
        else:
            ends = [box.low] if box.low is box.high else list(box)
        inputs = [np.pad(end, [(0, 0), (0, 1)], constant_values=1)[:, None] for end in ends]
        plus, minus = self._weights(self.plus, choice.plus), self._weights(self.minus, choice.minus)
        # The difference is least with the one low and the other high, and greatest the other way.
        pairs = [(plus[0], minus[-1]), (plus[-1], minus[0])][: 1 + bool(choice.weights)]
        return [(x, *pair) for x in inputs for pair in pairs]

    def _weights(self, rows: Codes, faulty: int) -> list[Codes]:
        """The rows' weights and bias, or their least and greatest values if faulty."""
        layer, bias = self.layer, self.layer.bias_word
        if faulty:
            word = layer.weight_word
            ends = [(word.min, bias.min if bias else 0), (word.max, bias.max if bias else 0)]
        else:
            ends = [(layer.weights, 0 if layer.bias is None else layer.bias)]
        tables = np.zeros((len(ends), layer.neurons + 1, layer.inputs + 1), np.int64)
        for table, (weights, biases) in zip(tables, ends, strict=True):
            table[:NOBODY, :-1], table[:NOBODY, -1] = weights, biases
        return [table[rows] for table in tables]


def _best_gains(gains: Codes, neurons: int, weights: int) -> Iterator[Codes]:
    """The most that each budget [neurons, weights] can take from no terms, the first, two, ...

    A knapsack, because a faulty neuron times a faulty weight can beat their separate worsts.
    """
    best = np.zeros((neurons + 1, weights + 1, *gains.shape[2:]), np.int64)
    yield best
    for term in np.ascontiguousarray(np.moveaxis(gains, 1, 0)):
        before, best = best, best.copy()
        for choice, gain in zip(_CHOICES[1:], term[1:], strict=True):
            reached = best[choice.neuron :, choice.weights :]
            np.maximum(reached, before[: len(reached), : reached.shape[1]] + gain, out=reached)
        yield best


def output_boxes(
    layer: QuantizedLayer, boxes: Sequence[Box], neurons: int, weights: int = 0
) -> list[Box]:
    """Bounds on a layer's output codes for 0, 1, ... faulty neurons before it."""
    own, nobody = np.arange(layer.neurons)[None], np.full((1, layer.neurons), NOBODY)
    lows = Leads(layer, own, nobody).least(boxes, neurons, weights)
    highs = -Leads(layer, nobody, own).least(boxes, neurons, weights)
    finish = layer.finish
    # With a negative slope the levels fall until the sum is 0, so that is a third place to look.
    levels = [finish.levels(sums) for sums in (lows, highs, np.clip(0, lows, highs))]
    first, last, table = np.minimum.reduce(levels), np.maximum.reduce(levels), finish.table
    if table is None:
        return list(map(Box, first, last))
    first, last = first - finish.low, last - finish.low

    def extreme(of: np.ufunc, tighter: np.ufunc) -> Codes:
        # A range lies within a prefix and a suffix; for a monotonic table, one is exact.
        prefixes, suffixes = of.accumulate(table), of.accumulate(table[::-1])[::-1]
        return np.where(first == last, table[first], tighter(prefixes[last], suffixes[first]))

    return list(map(Box, extreme(np.minimum, np.maximum), extreme(np.maximum, np.minimum)))


def last_inputs(
    network: QuantizedNetwork, codes: Codes, neurons: int, lanes: int | None = None
) -> Iterator[list[Box]]:
    """Bounds on what the last hidden layer computes, for 0, 1, ... faulty neurons before it.

    With `lanes`, there is such a list for each lane: its neurons, in every layer, take any codes.
    """
    first = network.layers[0]
    values = first.finish(first.accumulate(codes))
    for lane in lane_neurons(network, lanes):
        boxes = [Box(values, values)]
        for at, layer in enumerate(network.layers[:-1]):
            boxes = output_boxes(layer, boxes, neurons) if at else boxes
            boxes = [box.freed(layer.output_word, lane) for box in boxes] if lanes else boxes
        yield boxes


def lane_neurons(network: QuantizedNetwork, lanes: int | None) -> list[slice]:
    """Each lane's part of a hidden layer. With no lanes, one empty part."""
    if lanes is None:
        return [slice(0)]
    return [slice(lane, None, lanes) for lane in range(min(lanes, max(network.sizes[1:-1])))]
