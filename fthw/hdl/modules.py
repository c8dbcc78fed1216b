"""An Amaranth hierarchy as Verilog modules that a reviewer can read.

Amaranth's own back end flattens the design through Yosys, which loses the order of the ports and
the shape of the expressions, and writes a module for each instance. Here equal instances share
one module, and signals keep their names.
"""

import inspect
import re
import textwrap
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import Any

from amaranth import ResetSignal, Signal, Value
from amaranth.hdl import Fragment, MemoryInstance  # pyright: ignore[reportAttributeAccessIssue]
from amaranth.lib import wiring

from .syntax import Node, Printer, assignments, bare, joined, literal, operands, signals_in

# Synthesis merges redundant copies and drops their voters, unless it is told to keep them apart.
_KEEP = """\
// Redundant: Yosys and Vivado, then Quartus, then Synplify must keep each instance as it is.
(* keep_hierarchy = "yes", dont_touch = "true" *)
(* preserve *)
(* syn_preserve = 1, syn_hier = "hard" *)
"""
_WORDS_PER_BLOCK = 32  # Yosys reads an initial block in time that grows as its length squared
_CLOCK, _RESET = Signal(name="clk"), Signal(name="rst")


def write_modules(top: wiring.Component, name: str, headings: Mapping[str, str]) -> str:
    """The top module, then those below it. `headings` has a comment to put before some ports."""
    root, definitions = _Module(Fragment.get(top, None), name), _Definitions(name)
    root.find_ports(root.touched + Counter(root.declared.keys()))
    root.ports = root.declared
    body = _Body(root, definitions).text(headings)
    return "\n".join([f"module {name} {body}", *definitions.texts])


def members_of(component: Any) -> dict[tuple[Any, ...], Signal]:
    """A component's or an interface's signals, in order, by their paths."""
    flat = component.signature.flatten(component)
    return {path: Value.cast(value) for path, _, value in flat}  # pyright: ignore[reportReturnType]


def bits_read(fragment: Fragment) -> Counter[int]:
    """By `id`, how many of its low bits a fragment, or any below it, reads of each signal."""
    module = _Module(fragment, "")
    read, waiting = Counter[int](), list(module.values_read)
    while waiting:
        node = waiting.pop()
        signal = node if isinstance(node, Signal) else getattr(node, "value", None)
        if isinstance(signal, Signal):
            read[id(signal)] = max(read[id(signal)], getattr(node, "stop", len(signal)))
        else:
            waiting += operands(node)
    return read


class _Definitions:
    def __init__(self, prefix: str) -> None:
        self._prefix, self._names, self._taken = prefix, dict[str, str](), Counter[str]()
        self.texts: list[str] = []

    def name(self, kind: str, preamble: str, body: str) -> str:
        if (key := preamble + body) not in self._names:
            self._taken[kind] += 1
            suffix = f"_{self._taken[kind]}" if self._taken[kind] > 1 else ""
            self._names[key] = name = f"{self._prefix}_{kind}{suffix}"
            self.texts.append(f"{preamble}module {name} {body}")
        return self._names[key]


