"""The float network."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from .activations import Activation
from .arrays import Reals, as_reals
from .dataset import Task
from .errors import InputError
from .formats import Format
from .model import Model
from .schema import Scaling, Schema


def _matrix(values: Any) -> Reals:
    weights = as_reals(values, "weights")
    if weights.ndim != 2 or weights.size == 0:
        raise InputError(f"weights must have the shape [neurons, inputs], not {weights.shape}")
    return weights


@dataclass(frozen=True, eq=False)
class Dense:
    """`activation(weights @ x + bias)`, with weights as [neurons, inputs].

    A layer trained in fixed point keeps its formats. `weight_formats` has one per neuron, all of
    one word, and the weights lie on their grids. Outputs are rounded to `output_format`.
    """

    weights: Reals
    bias: Reals | None = None
    activation: Activation = Activation()  # noqa: RUF009 (it is frozen)
    weight_formats: tuple[Format, ...] | None = None
    output_format: Format | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "weights", _matrix(self.weights))
        if self.bias is not None:
            bias = as_reals(self.bias, "bias")
            if bias.shape != self.weights.shape[:1]:
                raise InputError(f"{len(self.weights)} neurons cannot have {bias.size} biases")
            object.__setattr__(self, "bias", bias)
        _require_one_or_one_each(self.activation.slope, len(self.weights), "slopes")
        formats = self.weight_formats
        if formats and (len(formats), len({f.word for f in formats})) != (len(self.weights), 1):
            raise InputError("a layer needs one weight format per neuron, all of one word")

    def accumulate(self, x: Reals) -> Reals:
        sums = x @ self.weights.T
        return sums if self.bias is None else sums + self.bias

    def activate(self, sums: Reals) -> Reals:
        return _rounded(self.activation(sums), self.output_format)

    @property
    def bounds(self) -> Reals:
        """The least and greatest output that it can give, with 1e120 for no bound."""
        return _rounded(np.clip(self.activation.bounds, -1e120, 1e120), self.output_format)


def _require_one_or_one_each(values: Any, neurons: int, name: str) -> None:
    if np.shape(values) not in ((), (neurons,)):
        raise InputError(f"{neurons} neurons cannot have {np.size(values)} {name}")


def _rounded(values: Reals, format: Format | None) -> Reals:
    return values if format is None else format.decode(format.encode(values))


@dataclass(frozen=True, eq=False)
class Radial:
    """Gaussian nodes `exp(-|x - c|² / width)`. The centres are the weights, as [nodes, inputs].

    `width` is one number, or one for each node.
    """

    weights: Reals
    width: float | Reals

    def __post_init__(self) -> None:
        object.__setattr__(self, "weights", _matrix(self.weights))
        widths = as_reals(self.width, "an RBF's width")
        _require_one_or_one_each(widths, len(self.weights), "widths")
        if widths.min() <= 0:
            raise InputError(f"an RBF's width must be above 0, not {widths.min()}")
        if widths.ndim:
            alike = np.ptp(widths) <= 1e-12 * widths.min()
            object.__setattr__(self, "width", float(widths[0]) if alike else widths)

    def accumulate(self, x: Reals) -> Reals:
        return np.maximum(squared_distances(x, self.weights), 0)

    def activate(self, sums: Reals) -> Reals:
        return np.exp(-sums / self.width)

    @property
    def bounds(self) -> Reals:
        return np.array([0.0, 1.0])


def squared_distances(x: Any, centres: Any) -> Any:
    """`|x - c|²` as [samples, centres], for arrays or tensors."""
    lengths = (centres * centres).sum(-1)[..., None, :]
    return (x * x).sum(-1)[..., None] - 2 * (x @ centres.mT) + lengths


Layer = Dense | Radial


@dataclass(frozen=True, eq=False)
class Network(Model):
    """A chain of float layers. Only the first may be radial."""

    layers: Sequence[Layer]
    schema: Schema
    input_format: Format | None = None  # of a network trained in fixed point, after scaling
    # The model's own clamp on its scaled inputs, as [low and high, features]; an open end is
    # infinite. Models with none are saved without it, since results name a model by its hash.
    input_limits: Reals | None = field(default=None, metadata={"saved_if_set": True})

    def __post_init__(self) -> None:
        object.__setattr__(self, "layers", tuple(self.layers))
        self._check_sizes()
        if any(isinstance(layer, Radial) for layer in self.layers[1:]):
            raise InputError("only a network's first layer can be radial")
        if self.input_limits is not None:
            limits = np.asarray(self.input_limits, np.float64)
            if limits.shape != (2, self.sizes[0]) or not (limits[0] <= limits[1]).all():
                raise InputError("a clamp needs a low and a high limit per feature, in that order")
            object.__setattr__(self, "input_limits", limits)

    @classmethod
    def unscaled(cls, layers: Sequence[Layer], task: Task | str, **meaning: Any) -> Self:
        """A network that takes and gives values as they are. `meaning` goes to the `Schema`."""
        inputs = Scaling.identity(layers[0].weights.shape[1])
        outputs = Scaling.identity(len(layers[-1].weights))
        return cls(layers, Schema(Task(task), inputs, outputs, **meaning))

    def scaled_inputs(self, x: Any) -> Reals:
        """What the first layer reads: the samples scaled, clamped and rounded as the model says."""
        values = self.schema.inputs.apply(self.schema.rows(x))
        if self.input_limits is not None:
            values = values.clip(*self.input_limits)
        return _rounded(values, self.input_format)

    def trace(self, x: Any) -> list[Reals]:
        """The scaled inputs, then each layer's outputs."""
        values = [self.scaled_inputs(x)]
        for layer in self.layers:
            values.append(layer.activate(layer.accumulate(values[-1])))
        return values

    def forward(self, x: Any) -> Reals:
        return self.schema.outputs.undo(self.trace(x)[-1])

    def with_plain_scores(self) -> Self:
        """This network with no scaling of its outputs, which a classifier cannot have.

        The last layer takes the scaling in if it can, and gives up the rounding that came before.
        That rounding could only have turned one class's lead into a tie.
        """
        scaling, (*hidden, last) = self.schema.outputs, self.layers
        if scaling.is_identity:
            return self
        only_stretches = scaling.scale.min() > 0 and not scaling.offset.any()
        passing = [Activation(), Activation("relu")] if only_stretches else [Activation()]
        if isinstance(last, Dense) and last.activation in passing:
            bias = scaling.undo(np.zeros(len(scaling)) if last.bias is None else last.bias)
            layers = [*hidden, Dense(last.weights * scaling.scale[:, None], bias, last.activation)]
        else:
            layers = [*self.layers, Dense(np.diag(scaling.scale), scaling.offset)]
        schema = replace(self.schema, outputs=Scaling.identity(len(scaling)))
        return replace(self, layers=layers, schema=schema)

    def for_targets(self, y: Any) -> Self:
        """Labels also make a classifier of an import whose scores were scaled to be rounded."""
        if self.schema.task_guessed and getattr(self.layers[-1], "output_format", None):
            settled = super(Network, self.with_plain_scores()).for_targets(y)
            if settled.schema.classifies:
                return settled
        return super().for_targets(y)

    def with_schema(self, schema: Schema) -> Self:
        """A final sigmoid is part of a regression, but a classifier leaves it to the host."""
        *hidden, last = self.layers
        if isinstance(last, Dense) and schema.task is not self.schema.task:
            if self.schema.host_sigmoid:
                last = replace(last, activation=Activation("sigmoid"))
                schema = replace(schema, host_sigmoid=False)
            elif schema.classifies and last.activation.name == "sigmoid":
                last = replace(last, activation=Activation(), output_format=None)
                schema = replace(schema, host_sigmoid=True)
        return replace(self, layers=[*hidden, last], schema=schema)
