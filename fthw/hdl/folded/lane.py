"""One pipelined multiply-accumulate unit."""

from collections.abc import Sequence

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ...core.formats import Word
from ...design.checksums import CheckLayer
from ...design.design import Design
from ...design.hamming import StoredWord
from ...design.lanes import Lanes
from ...design.sites import BankKey, Role
from ...design.streams import Status
from ..injection import Slot, inject, slots_member
from ..logic import any_of, as_code, code_of_layer, named, pick, register, shape_of, times
from ..redundancy import Alarm
from .buffers import operand_cycle, operand_shape
from .steering import Steering, steering_signature


class Lane(wiring.Component):
    """Sums one neuron at a time: acc takes the bias, then adds a product in each cycle.

    Each `hit` has a bit per fault slot, a cycle before the word that it names is read. With
    check lanes, `sum` holds a turn's result until the next, so that no sum passes through another.
    """

    steering: Steering
    x: Signal  # in `operand_cycle`
    weights: list[Signal]  # this lane's stored word in each memory's row, like the next
    biases: list[Signal]
    slots: list[Slot]
    weight_hit: Signal
    bias_hit: Signal
    product_hit: Signal
    acc_hit: Signal
    sum: Signal
    weight_corrected: Signal  # in cycle 2
    bias_corrected: Signal  # in cycle `summed - 2`

    def __init__(self, design: Design, lanes: Lanes, number: int = 0) -> None:
        self._design, self._lanes, layers = design, lanes, range(len(design.network.layers))
        self.module_name, self._number = "check_lane" if lanes.check else "lane", number
        self._weights, self._biases = (
            [design.parameters(BankKey(role, at, 0, lanes.check))[1] for at in layers]
            for role in (Role.WEIGHT, Role.BIAS)
        )
        ports = 1 if design.loadable else len(layers)
        super().__init__(
            {
                "steering": In(steering_signature(design.schedule)),
                "x": In(operand_shape(design.network)),
                "weights": In(max(each.word.bits for each in self._weights)).array(ports),
                "biases": In(max(each.word.bits for each in self._biases)).array(ports),
                "slots": slots_member(design),
                **{
                    f"{word}_hit": In(design.fault_slots)
                    for word in ("weight", "bias", "product", "acc")
                },
                "sum": Out(shape_of(lanes.acc_word)),
                "weight_corrected": Out(1),
                "bias_corrected": Out(1),
            }
        )

    def alarms(self) -> list[Alarm]:
        """From the decoders that it has."""
        decoders = (
            (self._weights, self.weight_corrected, 2),
            (self._biases, self.bias_corrected, self._design.schedule.summed - 2),
        )
        return [
            Alarm(signal, Status.CORRECTED, cycle)
            for words, signal, cycle in decoders
            if any(each.protected for each in words)
        ]

    def elaborate(self, platform: object) -> Module:
        m, design, layer, adding = Module(), self._design, self.steering.layer, self.steering.adding
        stored = register(m, self._picked(layer[1], Role.WEIGHT), "weight_stored")
        weight, bad = _decode(
            m, self._read(m, stored, self.weight_hit, "weight"), layer[2], self._weights, "weight"
        )
        if any(each.protected for each in self._weights):
            m.d.comb += self.weight_corrected.eq(bad & adding[2])

        left, right = self._operands(m, register(m, weight, "weight"))
        product = register(m, left * right, "product", shape_of(self._lanes.product_word))
        addend = register(m, self._addend(m, product), "addend", self.sum.shape())
        acc = Signal(self.sum.shape(), name="acc", reset_less=True)
        total = self._read(m, acc, self.acc_hit, "acc")
        m.d.sync += acc.eq(Mux(adding[-1], total + addend, addend))
        if design.protection.checks:
            with m.If(self.steering.capture):
                total = register(m, total, "held")
        m.d.comb += self.sum.eq(total)
        return m

    def _operands(self, m: Module, weight: Value) -> tuple[Value, Value]:
        """With a radial layer they take a cycle more."""
        first, radial = self._lanes.layers[0], self.steering.layer[3][0]
        x = self.x if operand_cycle(self._design) == 3 else register(m, self.x, "x_held")
        if not self._design.network.layers[0].radial:
            return x, weight
        if not isinstance(first, CheckLayer):
            difference = named(m, x - weight, "difference")
            left = register(m, Mux(radial, difference, x), "left")
            return left, register(m, Mux(radial, difference, weight), "right")

        squares = first.squares[self._number :: self._lanes.count].tolist()
        multiple = times(x, squares[0])
        if squares[-1] != squares[0]:  # fewer lanes work in the last turn
            short = self.steering.turn[3] == len(squares) - 1
            multiple = Mux(short, times(x, squares[-1]), multiple)
        most = max(map(abs, squares)) * max(-first.input_word.min, first.input_word.max)
        word = Word.holding(-most - (1 << len(weight)), most + (1 << len(weight)))
        right = register(m, Mux(radial, multiple, 0) + weight, "right", shape_of(word))
        return register(m, x, "left"), right

    def _picked(self, layer: Value, role: Role) -> Value:
        """The layer's stored word. One that has no biases adds 0."""
        weights = role is Role.WEIGHT
        ports, words = (self.weights, self._weights) if weights else (self.biases, self._biases)
        if not self._design.loadable:
            return pick(layer, [x[: each.word.bits] for x, each in zip(ports, words, strict=True)])
        stored = [weights or each.bias is not None for each in self._lanes.layers]
        return ports[0] if all(stored) else pick(layer, [ports[0] if x else 0 for x in stored])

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
        bias = register(m, self._picked(layer[cycle - 1], Role.BIAS), "bias_stored")
        if any(each.protected for each in self._biases):
            bias = self._read(m, bias, self.bias_hit, "bias")
            code, bad = _decode(m, bias, layer[cycle], self._biases, "bias")
            m.d.comb += self.bias_corrected.eq(bad & ~adding[cycle] & adding[cycle - 1])
            return Mux(adding[cycle], self._read(m, product, self.product_hit, "product"), code)
        if self.slots:  # one injector serves both, since they never pass in the same cycle
            either = named(m, Mux(adding[cycle], product.as_unsigned(), bias), "either")
            hit = Mux(adding[cycle - 1], self.product_hit, self.bias_hit)
            bias = self._read(m, either, hit, "addend")
            product = as_code(bias, self._lanes.product_word)
        code = code_of_layer(bias, layer[cycle], [each.data for each in self._biases])
        return Mux(adding[cycle], product, code)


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