class _Module:
    """One instance. Signals are known by `id`, since comparing two of them builds logic."""

    def __init__(self, fragment: Any, instance: str) -> None:
        self.fragment, self.instance = fragment, instance
        origins = [each for each in fragment.origins or () if isinstance(each, wiring.Component)]
        self.component = origins[0] if origins else None
        paths = members_of(self.component).items() if self.component else ()
        self.members = {id(signal): (signal, "_".join(map(str, path))) for path, signal in paths}
        parts = [(part, name) for part, name, _ in fragment.subfragments]
        self.memories: dict[str, Any] = {n: p for p, n in parts if isinstance(p, MemoryInstance)}
        self.children = [_Module(part, name) for part, name in parts if name not in self.memories]
        self.driven: dict[int, Signal] = {}
        self.registers: dict[int, Signal] = {}
        self.read: dict[int, Signal] = {}
        self.values_read: list[Node] = [
            each for child in self.children for each in child.values_read
        ]
        self._survey()
        self.signals = self.driven | self.read
        self.touched = Counter(self.signals.keys())  # by how many modules, here and below
        self.sources = set(self.driven)
        for child in self.children:
            self.touched.update(child.touched)
            self.sources |= child.sources
            self.signals |= child.signals

    def _survey(self) -> None:
        def note(where: dict[int, Signal], *values: Node) -> None:
            self.values_read += values if where is self.read else ()
            for signal in (signal for value in values for signal in signals_in(value)):
                signal = _RESET if isinstance(signal, ResetSignal) else signal
                where[id(signal)] = signal

        for domain, statements in self.fragment.statements.items():
            for assignment, tests in assignments(statements):
                assert domain == "sync" or not tests, "combinational logic must use Mux, not If"
                note(self.registers if domain == "sync" else self.driven, assignment.lhs)
                note(self.read, assignment.rhs, *tests)
        for memory in self.memories.values():
            for port in memory._read_ports:
                note(self.registers if port._domain == "sync" else self.driven, port._data)
                note(self.read, port._addr, port._en)
            for port in memory._write_ports:
                note(self.read, port._addr, port._en, port._data, _CLOCK)
        self.driven |= self.registers
        note(self.read, *[_CLOCK] * bool(self.registers), *[_RESET] * bool(self.with_reset))

    @cached_property
    def read_registers(self) -> set[int]:
        """Those of memories. Block RAM has neither a reset nor an initial value for them."""
        return {id(port._data) for each in self.memories.values() for port in each._read_ports}

    @property
    def with_reset(self) -> list[Signal]:
        plain = (s for key, s in self.registers.items() if key not in self.read_registers)
        return [signal for signal in plain if not signal.reset_less]

    @property
    def declared(self) -> dict[int, Signal]:
        members = {key: signal for key, (signal, _) in self.members.items()}
        return {id(_CLOCK): _CLOCK, id(_RESET): _RESET} | members

    def find_ports(self, everywhere: Counter[int]) -> None:
        """A port is a signal that is used both inside and outside."""
        self.ports = {
            key: signal
            for key, signal in (self.declared | self.signals).items()
            if everywhere[key] > self.touched[key] > 0
        }
        for child in self.children:
            child.find_ports(everywhere)

    def define(self, definitions: _Definitions) -> tuple[str, list[str]]:
        """The name of the module for this instance, and those of its ports."""
        kind, preamble = re.sub(r"_copy\d$", "", self.instance), ""
        if self.component is not None:
            kind = getattr(self.component, "module_name", type(self.component).__name__.lower())
            summary = (inspect.getdoc(self.component) or "").partition("\n\n")[0]
            preamble = comment(summary.replace("`", ""))
        preamble += _KEEP * bool(self.fragment.attrs.get("keep_hierarchy"))
        body = _Body(self, definitions)
        return definitions.name(kind, preamble, body.text({})), body.port_names


def comment(text: str, indent: str = "") -> str:
    start = f"{indent}// "
    return textwrap.fill(text, 100, initial_indent=start, subsequent_indent=start) + "\n"


