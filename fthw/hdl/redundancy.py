"""Copies of a component, and the voters between them. The component itself knows nothing of it."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

from amaranth import Cat, Module, Mux, Shape, Signal, Value
from amaranth.hdl import Fragment  # pyright: ignore[reportAttributeAccessIssue]
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ..design.streams import Status
from .healing import heal
from .logic import named
from .modules import bits_read, members_of

AnyComponent = TypeVar("AnyComponent")
Validity = Callable[[], Value] | None  # called only if there are copies, as it may need a voter


class Alarm(NamedTuple):
    """A sign of a fault, in this cycle of a step, or with None on a beat of the output stream.

    One that is `lasting` marks every result until reset.
    """

    raised: Value
    status: Status
    cycle: int | None
    lasting: bool = False


class Voter(wiring.Component):
    """The majority of three copies, bit by bit."""

    copies: list[Signal]
    majority: Signal

    def __init__(self, shape: Shape) -> None:
        self.module_name = f"voter{shape.width}"
        super().__init__({"copies": In(shape).array(3), "majority": Out(shape)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        # While the copies agree, only the multiplexers of this form can spoil the result.
        a, b, c = self.copies
        differ = named(m, a ^ b, "differ")
        m.d.comb += [bit.eq(Mux(differ[at], c[at], a[at])) for at, bit in enumerate(self.majority)]
        return m


class Redundancy:
    """Adds blocks to a module, joins their copies, and gathers their alarms.

    Three copies are voted. Of two, the first is believed and the second compared with it.
    """

    def __init__(self, m: Module) -> None:
        self._m, self._voted, self._watched = m, dict[int, Value](), set[int]()
        self._fragments: dict[int, Fragment] = {}
        self._stateful: set[int] = set()
        self.alarms: list[Alarm] = []

    def add(
        self, name: str, count: int, make: Callable[[], AnyComponent], *, keep: bool = False
    ) -> list[AnyComponent]:
        copies = [make() for _ in range(count)]
        for copy, component in enumerate(copies):
            fragment = self._fragments[id(component)] = Fragment.get(component, None)
            if keep or count > 1:
                fragment.attrs["keep_hierarchy"] = 1
            self._m.submodules[f"{name}_copy{copy}" if copy else name] = fragment
        return copies

    def keep_in_step(self, copies: Sequence[wiring.Component], cycle: int) -> None:
        """For copies with lasting state. Three heal each other, and two that part stay apart."""
        if len(copies) == 3:
            self.watch(heal(self._m, [self._fragments[id(each)] for each in copies]), cycle)
        else:
            self._stateful |= set(map(id, members_of(copies[0]).values()))

    def connect(
        self,
        sinks: Sequence[Value],
        sources: Sequence[Value],
        name: str,
        cycle: int | None,
        valid: Validity = None,
    ) -> None:
        """Each sink gets its own counterpart, or else the one value of all the sources."""
        if len(sources) != len(sinks):
            sources = [self.single(sources, name, cycle, valid)] * len(sinks)
        self._m.d.comb += [sink.eq(source) for sink, source in zip(sinks, sources, strict=True)]

    def connect_apart(
        self,
        sinks: Sequence[Value],
        sources: Sequence[Sequence[Value]],
        name: str,
        cycle: int,
        valid: Validity = None,
        *,
        second: bool = False,
    ) -> None:
        """One reader's inputs, each from its copies: by a voter of its own, or the `second`.

        A sink may be the low bits of a signal, which are then all that is voted on.
        """
        for copies in sources:
            self.watch(copies, cycle, valid)
        if len(sources[0]) < 3:
            self._m.d.comb += [
                getattr(a, "value", a).eq(b[-second]) for a, b in zip(sinks, sources, strict=True)
            ]
            return
        pairs = list(zip(sinks, sources, strict=True))
        voted = self._vote(
            [Cat(copies[at][: len(sink)] for sink, copies in pairs) for at in range(3)], name
        )
        for sink, _ in pairs:
            whole = getattr(sink, "value", sink)
            self._m.d.comb += whole.eq(voted[: len(sink)])
            voted = voted[len(sink) :]

    def inputs_of(self, component: wiring.Component, interface: Any) -> dict[tuple[Any, ...], int]:
        """How many bits a block reads of each signal of an interface. The rest need no voter."""
        read = bits_read(self._fragments[id(component)])
        return {
            path: read[id(each)] for path, each in members_of(interface).items() if read[id(each)]
        }

    def single(
        self, copies: Sequence[Value], name: str, cycle: int | None, valid: Validity = None
    ) -> Value:
        """One value from the copies, for all its readers."""
        self.watch(copies, cycle, valid)
        if len(copies) == 3 and id(copies[0]) not in self._voted:
            self._voted[id(copies[0])] = self._vote(copies, name)
        return self._voted.get(id(copies[0]), copies[0])

    def watch(self, copies: Sequence[Value], cycle: int | None, valid: Validity = None) -> None:
        """A disagreement is an alarm while the value is `valid`."""
        first, *others = copies
        if others and id(first) not in self._watched:
            self._watched.add(id(first))
            differ = Cat(first != other for other in others).any()
            status = Status.CORRECTED if len(copies) == 3 else Status.UNTRUSTED
            raised = differ & valid() if valid else differ
            self.alarms.append(Alarm(raised, status, cycle, id(first) in self._stateful))

    def _vote(self, copies: Sequence[Value], name: str) -> Value:
        [voter] = self.add(f"voter_{name}", 1, lambda: Voter(copies[0].shape()), keep=True)
        self._m.d.comb += [port.eq(each) for port, each in zip(voter.copies, copies, strict=True)]
        return voter.majority
