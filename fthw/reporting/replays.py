"""For a fault in a report, the line that shows it again, and what that line will show."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ..campaigns.results import CampaignResult
from ..core.numbers import amount
from ..design.emulator import emulate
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

    def command(self, name: str, *words: Any) -> str:
        assert self.directory
        folder = f"./{self.directory}" if self.directory.startswith("-") else self.directory
        return shlex.join(["fthw", name, folder, *self.data_options, *map(str, words)])

    def repeat(self, settings: dict[str, Any]) -> str | None:
        """The command that measures it all again."""
        words = [word for name, value in settings.items() for word in (f"--{name}", value)]
        if tolerance := self.evidence.provenance["tolerance"]:
            words += ["--tolerance", ",".join(map(repr, tolerance))]
        words += [f"--results={path}" for path in self.evidence.files]
        return self.command("report", *words) if self.in_shell else None

    def on_net(self, fault: str, witness: int) -> str:
        """Faulty gates remember, so the samples before the witness must run too."""
        if self.in_shell:
            words = ("--net-fault", fault, "--samples", witness + 1, "--on", "gates")
            return self.command("run", *words)
        return f"fthw.run(design, x[:{witness + 1}], net_fault={fault!r}, on='gates')"

    def on_word(self, result: CampaignResult, fault: str, witness: int) -> str:
        check = result.confirmation
        simulated = check and not check.twin and check.target != "serial"  # a board needs a port
        target = check.target if check and simulated else "emulator"
        if self.in_shell:
            return self.command("run", "--fault", fault, "--sample", witness, "--on", target)
        return f"fthw.run(design, x[{witness}:{witness + 1}], faults={fault!r}, on={target!r})"

    def effect(self, fault: str, witness: int) -> tuple[str, str]:
        """The witness's answer without and with a fault on a word. Of several, the most moved."""
        design, judge = self.evidence.design, self.evidence.judge.take(slice(witness, witness + 1))
        codes, schema = (
            emulate(design, judge.codes, design.masks(fault)).codes,
            design.network.schema,
        )
        before, after = design.network.decode(judge.clean), design.network.decode(codes)
        if schema.classifies:
            return str(schema.predict(before)[0]), str(schema.predict(after)[0])
        output = (abs(codes - judge.clean)[0] / (judge.slack + 1)).argmax()
        return amount(before[0, output]), amount(after[0, output])
