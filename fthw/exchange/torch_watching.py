"""Watching a torch module's `forward` work on one sample, and repeating each step on it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch.overrides import TorchFunctionMode

from ..core.arrays import Reals
from ..core.errors import InputError
from .formulas import Formulas
from .operators import StepError, Traced, Unfinished, as_values, naming, require_finished
from .torch_ops import MOVES, WHOLE_TENSOR, apply, moved
from .tracing import UNSUPPORTED, Values

_COPIES = {"clone", "contiguous", "detach", "data", "to", "type", "type_as", "cpu", "cuda"}
_COPIES |= {"float", "double", "half", "bfloat16", "requires_grad", "as_tensor"}
_READS_VALUES = {"bool", "item", "int", "index", "tolist", "numpy", "array"}
_READS_SHAPE = {"ones_like", "zeros_like", "full_like", "new_ones", "new_zeros", "new_full"}
_READS_SHAPE |= {"new_tensor", "new_empty", "empty_like"}
_LIKE_ANOTHER = {"to", "type_as", "expand_as", "view_as", "reshape_as"}
_TAILS = ("softmax", "log_softmax", "argmax", "logsumexp")


@dataclass(frozen=True, eq=False)
class Tail(Unfinished):
    """Probabilities or a class. It is a network's end, and an error anywhere else."""

    scores: Values
    call: int  # which of the calls to `_TAILS` was given the scores
    complete: bool  # a log-sum-exp is not, until it is taken from the scores


class Rerun(TorchFunctionMode):
    """Keeps the scores before each softmax, and leaves out a dropout that `forward` leaves on."""

    def __init__(self) -> None:
        super().__init__()
        self.scores: list[torch.Tensor] = []

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, kwargs = _name(func), kwargs or {}
        if name in _TAILS:
            self.scores.append((args[0] if args else kwargs["input"]).clone())
        return args[0] if "dropout" in name else func(*args, **kwargs)


class Watcher(TorchFunctionMode):
    """Repeats each torch function that is applied to the sample."""

    def __init__(self, module: torch.nn.Module) -> None:
        super().__init__()
        self.known: dict[int, tuple[torch.Tensor, Any]] = {}  # holding a tensor keeps its id
        self._owners = {id(p): name.rpartition(".")[0] for name, p in module.named_parameters()}
        self._place, self._tail_calls, self._formulas = "", 0, Formulas()

    def remember(self, tensor: torch.Tensor, traced: Any) -> None:
        self.known[id(tensor)] = tensor, traced

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs, name = dict(kwargs or {}), _name(func)
        args = args or [kwargs.pop(key) for key in ("input", "tensors") if key in kwargs]
        self._tail_calls += name in _TAILS
        read = _flattened(args[:1] if name in _LIKE_ANOTHER else [*args, *kwargs.values()])
        if name in _READS_SHAPE or not any(id(part) in self.known for part in read):
            return func(*args, **kwargs)
        operands = [self._operand(part) for part in args]
        options = {key: self._operand(part) for key, part in kwargs.items()}
        result = func(*args, **kwargs)
        tensors = _flattened([args[0] if name == "setitem" else result])
        tensors = [part for part in tensors if isinstance(part, torch.Tensor)]
        if not tensors and name not in _READS_VALUES:
            return result
        owner = next((self._owners[id(part)] for part in read if id(part) in self._owners), "")
        step = name + (f" in {owner!r}" if owner else self._place)
        self._place = f" after {owner!r}" if owner else self._place
        if not tensors:
            raise StepError(f"{step}: forward reads the sample's values, so it may take any course")
        try:
            with naming(step):
                traced = self._step(step, func, args, kwargs, operands, options, tensors)
        except StepError as error:
            traced = [Unfinished(error)] * len(tensors)
        for tensor, each in zip(tensors, traced, strict=True):
            if each is not None:
                self.remember(tensor, each)
        return result

    def _operand(self, part: Any) -> Any:
        if isinstance(part, list | tuple) and any(id(item) in self.known for item in part):
            return [self._operand(item) for item in part]
        if id(part) in self.known:
            return self.known[id(part)][1]
        return numbers(part) if isinstance(part, torch.Tensor) else part

    def _step(
        self,
        step: str,
        func: Callable[..., Any],
        args: Sequence[Any],
        kwargs: dict[str, Any],
        operands: list[Any],
        options: dict[str, Any],
        results: list[torch.Tensor],
    ) -> list[Any]:
        name, x, shape = _name(func), operands[0], tuple(results[0].shape)
        if name in _COPIES and (results[0].is_floating_point() or isinstance(x, Tail)):
            return [x]
        if name == "broadcast_tensors":  # as a distribution does to its mean and deviation
            return [_broadcast(part, shape) for part in _flattened(operands)]
        if tail := self._tail(step, name, operands, options, args[0]):
            return [tail]
        if name in WHOLE_TENSOR or len(results) > 1:
            require_finished(*_flattened([*operands, *options.values()]))
            if name in MOVES:
                return moved(name, func, args, operands, kwargs)
            if len(results) > 1:
                raise InputError(UNSUPPORTED)
            return [apply(name, operands, options, shape)]

        def usual() -> Any:
            with naming(step):
                require_finished(*_flattened([*operands, *options.values()]))
                return apply(name, operands, options, shape)

        def evaluate(arrays: list[Any]) -> Any:
            given = [torch.tensor(x) if isinstance(x, np.ndarray) else x for x in arrays]
            named = dict(zip(options, given[len(operands) :], strict=True))
            return func(*given[: len(operands)], **named).numpy()

        given = [*operands, *options.values()]
        return [self._formulas.follow(given, usual, evaluate, given)]

    def _tail(
        self, step: str, name: str, operands: list[Any], options: Any, given: Any
    ) -> Tail | None:
        x, second = operands[0], operands[1] if len(operands) > 1 else options.get("dim")
        if name == "sub" and isinstance(second, Tail) and not second.complete:
            return replace(second, complete=True) if x is second.scores else None
        ended = isinstance(x, Tail) and x.complete
        if name in _TAILS:
            scores = x.scores if ended else as_values(x)
            if not 1 < scores.at.size == given.shape[-1 if second is None else second]:
                raise InputError("it must run over all of a sample's outputs")
            if ended:
                return None if name == "logsumexp" else x
            error = StepError(f"{step}: {name} can only be the last step of a dense chain")
            return Tail(error, scores, self._tail_calls - 1, name != "logsumexp")
        reshapes = name in ("view", "reshape", "flatten", "squeeze", "unsqueeze")
        return x if ended and (reshapes or name in ("log", "exp", "long")) else None


def _broadcast(part: Any, shape: tuple[int, ...]) -> Any:
    if isinstance(part, Traced):
        return part.affine(shift=np.zeros(shape))
    return part if isinstance(part, Unfinished) else None


def _flattened(parts: Sequence[Any]) -> list[Any]:
    return [item for part in parts for item in (part if isinstance(part, list | tuple) else [part])]


def _name(func: Any) -> str:
    name = func.__self__.__name__ if func.__name__ == "__get__" else func.__name__
    return name.strip("_")


def numbers(tensor: torch.Tensor) -> Reals:
    return tensor.detach().cpu().double().numpy().copy()
