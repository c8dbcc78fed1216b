"""How a turn's sums leave the lanes when there are check lanes. `design.checksums` has the idea."""

import contextlib

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ...design.design import Design
from ...design.schedule import Schedule
from ..logic import any_of, counter, delays, named, register, reloaded, shape_of
from .steering import Steering, steering_signature


class Scanner(wiring.Component):
    """Counts through a turn's places, the check lanes' and then those of the working lanes.

    With two check lanes it counts down to find the totals, and up again to find the faulty place.
    """

    start: Signal  # two cycles before the first place
    last: Signal  # the highest place, at the start
    place: Signal  # one-hot, which makes the smallest multiplexer
    summing: Signal
    locating: Signal
    leaving: Signal  # a cycle before the place of a sum that is to go on

    def __init__(self, schedule: Schedule) -> None:
        self._checks, self._places = schedule.checks, schedule.lanes + schedule.checks
        flags = dict.fromkeys(("summing", "locating", "leaving"), Out(1))
        last, place = In(range(self._places)), Out(self._places)
        super().__init__({"start": In(1), "last": last, "place": place} | flags)

    def elaborate(self, platform: object) -> Module:
        m, place, last = Module(), counter(self._places, "at"), counter(self._places, "highest")
        down, up = Signal(name="down"), Signal(name="up")
        twice = self._checks == 2
        reloaded(place, last)
        with m.If(self.start):
            m.d.sync += [last.eq(self.last), place.eq(self.last if twice else 0), up.eq(not twice)]
            m.d.sync += [down.eq(1)] * twice
        with m.Elif(up):
            m.d.sync += [place.eq(place + 1), up.eq(place != last)]
        if twice:
            with m.If(down):
                m.d.sync += [
                    place.eq(Mux(place == 0, 0, place - 1)),
                    down.eq(place != 0),
                    up.eq(place == 0),
                ]
            m.d.sync += self.locating.eq(up)
        m.d.sync += [
            self.place.eq(Cat(place == at for at in range(self._places))),
            self.summing.eq(down if twice else up),
        ]
        m.d.comb += self.leaving.eq(up & (place >= self._checks))
        return m


class Checker(wiring.Component):
    """Reads the sums that the lanes hold, one a cycle, and sees whether their totals are 0.

    With two check lanes it puts a faulty sum right. A sum leaves a cycle after its place for each
    check lane, and the verdict two cycles after the last place.
    """

    module_name = "checker"
    steering: Steering
    checks: list[Signal]
    sums: list[Signal]
    head: Signal
    corrected: Signal
    untrusted: Signal

    def __init__(self, design: Design) -> None:
        lanes, checks = design.lane_groups
        super().__init__(
            {
                "steering": In(steering_signature(design.schedule)),
                "checks": In(shape_of(checks.acc_word)).array(checks.count),
                "sums": In(shape_of(lanes.acc_word)).array(lanes.count),
                "head": Out(shape_of(lanes.acc_word)),
                "corrected": Out(1),
                "untrusted": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, steering, shape = Module(), self.steering, self.checks[0].shape()
        places = enumerate([*self.checks, *self.sums])
        picked = any_of([Mux(steering.place[at], each, 0) for at, each in places])
        picked = register(m, picked, "picked", shape)
        fresh = register(m, steering.capture, "fresh")
        summing = delays(m, steering.summing, 2, "summing", reset=True)
        total = _adding(m, picked, "total", fresh, summing[1])
        if len(self.checks) == 1:
            m.d.comb += self.untrusted.eq(summing[2] & ~summing[1] & total.any())
            m.d.comb += self.head.eq(picked)
        else:
            self._correct(m, picked, total, fresh, summing[1])
        return m

    def _correct(
        self, m: Module, picked: Value, total: Value, fresh: Value, summing: Value
    ) -> None:
        """Adding up the running totals weighs each sum by its place, with no multiplier.

        Taking the total away again, once a place, leaves 0 at the faulty one. That is seen a place
        early, since there is no time to compare and correct in one cycle.
        """
        locating = delays(m, self.steering.locating, 2, "locating", reset=True)
        weighted = Signal(total.shape(), name="weighted", reset_less=True)
        with m.If(fresh):
            m.d.sync += weighted.eq(0)
        with m.Elif(summing | locating[1]):
            m.d.sync += weighted.eq(weighted + Mux(summing, total, ~total) + ~summing)
        here, faulty = named(m, weighted == 0, "here"), register(m, weighted == total, "faulty")
        right = register(m, Mux(faulty, picked - total, picked), "leaving", self.head.shape())
        found = Signal(name="found", reset_less=True)
        m.d.sync += found.eq(locating[1] & (found | here))

        # A sum that has changed since it was added up cannot be put right.
        error = register(m, total, "error")
        steady = _adding(m, picked, "total_again", ~locating[1]) == error
        done = named(m, locating[2] & ~locating[1], "done")
        m.d.comb += [
            self.head.eq(right),
            self.corrected.eq(done & found & error.any()),
            self.untrusted.eq(done & ~(found & steady)),
        ]


def _adding(
    m: Module, value: Value, name: str, clear: Value, enable: Value | None = None
) -> Signal:
    total = Signal(value.shape(), name=name, reset_less=True)
    with contextlib.nullcontext() if enable is None else m.If(enable):
        m.d.sync += total.eq(total + value)
    with m.If(clear):
        m.d.sync += total.eq(0)
    return total
