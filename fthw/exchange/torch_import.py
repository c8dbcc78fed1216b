"""From a torch module to a network, by watching its `forward` work on one sample."""

import copy
import sys
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.overrides import TorchFunctionMode

from ..core.activations import CURVES, Activation
from ..core.arrays import Reals
from ..core.dataset import Task
from ..core.errors import InputError
from ..core.network import Network
from ..core.schema import Label
from .imported import checked_network, with_meaning
from .models import explained
from .tracing import UNSUPPORTED, Values, arithmetic, join

_MOVES = {
    *("view", "view_as", "reshape", "reshape_as", "flatten", "unflatten", "ravel", "squeeze"),
    *("unsqueeze", "permute", "transpose", "t", "T", "getitem", "select", "narrow", "index_select"),
}
_COPIES = {"clone", "contiguous", "detach", "data", "to", "type", "type_as", "cpu", "cuda"}
_COPIES |= {"float", "double", "half", "bfloat16", "requires_grad", "as_tensor"}
_ARITHMETIC = {"add": "Add", "sub": "Sub", "rsub": "Sub", "mul": "Mul", "div": "Div"}
_ARITHMETIC |= {"truediv": "Div", "maximum": "Max", "minimum": "Min"}
_TAILS = ("softmax", "log_softmax", "argmax")
_READS_VALUES = {"bool", "item", "int", "index", "tolist", "numpy", "array", "setitem"}


def from_torch(
    module: torch.nn.Module,
    example: Any = None,
    *,
    task: Task | str | None = None,
    classes: Sequence[Label] | None = None,
    input_scale: Any = None,
    input_offset: Any = None,
) -> Network:
    """Any module that computes a dense chain in evaluation mode. The module is left as it was.

    `example` is a batch of inputs, needed only if `forward` takes no [samples, features] tensor.
    The other options are those of `load`.
    """
    _require_plain_module(module)
    module = getattr(module, "_orig_mod", module)  # what torch.compile wrapped
    try:
        with torch.no_grad(), torch.random.fork_rng(devices=[]), _uncompiled():
            private = _copy(module)
            private.eval()
            network = _import(private, example)
    except InputError as error:
        raise InputError(f"cannot import {type(module).__name__}: {error}") from None
    return explained(network, task, classes, input_scale, input_offset)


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


def _import(module: torch.nn.Module, example: Any) -> Network:
    weights = [tensor for tensor in module.parameters() if tensor.ndim > 1]
    if not weights:
        raise InputError("it has no weight matrix")
    # The first layer to be declared is not always the first to run.
    shapes = [tuple(w.shape[1:]) for w in weights] + [tuple(w.shape[:1]) for w in weights]
    failure = None
    for shape in dict.fromkeys(shapes if example is None else [tuple(np.shape(example)[1:])]):
        try:
            return _follow(module, shape, weights[0])
        except (RuntimeError, IndexError, TypeError, ValueError) as error:
            if isinstance(error, InputError):
                raise
            failure = (
                failure or f"forward fails on the shape {[1, *shape]}: {error}".splitlines()[0]
            )
    raise InputError(f"{failure}; pass a batch of inputs as the example")


def _follow(module: torch.nn.Module, shape: tuple[int, ...], like: torch.Tensor) -> Network:
    watcher, sample = _Watcher(module), torch.zeros(1, *shape).to(like)
    watcher.remember(sample, Values.of_inputs([1, *shape]))
    with watcher:
        output = module(sample)
    if not isinstance(output, torch.Tensor) or id(output) not in watcher.known:
        raise InputError("forward must return one tensor, computed from its input")
    values, tail = watcher.known[id(output)][1], watcher.tail
    if tail and values is not tail.scores:
        raise InputError(f"{tail.name} can only be the last step of a dense chain")

    def original(x: Reals) -> Reals:
        with _Bare():
            return _numbers(module(torch.tensor(x).reshape(-1, *shape).to(like)))

    network = checked_network(join([values]), original, half=like.itemsize == 2)
    return with_meaning(network, Task.CLASSIFICATION if tail else None)


class _Bare(TorchFunctionMode):
    """Runs a module without its softmax, and without a dropout that `forward` leaves on."""

    ended = False

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = _name(func)
        self.ended |= name in _TAILS
        if "dropout" in name or (self.ended and name in (*_TAILS, "log", "exp")):
            return args[0]
        return func(*args, **(kwargs or {}))


class _Tail(NamedTuple):
    name: str
    scores: Values


