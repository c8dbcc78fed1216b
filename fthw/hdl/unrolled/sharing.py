"""Constant matrix products, with alkaid's solver finding the sums that neurons can share."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
from alkaid.cmvm import CombLogic, cmvm_solve

from ...core.arrays import Codes
from ...design.unrolling import signed_digits
from .adders import Adders, Term

# The solver's time grows with the square of a matrix's signed digits, so it is given tiles.
_TILE_DIGITS = 6000
_TILE_NEURONS = 64
_SOLVER_BITS = 20  # it works in float32, so wider weights are solved in pieces
_INPUT, _SUBTRACT = -1, 1  # alkaid's opcodes; the only other one here adds


def products(adders: Adders, weights: Codes, inputs: Sequence[Term]) -> list[list[Term]]:
    """For each row of `weights`, terms that add up to its product with the inputs."""
    high = np.sign(weights) * (np.abs(weights) >> _SOLVER_BITS)
    rows: list[list[Term]] = [[] for _ in weights]
    if high.any():
        rows = products(adders, high, [term.times(1, _SOLVER_BITS) for term in inputs])
        weights = weights - (high << _SOLVER_BITS)
    for neurons, columns in _tiles(weights):
        graphs = cmvm_solve(
            np.ascontiguousarray(weights[np.ix_(neurons, columns)].T, np.float32),
            method0="mc",
            decompose_dc=0,  # deriving neurons from each other saves 1% and doubles the depth
            search_all_decompose_dc=False,
            qintervals=[(inputs[at].low, inputs[at].high, 1) for at in columns],
        )
        values = [[inputs[at]] for at in columns]
        for graph in graphs:
            values = _follow(adders, graph, values)
        for neuron, terms in zip(neurons, values, strict=True):
            rows[neuron] += terms
    return rows


def _tiles(weights: Codes) -> Iterator[tuple[Codes, Codes]]:
    """The neurons and inputs of each tile, leaving out those whose weights are all zero."""
    for neurons in _split(np.flatnonzero(weights.any(axis=1)), len(weights) / _TILE_NEURONS):
        digits = signed_digits(weights[neurons]).sum(axis=0)
        for columns in _split(np.flatnonzero(digits), digits.sum() / _TILE_DIGITS):
            yield neurons, columns


def _split(indices: Codes, parts: float) -> list[Codes]:
    return [part for part in np.array_split(indices, int(np.ceil(parts))) if len(part)]


def _follow(adders: Adders, graph: CombLogic, inputs: list[list[Term]]) -> list[list[Term]]:
    """The graph's outputs as terms. Only shared sums are built, so the rest can join one tree."""
    readers = Counter([*graph.out_idxs, *(at for op in graph.ops for at in op.addr)])
    values: list[list[Term]] = []
    for at, op in enumerate(graph.ops):
        if op.opcode == _INPUT:
            terms = _times(inputs[op.data[0]], False, graph.inp_shifts[op.data[0]])
        else:
            first, second = (values[operand] for operand in op.addr)
            terms = first + _times(second, op.opcode == _SUBTRACT, op.data[0])
        values.append([adders.total(terms)] if terms and readers[at] > 1 else terms)
    outputs = zip(graph.out_idxs, graph.out_negs, graph.out_shifts, strict=True)
    return [_times(values[at], negate, shift) if at >= 0 else [] for at, negate, shift in outputs]


def _times(terms: list[Term], negate: bool, shift: int) -> list[Term]:
    return [term.times(-1 if negate else 1, shift) for term in terms]
