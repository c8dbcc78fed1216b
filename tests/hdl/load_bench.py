"""Runs inside the simulator: loads weights with cocotbext-axi's master while samples stream."""

import json
import logging
from pathlib import Path

import cocotb
from cocotb.triggers import ClockCycles
from cocotbext.axi import AxiLiteBus, AxiLiteMaster, AxiResp

from fthw.design.image import CONTROL, GO, IDENTITY, OPEN, RUNNING, STOP
from tests.hdl import axi_bench


class Loader(axi_bench.Bench):
    def __init__(self, dut, plan):
        super().__init__(dut, plan)
        self.master = master = AxiLiteMaster(AxiLiteBus.from_prefix(dut, "s_axi"), dut.clk, dut.rst)
        writer, reader = master.write_if, master.read_if
        for end in (writer, reader):
            end.log.setLevel(logging.ERROR)
        channels = writer.aw_channel, writer.w_channel, writer.b_channel
        for end in (*channels, reader.ar_channel, reader.r_channel, self.sink):
            self.stall(end, 0.4)
        self.frames = [bytes.fromhex(frame) for frame in plan["frames"]]

    async def write(self, address, word, size=4):
        return (
            await self.master.write(address, word.to_bytes(size, "little"))
        ).resp == AxiResp.OKAY

    async def read(self, address):
        reply = await self.master.read(address, 4)
        return int.from_bytes(reply.data, "little") if reply.resp == AxiResp.OKAY else None

    async def together(self, accesses):
        return [await task for task in [cocotb.start_soon(each) for each in accesses]]

    async def holds(self, words):
        return await self.together(self.read(at) for at, _ in words) == [x for _, x in words]

    def offer(self):
        for frame in self.frames:
            self.source.send_nowait(frame)

    async def results(self):
        return [bytes((await self.sink.recv()).tdata).hex() for _ in self.frames]

    async def stop(self):
        assert await self.write(CONTROL, STOP)
        while await self.read(CONTROL) != OPEN:
            pass

    async def stays_silent(self):
        before = self.sink.count()
        await ClockCycles(self.dut.clk, self.plan["timeout"])
        return self.sink.count() == before

    async def load(self, words):
        assert all(await self.together(self.write(*each) for each in words))


@cocotb.test(timeout_time=5, timeout_unit="ms")
async def follow_the_plan(dut):
    plan, seen = json.loads(Path("plan.json").read_text()), {}
    bench, old, new = Loader(dut, plan), plan["old"], plan["new"]
    dut.unload.value = plan["blank"]
    await bench.reset()
    await bench.reset()
    dut.unload.value = 0
    assert await bench.read(IDENTITY) == plan["identity"]
    bench.offer()
    if plan["blank"]:
        assert await bench.stays_silent() and not await bench.write(CONTROL, GO)
        await bench.load([*old, (CONTROL, GO)])
    assert await bench.read(CONTROL) == RUNNING and not await bench.write(*new[0])
    assert await bench.holds(old)
    seen["read back meanwhile"] = await bench.results()

    await bench.stop()
    await bench.load(new[:-1])
    assert not await bench.write(CONTROL, GO)
    for refused in (IDENTITY, *plan["absent"]):
        assert not await bench.write(refused, STOP)
    assert not await bench.write(new[-1][0], 0, size=1) and not await bench.write(CONTROL, GO)
    assert [await bench.read(at) for at in plan["absent"]] == [None] * len(plan["absent"])
    await bench.reset()
    bench.offer()
    assert await bench.stays_silent() and not await bench.write(CONTROL, GO)
    await bench.load([*new, (CONTROL, GO)])
    seen["loaded"] = await bench.results()
    await bench.reset()
    assert await bench.holds(new)

    bench.offer()
    await ClockCycles(dut.clk, plan["stop_after"])
    await bench.stop()
    await bench.load([*old, (CONTROL, GO)])
    seen["changed meanwhile"] = await bench.results()
    assert "error" not in plan["outputs"] or not dut.error.value
    Path("seen.json").write_text(json.dumps(seen))
