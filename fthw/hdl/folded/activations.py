"""The data path between the lanes' sums and their next operands: activators and buffers."""

from collections.abc import Sequence

from amaranth import Module, Mux, Signal, Value
from amaranth.lib.memory import Memory

from ...design.schedule import ActivationStages
from ..activation import activate
from ..injection import FaultSlots
from ..logic import as_code, code_of_layer, pick, register
from ..ports import Datapath
from ..redundancy import Reader


class Activations:
    """Builds the buffers in `m`; `outputs` has the lanes' `x` and the stream's `m_axis_tdata`."""

    def __init__(
        self, m: Module, top: Datapath, copy: int, control: Reader, faults: FaultSlots
    ) -> None:
        self.m, self.top, self.copy, self.control = m, top, copy, control
        self.faults, self.layers = faults.within(m), top.design.network.layers
        network = top.design.network
        words = [network.input_word, *(layer.output_word for layer in self.layers)]
        self.buffers = [
            Memory(shape=word.bits, depth=max(size, 2), init=[])
            for word, size in zip(words, network.sizes, strict=True)
        ]
        for number, buffer in enumerate(self.buffers):
            m.submodules[f"buffer{number}"] = buffer
        self.store(0, top.s_axis_tdata)
        self.outputs = {"x": self.operand(), "m_axis_tdata": self.result()}

    def take(self, accumulators: Sequence[Value]) -> None:
        """Capture the lanes' sums, and pass them one a cycle through their layer's activator."""
        m, control = self.m, self.control
        head = accumulators[-1]
        for number, acc in reversed(list(enumerate(accumulators))):
            head = register(
                m, acc if acc is head else Mux(control("capture"), acc, head), f"sum{number}"
            )
        for at, layer in enumerate(self.layers):
            m.submodules[f"activator{at}"] = activator = Module()
            neuron = control(f"neuron{at}") if ActivationStages.of(layer.finish).shift else None
            self.store(at + 1, activate(activator, head, neuron, layer.finish))

    def store(self, buffer: int, code: Value) -> None:
        writer = self.buffers[buffer].write_port()
        self.m.d.comb += [
            writer.en.eq(self.control(f"write{buffer}")),
            writer.addr.eq(self.control(f"write_index{buffer}")),
            writer.data.eq(code),
        ]

    def load(self, buffer: int, index: Value, enable: Value | int = 1) -> Value:
        reader = self.buffers[buffer].read_port()
        self.m.d.comb += [reader.addr.eq(index), reader.en.eq(enable)]
        return Value.cast(reader.data)

    def bank(self, buffer: int) -> int:
        label = f"L{buffer - 1}.neuron" if buffer else "input"
        return self.top.design.sites.number(label, self.copy)

    def operand(self) -> Value:
        """The step's input, in cycle 3."""
        m, control, buffers = self.m, self.control, range(len(self.layers))
        index, layer = control("index"), control("layer1")
        stored = register(m, pick(layer, [self.load(at, index) for at in buffers]), "x_stored")
        hits = self.faults.match("x_index", index=index)
        hits = self.faults.match("x", hits, bank=pick(layer, [self.bank(at) for at in buffers]))
        bits, words = (
            self.faults.inject(stored, hits, "x"),
            [each.input_word for each in self.layers],
        )
        return register(m, code_of_layer(bits, control("layer2"), words), "x")

    def result(self) -> Value:
        m, last, word = self.m, len(self.layers), self.layers[-1].output_word
        index, advance = self.control("send_index"), self.control("advance")
        with m.If(advance):
            hits = self.faults.match("output", bank=self.bank(last), index=index)
        bits = self.faults.inject(self.load(last, index, advance), hits, "output")
        code = Signal(as_code(bits, word).shape(), name="output_code", reset_less=True)
        with m.If(self.control("present")):
            m.d.sync += code.eq(bits)
        return code
