"""Proofs that samples keep their answer under any faulty hidden neurons, output weights or lane."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.arrays import Codes, Reals
from ..core.balance import balanced_mean
from ..core.errors import InputError, require_integer
from ..core.progress import progress
from ..core.quantized import QuantizedNetwork
from ..core.results import Cells, Result
from ..core.schema import Label
from ..core.scores import NO_BETTER_THAN_CONSTANT, means_by_class
from ..design.design import MAX_LANES
from ..design.faults import Fault, FaultKind
from ..design.judge import Judge
from .bounds import NOBODY, Box, Leads, lane_neurons, last_inputs, output_boxes

NOT_COVERED = "inputs, output neurons, shared lanes, activation tables or control"
_NOT_COVERED_BY_LANES = "inputs, output neurons, activation tables, the voter or control"
_MOST_ROWS = 9
_TERMS_PER_BLOCK = 1 << 16  # samples are taken in blocks that stay in the processor's cache


@dataclass(frozen=True, eq=False)
class Certificate(Result):
    """What holds under any `neurons` faulty hidden neurons and `weights` faulty output weights.

    A faulty neuron may take any code, so faults in its own weights and bias are covered. Output
    biases count as output weights. `spare` says how far each sample is from losing its proof, in
    codes, as [1 + neurons, samples] for 0, 1, ... faulty neurons; `moves` is for a regression.

    With `lanes`, any one of that many lanes is faulty as well, in a design that votes on `outputs`.
    """

    judge: Judge
    neurons: int
    weights: int
    spare: Reals
    moves: Codes | None
    lanes: int | None = None

    @property
    def proven(self) -> NDArray[np.bool_]:
        """Per sample: the class is right, or every output stays within the tolerance."""
        return self.spare[-1] >= 0

    @property
    def share(self) -> float:
        """The share of the samples that are proven."""
        return float(self.proven.mean())

    @property
    def balanced_share(self) -> float:
        """`share` with every class weighing the same, so that a rare one counts."""
        return float(balanced_mean(self.proven, self.judge.true_classes))

    @property
    def class_shares(self) -> dict[Label, float]:
        """`share` among the samples of each class, or with each label."""
        return means_by_class(self.judge.network.schema, self.proven, self.judge.answers)

    @property
    def constant(self) -> bool:
        """Whether the network does no better than a constant, which any fault leaves as it is."""
        judge, network = self.judge, self.judge.network
        if judge.scores_without_faults:
            return judge.scores_without_faults.constant
        answers = judge.answers if network.schema.classifies else judge.clean
        return len(judge) > 1 and bool((answers == answers[0]).all())

    @property
    def shares(self) -> Reals:
        """`share` for 0, 1, ..., `neurons` faulty neurons."""
        return (self.spare >= 0).mean(axis=1)

    @property
    def bound(self) -> Reals | None:
        """How far a regression's outputs can move, in target units, as [samples, outputs]."""
        return None if self.moves is None else np.abs(self.judge.units) * self.moves.astype(float)

    @property
    def exact(self) -> bool:
        """Whether `attack` breaks each unproven sample. If not, some of those may be safe."""
        network = self.judge.network
        finish = network.layers[-1].activation
        if finish is not None and (network.schema.classifies or finish.turns):
            return False
        return len(network.layers) == 2 or not (self.neurons or self.lanes)

    @property
    def faults(self) -> str:
        """What it holds under, in words."""
        parts = [f"one faulty lane of {self.lanes}"] * bool(self.lanes)
        parts += [_count(self.neurons, "faulty hidden neuron")] * bool(self.neurons or not parts)
        parts += [_count(self.weights, "faulty output weight")] * bool(self.weights)
        return f"any {' and '.join(parts)}"

    @property
    def not_covered(self) -> str:
        return _NOT_COVERED_BY_LANES if self.lanes else NOT_COVERED

    def attack(self, sample: int) -> list[Fault]:
        """The worst faults for one sample, in the last hidden layer and the output weights."""
        at = require_integer("sample", sample, 0, len(self.judge) - 1)
        judge, network = self.judge.take(slice(at, at + 1)), self.judge.network
        layer, inputs = network.layers[-1], network.trace(judge.codes)[-2]
        number, budget = len(network.layers) - 1, (self.neurons, self.weights)
        lanes = lane_neurons(network, self.lanes)
        boxes = [Box(inputs, inputs).freed(layer.input_word, lane) for lane in lanes]
        weakest = [_weakest_lead(judge, box, *budget) for box in boxes]
        worst = np.argmin([spare for spare, _ in weakest])
        lead = weakest[worst][1]
        inputs = lead.least_at(boxes[worst])
        held = [
            Fault(f"L{number - 1}.neuron.{at}", FaultKind.HOLD, code=int(inputs[0, at]))
            for at in range(layer.inputs)[lanes[worst]]
        ]
        return held + lead.attack(number, inputs, *budget)

    def headline(self) -> str:
        return (
            f"{self.share:.2%} of {len(self.judge):,} samples are proven under {self.faults} "
            f"({'exact' if self.exact else 'a lower bound'})."
            + f" {NO_BETTER_THAN_CONSTANT}"
            * self.constant
        )

    def cells(self) -> Cells:
        counts = np.unique(np.linspace(0, self.neurons, _MOST_ROWS).round().astype(int))
        heads = ["more " * bool(self.lanes) + "faulty neurons", "proven"]
        return heads, [(n, f"{self.shares[n]:.2%}") for n in counts]


