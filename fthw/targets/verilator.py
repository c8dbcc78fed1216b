"""The exported Verilog compiled by Verilator, with no Python in the clock loop."""

import struct
import subprocess
import tempfile
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from ..core.arrays import Codes
from ..core.errors import CheckError, ToolError
from ..design.design import Design
from ..hdl.verilog import verilog as fresh_verilog
from .base import Job, Target
from .cocotb_sim import sample_bar
from .verilator_build import TOP_MODULE, Build, installed

_MISBEHAVED = 3  # the harness's exit status


class Verilator(Target):
    """Threads may share one: each run is a process of its own."""

    name = "verilator"
    reads_verilog = True
    writes_waveforms = True

    def __init__(self, design: Design, *, verilog: str | None = None) -> None:
        super().__init__(design, verilog=verilog)
        self._programs: dict[bool, Path] = {}
        self._lock = threading.Lock()
        self._folder = tempfile.TemporaryDirectory(prefix="fthw-")

    @classmethod
    def available(cls) -> bool:
        return installed()

    def build(self, *, traced: bool = False) -> Build:
        design = self.design
        text = fresh_verilog(design) if self.verilog is None else self.verilog
        return Build(f"{text}\n{_wrapper(design)}", traced)

    def _program(self, traced: bool) -> Path:
        with self._lock:
            if traced not in self._programs:
                folder = Path(tempfile.mkdtemp(dir=self._folder.name))
                self._programs[traced] = self.build(traced=traced).program(folder)
            return self._programs[traced]

    def _run(
        self, jobs: Sequence[Job], seconds: float | None, waveform: Path | None
    ) -> list[Codes]:
        stream, ends = self.design.output_stream, np.cumsum([len(job.codes) for job in jobs])
        sample_bytes, data = stream.values * stream.value_bytes, bytearray()
        with tempfile.TemporaryDirectory(dir=self._folder.name) as name:
            given, said = Path(name, "jobs"), Path(name, "log")
            with given.open("wb") as file:
                file.writelines(self._encode(jobs, seconds))
            program = self._program(bool(waveform))
            with (
                given.open("rb") as stdin,
                said.open("wb") as stderr,
                sample_bar(int(ends[-1])) as bar,
                subprocess.Popen(
                    [program, waveform or ""],
                    cwd=program.parent,
                    bufsize=0,
                    stdin=stdin,
                    stdout=subprocess.PIPE,
                    stderr=stderr,
                ) as process,
            ):
                while process.stdout and (part := process.stdout.read(1 << 16)):
                    before = len(data) // sample_bytes
                    data += part
                    bar.update(len(data) // sample_bytes - before)
            *_, cause = ["no output", *said.read_text(errors="replace").strip().splitlines()]
        if process.returncode == _MISBEHAVED:
            raise CheckError(f"the RTL failed under verilator: {cause}")
        if process.returncode:
            raise ToolError(f"Verilator's simulation ended with {process.returncode}: {cause}")
        outputs = stream.from_bytes(bytes(data))
        return np.split(outputs, ends[ends < len(outputs)])

    def _encode(self, jobs: Sequence[Job], seconds: float | None) -> Iterator[bytes]:
        """What verilator_main.cpp reads."""
        design = self.design
        for stream in (design.input_stream, design.output_stream):
            yield struct.pack("<2Q", stream.data_bits // 8, stream.beats)
        microseconds = 0 if seconds is None else int(min(seconds, 1e9) * 1e6) + 1
        yield struct.pack("<3Q", design.timeout, design.fault_slots, microseconds)
        codes, beats = None, b""
        for job in jobs:
            if job.codes is not codes:
                codes, beats = job.codes, design.input_stream.to_bytes(job.codes)
            yield struct.pack("<Q", len(job.codes))
            yield from (struct.pack("<4Q", *write) for write in design.slot_writes(job.masks))
            yield beats

    def close(self) -> None:
        self._folder.cleanup()


def _wrapper(design: Design) -> str:
    """The design behind a register on each input.

    Verilator works out again, at both clock edges, all logic that a top-level input reaches. With
    the registers there is none, and the harness sees the same ports on every design.
    """
    fault_port = {"write": 1, "slot": 32, "site": 64, "keep": 64, "toggle": 64}
    faults = {f"fault_{name}": bits for name, bits in fault_port.items()}
    inputs = {"rst": 1, "s_axis_tvalid": 1, "s_axis_tlast": 1}
    inputs["s_axis_tdata"] = design.input_stream.data_bits
    outputs = {"s_axis_tready": 1, "m_axis_tvalid": 1, "m_axis_tlast": 1}
    outputs["m_axis_tdata"] = design.output_stream.data_bits
    used = inputs | faults if design.fault_slots else inputs

    ports = [f"input [{bits - 1}:0] {name}" for name, bits in (inputs | faults).items()]
    ports += [f"output [{bits - 1}:0] {name}" for name, bits in outputs.items()]
    wires = [f".{name}({name}_held)" for name in used] + [f".{name}({name})" for name in outputs]
    return "\n".join(
        [
            f"module {TOP_MODULE}(input clk, {', '.join(ports)});",
            *(f"reg [{bits - 1}:0] {name}_held = 0;" for name, bits in used.items()),
            *(f"always @(posedge clk) {name}_held <= {name};" for name in used),
            f"{design.name} dut(.clk(clk), .m_axis_tready(1'b1), {', '.join(wires)});",
            "endmodule\n",
        ]
    )
