"""One layer of many faulty parts, for `Reruns`. Values are as [parts, neurons, samples].

An array with a single part serves them all.
"""

from typing import Any

import numpy as np

from .lanes import step
from .outcomes import codes_of, rule_of
from .packing import Net
from .simd import WIDTH, cast, item, kernel, load, store


@kernel
def sum_rows(x: Any, weights: Any, bias: Any, rows: Any, ends: Any, sums: Any) -> None:
    """Plain sums of products. Part p has the `rows` from `ends[p]` to `ends[p + 1]`."""
    for p in range(len(sums)):
        of_x, of_weights, of_bias, last = (
            p % len(x),
            p % len(weights),
            p % len(bias),
            ends[p + 1] - 1,
        )
        # Four rows share each load of the inputs.
        for at in range(ends[p], last + 1, 4):
            j, k = rows[at], rows[min(at + 1, last)]
            m, n = rows[min(at + 2, last)], rows[min(at + 3, last)]
            for s in range(0, sums.shape[2], WIDTH):
                a, b = cast(bias[of_bias, j], x.dtype), cast(bias[of_bias, k], x.dtype)
                c, d = cast(bias[of_bias, m], x.dtype), cast(bias[of_bias, n], x.dtype)
                for i in range(x.shape[1]):
                    values = load(x, of_x, i, s)
                    a += values * item(weights, of_weights, j, i)
                    b += values * item(weights, of_weights, k, i)
                    c += values * item(weights, of_weights, m, i)
                    d += values * item(weights, of_weights, n, i)
                store(a, sums, p, j, s)
                store(b, sums, p, k, s)
                store(c, sums, p, m, s)
                store(d, sums, p, n, s)


@kernel
def step_rows(
    x: Any,
    weights: Any,
    bias: Any,
    rows: Any,
    ends: Any,
    sums: Any,
    masks: Any,
    squares: Any,
    radial: bool,
    spare: int,
) -> None:
    """The same step by step, under `masks` as [parts, rows, 4], and less the `spare` top bits."""
    samples = sums.shape[2]
    for p in range(len(sums)):
        of_x, of_weights = p % len(x), p % len(weights)
        for j in rows[ends[p] : ends[p + 1]]:
            four = masks[p, j, 0], masks[p, j, 1], masks[p, j, 2], masks[p, j, 3]
            for s in range(0, samples, WIDTH):
                store(bias[p % len(bias), j] & four[2] ^ four[3], sums, p, j, s)
            for i in range(x.shape[1]):
                weight, square = item(weights, of_weights, j, i), item(squares, j)
                for s in range(0, samples, WIDTH):
                    values = load(x, of_x, i, s)
                    after = step(
                        load(sums, p, j, s), values, values * square + weight, radial, four
                    )
                    store(after, sums, p, j, s)
            for s in range(0, samples, WIDTH):
                store(load(sums, p, j, s) << spare >> spare, sums, p, j, s)


@kernel
def finish_rows(net: Net, at: int, sums: Any, codes: Any) -> None:
    rule, first = rule_of(net.layers[at]), net.layers[at].first_neuron
    for p in range(len(sums)):
        for j in range(sums.shape[1]):
            for s in range(0, sums.shape[2], WIDTH):
                exact = codes_of(net, rule, first + j, cast(load(sums, p, j, s), np.float64))
                store(cast(exact, codes.dtype), codes, p, j, s)
