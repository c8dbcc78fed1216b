"""The C header: what firmware needs to feed a design and to read its results."""

import math
from typing import NamedTuple

import numpy as np

from ..core.arrays import Reals
from ..core.formats import Word, step
from ..design import image
from ..design.design import Design
from .templating import render

_FIXED_BITS = 62  # of an int64_t, which leaves one for the rounding of the constants


class _FixedPoint(NamedTuple):
    """`code * step + offset` is a value with `frac` fraction bits."""

    frac: int
    step: list[int]
    offset: list[int]

    @classmethod
    def of(cls, word: Word, steps: Reals, offsets: Reals) -> "_FixedPoint":
        largest = np.max(np.abs(steps) * 2.0**word.bits + np.abs(offsets))
        frac = _FIXED_BITS - max(math.frexp(largest)[1], 0)
        return cls(frac, *([round(math.ldexp(x, frac)) for x in each] for each in (steps, offsets)))


def header(design: Design) -> str:
    """The text of `NAME.h`. Users' names appear in it only as escaped strings."""
    network, schema = design.network, design.network.schema
    output_steps = schema.outputs.scale * step(network.layers[-1].output_frac)
    limits = network.input_limits
    addresses = image.AddressMap(design) if design.loadable else None
    return render(
        "header.h",
        name=design.name,
        schema=schema,
        raw=network.raw_inputs,
        inputs=design.input_stream,
        outputs=design.output_stream,
        rounding=str(network.input_rounding),
        input_steps=(schema.inputs.scale * step(network.input_frac)).tolist(),
        limits=None if limits is None else limits.tolist(),
        output_steps=output_steps.tolist(),
        fixed=_FixedPoint.of(network.output_word, output_steps, schema.outputs.offset),
        addresses=addresses,
        rows=addresses and [len(column.memory.rows) for column in addresses.columns],
        map=image,
        timeout=design.timeout,
        named={
            "class": schema.classes,
            "input": schema.features,
            "output": None if schema.classifies else schema.targets,
        },
    )
