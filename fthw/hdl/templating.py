"""Fills the templates of the files that go beside the Verilog."""

from functools import cache
from pathlib import Path
from typing import Any


def render(template: str, **values: Any) -> str:
    return _environment().get_template(f"{template}.jinja").render(values)


@cache
def _environment() -> Any:
    from jinja2 import Environment, FileSystemLoader, StrictUndefined

    environment = Environment(
        loader=FileSystemLoader(Path(__file__).with_name("templates")),
        trim_blocks=True,
        keep_trailing_newline=True,
        undefined=StrictUndefined,
    )
    environment.filters["c_string"] = _c_string
    return environment


def _c_string(label: object) -> str:
    """Octal escapes, since a hex one would swallow a digit after it. `?` starts trigraphs."""
    text = "".join(
        chr(byte) if 32 <= byte < 127 and byte not in b'"\\?' else f"\\{byte:03o}"
        for byte in str(label).encode(errors="backslashreplace")
    )
    return f'"{text}"'
