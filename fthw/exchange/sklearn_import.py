"""From scikit-learn's MLPs and kernel machines, alone or behind scalers, to a network."""

import warnings
from typing import Any

import numpy as np
from scipy.interpolate import RBFInterpolator
from sklearn import preprocessing
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectorMixin
from sklearn.impute import SimpleImputer
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputClassifier, MultiOutputRegressor
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import Pipeline
from sklearn.svm import OneClassSVM

from ..core.activations import SIGMOID, Activation
from ..core.arrays import Reals
from ..core.dataset import Task
from ..core.errors import InputError
from ..core.network import Network
from .imported import checked_network, softmax, with_meaning
from .kernel_machines import is_kernel_machine, kernel_machine
from .models import explained
from .tracing import Values, join

_ACTIVATIONS = {"relu": "relu", "logistic": "sigmoid", "tanh": "tanh"}


def from_sklearn(
    estimator: Any,
    *,
    input_scale: Any = None,
    input_offset: Any = None,
    output_scale: Any = None,
    output_offset: Any = None,
) -> Network:
    """A fitted MLP or Gaussian kernel machine, or SciPy's Gaussian `RBFInterpolator`.

    It may be in a pipeline with scalers, a target scaler or a parameter search. The options are
    those of `load`.
    """
    try:
        first, *_, last = _steps(estimator) * 2
        spatial = isinstance(first, RBFInterpolator)
        count = first.y.shape[1] if spatial else getattr(first, "n_features_in_", None)
        if count is None or not (spatial or hasattr(last, "n_features_in_")):
            raise InputError("it is not a fitted scikit-learn estimator")
        if not (spatial or hasattr(estimator, "predict")):
            raise InputError("it holds no MLP or kernel machine")
        values = _follow(estimator, Values.of_inputs([count]))
        names = getattr(first, "feature_names_in_", None)
        features = None if names is None else tuple(names)
        task, classes = _task(last, values.at.size)
        network = _checked(values, estimator, features, task, classes)
    except InputError as error:
        raise InputError(f"cannot import {type(estimator).__name__}: {error}") from None
    network = with_meaning(network, task, classes=classes, features=features)
    return explained(
        network, None, None, (input_offset, input_scale), (output_offset, output_scale)
    )


def _steps(estimator: Any) -> list[Any]:
    """The steps that do something, out of any pipelines and searches."""
    estimator = getattr(estimator, "best_estimator_", estimator)
    if not isinstance(estimator, Pipeline):
        return [estimator]
    parts = [part for _, part in estimator.steps if part not in (None, "passthrough")]
    return [step for part in parts for step in _steps(part)] or [None]


def _task(last: Any, outputs: int) -> tuple[Task, tuple[Any, ...]]:
    if isinstance(last, MultiOutputClassifier):
        if any(list(classes) != [0, 1] for classes in last.classes_):
            raise InputError("each of several targets must have the classes 0 and 1")
        return Task.MULTI_LABEL if outputs > 1 else Task.CLASSIFICATION, ()
    classes = (-1, 1) if isinstance(last, OneClassSVM) else tuple(getattr(last, "classes_", ()))
    sigmoids = getattr(last, "out_activation_", "") == "logistic" and outputs > 1
    if sigmoids or getattr(last, "multilabel_", False):
        return Task.MULTI_LABEL, classes
    return Task.CLASSIFICATION if classes else Task.REGRESSION, classes


