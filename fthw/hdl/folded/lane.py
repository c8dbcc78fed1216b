"""One pipelined multiply-accumulate unit, with the fetching of its weights and biases."""

from collections.abc import Sequence

from amaranth import Const, Module, Mux, Signal, Value

from ...design.design import Design
from ...design.hamming import StoredWord
from ...design.sites import SiteKind
from ..injection import FaultSlots, Hits
from ..logic import any_of, as_code, code_of_layer, named, pick, register, shape_of
from ..redundancy import Reader, correct

_WEIGHT, _BIAS = SiteKind.WEIGHT, SiteKind.BIAS


class Lane:
    """Builds `acc = F(bias)`, then `acc = F(acc + F(product))` for each input, in `m`.

    `rows` has each layer's row of weights and of biases. `alarm` says that a word was corrected.
    """

    def __init__(
        self,
        m: Module,
        design: Design,
        number: int,
        copy: int,
        *,
        control: Reader,
        faults: FaultSlots,
        x: Value,
        rows: dict[SiteKind, Sequence[Value]],
    ) -> None:
        self.m, self.design, self.number, self.copy = m, design, number, copy
        self.control, self.faults = control, faults.within(m)
        summed = design.schedule.summed

        weight, bad_weight = self.decode(_WEIGHT, self.fetch(_WEIGHT, rows[_WEIGHT], 1), 1)
        left, right = x, register(m, weight, "weight")
        if design.network.layers[0].radial:
            radial, difference = control("layer3")[0], named(m, left - right, "difference")
            left = register(m, Mux(radial, difference, left), "left")
            right = register(m, Mux(radial, difference, right), "right")
        product = register(m, left * right, "product", shape_of(design.product_word))

        shape = shape_of(design.acc_word)
        chosen, bad_bias = self.addend(product, self.fetch(_BIAS, rows[_BIAS], summed - 3))
        addend = register(m, chosen, "addend", shape)
        total = Signal(shape, name="acc", reset_less=True)
        self.acc = self.read(total, "acc")
        m.d.sync += total.eq(Mux(control(f"load{summed - 1}"), addend, self.acc + addend))

        self.alarm = None
        if design.protection.coded:
            last_load = control(f"load{summed - 2}") & ~control(f"load{summed - 3}")
            self.alarm = named(m, bad_weight & ~control("load2") | bad_bias & last_load, "alarm")

    def read(self, held: Value, name: str) -> Value:
        """The register "product" or "acc", as its readers see it."""
        hits = self.faults.match(name, bank=self.bank(name), lane=self.number)
        return self.faults.inject(held, hits, name)

    def bank(self, name: str) -> int:
        return self.design.sites.number(f"lane.{name}", self.copy)

    def stored(self, kind: SiteKind) -> list[StoredWord]:
        layers = range(len(self.design.network.layers))
        return [self.design.parameters(at, kind)[1] for at in layers]

    def fetch(self, kind: SiteKind, rows: Sequence[Value], cycle: int) -> Value:
        """This lane's stored word from the rows of `cycle`, a cycle later."""
        words = [
            row.word_select(self.number, stored.word.bits)
            for row, stored in zip(rows, self.stored(kind), strict=True)
        ]
        return register(self.m, pick(self.control(f"layer{cycle}"), words), f"{kind}_stored")

    def decode(self, kind: SiteKind, bits: Value, cycle: int) -> tuple[Value, Value]:
        """The code in a word that was fetched in `cycle`, and whether it had to be corrected."""
        m, layer, stored = self.m, self.control(f"layer{cycle + 1}"), self.stored(kind)
        row, bank = self.address(kind, cycle)
        hits = self.faults.match(kind, row, bank=bank, lane=self.number)
        bits = self.faults.inject(bits, hits, kind)
        if not any(word.protected for word in stored):
            return code_of_layer(bits, layer, [word.data for word in stored]), Const(0)

        decoded = {word: correct(m, bits, word, kind) for word in dict.fromkeys(stored)}
        data, bad = zip(*(decoded[word] for word in stored), strict=True)
        bits = data[0] if len(decoded) == 1 else named(m, pick(layer, data), f"{kind}_data")
        seen = any_of([layer[at] & each for at, each in enumerate(bad)])
        return code_of_layer(bits, layer, [word.data for word in stored]), seen

    def addend(self, product: Value, bias: Value) -> tuple[Value, Value]:
        """The bias or the product with its fault, and whether the bias had to be corrected."""
        cycle, stored = self.design.schedule.summed - 3, self.stored(_BIAS)
        load, take_bias = self.control(f"load{cycle}"), self.control(f"load{cycle + 1}")
        if any(word.protected for word in stored):
            code, bad = self.decode(_BIAS, bias, cycle)
            return Mux(take_bias, code, self.read(product, "product")), bad

        # With no decoder in the way, one injector serves both: they never pass in the same cycle.
        row, bank = self.address(_BIAS, cycle)
        row, bank = [hit | ~load for hit in row], Mux(load, bank, self.bank("product"))
        hits = self.faults.match("addend", row, bank=bank, lane=self.number)
        either = named(self.m, Mux(take_bias, bias, product.as_unsigned()), "either")
        bits = self.faults.inject(either, hits, "addend")
        code = code_of_layer(bits, self.control(f"layer{cycle + 1}"), [w.data for w in stored])
        return Mux(take_bias, code, as_code(bits, self.design.product_word)), Const(0)

    def address(self, kind: SiteKind, cycle: int) -> tuple[Hits, Value]:
        """Which slots have the row that is picked in `cycle`, and that row's bank."""
        design, control = self.design, self.control
        if not design.fault_slots:
            return [], Const(0)
        copy = self.copy % design.protection.copies("memories")
        layers = range(len(design.network.layers))
        banks = [design.sites.number(f"L{at}.{kind}", copy) for at in layers]
        index = control("index") if kind is _WEIGHT else 0
        row = self.faults.match(f"{kind}_row", turn=control(f"turn{cycle - 1}"), index=index)
        return row, pick(control(f"layer{cycle}"), banks)
