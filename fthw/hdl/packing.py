"""Another model's weights, as an image for a loadable export."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..core.files import PathLike, require_replaceable, starts_with, write_files
from ..core.network import Network
from ..core.quantized import QuantizedNetwork
from ..core.results import Result
from ..design.image import MAGIC, AddressMap, loaded_with, require_loadable
from ..quantization.losses import Loss, measure_loss
from ..quantization.replacing import quantize_like
from ..quantization.thresholds import Threshold
from .exporting import Source, as_design, resolve


@dataclass(frozen=True)
class Packed(Result):
    path: Path
    network: QuantizedNetwork  # what the hardware computes once the image is loaded
    identity: int  # of the design
    words: int
    loss: Loss  # on the calibration rows

    def headline(self) -> str:
        return (
            f"Wrote {self.path}: {self.words:,} words for the design {self.identity:08x}, "
            f"at a cost of {self.loss}."
        )


def pack(
    model: Network | QuantizedNetwork,
    design: Source,
    x: Any,
    y: Any = None,
    *,
    output: PathLike,
    max_loss: float | None = None,
    threshold: Threshold | None = None,
) -> Packed:
    """Quantize `model` for a loadable design, calibrated on `x`, and write the image to `output`.

    The model needs the design's sizes, activations and classes. The loss is bounded as `quantize`
    bounds it, and a refusal names the words that do not fit. A detector keeps the design's
    `threshold` unless another is given.
    """
    require_loadable(resolve(design)[0])
    design = as_design(design)
    require_replaceable(output, "an image", starts_with(MAGIC.to_bytes(4, "little")))
    like = design.as_built.network
    network = quantize_like(model, like, x, y, max_loss=max_loss, threshold=threshold)
    addresses, loss = AddressMap(loaded_with(design, network)), measure_loss(network, x, y)
    write_files({Path(output): addresses.image()})
    return Packed(Path(output), network, addresses.identity, len(addresses.words), loss)
