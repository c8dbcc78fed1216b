"""FTL-algo (Horita, Takanami and Mori; as given by Astriwindusari, Horita and Akiba)."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from ..core.dataset import Dataset
from ..core.errors import InputError
from ..core.network import Network
from ..core.progress import log
from ..core.schema import Schema
from .objective import Objective

if TYPE_CHECKING:
    from torch import Tensor

    from .perceptron import Batch, Perceptron
    from .recipe import Recipe

_HINGE_AIM = 0.5  # past the margin: a hinge on the margin itself would only ever approach it
_HINGE_SPARE = 0.15  # the hinge goes on until it has this much for rounding to eat
_HINGE_REACH = 0.5  # how far a potential is expected to move in a round


@dataclass(frozen=True)
class Ftl(Objective):
    """Trains until every output's potential is more than `n_tm` from zero, on the right side.

    That is the paper's stopping rule at `e_o` = 0.1. `loss` is its `squared` error, or a squared
    `hinge` on the same margin, whose gradient does not vanish on outputs that are badly wrong.
    """

    name = "ftl"
    recipe: ClassVar[dict[str, Any]] = {
        "hidden": (128,),
        "activation": "sigmoid",
        "steps": 5000,
        "batch": None,
        "learning_rate": 0.02,
        "validation": 0.0,
        "anneal": False,
    }
    n_tm: int = 4
    loss: str = "squared"
    e_o: float = 0.1

    def __post_init__(self) -> None:
        self._require_integer("n_tm", 1)
        self._require_choice("loss", "squared", "hinge")
        self._require_number("e_o", "(0, 0.5)")

    @property
    def temperature(self) -> float:
        return self.n_tm / math.log(9)

    @property
    def margin(self) -> float:
        """The potential at which an output's error is `e_o`."""
        return self.temperature * math.log((1 - self.e_o) / self.e_o)

    def settle(self, schema: Schema, recipe: Recipe) -> Self:
        if not schema.classifies:
            raise InputError("ftl trains classifiers, and this data is a regression")
        if len(recipe.hidden) != 1 or recipe.activation != "sigmoid":
            raise InputError("ftl needs one hidden layer, with the sigmoid activation")
        if 2 * self.margin >= recipe.hidden[0]:
            raise InputError(
                f"ftl with n_tm {self.n_tm} needs more than {2 * self.margin:.0f} hidden neurons, "
                f"not {recipe.hidden[0]}"
            )
        return self

    def greatest_rate(self, recipe: Recipe) -> float:
        # The first steps move all of an output's weights the same way. If that takes its sigmoid
        # far into saturation, squared error has no gradient left to bring it back.
        return 0.64 * self.n_tm / recipe.hidden[0] if self.loss == "squared" else math.inf

    def error(self, batch: Batch) -> Tensor:
        potentials = batch.outputs * batch.signs
        if self.loss == "hinge":
            misses = (self.margin + _HINGE_AIM - potentials).relu()
        else:
            misses = (potentials / -self.temperature).sigmoid()  # the output's distance from 0 or 1
        return misses.square().sum() / 2

    def slope(self, batch: Batch) -> Tensor:
        potentials = batch.outputs * batch.signs
        if self.loss == "hinge":
            return potentials.sub_(self.margin + _HINGE_AIM).clamp_max_(0).mul_(batch.signs)
        misses = potentials.div_(-self.temperature).sigmoid_()
        return (misses - 1).mul_(misses).mul_(misses).mul_(batch.signs).div_(self.temperature)

    def constrain(self, network: Perceptron) -> None:
        network.flat.clamp_(-1, 1)

    def review(self, batch: Batch) -> bool:
        # The least spare still covers the difference between float32 here and float64 in `finish`.
        spare = _HINGE_SPARE if self.loss == "hinge" else 1e-4
        return bool((batch.outputs * batch.signs).min() > self.margin + spare)

    def focus(self, batch: Batch) -> Tensor | None:
        if self.loss != "hinge":
            return None
        return (batch.outputs * batch.signs).amin(1) < self.margin + _HINGE_AIM + _HINGE_REACH

    def finish(self, network: Network, data: Dataset) -> Network:
        schema = network.schema
        wanted = schema.members(schema.truth(data.y, len(data)))
        potentials = network.forward(data.x) * np.where(wanted, 1, -1)
        short = int((potentials <= self.margin).sum())
        if short:
            advice = "fewer n_tm or more neurons" if self.loss == "hinge" else "ftl:loss=hinge"
            log.warning(
                f"ftl failed: {short:,} of {potentials.size:,} training outputs miss the margin "
                f"after {schema.training['steps']:,} steps; try {advice}"
            )
        facts = {
            "outcome": "failed" if short else "succeeded",
            "n_tm": int(self.n_tm),
            "temperature": self.temperature,
            "least_margin": float(potentials.min()),
            "outputs_short": short,
        }
        return replace(network, schema=replace(schema, training=schema.training | facts))
