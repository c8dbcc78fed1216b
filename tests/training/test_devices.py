"""The choice of threads and device, and as much of the GPU's path as a CPU can run."""

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_flatten

import fthw
from fthw.core.saving import model_bytes
from fthw.training import devices, graphs
from fthw.training.catalogue import every_objective

X = np.random.default_rng(0).normal(size=(301, 3))
LABELS = X[:, 0] > X[:, 1]


@pytest.fixture
def four_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(4)
    yield
    torch.set_num_threads(before)


def test_a_wide_network_trains_on_one_thread(digits, four_threads):
    seen = set()

    class Watch(fthw.Objective):
        def constrain(self, network):
            seen.add(torch.get_num_threads())

    fthw.train(digits[0], hidden=3200, objective=Watch(), steps=2)
    assert seen == {1} and torch.get_num_threads() == 4
    with devices.working_on("cpu", 10**10):
        assert torch.get_num_threads() == 4


@pytest.mark.parametrize(
    ("name", "size", "due"),
    [("auto", 10**5, "cpu"), ("auto", 10**9, "cuda"), ("cuda", 1, "cuda"), ("cpu", 10**12, "cpu")],
)
def test_auto_leaves_a_gpu_alone_for_a_small_job(monkeypatch, name, size, due):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    assert devices.choose_device(name, size).type == due


@pytest.mark.slow  # PyTorch loads its compiler for this setting
def test_repeatable_algorithms_are_for_the_training_only(monkeypatch):
    monkeypatch.setenv("CUBLAS_WORKSPACE_CONFIG", ":16:8")
    with devices.repeatably():
        assert torch.are_deterministic_algorithms_enabled()
    assert not torch.are_deterministic_algorithms_enabled()


def test_running_out_of_memory_is_one_line():
    class Greedy(fthw.Objective):
        def penalty(self, batch):
            return torch.empty(2**58).sum()

    with pytest.raises(fthw.ToolError, match=r"^training ran out of memory; use a smaller .*$"):
        fthw.train((X, LABELS), objective=Greedy())
    with pytest.raises(fthw.ToolError, match="the GPU's memory"), devices.working_on("cpu", 1):
        raise torch.OutOfMemoryError("CUDA out of memory.\nTried to allocate")


class Recording(TorchDispatchMode):
    """Stands in for a CUDA graph: the same operations on the same memory, and no Python between."""

    def __init__(self, step, random):
        super().__init__()
        self.calls, state = [], random.get_state()
        with self:
            self.result = step()
        random.set_state(state)

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **kwargs or {})
        outputs = tree_flatten(result)[0]
        assert all(map(torch.is_tensor, outputs)), "a graph cannot read a value back"
        self.calls.append((function, args, kwargs or {}, outputs))
        return result

    def __call__(self):
        for function, args, kwargs, outputs in self.calls:
            fresh = tree_flatten(function(*args, **kwargs))[0]
            for old, new in zip(outputs, fresh, strict=True):
                if old.data_ptr() != new.data_ptr():
                    old.copy_(new)
        return self.result


@pytest.mark.parametrize(
    ("kind", "objective"), [*(("mlp", x) for x in every_objective("mlp")), ("rbf", "lane-faults")]
)
def test_replayed_steps_train_the_same_model(monkeypatch, kind, objective):
    options, recorded = {"kind": kind, "objective": objective, "hidden": 16, "steps": 12}, []
    eager = fthw.train((X, LABELS), **options)

    def capture(step, random):
        recorded.append(Recording(step, random))
        return recorded[-1]

    monkeypatch.setattr(graphs, "can_capture", lambda device: True)
    monkeypatch.setattr(graphs, "capture", capture)
    assert model_bytes(fthw.train((X, LABELS), **options)) == model_bytes(eager)
    assert 0 < len(recorded) <= 4


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a CUDA GPU")
def test_a_step_that_cannot_be_captured_runs_as_it_is(monkeypatch):
    eager = fthw.train((X, LABELS), steps=12)
    monkeypatch.setattr(graphs, "can_capture", lambda device: True)
    assert model_bytes(fthw.train((X, LABELS), steps=12)) == model_bytes(eager)
