"""The integer model as a target."""

from collections.abc import Sequence
from pathlib import Path

from ..design.emulator import emulate
from ..design.streams import Outputs
from .base import Job, Target


class Emulator(Target):
    name = "emulator"

    def _run(
        self, jobs: Sequence[Job], seconds: float | None, waveform: Path | None
    ) -> list[Outputs]:
        return [emulate(self.design, *job) for job in jobs]
