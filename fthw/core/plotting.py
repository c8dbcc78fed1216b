"""The look that every figure shares, and how figures are saved."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .errors import InputError
from .files import PathLike, contains, replacing, require_replaceable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Okabe and Ito's colours, which stay apart for colour-blind readers.
BLUE, RED, GREEN, ORANGE, PURPLE, SKY = COLOURS = (
    "#0072b2",
    "#d55e00",
    "#009e73",
    "#e69f00",
    "#cc79a7",
    "#56b4e9",
)
INK, GREY, FAINT = "#1c2430", "#667085", "#e4e7ec"
FORMATS = (".png", ".svg", ".pdf")
_MARK = "drawn by fthw"

_STYLE: dict[Any, Any] = {
    "font.size": 9,
    "text.color": INK,
    "axes.labelcolor": INK,
    "axes.edgecolor": GREY,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 10,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.prop_cycle": f"cycler('color', {list(COLOURS)})",
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": FAINT,
    "grid.linewidth": 0.6,
    "xtick.color": GREY,
    "ytick.color": GREY,
    "lines.linewidth": 1.6,
    "lines.markersize": 4,
    "figure.constrained_layout.h_pad": 0.07,
    "figure.constrained_layout.w_pad": 0.07,
    "legend.frameon": False,
    "savefig.dpi": 150,
    "svg.fonttype": "none",  # text stays text, which is also far smaller
    "svg.hashsalt": "fthw",  # the same bytes every time
}


@contextmanager
def figure(width: float, height: float) -> Iterator["Figure"]:
    """A figure of this many inches. Draw inside the block, where the style holds."""
    import matplotlib
    from matplotlib.figure import Figure

    with matplotlib.rc_context(_STYLE):
        yield Figure((width, height), layout="constrained")


def literal(text: object) -> str:
    """A user's text as a label, in which matplotlib would take $...$ for mathematics."""
    return str(text).replace("$", r"\$")


def require_figure_path(path: PathLike) -> None:
    """Refuse, before any work, a name that says no known format, or someone else's file."""
    if Path(path).suffix.lower() not in FORMATS:
        raise InputError(f"a figure's name must end in {', '.join(FORMATS)}, not {path}")
    require_replaceable(path, "a figure from fthw", contains(_MARK))


def figure_bytes(drawn: "Figure", suffix: str) -> bytes:
    import matplotlib

    undated = {".svg": {"Date": None}, ".pdf": {"CreationDate": None}}.get(suffix, {})
    content = io.BytesIO()
    with matplotlib.rc_context(_STYLE):
        drawn.savefig(content, format=suffix[1:], metadata={"Creator": _MARK, **undated})
    return content.getvalue()


def save_figure(drawn: "Figure", path: PathLike) -> None:
    """Write a PNG, SVG or PDF file, whole or not at all."""
    require_figure_path(path)
    with replacing(path) as scratch:
        scratch.write_bytes(figure_bytes(drawn, Path(path).suffix.lower()))
