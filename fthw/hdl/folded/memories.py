"""The memories of weights and biases."""

import numpy as np
from amaranth import Module, Value

from ...design.design import Design
from ...design.sites import SiteKind
from ..logic import named, rom
from ..redundancy import Reader


def build_memory(m: Module, design: Design, layer: int, kind: SiteKind, control: Reader) -> Value:
    """A row of stored words, lane 0 lowest: weights in cycle 1, biases in cycle `summed - 3`.

    Row `turn * inputs + index` has the weights of a step, and row `turn` the biases of a turn.
    """
    codes, stored = design.parameters(layer, kind)
    lanes, bits = design.schedule.lanes, stored.word.bits
    words = stored.encode(codes.reshape(len(codes), -1)) & stored.word.mask
    words = np.pad(words, ((0, -len(words) % lanes), (0, 0)))
    by_row = words.reshape(-1, lanes, words.shape[1]).transpose(0, 2, 1).reshape(-1, lanes)
    rows = (by_row.astype(object) << np.arange(lanes).astype(object) * bits).sum(axis=1).tolist()
    if kind is SiteKind.WEIGHT:
        data = rom(m, "rows", rows, lanes * bits, control("row"), "sync")
    else:
        data = rom(
            m, "rows", rows, lanes * bits, control(f"turn{design.schedule.summed - 3}"), "comb"
        )
    return named(m, data, "row_data")
