"""From scikit-learn's MLPs, alone or behind scalers, to a network."""

import warnings
from typing import Any

import numpy as np
from sklearn import preprocessing
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectorMixin
from sklearn.impute import SimpleImputer
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import Pipeline

from ..core.activations import Activation
from ..core.dataset import Task
from ..core.errors import InputError
from ..core.network import Network
from .imported import checked_network, with_meaning
from .tracing import Values, join

_ACTIVATIONS = {"relu": "relu", "logistic": "sigmoid", "tanh": "tanh"}


def from_sklearn(estimator: Any) -> Network:
    """A fitted MLP, perhaps in a pipeline with scalers, a target scaler or a parameter search."""
    estimator = getattr(estimator, "best_estimator_", estimator)
    try:
        if not hasattr(estimator, "n_features_in_"):
            raise InputError("it is not a fitted scikit-learn estimator")
        if not hasattr(estimator, "predict"):
            raise InputError("it holds no MLP")
        values = _follow(estimator, Values.of_inputs([estimator.n_features_in_]))
        names = getattr(estimator, "feature_names_in_", None)
        classes = tuple(getattr(estimator, "classes_", ()))
        task = Task.CLASSIFICATION if classes else Task.REGRESSION
        features = None if names is None else tuple(names)
        network = _checked(values, estimator, features, classifies=bool(classes))
    except InputError as error:
        raise InputError(f"cannot import {type(estimator).__name__}: {error}") from None
    return with_meaning(network, task, classes=classes, features=features)


def _follow(step: Any, x: Values) -> Values:
    kind: object = step  # matching this leaves `step` untyped, as fitted attributes need
    match kind:
        case None | "passthrough":
            return x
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
    raise InputError(f"{type(step).__name__} is not an MLP or a linear scaler")


def _perceptron(mlp: Any, x: Values) -> Values:
    if mlp.out_activation_ not in ("identity", "softmax") and (
        mlp.out_activation_ != "logistic" or mlp.n_outputs_ > 1
    ):
        raise InputError("multi-label and Poisson outputs are not supported")
    for number, (weights, bias) in enumerate(zip(mlp.coefs_, mlp.intercepts_, strict=True)):
        if number and mlp.activation in _ACTIVATIONS:
            x = x.activate(Activation(_ACTIVATIONS[mlp.activation]))
        x = x.dense(weights.T.astype(np.float64), bias.shape).affine(shift=bias)
    return x


def _branches(step: Any) -> list[tuple[Any, Any]]:
    """Each transformer that is not dropped, with the positions of its columns."""
    names, branches = list(getattr(step, "feature_names_in_", ())), []
    for _, part, columns in step.transformers_:
        if isinstance(columns, slice) or np.asarray(columns).dtype.kind not in "OU":
            at = np.arange(step.n_features_in_)[columns]
        else:
            at = [names.index(name) for name in columns]
        if part != "drop" and len(at):
            branches.append((part, at))
    return branches


def _checked(
    values: Values, estimator: Any, features: tuple[str, ...] | None, *, classifies: bool
) -> Network:
    def original(x: Any) -> Any:
        if features:  # columns may have been picked by name
            import polars

            x = polars.DataFrame(x, list(features), orient="row")
        return (estimator.predict_proba if classifies else estimator.predict)(x)

    with warnings.catch_warnings(action="ignore"):
        return checked_network(values, original, probabilities=classifies)