class _Body:
    """The text of one module, from its port list on."""

    def __init__(self, module: _Module, definitions: _Definitions) -> None:
        self._module, self._definitions, self._printer = module, definitions, Printer(self)
        self._taken = {*module.memories, *(child.instance for child in module.children), "unused"}
        self._names: dict[int, str] = {}
        self._local: dict[int, Signal] = {}
        self._used: dict[int, int] = {}  # per signal, a mask of the bits that are read
        self._wires: dict[int, tuple[Node, Signal]] = {}
        self._assigns: list[str] = []
        self._target = "value"  # the name of what is being assigned, to name its helper wires
        self._preferred = {key: name for key, (_, name) in module.members.items()}
        for child in module.children:
            named = {key: f"{child.instance}_{name}" for key, (_, name) in child.members.items()}
            self._preferred = named | self._preferred
        for name, memory in module.memories.items():
            for side, ports in (("read", memory._read_ports), ("write", memory._write_ports)):
                for port in ports:
                    parts = {"addr": port._addr, "data": port._data, "en": port._en}
                    self._preferred |= {id(s): f"{name}_{side}_{part}" for part, s in parts.items()}
        self.port_names = [self._name(signal) for signal in module.ports.values()]

    def _name(self, signal: Signal) -> str:
        if (name := self._names.get(id(signal))) is None:
            name = wanted = re.sub(r"\W|_(?=_)", "", self._preferred.get(id(signal), signal.name))
            clashes = 1
            while name in self._taken:
                name = f"{wanted}_{(clashes := clashes + 1)}"
            self._taken.add(name)
            self._names[id(signal)], self._local[id(signal)] = name, signal
        return name

    def _select(self, signal: Signal, start: int, stop: int) -> str:
        if stop - start == len(signal):
            return self._name(signal)
        return f"{self._name(signal)}[{f'{stop - 1}:' if stop - start > 1 else ''}{start}]"

    def name_bits(self, signal: Signal, start: int, stop: int) -> str:
        signal = _RESET if isinstance(signal, ResetSignal) else signal
        self._used[id(signal)] = self._used.get(id(signal), 0) | (1 << stop) - (1 << start)
        return self._select(signal, start, stop)

    def wire(self, value: Node, text: Callable[[], str]) -> Signal:
        if id(value) not in self._wires:
            wire = Signal(len(value), name=f"{self._target}_full")
            self._wires[id(value)] = value, wire
            self._assigns.append(f"assign {self._name(wire)} = {text()};")
        return self._wires[id(value)][1]

    def _written(self, target: Node) -> str:
        if isinstance(target, Signal):
            return self._name(target)
        if hasattr(target, "start"):
            return self._select(target.value, target.start, target.stop)
        return joined([self._written(part) for part in operands(target)])

    def _assignment(self, statement: Node, operator: str) -> str:
        self._target = self._name(next(signals_in(statement.lhs)))
        value = bare(self._printer.whole(statement.rhs, len(statement.lhs)))
        return f"{self._written(statement.lhs)} {operator} {value};"

    def text(self, headings: Mapping[str, str]) -> str:
        module, statements = self._module, self._module.fragment.statements
        # What only an instance reads is written into its port list, and needs no wire.
        readers = Counter(key for child in module.children for key in child.ports)
        direct = {}
        for each in statements.get("comb", ()):
            key = id(each.lhs)
            if readers[key] == 1 and key not in module.read and key not in module.ports:
                direct[key] = each.rhs
            else:
                self._assigns.append(f"assign {self._assignment(each, '=')}")
        blocks = [list(self._memory(*item)) for item in module.memories.items()]
        blocks += [list(self._clocked())] + [self._instance(c, direct) for c in module.children]
        own = module.sources | {id(wire) for _, wire in self._wires.values()} | module.ports.keys()
        for signal in [signal for key, signal in self._local.items() if key not in own]:
            self._assigns.append(
                f"assign {self._name(signal)} = {literal(signal.init, len(signal))};"
            )
        inner = [
            f"{self._declared(s)};" for key, s in self._local.items() if key not in module.ports
        ]
        sections = [inner, self._assigns, *blocks, list(self._unused())]
        text = "\n".join("".join(f"  {line}\n" for line in lines) for lines in sections if lines)
        return f"(\n{self._port_list(headings)}\n);\n{text}endmodule\n"

    def _declared(self, signal: Signal) -> str:
        width = f"[{len(signal) - 1}:0] " if len(signal) > 1 else ""
        if id(signal) in self._module.registers:
            known = id(signal) not in self._module.read_registers
            initial = f" = {literal(signal.init, len(signal))}" * known
            return f"reg  {width}{self._name(signal)}{initial}"
        return f"wire {width}{self._name(signal)}"

    def _port_list(self, headings: Mapping[str, str]) -> str:
        lines = []
        for key, signal in self._module.ports.items():
            heading = headings.get(self._name(signal))
            start = "\n" * bool(lines) + comment(heading, "  ") if heading else ""
            flow = "output" if key in self._module.sources else "input "
            lines.append(f"{start}  {flow} {self._declared(signal)}")
        return ",\n".join(lines)

    def _clocked(self) -> Iterator[str]:
        if statements := self._module.fragment.statements.get("sync"):
            yield f"always @(posedge {self._printer.whole(_CLOCK)}) begin"
            lines = self._printer.clocked(statements, lambda each: self._assignment(each, "<="))
            yield from (f"  {line}" for line in lines)
            if registers := self._module.with_reset:
                yield f"  if ({self._printer.whole(_RESET)}) begin"
                yield from (f"    {self._name(s)} <= {literal(s.init, len(s))};" for s in registers)
                yield "  end"
            yield "end"

    def _memory(self, name: str, memory: Any) -> Iterator[str]:
        words, whole = list(memory._data.init._raw), self._printer.whole
        width = len(memory._read_ports[0]._data)
        yield f"reg [{width - 1}:0] {name} [0:{len(words) - 1}];"
        if not any(words):
            yield f"integer {name}_row;"
            loop = f"{name}_row = 0; {name}_row < {len(words)}; {name}_row = {name}_row + 1"
            yield f"initial for ({loop}) {name}[{name}_row] = {literal(0, width)};"
        else:
            yield "initial begin"
            for row, word in enumerate(words):
                ends = (
                    len(words) > 1024 and row + 1 < len(words) and not (row + 1) % _WORDS_PER_BLOCK
                )
                digits = f"d{word}" if width == 32 else f"h{word:0{-(-width // 4)}x}"  # as Yosys
                yield f"  {name}[{row}] = {width}'{digits};{' end initial begin' * ends}"
            yield "end"
        for port in (*memory._write_ports, *memory._read_ports):
            word = f"{name}[{whole(port._addr)}]"
            if port._domain == "comb":
                yield f"assign {self._name(port._data)} = {word};"
                continue
            writes = port in memory._write_ports
            action = (
                f"{word} <= {whole(port._data)}"
                if writes
                else f"{self._name(port._data)} <= {word}"
            )
            enable = f"if ({whole(port._en)}) " if id(port._en) in self._module.sources else ""
            yield f"always @(posedge {whole(_CLOCK)}) {enable}{action};"

    def _instance(self, child: _Module, direct: dict[int, Node]) -> list[str]:
        name, ports = child.define(self._definitions)
        lines = [f"{name} {child.instance} ("]
        for (key, signal), port in zip(child.ports.items(), ports, strict=True):
            if key in child.sources:
                lines.append(f"  .{port}({self._name(signal)}),")
            else:
                self._target = f"{child.instance}_{port}"
                value = self._printer.whole(direct.get(key, signal), len(signal))
                lines.append(f"  .{port}({bare(value)}),")
        return [*lines[:-1], lines[-1].rstrip(","), ");"]

    def _unused(self) -> Iterator[str]:
        module, parts = self._module, []
        for key, signal in self._local.items():
            if key not in module.ports or key not in module.sources:
                bits = f"{self._used.get(key, 0):0{len(signal)}b}"[::-1]
                parts += [self._select(signal, *run.span()) for run in re.finditer("0+", bits)]
        if parts:
            yield "// These bits are left unused on purpose; linters know that by this wire's name."
            yield from textwrap.wrap(
                f"wire unused = &{{1'b0, {', '.join(parts)}}};", 98, subsequent_indent="  "
            )
