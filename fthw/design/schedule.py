"""When the folded datapath does what. The hardware is built to these figures."""

from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from ..core.formats import Rounding
from ..core.quantized import QuantizedLayer, QuantizedNetwork, Requantizer


@dataclass(frozen=True)
class ActivationStages:
    """Which register stages an activation needs besides saturation, which they all have."""

    gain: bool  # fetches a neuron's own gain
    scale: bool
    shift: bool
    round: bool
    table: bool

    @classmethod
    def of(cls, finish: Requantizer) -> "ActivationStages":
        varies = bool(np.ptp(finish.places))
        rounds = finish.rounding is not Rounding.FLOOR and bool(finish.places.max() > 0)
        scales = finish.gains is not None
        gain = finish.gains is not None and bool(np.ptp(finish.gains, axis=1).any())
        return cls(gain, scales or varies, varies, rounds, finish.table is not None)

    @property
    def by_neuron(self) -> bool:
        """Whether it must be told whose sum it is given."""
        return self.gain or self.shift

    @property
    def cycles(self) -> int:
        return self.gain + self.scale + self.shift + self.round + 1 + self.table


@dataclass(frozen=True)
class Schedule:
    """Row j of a layer runs on lane `j % lanes`, in turn `j // lanes`. A row is a neuron.

    But if the outputs are `voted`, output j takes the rows 3j, 3j + 1 and 3j + 2.
    """

    network: QuantizedNetwork
    lanes: int
    checks: int = 0
    voted: bool = False
    loadable: bool = False

    @property
    def first_rows(self) -> list[int]:
        """Of each layer's weights in their memory, which the layers share if it is loadable."""
        return [*accumulate(self._weight_rows[:-1], initial=0)] if self.loadable else [0]

    @property
    def row_bits(self) -> int:
        rows = sum(self._weight_rows) if self.loadable else max(self._weight_rows)
        return max(rows - 1, 1).bit_length()

    @property
    def _weight_rows(self) -> list[int]:
        return [self.turns(layer) * layer.inputs for layer in self.network.layers]

    def repeats(self, layer: QuantizedLayer) -> int:
        return 3 if self.voted and layer is self.network.layers[-1] else 1

    def rows(self, layer: QuantizedLayer) -> int:
        return layer.neurons * self.repeats(layer)

    def turns(self, layer: QuantizedLayer) -> int:
        return -(-self.rows(layer) // self.lanes)

    def last_turn_lanes(self, layer: QuantizedLayer) -> int:
        return (self.rows(layer) - 1) % self.lanes + 1

    def turn_cycles(self, layer: QuantizedLayer) -> int:
        """One for the bias and one per input, but enough for the turn before to leave the lanes.

        Each check lane costs one pass over the lanes, and two cycles more.
        """
        return max(layer.inputs + 1, self.lanes, self.checks * (self.lanes + 2))

    def draining(self, layer: QuantizedLayer) -> int:
        """From when the accumulators hold a layer's last sums until its activation has them all."""
        lanes = self.last_turn_lanes(layer)
        return max(lanes + (self.repeats(layer) > 1), self.checks * (lanes + 3))

    @property
    def summed(self) -> int:
        """The cycle, counted from its issue, in which a step shows in the accumulators.

        Three fetch it; then come a subtraction if one is needed, the product, addend and sum.
        """
        return 6 + self.network.layers[0].radial

    @property
    def latency(self) -> int:
        """Cycles from the first beat in to the last beat out, when idle and with no stalls."""
        inputs, *_, outputs = self.network.sizes
        return inputs + 1 + sum(map(self._span, self.network.layers)) + outputs

    @property
    def interval(self) -> int:
        """Cycles between inferences with no stalls: the lanes, loading or sending sets the pace."""
        layers = self.network.layers
        computing = sum(map(self._span, layers[:-1])) + self._busy(layers[-1]) + 1
        loading = self._busy(layers[0]) + layers[0].inputs + 1
        sending = self._span(layers[-1]) + layers[-1].neurons
        return max(computing, loading, sending)

    def _busy(self, layer: QuantizedLayer) -> int:
        return self.turns(layer) * self.turn_cycles(layer)

    def _span(self, layer: QuantizedLayer) -> int:
        """From a layer's first step to the next layer's."""
        leaving = self.draining(layer) + ActivationStages.of(layer.finish).cycles
        return self._busy(layer) + self.summed + leaving + 1
