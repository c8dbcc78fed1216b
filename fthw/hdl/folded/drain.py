"""How a turn's sums leave the lanes."""

from amaranth import Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ...design.design import Design
from ..logic import register, shape_of
from .steering import Steering, steering_signature


class Drain(wiring.Component):
    """Captures the lanes' sums at the end of a turn, and shifts them out one a cycle."""

    steering: Steering
    sums: list[Signal]
    head: Signal

    def __init__(self, design: Design) -> None:
        shape, steering = shape_of(design.acc_word), In(steering_signature(design.schedule))
        sums = In(shape).array(design.schedule.lanes)
        super().__init__({"steering": steering, "sums": sums, "head": Out(shape)})

    def elaborate(self, platform: object) -> Module:
        m, last = Module(), len(self.sums) - 1
        held = register(m, self.sums[last], f"held{last}")
        for lane in reversed(range(last)):
            held = register(m, Mux(self.steering.capture, self.sums[lane], held), f"held{lane}")
        m.d.comb += self.head.eq(held)
        return m
