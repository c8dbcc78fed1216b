"""Estimators with a Gaussian kernel, which are RBF networks with a node on some training rows."""

import itertools
from typing import Any

import numpy as np
from scipy.interpolate import RBFInterpolator
from sklearn import svm
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from sklearn.kernel_ridge import KernelRidge

from ..core.arrays import Reals
from ..core.errors import InputError
from ..core.formats import Word
from .operators import gaussians
from .rounding import stepped
from .stem import WeightSteps
from .tracing import Values

_VOTING = svm.SVC | svm.NuSVC
_SUPPORTED = _VOTING | svm.SVR | svm.NuSVR | svm.OneClassSVM


def is_kernel_machine(step: Any) -> bool:
    return isinstance(step, _SUPPORTED | KernelRidge | GaussianProcessRegressor | RBFInterpolator)


def kernel_machine(step: Any, x: Values) -> Values:
    """Its predictions, or a classifier's scores."""
    kind: object = step  # testing this leaves `step` untyped, as fitted attributes need
    if isinstance(kind, GaussianProcessRegressor):
        mean = _expansion(x, step.X_train_, step.alpha_, _terms(step.kernel_))
        return mean.affine(np.ravel(step._y_train_std), np.ravel(step._y_train_mean))
    if isinstance(kind, KernelRidge) and isinstance(step.kernel, kernels.Kernel):
        return _expansion(x, step.X_fit_, step.dual_coef_, _terms(step.kernel))
    if step.kernel not in ("rbf", "gaussian"):
        raise InputError(f"{type(step).__name__}'s kernel is {step.kernel!r}, and not Gaussian")
    if isinstance(kind, RBFInterpolator):
        return _interpolator(step, x)
    if isinstance(kind, KernelRidge):
        gamma = 1 / x.at.size if step.gamma is None else step.gamma
        return _expansion(x, step.X_fit_, step.dual_coef_, [(1.0, gamma)])
    weights = _dense(step.dual_coef_)
    votes = isinstance(kind, _VOTING) and len(step.classes_) > 2
    weights = _by_pairs(step, weights) if votes else weights
    sums = _expansion(x, step.support_vectors_, weights.T, [(1.0, step._gamma)])
    sums = sums.affine(shift=step.intercept_)
    return _votes(step, sums) if votes else sums


def _expansion(x: Values, rows: Any, weights: Reals, terms: list[tuple[float, Any]]) -> Values:
    """`kernel(x, rows) @ weights`, for a kernel that is a sum of (height, sharpness) terms."""
    centres = _dense(rows)
    if not len(centres):
        raise InputError("it has no support vectors, so it gives a constant")
    weights, result = weights.reshape(len(centres), -1).T.astype(np.float64), None
    for height, sharpness in terms:
        if np.any(sharpness):
            part = gaussians(x, centres, sharpness).dense(height * weights, [len(weights)])
            result = result.plus(part) if result else part
    if result is None:
        raise InputError("its kernel has no RBF term")
    constant = sum(height for height, sharpness in terms if not np.any(sharpness))
    return result.affine(shift=constant * weights.sum(axis=1))


def _terms(kernel: Any) -> list[tuple[float, Any]]:
    """A kernel as (height, sharpness) terms, where a constant has no sharpness."""
    kind = type(kernel)
    if kind is kernels.Sum:
        return _terms(kernel.k1) + _terms(kernel.k2)
    if kind is kernels.Product:
        pairs = itertools.product(_terms(kernel.k1), _terms(kernel.k2))
        return [(a[0] * b[0], a[1] + b[1]) for a, b in pairs]
    if kind is kernels.ConstantKernel:
        return [(kernel.constant_value, 0.0)]
    if kind is kernels.WhiteKernel:  # it is 0 between a new row and any other
        return []
    if kind is kernels.RBF or (kind is kernels.Matern and kernel.nu == np.inf):
        return [(1.0, 0.5 / np.square(kernel.length_scale))]
    raise InputError(f"its kernel has a {kind.__name__} term, which is not Gaussian")


def _interpolator(step: Any, x: Values) -> Values:
    if step.neighbors is not None:
        raise InputError("with `neighbors`, it makes a new fit for each sample")
    if len(step.powers) > 1 or step.d_dtype is complex:
        raise InputError("it must have real values, and a polynomial of degree 0 or none")
    weights, constant = np.split(step._coeffs, [len(step.y)])
    sums = _expansion(x, step.y, weights, [(1.0, step.epsilon**2)])
    return sums.affine(shift=constant.sum(axis=0))


def _by_pairs(step: Any, packed: Reals) -> Reals:
    """A row of weights for each pair of classes, from libsvm's packing of them."""
    owner = np.arange(len(step.classes_)).repeat(step.n_support_)
    pairs = itertools.combinations(range(len(step.classes_)), 2)
    return np.array([packed[j - 1] * (owner == i) + packed[i] * (owner == j) for i, j in pairs])


def _votes(step: Any, leads: Values) -> Values:
    """Each pair of classes has a neuron of one bit, and a class's score counts its wins."""
    if step.break_ties:
        raise InputError("with break_ties, a tie of votes is not broken as a network's is")
    each = np.eye(len(step.classes_))
    first, second = np.transpose(list(itertools.combinations(range(len(each)), 2)))
    weights = (each[second] - each[first]).T
    grid = WeightSteps(Word(True, 2), np.ones(weights.shape))
    return stepped(leads.affine(-1)).dense(weights, [len(each)], grid).affine(1, each[first].sum(0))


def _dense(matrix: Any) -> Reals:
    return np.asarray(matrix.toarray() if hasattr(matrix, "toarray") else matrix, np.float64)
