"""Training for the certificate that `certify` checks."""

from __future__ import annotations

import math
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


@dataclass(frozen=True)
class Certified(Objective):
    """The error with the worst `neurons` hidden neurons at their worst values.

    The count rises from 0 during the warm-up, since starting at the full count can collapse the
    network. Two settings carry the proof to unseen samples: `spare` adds that share to the count,
    and `noise` is input noise, as for `input-noise`.
    """

    name = "certified"
    recipe: ClassVar[dict[str, Any]] = {
        "hidden": (64,),
        "activation": "sigmoid",
        "steps": 3000,
        "learning_rate": 0.03,
        "validation": 0.0,
        "warm_up": 0.3,
    }
    neurons: int = 4
    spare: float = by_task(0.25, 0.0)
    noise: float = by_task(0.4, 0.0)

    def __post_init__(self) -> None:
        self._require_integer("neurons", 1)
        self._require_number("spare", "[0, 1]")
        self._require_number("noise")

    def settle(self, schema: Schema, recipe: Recipe) -> Self:
        bounded = [name for name, curve in CURVES.items() if curve.bounded]
        if len(recipe.hidden) != 1 or recipe.activation not in bounded:
            raise InputError(
                f"certified needs one hidden layer with a bounded range: {', '.join(bounded)}"
            )
        if 2 * self.neurons >= recipe.hidden[0]:
            raise InputError(
                f"outvoting {self.neurons} faulty neurons takes more than {2 * self.neurons} "
                f"hidden neurons, not {recipe.hidden[0]}"
            )
        settled = super().settle(schema, recipe)
        # Past a quarter of the layer, spare faults collapse a network that would have trained.
        room = max(recipe.hidden[0] / 4 / self.neurons - 1, 0.0)
        return replace(settled, spare=min(settled.spare, room)) if self.spare is None else settled

    def inputs(self, x: Tensor, batch: Batch) -> Tensor:
        return batch.normal(x, self.noise * batch.session.spread).add_(x) if self.noise else x

    def error(self, batch: Batch) -> Tensor:
        weights, outputs = batch.weights[-1], batch.outputs
        if batch.multi_label:  # each label is pushed towards the wrong side
            damage = self._damage(batch.signs[..., None] * weights, batch)
            return batch.errors(outputs - batch.signs * damage).mean()
        if batch.classifies:  # each rival gains what the faults can take from the margin over it
            leads = weights.index_select(0, batch.truth)[:, None] - weights
            return batch.errors(outputs + self._damage(leads, batch)).mean()
        down, up = (self._damage(side[None], batch) for side in (weights, -weights))
        miss = outputs - batch.truth
        return (miss + up).maximum(down - miss).square().mean()

    def _damage(self, leads: Tensor, batch: Batch) -> Tensor:
        """The most that faulty neurons can take from each weighted sum, as [samples, sums].

        A neuron with weight d costs d·(h - low) if d > 0, and else d·(h - high).
        """
        values = batch.values[-2][:, None]
        low, high = batch.network.activations[0].bounds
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
