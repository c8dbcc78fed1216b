"""Training for the certificate that `certify` checks."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

from ..core.activations import CURVES
from ..core.errors import InputError
from ..core.schema import Schema
from .objective import Objective, by_task

if TYPE_CHECKING:
    from torch import Tensor

    from .perceptron import Batch
    from .recipe import Recipe


class WorstCase(Objective):
    """Trains a network with bounded hidden values on the worst that some faults can do.

    `clean` is the share of the loss that is the error with no fault, which keeps a network that is
    too small for the faults from collapsing. `noise` is input noise, as for `input-noise`.
    """

    recipe: ClassVar[dict[str, Any]] = {
        "activation": "sigmoid",
        "learning_rate": 0.03,
        "validation": 0.0,
        "warm_up": 0.3,
    }
    clean: float
    noise: float

    def __post_init__(self) -> None:
        self._require_number("clean", "[0, 1)")
        self._require_number("noise")

    def settle(self, schema: Schema, recipe: Recipe) -> Self:
        bounded = [name for name, curve in CURVES.items() if curve.bounded]
        if recipe.kind == "mlp" and recipe.activation not in bounded:
            raise InputError(f"{self.name} needs a bounded activation: {', '.join(bounded)}")
        return super().settle(schema, recipe)

    def inputs(self, x: Tensor, batch: Batch) -> Tensor:
        return batch.normal(x, self.noise * batch.session.spread).add_(x) if self.noise else x

    def error(self, batch: Batch) -> Tensor:
        worst = _worst_error(batch, self.damage(batch))
        return worst.lerp(batch.errors(batch.outputs).mean(), self.clean) if self.clean else worst

    def damage(self, batch: Batch) -> Callable[[Tensor], Tensor]:
        """The most that faults can take from weighted sums of the last hidden layer.

        It maps their weights, as [samples or 1, sums, neurons], to [samples, sums].
        """
        raise NotImplementedError


def _worst_error(batch: Batch, damage: Callable[[Tensor], Tensor]) -> Tensor:
    weights, outputs = batch.weights[-1], batch.outputs
    if batch.multi_label or (batch.classifies and len(weights) == 1):
        # Each output is pushed towards the wrong side of 0.
        signs = (2 * batch.truth.view_as(outputs) - 1).to(outputs.dtype)
        return batch.errors(outputs - signs * damage(signs[..., None] * weights)).mean()
    if batch.classifies:  # each rival gains what the faults can take from the margin over it
        leads = weights.index_select(0, batch.truth)[:, None] - weights
        return batch.errors(outputs + damage(leads)).mean()
    down, up = (damage(side[None]) for side in (weights, -weights))
    miss = outputs - batch.truth
    return (miss + up).maximum(down - miss).square().mean()


@dataclass(frozen=True)
class Certified(WorstCase):
    """The error with the worst `neurons` hidden neurons at their worst values.

    The count rises from 0 during the warm-up, since starting at the full count can collapse the
    network. `spare` adds that share to the count, to carry the proof to unseen samples.
    """

    name = "certified"
    recipe: ClassVar[dict[str, Any]] = WorstCase.recipe | {"hidden": (64,)}
    neurons: int = 4
    spare: float = by_task(0.25, 0.0)
    noise: float = by_task(0.4, 0.0)
    clean: float = by_task(0.5, 0.0)

    def __post_init__(self) -> None:
        self._require_integer("neurons", 1)
        self._require_number("spare", "[0, 1]")
        super().__post_init__()

    def settle(self, schema: Schema, recipe: Recipe) -> Self:
        settled = super().settle(schema, recipe)
        if len(recipe.hidden) != 1:
            raise InputError(f"certified needs one hidden layer, not {len(recipe.hidden)}")
        if 2 * self.neurons >= recipe.hidden[0]:
            raise InputError(
                f"outvoting {self.neurons} faulty neurons takes more than {2 * self.neurons} "
                f"hidden neurons, not {recipe.hidden[0]}"
            )
        # Past a quarter of the layer, spare faults collapse a network that would have trained.
        room = max(recipe.hidden[0] / 4 / self.neurons - 1, 0.0)
        return replace(settled, spare=min(settled.spare, room)) if self.spare is None else settled

    def damage(self, batch: Batch) -> Callable[[Tensor], Tensor]:
        return lambda leads: self._damage(leads, batch)

    def _damage(self, leads: Tensor, batch: Batch) -> Tensor:
        """A neuron with weight d costs d·(h - low) if d > 0, and else d·(h - high)."""
        values = batch.values[-2][:, None]
        low, high = batch.network.bounds(0)
        middle, reach = (high + low) / 2, (high - low) / 2
        centred, fixed = values - middle, leads.detach()
        count = self.neurons * (1 + self.spare) * batch.session.warmth
        worst = _largest(fixed.abs().mul_(reach).addcmul(fixed, centred.detach()), count)
        # Only the chosen neurons go through autograd: a sixteenth of the work at 4 of 64.
        shape = (*worst.shape[:2], -1)
        chosen = leads.expand(shape).gather(2, worst)
        costs = chosen.abs() * reach + chosen * centred.expand(shape).gather(2, worst)
        unused = worst.shape[2] - count  # a fractional count takes part of its last neuron
        return costs.sum(2) - unused * costs[..., -1] if unused else costs.sum(2)


def _largest(costs: Tensor, count: float) -> Tensor:
    """The places of the `count` largest non-negative costs in each row, largest first.

    Such floats sort as their bits do. With each place written into the lowest bits, a plain maximum
    finds value and place at once, which is several times faster than `topk` on short rows.
    """
    import torch

    size = costs.shape[-1]
    low_bits = (1 << (size - 1).bit_length()) - 1
    keys = costs.float().view(torch.int32).bitwise_and_(~low_bits)
    keys |= torch.arange(size, dtype=torch.int32, device=keys.device)
    places = []
    for _ in range(max(math.ceil(count), 1)):
        places.append(keys.amax(-1, keepdim=True).bitwise_and_(low_bits).long())
        keys.scatter_(-1, places[-1], -(1 << 31))
    return torch.cat(places, -1)
