"""Redundant hardware: copies of a block with their voters, and the decoder of the Hamming code."""

from collections.abc import Callable, Iterator, Mapping

from amaranth import Cat, Const, Module, Value

from ..design.hamming import StoredWord
from .logic import any_of, named, register
from .ports import Datapath

Reader = Callable[[str], Value]  # a block's outputs by name, as one copy of another block sees them


class Blocks:
    """Adds the top module's instances, and gathers the reasons to raise `error`."""

    def __init__(self, m: Module, top: Datapath) -> None:
        self._m, self._top = m, top
        self._alarms: list[Value] = []

    def add(self, name: str, *, keep: bool) -> Module:
        self._m.submodules[name] = block = Module()
        if keep:
            self._top.kept.append(name)
        return block

    def copies(self, name: str, count: int, *, keep: bool = False) -> Iterator[tuple[int, Module]]:
        """Synthesis would merge the copies and drop the voters, unless each is kept apart."""
        for copy in range(count):
            yield copy, self.add(f"{name}_copy{copy}" if copy else name, keep=keep or count > 1)

    def vote(self, name: str, values: list[Value], valid: Value | int) -> Value:
        """The majority, bit by bit. Disagreement raises `error` while the value is `valid`."""
        voter, (a, b, c) = self.add(f"voter_{name}", keep=True), values
        self.alarm(named(voter, valid & ((a != b) | (a != c)), "disagree"))
        return named(voter, a & b | c & (a | b), "majority", a.shape())

    def alarm(self, reason: Value) -> None:
        self._alarms.append(reason)

    def raise_error(self) -> None:
        """`error` rises two cycles after any alarm, and stays until reset."""
        m, error = self.add("alarm", keep=False), self._top.error
        seen = [
            register(m, alarm, f"seen{at}", reset=True) for at, alarm in enumerate(self._alarms)
        ]
        m.d.sync += error.eq(error | any_of(seen))


class Outputs:
    """The named outputs of each copy of a block."""

    def __init__(self, blocks: Blocks, name: str, copies: list[Mapping[str, Value]]) -> None:
        self._blocks, self._name, self._copies = blocks, name, copies
        self._voted: dict[str, Value] = {}

    def read(
        self, name: str, copy: int, of: int, valid: Callable[[], Value] = lambda: Const(1)
    ) -> Value:
        """For one copy out `of` 1 or 3: its own counterpart's, the only one, or the majority."""
        if len(self._copies) <= of:
            return self._copies[copy % len(self._copies)][name]
        if name not in self._voted:
            values = [outputs[name] for outputs in self._copies]
            self._voted[name] = self._blocks.vote(f"{self._name}_{name}", values, valid())
        return self._voted[name]

    def reader(self, copy: int, of: int) -> Reader:
        return lambda name: self.read(name, copy, of)


def correct(m: Module, bits: Value, stored: StoredWord, name: str) -> tuple[Value, Value]:
    """A stored word's data bits with any one fault put right, and whether a fault was seen."""
    size = stored.data.bits
    if not stored.protected:
        return bits[:size], Const(0)
    covered = [
        Cat(bits[bit] for bit, checks in stored.syndromes.items() if checks >> check & 1)
        for check in range(stored.check_bits)
    ]
    parities = Cat(data.xor() ^ bits[size + check] for check, data in enumerate(covered))
    syndrome = named(m, parities, f"{name}_syndrome")
    wrong = Cat(syndrome == checks for checks in stored.syndromes.values())
    corrected = bits[:size] ^ wrong.shift_left(size - stored.protected)
    return named(m, corrected, f"{name}_corrected"), syndrome.any()
