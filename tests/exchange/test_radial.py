"""RBF networks as people write them, and kernel machines."""

import numpy as np
import pytest
import skl2onnx
import torch
from scipy.interpolate import RBFInterpolator
from sklearn import svm
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, Matern, WhiteKernel
from sklearn.kernel_ridge import KernelRidge
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputClassifier, MultiOutputRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from torch import nn
from torch.nn import functional as F

import fthw
from tests.exchange.graphs import assert_close, assert_runs_in_rtl, to_onnx

RANDOM = np.random.default_rng(0)
Z, NEW = RANDOM.normal(size=(60, 3)), RANDOM.normal(size=(400, 3))
X = torch.tensor(NEW, dtype=torch.float32)
Y = np.c_[np.sin(Z[:, 0]) + Z[:, 1] / 2, 5 + Z[:, 2] * Z[:, 0]]
KINDS = np.array(list("dbca"))[(Z[:, 0] > 0) + 2 * (Z[:, 1] > 0)]


class Radial(nn.Module):
    def __init__(self, nodes, count=6, features=3):
        super().__init__()
        torch.manual_seed(0)
        self.out, self.nodes = nn.Linear(count, 2), nodes
        self.c = nn.Parameter(torch.randn(count, features))
        self.s, self.by_feature = nn.Parameter(torch.rand(count) + 1), torch.rand(features) + 0.5

    def forward(self, x):
        return self.out(self.nodes(self, x))


def expanded(m, x):
    squares = x.pow(2).sum(1, keepdim=True) - 2 * x @ m.c.t() + (m.c * m.c).sum(1)
    return torch.exp(-0.3 * squares.clamp(min=0))


def expanding(m, x):
    size = x.size(0), *m.c.shape
    apart = (x.unsqueeze(1).expand(size) - m.c.unsqueeze(0).expand(size)).pow(2).sum(-1).pow(0.5)
    return torch.exp(-1 * (apart / torch.exp(m.s.log()).unsqueeze(0)).pow(2))


def filled_in(m, x):
    nodes = torch.zeros(len(x), len(m.c))
    for at, centre in enumerate(m.c):
        nodes[:, at] = torch.exp(-((x - centre) ** 2).sum(1))
    return nodes


SPELLINGS = {
    "broadcast": lambda m, x: torch.exp(-((x[:, None] - m.c) ** 2).sum(-1) / (2 * m.s**2)),
    "cdist": lambda m, x: torch.exp(-m.s * torch.cdist(x, m.c) ** 2),
    "cdist times itself": lambda m, x: (-(d := torch.cdist(x, m.c)) * d).exp(),
    "expanded": expanded,
    "expand, root, square": expanding,
    "norm": lambda m, x: torch.exp(-torch.norm(x[:, None] - m.c, dim=2).square() / m.s),
    "linalg": lambda m, x: torch.exp(-(torch.linalg.norm(m.c - x.view(-1, 1, 3), dim=-1) ** 2)),
    "by feature": lambda m, x: torch.exp(-(((x[:, None] - m.c) / m.by_feature) ** 2).mean(2) * m.s),
    "scaled and clamped": lambda m, x: expanded(m, ((x - 0.5) * m.by_feature).clamp(-1, 1)),
    "einsum": lambda m, x: torch.exp(-torch.einsum("bnf,bnf->bn", d := x[:, None] - m.c, d)),
    "pairwise": lambda m, x: torch.exp(-(F.pairwise_distance(x[:, None], m.c[None]) ** 2)),
    "absolute": lambda m, x: torch.exp(-(x[:, None] - m.c).abs().pow(2).sum(2)),
    "loop": lambda m, x: torch.stack([torch.exp(-((x - c).norm(dim=1) ** 2)) for c in m.c], 1),
}


