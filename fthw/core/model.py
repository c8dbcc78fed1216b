"""What float and quantized networks have in common."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .arrays import Reals
from .dataset import Dataset
from .errors import InputError
from .files import PathLike
from .progress import log
from .results import Cells, Result
from .saving import save_model
from .schema import Scaling, Schema
from .seen import SeenRows, trainable


class Model(Result):
    schema: Schema
    layers: Sequence[Any]

    @abstractmethod
    def forward(self, x: Any) -> Reals:
        """Real outputs as [samples, outputs]: in target units, and before any softmax."""

    def predict(self, x: Any) -> NDArray[Any]:
        """Labels or values."""
        return self.schema.predict(self.forward(x))

    def score(self, x: Any, y: Any) -> float:
        """Accuracy, or mean squared error in target units."""
        model = self.for_targets(y)
        return model.schema.score(model.forward(x), y)

    def for_targets(self, y: Any) -> Self:
        """This model, with a guessed task settled by the targets `y`, if there are any."""
        task = self.schema.task_of(y) if self.schema.task_guessed and y is not None else None
        return self if task is None else self.with_schema(self.schema.with_task(task))

    def for_data(self, data: Dataset) -> Self:
        """`for_targets`, also taking from `data` any column names and layout that it lacks."""
        model = self.for_targets(data.y)
        known = {name: getattr(model.schema, name) or new for name, new in data.columns.items()}
        return model.with_schema(replace(model.schema, **known))._with_usual_scale(data)

    def for_training(self, x: Any, y: Any) -> tuple[Self, Reals, Any]:
        """Before more training: the rows that are not held out, and this model remembering them."""
        x, known = self.schema.rows(x), self.schema.split
        kept = trainable(known, x)
        if len(kept) < len(x):
            if y is not None:
                self.schema.truth(y, len(x))
            x, y = x[kept], None if y is None else np.asarray(y)[kept]
        model: Any = self  # a float `source` does not learn these rows, so it keeps its schema
        schema = replace(self.schema, split=SeenRows.starting(x, known).trained_on(x))
        return replace(model, schema=schema), x, y

    def _with_usual_scale(self, data: Dataset) -> Self:
        """Divide by the data's usual scale, unless the targets show that raw values work better."""
        source = getattr(self, "source", self)
        said = source.schema.training or source.schema.user_scaling
        said = said or getattr(self, "raw_inputs", False)
        if said or not source.schema.inputs.is_identity or not data.usual_scale:
            return self
        to_unit = Scaling(np.zeros(self.sizes[0]), np.full(self.sizes[0], data.usual_scale))
        scaled = self.with_schema(self.schema.with_user_scaling(to_unit))
        if data.y is None:
            better = source is self  # a quantized model keeps the scale it was calibrated for
        else:
            gain = scaled.score(data.x, data.y) - self.score(data.x, data.y)
            better = gain > 0 if self.schema.classifies else gain < 0
        if better:
            log.warning(
                "the model is given the data / %g; --input-scale sets another", data.usual_scale
            )
        return scaled if better else self

    def with_schema(self, schema: Schema) -> Self:
        """The same layers under another schema, for a quantized model. `Network` has its own."""
        model: Any = self
        own = model.source.schema  # the quantizer may have scaled its inputs in another way
        inputs = (own.with_user_scaling(schema.user_scaling) if schema.user_scaling else own).inputs
        source = model.source.with_schema(replace(schema, inputs=inputs))
        if source.schema.host_sigmoid != self.schema.host_sigmoid and not schema.classifies:
            raise InputError("its final sigmoid was cut off; quantize it again as a regression")
        if source.schema.host_sigmoid != self.schema.host_sigmoid and schema.multi_label:
            raise InputError("it was quantized with its sigmoids; quantize it again as multi-label")
        spread = model.output_range * np.abs(schema.outputs.scale / self.schema.outputs.scale)
        return replace(model, schema=schema, source=source, output_range=spread)

    def save(self, path: PathLike) -> None:
        """Write a `.fthw` file."""
        if str(path).lower().endswith(".onnx"):
            raise InputError(f"{path} would not be ONNX; use `fthw convert` or fthw.to_onnx")
        save_model(self, path)

    @property
    def sizes(self) -> tuple[int, ...]:
        """The number of inputs, then of neurons in each layer."""
        return (len(self.schema.inputs), *(len(layer.weights) for layer in self.layers))

    def _check_sizes(self) -> None:
        if not self.layers:
            raise InputError("a network needs at least one layer")
        for number, (layer, given) in enumerate(zip(self.layers, self.sizes, strict=False)):
            if (taken := layer.weights.shape[1]) != given:
                raise InputError(f"layer {number} takes {taken} inputs, but is given {given}")
        if (outputs := len(self.schema.outputs)) != self.sizes[-1]:
            raise InputError(f"the last layer has {self.sizes[-1]} neurons, not {outputs}")

    def headline(self) -> str:
        return f"<{type(self).__name__} {'-'.join(map(str, self.sizes))}, {self.schema.task}>"

    def cells(self) -> Cells:
        rows = [
            (f"L{at}", *layer.weights.shape[::-1], getattr(layer, "activation", "gaussian"))
            for at, layer in enumerate(getattr(self, "source", self).layers)
        ]
        return ["layer", "inputs", "neurons", "activation"], rows
