"""Compiles Verilog and the harness into a program, which is cached by its content.

The compiler is called directly: Verilator's makefile would rebuild its runtime for every design,
and refuses a folder with a space in its path.
"""

import os
import platform
import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from ..core.cache import CacheEntry
from ..core.errors import ToolError
from ..core.progress import waiting

TOP_MODULE = "_harness"  # no design's name starts with an underscore

_UNIT_BYTES = 1 << 20  # each unit parses Verilator's headers anew, so small files share one
_QUICK_BYTES = 1 << 19
_WORD = re.compile(r" *(\S+ ?)\[(\d+)\] = (\d{1,5})'(h[0-9a-f]+|d[0-9]+);(?: end initial begin)?\n")
_VERILATE = [
    *("--cc", "--prefix", "Vtop", "--Mdir", ".", "-O3", "--x-assign", "fast", "--no-timing"),
    *("-Wno-fatal", "-Wno-lint", "-Wno-style", "--timescale", "1ns/1ns"),
    *("--output-split-cfuncs", "2000"),
]
_SLOW, _FAST = "-O0", "-O1"  # a higher level costs much time to compile, and gains little


def compiler() -> str | None:
    return shutil.which(os.environ.get("CXX", "c++")) or shutil.which("g++")


def installed() -> bool:
    return bool(shutil.which("verilator") and compiler())


@dataclass(frozen=True)
class Compilation:
    verilog: str  # with a top module named `TOP_MODULE`
    traced: bool = False

    @property
    def quick(self) -> bool:
        """Whether the program is in the cache, or compiles in a few seconds."""
        return len(self._parts[0]) < _QUICK_BYTES or self._cached.path.exists()

    @cached_property
    def _parts(self) -> tuple[str, dict[str, str]]:
        """The Verilog with its memories' contents moved to files, and those files.

        As statements they would take most of the compile time, and each new set of weights would
        need its own program. A block that is not plainly a list of words stays as it is.
        """
        files: dict[str, str] = {}

        def moved(block: re.Match[str]) -> str:
            names, rows, widths, words = zip(*_WORD.findall(block[0]), strict=True)
            in_order = list(map(int, rows)) == list(range(len(rows)))
            if not in_order or len({*names}) > 1 or len({*widths}) > 1 or len(rows) < 64:
                return block[0]
            mask, name = (1 << int(widths[0])) - 1, f"memory{len(files)}.hex"
            values = (int(word[1:], 16 if word[0] == "h" else 10) for word in words)
            files[name] = "".join(f"{value & mask:x}\n" for value in values)
            # As many lines as before, so that a message's line number is the user's.
            return f'initial $readmemh("{name}", {names[0]});' + "\n" * block[0].count("\n")

        return re.sub(rf"initial begin\n(?:{_WORD.pattern})++ *end\b", moved, self.verilog), files

    @cached_property
    def _cached(self) -> CacheEntry:
        options = [str(self.traced), *_VERILATE, _FAST]
        return _cache_entry(self._parts[0], _harness(), *options)

    def program(self, folder: Path) -> Path:
        """The program, from the cache or the compiler. It must run in `folder`, where it is put."""
        program = folder / "simulate"
        for name, words in self._parts[1].items():
            (folder / name).write_text(words)
        program.write_bytes(self._cached.read_or_make(lambda: self._compile(program)))
        program.chmod(0o700)
        return program

    @waiting("Compiling with Verilator")
    def _compile(self, program: Path) -> bytes:
        folder = program.parent
        (folder / "design.v").write_text(self._parts[0], "utf-8")
        (folder / "main.cpp").write_text(_harness())
        options = [*_VERILATE, *(["--trace"] if self.traced else [])]
        _call("verilator", *options, "--top-module", TOP_MODULE, "design.v", cwd=folder)
        include = Path(_call("verilator", "--getenv", "VERILATOR_ROOT").strip()) / "include"
        cxx = [str(compiler()), "-std=gnu++17", "-w", "-pthread", "-DVL_TIME_CONTEXT"]
        cxx += ["-I.", f"-I{include}", f"-I{include / 'vltstd'}", f"-DVM_TRACE={self.traced:d}"]

        def translate(unit: str, sources: list[Path], level: str) -> str:
            (folder / f"{unit}.cpp").write_text("".join(f'#include "{s.name}"\n' for s in sources))
            _call(*cxx, level, "-c", f"{unit}.cpp", cwd=folder)
            return f"{unit}.o"

        def runtime(sources: list[Path]) -> str:
            kept = _cache_entry(str(include), _FAST, *(source.name for source in sources))
            made = kept.read_or_make(
                lambda: (folder / translate("runtime", sources, _FAST)).read_bytes()
            )
            (folder / "runtime.o").write_bytes(made)
            return "runtime.o"

        listed = _sources(folder)
        if sum(source.stat().st_size for source in listed["SLOW"]) < _UNIT_BYTES // 8:
            listed["FAST"], listed["SLOW"] = listed["FAST"] + listed["SLOW"], []
        units = [
            (f"{speed}{number}", group, level)
            for speed, level in (("FAST", _FAST), ("SLOW", _SLOW))
            for number, group in enumerate(_groups(listed[speed]))
        ]
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            # Of several copies of an inline function the linker keeps the first: the fastest.
            objects = [pool.submit(translate, *unit) for unit in units]
            objects.insert(1, pool.submit(runtime, listed["GLOBAL"]))
            _call(*cxx, "-s", "-o", program.name, *(each.result() for each in objects), cwd=folder)
        return program.read_bytes()


def _sources(folder: Path) -> dict[str, list[Path]]:
    """The files that Verilator lists: run each cycle, run only at the start, and its runtime."""
    listed: dict[str, list[Path]] = {"FAST": [folder / "main.cpp"], "SLOW": [], "GLOBAL": []}
    text = (folder / "Vtop_classes.mk").read_text().replace("\\\n", " ")
    for owner, speed, names in re.findall(r"^VM_(\w+)_(FAST|SLOW) \+=([^#\n]*)", text, re.M):
        sources = [folder / f"{name}.cpp" for name in names.split()]
        listed[owner if owner == "GLOBAL" else speed] += sources
    return listed


def _groups(sources: list[Path]) -> list[list[Path]]:
    groups, size = [], _UNIT_BYTES
    for source in sources:
        if size >= _UNIT_BYTES:
            groups.append([])
            size = 0
        groups[-1].append(source)
        size += source.stat().st_size
    return groups


def _harness() -> str:
    return Path(__file__).with_name("verilator_main.cpp").read_text()


def _cache_entry(*content: str) -> CacheEntry:
    if not installed():
        raise ToolError("the target verilator needs: apt-get install verilator g++")
    tools = _versions(shutil.which("verilator"), compiler())
    # Not "verilator": fthw 0.1.0 keeps bare files there, and would take an entry for one.
    return CacheEntry.of("simulators", tools, *content)


@cache
def _versions(*programs: str) -> str:
    return platform.machine() + "".join(_call(program, "--version") for program in programs)


def _call(*command: str, cwd: Path | None = None) -> str:
    done = subprocess.run(
        command, cwd=cwd, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace"
    )
    if done.returncode:
        lines = done.stderr.splitlines() or [f"exit status {done.returncode}"]
        cause = next((line for line in lines if "error" in line.lower()), lines[-1])
        raise ToolError(f"{Path(command[0]).name} could not compile the design: {cause.strip()}")
    return done.stdout
