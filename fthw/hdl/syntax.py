"""Amaranth's expressions and statements as Verilog-2005 text.

Every operand is extended or cut to the width of its operator, so that nothing depends on Verilog's
own rules for widths and signs, and a linter has nothing to ask.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, Protocol

from amaranth import Const, ResetSignal, Signal
from amaranth.hdl import _ast  # pyright: ignore[reportAttributeAccessIssue]

Node = Any  # a value or a statement; Amaranth publishes no types for their parts


class Scope(Protocol):
    def name_bits(self, signal: Signal, start: int, stop: int) -> str: ...
    def wire(self, value: Node, text: Callable[[], str]) -> Signal:
        """A wire that holds `value`, since Verilog cannot select bits of an expression."""
        ...


def operands(node: Node) -> Iterable[Node]:
    match type(node):
        case _ast.Operator:
            return node.operands
        case _ast.Slice:
            return (node.value,)
        case _ast.Concat:
            return node.parts
        case _ast.SwitchValue:
            return node.test, *(value for _, value in node.cases)
        case _ast.Const | _ast.Signal | _ast.ResetSignal:
            return ()
    raise TypeError(f"cannot write {node!r} as Verilog")


def signals_in(value: Node) -> Iterator[Signal]:
    waiting = [value]
    while waiting:
        if type(node := waiting.pop()) in (Signal, ResetSignal):
            yield node
        waiting.extend(operands(node))


def assignments(
    statements: Iterable[Node], *tests: Node
) -> Iterator[tuple[Node, tuple[Node, ...]]]:
    """Each assignment, with the conditions that it stands under."""
    for statement in statements:
        if isinstance(statement, _ast.Assign):
            yield statement, tests
        else:
            for _, body, _ in statement.cases:
                yield from assignments(body, *tests, statement.test)


def bare(text: str) -> str:
    """An expression without its outer parentheses."""
    return text[1:-1] if text[0] == "(" else text


def _unary(operator: str, text: str) -> str:
    return f"({operator}({text}))" if text[0] == "~" else f"({operator}{text})"


def literal(value: int, width: int) -> str:
    value &= (1 << width) - 1
    return f"{width}'{f'd{value}' if value < 1 << 12 else f'h{value:x}'}"


def joined(parts: list[str]) -> str:
    """The concatenation of these parts, the lowest first."""
    return parts[0] if len(parts) == 1 else f"{{{', '.join(map(bare, reversed(parts)))}}}"


class Printer:
    def __init__(self, scope: Scope) -> None:
        self._scope = scope

    def whole(self, value: Node, width: int | None = None) -> str:
        return self.bits(value, 0, len(value) if width is None else width)

    def bits(self, value: Node, start: int, stop: int) -> str:
        """Bits `start` to `stop` of a value, which is extended as its sign says."""
        kind, operator = type(value), getattr(value, "operator", None)
        if kind is Const:
            return literal(value.value >> start, stop - start)
        # These give the same bits at any width, so the operands can be cut or extended instead.
        if kind is _ast.SwitchValue:
            (_, low), (_, high) = value.cases
            choices = (self.bits(each, start, stop) for each in (high, low))
            return f"({self.test(value.test)} ? {' : '.join(choices)})"
        if operator in ("&", "|", "^") or (operator in ("+", "-") and not start):
            terms = [self.bits(each, start, stop) for each in value.operands]
            if operator != "-" and getattr(value.operands[0], "operator", None) == operator:
                terms[0] = bare(terms[0])
            return _unary("-", terms[0]) if len(terms) == 1 else f"({f' {operator} '.join(terms)})"
        width, signed = (shape := value.shape()).width, shape.signed
        parts = [self._within(value, start, min(stop, width))] if start < width else []
        if (fill := stop - max(start, width)) > 0:
            sign = self._within(value, width - 1, width) if signed else None
            repeated = sign and (f"{{{fill}{{{bare(sign)}}}}}" if fill > 1 else sign)
            parts.append(repeated or literal(0, fill))
        return joined(parts)

    def test(self, value: Node) -> str:
        return self._reduced("|", value)

    def _within(self, value: Node, start: int, stop: int) -> str:
        match type(value):
            case _ast.Signal | _ast.ResetSignal:
                return self._scope.name_bits(value, start, stop)
            case _ast.Slice:
                return self.bits(value.value, value.start + start, value.start + stop)
            case _ast.Concat:
                parts, at = [], 0
                for part in value.parts:
                    low, high = max(start - at, 0), min(stop - at, width := len(part))
                    parts += [self.bits(part, low, high)] if low < high else []
                    at += width
                return joined(parts)
        a, *others = value.operands
        match value.operator:
            case "u" | "s":
                return self.bits(a, start, stop)
            case "~":
                text = self.bits(a, start, stop)
                return f"~{text}" if text[0] != "~" else text[1:]
            case "b" | "r|" | "r&" | "r^":
                return self._reduced(value.operator.replace("b", "|")[-1], a)
            case "==" | "!=" | "<" | "<=" | ">" | ">=":
                shape = a.__or__(*others).shape()
                terms = [self.whole(each, shape.width) for each in value.operands]
                if shape.signed and value.operator[0] in "<>":
                    terms = [f"$signed({bare(term)})" for term in terms]
                return f"({f' {value.operator} '.join(terms)})"
        return self._scope.name_bits(
            self._scope.wire(value, lambda: self._full(value)), start, stop
        )

    def _reduced(self, operator: str, value: Node) -> str:
        if not len(value):
            return literal(operator == "&", 1)
        return self.whole(value) if len(value) == 1 else _unary(operator, self.whole(value))

    def _full(self, value: Node) -> str:
        """Arithmetic at its own width."""
        a, b = value.operands[0], value.operands[-1]
        match value.operator:
            case "+" | "-":
                return bare(self.whole(value))
            case "*" if value.shape().signed:  # narrow operands, so that one DSP takes them
                wide = (self.whole(each, len(each) + (not each.shape().signed)) for each in (a, b))
                return " * ".join(f"$signed({bare(text)})" for text in wide)
            case "*":
                return " * ".join(f"$unsigned({bare(self.whole(each))})" for each in (a, b))
            case "<<":
                return f"{self.whole(a, len(value))} << {self.whole(b)}"
            case ">>" if value.shape().signed:
                return f"$signed({bare(self.whole(a))}) >>> {self.whole(b)}"
            case ">>":
                return f"{self.whole(a)} >> {self.whole(b)}"
        raise TypeError(f"cannot write {value!r} as Verilog")

    def clocked(self, statements: Iterable[Node], write: Callable[[Node], str]) -> Iterator[str]:
        """The lines of an always block. `write` gives the text of an assignment."""
        for statement in statements:
            if isinstance(statement, _ast.Assign):
                yield write(statement)
                continue
            tests = getattr(statement.test, "parts", [statement.test])  # of If, Elif, ...
            for at, (pattern, body, _) in enumerate(statement.cases):
                test = f"if ({bare(self.test(tests[at]))}) " if pattern else ""
                yield f"{'end else ' if at else ''}{test}begin"
                yield from (f"  {line}" for line in self.clocked(body, write))
            yield "end"
