"""How a network degrades as random faults grow more likely."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from ..campaigns.words.fast.reruns import Reruns
from ..core.arrays import Codes, Reals, as_reals
from ..core.balance import in_proportion, is_uneven
from ..core.errors import InputError, require_integer
from ..core.numbers import percent, score
from ..core.progress import progress
from ..core.quantized import QuantizedNetwork
from ..core.results import Cells, Result
from ..core.schema import Label
from ..core.threads import thread_pool, usable_cores
from ..design.judge import Judge
from ..hdl.exporting import Source, as_design
from .fault_models import FaultModel, as_fault_model

TRIAL_SAMPLES = 256  # parts differ more than samples do, so more trials beat longer ones
TRIALS = 400
MAX_TRIALS = 1_000_000
_REPLICATES = 2000
_PILOT_TRIALS = 1000
_TRIALS_PER_TASK = 100
_MOST_THREADS = 4  # more would only queue for the interpreter


class Estimate(NamedTuple):
    """Per level, a mean over faulty parts and samples, and its confidence interval."""

    mean: Reals
    low: Reals
    high: Reals


@dataclass(frozen=True, eq=False)
class Sweep(Result):
    """`failure` is the chance that a decision differs from the fault-free one, as in a campaign.

    `score` is the accuracy or mean squared error that `metric` names; NaN with no labels.
    Where classes are uneven or multi-label, `recall` has each one's share that is found.
    """

    model: FaultModel
    levels: Reals
    failure: Estimate
    score: Estimate
    recall: dict[Label, Estimate]
    clean_score: float
    metric: str
    samples: int
    trials: int
    seed: int
    confidence: float

    def columns(self) -> dict[str, Reals]:
        """A table with a row per level."""
        table = {"level": self.levels}
        recalls = [(f"recall_{label}", each) for label, each in self.recall.items()]
        for name, estimate in (("failure", self.failure), (self.metric, self.score), *recalls):
            if not np.isnan(estimate.mean).any():
                table |= dict(zip((name, f"{name}_low", f"{name}_high"), estimate, strict=True))
        return table

    def headline(self) -> str:
        ends = (self.levels.argmin(), self.levels.argmax())
        harm = [f"{percent(self.failure.mean[at])} at {self.levels[at]:g}" for at in ends]
        return (
            f"{self.model.title}, over {self.trials:,} parts a level and {self.samples:,} samples. "
            f"Failed samples by {self.model.level_name}: {', '.join(dict.fromkeys(harm))}."
        )

    def cells(self) -> Cells:
        headers, rows = [self.model.level_name], [[f"{level:g}"] for level in self.levels]
        estimates = {"failed samples": self.failure, self.metric: self.score}
        estimates |= {f"recall of {label}": each for label, each in self.recall.items()}
        for name, estimate in estimates.items():
            if np.isnan(estimate.mean).any():
                continue
            headers += [name, "interval"]
            for row, *values in zip(rows, *estimate, strict=True):
                mean, low, high = (
                    percent(value) if estimate is self.failure else score(value, self.metric)
                    for value in values
                )
                row += [mean, f"{low} to {high}"]
        return headers, rows


def sweep(
    design: Source | QuantizedNetwork,
    x: Any,
    y: Any = None,
    *,
    model: str | FaultModel = "stuck-bits",
    levels: Any = None,
    trials: int = TRIALS,
    seed: int = 0,
    confidence: float = 0.95,
    tolerance: Any = None,
    task: str | None = None,
) -> Sweep:
    """Draw `trials` faulty parts at each level of a fault model, and estimate their mean harm.

    A level's result depends on the seed, and not on which other levels are asked for.
    """
    design = as_design(design)
    model = as_fault_model(model)
    trials, seed = (
        require_integer("trials", trials, 20, MAX_TRIALS),
        require_integer("seed", seed, 0),
    )
    if not 0.5 <= confidence <= 0.99:
        raise InputError(f"confidence must be from 0.5 to 0.99, not {confidence}")
    faults = model.on(design)
    levels = as_reals(faults.default_levels() if levels is None else levels, "levels").ravel()
    if not len(levels):
        raise InputError("a sweep needs at least one level")
    for level in levels:
        faults.check(level)
    judge = Judge.of(design.network, x, y, tolerance, task)
    schema, firsts = judge.network.schema, range(0, trials, _TRIALS_PER_TASK)
    runs = _Trials(faults, judge, seed)
    extremes, rows = runs.extremes(), np.zeros((len(levels), 3, 1 + len(runs.clean_scores)))
    with (
        progress(model.name, total=trials * np.count_nonzero(levels), unit="trial") as bar,
        thread_pool(min(usable_cores(), _MOST_THREADS)) as pool,
    ):
        tasks = {
            at: [pool.submit(runs, level, first, trials) for first in firsts]
            for at, level in enumerate(levels.tolist())
            if level
        }
        for at, started in tasks.items():
            for each in started:
                bar.update(len(each.result()))
            outcomes = np.concatenate([each.result() for each in started])
            ends = _interval(outcomes, extremes, confidence, seed)
            rows[at] = faults.chance(levels[at]) * ends
    failure, *gains = rows.T
    scores, *recalls = (
        Estimate(*np.clip(clean + gain, 0, 1 if schema.classifies else None))
        for clean, gain in zip(runs.clean_scores, gains, strict=True)
    )
    return Sweep(
        model=model,
        levels=levels,
        failure=Estimate(*failure),
        score=scores,
        recall={schema.classes[at]: each for at, each in zip(runs.classes, recalls, strict=True)},
        clean_score=judge.clean_score,
        metric=schema.metric,
        samples=len(judge),
        trials=trials,
        seed=seed,
        confidence=confidence,
    )


class _Trials:
    """Draws faulty parts, and runs each on its own random window of the shuffled samples."""

    def __init__(self, faults: FaultModel, judge: Judge, seed: int) -> None:
        self._faults, self._window = faults, np.arange(min(len(judge), TRIAL_SAMPLES))
        judge = judge.take(np.random.default_rng(seed).permutation(len(judge)))
        schema = judge.network.schema
        uneven = judge.truth is not None and (schema.multi_label or is_uneven(judge.true_classes))
        if uneven:  # every window then has its share of a rare class
            judge = judge.take(in_proportion(judge.true_classes))
        self._reruns = Reruns(faults.design, judge.codes, len(self._window))
        self._judge = replace(judge, codes=judge.codes[:, :0])  # judging never reads the inputs
        self._seed, self._whole, self._decisions = seed, judge, schema.decide(judge.clean)
        members = schema.members(judge.answers).T if uneven else np.zeros((0, len(judge)))
        self.classes = np.flatnonzero(members.any(axis=1)).tolist()
        self._scores = self._scored(judge, judge.clean)
        # A score is a weighted mean over the samples: of them all, then of each class.
        members = np.vstack([np.ones(len(judge)), members[self.classes]])
        self._weights = members / members.mean(axis=1, keepdims=True)
        self.clean_scores = (self._weights * self._scores).mean(axis=1)
        self.clean_scores[0] = judge.clean_score

    def _scored(self, judge: Judge, outputs: Codes) -> Reals:
        """The samples' scores. If multi-label, then also whether each label is found."""
        found = [outputs[..., at] > 0 for at in self.classes if judge.network.schema.multi_label]
        return np.array([judge.scores(outputs), *found], np.float64)

    def extremes(self) -> Reals:
        """The least and the most that a part which no trial met could do, per column.

        Accuracy can fall to 0. A squared error has no useful bound, so the worst of many single
        faults in the unprotected design stands in for one.
        """
        model, judge = self._faults, self._whole
        ends = np.zeros((2, 1 + len(self.clean_scores)))
        ends[1, 0] = 1
        if judge.truth is not None and judge.network.schema.classifies:
            ends[0, 1:] = -self.clean_scores
        elif judge.truth is not None and (level := model.single_fault_level):
            bare = _Trials(
                model.on(replace(self._faults.design, protection="none")), judge, self._seed
            )
            firsts = range(0, _PILOT_TRIALS, _TRIALS_PER_TASK)
            ends[1, 1] = max(bare(level, first, _PILOT_TRIALS)[:, 2].max() for first in firsts)
        return ends

    def random(self, level: float, trial: int) -> np.random.Generator:
        """Each task has its own stream, so that results do not depend on the number of cores."""
        return np.random.default_rng([self._seed, trial, *level.as_integer_ratio()])

    def __call__(self, level: float, first: int, trials: int) -> Reals:
        """Per part of one task: its weight, share of failed samples, and change in each score."""
        random, count = self.random(level, first), min(_TRIALS_PER_TASK, trials - first)
        batches = np.array_split(range(count), -(-count // self._reruns.batch))
        return np.concatenate([self._run(level, len(batch), random) for batch in batches])

    def _run(self, level: float, count: int, random: np.random.Generator) -> Reals:
        samples = len(self._judge)
        rows = (random.integers(samples, size=(count, 1)) + self._window) % samples
        draw, schema = self._faults.draw(level, count, random), self._judge.network.schema
        outputs = self._reruns.outputs(draw.parts, rows[:, 0])
        # A classifier's score moves only where its decision does.
        moved = np.ones(rows.shape, np.bool_)
        if schema.classifies:
            moved = schema.differ(schema.decide(outputs), self._decisions[rows])
        (part, _), rows, outputs = moved.nonzero(), rows[moved], outputs[moved]
        judge = self._judge.take(rows)
        gains = self._weights[:, rows] * (self._scored(judge, outputs) - self._scores[:, rows])
        sums = [np.bincount(part, each, count) for each in (judge.failures(outputs), *gains)]
        return np.column_stack([draw.weights, np.transpose(sums) / len(self._window)])


@lru_cache(2)
def _exponentials(seed: int, block: int, trials: int) -> Reals:
    """The bootstrap's weights. Every level can use the same, and drawing them takes time."""
    return np.random.default_rng([seed, block]).standard_exponential((_REPLICATES, trials))


def _interval(outcomes: Reals, extremes: Reals, confidence: float, seed: int) -> Reals:
    """[mean, low, high] for each column after the first, which holds the weights.

    This is the Bayesian bootstrap. It knows only the trials that were drawn, and a rare part may
    do far more harm than any of them. So each end counts one more trial: an extreme one, or else
    the one that pulls hardest its way.
    """
    weights, values = outcomes[:, 0], outcomes[:, 1:]
    mean = weights @ values / weights.sum()
    pulls = weights[:, None] * (values - mean)
    columns = np.column_stack([weights, pulls])
    blocks = np.array_split(columns, -(-len(columns) // 1000))  # bounds the memory
    replicates = sum(_exponentials(seed, at, len(each)) @ each for at, each in enumerate(blocks, 1))
    totals, sums = np.hsplit(np.asarray(replicates), [1])
    extra = _exponentials(seed, 0, 1)
    ends = []
    pulls = np.vstack([pulls, weights.max() * (extremes - mean)])
    weights = np.append(weights, [weights.max()] * 2)
    for side, hardest in ((-1, pulls.argmin(axis=0)), (1, pulls.argmax(axis=0))):
        pull = pulls[hardest, range(len(mean))]
        moved = (sums + extra * pull) / (totals + extra * weights[hardest])
        ends.append(mean + np.quantile(moved, (1 + side * confidence) / 2, axis=0))
    return np.array([mean, *ends])
