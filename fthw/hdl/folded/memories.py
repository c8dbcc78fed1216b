"""The memories of weights and biases."""

from itertools import accumulate

from amaranth import Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out

from ...design.image import Column
from ...design.memories import StoredRows
from ..logic import named, pick, rom
from .steering import Steering, steering_signature


class Parameters(wiring.Component):
    """Weights are ready in cycle 1, and biases in cycle `summed - 3`.

    A loadable memory reads the weight port's row in the cycles that the lanes do not need.
    """

    steering: Steering
    port_row: Signal
    port_data: Signal
    port_writes: Signal  # per column
    words: Signal

    def __init__(self, stored: StoredRows) -> None:
        self.stored, self.module_name, design = stored, stored.name, stored.design
        members = {"steering": In(steering_signature(design.schedule)), "words": Out(stored.bits)}
        if design.loadable:
            members |= {"port_row": In(range(max(len(stored.rows), 2))), "port_data": In(32)}
            members |= {"port_writes": In(-(-stored.bits // 32))}
        super().__init__(members)

    def word(self, lane: int) -> Value:
        return self.words[lane * self.stored.word_bits :][: self.stored.word_bits]

    def elaborate(self, platform: object) -> Module:
        m, stored, steering = Module(), self.stored, self.steering
        if stored.design.loadable:
            self._add_columns(m)
        else:
            read = (steering.row, "sync") if stored.of_weights else (steering.turn[-1], "comb")
            m.d.comb += self.words.eq(rom(m, "rows", stored.rows, stored.bits, *read))
        return m

    def _add_columns(self, m: Module) -> None:
        row = named(m, self._row(), "row", self.port_row.shape())
        for at, writes in enumerate(self.port_writes):
            part, words = (
                self.words[32 * at : min(32 * at + 32, len(self.words))],
                Column(self.stored, 0, 32 * at).words,
            )
            memory = Memory(shape=len(part), depth=max(len(words), 2), init=words)
            m.submodules[f"column{at}"], writer = memory, memory.write_port()
            reader = memory.read_port()
            m.d.comb += [
                writer.en.eq(writes & self.steering.open),
                writer.addr.eq(self.port_row),
                writer.data.eq(self.port_data),
                reader.addr.eq(row),
                reader.en.eq(~writer.en),  # or else synthesis adds logic for a collision
                part.eq(reader.data),
            ]

    def _row(self) -> Value:
        steering, stored = self.steering, self.stored
        if stored.of_weights:
            return Mux(steering.adding[0], steering.row, self.port_row)
        cycle, layers = stored.design.schedule.summed - 4, stored.design.network.layers
        firsts = accumulate([0, *(len(stored.by_layer.get(at, ())) for at in range(len(layers)))])
        row = pick(steering.layer[cycle], list(firsts)[:-1]) + steering.turn[cycle]
        return Mux(steering.adding[cycle - 1], row, self.port_row)
