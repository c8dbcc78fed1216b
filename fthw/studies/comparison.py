"""Objectives side by side: the same size, word length and faults, over several seeds and splits."""

import inspect
import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import fields
from typing import Any

import numpy as np

from ..core.arrays import Reals, as_reals
from ..core.dataset import Dataset
from ..core.errors import InputError, require_choice, require_integer
from ..core.keywords import unknown_keyword
from ..core.progress import log, progress
from ..core.scores import scores_of
from ..design.design import Design
from ..design.protection import Protection
from ..design.trained_lanes import options_for, warn_of_mismatch
from ..quantization.quantizer import quantize_quietly
from ..training.catalogue import Objectives, every_objective
from ..training.lane_faults import LaneFaults
from ..training.preparation import as_dataset
from ..training.trainer import Training, train
from .certificates import certify
from .comparison_results import Comparison, Entry
from .fault_models import FaultModel, LaneBits, as_fault_model
from .sweeps import MAX_TRIALS, sweep

USUAL_OBJECTIVES = {
    "mlp": (
        "plain",
        "weight-decay",
        "weight-noise",
        "node-faults",
        "single-node",
        "certified",
        "lane-faults",
    ),
    "rbf": ("plain", "weight-decay", "weight-noise", "likelihood", "single-node", "multi-node"),
}
USUAL_FAULTS = {
    "dead-nodes": (0.02, 0.05, 0.1, 0.2, 0.4),
    "weight-noise": (0.003, 0.01, 0.03, 0.1, 0.3),
    "stuck-bits": (1, 4, 16, 64),
    "lane-bits": (1, 2, 4),
}
USUAL_HIDDEN = 64


_HARDWARE = [field.name for field in fields(Design)[1:]]

Faults = Mapping[Any, Any] | Sequence[Any]