def certify(
    network: QuantizedNetwork,
    x: Any,
    y: Any = None,
    *,
    neurons: int | None = None,
    weights: int = 0,
    lanes: int | None = None,
    tolerance: Any = None,
    task: str | None = None,
) -> Certificate:
    """Prove, on the integers, which samples survive any such faults at once.

    A classifier's sample survives if its class is `y`, or with no `y` the fault-free one. A
    regression's survives if no output moves by more than `tolerance`, as in a campaign.

    `lanes` is the number of lanes of a design with the protection `outputs`, of which any one may
    give any values. `neurons` is 1 by default, or with `lanes` 0.
    """
    if not isinstance(network, QuantizedNetwork):
        raise InputError("a certificate is about the integer network; quantize this model first")
    if len(network.layers) < 2:
        raise InputError("this network has no hidden neurons to certify")
    last = network.layers[-1]
    stored = last.weights.size + (0 if last.bias is None else last.neurons)
    if lanes is not None:
        lanes = require_integer("lanes", lanes, 3, MAX_LANES)
        if weights:
            raise InputError(
                "a faulty lane and output weight can spoil two of an output's three "
                "copies; certify lanes or weights, not both"
            )
    neurons = int(lanes is None) if neurons is None else neurons
    neurons = require_integer("neurons", neurons, 0, sum(network.sizes[1:-1]))
    # One answer depends on two output neurons at most, so more faulty weights add nothing.
    weights = require_integer("weights", weights, 0, min(stored, 2 * (last.inputs + 1)))
    judge = Judge.of(network, x, y, tolerance, task)
    terms = max(layer.weights.size for layer in network.layers[1:])
    if weights:  # the knapsack holds a table of budgets, and takes the terms one at a time
        terms = max(terms // 8, (neurons + 1) * (weights + 1) * last.neurons)
    size = max(_TERMS_PER_BLOCK // terms, 1)
    parts = []
    with progress("certifying", total=len(judge), unit="sample") as bar:
        for at in range(0, len(judge), size):
            block = judge.take(slice(at, at + size))
            cases = last_inputs(network, block.codes, neurons, lanes)
            spare, moves = zip(*(_prove(block, x, neurons, weights) for x in cases), strict=True)
            parts.append(
                (np.min(spare, axis=0), None if moves[0] is None else np.max(moves, axis=0))
            )
            bar.update(len(block))
    spare, moves = zip(*parts, strict=True)
    moves = None if network.schema.classifies else np.concatenate(moves)
    return Certificate(judge, neurons, weights, np.concatenate(spare, axis=1), moves, lanes)


def _prove(
    judge: Judge, boxes: list[Box], neurons: int, weights: int
) -> tuple[Reals, Codes | None]:
    """`Certificate.spare` and `moves` for these samples, whose last inputs lie in `boxes`."""
    network, layer = judge.network, judge.network.layers[-1]
    if network.schema.classifies and layer.activation is None:
        leads, needed = _contests(judge)
        return (leads.least(boxes, neurons, weights) - needed).min(axis=2).astype(float), None
    low, high = np.stack(output_boxes(layer, boxes, neurons, weights), axis=1)
    if not network.schema.classifies:
        moves = np.maximum(judge.clean - low, high - judge.clean)
        return (judge.slack - moves).min(axis=2), moves[-1]
    # After an activation the outputs can only be bounded one by one.
    leads, needed = _contests(judge)
    low, high = (np.pad(ends, [(0, 0), (0, 0), (0, 1)]) for ends in (low, high))  # NOBODY's 0
    rows = np.arange(len(judge))[:, None]
    least = low[:, rows, leads.plus] - high[:, rows, leads.minus]
    return (least - needed).min(axis=2).astype(float), None


def _weakest_lead(judge: Judge, box: Box, neurons: int, weights: int) -> tuple[float, Leads]:
    """For one sample, the lead that faults bring nearest to failing, and what it has to spare."""
    layer = judge.network.layers[-1]
    if judge.network.schema.classifies:
        leads, needed = _contests(judge)
        spare = leads.least([box], neurons, weights)[-1] - needed
        worst = spare.argmin()
        plus, minus = (rows[0, worst] for rows in np.broadcast_arrays(leads.plus, leads.minus))
    else:
        low, high = output_boxes(layer, [box], neurons, weights)[-1]
        spare = judge.slack - np.concatenate([judge.clean - low, high - judge.clean])
        upward, output = np.unravel_index(spare.argmin(), spare.shape)
        table = layer.finish.table
        falling = table is not None and table[0] > table[-1]
        plus, minus = (NOBODY, output) if upward != falling else (output, NOBODY)
    return spare.min(), Leads(layer, np.array([[plus]]), np.array([[minus]]))


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def _contests(judge: Judge) -> tuple[Leads, Codes]:
    """Each sample's lead over each rival class, and the lead that it needs to win."""
    schema, layer = judge.network.schema, judge.network.layers[-1]
    if schema.multi_label:  # each label is a contest with 0, which wins a tie
        on, own = judge.answers, np.arange(layer.neurons)
        return Leads(layer, np.where(on, own, NOBODY), np.where(on, NOBODY, own)), on
    winner = judge.answers[:, None]
    others = np.arange(len(schema.classes) - 1)
    rivals = others + (others >= winner)
    # A lone output is the second class's, against a first that is always 0. Ties go to the first.
    row = np.array([NOBODY, 0]) if layer.neurons == 1 else np.arange(layer.neurons)
    return Leads(layer, row[winner], row[rivals]), (rivals < winner).astype(np.int64)
