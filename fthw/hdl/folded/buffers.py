"""The path from the drain to the lanes' next operands and to the output port."""

from typing import Any

from amaranth import Module, Shape, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out

from ...core.formats import Word
from ...core.quantized import QuantizedNetwork
from ...design.design import Design
from ...design.schedule import ActivationStages
from ..activation import Activator
from ..injection import Slot, inject, slots_member
from ..logic import code_of_layer, pick, register, shape_of, without_reset
from .steering import Steering, steering_signature


def operand_shape(network: QuantizedNetwork) -> Shape:
    """What holds the inputs of any layer."""
    words = [layer.input_word for layer in network.layers]
    return shape_of(Word.holding(min(w.min for w in words), max(w.max for w in words)))


def operand_cycle(design: Design) -> int:
    """When the lanes get their input. A lane with a voter of its own holds it after that."""
    return 2 if design.protection.checks and design.protection.activation else 3


class Buffers(wiring.Component):
    """Stores the inputs and each layer's activated sums, for the lanes and for the output port.

    Each `hit` has a bit per fault slot, a cycle before the word that it names is read.
    """

    steering: Steering
    received: Signal  # from the input stream
    sum: Signal  # from the drain
    last_sum: Signal  # from the vote on the outputs, if there is one
    slots: list[Slot]
    x_hit: Signal
    result_hit: Signal
    x: Signal  # the step's input, in `operand_cycle`
    result: Signal

    def __init__(self, design: Design) -> None:
        self._design, network = design, design.network
        super().__init__(
            {
                "steering": In(steering_signature(design.schedule)),
                "received": In(network.input_word.bits),
                "sum": In(shape_of(design.acc_word)),
                "last_sum": In(shape_of(design.acc_word)),
                "slots": slots_member(design),
                "x_hit": In(design.fault_slots),
                "result_hit": In(design.fault_slots),
                "x": Out(operand_shape(network)),
                "result": Out(shape_of(network.output_word)),
            }
        )
        without_reset(self.x, self.result)

    def elaborate(self, platform: object) -> Module:
        m, steering, layers = Module(), self.steering, self._design.network.layers
        codes, total = [self.received], self.sum
        if self._design.protection.checks == 1:  # it waits for the verdict here, in both copies
            total = register(m, total, "sum_checked")
        for at, layer in enumerate(layers):
            name = f"activator{at}"
            m.submodules[name] = activator = Activator(self._design.acc_word, layer.finish, name)
            m.d.comb += activator.sum.eq(
                self.last_sum if self._design.schedule.repeats(layer) > 1 else total
            )
            if ActivationStages.of(layer.finish).by_neuron:
                m.d.comb += activator.neuron.eq(steering.neuron[at])
            codes.append(activator.code)
        *operands, results = (self._buffer(m, number, code) for number, code in enumerate(codes))

        m.d.comb += [port.addr.eq(steering.index) for port in operands]
        x = register(m, pick(steering.layer[1], [port.data for port in operands]), "x_stored")
        m.d.comb += [results.addr.eq(steering.send_index), results.en.eq(steering.advance)]
        result = results.data
        if self.slots:
            x = inject(m, x, register(m, self.x_hit, "x_faulty"), self.slots, "x")
            with m.If(steering.advance):
                faulty = register(m, self.result_hit, "result_faulty")
            result = inject(m, result, faulty, self.slots, "result")
        x = code_of_layer(x, steering.layer[2], [each.input_word for each in layers])
        m.d["sync" if operand_cycle(self._design) == 3 else "comb"] += self.x.eq(x)
        with m.If(steering.present):
            m.d.sync += self.result.eq(result)
        return m

    def _buffer(self, m: Module, number: int, code: Value) -> Any:
        """Adds a memory that stores `code`, and returns its read port."""
        depth = max(self._design.network.sizes[number], 2)
        m.submodules[f"buffer{number}"] = buffer = Memory(shape=len(code), depth=depth, init=[])
        writer = buffer.write_port()
        m.d.comb += [
            writer.en.eq(self.steering.write[number]),
            writer.addr.eq(self.steering.write_index[number]),
            writer.data.eq(code),
        ]
        return buffer.read_port()
