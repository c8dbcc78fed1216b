"""A counterexample as a waveform. The pip Yosys has no simulator, so its gates are run here."""

import io
from collections import defaultdict
from collections.abc import Iterator

_PERIOD_NS = 10


def waveform(aiger: str, names: str, inputs: list[str]) -> bytes:
    """The outputs and registers of an ASCII AIGER circuit, given a line of input bits per cycle."""
    from vcd import VCDWriter

    header, *lines = aiger.splitlines()
    _, *counts = map(int, header.split()[1:6])
    rows = iter(lines)
    ins, registers, outputs, gates = (
        [tuple(map(int, next(rows).split())) for _ in range(count)] for count in counts
    )
    signals: dict[str, dict[int, int]] = defaultdict(dict)  # each bit's literal
    for kind, number, bit, name in (line.split(maxsplit=3) for line in names.splitlines()):
        if kind in ("output", "latch", "invlatch"):
            literal = (outputs if kind == "output" else registers)[int(number)][0]
            signals[name][int(bit)] = literal ^ (kind == "invlatch")

    def cycles() -> Iterator[list[int]]:
        """Each literal's value; an odd one is the inverse of the one before."""
        values = [0, 1] * (1 + len(ins) + len(registers) + len(gates))
        for line in inputs:
            for (literal,), given in zip(ins, map(int, line), strict=True):
                values[literal : literal + 2] = given, 1 - given
            for literal, left, right in gates:
                values[literal] = value = values[left] & values[right]
                values[literal + 1] = 1 - value
            yield values
            for literal, value in [(each[0], values[each[1]]) for each in registers]:
                values[literal : literal + 2] = value, 1 - value

    text = io.StringIO()
    with VCDWriter(text, timescale="1 ns", date="") as writer:
        clock, shown = writer.register_var("proof", "clk", "wire", 1), []
        for name, bits in signals.items():
            *scope, leaf = f"proof.{name}".split(".")
            shown.append((writer.register_var(scope, leaf, "wire", max(bits) + 1), bits))
        for cycle, values in enumerate(cycles()):
            writer.change(clock, cycle * _PERIOD_NS, 1)
            for variable, bits in shown:
                word = sum(values[literal] << bit for bit, literal in bits.items())
                writer.change(variable, cycle * _PERIOD_NS, word)
            writer.change(clock, cycle * _PERIOD_NS + _PERIOD_NS // 2, 0)
    return text.getvalue().encode()
