"""An RBF network's nodes: where their centres lie, and how wide they are."""

from dataclasses import dataclass

import torch
from torch import Tensor

from ..core.errors import InputError
from ..core.network import squared_distances
from .closed_forms import Regression
from .loop import Descent, descend
from .objective import Moments
from .recipe import Recipe

_LLOYD_STEPS = 25
_WIDTH_OCTAVES = range(-1, 7)  # around the squared distance between neighbouring centres


def kmeans(x: Tensor, count: int, seed: int) -> Tensor:
    """Lloyd's algorithm from a k-means++ start."""
    random = torch.Generator(x.device).manual_seed(seed)
    draws = torch.empty(len(x), dtype=x.dtype, device=x.device)
    norms, nearest, picks = x.square().sum(1), torch.full_like(draws, 1e30), []
    for _ in range(count):
        # The greatest of weight / exponential is a draw in proportion to the weights.
        pick = (nearest / draws.exponential_(generator=random)).argmax(0, keepdim=True)
        picks.append(pick)
        nearest = nearest.minimum(norms - 2 * (x @ x[pick][0]) + norms[pick])
    centres = x[torch.cat(picks)]
    places = torch.arange(count, device=x.device)[:, None]
    for _ in range(_LLOYD_STEPS):
        owner = torch.addmm(centres.square().sum(1), x, centres.T, alpha=-2).argmin(1)
        members = (owner == places).to(x.dtype)
        sizes = members.sum(1, keepdim=True)
        centres = torch.where(sizes > 0, members @ x / sizes, centres)
    return centres


def grid(x: Tensor, count: int) -> Tensor:
    """Evenly spaced centres over the box that holds `x`."""
    features = x.shape[1]
    side = round(count ** (1 / features))
    if side < 2 or side**features != count:
        fits = ", ".join(f"{each**features:,}" for each in (2, 3, 4)) if features < 13 else "2ⁿ"
        raise InputError(
            f"a grid over {features} features has {fits}... centres, not {count}; "
            "choose such a size, or kmeans"
        )
    marks = torch.linspace(0, 1, side, dtype=x.dtype, device=x.device)
    shares = torch.cartesian_prod(*[marks] * features).view(count, features)
    return x.amin(0).lerp(x.amax(0), shares)


def regression(distances: Tensor, width: Tensor, y: Tensor, *, constant: bool) -> Regression:
    """The linear problem that remains once the nodes are fixed."""
    phi = (distances / -width).exp()
    padded = torch.nn.functional.pad(phi, (0, 1), value=1) if constant else phi
    return Regression(padded, y, phi.shape[1])


@dataclass(frozen=True, eq=False)
class NodeRater:
    """Rates nodes by the error to expect of them in hardware, with their best output weights."""

    x: Tensor
    y: Tensor
    moments: Moments
    recipe: Recipe

    def cost(self, distances: Tensor, width: Tensor) -> Tensor:
        """The objective's error, plus that of rounding to `recipe.bits`.

        Wide nodes fit well with huge weights that cancel, until they are rounded.
        """
        fit = regression(distances, width, self.y, constant=self.recipe.constant)
        a, b = fit.system(self.moments)
        steady = a + torch.full_like(a[0], 1e-13).diag()
        theta = torch.linalg.solve_ex(steady, b).result
        error = (theta * (a @ theta - 2 * b)).sum() + self.y.square().mean(0).sum()
        weights, step = theta[: fit.nodes], 2.0**-self.recipe.bits
        power = fit.h.diagonal()[: fit.nodes].sum()
        # Each weight is off by a step of the largest, and each node's output by a step of 1.
        # The factor of 2 is empirical, and errs on the side of narrow nodes.
        rounding = 2 * (weights.square().amax(0).sum() * power + weights.square().sum())
        return (error + rounding * step**2 / 12).nan_to_num(torch.inf)

    def best_width(self, centres: Tensor) -> Tensor:
        distances = squared_distances(self.x, centres).clamp_min(0)
        # The second nearest centre is never at distance 0, even with a centre on every sample.
        spacing = distances.topk(min(2, len(centres)), largest=False).values[:, -1].mean()
        widths = torch.stack([spacing.clamp_min(1e-6) * 2.0**octave for octave in _WIDTH_OCTAVES])
        costs = torch.stack([self.cost(distances, width) for width in widths])
        # Among near equals, the narrowest has the smallest weights.
        return widths.where(costs <= 1.01 * costs.min().abs(), torch.inf).min()

    def learn(self, centres: Tensor, width: Tensor) -> tuple[Tensor, Tensor, Descent]:
        """Move the centres and the width downhill, solving for the weights at each step."""
        problem = _Nodes(self, torch.cat([centres.ravel(), width.log()[None]]))
        descent = descend(problem, self.recipe)
        return *problem.unpack(problem.flat), descent


@dataclass(frozen=True, eq=False)
class _Nodes:
    """The loop's view of the centres and the width's logarithm."""

    rater: NodeRater
    flat: Tensor

    def unpack(self, flat: Tensor) -> tuple[Tensor, Tensor]:
        return flat[:-1].view(-1, self.rater.x.shape[1]), flat[-1].exp()

    def gradient(self, warmth: float) -> Tensor:
        with torch.enable_grad():
            flat = self.flat.detach().requires_grad_()
            return torch.autograd.grad(self._cost(flat), flat)[0]

    def watched_loss(self) -> float:
        return float(self._cost(self.flat))

    def review(self) -> bool:
        return False

    def constrain(self) -> None:
        """A centre far outside the data would widen the input format that it shares."""
        low, high = self.rater.x.aminmax(dim=0)
        self.unpack(self.flat)[0].clamp_(low.lerp(high, -0.25), low.lerp(high, 1.25))

    def use_all_rows(self) -> None:
        pass

    def _cost(self, flat: Tensor) -> Tensor:
        centres, width = self.unpack(flat)
        return self.rater.cost(squared_distances(self.rater.x, centres), width)