def _follow(step: Any, x: Values) -> Values:
    kind: object = step  # matching this leaves `step` untyped, as fitted attributes need
    match kind:
        case None | "passthrough":
            return x
        case _ if hasattr(step, "best_estimator_"):
            return _follow(step.best_estimator_, x)
        case _ if is_kernel_machine(step):
            return kernel_machine(step, x)
        case MultiOutputRegressor() | MultiOutputClassifier() | OneVsRestClassifier():
            if not all(map(is_kernel_machine, (_steps(part)[-1] for part in step.estimators_))):
                raise InputError(f"a {type(step).__name__} can hold only kernel machines")
            return join([_follow(part, x) for part in step.estimators_])
        case Pipeline():
            for _, part in step.steps:
                x = _follow(part, x)
            return x
        case MLPClassifier() | MLPRegressor():
            return _perceptron(step, x)
        case preprocessing.StandardScaler() | preprocessing.RobustScaler():
            centred = getattr(step, "with_mean", getattr(step, "with_centering", False))
            centre = getattr(step, "mean_", getattr(step, "center_", 0.0)) if centred else 0.0
            return x.affine(shift=-centre).affine(1.0 if step.scale_ is None else 1 / step.scale_)
        case preprocessing.MinMaxScaler():
            x = x.affine(step.scale_, step.min_)
            return x.clip(*step.feature_range) if step.clip else x
        case preprocessing.MaxAbsScaler():
            return x.affine(1 / step.scale_)
        case preprocessing.FunctionTransformer() if step.func is None:
            return x
        case SimpleImputer(missing_values=float(gap), add_indicator=False) if np.isnan(gap):
            return x.take(~np.isnan(step.statistics_))  # data has no NaN
        case SelectorMixin():
            return x.take(step.get_support())
        case PCA():
            x = x.affine(shift=-step.mean_).dense(step.components_, [step.n_components_])
            return x.affine(step.explained_variance_**-0.5) if step.whiten else x
        case ColumnTransformer():
            return join([_follow(part, x.take(at)) for part, at in _branches(step)])
        case TransformedTargetRegressor():
            y = _follow(step.regressor_, x)
            scaler = _follow(step.transformer_, Values.of_inputs(y.shape))
            if scaler.direct and not scaler.stem.layers:
                return y.affine(1 / scaler.scale, -scaler.shift / scaler.scale)
    raise InputError(f"{type(step).__name__} is not an MLP, a kernel machine or a linear scaler")


def _perceptron(mlp: Any, x: Values) -> Values:
    if mlp.out_activation_ not in ("identity", "softmax", "logistic"):
        raise InputError("Poisson outputs are not supported")
    for number, (weights, bias) in enumerate(zip(mlp.coefs_, mlp.intercepts_, strict=True)):
        if number and mlp.activation in _ACTIVATIONS:
            x = x.activate(Activation(_ACTIVATIONS[mlp.activation]))
        x = x.dense(weights.T.astype(np.float64), bias.shape).affine(shift=bias)
    return x


def _branches(step: Any) -> list[tuple[Any, Any]]:
    """Each transformer that is not dropped, with the positions of its columns."""
    names, branches = list(getattr(step, "feature_names_in_", ())), []
    for _, part, columns in step.transformers_:
        if isinstance(columns, slice) and str in (type(columns.start), type(columns.stop)):
            # Unlike one of numbers, a slice of names has its end in it.
            first, last = (name and names.index(name) for name in (columns.start, columns.stop))
            columns = slice(first, None if last is None else last + 1, columns.step)
        if isinstance(columns, slice) or np.asarray(columns).dtype.kind not in "OU":
            at = np.arange(step.n_features_in_)[columns]
        else:
            at = [names.index(name) for name in columns]
        if part != "drop" and len(at):
            branches.append((part, at))
    return branches


def _checked(
    values: Values, estimator: Any, features: Any, task: Task, classes: tuple[Any, ...]
) -> Network:
    """Checked by its values, scores or probabilities; or by its decisions, where it has no more."""
    last, outputs = _steps(estimator)[-1], values.at.size
    votes = hasattr(last, "decision_function_shape") and outputs > 1

    def original(x: Any) -> Any:
        if features:  # columns may have been picked by name
            import polars

            x = polars.DataFrame(x, list(features), orient="row")
        if task is Task.REGRESSION or isinstance(last, MultiOutputClassifier):
            return getattr(estimator, "predict", estimator)(x)
        if votes:
            return np.searchsorted(classes, estimator.predict(x))
        if isinstance(last, MLPClassifier):
            return estimator.predict_proba(x)
        return estimator.decision_function(x)

    def finish(scores: Reals) -> Any:
        if isinstance(last, MLPClassifier):
            return SIGMOID.values(scores) if task is Task.MULTI_LABEL else softmax(scores)
        if isinstance(last, MultiOutputClassifier):
            return 1.0 * (scores > 0)
        return scores.argmax(axis=1, keepdims=True) if votes else scores

    with warnings.catch_warnings(action="ignore"):
        return checked_network(values, original, dtype=np.float64, finish=finish)