def compare(
    data: Dataset | tuple[Any, Any],
    objectives: Sequence[Objectives] | str | None = None,
    *,
    seeds: int = 3,
    seed: int = 0,
    test: float = 0.3,
    bits: int = 8,
    faults: Faults | None = None,
    trials: int = 100,
    neurons: int = 1,
    **options: Any,
) -> Comparison:
    """Train each objective (or `"all"`) on `seeds` seeds from `seed` on, quantize, and sweep.

    Each seed draws its own split. `faults` maps `sweep`'s models, or your own, to their levels; or
    lists them, for their usual levels. `options` go to `train` or to `Design`. All objectives get
    the same hardware: by default, the one that any `lane-faults` among them was trained for.
    """
    own, trains = (inspect.signature(each).parameters.keys() for each in (compare, train))
    known = sorted({*own, *trains, *_HARDWARE} - {"options", "objective"})
    for name in options.keys() - known:
        raise unknown_keyword("compare", name, known)
    hardware = {name: options.pop(name) for name in _HARDWARE if name in options}
    Protection.parse(str(hardware.get("protection", "none")))
    data = as_dataset(data)
    seeds, bits = require_integer("seeds", seeds, 1), require_integer("bits", bits, 2, 16)
    seed = first_seed = require_integer("seed", seed, 0, 2**62)
    require_integer("trials", trials, 20, MAX_TRIALS)
    options = {name: value for name, value in options.items() if value is not None}
    require_choice("kind", kind := options.get("kind", "mlp"), USUAL_OBJECTIVES)
    options = ({"hidden": USUAL_HIDDEN} if kind == "mlp" else {"bits": bits}) | options
    plans = _plans(data.split(test, seed)[0], objectives, options, hardware.get("lanes"))
    chosen = [each for plan in plans.values() for each in plan.objectives]
    trained = [each.lanes for each in chosen if isinstance(each, LaneFaults)]
    hardware = options_for(math.lcm(*trained) if trained else None, hardware)
    require_integer("neurons", neurons, 0, sum(next(iter(plans.values())).recipe.hidden))
    usual = [x for x in USUAL_FAULTS if x != LaneBits.name or hardware.get("arch") != "unrolled"]
    models, levels = _fault_models(faults or usual)

    if seeds > 1 and (data.lags or data.times is not None):
        log.warning("Rows in time order hold out their end, so every seed has the same split.")

    def measure(objective: Any, kept: Dataset, held_out: Dataset, seed: int) -> tuple[Any, ...]:
        start = time.perf_counter()
        network = Training.check(kept, objective, seed=seed, **options).carry_out()
        seconds = time.perf_counter() - start
        quantized, schema = quantize_quietly(network, kept.x, bits), network.schema
        design, samples = Design(quantized, **hardware), (held_out.x, held_out.y)
        if seed == first_seed:
            warn_of_mismatch(design)
        clean = scores_of(quantized, *samples)
        sweeps = [
            sweep(design, *samples, model=models[name], levels=each, trials=trials, seed=seed)
            for name, each in levels.items()
        ]
        scores = [clean.value, *(each.score.mean for each in sweeps)]
        if uneven := bool(clean.recall) and not schema.multi_label:
            recalls = [[*clean.recall.values()]]
            recalls += [[recall.mean for recall in each.recall.values()] for each in sweeps]
            scores = [np.mean(each, axis=0) for each in recalls]
        errors = [1 - score if schema.classifies else score for score in scores]
        proofs = [certify(quantized, *samples, neurons=neurons)]
        if design.protection.outputs:
            proofs.append(certify(quantized, *samples, lanes=design.schedule.lanes))
        shares = [proof.balanced_share if uneven else proof.share for proof in proofs]
        return network, seconds, shares, *errors

    import torch  # noqa: F401  (here, so that loading it is not timed as the first objective's work)

    runs, sizes = {name: [] for name in plans}, []
    with progress("comparing", total=len(plans) * seeds, unit="network") as bar:
        for each in range(seed, seed + seeds):
            kept, held_out = data.split(test, each)
            sizes.append(len(held_out))
            for name, plan in plans.items():
                bar.set_postfix_str(name, refresh=False)
                runs[name].append(measure(plan.objectives, kept, held_out, each))
                bar.update()
    entries = []
    for name, rows in runs.items():
        networks, *figures = zip(*rows, strict=True)
        seconds, shares, clean, *errors = map(np.array, figures)
        by_model = dict(zip(levels, errors, strict=True))
        entries.append(Entry(name, networks, seconds, clean, by_model, *shares.T))
    samples = round(sum(sizes) / seeds)
    return Comparison(tuple(entries), models, levels, neurons, bits, samples, hardware)


def _plans(
    data: Dataset, objectives: Any, options: dict[str, Any], lanes: int | None
) -> dict[str, Training]:
    """Every run, checked before any starts. Of objectives not asked for by name, unfit ones go."""
    kind = Training.check(data, "plain", **options).recipe.kind
    listed = [objectives] if isinstance(objectives, str) else list(objectives or [])
    by_name = bool(listed) and listed != ["all"]
    if not by_name:
        listed = every_objective(kind) if listed else USUAL_OBJECTIVES[kind]
        listed = [f"{x}:lanes={lanes}" if lanes and x == LaneFaults.name else x for x in listed]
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


def _fault_models(faults: Faults) -> tuple[dict[str, FaultModel], dict[str, Reals]]:
    """By name, the models and their levels."""
    listed = [faults] if isinstance(faults, str | FaultModel | type) else faults
    pairs = listed.items() if isinstance(listed, Mapping) else [(each, None) for each in listed]
    models, levels = {}, {}
    for given, asked in pairs:
        model = as_fault_model(given)
        name = f"{model} #{len(models) + 1}" if str(model) in models else str(model)
        asked = USUAL_FAULTS.get(name, model.levels) if asked is None else asked
        models[name], levels[name] = model, np.unique(as_reals(asked, f"{name}'s levels"))
        if not len(levels[name]) or levels[name][0] <= 0:
            raise InputError(f"{name} needs levels above 0; no faults are always measured")
        model.check(levels[name][-1])
    return models, levels
