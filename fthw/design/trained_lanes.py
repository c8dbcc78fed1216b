"""The hardware that a network trained with `lane-faults` counts on."""

from typing import Any

from ..core.model import Model
from ..core.progress import log
from ..core.quantized import QuantizedNetwork
from .design import Design

OBJECTIVE = "lane-faults"


def trained_lanes(model: Model) -> int | None:
    """The number of lanes of which it was trained to lose one."""
    return model.schema.training.get("settings", {}).get(OBJECTIVE, {}).get("lanes")


def options_for(lanes: int | None, options: dict[str, Any]) -> dict[str, Any]:
    """Options of `Design`, with those not given chosen for a network trained for `lanes`."""
    if lanes is None or options.get("arch") == "unrolled":
        return options
    options = {"lanes": lanes} | options
    return {"protection": "outputs" if options["lanes"] >= 3 else "none"} | options


def design_for(network: QuantizedNetwork, **options: Any) -> Design:
    return Design(network, **options_for(trained_lanes(network), options))


def mismatch(design: Design, lanes: int) -> str | None:
    """Why a faulty lane of `design` can spoil more than the hidden neurons of one of `lanes`."""
    protection, built = design.protection, design.schedule.lanes
    if design.unrolled or protection.checksum or protection.lanes == built:
        return None
    if built % lanes and built < max(design.network.sizes[1:-1]):
        return f"has {built}, which share out the neurons in another way"
    if not protection.outputs:
        return "lacks the protection outputs, so a faulty lane spoils outputs too"
    return None


def warn_of_mismatch(design: Design) -> None:
    if (lanes := trained_lanes(design.network)) and (reason := mismatch(design, lanes)):
        log.warning(
            "The network was trained to lose one of %d lanes, but this design %s.", lanes, reason
        )
