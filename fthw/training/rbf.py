"""Fitting an RBF network: choose the nodes, then solve for the output weights."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import reduce
from typing import Any, cast

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ..core.arrays import Reals
from ..core.balance import is_uneven, repeated_evenly, row_classes
from ..core.dataset import Dataset
from ..core.network import Dense, Network, Radial, squared_distances
from ..core.progress import progress
from ..core.schema import Schema
from ..quantization.quantizer import quantize_quietly
from .basis import NodeRater, grid, kmeans, regression
from .closed_forms import NoisyLikelihood, Regression
from .devices import working_on
from .lane_faults import LaneFaults
from .objective import Moments, Objective
from .objectives import Likelihood, WeightNoise
from .preparation import scaled
from .radial_descent import descend_from
from .recipe import Recipe

VARIANCES = np.geomspace(1e-7, 3e-2, 12).tolist()  # the values of S_β that are tried
_FEWEST_SPLIT = 40
_SAMPLED_ROWS = 2000  # nodes and S_β are chosen on this many rows, or on 8 a node


def fit_rbf(
    schema: Schema,
    data: Dataset,
    objectives: Sequence[Objective],
    recipe: Recipe,
    start: Network | None = None,
) -> tuple[Network, Sequence[Objective], dict[str, Any]]:
    """The network, its objectives with any S_β that was found, and facts about the fit.

    The nodes are those of `start`, if there is one.
    """
    inputs, truth = scaled(schema, data)
    inputs = start.scaled_inputs(data.x) if start else inputs
    if schema.classifies and recipe.balanced and is_uneven(classes := row_classes(truth)):
        # As many rows of each class as the commonest has, within a bound on the memory.
        sizes = np.bincount(classes)
        rows = repeated_evenly(classes, min(sizes.max() * len(sizes), 4 * len(truth)))
        data, inputs, truth = data.take(rows), inputs[rows], truth[rows]
    targets = _targets(schema, truth)
    nodes, by_descent = recipe.hidden[0], any(isinstance(x, LaneFaults) for x in objectives)
    rows = np.random.default_rng(recipe.seed).permutation(len(data))
    rows = rows[: max(_SAMPLED_ROWS, 8 * nodes)]
    with working_on(recipe.device, (inputs.size + len(inputs) * nodes) * nodes) as device:
        x, y = torch.as_tensor(inputs, device=device), torch.as_tensor(targets, device=device)
        if start:
            radial, facts = cast(Radial, start.layers[0]), {}
        else:
            # Until S_β is known, noise of about the format's size stands in for it.
            moments = _moments(_with_variance(objectives, 4.0**-recipe.bits), nodes)
            rater = NodeRater(x[rows], y[rows], moments, recipe)
            radial, facts = _nodes(x, rater, schema, learn=recipe.learn and not by_descent)
        distances = squared_distances(x, x.new_tensor(radial.weights)).clamp_min(0)
        fit = regression(distances, x.new_tensor(radial.width), y, constant=recipe.constant)

        def solve(chosen: Sequence[Objective], fit: Regression) -> Network:
            theta = _output_weights(fit, chosen, schema).cpu().numpy()
            layers = [radial, Dense(theta[:nodes].T, theta[-1] if recipe.constant else None)]
            return Network(layers, schema, input_limits=start and start.input_limits)

        judged, tried = rows, fit
        if start and len(rows) >= _FEWEST_SPLIT:  # a node on every row can fit any noise
            judged, rest = np.split(rows, [len(rows) // 4])
            tried = replace(fit, phi=fit.phi[rest], y=fit.y[rest])

        def quantized_error(chosen: Sequence[Objective]) -> float:
            quantized = quantize_quietly(solve(chosen, tried), data.x[rows], recipe.bits)
            outputs = schema.outputs.apply(quantized.forward(data.x[judged]))
            return float(np.mean((outputs - targets[judged]) ** 2))

        if any(map(_lacks_variance, objectives)):
            trials = [_with_variance(objectives, variance) for variance in VARIANCES]
            objectives = min(progress("finding S_β", trials), key=quantized_error)
        network = solve(objectives, fit)
    if by_descent:
        layers, descent = descend_from(network.layers, inputs, truth, objectives, recipe)
        network, facts = replace(network, layers=layers), asdict(descent)
    return network, objectives, facts


def _targets(schema: Schema, truth: NDArray[Any]) -> Reals:
    """Classes that compete are fitted to 0 and 1, and outputs judged by their sign to ±1."""
    if not schema.classifies:
        return truth
    flags = schema.members(truth)[:, -len(schema.outputs) :].astype(np.float64)
    return 2 * flags - 1 if schema.multi_label or len(schema.outputs) == 1 else flags


def _nodes(
    x: Tensor, rater: NodeRater, schema: Schema, *, learn: bool
) -> tuple[Radial, dict[str, Any]]:
    recipe = rater.recipe
    if not isinstance(recipe.centres, str):
        centres = x.new_tensor(schema.inputs.apply(recipe.centres))
    elif recipe.centres == "grid":
        centres = grid(x, recipe.hidden[0])
    else:
        centres = kmeans(rater.x, recipe.hidden[0], int(recipe.seed))
    if recipe.width is None:
        width = rater.best_width(centres)
    else:
        width = x.new_tensor(recipe.width / schema.inputs.scale[0] ** 2)
    facts = {}
    if learn:
        centres, width, descent = rater.learn(centres, width)
        facts = asdict(descent)
    return Radial(centres.detach().cpu().numpy(), float(width)), facts


def _output_weights(fit: Regression, objectives: Sequence[Objective], schema: Schema) -> Tensor:
    theta = fit.solve(_moments(objectives, fit.nodes))
    for objective in objectives:
        if isinstance(objective, Likelihood):
            if objective.output_noise is None:
                s_e = fit.residual(theta).clamp_min(1e-12)
            else:
                s_e = theta.new_tensor(objective.output_noise / schema.outputs.scale**2)
            theta = NoisyLikelihood(fit, objective.variance, s_e).minimise(theta)
    return theta


def _moments(objectives: Sequence[Objective], nodes: int) -> Moments:
    return reduce(Moments.also, (objective.moments(nodes) for objective in objectives))


def _lacks_variance(objective: Objective) -> bool:
    return isinstance(objective, WeightNoise | Likelihood) and objective.variance is None


def _with_variance(objectives: Sequence[Objective], variance: float) -> list[Objective]:
    return [replace(x, variance=variance) if _lacks_variance(x) else x for x in objectives]
