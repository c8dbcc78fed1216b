"""Objectives side by side: the same data, size, word length and faults, over several seeds."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..core.arrays import Reals, as_reals
from ..core.dataset import Dataset
from ..core.errors import InputError, require_choice, require_integer
from ..core.network import Network
from ..core.progress import log, progress
from ..core.scores import scores_of
from ..design.design import Design
from ..quantization.quantizer import quantize_quietly
from ..training.catalogue import Objectives, every_objective
from ..training.preparation import as_dataset
from ..training.trainer import Training
from .certificates import certify
from .fault_models import FAULT_MODELS, StuckBits
from .sweeps import MAX_TRIALS, sweep

USUAL_OBJECTIVES = {
    "mlp": ("plain", "weight-decay", "weight-noise", "node-faults", "single-node", "certified"),
    "rbf": ("plain", "weight-decay", "weight-noise", "likelihood", "single-node", "multi-node"),
}
USUAL_FAULTS = {
    "dead-nodes": (0.02, 0.05, 0.1, 0.2, 0.4),
    "weight-noise": (0.003, 0.01, 0.03, 0.1, 0.3),
}
USUAL_HIDDEN = 64


@dataclass(frozen=True, eq=False)
class Entry:
    """One objective's networks and figures; every array has a row per seed.

    An error is the share of wrong classes, or the mean squared error, of the quantized network on
    the held-out rows. Uneven classes weigh equally. `errors` has a column per level of each model.
    """

    objective: str
    networks: tuple[Network, ...]
    seconds: Reals
    clean: Reals
    errors: dict[str, Reals]
    certified: Reals

    @property
    def failed(self) -> int:
        """How many of the runs ended without meeting their objective's own stopping rule."""
        return sum(network.schema.training["outcome"] == "failed" for network in self.networks)


@dataclass(frozen=True, eq=False)
class Comparison:
    """`levels` holds each fault model's levels, and `neurons` the k of `Entry.certified`."""

    entries: tuple[Entry, ...]
    levels: dict[str, Reals]
    neurons: int
    bits: int
    samples: int

    @property
    def classifies(self) -> bool:
        return self.entries[0].networks[0].schema.classifies

    def __getitem__(self, objective: str) -> Entry:
        return {entry.objective: entry for entry in self.entries}[objective]

    def rows(self) -> list[dict[str, Any]]:
        """A row per objective, seed, fault model and level. Level 0 is the fault-free network."""
        return [
            {
                "objective": entry.objective,
                "seed": network.schema.training["seed"],
                "faults": model,
                "level": level,
                "error": error,
            }
            for entry in self.entries
            for model, levels in self.levels.items()
            for network, errors in zip(
                entry.networks, np.c_[entry.clean, entry.errors[model]], strict=True
            )
            for level, error in zip([0.0, *levels.tolist()], errors.tolist(), strict=True)
        ]


def compare(
    data: Dataset | tuple[Any, Any],
    objectives: Sequence[Objectives] | str | None = None,
    *,
    seeds: int = 3,
    seed: int = 0,
    test: float = 0.3,
    bits: int = 8,
    faults: Mapping[str, Any] | None = None,
    trials: int = 100,
    neurons: int = 1,
    **options: Any,
) -> Comparison:
    """Train each objective (or `"all"`) on `seeds` seeds from `seed` on, quantize, and sweep.

    `faults` maps names of `sweep`'s models to their levels. `options` go to `train`.
    """
    kept, held_out = as_dataset(data).split(test=test)
    seeds, bits = require_integer("seeds", seeds, 1), require_integer("bits", bits, 2, 16)
    seed = require_integer("seed", seed, 0, 2**62)
    require_integer("trials", trials, 20, MAX_TRIALS)
    plans = _plans(kept, objectives, bits, options)
    plan = next(iter(plans.values()))
    require_integer("neurons", neurons, 0, sum(plan.recipe.hidden))
    plan.schema.truth(held_out.y, len(held_out))
    levels = {name: _levels(name, each) for name, each in (faults or USUAL_FAULTS).items()}

    def measure(plan: Training, seed: int) -> tuple[Any, ...]:
        start = time.perf_counter()
        network = replace(plan, recipe=replace(plan.recipe, seed=seed)).carry_out()
        seconds = time.perf_counter() - start
        quantized = quantize_quietly(network, kept.x, bits)
        design, samples = Design(quantized), (held_out.x, held_out.y)
        clean = scores_of(quantized, *samples)
        sweeps = [
            sweep(design, *samples, model=name, levels=each, trials=trials, seed=seed)
            for name, each in levels.items()
        ]
        scores = [clean.value, *(each.score.mean for each in sweeps)]
        if clean.recall:  # classes are uneven
            recalls = [[*clean.recall.values()]]
            recalls += [[recall.mean for recall in each.recall.values()] for each in sweeps]
            scores = [np.mean(each, axis=0) for each in recalls]
        errors = [1 - score if plan.schema.classifies else score for score in scores]
        proof = certify(quantized, *samples, neurons=neurons)
        return network, seconds, proof.balanced_share if clean.recall else proof.share, *errors

    import torch  # noqa: F401  (here, so that loading it is not timed as the first objective's work)

    entries = []
    with progress("comparing", total=len(plans) * seeds, unit="network") as bar:
        for name, plan in plans.items():
            bar.set_postfix_str(name, refresh=False)
            runs = []
            for each in range(seed, seed + seeds):
                runs.append(measure(plan, each))
                bar.update()
            networks, *figures = zip(*runs, strict=True)
            seconds, certified, clean, *errors = map(np.array, figures)
            by_model = dict(zip(levels, errors, strict=True))
            entries.append(Entry(name, networks, seconds, clean, by_model, certified))
    return Comparison(tuple(entries), levels, neurons, bits, len(held_out))


def _plans(
    data: Dataset, objectives: Any, bits: int, options: dict[str, Any]
) -> dict[str, Training]:
    """Every run, checked before any starts. Of objectives not asked for by name, unfit ones go."""
    options = {name: value for name, value in options.items() if value is not None}
    kind = options.get("kind", "mlp")
    require_choice("kind", kind, USUAL_OBJECTIVES)
    options = ({"hidden": USUAL_HIDDEN} if kind == "mlp" else {"bits": bits}) | options
    Training.check(data, "plain", **options)
    listed = [objectives] if isinstance(objectives, str) else list(objectives or [])
    by_name = bool(listed) and listed != ["all"]
    if not by_name:
        listed = every_objective(kind) if listed else USUAL_OBJECTIVES[kind]
    plans = {}
    for objective in listed:
        try:
            plan = Training.check(data, objective, **options)
        except InputError as error:
            if by_name:
                raise
            log.info("Left out: %s.", error)
        else:
            spelled = "+".join(map(str, plan.objectives))
            name = objective if isinstance(objective, str) else spelled
            if name in plans and isinstance(objective, str):
                raise InputError(f"the objective {name} is named twice")
            plans[f"{name} #{len(plans) + 1}" if name in plans else name] = plan
    return plans


def _levels(model: str, given: Any) -> Reals:
    require_choice("the fault model", model, FAULT_MODELS)
    levels = np.unique(as_reals(given, f"{model}'s levels"))
    if not len(levels) or levels[0] <= 0:
        raise InputError(f"{model} needs levels above 0; the fault-free network is always measured")
    if model != StuckBits.name and levels[-1] > 1:  # the others are rates or variances
        raise InputError(f"{model}'s levels must be from 0 to 1, not {levels[-1]:g}")
    return levels
