"""A cache may be stale, damaged or read-only, and results are right all the same."""

import importlib
import os
import pkgutil
import subprocess
import sys
from pathlib import Path

import pytest
from numba.core.dispatcher import Dispatcher

import fthw
from fthw.core.cache import CacheEntry

OUTER = """\
from fthw.core.compiling import cached
from inner import step

@cached()
def run(x):
    return step(x)

print(run(1), len(run.stats.cache_hits))
"""


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache"


def test_a_kernel_is_compiled_again_when_a_function_that_it_calls_changes(tmp_path, cache):
    def run(increment):
        inner = f"import numba\nstep = numba.njit(lambda x: x + {increment})\n"
        (tmp_path / "inner.py").write_text(inner)
        command = [sys.executable, "-B", tmp_path / "outer.py"]
        return subprocess.check_output(command, text=True, env=os.environ).split()

    (tmp_path / "outer.py").write_text(OUTER)
    assert [run(1), run(1), run(2)] == [["2", "0"], ["2", "1"], ["3", "0"]]


def test_compiled_code_uses_only_functions_from_its_own_folder():
    """The cache watches no other folder."""
    names = [each.name for each in pkgutil.walk_packages(fthw.__path__, "fthw.")]
    sources = {name: Path(importlib.util.find_spec(name).origin).read_text() for name in names}
    modules = [importlib.import_module(name) for name in names if "\n@kernel" in sources[name]]
    waiting = [x for module in modules for x in vars(module).values() if isinstance(x, Dispatcher)]
    assert waiting
    for function in (dispatcher.py_func for dispatcher in waiting):
        for used in map(function.__globals__.get, function.__code__.co_names):
            if isinstance(used, Dispatcher) and used not in waiting:
                waiting.append(used)
            if isinstance(used, Dispatcher):
                package = used.py_func.__module__.rpartition(".")[0]
                assert package == function.__module__.rpartition(".")[0]


@pytest.mark.parametrize("damage", [lambda data: data[:-1], lambda data: data[:-1] + b"?"])
def test_a_damaged_entry_is_made_again(cache, damage):
    entry = CacheEntry.of("things", "recipe")
    assert entry.read_or_make(lambda: b"first") == entry.read_or_make(lambda: b"unused") == b"first"
    entry.path.write_bytes(damage(entry.path.read_bytes()))
    assert entry.read_or_make(lambda: b"second") == entry.read() == b"second"


def test_a_campaign_runs_with_a_cache_that_cannot_be_written(cache, command):
    cache.write_text("a file in the way, which stops even root")
    folder = Path(__file__).parents[2] / "rtl/sinc_rbf"
    done = command("faults", folder, "--data", "sinc", "--samples", 3, "--replay", 0.1, "--json")
    assert done.status == 0 and done.json["confirmation"]["confirmed"] > 0
