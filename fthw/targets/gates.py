"""The synthesized gates as a target."""

import math
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ..core.arrays import Codes
from ..core.errors import InputError
from ..core.progress import progress, waiting
from ..design.design import Design
from ..fpga.tools import installed
from ..logicsim.faults import NO_FAULT, NetFaults
from ..logicsim.program import Compiled
from ..logicsim.simulator import RUN_SAMPLES, Simulator
from .base import Job, Target
from .gate_synthesis import netlist_of, synthesize, synthesize_shipped


class Gates(Target):
    """`net_fault` is a fault from a campaign on gates, and so selects the design to ship."""

    name = "gates"
    reads_verilog = True

    def __init__(
        self, design: Design, *, verilog: str | None = None, net_fault: str | None = None
    ) -> None:
        super().__init__(design, verilog=verilog)
        if net_fault is None:
            netlist, self._fault = netlist_of(synthesize(design, verilog)), NO_FAULT
        else:
            netlist = netlist_of(synthesize_shipped(design, verilog))
            self._fault = NetFaults.parse(netlist, net_fault)
        self._compiled = Compiled(netlist)

    @classmethod
    def available(cls) -> bool:
        return installed("yosys")

    def _run(
        self, jobs: Sequence[Job], seconds: float | None, waveform: Path | None
    ) -> list[Codes]:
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
                    simulator = Simulator(self.design, self._compiled, codes, slots)
                    with waiting(f"Samples from {first:,} on"):
                        parts.append(simulator.under(self._fault).only_outputs(first))
                    bar.update(len(codes))
                    if time.monotonic() > deadline:
                        return [*outputs, np.concatenate(parts)]
                outputs.append(np.concatenate(parts))
        return outputs
