"""scikit-learn's MLPs, imported directly and through skl2onnx."""

import numpy as np
import pandas as pd
import pytest
import skl2onnx
from sklearn import preprocessing as scalers
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.feature_selection import VarianceThreshold
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline

import fthw
from tests.exchange.graphs import assert_close

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

Z = np.random.default_rng(0).normal(size=(60, 4))
X = (Z * [1, 30, 0.1, 0] + [0, 100, 1, 7]).astype(np.float32)
SMALL = {"hidden_layer_sizes": (5, 4), "max_iter": 40, "random_state": 0, "solver": "lbfgs"}


@pytest.fixture(params=["directly", "through onnx"])
def convert(request, tmp_path):
    def through_onnx(estimator, x=X):
        (tmp_path / "m.onnx").write_bytes(skl2onnx.to_onnx(estimator, x[:1]).SerializeToString())
        return fthw.load(tmp_path / "m.onnx")

    return through_onnx if request.param != "directly" else lambda e, x=X: fthw.from_sklearn(e)


@pytest.mark.parametrize("labels", [["no", "yes"], [-1, 1], ["c", "a", "b"], [10, 20, 30]])
def test_classifiers(convert, labels):
    y = np.array(labels)[Z[:, : len(labels)].argmax(axis=1)]
    pipeline = make_pipeline(scalers.StandardScaler(), MLPClassifier(**SMALL)).fit(X, y)
    network = convert(pipeline)
    assert network.predict(X).tolist() == pipeline.predict(X).tolist()
    assert set(network.predict(X)) == set(labels)
    assert network.schema.inputs.offset == pytest.approx(X.mean(axis=0), rel=1e-5)


@pytest.mark.parametrize(
    ("scaler", "activation", "targets"),
    [
        (scalers.MinMaxScaler(), "tanh", 0),
        (scalers.RobustScaler(), "logistic", [0, 1]),
        (scalers.MaxAbsScaler(), "identity", 0),
        (scalers.StandardScaler(with_mean=False), "relu", [0, 1]),
        (SimpleImputer(), "identity", 0),
        (VarianceThreshold(), "relu", 0),
        (PCA(2, whiten=True), "relu", 0),
    ],
)
def test_regressors(convert, scaler, activation, targets):
    pipeline = make_pipeline(scaler, MLPRegressor(activation=activation, **SMALL))
    network = convert(pipeline.fit(X, Z[:, targets]))
    assert not network.schema.classifies
    assert_close(network.predict(X), pipeline.predict(X))


def test_columns_by_name(convert):
    frame = pd.DataFrame(X, columns=list("abcd"))
    columns = make_column_transformer(
        (scalers.StandardScaler(), ["b", "c"]),
        (scalers.MinMaxScaler(), ["d"]),
        remainder="passthrough",
    )
    pipeline = make_pipeline(columns, MLPRegressor(**SMALL)).fit(frame, Z[:, 0])
    assert_close(convert(pipeline, frame).predict(frame[list("dcba")]), pipeline.predict(frame))


def test_scaled_targets():
    model = TransformedTargetRegressor(MLPRegressor(**SMALL), transformer=scalers.StandardScaler())
    assert_close(fthw.from_sklearn(model.fit(Z, X[:, 1])).predict(Z), model.predict(Z))


def test_refusals():
    curved = make_pipeline(scalers.Normalizer(), MLPRegressor(**SMALL)).fit(X, Z[:, 0])
    for estimator, message in [
        (curved, "Normalizer is not"),
        (MLPRegressor(), "not a fitted"),
        (scalers.StandardScaler().fit(Z), "no MLP"),
    ]:
        with pytest.raises(fthw.InputError, match=message):
            fthw.from_sklearn(estimator)


def test_multi_label(convert):
    fitted = MLPClassifier(**SMALL).fit(Z, Z > 0)
    network = convert(fitted, np.float32(Z))
    assert network.schema.multi_label and np.array_equal(network.predict(Z), fitted.predict(Z))


@pytest.mark.parametrize("columns", [slice("b", "c"), slice("b", None), slice(None, "b"), slice(2)])
def test_passthrough_a_search_as_a_step_and_slices(columns):
    frame = pd.DataFrame(X, columns=list("abcd"))
    scaled = make_column_transformer((scalers.StandardScaler(), columns), ("passthrough", ["a"]))
    search = GridSearchCV(MLPRegressor(**SMALL), {"alpha": [0.1, 1]}, cv=2)
    pipeline = make_pipeline("passthrough", scaled, None, search).fit(frame, Z[:, 0])
    assert_close(fthw.from_sklearn(pipeline).predict(frame[list("dcba")]), pipeline.predict(frame))
