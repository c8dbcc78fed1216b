"""`finetune`: checks everything first, and only then loads torch."""

from dataclasses import replace
from typing import Any

from ..core.balance import is_uneven, repeated_evenly, row_classes
from ..core.errors import InputError, require_integer
from ..core.quantized import QuantizedNetwork
from ..core.schema import Schema
from ..design.unrolling import signed_digits
from .catalogue import OBJECTIVES, Objectives, parse_objectives
from .objective import Objective, record
from .objectives import Plain
from .recipe import Recipe


def finetune(
    network: QuantizedNetwork,
    x: Any,
    y: Any = None,
    *,
    digits: int | None = None,
    objective: Objectives | None = None,
    steps: int = 1000,
    learning_rate: float = 0.01,
    seed: int = 0,
    device: str = "auto",
) -> QuantizedNetwork:
    """Train the weight and bias codes of a quantized network, within the formats that it has.

    An MLP that was trained here goes on with its own objective, if it is given `y`. Any other
    network learns to match its float model, unless `objective` and `y` say otherwise. Classes weigh
    equally, however rare.

    `digits` limits each weight's non-zero signed digits; by default, to the most that any has now.
    """
    if not isinstance(network, QuantizedNetwork):
        raise InputError(f"fine-tuning needs a quantized network, not {network!r}")
    if objective is not None and y is None:
        raise InputError("fine-tuning for an objective needs the targets y")
    network, x, y = network.for_targets(y).for_training(x, y)
    schema, rows = network.schema, network.schema.rows(x)
    truth = None if y is None else schema.truth(y, len(rows))
    if schema.classifies and not schema.task_guessed:
        answers = schema.decide(network.source.forward(rows)) if truth is None else truth
        if is_uneven(classes := row_classes(answers)):
            picked = repeated_evenly(classes, 2 * len(rows))
            rows, truth = rows[picked], None if truth is None else truth[picked]
    dense = [layer for layer in network.layers if not layer.radial]
    if not dense:
        raise InputError("a radial layer alone has nothing to fine-tune")
    if digits is None:
        digits = max(1, *(int(signed_digits(layer.weights).max()) for layer in dense))
    digits = require_integer("digits", digits, 1)

    objectives = [] if truth is None or network.layers[0].radial else _own_objectives(schema)
    if objective is not None:
        objectives = parse_objectives(objective, "mlp")
    if truth is None or not objectives:
        objectives, truth = [Plain()], schema.outputs.apply(network.source.forward(rows))
    elif not schema.classifies:
        truth = schema.outputs.apply(truth)
    options = {"steps": steps, "learning_rate": learning_rate, "seed": seed, "device": device}
    recipe = Recipe(validation=0, **options)
    shape = replace(recipe, hidden=network.sizes[1:-1] or (1,), activation=_activation(network))
    objectives = [each.settle(schema, shape) for each in objectives]

    if objective is not None:
        network = replace(
            network, schema=replace(schema, training=schema.training | record(objectives))
        )

    from .finetuning_problem import fit_codes

    return fit_codes(network, network.encode(rows), truth, objectives, recipe, digits)


def _own_objectives(schema: Schema) -> list[Objective]:
    """Those that the model was trained with; none if it was imported, or one was the user's."""
    settings = schema.training.get("settings", {})
    if not settings.keys() <= OBJECTIVES.keys():
        return []
    return [OBJECTIVES[name](**values) for name, values in settings.items()]


def _activation(network: QuantizedNetwork) -> str:
    return getattr(getattr(network.source.layers[0], "activation", None), "name", "linear")