@pytest.mark.parametrize("way", ["torch", "onnx", pytest.param("dynamo", marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", SPELLINGS)
def test_however_it_is_spelt(name, way, tmp_path):
    # Past 25 rows torch expands the square, and only then can its newer exporter write a cdist.
    count = 30 if name == "cdist" or way == "dynamo" else 6
    module = Radial(SPELLINGS[name], count).eval()
    if way == "torch":
        network = fthw.from_torch(module)
    else:
        network = fthw.load(to_onnx(module, X[:4], tmp_path / "m.onnx", dynamo=way == "dynamo"))
    assert network.sizes == (3, count, 2)
    assert_close(network.forward(X), module(X).detach().numpy())
    fthw.to_onnx(network, tmp_path / "own.onnx")
    assert_close(fthw.load(tmp_path / "own.onnx").forward(X), network.forward(X))


@pytest.mark.parametrize(
    ("nodes", "features"),
    [
        (filled_in, 3),
        (SPELLINGS["broadcast"], 1),
        (lambda m, x: torch.exp(-((x - m.c.T) ** 2)), 1),
        (lambda m, x: torch.cat([expanded(m, x)[:, :5], torch.ones(len(x), 1)], 1), 3),
    ],
)
def test_the_number_of_features_is_found(nodes, features):
    module, x = Radial(nodes, features=features), X[:, :features]
    assert_close(fthw.from_torch(module).forward(x), module(x).detach().numpy())


def test_a_classifier_keeps_its_softmax_apart(tmp_path):
    module = nn.Sequential(Radial(expanded), nn.Softmax(1)).eval()
    network = fthw.load(to_onnx(module, X, tmp_path / "m.onnx"))
    assert not network.schema.task_guessed
    assert np.array_equal(network.predict(X), module(X).argmax(1))


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        (lambda m, x: torch.exp(-torch.cdist(x, m.c)), "only as a Gaussian"),
        (lambda m, x: 1 / (1 + torch.cdist(x, m.c) ** 2), "only as a Gaussian|divides"),
        (lambda m, x: torch.exp(-((x[:, None] * m.c - 1) ** 2).sum(2)), "own width for each"),
        (lambda m, x: expanded(m, x @ m.c[:3]), "features themselves"),
        (lambda m, x: expanded(m, x.tanh()), "only a first layer"),
        (lambda m, x: (y := expanded(m, x)) / y.sum(1, keepdim=True), "divides by the sample"),
    ],
)
def test_other_radial_layers_are_refused(nodes, message, tmp_path):
    with pytest.raises(fthw.InputError, match=message):
        fthw.from_torch(Radial(nodes))
    with pytest.raises(fthw.InputError, match=message):
        fthw.load(to_onnx(Radial(nodes).eval(), X[:4], tmp_path / "m.onnx"))


def process(kernel, **options):
    return GaussianProcessRegressor(kernel, alpha=0.01, optimizer=None, **options)


MACHINES = {
    "svr": (svm.SVR(), Y[:, 0]),
    "scaled nu-svr": (make_pipeline(MinMaxScaler(clip=True), svm.NuSVR()), Y[:, 1]),
    "some features": (make_pipeline(SelectKBest(k=2), StandardScaler(), svm.SVC()), KINDS > "b"),
    "several svr": (make_pipeline(StandardScaler(), MultiOutputRegressor(svm.SVR())), Y),
    "ridge": (KernelRidge(0.1, kernel="rbf"), Y),
    "process": (process(2 * RBF([1, 2, 0.7]) + WhiteKernel(), normalize_y=True), Y),
    "two scales": (process(RBF(1) + 0.5 * RBF(3) + ConstantKernel()), Y[:, 0]),
    "two classes": (svm.SVC(), np.where(Y[:, 0] > 0, "yes", "no")),
    "four classes": (svm.SVC(), KINDS),
    "one against the rest": (OneVsRestClassifier(svm.SVC()), KINDS),
    "labels": (OneVsRestClassifier(svm.SVC()), 1 * (Z > 0)),
    "labels, one by one": (MultiOutputClassifier(svm.SVC()), 1 * (Z > 0)),
    "novelty": (svm.OneClassSVM(nu=0.2), None),
}


@pytest.mark.parametrize("name", MACHINES)
def test_kernel_machines(name):
    fitted = MACHINES[name][0].fit(Z, MACHINES[name][1])
    network, expected = fthw.from_sklearn(fitted), fitted.predict(NEW)
    assert network.sizes[1] <= len(Z) * (1 + (name == "two scales"))
    if network.schema.classifies:
        assert np.array_equal(network.predict(NEW), expected) and len(np.unique(expected)) > 1
    else:
        assert np.allclose(network.predict(NEW), expected, rtol=0, atol=1e-9)


@pytest.mark.parametrize("degree", [-1, 0])
def test_scipys_interpolator(degree):
    fitted = RBFInterpolator(Z, Y, kernel="gaussian", epsilon=0.8, degree=degree)
    assert np.allclose(fthw.from_sklearn(fitted).predict(NEW), fitted(NEW), rtol=0, atol=1e-9)


@pytest.mark.parametrize(
    ("machine", "options"),
    [(svm.SVR(), None), (process(RBF(1.5)), None), (process(RBF(1.5)), {"optim": "cdist"})],
)
def test_through_skl2onnx(machine, options, tmp_path):
    graph = skl2onnx.to_onnx(machine.fit(Z, Y[:, 0]), np.float32(Z[:1]), options=options)
    (tmp_path / "m.onnx").write_bytes(graph.SerializeToString())
    assert_close(fthw.load(tmp_path / "m.onnx").predict(NEW), machine.predict(NEW))


def test_other_machines_are_refused():
    for fitted, message in [
        (svm.SVR(kernel="poly").fit(Z, Y[:, 0]), "'poly'"),
        (svm.SVC(break_ties=True).fit(Z, KINDS), "break_ties"),
        (process(Matern()).fit(Z, Y), "Matern"),
        (make_pipeline(PCA(2), svm.SVR()).fit(Z, Y[:, 0]), "features themselves"),
        (RBFInterpolator(Z, Y), "thin_plate_spline"),
        (RBFInterpolator(Z, Y, kernel="gaussian", epsilon=1, degree=1), "degree 0"),
        (RBFInterpolator(Z, Y, kernel="gaussian", epsilon=1, neighbors=5), "neighbors"),
    ]:
        with pytest.raises(fthw.InputError, match=message):
            fthw.from_sklearn(fitted)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["broadcast", "by feature", *MACHINES, "scipy"])
def test_in_rtl(name):
    if name in SPELLINGS:
        network = fthw.from_torch(Radial(SPELLINGS[name]), task="regression")
    elif name == "scipy":
        network = fthw.from_sklearn(RBFInterpolator(Z[:20], Y[:20], kernel="gaussian", epsilon=1))
    else:
        machine, y = MACHINES[name]
        network = fthw.from_sklearn(machine.fit(Z[:20], None if y is None else y[:20]))
    assert_runs_in_rtl(network, NEW)
