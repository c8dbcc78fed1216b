"""Copies of a component, and the voters between them. The component itself knows nothing of it."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

from amaranth import Module, Shape, Signal, Value
from amaranth.hdl import Fragment  # pyright: ignore[reportAttributeAccessIssue]
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ..design.streams import Status
from .logic import named
from .modules import members_of, signals_read

AnyComponent = TypeVar("AnyComponent", bound=wiring.Component)
Validity = Callable[[], Value] | None  # called only if a voter is needed, as it may need one too


class Alarm(NamedTuple):
    """A sign of a fault, in this cycle of a step, or with None on a beat of the output stream."""

    raised: Value
    status: Status
    cycle: int | None


class Voter(wiring.Component):
    """The majority of three copies, bit by bit, and whether they disagree."""

    copies: list[Signal]
    majority: Signal
    disagree: Signal

    def __init__(self, shape: Shape) -> None:
        self.module_name = f"voter{shape.width}"
        super().__init__({"copies": In(shape).array(3), "majority": Out(shape), "disagree": Out(1)})

    def elaborate(self, platform: object) -> Module:
        m, (a, b, c) = Module(), self.copies
        # While the copies agree, only the last gate of this form can spoil the result.
        differ = named(m, a ^ b, "differ")
        m.d.comb += [
            self.majority.eq(c & differ | a & ~differ),
            self.disagree.eq(differ.any() | (a != c)),
        ]
        return m


class Redundancy:
    """Adds blocks to a module, joins their copies, and gathers their alarms."""

    def __init__(self, m: Module) -> None:
        self._m, self._read, self._voted = m, set[int](), dict[int, Value]()
        self.alarms: list[Alarm] = []

    def add(
        self, name: str, count: int, make: Callable[[], AnyComponent], *, keep: bool = False
    ) -> list[AnyComponent]:
        copies = [make() for _ in range(count)]
        for copy, component in enumerate(copies):
            fragment = Fragment.get(component, None)
            fragment.attrs["keep"] = keep or count > 1
            self._m.submodules[f"{name}_copy{copy}" if copy else name] = fragment
            self._read |= signals_read(fragment)
        return copies

    def connect(
        self,
        sinks: Sequence[Value],
        sources: Sequence[Value],
        name: str,
        cycle: int | None,
        valid: Validity = None,
    ) -> None:
        """Each sink gets its own counterpart, the only source, or the majority."""
        if len(sources) > len(sinks):
            sources = [self.single(sources, name, cycle, valid)]
        self._m.d.comb += [sink.eq(sources[at % len(sources)]) for at, sink in enumerate(sinks)]

    def connect_read(
        self, sinks: Sequence[Any], sources: Sequence[Any], name: str, cycle: int
    ) -> None:
        """The same for interfaces. A signal that the sinks do not read needs no voter."""
        ends = [[members_of(each) for each in side] for side in (sinks, sources)]
        for path, signal in ends[0][0].items():
            if id(signal) in self._read:
                label = f"{name}_{''.join(map(str, path))}"
                to, of = ([each[path] for each in side] for side in ends)
                self.connect(to, of, label, cycle)

    def single(
        self, copies: Sequence[Value], name: str, cycle: int | None, valid: Validity = None
    ) -> Value:
        """One value from the copies. A disagreement is an alarm while the value is `valid`."""
        if len(copies) > 1 and id(copies[0]) not in self._voted:
            [voter] = self.add(f"voter_{name}", 1, lambda: Voter(copies[0].shape()), keep=True)
            self._m.d.comb += [
                port.eq(each) for port, each in zip(voter.copies, copies, strict=True)
            ]
            self._voted[id(copies[0])] = voter.majority
            raised = voter.disagree & valid() if valid else voter.disagree
            self.alarms.append(Alarm(raised, Status.CORRECTED, cycle))
        return self._voted.get(id(copies[0]), copies[0])