class _Watcher(TorchFunctionMode):
    """Repeats on `Values` each torch function that is applied to the sample."""

    def __init__(self, module: torch.nn.Module) -> None:
        super().__init__()
        self.known: dict[int, tuple[torch.Tensor, Values]] = {}  # holding a tensor keeps its id
        self.tail: _Tail | None = None
        self._owners = {id(p): name.rpartition(".")[0] for name, p in module.named_parameters()}
        self._place = ""

    def remember(self, tensor: torch.Tensor, values: Values) -> None:
        self.known[id(tensor)] = tensor, values

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs, name = kwargs or {}, _name(func)
        given = [*args, *kwargs.values()]
        given += [item for part in given if isinstance(part, list | tuple) for item in part]
        if not any(id(part) in self.known for part in given):
            return func(*args, **kwargs)
        operands = [self._operand(part) for part in args]
        options = {key: self._operand(part) for key, part in kwargs.items()}
        result = func(*args, **kwargs)
        if not _has_tensors(result) and name not in _READS_VALUES:
            return result
        owner = next((self._owners[id(part)] for part in given if id(part) in self._owners), "")
        place = f" in {owner!r}" if owner else self._place
        self._place = f" after {owner!r}" if owner else self._place
        try:
            self.remember(result, self._step(name, func, args, operands, options, result))
        except InputError as error:
            raise InputError(f"{name}{place}: {error}") from None
        return result

    def _operand(self, part: Any) -> Any:
        if isinstance(part, list | tuple) and any(id(item) in self.known for item in part):
            return [self._operand(item) for item in part]
        if id(part) in self.known:
            return self.known[id(part)][1]
        return _numbers(part) if isinstance(part, torch.Tensor) else part

    def _step(
        self,
        name: str,
        func: Callable[..., Any],
        args: Sequence[Any],
        operands: list[Any],
        options: dict[str, Any],
        result: Any,
    ) -> Values:
        x = operands[0] if operands else options.pop("input", None)
        if not isinstance(result, torch.Tensor):
            raise InputError(UNSUPPORTED)
        if name in _TAILS:
            axis = operands[1] if len(operands) > 1 else options.get("dim")
            if not 1 < x.at.size == x.shape[-1 if axis is None else axis]:
                raise InputError("it must run over all of a sample's outputs")
            self.tail = self.tail or _Tail(name, x)
            return x
        if name in ("log", "exp") and self.tail and x is self.tail.scores:
            return x
        if name in _COPIES and result.is_floating_point():
            return x
        if name in _MOVES and isinstance(x, Values):
            return x.take(func(torch.tensor(x.positions), *args[1:], **options).numpy())
        if name in ("cat", "concat", "stack") and all(isinstance(part, Values) for part in x):
            whole, ends = join(x), np.cumsum([part.at.size for part in x])
            parts = [
                torch.tensor(p.positions + end - p.at.size) for p, end in zip(x, ends, strict=True)
            ]
            return whole.take(func(parts, *args[1:], **options).numpy())
        return _apply(name, x, operands[1:], options, tuple(result.shape))


def _name(func: Any) -> str:
    name = func.__self__.__name__ if func.__name__ == "__get__" else func.__name__
    return name.strip("_")


def _has_tensors(result: Any) -> bool:
    parts = result if isinstance(result, tuple | list) else [result]
    return any(isinstance(part, torch.Tensor) for part in parts)


def _numbers(tensor: torch.Tensor) -> Reals:
    return tensor.detach().cpu().double().numpy().copy()


def _apply(
    name: str, x: Any, rest: list[Any], options: dict[str, Any], shape: tuple[int, ...]
) -> Values:
    def given(at: int, key: str, default: Any = None) -> Any:
        value = rest[at] if at < len(rest) else options.get(key)
        return default if value is None else value

    if name in _ARITHMETIC and not options:
        left, right = (rest[0], x) if name == "rsub" else (x, rest[0])
        return arithmetic(_ARITHMETIC[name], left, right)
    if name == "addmm" and isinstance(rest[0], Values) and not options:
        return _apply("linear", rest[0], [np.transpose(rest[1]), x], {}, shape)
    if not isinstance(x, Values) or any(isinstance(v, Values) for v in (*rest, *options.values())):
        raise InputError(UNSUPPORTED)
    match name:
        case "linear":
            weights = np.atleast_2d(given(0, "weight"))
            return x.dense(weights, shape).affine(shift=given(1, "bias", 0.0))
        case "matmul" | "mm":
            return x.dense(np.atleast_2d(np.transpose(given(0, "other"))), shape)
        case "conv1d" | "conv2d":
            kernel, bias = given(0, "weight"), given(1, "bias", 0.0)
            sums = x.dense(kernel.reshape(len(kernel), -1), shape)
            return sums.affine(shift=np.reshape(bias, (-1, *[1] * (kernel.ndim - 2))))
        case "batch_norm" if not given(4, "training"):
            variance = given(1, "running_var") + given(6, "eps", 1e-5)
            gain, bias = given(2, "weight", 1.0), given(3, "bias", 0.0)
            return x.normalized(given(0, "running_mean"), variance, gain, bias)
        case _ if "dropout" in name:  # even if forward leaves it on
            return x
        case "neg":
            return x.affine(-1.0)
        case "relu":
            return x.clip(0, None)
        case "relu6":
            return x.clip(0, 6)
        case "hardtanh":
            return x.clip(given(0, "min_val", -1), given(1, "max_val", 1))
        case "hardsigmoid":
            return x.affine(1 / 6, 0.5).clip(0, 1)
        case "clamp" | "clip" | "clamp_min":
            return x.clip(given(0, "min"), given(1, "max"))
        case "clamp_max":
            return x.clip(None, given(0, "max"))
        case "leaky_relu":
            return x.leak(given(0, "negative_slope", 0.01))
        case "prelu":
            return x.leak(rest[0])
        case _ if name in CURVES:
            return x.activate(Activation(name))
    raise InputError(UNSUPPORTED)
