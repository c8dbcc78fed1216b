"""The exported Verilog compiled by Verilator, with no Python in the clock loop."""

import struct
import subprocess
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from ..core.errors import CheckError, ToolError
from ..design.design import Design, Port, SlotWrite
from ..design.image import AddressMap
from ..design.streams import ERROR_CYCLES, PAUSES, RESET_CYCLES, Outputs
from .base import Job, Target
from .cocotb_sim import sample_bar
from .verilator_build import TOP_MODULE, Compilation, installed

_MISBEHAVED = 3  # the harness's exit status
_FLAG_BYTES = 2  # after each result: its status, and `error` if it is a job's last


class Verilator(Target):
    """Threads may share one: each run is a process of its own."""

    name = "verilator"
    reads_verilog = True
    writes_waveforms = True

    def __init__(self, design: Design, *, verilog: str | None = None) -> None:
        super().__init__(design, verilog=verilog)
        self._programs: dict[bool, Path] = {}
        self._lock = threading.Lock()
        self._compiling: threading.Thread | None = None
        self._folder = tempfile.TemporaryDirectory(prefix="fthw-")

    @classmethod
    def available(cls) -> bool:
        return installed()

    def build(self, *, traced: bool = False) -> Compilation:
        return Compilation(f"{self.text()}\n{_wrapper(self.design, self.ports)}", traced)

    def start_compiling(self) -> None:
        """In the background. If that fails, `run` tries again and says why."""

        def attempt() -> None:
            with suppress(ToolError, OSError):
                self._program(traced=False)

        self._compiling = threading.Thread(target=attempt)
        self._compiling.start()

    def _program(self, traced: bool) -> Path:
        with self._lock:
            if traced not in self._programs:
                folder = Path(tempfile.mkdtemp(dir=self._folder.name))
                self._programs[traced] = self.build(traced=traced).program(folder)
            return self._programs[traced]

    def _run(
        self, jobs: Sequence[Job], seconds: float | None, waveform: Path | None
    ) -> list[Outputs]:
        stream, ends = self.design.output_stream, np.cumsum([len(job.codes) for job in jobs])
        sample_bytes, data = stream.values * stream.value_bytes + _FLAG_BYTES, bytearray()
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
        rows = np.frombuffer(data, np.uint8).reshape(-1, sample_bytes)
        return [
            Outputs(
                stream.from_bytes(job[:, :-2].tobytes()), job[:, -2].astype(int), bool(job[-1, -1])
            )
            for job in np.split(rows, ends[ends < len(rows)])
        ]

    def _encode(self, jobs: Sequence[Job], seconds: float | None) -> Iterator[bytes]:
        """What verilator_main.cpp reads."""
        design = self.design
        for stream in (design.input_stream, design.output_stream):
            yield struct.pack("<2Q", stream.data_bits // 8, stream.beats)
        microseconds = 0 if seconds is None else int(min(seconds, 1e9) * 1e6) + 1
        cycles = design.timeout, RESET_CYCLES, ERROR_CYCLES, len(PAUSES)
        load = AddressMap(design).writes() if design.preloaded else []
        yield struct.pack("<7Q", *cycles, design.fault_slots, microseconds, len(load))
        yield PAUSES.tobytes() + np.array(load, "<u8").tobytes()
        codes, beats = None, b""
        for job in jobs:
            if job.codes is not codes:
                codes, beats = job.codes, design.input_stream.to_bytes(job.codes)
            yield struct.pack("<Q", len(job.codes))
            yield from (struct.pack("<4Q", *write) for write in design.slot_writes(job.masks))
            yield beats

    def close(self) -> None:
        if self._compiling:
            self._compiling.join()
        self._folder.cleanup()


def _wrapper(design: Design, present: dict[str, Port]) -> str:
    """The design behind a register on each input.

    Verilator works out again, at both clock edges, all logic that a top-level input reaches. With
    the registers there is none, and the harness sees the same ports on every design.
    """
    inputs = {"rst": 1, "s_axis_tvalid": 1, "s_axis_tlast": 1, "m_axis_tready": 1}
    inputs |= {"s_axis_tdata": design.input_stream.data_bits, "fault_write": 1}
    inputs |= {f"fault_{field}": 64 for field in SlotWrite._fields}
    outputs = {"s_axis_tready": 1, "m_axis_tvalid": 1, "m_axis_tlast": 1, "m_axis_tuser": 2}
    outputs |= {"m_axis_tdata": design.output_stream.data_bits, "error": 1}
    inputs |= {"s_axi_awaddr": 32, "s_axi_wdata": 32, "s_axi_awvalid": 1, "s_axi_wvalid": 1}
    outputs |= {"s_axi_awready": 1, "s_axi_bvalid": 1, "s_axi_bresp": 2}
    tied = {"s_axi_wstrb": 15, "s_axi_bready": 1, "s_axi_rready": 1}
    tied |= {"s_axi_araddr": 0, "s_axi_arvalid": 0, "unload": 0}
    used = {name: bits for name, bits in inputs.items() if name in ("rst", *present)}
    ports = [f"input [{bits - 1}:0] {name}" for name, bits in inputs.items()]
    ports += [f"output [{bits - 1}:0] {name}" for name, bits in outputs.items()]
    wires = [f".{name}({name}_held)" for name in used]
    wires += [f".{name}({name})" for name in outputs if name in present]
    wires += [f".{name}({value})" for name, value in tied.items() if name in present]
    return "\n".join(
        [
            f"module {TOP_MODULE}(input clk, {', '.join(ports)});",
            *(f"reg [{bits - 1}:0] {name}_held = 0;" for name, bits in used.items()),
            *(f"always @(posedge clk) {name}_held <= {name};" for name in used),
            *(f"assign {name} = 0;" for name in outputs if name not in present),
            f"{design.name} dut(.clk(clk), {', '.join(wires)});",
            "endmodule\n",
        ]
    )
