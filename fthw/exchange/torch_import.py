"""From a torch module to a network, by watching its `forward` work on one sample."""

import copy
import dataclasses
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import numpy as np
import torch

from ..core.arrays import Reals
from ..core.dataset import Task
from ..core.errors import InputError
from ..core.network import Network, Radial
from ..core.schema import Label
from .imported import Outputs, checked_network, chosen_outputs, offering, with_meaning
from .models import explained
from .operators import as_values
from .squares import Squares
from .torch_watching import Rerun, Tail, Watcher, numbers
from .tracing import Values, join


def from_torch(
    module: torch.nn.Module,
    example: Any = None,
    *,
    outputs: Outputs = None,
    task: Task | str | None = None,
    classes: Sequence[Label] | None = None,
    input_scale: Any = None,
    input_offset: Any = None,
    output_scale: Any = None,
    output_offset: Any = None,
) -> Network:
    """Any module that computes an MLP or RBF network in evaluation mode. It is left as it was.

    `example` is a batch of inputs, needed only if `forward` takes no [samples, features] tensor.
    `outputs` keeps some of what `forward` returns, by position, key or field name. The other
    options are those of `load`.
    """
    _require_plain_module(module)
    module = getattr(module, "_orig_mod", module)  # what torch.compile wrapped
    try:
        with torch.no_grad(), torch.random.fork_rng(devices=[]), _uncompiled(), _unvalidated():
            private = _copy(module)
            private.eval()
            network = _import(private, example, outputs)
    except InputError as error:
        raise InputError(f"cannot import {type(module).__name__}: {error}") from None
    return explained(
        network, task, classes, (input_offset, input_scale), (output_offset, output_scale)
    )


def _require_plain_module(module: object) -> None:
    """Refuse what has no Python `forward` to watch."""
    for part in module.modules() if isinstance(module, torch.nn.Module) else [module]:
        if any(kind.__module__.startswith("torch.export") for kind in type(part).__mro__):
            raise InputError(
                "from_torch cannot follow what torch.export makes; pass the original module, or "
                'load the file from torch.onnx.export(program, f="model.onnx", dynamo=True)'
            )
        if isinstance(part, torch.jit.ScriptModule):
            raise InputError("from_torch cannot follow a scripted module; export it to ONNX")
    if not isinstance(module, torch.nn.Module):
        raise InputError(f"from_torch takes a torch.nn.Module, not a {type(module).__name__}")


def _uncompiled() -> AbstractContextManager[Any]:
    """Runs compiled parts as plain Python. The compiler takes seconds to load, so only if it is."""
    loaded = "torch._dynamo" in sys.modules
    return torch.compiler.set_stance("force_eager") if loaded else nullcontext()


@contextmanager
def _unvalidated() -> Iterator[None]:
    """A policy's distribution checks its arguments, which reads the sample's values."""
    kind = torch.distributions.Distribution
    before = kind._validate_args
    kind.set_default_validate_args(False)
    try:
        yield
    finally:
        kind.set_default_validate_args(before)


def _copy(module: torch.nn.Module) -> torch.nn.Module:
    """A deep copy, since `eval` and `forward` may change a module.

    What cannot be copied is shared, such as an open file or a pruned layer's computed weights.
    """
    parts = {id(part): part for part in module.modules()}
    shared = {}
    for value in (value for part in parts.values() for value in vars(part).values()):
        try:
            copy.deepcopy(value, dict(parts))
        except Exception:  # the user's objects may raise anything
            shared[id(value)] = value
    return copy.deepcopy(module, shared)


