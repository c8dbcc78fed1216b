"""Runs inside the simulator: drives a design with cocotbext-axi and records what comes out."""

import itertools
import json
import logging
import random
from pathlib import Path

import cocotb
import numpy as np
from cocotb.clock import Clock
from cocotb.simtime import get_sim_time
from cocotb.triggers import ClockCycles, RisingEdge, with_timeout
from cocotbext.axi import AxiStreamBus, AxiStreamSink, AxiStreamSource

PERIOD = 10


class Bench:
    def __init__(self, dut, plan):
        self.dut, self.plan, self.random = dut, plan, random.Random(0)
        for name in plan["inputs"]:
            getattr(dut, name).value = name == "rst"
        Clock(dut.clk, PERIOD, "ns", impl="gpi").start(start_high=False)
        self.source = AxiStreamSource(AxiStreamBus.from_prefix(dut, "s_axis"), dut.clk, dut.rst)
        self.sink = AxiStreamSink(AxiStreamBus.from_prefix(dut, "m_axis"), dut.clk, dut.rst)
        for end in (self.source, self.sink):
            end.log.setLevel(logging.ERROR)

    async def reset(self):
        self.dut.rst.value = 1
        await RisingEdge(self.dut.clk)
        self.source.clear()
        self.sink.clear()
        self.dut.rst.value = 0
        await RisingEdge(self.dut.clk)

    async def write_slots(self, writes):
        for write in writes:
            for field, value in zip(("slot", "site", "keep", "toggle"), write, strict=True):
                getattr(self.dut, f"fault_{field}").value = value
            self.dut.fault_write.value = 1
            await RisingEdge(self.dut.clk)
            self.dut.fault_write.value = 0

    def stall(self, end, share):
        end.set_pause_generator(self.random.random() < share for _ in itertools.count())

    async def first_beat(self):
        while not (self.dut.s_axis_tvalid.value and self.dut.s_axis_tready.value):
            await RisingEdge(self.dut.clk)
        return get_sim_time("ns")

    async def holds_while_stalled(self):
        dut, stalled = self.dut, None
        while True:
            await RisingEdge(dut.clk)
            beat = [str(s.value) for s in (dut.m_axis_tvalid, dut.m_axis_tdata, dut.m_axis_tlast)]
            assert not (dut.rst.value and dut.m_axis_tvalid.value), "a beat was offered in reset"
            assert dut.rst.value or stalled in (None, beat), "a beat changed before it was taken"
            waits = dut.m_axis_tvalid.value and not dut.m_axis_tready.value and not dut.rst.value
            stalled = beat if waits else None

    async def run(self, case):
        frames = [bytes.fromhex(frame) for frame in case["frames"]]
        await self.write_slots(case["slots"])
        if "error" in self.plan["outputs"]:
            await self.reset()
        self.stall(self.source, case["idle"])
        self.stall(self.sink, case["back_pressure"])
        if case["reset_after"]:
            for frame in frames:
                self.source.send_nowait(frame)
            await ClockCycles(self.dut.clk, case["reset_after"])
            await self.reset()
        if case["short_frame"]:
            self.source.send_nowait(bytes.fromhex(case["short_frame"]))

        start = cocotb.start_soon(self.first_beat())
        for frame in frames:
            self.source.send_nowait(frame)
        received, times, status = [], [], []
        for _ in frames:
            frame = await with_timeout(self.sink.recv(), 50 * self.plan["timeout"] * PERIOD, "ns")
            received.append(bytes(frame.tdata).hex())
            status.append(int(np.ravel(frame.tuser or 0)[-1]))
            times.append(round((get_sim_time("ns") - await start) / PERIOD))
        await ClockCycles(self.dut.clk, 4)
        assert self.sink.empty() and self.source.idle() and not self.dut.m_axis_tvalid.value
        error = int(self.dut.error.value) if "error" in self.plan["outputs"] else 0
        return {"frames": received, "cycles": times, "error": error, "status": status}


@cocotb.test()
async def follow_the_plan(dut):
    plan = json.loads(Path("plan.json").read_text())
    bench = Bench(dut, plan)
    await bench.reset()
    cocotb.start_soon(bench.holds_while_stalled())
    Path("seen.json").write_text(json.dumps([await bench.run(case) for case in plan["cases"]]))
