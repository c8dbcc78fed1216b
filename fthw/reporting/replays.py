"""The lines that a report gives its reader to run, and what a fault's line will show."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..core.numbers import amount
from ..design.design import Design
from ..design.emulator import emulate
from ..design.judge import DEFAULT_TOLERANCE
from .entries import Entry
from .evidence import Evidence


@dataclass(frozen=True)
class Replays:
    """Commands, given a folder and the options that read the data; otherwise lines of Python."""

    evidence: Evidence
    directory: str | None
    data_options: Sequence[str]

    @property
    def in_shell(self) -> bool:
        return bool(self.directory and self.data_options)

    def call(self, command: str, function: str | None = None, **options: Any) -> str:
        """A study of the report's design and samples. Only a command takes an `output`."""
        tolerance, network = self.evidence.provenance["tolerance"], self.evidence.design.network
        if tolerance and tolerance != (DEFAULT_TOLERANCE * network.output_range).tolist():
            options["tolerance"] = tolerance
        if self.in_shell:
            return self._command(command, *_flags(options))
        return _python(function or command, "design", "x", **options | {"output": None})

    def export(self, **changes: Any) -> str:
        """The design again, with some other options."""
        design = self.evidence.design
        default = Design(design.network).options
        options = {k: v for k, v in (design.options | changes).items() if v != default.get(k)}
        if not self.in_shell:
            network = f"{'fthw.load_design(design)' if self.directory else 'design'}.network"
            return _python("Design", network, **options)
        options |= {"protect": options.pop("protection"), "output": self.beside("protected")}
        model = _as_path(Path(str(self.directory), "model.fthw"))
        return shlex.join(["fthw", "export", model, *_flags(options)])

    def beside(self, suffix: str) -> str:
        """A name for a new folder or file."""
        return _as_path(f"{Path(self.directory or 'design').resolve().name}-{suffix}")

    def repeat(self, settings: dict[str, Any]) -> str | None:
        """The command that measures it all again."""
        files = [f"--results={path}" for path in self.evidence.files]
        line = f"{self.call('report', **settings)} {shlex.join(files)}".strip()
        return line if self.in_shell else None

    def on_net(self, entry: Entry, fault: str, witness: int) -> str:
        """Faulty gates remember, so the samples before the witness must run too."""
        rows, judge = entry.rows[: witness + 1], self.evidence.judge
        if not self.in_shell:
            chosen = f":{len(rows)}" if rows[-1] == witness else rows.tolist()
            return _python("run", "design", f"x[{chosen}]", net_fault=fault, on="gates")
        # `--samples` makes room for every class, so it may take more to begin with these rows.
        counts = range(len(rows), len(judge) + 1)
        count = next(n for n in counts if np.array_equal(judge.first(n)[: len(rows)], rows))
        return self._command("run", "--net-fault", fault, "--samples", count, "--on", "gates")

    def on_word(self, entry: Entry, fault: str, witness: int) -> str:
        check, row = entry.result.confirmation, entry.rows[witness]
        simulated = check and not check.twin and check.target != "serial"  # a board needs a port
        target = check.target if check and simulated else "emulator"
        if self.in_shell:
            return self._command("run", "--fault", fault, "--sample", row, "--on", target)
        return _python("run", "design", f"x[{row}:{row + 1}]", faults=fault, on=target)

    def effect(self, fault: str, row: int) -> tuple[str, str]:
        """A sample's answer without and with a fault on a word. Of several, the most moved."""
        design, judge = self.evidence.design, self.evidence.judge.take(slice(row, row + 1))
        codes, schema = (
            emulate(design, judge.codes, design.masks(fault)).codes,
            design.network.schema,
        )
        before, after = design.network.decode(judge.clean), design.network.decode(codes)
        if schema.classifies:
            return str(schema.predict(before)[0]), str(schema.predict(after)[0])
        output = (abs(codes - judge.clean)[0] / (judge.slack + 1)).argmax()
        return amount(before[0, output]), amount(after[0, output])

    def _command(self, name: str, *words: Any) -> str:
        folder = _as_path(self.directory)
        return shlex.join(["fthw", name, folder, *self.data_options, *map(str, words)])


def _as_path(path: object) -> str:
    """So that it cannot be taken for an option."""
    return f"./{path}" if str(path).startswith("-") else str(path)


def _flags(options: dict[str, Any]) -> list[str]:
    words = []
    for name, value in options.items():
        flag = name.replace("_", "-")
        if isinstance(value, bool):
            words.append(f"--{flag}" if value else f"--no-{flag}")
        elif value is not None:
            text = ",".join(map(repr, value)) if isinstance(value, list) else str(value)
            words += ["-o" if name == "output" else f"--{flag}", text]
    return words


def _python(function: str, *arguments: str, **options: Any) -> str:
    keywords = [f"{name}={value!r}" for name, value in options.items() if value is not None]
    return f"fthw.{function}({', '.join([*arguments, *keywords])})"
