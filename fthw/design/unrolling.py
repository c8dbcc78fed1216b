"""What is known of an unrolled datapath without building its adders."""

import numpy as np

from ..core.arrays import Codes
from ..core.errors import InputError
from ..core.quantized import QuantizedLayer, QuantizedNetwork

MAX_DIGITS = 200_000  # past the largest FPGAs, and minutes to convert
_LEVELS_PER_STAGE = 2


def signed_digits(codes: Codes) -> Codes:
    """The fewest powers of two that, added or subtracted, give each code."""
    size = np.abs(codes)
    return np.bitwise_count(size ^ 3 * size).astype(np.int64)


def require_unrollable(network: QuantizedNetwork) -> None:
    digits = sum(int(signed_digits(layer.weights).sum()) for layer in network.layers)
    if digits > MAX_DIGITS:
        raise InputError(
            f"the weights have {digits:,} non-zero signed digits, and at most {MAX_DIGITS:,} "
            "can be unrolled; quantize with fewer digits, or use the folded datapath"
        )


def default_stages(network: QuantizedNetwork) -> int:
    """Enough register stages that each has about two adders in a row."""
    return -(-sum(map(_levels, network.layers)) // _LEVELS_PER_STAGE)


def _levels(layer: QuantizedLayer) -> int:
    """A tree for the neuron with the most terms, then its bias and activation."""
    terms = int(signed_digits(layer.weights).sum(axis=1).max())
    if layer.radial:
        terms += 2 * layer.inputs * layer.input_word.bits
    finish = layer.activation
    after = 1 + (finish.gains is not None) + (finish.table is not None) if finish else 0
    return terms.bit_length() + 1 + after
