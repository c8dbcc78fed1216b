"""From the alarms of voters and decoders to the outputs `m_axis_tuser` and `error`."""

from collections.abc import Sequence

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ...design.schedule import Schedule
from ...design.streams import Status
from ..logic import any_of, delays, named, register
from ..redundancy import Alarm


class Monitor(wiring.Component):
    """Gives each alarm to the result that it concerns, and holds error high until reset."""

    last_turn: Signal  # these two as in `Steering`
    advance: Signal
    alarms: Signal
    last_taken: Signal  # a result's last beat leaves
    status: Signal
    error: Signal

    def __init__(self, schedule: Schedule, alarms: Sequence[Alarm]) -> None:
        self._schedule, self._alarms = schedule, alarms
        super().__init__(
            {
                "last_turn": In(1),
                "advance": In(1),
                "alarms": In(len(alarms)),
                "last_taken": In(1),
                "status": Out(len(Status)),
                "error": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, summed = Module(), self._schedule.summed
        seen = register(m, self.alarms, "seen", reset=True)
        m.d.sync += self.error.eq(self.error | seen.any())

        # Samples overlap in the pipeline, so each alarm waits until its step has reached the end.
        cycles = [alarm.cycle for alarm in self._alarms if alarm.cycle is not None]
        first, last = min(cycles, default=summed), max([summed, *cycles])
        due: list[Value] = []
        for cycle in range(first, last + 1):
            due = [register(m, any_of(due), f"due{cycle}", reset=True)] if due else []
            due += self._raised(seen, cycle)
        ends = delays(m, self.last_turn, last - summed + 1, "sample_ends", reset=True)[-1]
        running, finished, fetched, shown, earlier = (
            Signal(len(Status), name=name)
            for name in ("running", "finished", "fetched", "shown", "earlier_beats")
        )
        so_far = named(m, any_of([running, *due]), "so_far")
        m.d.sync += running.eq(so_far)
        with m.If(ends):
            m.d.sync += [finished.eq(so_far), running.eq(0)]
        with m.If(self.advance):
            m.d.sync += [fetched.eq(finished), shown.eq(fetched)]

        beats = any_of([earlier, *self._raised(self.alarms, None)])
        m.d.sync += earlier.eq(Mux(self.last_taken, 0, beats))
        lasting = [seen[at] for at, each in enumerate(self._alarms) if each.lasting]
        if lasting:
            apart, doubt = Signal(name="apart"), Signal(name="doubt")
            m.d.comb += doubt.eq(apart | Cat(lasting).any())
            m.d.sync += apart.eq(doubt)
            shown = shown | Mux(doubt, Status.UNTRUSTED.value, 0)
        m.d.comb += self.status.eq(shown | beats)
        return m

    def _raised(self, bits: Value, cycle: int | None) -> list[Value]:
        """The status bits of the alarms in one cycle, if it has any."""
        listed = [(bits[at], each) for at, each in enumerate(self._alarms) if each.cycle == cycle]
        flags = (Cat(bit for bit, each in listed if each.status is flag).any() for flag in Status)
        return [Cat(flags)] if listed else []
