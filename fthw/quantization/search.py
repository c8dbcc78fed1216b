"""Finding widths that keep the loss within a bound."""

import math
from dataclasses import dataclass
from numbers import Real

import numpy as np

from ..core.arrays import Reals
from ..core.balance import balanced_weights, row_classes
from ..core.errors import InputError
from ..core.progress import progress
from ..core.quantized import QuantizedNetwork
from .builder import build
from .calibration import Calibration
from .losses import ACCURACY_BOUND, ERROR_BOUND, Loss, blame, may_regress, output_spread
from .precisions import MOST_BITS, Precisions
from .raw import misfit

_BLAME_ROWS = 4096
_MARGIN = 1.05  # lookalikes are only like new rows, and the search stops at the first pass
# Training rows lie far from the class boundaries, so their decisions survive errors that new rows'
# would not. Where the rows may be those, this much output error, in percent, counts as a point.
_ERROR_PER_POINT = 10
_REFIT = "if large output weights cancel, fthw.refit or --refit finds smaller ones"


@dataclass(frozen=True)
class Trial:
    """A network, and its loss as a multiple of the bound."""

    precisions: Precisions
    network: QuantizedNetwork
    loss: Loss
    likely_error: float  # `loss.error` as it may be on new rows
    excess: float

    @property
    def within(self) -> bool:
        return self.excess <= 1 + 1e-9


class Search:
    """`max_loss` is in percent, of what `Loss.percent` measures."""

    def __init__(self, data: Calibration, max_loss: float | None) -> None:
        if max_loss is not None and not (isinstance(max_loss, Real) and 0 < max_loss <= 100):
            raise InputError(f"max_loss must be a percentage above 0, not {max_loss!r}")
        self.data, self.schema = data, data.source.schema
        default = ACCURACY_BOUND if self.schema.classifies else ERROR_BOUND
        self.bound = default if max_loss is None else max_loss
        self.exact = data.outputs
        if data.lookalikes is not None:
            self._wanted = data.source.forward(data.lookalikes)
        self.has_hard_rows = (
            self.schema.classifies
            and data.truth is not None
            and self.schema.differ(self.schema.decide(self.exact), data.truth).mean() > 0.01
        )

    def attempt(self, precisions: Precisions, *, chosen: bool = False) -> Trial:
        return self.judge(build(self.data, precisions), precisions, chosen=chosen)

    def judge(
        self,
        network: QuantizedNetwork,
        precisions: Precisions | None = None,
        *,
        chosen: bool = False,
        scores: float = 1,
    ) -> Trial:
        """Widths `chosen` among many must pass with a margin, or one would pass by chance.

        A classifier's outputs may be `scores` times the float model's.
        """
        outputs = network.forward(self.data.rows) / scores
        loss = Loss.between(self.schema, self.exact, outputs, self.data.truth)
        likely, excess = max(loss.error, self._likely_error(network)), loss.percent / self.bound
        if may_regress(self.schema):
            bound = max(ERROR_BOUND, self.bound) if self.schema.classifies else self.bound
            excess = max(excess, 100 * likely / bound)
        if self.schema.classifies and chosen:
            least = 0 if self.has_hard_rows else 100 * loss.error / _ERROR_PER_POINT
            excess = max(excess, max(loss.percent + self._luck(outputs), least) / self.bound)
        return Trial(precisions or Precisions.of(network.source), network, loss, likely, excess)

    def breaks_bound(self, trial: Trial) -> bool:
        """Whether to refuse it. A regression's cautious estimate alone is only a warning."""
        return not trial.within and (self.schema.classifies or trial.loss.percent > self.bound)

    def shortfall(self, trial: Trial) -> str:
        """The loss, the bound that it broke, and the words most to blame."""
        shares, loss, likely = self.blame(trial), trial.loss, trial.likely_error
        worst = max(shares, key=lambda label: shares[label])
        if loss.percent > self.bound:
            verdict = f"over the bound of {self.bound:g}"
        elif loss.changed is None:
            verdict = f"and up to {likely:.2%} on new rows, over the bound of {self.bound:g}"
        else:
            verdict = f"and up to {likely:.2%} of an output's deviation, if a regression"
        advice = f" ({_REFIT})" * trial.network.layers[0].radial
        if trial.network.raw_inputs and worst in ("input", "L0.weight"):
            advice = f" ({misfit(trial.network, self.data.rows)})"
        return f"costs {loss}, {verdict}, with the largest part from {worst}{advice}"

    def _luck(self, outputs: Reals) -> float:
        """Two standard errors of a classifier's loss, in percent."""
        before, after = self.schema.decide(self.exact), self.schema.decide(outputs)
        weights = balanced_weights(
            row_classes(before if self.data.truth is None else self.data.truth)
        )
        changed = self.schema.differ(before, after)
        return 100 * 2 * float(np.linalg.norm(weights[changed])) / len(weights)

    def _likely_error(self, network: QuantizedNetwork) -> float:
        """The error on the lookalikes, if there are any, plus five standard errors.

        Few rows carry most of a heavy-tailed network's error, so three would be too few.
        """
        if (rows := self.data.lookalikes) is None:
            return 0
        spread = np.minimum(*(output_spread(self.schema, y) for y in (self.exact, self._wanted)))
        squares = ((network.forward(rows) - self._wanted) / spread) ** 2
        likely = squares.mean(axis=0) + 5 * squares.std(axis=0) / math.sqrt(len(rows))
        return _MARGIN * float(np.sqrt(likely.max()))

    def blame(self, trial: Trial) -> dict[str, float]:
        rows = self.data.fitted if self.data.lookalikes is None else self.data.lookalikes
        shares = blame(trial.network, rows[:_BLAME_ROWS])
        return {label: shares[label] for label in trial.precisions.by_label}

    def widen(self, trial: Trial) -> Trial:
        """Add bits where they do most good, until the loss is within bounds or none can be."""
        with progress("widening", unit="trial") as bar:
            while not trial.within:
                widths = {label: trial.precisions.bits(label) for label in trial.precisions.free}
                shares = self.blame(trial)
                goal = sum(shares.values()) / min(trial.excess, 8) ** 2
                if not _allot(widths, shares, goal):
                    break
                trial = self.attempt(trial.precisions.with_bits(widths), chosen=True)
                bar.update()
        return trial

    def trim(self, trial: Trial, least: int) -> Trial:
        """Take a bit from each word in turn, the most numerous first, while the bound holds."""
        layers = trial.network.layers
        counts = {f"L{at}.weight": layer.weights.size for at, layer in enumerate(layers)}
        queue = sorted(trial.precisions.free, key=lambda label: -counts.get(label, 0))
        with progress("narrowing", unit="trial") as bar:
            while queue:
                label = queue.pop(0)
                if (bits := trial.precisions.bits(label)) > least:
                    narrower = self.attempt(
                        trial.precisions.with_bits({label: bits - 1}), chosen=True
                    )
                    if narrower.within:
                        trial = narrower
                        queue.append(label)
                    bar.update()
        return trial


def _allot(widths: dict[str, int], shares: dict[str, float], goal: float) -> bool:
    """Widen `widths` until `shares` should sum to `goal`; a bit quarters a share. False if none."""
    changed = False
    while open_labels := [label for label, bits in widths.items() if bits < MOST_BITS]:
        label = max(open_labels, key=lambda label: shares[label])
        widths[label] += 1
        shares[label] /= 4
        changed = True
        if sum(shares.values()) <= goal:
            break
    return changed
