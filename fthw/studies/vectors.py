"""A compact test set: the few inputs that expose the most stuck bits at the outputs."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from ..campaigns.words.fast.engine import tally_in_blocks
from ..core.arrays import Codes, Reals
from ..core.errors import InputError, require_integer
from ..core.files import PathLike
from ..core.formats import Rounding
from ..core.progress import progress
from ..core.quantized import QuantizedLayer, QuantizedNetwork
from ..core.results import Cells, Result
from ..design.design import Design
from ..design.faults import FaultList
from ..design.judge import Judge
from ..design.protection import Block
from ..design.sites import SiteKind
from ..hdl.exporting import Source, as_design
from .vector_files import save_vectors

MAX_VECTORS = 4096
_CANDIDATES = 96  # per round
_AIMED = 56  # of those
_AIMING_STEPS = 40
_PROBES = 4096  # candidates are compared on this many of the faults still hidden
_BLOCK_SAMPLES = 1024
_PATIENCE = 3  # rounds in a row that may find nothing


@dataclass(frozen=True, eq=False)
class VectorSet(Result):
    """Input codes, the output codes that a sound part gives, and the faults that they expose.

    `faults` leaves out the `harmless` ones, which no input could show. `exposed_by[f]` is the first
    vector whose outputs fault f changes, or -1. Of the faults that stay hidden, `hidden_changing`
    change an output on the user's samples, and `hidden_failing` fail one.
    """

    codes: Codes
    expected: Codes
    faults: FaultList
    exposed_by: Codes
    harmless: int
    hidden_changing: int
    hidden_failing: int

    def __len__(self) -> int:
        return len(self.codes)

    @property
    def coverages(self) -> Reals:
        """The share of `faults` that the first 1, 2, ... vectors expose."""
        counts = np.bincount(self.exposed_by + 1, minlength=len(self) + 1)[1:]
        return counts.cumsum() / len(self.faults)

    @property
    def coverage(self) -> float:
        return float(self.coverages[-1])

    def save(self, path: PathLike) -> None:
        """Write a CSV file: a row per vector, with its input codes and then its output codes."""
        save_vectors(path, self.codes, self.expected)

    def headline(self) -> str:
        return f"{len(self)} vectors expose {self.coverage:.2%} of {len(self.faults):,} faults."

    def cells(self) -> Cells:
        shares = enumerate(self.coverages, 1)
        return ["vectors", "coverage"], [(count, f"{share:.2%}") for count, share in shares]


def select_vectors(
    design: Source | QuantizedNetwork,
    x: Any,
    y: Any = None,
    *,
    count: int = 32,
    coverage: float = 1.0,
    sites: Iterable[str] | None = None,
    synthetic: bool = True,
    tolerance: Any = None,
    task: str | None = None,
    seed: int = 0,
) -> VectorSet:
    """Choose up to `count` vectors, best first, stopping once they reach `coverage`.

    They are rows of `x` or, if `synthetic`, rows with some inputs changed: real data leaves many
    bits idle, such as those of a pixel that is always dark. `y` only settles the task.
    """
    design, count = as_design(design), require_integer("count", count, 1, MAX_VECTORS)
    if not 0 < coverage <= 1:
        raise InputError(f"coverage must be a share above 0 and up to 1, not {coverage}")
    random = np.random.default_rng(require_integer("seed", seed, 0))
    judge = replace(Judge.of(design.network, x, y, tolerance, task), truth=None)
    every = FaultList.exhaustive(design.sites, [sites] if isinstance(sites, str) else sites)
    faults = every[_may_show(design, every)]
    if not len(faults):
        raise InputError(
            "protection hides every such fault from the outputs; watch `error` instead"
        )

    exposed_by, hidden, chosen = np.full(len(faults), -1), np.arange(len(faults)), list[Codes]()
    idle_rounds = 0

    def done() -> bool:
        return len(chosen) == count or len(hidden) <= (1 - coverage) * len(faults)

    with progress("choosing", total=count, unit="vector") as bar:
        while not done() and idle_rounds < _PATIENCE:
            probes = faults[np.sort(random.choice(hidden, min(len(hidden), _PROBES), False))]
            candidates = _candidates(design, judge, probes, synthetic, random)
            shows = np.array([_shows(design, judge, row, probes) for row in candidates])
            idle_rounds = 0 if shows.any() else idle_rounds + 1
            for best in _greedy(shows):
                exposed = _shows(design, judge, candidates[best], faults[hidden])
                exposed_by[hidden[exposed]], hidden = len(chosen), hidden[~exposed]
                chosen.append(candidates[best])
                bar.update()
                if done():
                    break
    if not chosen:
        raise InputError("no input was found on which any of these faults changes an output")
    codes, missed = np.array(chosen), tally_in_blocks(design, judge, faults[hidden])
    return VectorSet(
        codes=codes,
        expected=design.network.infer(codes),
        faults=faults,
        exposed_by=exposed_by,
        harmless=len(every) - len(faults),
        hidden_changing=int(np.count_nonzero(missed.changed)),
        hidden_failing=int(np.count_nonzero(missed.failed)),
    )


def _may_show(design: Design, faults: FaultList) -> NDArray[np.bool_]:
    """False for a stored bit stuck at its own value, for what protection corrects, and within a
    neuron that is only ever multiplied by 0."""
    shows, layers = np.zeros(len(faults), np.bool_), design.network.layers
    heard: list[Any] = [np.ones(layers[-1].neurons, np.bool_)]
    for layer in layers[:0:-1]:
        heard.insert(0, layer.weights[heard[0]].any(axis=0))
    for bank, places in faults.by_bank():
        words = faults.site[places] - bank.first
        shows[places] = words >= design.outvoted(bank)
        if bank.layer is not None:
            shows[places] &= heard[bank.layer][words // (bank.size // bank.shape[0])]
        if bank.role.block is Block.MEMORIES:
            codes, word = design.parameters(bank.key)
            stored, masks = codes.ravel()[words], faults[places].masks(bank.word)
            shows[places] &= word.decode(masks(word.encode(stored))) != stored
    return shows


def _candidates(
    design: Design, judge: Judge, probes: FaultList, synthetic: bool, random: Generator
) -> Codes:
    """The rows that witness most probes, then copies with a random share of inputs redrawn."""
    some = judge.take(random.permutation(len(judge)))
    some = some.take(some.first(_BLOCK_SAMPLES))
    votes = np.bincount(tally_in_blocks(design, some, probes).witness + 1, minlength=len(some) + 1)[
        1:
    ]
    rows = some.codes[np.argsort(-votes, kind="stable")[:_CANDIDATES]]
    if not synthetic:
        return rows
    word, real = design.network.input_word, _CANDIDATES // 6
    made = rows[np.arange(_CANDIDATES - real) % len(rows)]
    uniform = random.integers(word.min, word.max + 1, made.shape)
    extreme = random.choice([word.min, word.max], made.shape)
    redrawn = np.where(random.random(made.shape) < random.random((len(made), 1)), extreme, uniform)
    share = random.random((len(made), 1)) ** 2 * 1.25
    made = np.where(random.random(made.shape) < share, redrawn, made)
    layer, asleep = design.network.layers[0], _first_neurons(probes)
    for at in range(0, _AIMED if len(asleep) and not layer.radial else 0, 8):
        neurons = np.unique(random.choice(asleep, int((4 * layer.neurons) ** random.random())))
        made[at : at + 8] = _aimed(layer, neurons, uniform[at : at + 8], random)
    return np.concatenate([rows[:real], made])


def _first_neurons(faults: FaultList) -> Codes:
    """For each fault that has one, the neuron of the first layer that must fire for it to show."""
    neurons = [np.zeros(0, np.int64)]
    for bank, places in faults.by_bank():
        index = np.unravel_index(faults.site[places] - bank.first, bank.shape)
        if bank.layer == 0 or (bank.layer == 1 and bank.kind is SiteKind.WEIGHT):
            neurons.append(index[bank.layer])
    return np.concatenate(neurons)


def _aimed(layer: QuantizedLayer, neurons: Codes, starts: Codes, random: Generator) -> Codes:
    """Inputs near `starts` that wake these neurons, and put each sum where rounding would tip.

    There, even a weight's lowest bit changes the neuron's output.
    """
    finish, word, weights = layer.finish, layer.input_word, layer.weights[neurons].astype(float)
    levels = np.floor(finish.high * random.uniform(0.02, 0.2, (len(starts), len(neurons))))
    edges = (levels + 0.5 * (finish.rounding is not Rounding.FLOOR)) / finish.factors[1, neurons]
    wanted = edges - (0 if layer.bias is None else layer.bias[neurons])
    gram = weights @ weights.T
    inverse = np.linalg.solve(gram + np.diag(1e-3 * gram.diagonal() + 1), weights)
    free, x = starts.astype(float), starts
    for _ in range(_AIMING_STEPS):  # what clipping and rounding take away is asked for again
        free += (wanted - x @ weights.T) @ inverse
        x = np.rint(free.clip(word.min, word.max))
    return x.astype(np.int64)


def _shows(design: Design, judge: Judge, vector: Codes, faults: FaultList) -> NDArray[np.bool_]:
    """Per fault, whether it changes this vector's outputs."""
    lone = replace(judge, codes=vector[None], clean=design.network.infer(vector[None]))
    return tally_in_blocks(design, lone, faults).changed > 0


def _greedy(shows: NDArray[np.bool_]) -> Iterator[int]:
    """The candidate that adds most, again and again, until fresh candidates would do better."""
    enough = max(shows.sum(axis=1).max() / 4, 1)
    while (gains := shows.sum(axis=1)).max() >= enough:
        yield (best := int(gains.argmax()))
        shows = shows[:, ~shows[best]]
