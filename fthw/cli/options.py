"""Declaring options and passing them on."""

from argparse import Namespace
from collections.abc import Callable
from typing import Any


class Options:
    """Adds options to a parser or a group. The help gives the default, where there is one."""

    def __init__(self, parser: Any, title: str | None = None) -> None:
        self.add = (parser.add_argument_group(title) if title else parser).add_argument

    def value(
        self, flags: str, kind: Callable[[str], Any], help: str, default: Any = None, **more: Any
    ) -> None:
        """`flags` is such as "-k --neurons K", with the name of the value last."""
        *spellings, name = flags.split()
        help += "" if default is None else f" (default: {default})"
        self.add(*spellings, type=kind, metavar=name, default=default, help=help, **more)

    def flag(self, flag: str, help: str) -> None:
        self.add(flag, action="store_true", help=help)


def names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",")]


def given(args: Namespace, options: str) -> dict[str, Any]:
    """Those of these options that have a value, as keywords."""
    return {name: x for name in options.split() if (x := getattr(args, name)) is not None}
