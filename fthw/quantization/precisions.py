"""What the user asks of each word of a network: a width, or a whole format."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

from ..core.errors import InputError, require_integer
from ..core.formats import Format, Rounding, Word
from ..core.network import Dense, Network

DEFAULT_BITS, LEAST_BITS, MOST_BITS = 8, 2, 16

# A width leaves the scales to calibration. Formats fix them: one in all, or one per neuron.
Precision = int | tuple[Format, ...]
Formats = Mapping[str, int | str | Format]


@dataclass(frozen=True)
class Precisions:
    """Precisions by label (`input`, `L0.weight`, `L0.neuron`), in the order that data meets them.

    A search may change the widths of the labels in `free`.
    """

    by_label: Mapping[str, Precision]
    free: tuple[str, ...]
    rounding: Rounding
    digits: int | None
    compensate: bool
    unit_range: bool  # FTL-algo's proof needs weights within ±1 and hidden outputs within [0, 1]
    raw: Word | None = None  # the inputs are counts in this word

    @classmethod
    def of(
        cls,
        network: Network,
        *,
        bits: int | None = None,
        weight_bits: int | None = None,
        formats: Formats | None = None,
        rounding: str = Rounding.HALF_UP,
        digits: int | None = None,
        compensate: bool = True,
        raw: Word | None = None,
    ) -> Self:
        """Check the options of `quantize`. The most specific one decides each word."""
        mode, kept = Rounding(rounding), _own_formats(network)
        bits = None if bits is None else _width("bits", bits)
        weight_bits = bits if weight_bits is None else _width("weight_bits", weight_bits)
        digits = None if digits is None else require_integer("digits", digits, 1)
        if not isinstance(formats, Mapping | None):
            raise InputError(f"formats must map words to formats, as in {{'weight': {formats!r}}}")
        given = {label: _precision(label, value, mode) for label, value in (formats or {}).items()}
        for label in given.keys() - {*kept, "weight", "neuron"}:
            raise InputError(
                f"there is no {label} to give a format to; this network has {', '.join(kept)}, "
                "and weight or neuron names every layer's"
            )
        if raw:
            fixed = isinstance(given.get("L0.weight") or given.get("weight"), tuple)
            if fixed or "input" in given or network.schema.has_ftl_proof:
                raise InputError(
                    "raw inputs decide the scales of input and L0.weight, so neither you nor ftl "
                    "can give those a format"
                )
            given["input"] = (Format(raw.signed, raw.bits, 0),)
            kept |= {"L0.weight": ()} if "L0.weight" in kept else {}
        precisions, free = {}, []
        for label, own in kept.items():
            kind = label.rpartition(".")[2]
            width = weight_bits if kind == "weight" else bits
            if own and own[0].bits <= (width or own[0].bits):
                width = own
            precision = given.get(label) or given.get(kind) or width
            precisions[label] = precision or DEFAULT_BITS
            free += [] if precision else [label]
        unit_range = network.schema.has_ftl_proof
        return cls(precisions, tuple(free), mode, digits, compensate, unit_range, raw)

    def bits(self, label: str) -> int:
        precision = self.by_label[label]
        return precision if isinstance(precision, int) else precision[0].bits

    def formats(self, label: str) -> tuple[Format, ...]:
        """The formats that the words of `label` must have; none if calibration is to choose."""
        precision = self.by_label.get(label, ())
        if not isinstance(precision, int):
            return precision
        if self.unit_range and label.endswith("weight"):
            return (Format(True, precision, precision - 1, self.rounding),)
        return ()

    def with_bits(self, widths: Mapping[str, int]) -> Self:
        return replace(self, by_label={**self.by_label, **widths})


def _own_formats(network: Network) -> dict[str, tuple[Format, ...]]:
    """Every label of a network, with the formats that it was trained in, if any."""
    found: dict[str, tuple[Format, ...]] = {}
    found["input"] = (network.input_format,) if network.input_format else ()
    for number, layer in enumerate(network.layers):
        if not isinstance(layer, Dense):  # centres have the inputs' format
            found[f"L{number}.neuron"] = ()
            continue
        found[f"L{number}.weight"] = tuple(layer.weight_formats or ())
        hidden = number < len(network.layers) - 1
        if hidden or layer.output_format or layer.activation.name != "linear":
            found[f"L{number}.neuron"] = (layer.output_format,) if layer.output_format else ()
    return found


def _width(name: str, bits: object) -> int:
    return require_integer(name, bits, LEAST_BITS, MOST_BITS)


def _precision(label: str, value: int | str | Format, rounding: Rounding) -> Precision:
    if isinstance(value, str):
        value = int(value) if value.isdecimal() else Format.parse(value, rounding)
    if isinstance(value, Format):
        _width(f"the bits of {label}", value.bits)
        return (value,)
    return _width(f"the bits of {label}", value)
