"""What every target is: input codes and faults in, output codes out."""

import tempfile
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar, NamedTuple, Self

from ..core.arrays import Codes
from ..core.errors import CheckError, InputError
from ..core.files import PathLike, require_replaceable, starts_with, write_files
from ..design.design import Design
from ..design.faults import Masks
from ..design.streams import Outputs

_WAVEFORM_MARK = b"$comment written by fthw $end\n"


def require_waveform_path(path: PathLike) -> None:
    if Path(path).suffix != ".vcd":
        raise InputError(f"a waveform's name must end in .vcd, not {path}")
    require_replaceable(path, "a waveform from fthw", starts_with(_WAVEFORM_MARK))


def write_waveform(path: PathLike, vcd: bytes) -> None:
    write_files({Path(path): _WAVEFORM_MARK + vcd})


class Job(NamedTuple):
    """Input codes as [samples, inputs], and the faults to run them under."""

    codes: Codes
    masks: Masks


class Target(ABC):
    """`verilog` is the text to simulate in place of a fresh copy, for targets that read Verilog."""

    name: ClassVar[str]
    reads_verilog: ClassVar[bool] = False
    writes_waveforms: ClassVar[bool] = False

    def __init__(self, design: Design, *, verilog: str | None = None) -> None:
        self.design, self.verilog = design, verilog
        self.ports = design.ports_in(verilog if self.reads_verilog else None)

    @classmethod
    def available(cls) -> bool:
        """Whether the programs that this target needs are installed."""
        return True

    def run(
        self, jobs: Sequence[Job], *, seconds: float | None = None, waveform: Path | None = None
    ) -> list[Outputs]:
        """Each job's outputs. Every job starts from a reset.

        After `seconds` no further sample is started, so the last job may be cut short and later
        ones missing; there is always at least one sample. `waveform` is a VCD file to write.
        """
        if waveform and not self.writes_waveforms:
            raise InputError(f"the target {self.name} cannot write a waveform")
        outputs = (
            self._record(jobs, seconds, waveform) if waveform else self._run(jobs, seconds, None)
        )
        given, got = [len(job.codes) for job in jobs], [len(each.codes) for each in outputs]
        cut_short = seconds is not None and sum(got) > 0 and got[:-1] == given[: len(got) - 1]
        if got != given and not cut_short:
            raise CheckError(f"{self.name} gave {sum(got)} outputs for {sum(given)} samples")
        return outputs

    def _record(self, jobs: Sequence[Job], seconds: float | None, waveform: Path) -> list[Outputs]:
        """The waveform of a run that fails is kept too: that is when it is needed."""
        with tempfile.TemporaryDirectory(prefix="fthw-") as folder:
            scratch = Path(folder, "waveform.vcd")
            try:
                return self._run(jobs, seconds, scratch)
            finally:
                if scratch.exists():
                    write_waveform(waveform, scratch.read_bytes())

    @abstractmethod
    def _run(
        self, jobs: Sequence[Job], seconds: float | None, waveform: Path | None
    ) -> list[Outputs]:
        """As `run`. Raises `CheckError` on an X, a hang or a broken stream."""

    def text(self) -> str:
        """The Verilog to run."""
        if self.verilog is not None:
            return self.verilog
        from ..hdl.verilog import verilog  # Amaranth is slow to load

        return verilog(self.design)

    def close(self) -> None:  # noqa: B027 (most targets hold nothing)
        """Release whatever the target holds."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()
