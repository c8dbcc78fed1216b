"""Training for a faulty lane, which spoils every neuron that runs on it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Self

from ..core.errors import InputError
from ..core.schema import Schema
from ..design.design import MAX_LANES
from ..design.trained_lanes import OBJECTIVE
from .certified import WorstCase
from .objective import by_task

if TYPE_CHECKING:
    from torch import Tensor

    from .perceptron import Batch
    from .recipe import Recipe


@dataclass(frozen=True)
class LaneFaults(WorstCase):
    """The error when the hidden neurons of the worst of `lanes` lanes take their worst values.

    Neuron j of every hidden layer runs on lane j mod `lanes`.
    """

    name = OBJECTIVE
    kinds = ("mlp", "rbf")
    recipe: ClassVar[dict[str, Any]] = WorstCase.recipe | {"steps": 6000}
    lanes: int = 4
    clean: float = by_task(0.5, 0.9)
    noise: float = by_task(0.4, 0.0)

    def __post_init__(self) -> None:
        self._require_integer("lanes", 3, MAX_LANES)
        super().__post_init__()

    def settle(self, schema: Schema, recipe: Recipe) -> Self:
        if (least := min(recipe.hidden)) < 3:
            raise InputError(f"outvoting a lane takes 3 neurons in each hidden layer, not {least}")
        return super().settle(schema, recipe)

    def damage(self, batch: Batch) -> Callable[[Tensor], Tensor]:
        shift, radius = self._spoilt(batch)
        return lambda leads: (leads.abs() @ radius.mT - leads @ shift.mT).amax(2)

    def _spoilt(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """The last hidden layer's range under each lane's faults, as [samples, lanes, neurons].

        That is how far its middle lies from the sound value, and how far it reaches either way.
        """
        import torch

        network, device = batch.network, batch.outputs.device
        lanes = torch.arange(min(self.lanes, max(map(len, batch.weights[:-1]))), device=device)
        shift = radius = batch.outputs.new_zeros(())
        for layer, weights in enumerate(batch.weights[:-1]):
            if layer:  # every bounded activation rises, so a range's ends give the next one's
                sums = batch.sums(layer, batch.values[layer])[:, None]
                moved, spread = sums + shift @ weights.T, radius @ weights.abs().T
                least, most = (network.activate(layer, moved + end) for end in (-spread, spread))
                shift = (least + most) / 2 - network.activate(layer, sums.clone())
                radius = (most - least) / 2
            low, high = network.bounds(layer)
            on_lane = torch.arange(len(weights), device=device) % self.lanes == lanes[:, None]
            faulty = on_lane.to(weights.dtype) * batch.session.warmth
            shift = shift + faulty * ((low + high) / 2 - batch.values[layer + 1][:, None] - shift)
            radius = radius + faulty * ((high - low) / 2 - radius)
        return shift, radius
