"""The exported Verilog under cocotb, driven by the same bench that the export ships."""

import json
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Sequence
from pathlib import Path

from tqdm import tqdm

from ..core.errors import CheckError, ToolError
from ..core.progress import progress
from ..design.design import Design
from ..design.streams import Outputs
from ..hdl.manifest import bench_outputs, bench_source, bench_vectors
from .base import Job, Target

_CANNOT_START = 2  # the bench's exit status when its simulator is missing or too old


def sample_bar(samples: int) -> tqdm:
    """A bar for one run. A campaign's threads show none, since the campaign has its own."""
    if threading.current_thread() is threading.main_thread():
        return progress("Simulating", total=samples, unit="sample", miniters=0)
    return tqdm(disable=True)


class Cocotb(Target):
    """After its first run, which compiles, threads may share one."""

    name = "cocotb"
    reads_verilog = True
    writes_waveforms = True
    simulator = "icarus"

    def __init__(self, design: Design, *, verilog: str | None = None) -> None:
        super().__init__(design, verilog=verilog)
        self._builds = tempfile.TemporaryDirectory(prefix="fthw-")

    def close(self) -> None:
        self._builds.cleanup()

    @classmethod
    def available(cls) -> bool:
        return shutil.which("iverilog") is not None

    def _run(
        self, jobs: Sequence[Job], seconds: float | None, waveform: Path | None
    ) -> list[Outputs]:
        design = self.design
        vectors = bench_vectors(design, self.ports, jobs) | {"seconds": seconds}
        with tempfile.TemporaryDirectory(prefix="fthw-") as name:
            folder = Path(name)
            (folder / f"{design.name}.v").write_text(self.text(), "utf-8")
            (folder / "bench.py").write_text(bench_source(), "utf-8")
            (folder / "vectors.json").write_text(json.dumps(vectors))
            options = ["--waveform", str(waveform)] if waveform else []
            status, log = self._simulate(folder, options, sum(len(job.codes) for job in jobs))
            found = folder / "results.json"
            results = json.loads(found.read_text()) if found.exists() else {}
        if results.get("failure"):
            raise CheckError(f"the RTL failed under cocotb: {results['failure']}")
        if status == _CANNOT_START and log:
            raise ToolError(log[-1])
        if status or not results:
            raise ToolError(f"{self.simulator} could not run the Verilog: {_first_error(log)}")
        return [bench_outputs(design, case) for case in results["cases"]]

    def _simulate(self, folder: Path, options: list[str], samples: int) -> tuple[int, list[str]]:
        """The bench's exit status and what it printed."""
        command = [sys.executable, "bench.py", "--simulator", self.simulator, *options]
        log = []
        with (
            sample_bar(samples) as bar,
            subprocess.Popen(
                [*command, "--results", "results.json", "--builds", self._builds.name],
                cwd=folder,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
                errors="replace",
            ) as bench,
        ):
            for line in bench.stdout or ():
                if line == "sample done\n":
                    bar.update()
                else:
                    log.append(line.strip())
                    bar.update(0)  # the clock runs while the simulator compiles
        return bench.returncode, log


class CocotbVerilator(Cocotb):
    name = "cocotb-verilator"
    simulator = "verilator"

    @classmethod
    def available(cls) -> bool:
        from ..hdl.bench import obstacle  # it imports cocotb

        return obstacle(cls.simulator) is None


def _first_error(log: list[str]) -> str:
    return next((line for line in log if "error" in line.lower()), log[-1] if log else "no output")
