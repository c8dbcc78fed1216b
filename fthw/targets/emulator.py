"""The integer model as a target."""

from collections.abc import Sequence
from pathlib import Path

from ..core.arrays import Codes
from ..design.emulator import emulate
from .base import Job, Target


class Emulator(Target):
    name = "emulator"

    def _run(
        self, jobs: Sequence[Job], seconds: float | None, waveform: Path | None
    ) -> list[Codes]:
        return [emulate(self.design, *job) for job in jobs]
