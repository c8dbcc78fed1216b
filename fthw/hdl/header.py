"""The C header: what firmware needs to feed a design and to read its results."""

import math
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..core.arrays import Reals
from ..core.formats import Word, step
from ..design.design import Design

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
    return _template().render(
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
        named={
            "class": schema.classes,
            "input": schema.features,
            "output": None if schema.classifies else schema.targets,
        },
    )


@cache
def _template() -> Any:
    from jinja2 import Environment, StrictUndefined

    environment = Environment(
        trim_blocks=True, keep_trailing_newline=True, undefined=StrictUndefined
    )
    environment.filters["string_literal"] = _string_literal
    path = Path(__file__).with_name("templates") / "header.h.jinja"
    return environment.from_string(path.read_text("utf-8"))


def _string_literal(label: object) -> str:
    """Octal escapes, since a hex one would swallow a digit after it. `?` starts trigraphs."""
    text = "".join(
        chr(byte) if 32 <= byte < 127 and byte not in b'"\\?' else f"\\{byte:03o}"
        for byte in str(label).encode(errors="backslashreplace")
    )
    return f'"{text}"'
