"""The synthesized gates as a target."""

import math
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ..core.arrays import Codes
from ..core.errors import CheckError, InputError, ToolError
from ..core.progress import progress, waiting
from ..design.design import Design, Port, SlotWrite
from ..design.streams import PAUSES, RESET_CYCLES, Outputs
from ..fpga.tools import installed
from ..logicsim.bench import Ending
from ..logicsim.faults import NetFaults
from ..logicsim.patches import NO_PATCHES
from ..logicsim.program import Compiled
from ..logicsim.simulator import Outcomes, Simulator, Traffic
from .base import Job, Target
from .gate_synthesis import netlist_of, synthesize, synthesize_shipped

RUN_SAMPLES = 32  # longer streams are cut into runs of this many, each from power-up


def gate_simulator(
    design: Design, compiled: Compiled, codes: Codes, writes: Sequence[SlotWrite] = ()
) -> Simulator:
    """A run of these samples, after a reset and any `writes` to the fault port."""
    # The Verilog may have been edited, and the compiled loops check no index.
    found = compiled.netlist.inputs | compiled.netlist.outputs
    for name, port in (design.ports | {"rst": Port(True)}).items():
        optional = name == "m_axis_tuser" or (name.startswith("fault_") and not writes)
        if len(found.get(name, [0] * port.bits * optional)) != port.bits:
            raise ToolError(f"the Verilog has no port {name} of {port.bits} bit(s)")
    setup = [{"rst": 1}] * RESET_CYCLES
    for write in writes:
        setup.append({f"fault_{k}": v for k, v in write._asdict().items()} | {"fault_write": 1})
    source = design.input_stream
    octets = np.frombuffer(source.to_bytes(codes), np.uint8).reshape(len(codes), source.beats, -1)
    timing = PAUSES, design.timeout, design.interval
    return Simulator(compiled, Traffic(setup, octets, design.output_stream.beats, *timing))


def decoded(design: Design, run: Outcomes) -> tuple[Codes, Codes]:
    """Output codes as [faults, samples, outputs], and status as [faults, samples]."""
    codes = design.output_stream.from_bytes(run.results[..., :-1].tobytes())
    return codes.reshape(*run.error.shape, -1), run.results[:, :, -1, -1].astype(np.int64)


def only_outputs(design: Design, run: Outcomes, first_sample: int = 0) -> Outputs:
    """The outputs of a run of one machine, which must have lost no sample."""
    if ending := run.ending[0]:
        cause = "hang" if ending == Ending.HANG else "break the output stream"
        raise CheckError(f"the gates {cause} at sample {first_sample + run.delivered[0]}")
    [codes], [status] = decoded(design, run)
    # `error` rises a little after the last beat, where the bench stops, if that beat raised a flag.
    return Outputs(codes, status, bool(run.error.any() or status.any()))


class Gates(Target):
    """`net_fault` is a fault from a campaign on gates, and so selects the design to ship."""

    name = "gates"
    reads_verilog = True

    def __init__(
        self, design: Design, *, verilog: str | None = None, net_fault: str | None = None
    ) -> None:
        super().__init__(design, verilog=verilog)
        if net_fault is None:
            netlist, self._fault = netlist_of(synthesize(design, verilog)), NO_PATCHES
        else:
            netlist = netlist_of(synthesize_shipped(design, verilog))
            self._fault = NetFaults.parse(netlist, net_fault).patches()
        self._compiled = Compiled(netlist)

    @classmethod
    def available(cls) -> bool:
        return installed("yosys")

    def _run(
        self, jobs: Sequence[Job], seconds: float | None, waveform: Path | None
    ) -> list[Outputs]:
        shipped = len(self._fault.net) > 0
        if shipped and any(job.masks for job in jobs):
            raise InputError("give faults on words or a fault on a net, not both")
        writes = [[] if shipped else self.design.slot_writes(job.masks) for job in jobs]
        deadline, outputs = time.monotonic() + (math.inf if seconds is None else seconds), []
        with progress(
            "Simulating", total=sum(len(job.codes) for job in jobs), unit="sample"
        ) as bar:
            for job, slots in zip(jobs, writes, strict=True):
                parts = []
                for first in range(0, len(job.codes), RUN_SAMPLES):
                    codes = job.codes[first : first + RUN_SAMPLES]
                    simulator = gate_simulator(self.design, self._compiled, codes, slots)
                    with waiting(f"Samples from {first:,} on"):
                        parts.append(only_outputs(self.design, simulator.under(self._fault), first))
                    bar.update(len(codes))
                    if time.monotonic() > deadline:
                        return [*outputs, _joined(parts)]
                outputs.append(_joined(parts))
        return outputs


def _joined(runs: list[Outputs]) -> Outputs:
    codes, status, error = zip(*runs, strict=True)
    return Outputs(np.concatenate(codes), np.concatenate(status), any(error))
