"""`train`: checks everything first, and only then loads torch."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from ..core.arrays import as_rows
from ..core.dataset import Dataset
from ..core.errors import InputError, require_choice
from ..core.model import Model
from ..core.network import Network, Radial
from ..core.progress import waiting
from ..core.schema import Scaling, Schema
from .catalogue import Objectives, parse_objectives
from .lane_faults import LaneFaults
from .objective import Objective, record
from .preparation import as_dataset, describe, scaled
from .recipe import KINDS, Recipe

_ONLY_FOR = {
    "mlp": ("activation", "batch", "validation"),
    "rbf": ("centres", "width", "learn", "constant", "bits"),
}


def train(
    data: Dataset | tuple[Any, Any],
    *,
    kind: str = "mlp",
    hidden: Sequence[int] | int | None = None,
    objective: Objectives = "plain",
    seed: int = 0,
    device: str = "auto",
    activation: str | None = None,
    steps: int | None = None,
    batch: int | None = None,
    learning_rate: float | None = None,
    validation: float | None = None,
    centres: Any = None,
    width: float | None = None,
    learn: bool | None = None,
    constant: bool | None = None,
    bits: int | None = None,
) -> Network:
    """Train an `mlp` or an `rbf` network on a `Dataset` or a pair `(x, y)`.

    `objective` is text such as `"node-faults:rate=0.1+weight-decay"`, an `Objective`, or a list of
    them. Options left as None take the objective's defaults.

    MLPs: `activation` is that of the hidden layers. Training takes at most `steps` updates of
    `batch` rows, and stops early by the loss on a `validation` share of the rows.

    RBF networks: `centres` is `"kmeans"`, `"grid"` or an array, and `width` is σ, both in the
    data's units. With `learn` they are only the start. `constant` is the output's constant term.
    `bits` is the word length that the default width and S_β are chosen for.
    """
    options = {name: value for name, value in locals().items() if name in Recipe.__annotations__}
    return Training.check(as_dataset(data), objective, **options).carry_out()


def refit(
    network: Model,
    x: Any,
    y: Any = None,
    *,
    objective: Objectives = "weight-noise",
    bits: int = 8,
    device: str = "auto",
) -> Network:
    """An RBF network with the same nodes, and output weights that are solved for an `objective`.

    Kernel machines often have huge weights that cancel until they are rounded. The default
    objective gives up as little of the fit as words of `bits` bits call for. With no `y`, the
    network's own answers are the targets.
    """
    network = getattr(network, "source", network)
    if not (isinstance(network, Network) and isinstance(network.layers[0], Radial)):
        raise InputError(f"only an RBF network can be refitted, not {network!r}")
    network, x, y = network.for_targets(y).for_training(x, y)
    schema, objectives = (
        replace(network.schema, host_sigmoid=False),
        parse_objectives(objective, "rbf"),
    )
    if any(isinstance(each, LaneFaults) for each in objectives):
        raise InputError("lane-faults moves the nodes, which a refit keeps; train a new network")
    if schema.task_guessed and schema.classifies:
        raise InputError("the model does not say whether it classifies; give its task, or targets")
    data = Dataset(x, network.predict(x) if y is None else y, schema.task)
    options = {"hidden": network.sizes[1], "bits": bits, "device": device}
    recipe = choose_recipe("rbf", objectives, options)
    objectives = [each.settle(schema, recipe) for each in objectives]
    return Training(data, schema, objectives, recipe, network).carry_out()


@dataclass(frozen=True, eq=False)
class Training:
    """A training run that has passed every check."""

    data: Dataset
    schema: Schema
    objectives: Sequence[Objective]
    recipe: Recipe
    start: Network | None = None  # an RBF network whose nodes are kept

    @classmethod
    def check(
        cls, data: Dataset, objective: Objectives, *, kind: str = "mlp", **options: Any
    ) -> "Training":
        require_choice("kind", kind, KINDS)
        objectives = parse_objectives(objective, kind)
        recipe, schema = choose_recipe(kind, objectives, options), describe(data)
        if kind == "rbf":
            recipe = _count_centres(recipe, data, given=options.get("hidden") is not None)
            schema = _keep_units(schema, recipe)
        recipe.sizes(len(schema.inputs), len(schema.outputs))
        return cls(data, schema, [each.settle(schema, recipe) for each in objectives], recipe)

    def carry_out(self) -> Network:
        with waiting("loading PyTorch"):
            from .mlp import fit_mlp, initial_layers
            from .rbf import fit_rbf

        schema, objectives, recipe = self.schema, self.objectives, self.recipe
        if recipe.kind == "rbf":
            with waiting("fitting"):
                network, objectives, facts = fit_rbf(
                    schema, self.data, objectives, recipe, self.start
                )
        else:
            start = initial_layers(recipe.sizes(len(schema.inputs), len(schema.outputs)), recipe)
            layers, descent = fit_mlp(start, *scaled(schema, self.data), objectives, recipe)
            network, facts = Network(layers, schema), asdict(descent)
        facts = record(objectives) | {"seed": int(recipe.seed), "outcome": "trained"} | facts
        network = replace(network, schema=replace(schema, training=facts))
        for objective in objectives:
            network = objective.finish(network, self.data)
        return network


def choose_recipe(kind: str, objectives: Sequence[Objective], given: dict[str, Any]) -> Recipe:
    """The user's options that are not None, then the objectives' defaults, then these."""
    given = {name: value for name, value in given.items() if value is not None}
    for other, names in _ONLY_FOR.items():
        if other != kind and (stray := [name for name in names if name in given]):
            raise InputError(f"{stray[0]} applies to {other} networks, not to {kind}")
    defaults: dict[str, Any] = {"steps": 300} if kind == "rbf" else {}
    # Under faults, the safest way to be right on most rows is to ignore a rare class.
    defaults["balanced"] = any(objective.name != "plain" for objective in objectives)
    # The objective that defines the error has the last word.
    for objective in sorted(objectives, key=lambda objective: objective.overrides("error")):
        defaults |= objective.recipe
    chosen = replace(Recipe(kind=kind), **defaults | given)
    caps = [each.greatest_rate(chosen) for each in objectives if "learning_rate" not in given]
    return replace(chosen, learning_rate=min([chosen.learning_rate, *caps]))


def _count_centres(recipe: Recipe, data: Dataset, *, given: bool) -> Recipe:
    """`recipe`, with as many nodes as the user's centres, or as the data can place."""
    count, features = recipe.hidden[0], data.x.shape[1]
    if not isinstance(recipe.centres, str):
        centres = as_rows(recipe.centres, features, "centres")
        if given and len(centres) != count:
            raise InputError(f"hidden is {count}, but {len(centres)} centres were given")
        return replace(recipe, centres=centres, hidden=(len(centres),))
    if recipe.centres == "kmeans" and count > len(data):
        if given:
            raise InputError(f"k-means cannot place {count} centres among {len(data)} samples")
        return replace(recipe, hidden=(len(data),))
    return recipe


def _keep_units(schema: Schema, recipe: Recipe) -> Schema:
    """`schema`, without the scalings that would change what an RBF's options mean."""
    inputs, outputs = schema.inputs, schema.outputs
    if recipe.width is not None:  # a width in the data's units needs one scale for all features
        inputs = Scaling(inputs.offset, np.full(len(inputs), inputs.scale.max()))
    if not recipe.constant:  # an offset would be a constant term
        outputs = Scaling(np.zeros(len(outputs)), outputs.scale)
    return replace(schema, inputs=inputs, outputs=outputs)
