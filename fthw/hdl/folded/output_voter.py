"""The vote on a last layer that is worked out three times."""

from amaranth import Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ...design.design import Design
from ..logic import majority, named, register, shape_of
from .steering import Steering, steering_signature


class OutputVoter(wiring.Component):
    """Votes on each output's three sums, which leave the drain one after another."""

    module_name = "output_voter"
    steering: Steering
    sum: Signal
    voted: Signal  # a cycle after the third, like the flags
    corrected: Signal
    untrusted: Signal  # no two of them agree

    def __init__(self, design: Design) -> None:
        shape, steering = shape_of(design.acc_word), In(steering_signature(design.schedule))
        flags = {"corrected": Out(1), "untrusted": Out(1)}
        super().__init__({"steering": steering, "sum": In(shape), "voted": Out(shape)} | flags)

    def elaborate(self, platform: object) -> Module:
        m, steering = Module(), self.steering
        with m.If(steering.repeat):
            second = register(m, self.sum, "second")
            first = register(m, second, "first")
        m.d.comb += self.voted.eq(register(m, majority(first, second, self.sum), "majority"))
        apart = named(m, first != second, "apart")
        odd = [named(m, self.sum != each, f"unlike_{each.name}") for each in (first, second)]
        m.d.sync += [
            self.corrected.eq(steering.third & (apart | odd[0])),
            self.untrusted.eq(steering.third & apart & odd[0] & odd[1]),
        ]
        return m
