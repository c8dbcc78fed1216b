"""The rules of the source's layout."""

import ast
import graphlib
import pkgutil
import subprocess
import sys
from pathlib import Path

import pytest

import fthw

ORDER = [
    "core",
    "design",
    "data",
    "exchange",
    "quantization",
    "training",
    "hdl",
    "fpga",
    "logicsim",
    "targets",
    "campaigns",
    "studies",
    "hardening",
    "reporting",
    "cli",
]
SOURCE = Path(fthw.__file__).parent


def packages_imported(path):
    package = path.relative_to(SOURCE.parent).parent.parts
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom):
            base = package[: len(package) - node.level + 1] if node.level else ()
            parts = [*base, *(node.module or "").split(".")]
            if parts[0] == "fthw":
                yield from set(parts[1:2]) & set(ORDER)


@pytest.mark.parametrize("package", ORDER)
def test_imports_point_down(package):
    allowed = ORDER[: ORDER.index(package) + 1]
    for path in (SOURCE / package).rglob("*.py"):
        assert set(packages_imported(path)) <= set(allowed), path


def modules_imported(path):
    package = path.relative_to(SOURCE.parent).parent.parts
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom) and node.level:
            base = [*package[: len(package) - node.level + 1], *filter(None, [node.module])]
            yield from (".".join(base + name) for name in ([], *([x.name] for x in node.names)))


def test_no_imports_go_round_in_a_circle():
    """Imports inside functions, and those for types alone, count too."""
    paths = {
        ".".join(x.relative_to(SOURCE.parent).with_suffix("").parts): x
        for x in SOURCE.rglob("*.py")
    }
    graph = {name: {*modules_imported(path)} & paths.keys() for name, path in paths.items()}
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) == len(paths)
    assert "fthw.core.saving" in graph["fthw.core.model"]


def test_every_public_name_loads_and_none_is_a_submodule():
    assert all(callable(getattr(fthw, name)) for name in fthw.__all__)
    assert not set(fthw.__all__) & {module.name for module in pkgutil.iter_modules([SOURCE])}


def test_emulating_loads_nothing_heavy():
    script = (
        "import sys, fthw\n"
        "fthw.run(fthw.load_design('rtl/sinc_rbf'), [0.5], faults='L0.neuron.0:sa0')\n"
        "print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", script], cwd=SOURCE.parent, text=True)
    assert not {"torch", "numba", "amaranth", "onnx", "matplotlib", "sklearn"} & set(loaded.split())
