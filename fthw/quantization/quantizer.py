"""From a float network to an integer one, with formats chosen from data."""

from numbers import Real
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
from .search import Search, Trial

_REFIT = "if large output weights cancel, fthw.refit or --refit finds smaller ones"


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
) -> QuantizedNetwork:
    """Quantize weights, inputs and hidden activations, calibrated on the samples `x`.

    With no `bits`, `weight_bits` or `digits`, words have 8 bits, or more where the loss would pass
    `max_loss`: by default 0.5 points of accuracy (without `y`, 0.5% of decisions changed), or 2% of
    each output's standard deviation. Classes weigh equally, however rare. `narrowest` goes below 8
    too, as far as that bound allows.

    `formats` maps `input`, `weight`, `neuron`, `L0.weight`, `L0.neuron` and so on to a width or a
    format such as `fxp-s8/5`. `digits` limits each weight's non-zero signed digits. Without
    `compensate`, each weight and bias is rounded by itself.
    """
    if max_loss is not None and not (isinstance(max_loss, Real) and 0 < max_loss <= 100):
        raise InputError(f"max_loss must be a percentage above 0, not {max_loss!r}")
    if narrowest and bits is not None:
        raise InputError(
            "the search for the narrowest widths chooses the bits; drop one of the two"
        )
    source = float_model(network, y)
    precisions = Precisions.of(
        source,
        bits=bits,
        weight_bits=weight_bits,
        formats=formats,
        rounding=rounding,
        digits=digits,
        compensate=compensate,
    )
    cautious = bool(precisions.free) and may_regress(source.schema)
    search = Search(Calibration(source, x, y, cautious=cautious), max_loss)
    trial = search.attempt(precisions)
    if narrowest or (bits, weight_bits, digits) == (None, None, None):
        trial = _adjust(search, trial, narrowest)
    if not trial.within:
        log.warning("Quantizing %s.", _shortfall(search, trial))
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
        if len(precisions.free) < len(precisions.by_label) and not narrowest:
            return first
        if not search.schema.classifies and trial.loss.percent <= search.bound:
            return trial  # only the cautious estimate is over, and the caller says so
        raise CheckError(
            f"even with up to {MOST_BITS} bits, quantizing {_shortfall(search, trial)}; "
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
            *(", ".join(wider), DEFAULT_BITS, _shortfall(search, first)),
        )
    return trial


def _shortfall(search: Search, trial: Trial) -> str:
    """The loss, the bound that it broke, and the words most to blame."""
    shares, loss = search.blame(trial), trial.loss
    worst = max(shares, key=lambda label: shares[label])
    if loss.percent > search.bound:
        verdict = f"over the bound of {search.bound:g}"
    elif loss.changed is None:
        verdict = (
            f"and up to {trial.likely_error:.2%} on new rows, over the bound of {search.bound:g}"
        )
    else:
        verdict = f"and up to {trial.likely_error:.2%} of an output's deviation, if a regression"
    advice = f" ({_REFIT})" * trial.network.layers[0].radial
    return f"costs {loss}, {verdict}, with the largest part from {worst}{advice}"
