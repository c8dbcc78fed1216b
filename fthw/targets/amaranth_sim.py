"""Amaranth's own simulator: slow, but it needs nothing installed."""

import math
import time
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from amaranth.sim import Simulator

from ..core.arrays import Codes
from ..core.errors import CheckError
from ..core.progress import progress
from ..design.design import SlotWrite
from ..hdl.ports import Datapath
from ..hdl.verilog import datapath
from .base import Job, Target


class AmaranthSimulator(Target):
    name = "amaranth"
    writes_waveforms = True

    def _run(
        self, jobs: Sequence[Job], seconds: float | None, waveform: Path | None
    ) -> list[Codes]:
        design, outputs = self.design, []
        writes = [design.slot_writes(job.masks) for job in jobs]
        top = datapath(design)
        simulator = Simulator(top)
        simulator.add_clock(1e-8)
        deadline = time.monotonic() + (math.inf if seconds is None else seconds)

        async def bench(context: Any) -> None:
            context.set(top.m_axis_tready, 1)
            for job, slots in zip(jobs, writes, strict=True):
                await _write_slots(context, top, slots)
                results, late = [], False
                for codes in job.codes:
                    results.append(await _infer(context, top, codes))
                    bar.update()
                    if late := time.monotonic() > deadline:
                        break
                outputs.append(design.output_stream.unpack(results))
                if late:
                    return

        simulator.add_testbench(bench)
        with ExitStack() as stack:
            total = sum(len(job.codes) for job in jobs)
            bar = stack.enter_context(progress("Simulating", total=total, unit="sample"))
            if waveform:
                stack.enter_context(simulator.write_vcd(str(waveform)))
            simulator.run()
        return outputs


async def _write_slots(context: Any, top: Datapath, writes: list[SlotWrite]) -> None:
    for write in writes:
        for field, value in write._asdict().items():
            context.set(getattr(top, f"fault_{field}"), value)
        context.set(top.fault_write, 1)
        await context.tick()
        context.set(top.fault_write, 0)


async def _infer(context: Any, top: Datapath, codes: Codes) -> list[int]:
    design = top.design
    [beats] = design.input_stream.pack(codes[None])
    context.set(top.s_axis_tvalid, 1)
    for number, beat in enumerate(beats, 1):
        context.set(top.s_axis_tdata, beat)
        context.set(top.s_axis_tlast, number == len(beats))
        await context.tick().until(top.s_axis_tready)
    context.set(top.s_axis_tvalid, 0)

    received = []
    ticks = aiter(context.tick().sample(top.m_axis_tvalid, top.m_axis_tdata, top.m_axis_tlast))
    for _ in range(design.timeout):
        _, _, valid, data, last = await anext(ticks)
        if valid:
            received.append(data)
            if last != (len(received) == design.output_stream.beats):
                raise CheckError(f"m_axis_tlast is {last} on beat {len(received)}")
            if last:
                await ticks.aclose()
                return received
    raise CheckError(f"no output came within {design.timeout} cycles")
