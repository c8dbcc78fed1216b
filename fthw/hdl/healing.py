"""Makes three copies of a block read their state by vote, so that an upset lasts one cycle.

Only registers that feed back need it. The rest are overwritten anyway, as are those that are
`reloaded`, and data, which is known by having no reset and not being marked `lasting`.
"""

from collections.abc import Iterator, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import Any

from amaranth import Cat, Module, Signal
from amaranth.hdl import _ast, _xfrm  # pyright: ignore[reportAttributeAccessIssue]

from .logic import majority
from .syntax import assignments, signals_in

Fragment = Any


def heal(m: Module, copies: Sequence[Fragment]) -> list[Signal]:
    """Rewrites the copies, and joins them in `m`. Returns each one's state."""
    ports = [_read_by_vote(copy) for copy in copies]
    states = [state for state, *_ in ports]
    for at, (_, *others) in enumerate(ports):
        m.d.comb += [port.eq(states[(at + step) % 3]) for step, port in enumerate(others, 1)]
    return states


def _read_by_vote(top: Fragment) -> list[Signal]:
    """Returns the block's new ports: its state, and those of the other two copies."""
    registers = _feeding_back(top)
    voted = {id(each): Signal(each.shape(), name=f"{each.name}_voted") for each in registers}
    reading = _Reading(voted)
    for fragment in _fragments(top):
        for domain, statements in fragment.statements.items():
            driven = statements._lhs_signals()
            held = [each.eq(voted[id(each)]) for each in registers if each in driven]
            fragment.statements[domain] = _ast._StatementList(
                [*held, *reading.on_statements(statements)]
            )

    bits = len(Cat(registers))
    own, *others = (Signal(bits, name=name) for name in ("state", "next_state", "previous_state"))
    agreed = Signal(bits, name="voted_state")
    votes = [own.eq(Cat(registers)), agreed.eq(majority(own, *others))]
    top.add_statements("comb", *votes, Cat(voted.values()).eq(agreed))
    return [own, *others]


class _Reading(_xfrm.ValueTransformer, _xfrm.StatementTransformer):
    def __init__(self, voted: dict[int, Signal]) -> None:
        self._voted, self._done = voted, dict[int, Any]()

    def on_value(self, value: Any) -> Any:
        """An expression that is used twice stays one."""
        if id(value) not in self._done:
            self._done[id(value)] = (
                value,
                self._voted[id(value)] if id(value) in self._voted else super().on_value(value),
            )
        return self._done[id(value)][1]

    def on_Assign(self, stmt: Any) -> Any:
        return stmt.lhs.eq(self.on_value(stmt.rhs))


def _fragments(top: Fragment) -> Iterator[Fragment]:
    yield top
    for part, *_ in top.subfragments:
        yield from _fragments(part)


def _feeding_back(top: Fragment) -> list[Signal]:
    """Registers that lie on every loop between them."""
    reads: dict[int, set[int]] = {}
    registers: dict[int, Signal] = {}
    always = set()
    for fragment in _fragments(top):
        for domain, statements in fragment.statements.items():
            for assignment, tests in assignments(statements):
                sources = {id(s) for each in (assignment.rhs, *tests) for s in signals_in(each)}
                for signal in assignment.lhs._lhs_signals():
                    reads.setdefault(id(signal), set()).update(sources)
                    registers |= {id(signal): signal} if domain == "sync" else {}
                    always |= set() if tests else {id(signal)}
    state = {
        key: signal
        for key, signal in registers.items()
        if "lasting" in signal.attrs or not (signal.reset_less or "reloaded" in signal.attrs)
    }
    chosen = {key for key in state if key not in always or key in reads[key]}
    while True:
        cut = chosen | registers.keys() - state.keys()
        try:
            TopologicalSorter(
                {key: each for key, each in reads.items() if key not in cut}
            ).prepare()
            return [signal for key, signal in state.items() if key in chosen]
        except CycleError as loop:
            chosen.add(next(key for key in state if key in loop.args[1]))
