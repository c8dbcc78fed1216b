"""The streams and fault sites around the layers.

s_axis ─► register ─► faults ─► layer 0 ─► faults ─► ... ─► faults ─► skid ─► m_axis
                      └────────── cut into `design.stages` stages ─┘
"""

from amaranth import Cat, Module, Mux, ResetSignal, Signal, Value

from ...design.sites import BankKey
from ..injection import hits, inject
from ..logic import named, register, shape_of
from ..ports import Datapath
from .layers import add_layer, pruned
from .pipeline import Node, Pipeline


class Unrolled(Datapath):
    def elaborate(self, platform: object) -> Module:
        return _Builder(self).m


class _Builder:
    def __init__(self, top: Datapath) -> None:
        self.top, self.design = top, top.design
        self.m = m = Module()
        self.slots = top.add_fault_slots(m)
        self.pipeline = Pipeline("inputs")
        self.stalled = Signal(name="stalled")  # a register, since it fans out to all the others
        self.advance, self.load = Signal(name="advance"), Signal(name="load")
        self.control()

        codes = self.sites(BankKey.values(0), self.receive())
        for at, layer in enumerate(pruned(self.design.network.layers)):
            self.pipeline.block = f"layer{at}"
            codes = add_layer(self.pipeline, f"L{at}", layer, codes)
            codes = self.sites(BankKey.values(at + 1), codes)
        stages = self.design.stages
        self.send(self.pipeline.build(m, codes, stages, load=self.load, advance=self.advance))

    def control(self) -> None:
        """An output that is not taken moves to the skid registers, and stalls what is behind it."""
        self.m.submodules.control = m = Module()
        top, valid = self.top, Signal(self.design.stages + 1, name="valid")
        m.d.comb += [
            self.advance.eq(~self.stalled),
            self.load.eq(top.s_axis_tvalid & self.advance),
            top.s_axis_tready.eq(self.advance & ~ResetSignal()),
            top.m_axis_tvalid.eq((self.stalled | valid[-1]) & ~ResetSignal()),
            top.m_axis_tlast.eq(1),
        ]
        m.d.sync += self.stalled.eq(top.m_axis_tvalid & ~top.m_axis_tready)
        with m.If(self.advance):
            m.d.sync += valid.eq(Cat(top.s_axis_tvalid, valid))

    def receive(self) -> list[Node]:
        top, stream = self.top, self.design.input_stream

        def take(at: int) -> Node:
            bits = top.s_axis_tdata.bit_select(8 * stream.value_bytes * at, stream.word.bits)
            return self.pipeline.add(f"input{at}", shape_of(stream.word), lambda _: bits)

        return [take(at) for at in range(stream.values)]

    def sites(self, key: BankKey, codes: list[Node]) -> list[Node]:
        """A bank's codes as their readers see them."""
        bank = self.design.sites.by_key[key]
        if not self.slots:
            return codes

        def site(index: int, code: Node) -> Node:
            name, shape = f"{bank.label.replace('.', '_')}{index}", shape_of(bank.word)

            def logic(m: Module, value: Value) -> Value:
                hit = register(m, hits(self.design, self.slots, key, index=index), f"{name}_hit")
                return inject(m, named(m, value, f"{name}_sound", shape), hit, self.slots, name)

            return self.pipeline.add(f"{name}_read", shape, logic, code)

        return [site(index, code) for index, code in enumerate(codes)]

    def send(self, codes: list[Value]) -> None:
        self.m.submodules.outputs = m = Module()
        bits = 8 * self.design.output_stream.value_bytes
        for at, code in enumerate(codes):
            skid = Signal(code.shape(), name=f"skid{at}", reset_less=True)
            offered = named(m, Mux(self.stalled, skid, code), f"offered{at}")
            m.d.sync += skid.eq(offered)
            m.d.comb += self.top.m_axis_tdata.word_select(at, bits).eq(offered)
