"""From a float network to an integer one, with formats chosen from data."""

from typing import Any

from ..core.errors import CheckError, InputError
from ..core.formats import Rounding
from ..core.network import Network
from ..core.progress import log
from ..core.quantized import QuantizedNetwork
from .builder import build
from .calibration import Calibration, float_model
from .losses import ftl_margin, may_regress
from .precisions import DEFAULT_BITS, LEAST_BITS, MOST_BITS, Formats, Precisions
from .raw import parse_raw, require_counts
from .search import Search, Trial
from .thresholds import Threshold


def quantize(
    network: Network | QuantizedNetwork,
    x: Any,
    y: Any = None,
    *,
    bits: int | None = None,
    weight_bits: int | None = None,
    formats: Formats | None = None,
    rounding: str = Rounding.HALF_UP,
    digits: int | None = None,
    compensate: bool = True,
    max_loss: float | None = None,
    narrowest: bool = False,
    raw_inputs: str | None = None,
    threshold: Threshold | None = None,
) -> QuantizedNetwork:
    """Quantize weights, inputs and hidden activations, calibrated on the samples `x`.

    With no `bits`, `weight_bits` or `digits`, words have 8 bits, or more where the loss would pass
    `max_loss`: by default 0.5 points of accuracy (without `y`, 0.5% of decisions changed), or 2% of
    each output's standard deviation. Classes weigh equally, however rare. `narrowest` goes below 8
    too, as far as that bound allows.

    `formats` maps `input`, `weight`, `neuron`, `L0.weight`, `L0.neuron` and so on to a width or a
    format such as `fxp-s8/5`. `digits` limits each weight's non-zero signed digits. Without
    `compensate`, each weight and bias is rounded by itself.

    With `raw_inputs` such as `u12`, the hardware takes `x` as it is, as whole counts. A `threshold`
    makes a detector with one output, above 0 for the alarm: give a level, or `{alarm: level}`.
    """
    if narrowest and bits is not None:
        raise InputError(
            "the search for the narrowest widths chooses the bits; drop one of the two"
        )
    source = float_model(network, y, threshold)
    raw = None if raw_inputs is None else parse_raw(raw_inputs)
    if raw:
        require_counts(source, source.schema.rows(x), raw)
    precisions = Precisions.of(
        source,
        bits=bits,
        weight_bits=weight_bits,
        formats=formats,
        rounding=rounding,
        digits=digits,
        compensate=compensate,
        raw=raw,
    )
    cautious = bool(precisions.free) and may_regress(source.schema)
    search = Search(Calibration(source, x, y, cautious=cautious, raw=raw), max_loss)
    trial = search.attempt(precisions)
    if narrowest or (bits, weight_bits, digits) == (None, None, None):
        trial = _adjust(search, trial, narrowest)
    if not trial.within:
        log.warning("Quantizing %s.", search.shortfall(trial))
    margin = ftl_margin(trial.network, x, y)
    if margin and margin.share < margin.float_share:
        log.warning("Rounding ate into what ftl proves: %s.", margin)
    return trial.network


def quantize_quietly(network: Network, x: Any, bits: int = DEFAULT_BITS) -> QuantizedNetwork:
    """`quantize` at one width, for callers that judge the result themselves."""
    source = float_model(network)
    precisions = Precisions.of(source, bits=bits)
    return build(Calibration(source, x), precisions)


def _adjust(search: Search, first: Trial, narrowest: bool) -> Trial:
    """The trial with the widths that the bound calls for, or `first` if given formats forbid it."""
    precisions, trial = first.precisions, search.widen(first)
    if not trial.within:
        if len(precisions.free) + bool(precisions.raw) < len(precisions.by_label) and not narrowest:
            return first
        if not search.breaks_bound(trial):
            return trial
        raise CheckError(
            f"even with up to {MOST_BITS} bits, quantizing {search.shortfall(trial)}; "
            + "train with weight noise or decay, " * (not trial.network.layers[0].radial)
            + "allow a greater loss, or give the bits to accept it"
        )
    trial = search.trim(trial, LEAST_BITS if narrowest else DEFAULT_BITS)
    wider = [
        f"{label} to {trial.precisions.bits(label)} bits"
        for label in precisions.free
        if trial.precisions.bits(label) > DEFAULT_BITS
    ]
    if wider and not narrowest:
        log.warning(
            "Widened %s: at %d bits, quantizing %s.",
            *(", ".join(wider), DEFAULT_BITS, search.shortfall(first)),
        )
    return trial
