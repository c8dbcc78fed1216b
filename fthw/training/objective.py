"""What an objective is: a small object whose hooks the training loop calls."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from numbers import Real
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

from ..core.dataset import Dataset
from ..core.errors import require_choice, require_integer, require_number
from ..core.network import Network
from ..core.schema import Schema

if TYPE_CHECKING:
    from torch import Tensor

    from .perceptron import Batch, Perceptron
    from .recipe import Recipe


class Moments(NamedTuple):
    """All that an RBF's expected squared error needs to know of a fault model.

    Faults multiply node i by a random βᵢ. The fields are E[βᵢ], E[βᵢ²] and E[βᵢβⱼ], then the weight
    of an L2 penalty.
    """

    mean: float = 1.0
    square: float = 1.0
    pair: float = 1.0
    ridge: float = 0.0

    def also(self, other: Moments) -> Moments:
        """The moments when both models strike, independently."""
        mean, square, pair = (a * b for a, b in zip(self[:3], other[:3], strict=True))
        return Moments(mean, square, pair, self.ridge + other.ridge)


def by_task(classification: float, regression: float) -> Any:
    """A setting whose default depends on the task: a regression bears far less disturbance."""
    return field(default=None, metadata={"usual": (classification, regression)})


@dataclass(frozen=True)
class Objective:
    """Subclass this and override what you need; every hook does nothing by default.

    Dataclass fields are the objective's settings, and are recorded in the model. Hooks that take
    tensors run on the training device, and should not read a value back from it.
    """

    name: ClassVar[str] = ""
    kinds: ClassVar[tuple[str, ...]] = ("mlp",)
    recipe: ClassVar[dict[str, Any]] = {}  # the defaults of `Recipe` that this objective changes

    def __init_subclass__(cls) -> None:
        cls.name = vars(cls).get("name", cls.__name__)

    def settle(self, schema: Schema, recipe: Recipe) -> Self:
        """This objective with its defaults filled in, or an `InputError` if it does not apply."""
        usual = {
            setting.name: setting.metadata["usual"][not schema.classifies]
            for setting in fields(self)
            if "usual" in setting.metadata and getattr(self, setting.name) is None
        }
        return replace(self, **usual) if usual else self

    def greatest_rate(self, recipe: Recipe) -> float:
        """A cap on the default learning rate."""
        return math.inf

    def moments(self, nodes: int) -> Moments:
        """For an RBF network: the fault model to solve for."""
        return Moments()

    def inputs(self, x: Tensor, batch: Batch) -> Tensor:
        """The inputs that the network sees in this step."""
        return x

    def weights(self, weights: Tensor, layer: int, batch: Batch) -> Tensor:
        """The weights that a layer uses in this step."""
        return weights

    def hidden(self, values: Tensor, layer: int, batch: Batch) -> Tensor:
        """A hidden layer's outputs, as the next layer sees them."""
        return values

    def error(self, batch: Batch) -> Tensor:
        """The main term of the loss. In a combination, only one objective may override it."""
        return batch.errors(batch.outputs).mean()

    def penalty(self, batch: Batch) -> Tensor | float:
        """A term that is added to the loss."""
        return 0.0

    def slope(self, batch: Batch) -> Tensor:
        """The gradient of `error` by the outputs, used in place of autograd when alone."""
        raise NotImplementedError

    def constrain(self, network: Perceptron) -> None:
        """Changes parameters in place after each update."""

    def review(self, batch: Batch) -> bool:
        """Sees training rows, undisturbed, between rounds of steps. True ends the training."""
        return False

    def focus(self, batch: Batch) -> Tensor | None:
        """After `review`, in full-batch training: a mask of the rows that the next round needs."""
        return None

    def finish(self, network: Network, data: Dataset) -> Network:
        """Changes the trained network."""
        return network

    def overrides(self, hook: str) -> bool:
        return getattr(type(self), hook) is not getattr(Objective, hook)

    def settings(self) -> dict[str, Any]:
        """The fields, and any numbers or text that a plain subclass keeps, as JSON."""
        values = {name: x for name, x in vars(self).items() if isinstance(x, Real | str)}
        values = {setting.name: getattr(self, setting.name) for setting in fields(self)} | values
        return {name: _plain(value) for name, value in values.items() if name[0] != "_"}

    def __str__(self) -> str:
        return spell(self.name, self.settings())

    def _require_number(self, name: str, rule: str = "[0, inf)") -> None:
        if (value := getattr(self, name)) is not None:
            require_number(f"{self.name}'s {name}", value, rule)

    def _require_integer(self, name: str, least: int, most: int | None = None) -> None:
        require_integer(f"{self.name}'s {name}", getattr(self, name), least, most)

    def _require_choice(self, name: str, *choices: str) -> None:
        require_choice(f"{self.name}'s {name}", getattr(self, name), choices)


def record(objectives: Sequence[Objective]) -> dict[str, Any]:
    """What a model remembers of its objectives."""
    return {
        "objective": "+".join(objective.name for objective in objectives),
        "settings": {objective.name: objective.settings() for objective in objectives},
    }


def spell(name: str, settings: dict[str, Any]) -> str:
    """An objective as the text that names it."""
    shown = {key: f"{x:.4g}" if isinstance(x, float) else x for key, x in settings.items()}
    listed = ",".join(f"{key}={value}" for key, value in shown.items() if value is not None)
    return f"{name}:{listed}" if listed else name


def _plain(value: Any) -> Any:
    value = value.tolist() if hasattr(value, "tolist") and not value.shape else value
    return value if isinstance(value, int | float | str | None) else str(value)
