"""One layer as logic: its adders, then an activation for each neuron."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from amaranth import Module, Shape, Signal, Value

from ...core.arrays import Codes
from ...core.formats import Rounding
from ...core.quantized import QuantizedLayer, Requantizer
from ..activation import distinct_gains, level_shape, look_up, saturate, scale, shift
from ..logic import shape_of
from .adders import Adders, Term
from .pipeline import Node, Pipeline
from .sharing import products


def pruned(layers: Sequence[QuantizedLayer]) -> list[QuantizedLayer]:
    """With no weights for neurons that no output depends on, which would skew the sharing."""
    kept = [layers[-1]]
    for layer in reversed(layers[:-1]):
        read = np.count_nonzero(kept[0].weights, axis=0) > 0
        kept.insert(0, replace(layer, weights=layer.weights * np.reshape(read, (-1, 1))))
    return kept


def add_layer(
    pipeline: Pipeline, name: str, layer: QuantizedLayer, codes: list[Node]
) -> list[Node]:
    """The layer's output codes, for input codes that have the shape of its input word."""
    adders, finish = Adders(pipeline, name), layer.activation
    inputs, least = [Term.of(code) for code in codes], layer.input_word.min
    if layer.radial:  # |x - c|² = |x|² - 2c·x + |c|², and all nodes share |x|²
        squares = adders.total(term for code in codes for term in adders.square(code))
        rows = [[*row, squares] for row in products(adders, 2 * (least - layer.weights), inputs)]
    else:
        rows = products(adders, layer.weights, inputs)

    # Rounding half up is adding a half and taking the floor, and the half can join the bias.
    early = finish and finish.rounding is Rounding.HALF_UP and finish.gains is None
    halves = (1 << np.maximum(layer.finish.places, 0)) >> 1 if early else 0
    constants = layer.accumulate(np.full((1, layer.inputs), least))[0] + halves
    lows, highs = (end + halves for end in _sum_range(layer))
    sums = [
        adders.exact(f"{name}_acc{at}", terms, int(constants[at]), _signed(lows[at], highs[at]))
        for at, terms in enumerate(rows)
    ]
    if finish is None:
        return sums
    rounding = Rounding.FLOOR if early else finish.rounding
    gains, places = distinct_gains(finish).T.tolist(), finish.places.tolist()
    levels = [
        _level(pipeline, f"{name}_level{at}", acc, finish, gains[at], places[at], rounding)
        for at, acc in enumerate(sums)
    ]
    return levels if finish.table is None else _tables(pipeline, name, levels, finish)


def _sum_range(layer: QuantizedLayer) -> tuple[Codes, Codes]:
    """Each accumulator's bounds. No fault can change a weight here, so they can be tight."""
    ends = [layer.product(x, layer.weights) for x in (layer.input_word.min, layer.input_word.max)]
    lows, highs = np.minimum(*ends).sum(axis=1), np.maximum(*ends).sum(axis=1)
    bias = 0 if layer.bias is None else layer.bias
    return (np.zeros_like(lows) if layer.radial else lows + bias), highs + bias


def _signed(low: int, high: int) -> Shape:
    return Shape(max(-int(low) - 1, int(high), 0).bit_length() + 1, signed=True)


def _level(
    pipeline: Pipeline,
    name: str,
    acc: Node,
    finish: Requantizer,
    gains: list[int],
    places: int,
    rounding: Rounding,
) -> Node:
    """The accumulator scaled, shifted, rounded and saturated."""

    def step(
        name: str, logic: Callable[[Value], Value], node: Node, shape: Shape | None = None
    ) -> Node:
        shape = shape or logic(Signal(node.shape)).shape()
        return pipeline.add(name, shape, lambda _, value: logic(value), node)

    def rounded(value: Value) -> Value:
        return operator.add(*shift(value, places, None, rounding))

    def saturated(value: Value) -> Value:
        whole = value if rounds else shift(value, places, None, Rounding.FLOOR)[0]
        return saturate(whole, finish.low, finish.high)

    rounds = rounding is not Rounding.FLOOR and places > 0
    if gains:
        acc = step(f"{name}_scaled", lambda value: scale(value, gains), acc)
    if rounds:
        acc = step(f"{name}_rounded", rounded, acc)
    shape = shape_of(finish.word) if finish.table is None else level_shape(finish)
    return step(name, saturated, acc, shape)


def _tables(pipeline: Pipeline, name: str, levels: list[Node], finish: Requantizer) -> list[Node]:
    def table(at: int, level: Node) -> Node:
        def logic(m: Module, value: Value) -> Value:
            return look_up(m, f"{name}_table{at}", value, finish, "comb")

        return pipeline.add(f"{name}_code{at}", shape_of(finish.word), logic, level)

    codes = [table(at, level) for at, level in enumerate(levels)]
    pipeline.prefer_cut(codes)  # a table can be block RAM only if a register follows it
    return codes