def _import(module: torch.nn.Module, example: Any, outputs: Outputs) -> Network:
    tensors = [
        tensor
        for part in module.modules()
        for tensor in (*part.parameters(False), *part.buffers(False), *vars(part).values())
        if isinstance(tensor, torch.Tensor) and tensor.is_floating_point()
    ]
    if not tensors:
        raise InputError("it has no weights")
    # The first layer to be declared is not always the first to run.
    weights = [tensor.shape for tensor in tensors if tensor.ndim > 1]
    shapes = [w[1:] for w in weights] + [end for w in weights for end in (w[:1], w[-1:])] + [(1,)]
    shapes.sort(key=lambda shape: len(shape) > 1 and shape[0] == 1)  # centres, ready to broadcast
    like = next((tensor for tensor in tensors if tensor.ndim > 1), tensors[0])
    refusal = failure = None
    for shape in dict.fromkeys(map(tuple, shapes if example is None else [np.shape(example)[1:]])):
        watcher = Watcher(module)
        try:
            network = _follow(module, watcher, shape, like, outputs)
            if example is not None or not _was_broadcast(network, watcher):
                return network
        except InputError as error:
            refusal = refusal or error
        except (RuntimeError, IndexError, TypeError, ValueError, AssertionError) as error:
            failure = failure or f"forward fails on the shape {[1, *shape]}: {error}"
    cause = (failure or "its number of features is unclear").splitlines()[0]
    raise refusal or InputError(f"{cause}; pass a batch of inputs as the example")


def _was_broadcast(network: Network, watcher: Watcher) -> bool:
    """Whether one feature met centres of several, or several met centres of one."""
    first = network.layers[0]
    if not isinstance(first, Radial):
        return False
    if network.sizes[0] > 1:
        return len(first.weights) > 1 and not np.ptp(first.weights, axis=1).any()
    sizes = [x.positions.size for _, x in watcher.known.values() if isinstance(x, Squares)]
    return max(sizes) > max(len(first.weights), 3)  # an expanded square has three terms


def _follow(
    module: torch.nn.Module,
    watcher: Watcher,
    shape: tuple[int, ...],
    like: torch.Tensor,
    outputs: Outputs,
) -> Network:
    sample = torch.zeros(1, *shape).to(like)
    watcher.remember(sample, Values.of_inputs([1, *shape]))
    with watcher:
        returned = _named(module(sample))
    names = chosen_outputs(outputs, list(returned))
    with offering(names, outputs):
        if not names or any(id(returned[name]) not in watcher.known for name in names):
            raise InputError("forward must return tensors that are computed from its input")
        traced = [watcher.known[id(returned[name])][1] for name in names]
        tail = next((x for x in traced if isinstance(x, Tail) and x.complete), None)
        if tail and any(getattr(x, "scores", x) is not tail.scores for x in traced):
            raise tail.error

        def original(x: Reals) -> Reals:
            with Rerun() as rerun:
                returned = _named(module(torch.tensor(x).reshape(-1, *shape).to(like)))
            parts = [rerun.scores[tail.call]] if tail else [returned[name] for name in names]
            if any(part.numel() % len(x) for part in parts):
                raise InputError("its outputs are not one row for each sample")
            return np.hstack([numbers(part).reshape(len(x), -1) for part in parts])

        values = join([tail.scores] if tail else [as_values(x) for x in traced])
        dtype = np.float64 if like.itemsize == 8 else np.float32
        network = checked_network(values, original, dtype=dtype, half=like.itemsize == 2)
    return with_meaning(network, Task.CLASSIFICATION if tail else None)


def _named(returned: Any, name: str = "") -> dict[str, torch.Tensor]:
    """The tensors in what `forward` returned. Names of nested ones are joined by dots."""
    if isinstance(returned, torch.Tensor):
        return {name or "0": returned}
    if dataclasses.is_dataclass(returned):
        returned = vars(returned)
    if isinstance(returned, list | tuple):
        keys = getattr(returned, "_fields", range(len(returned)))
        returned = dict(zip(keys, returned, strict=True))
    parts = returned.items() if isinstance(returned, Mapping) else ()
    prefix = f"{name}." if name else ""
    return {k: x for key, part in parts for k, x in _named(part, f"{prefix}{key}").items()}
