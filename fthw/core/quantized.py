"""The integer network: the one definition that hardware, emulator and campaign all follow."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from .arrays import Codes, Reals, as_rows
from .errors import InputError
from .formats import MAX_BITS, Rounding, Word, step
from .model import Model
from .network import Network, squared_distances
from .schema import Schema

_VALUES_PER_BLOCK = 1 << 15  # rows are processed in blocks that stay in the processor's cache


@dataclass(frozen=True, eq=False)
class Requantizer:
    """Turns accumulators into a layer's output codes, and is its activation.

    In order: neuron j's accumulator is multiplied by a gain, which may depend on its sign; it is
    divided by `2**shift[j]` and rounded; the result, called the level, saturates at `low` and
    `high` (a ReLU if `low` is 0); and if there is a table, the code is `table[level - low]`.

    A leaky ReLU's gain is `slope / 2**slope_frac` below zero. Any other is in `gain`, as whole
    numbers: a row for accumulators below zero and a row for the rest, with a column per neuron.
    """

    word: Word
    shift: Codes
    low: int
    high: int
    rounding: Rounding = Rounding.HALF_UP
    table: Codes | None = None
    slope: int = 1
    slope_frac: int = 0
    gain: Codes | None = field(default=None, metadata={"saved_if_set": True})

    def __post_init__(self) -> None:
        object.__setattr__(self, "rounding", Rounding(self.rounding))
        if self.low > self.high or self.slope < 0 or self.slope_frac < 0:
            raise InputError("an activation must have low <= high and no negative slope")
        if (gain := self.gain) is not None:
            if gain.shape != (2, len(self.shift)) or gain.dtype != np.int64 or gain[1].min() < 1:
                raise InputError("gains must be int64, two per neuron, and the second above 0")
            if (self.slope, self.slope_frac) != (1, 0):
                raise InputError("an activation has a slope or gains, and not both")
        if self.table is not None and self.table.shape != (self.high - self.low + 1,):
            raise InputError(f"levels {self.low} to {self.high} need one table entry each")
        if not self.word.holds([self.low, self.high] if self.table is None else self.table):
            raise InputError(f"an activation gives codes that do not fit {self.word}")

    @cached_property
    def gains(self) -> Codes | None:
        """`gain`, or a leaky ReLU's in the same form; None if accumulators pass as they are."""
        if self.slope == 1 << self.slope_frac:
            return self.gain
        return np.repeat([[self.slope], [1 << self.slope_frac]], len(self.shift), axis=1)

    @property
    def places(self) -> Codes:
        """The shift that follows `gains`."""
        return self.shift + self.slope_frac * (self.slope != 1 << self.slope_frac)

    @property
    def factors(self) -> Reals:
        """`gains` and `places` together: what one step of an accumulator adds to its level."""
        return step(self.places) * (np.ones((2, 1)) if self.gains is None else self.gains)

    @property
    def largest_odd_gain(self) -> int:
        """Without its factors of 2, which cost a float no digits."""
        sizes = np.maximum(np.abs(1 if self.gains is None else self.gains), 1)
        return int((sizes // (sizes & -sizes)).max())

    @property
    def growth(self) -> int:
        """The most bits that an accumulator gains on the way to its level."""
        gain = 0 if self.gains is None else int(np.abs(self.gains).max()).bit_length()
        return gain - min(int(self.places.min()), 0)

    @property
    def turns(self) -> bool:
        """Whether some neuron's code both rises and falls as its accumulator rises."""
        if self.gain is not None and self.gain.min() < 0:
            return True
        return self.table is not None and {-1, 1} <= {*np.sign(np.diff(self.table)).tolist()}

    def levels(self, accumulators: Codes) -> Codes:
        if self.gains is not None:
            accumulators = accumulators * np.where(accumulators < 0, *self.gains)
        levels = self.rounding.shift(accumulators, self.places)
        return levels.clip(self.low, self.high, levels)

    def __call__(self, accumulators: Codes) -> Codes:
        levels = self.levels(accumulators)
        return levels if self.table is None else self.table[levels - self.low]


@dataclass(frozen=True, eq=False)
class QuantizedLayer:
    """Weight codes as [neurons, inputs], with the words and scales around them.

    `acc_frac` and `output_frac` give each neuron's fraction bits. Weight [j, i] therefore has
    `acc_frac[j]` less those of input i, and a bias has `acc_frac[j]`. A radial layer's weights are
    centres with the inputs' fraction bits. With no `activation`, the accumulator is the output.
    """

    weights: Codes
    bias: Codes | None
    input_word: Word
    weight_word: Word
    acc_frac: Codes
    output_frac: Codes
    activation: Requantizer | None = None
    radial: bool = False
    # Room for other biases than these, where they can be replaced.
    bias_bits: int | None = field(default=None, metadata={"saved_if_set": True})

    def __post_init__(self) -> None:
        if self.weights.ndim != 2 or not self.weights.size or self.weights.dtype != np.int64:
            raise InputError("weight codes must be int64 with the shape [neurons, inputs]")
        if not self.weight_word.holds(self.weights):
            raise InputError(f"a layer has weight codes that do not fit {self.weight_word}")
        if self.radial and self.bias is not None:
            raise InputError("a radial layer has no bias")
        for values in (self.bias, self.acc_frac, self.output_frac, self.finish.shift):
            if values is not None and (values.shape != (self.neurons,) or values.dtype != np.int64):
                raise InputError("biases, fraction bits and shifts must be int64, one per neuron")
        if self.acc_word.bits + (self.finish.largest_odd_gain - 1).bit_length() > MAX_BITS:
            raise InputError(f"a layer's accumulator and gain need more than {MAX_BITS} bits")
        if self.acc_word.bits + self.finish.growth > 62 or self.finish.places.max() > 62:
            raise InputError("a layer's shifts need more than 62 bits")

    @property
    def neurons(self) -> int:
        return self.weights.shape[0]

    @property
    def inputs(self) -> int:
        return self.weights.shape[1]

    @cached_property
    def bias_word(self) -> Word | None:
        """The narrowest signed word for the biases: padding would add fault sites."""
        if self.bias is None:
            return None
        narrowest = Word.holding(self.bias.min(), self.bias.max(), signed=True)
        return Word(True, max(narrowest.bits, self.bias_bits or 0))

    @cached_property
    def product_range(self) -> tuple[int, int]:
        """The least and greatest product of any stored bits."""
        x, w = self.input_word, self.weight_word
        corners = [self.product(a, b) for a in (x.min, x.max) for b in (w.min, w.max)]
        return (0 if self.radial else min(corners)), max(corners)

    @cached_property
    def acc_word(self) -> Word:
        """Just wide enough for any stored bits, so that no faulty weight can overflow it."""
        low, high = (self.inputs * end for end in self.product_range)
        if bias := self.bias_word:
            low, high = low + bias.min, high + bias.max
        return Word.holding(low, high, signed=True)

    @cached_property
    def finish(self) -> Requantizer:
        """`activation`, or else mere saturation, which only a faulty lane can reach."""
        word = self.acc_word
        return self.activation or Requantizer(
            word, np.zeros(self.neurons, np.int64), word.min, word.max
        )

    @property
    def output_word(self) -> Word:
        return self.finish.word

    def product(self, x: Any, weight: Any) -> Any:
        """What one input adds to one accumulator."""
        return (x - weight) ** 2 if self.radial else x * weight

    def accumulate(
        self, x: Codes, weights: Codes | None = None, bias: Codes | None = None
    ) -> Codes:
        """Accumulators as [..., samples, neurons]. `weights` and `bias` replace the stored ones."""
        stored = self._weights_in_floats
        a, b = x.astype(stored.dtype), stored if weights is None else weights.astype(stored.dtype)
        sums = (squared_distances(a, b) if self.radial else a @ b.mT).astype(np.int64)
        bias = self.bias if bias is None else bias
        return sums if bias is None else sums + bias

    @cached_property
    def _weights_in_floats(self) -> Any:
        """Floats hold the sums exactly, and only floats have a fast matrix product."""
        exact = np.float32 if self.acc_word.bits + 2 * self.radial <= 25 else np.float64
        return np.asfortranarray(self.weights, exact)


@dataclass(frozen=True)
class Saturation:
    """How many of some samples lie beyond what the input word holds. False if none does."""

    samples: int
    rows: int
    features: dict[str, int]  # the rows in which each feature saturates, the commonest first

    def __bool__(self) -> bool:
        return self.rows > 0

    def __str__(self) -> str:
        named = [f"{name} ({rows:,})" for name, rows in self.features.items()]
        more = f" and {len(named) - 3} more" if len(named) > 3 else ""
        where = f", in {', '.join(named[:3])}{more}" if named else ""
        return f"{self.rows:,} of {self.samples:,} rows saturate at the inputs{where}"


@dataclass(frozen=True, eq=False)
class QuantizedNetwork(Model):
    """Integer layers, how to encode their inputs, and the float network they came from."""

    layers: Sequence[QuantizedLayer]
    schema: Schema
    input_frac: Codes  # per feature, after the schema's scaling
    output_range: Reals  # per output, greatest less least on the calibration data, in target units
    source: Network
    input_rounding: Rounding = Rounding.HALF_UP
    # Samples are whole counts, and are their own codes.
    raw_inputs: bool = field(default=False, metadata={"saved_if_set": True})

    def __post_init__(self) -> None:
        object.__setattr__(self, "layers", tuple(self.layers))
        object.__setattr__(self, "input_rounding", Rounding(self.input_rounding))
        self._check_sizes()
        if self.input_frac.shape != self.sizes[:1] or self.output_range.shape != self.sizes[-1:]:
            raise InputError("there must be fraction bits per input and a range per output")
        for number, (layer, reader) in enumerate(zip(self.layers, self.layers[1:], strict=False)):
            if layer.output_word != reader.input_word or reader.radial:
                raise InputError(f"layer {number + 1} cannot read the codes of layer {number}")
        if self.raw_inputs and (self.input_frac.any() or not self.schema.inputs.is_identity):
            raise InputError("raw inputs cannot be scaled; quantize the model again")
        if self.schema.classifies and np.ptp(self.layers[-1].output_frac):
            raise InputError("a classifier's outputs must share one scale, to be comparable")

    @property
    def input_word(self) -> Word:
        return self.layers[0].input_word

    @property
    def output_word(self) -> Word:
        return self.layers[-1].output_word

    def weight_frac(self, number: int) -> Codes:
        """The fraction bits of each weight of a layer, as [neurons, inputs]."""
        layer = self.layers[number]
        inputs = self.layers[number - 1].output_frac if number else self.input_frac
        frac = inputs if layer.radial else layer.acc_frac[:, None] - inputs
        return np.broadcast_to(frac, layer.weights.shape)

    @cached_property
    def input_limits(self) -> Codes | None:
        """The float model's clamp, as each feature's least and greatest code."""
        if (limits := self.source.input_limits) is None:
            return None
        limits = self._from_source_units(limits)
        return np.sort(self.input_word.quantize(limits, self.input_frac, self.input_rounding), 0)

    def saturation(self, x: Any) -> Saturation:
        """The rows with a feature more than a step beyond the input word.

        What the float model itself clamps or saturates loses nothing here, and does not count.
        """
        with np.errstate(over="ignore"):
            values = self._from_source_units(self.source.scaled_inputs(x))
            beyond = self.input_word.saturates(values, self.input_frac)
        counts = beyond.sum(axis=0)
        features = {
            self.schema.feature_name(at): int(counts[at])
            for at in np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        }
        return Saturation(len(beyond), int(beyond.any(axis=1).sum()), features)

    def encode(self, x: Any) -> Codes:
        """Samples in users' units to input codes."""
        return self._in_blocks(self._encode, self.schema.rows(x))

    def decode(self, codes: Codes) -> Reals:
        """Output codes to real outputs."""
        return self.schema.outputs.undo(codes * step(self.layers[-1].output_frac))

    def check_codes(self, codes: Any) -> Codes:
        """Users' input codes as [samples, inputs], refused unless they fit the input word."""
        word = self.input_word
        ready = isinstance(codes, np.ndarray) and codes.dtype == np.int64 and codes.size > 0
        if ready and codes.shape[1:] == self.sizes[:1] and word.holds(codes):
            return codes
        rows = as_rows(codes, self.sizes[0], "codes")
        if not word.holds(rows) or (rows != np.floor(rows)).any():
            raise InputError(f"input codes must be whole numbers from {word.min} to {word.max}")
        return rows.astype(np.int64)

    def trace(self, codes: Codes) -> list[Codes]:
        """The input codes, then each layer's output codes."""
        values = [codes]
        for layer in self.layers:
            sums = layer.accumulate(values[-1])
            values.append(layer.activation(sums) if layer.activation else sums)
        return values

    def infer(self, codes: Codes) -> Codes:
        """Input codes to output codes, with no faults."""
        return self._in_blocks(lambda block: self.trace(block)[-1], codes)

    def forward(self, x: Any) -> Reals:
        rows = self.schema.rows(x)
        return self.decode(self._in_blocks(lambda block: self.trace(self._encode(block))[-1], rows))

    def _encode(self, rows: Reals) -> Codes:
        scaling = self.schema.inputs
        with np.errstate(over="ignore"):  # a huge value saturates like any other
            steps = rows - scaling.offset
            steps /= scaling.scale * step(self.input_frac)
        codes = self.input_word.quantize_in_place(steps, self.input_rounding)
        return codes if self.input_limits is None else codes.clip(*self.input_limits)

    def _from_source_units(self, values: Reals) -> Reals:
        """The float model's scaled inputs under this one's scaling; exact if the two are equal."""
        own, theirs = self.schema.inputs, self.source.schema.inputs
        return values * (theirs.scale / own.scale) + own.apply(theirs.offset)

    def _in_blocks(self, function: Callable[[Any], Codes], rows: Any) -> Codes:
        count = round(len(rows) / max(_VALUES_PER_BLOCK // max(self.sizes), 256))
        if count <= 1:
            return function(rows)
        return np.concatenate([function(block) for block in np.array_split(rows, count)])
