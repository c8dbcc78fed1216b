"""Amaranth's own simulator: slow, but it needs nothing installed."""

from collections.abc import Sequence
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any

from amaranth import ClockDomain, Module
from amaranth.sim import Simulator

from ..core.errors import CheckError
from ..core.progress import progress
from ..design.streams import Outputs
from ..hdl.bench import Misbehaved, StreamDriver
from ..hdl.manifest import bench_outputs, bench_vectors
from ..hdl.verilog import datapath
from .base import Job, Target


class AmaranthSimulator(Target):
    name = "amaranth"
    writes_waveforms = True

    def _run(
        self, jobs: Sequence[Job], seconds: float | None, waveform: Path | None
    ) -> list[Outputs]:
        vectors: Any = bench_vectors(self.design, self.ports, jobs) | {"seconds": seconds}
        m, sampled = Module(), {}
        domain: Any = ClockDomain("sync")
        top: Any = datapath(self.design)
        m.domains.sync, m.submodules.top = domain, top
        pins = {"rst": domain.rst} | {name: getattr(top, name) for name in self.ports}
        driver, outputs = StreamDriver(vectors, sampled.__getitem__), vectors["outputs"]

        async def bench(context: Any) -> None:
            steps, written, passed = driver.run(bar.update), {}, None
            edges = aiter(context.posedge(domain.clk).sample(*map(pins.get, outputs)))
            with suppress(StopIteration):
                while steps.send(passed):
                    for name, value in driver.inputs.items() - written.items():
                        context.set(pins[name], value)
                        written[name] = value
                    _, *values = await anext(edges)
                    sampled.update(zip(outputs, values, strict=True))
                    passed = 1
            await edges.aclose()

        simulator = Simulator(m)
        simulator.add_clock(1e-8)
        simulator.add_testbench(bench)
        with (
            progress("Simulating", total=sum(len(job.codes) for job in jobs), unit="sample") as bar,
            simulator.write_vcd(str(waveform)) if waveform else nullcontext(),
        ):
            try:
                simulator.run()
            except Misbehaved as error:
                raise CheckError(f"the design failed in Amaranth's simulator: {error}") from None
        return [bench_outputs(self.design, case) for case in driver.results]
