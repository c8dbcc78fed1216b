"""One pipelined multiply-accumulate unit."""

from collections.abc import Sequence

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ...design.design import Design
from ...design.hamming import StoredWord
from ...design.sites import BankKey, Role
from ..injection import Slot, inject, slots_member
from ..logic import any_of, as_code, code_of_layer, named, pick, register, shape_of
from .buffers import operand_shape
from .steering import Steering, steering_signature


class Lane(wiring.Component):
    """Sums one neuron at a time: acc takes the bias, then adds a product in each cycle.

    Each `hit` has a bit per fault slot, a cycle before the word that it names is read.
    """

    steering: Steering
    x: Signal  # in cycle 3
    weights: list[Signal]  # this lane's stored word in each layer's row, like the next
    biases: list[Signal]
    slots: list[Slot]
    weight_hit: Signal
    bias_hit: Signal
    product_hit: Signal
    acc_hit: Signal
    sum: Signal
    weight_corrected: Signal  # in cycle 2
    bias_corrected: Signal  # in cycle `summed - 2`

    def __init__(self, design: Design) -> None:
        self._design, layers = design, range(len(design.network.layers))
        self._weights, self._biases = (
            [design.parameters(BankKey(role, at))[1] for at in layers]
            for role in (Role.WEIGHT, Role.BIAS)
        )
        super().__init__(
            {
                "steering": In(steering_signature(design.schedule)),
                "x": In(operand_shape(design.network)),
                "weights": In(max(each.word.bits for each in self._weights)).array(len(layers)),
                "biases": In(max(each.word.bits for each in self._biases)).array(len(layers)),
                "slots": slots_member(design),
                **{
                    f"{word}_hit": In(design.fault_slots)
                    for word in ("weight", "bias", "product", "acc")
                },
                "sum": Out(shape_of(design.acc_word)),
                "weight_corrected": Out(1),
                "bias_corrected": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, design, layer, adding = Module(), self._design, self.steering.layer, self.steering.adding
        stored = register(m, _picked(layer[1], self.weights, self._weights), "weight_stored")
        weight, bad = _decode(
            m, self._read(m, stored, self.weight_hit, "weight"), layer[2], self._weights, "weight"
        )
        if any(each.protected for each in self._weights):
            m.d.comb += self.weight_corrected.eq(bad & adding[2])

        left, right = self.x, register(m, weight, "weight")
        if design.network.layers[0].radial:
            difference = named(m, left - right, "difference")
            left = register(m, Mux(layer[3][0], difference, left), "left")
            right = register(m, Mux(layer[3][0], difference, right), "right")
        product = register(m, left * right, "product", shape_of(design.product_word))
        addend = register(m, self._addend(m, product), "addend", self.sum.shape())
        acc = Signal(self.sum.shape(), name="acc", reset_less=True)
        m.d.comb += self.sum.eq(self._read(m, acc, self.acc_hit, "acc"))
        m.d.sync += acc.eq(Mux(adding[-1], self.sum + addend, addend))
        return m

    def _read(self, m: Module, word: Value, hit: Value, name: str) -> Value:
        """A word as its readers see it."""
        if not self.slots:
            return word
        return inject(m, word, register(m, hit, f"{name}_faulty"), self.slots, name)

    def _addend(self, m: Module, product: Value) -> Value:
        """The product or the bias, each with its fault."""
        cycle, layer, adding = (
            self._design.schedule.summed - 2,
            self.steering.layer,
            self.steering.adding,
        )
        bias = register(m, _picked(layer[cycle - 1], self.biases, self._biases), "bias_stored")
        if any(each.protected for each in self._biases):
            bias = self._read(m, bias, self.bias_hit, "bias")
            code, bad = _decode(m, bias, layer[cycle], self._biases, "bias")
            m.d.comb += self.bias_corrected.eq(bad & ~adding[cycle] & adding[cycle - 1])
            return Mux(adding[cycle], self._read(m, product, self.product_hit, "product"), code)
        if self.slots:  # one injector serves both, since they never pass in the same cycle
            either = named(m, Mux(adding[cycle], product.as_unsigned(), bias), "either")
            hit = Mux(adding[cycle - 1], self.product_hit, self.bias_hit)
            bias = self._read(m, either, hit, "addend")
            product = as_code(bias, self._design.product_word)
        code = code_of_layer(bias, layer[cycle], [each.data for each in self._biases])
        return Mux(adding[cycle], product, code)


def _picked(layer: Value, ports: Sequence[Value], words: Sequence[StoredWord]) -> Value:
    return pick(layer, [port[: each.word.bits] for port, each in zip(ports, words, strict=True)])


def _decode(
    m: Module, bits: Value, layer: Value, words: Sequence[StoredWord], name: str
) -> tuple[Value, Value]:
    """The code in a stored word of the one-hot `layer`, and whether it had to be corrected."""
    decoded = {word: _corrected(m, bits, word, name) for word in dict.fromkeys(words)}
    data, bad = zip(*(decoded[word] for word in words), strict=True)
    if any(word.protected for word in words):
        bits = data[0] if len(decoded) == 1 else named(m, pick(layer, data), f"{name}_data")
    seen = any_of([layer[at] & each for at, each in enumerate(bad) if each is not None])
    return code_of_layer(bits, layer, [word.data for word in words]), seen


def _corrected(m: Module, bits: Value, stored: StoredWord, name: str) -> tuple[Value, Value | None]:
    """The Hamming decoder: the data bits with any one fault put right, and whether it saw one."""
    size = stored.data.bits
    if not stored.protected:
        return bits[:size], None
    covered = [
        Cat(bits[bit] for bit, checks in stored.syndromes.items() if checks >> check & 1)
        for check in range(stored.check_bits)
    ]
    parities = Cat(data.xor() ^ bits[size + check] for check, data in enumerate(covered))
    syndrome = named(m, parities, f"{name}_syndrome")
    wrong = Cat(syndrome == checks for checks in stored.syndromes.values())
    corrected = bits[:size] ^ wrong.shift_left(size - stored.protected)
    return named(m, corrected, f"{name}_right"), syndrome.any()
