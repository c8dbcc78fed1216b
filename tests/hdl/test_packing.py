"""`pack`, and the header's loader on the hardware itself, in Amaranth's simulator."""

import ctypes
import queue
import threading
import zlib
from dataclasses import replace

import numpy as np
import pytest
from amaranth.sim import Simulator

import fthw
from fthw.design.image import AddressMap
from fthw.hdl.header import header
from fthw.hdl.verilog import datapath
from tests.firmware import Compiled, compile_c
from tests.quantization.floats import error, mlp, samples

OK, DAMAGED, OTHER_DESIGN, OTHER_HARDWARE, BUSY, DIFFERS, STOPPED = range(7)
X = samples(0, 6)
READ = ctypes.CFUNCTYPE(ctypes.c_uint32, ctypes.c_void_p, ctypes.c_uint32)
WRITE = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_uint32, ctypes.c_uint32)


class Port(ctypes.Structure):
    _fields_ = (("read", READ), ("write", WRITE), ("context", ctypes.c_void_p))


class Board:
    """Runs C on a thread, while the simulator serves each of its accesses."""

    def __init__(self, design, c):
        self.c, self.top, self.writes, self.spoil = c, datapath(design), 0, lambda word: word
        self.simulator = Simulator(self.top)
        self.simulator.add_clock(1e-6)

    def run(self, bench):
        self.simulator.add_testbench(bench)
        self.simulator.add_testbench(self.watchdog, background=True)
        self.simulator.run()

    async def watchdog(self, ctx):
        await ctx.delay(0.02)  # 20,000 cycles
        raise AssertionError("the hardware hangs")

    async def call(self, ctx, function, image):
        asked, answers = queue.Queue(), queue.Queue()

        def access(_, *request):
            asked.put(request)
            return answers.get()

        port, size = Port(READ(access), WRITE(access)), ctypes.c_size_t(len(image))
        call = self.c.function(function)
        threading.Thread(
            target=lambda: asked.put(call(ctypes.byref(port), image, size)), daemon=True
        ).start()
        while isinstance(request := asked.get(), tuple):
            answers.put(await (self.write if request[1:] else self.read)(ctx, *request))
        return request

    async def drive(self, ctx, pins, until, *sampled):
        for name, value in pins.items():
            ctx.set(getattr(self.top, name), value)
        values = await ctx.tick().sample(*sampled).until(getattr(self.top, until))
        for name in pins:
            ctx.set(getattr(self.top, name), 0)
        return values

    async def read(self, ctx, offset):
        await self.drive(ctx, {"s_axi_araddr": offset, "s_axi_arvalid": 1}, "s_axi_arready")
        return (await self.drive(ctx, {"s_axi_rready": 1}, "s_axi_rvalid", self.top.s_axi_rdata))[0]

    async def write(self, ctx, offset, word):
        self.writes += 1
        pins = {"awaddr": offset, "wdata": self.spoil(word) if offset else word, "wstrb": 15}
        pins = {f"s_axi_{name}": x for name, x in (pins | {"awvalid": 1, "wvalid": 1}).items()}
        await self.drive(ctx, pins, "s_axi_awready")
        await self.drive(ctx, {"s_axi_bready": 1}, "s_axi_bvalid")

    async def send(self, ctx, codes):
        for beat in codes.tolist():
            await self.drive(ctx, {"s_axis_tdata": beat, "s_axis_tvalid": 1}, "s_axis_tready")

    async def receive(self, ctx):
        stream, data = self.top.design.output_stream, self.top.m_axis_tdata
        taken = {"m_axis_tready": 1}, "m_axis_tvalid", data
        beats = [(await self.drive(ctx, *taken))[0] for _ in range(stream.beats)]
        return stream.unpack([beats])[0]


@pytest.fixture(scope="module")
def design():
    network = fthw.quantize(mlp(0, (6, 8, 2)), X, max_loss=1)
    return fthw.Design(network, loadable=True, fault_slots=0, protection="weights=2")


@pytest.fixture(scope="module")
def packed(design, tmp_path_factory):
    return fthw.pack(mlp(1, (6, 8, 2)), design, X, output=tmp_path_factory.mktemp("a") / "w.bin")


@pytest.fixture(scope="module")
def c(design, tmp_path_factory):
    return Compiled(header(design), tmp_path_factory.mktemp("c") / "header.so")


def test_the_loader_loads_what_pack_promised(design, packed, c):
    board, codes = Board(design, c), design.network.encode(X[:1])
    short = packed.path.read_bytes()[: 4 * (packed.words + 3)]
    assert error(packed.network, mlp(1, (6, 8, 2)), samples(1, 6)) < 0.02

    async def bench(ctx):
        assert await board.call(ctx, "check", AddressMap(design).image()) == OK
        assert await board.call(ctx, "check", short) == DIFFERS
        assert await board.call(ctx, "load", short) == OK
        await board.send(ctx, codes[0])
        assert await board.call(ctx, "check", packed.path.read_bytes()) == OK
        np.testing.assert_array_equal(await board.receive(ctx), packed.network.infer(codes)[0])

    board.run(bench)


def test_a_wrong_image_is_refused_before_any_write(design, packed, c):
    image, other = packed.path.read_bytes(), replace(design, name="other")
    cut = image[:20] + zlib.crc32(image[:20]).to_bytes(4, "little")
    flipped = [image[:at] + bytes([image[at] ^ 4]) + image[at + 1 :] for at in (0, 5, 30, 2000)]
    board, elsewhere = Board(design, c), Board(other, c)

    async def bench(ctx):
        for damaged in (b"", image[:-1], cut, *flipped):
            assert await board.call(ctx, "load", damaged) == DAMAGED
        assert await board.call(ctx, "load", AddressMap(other).image()) == OTHER_DESIGN

    async def other_bench(ctx):
        assert await elsewhere.call(ctx, "load", image) == OTHER_HARDWARE

    board.run(bench)
    elsewhere.run(other_bench)
    assert board.writes == elsewhere.writes == 0


def test_a_load_that_fails_leaves_it_stopped_and_can_be_tried_again(design, packed, c):
    board, image, codes = Board(design, c), packed.path.read_bytes(), design.network.encode(X[:4])

    async def bench(ctx):
        for row in codes:  # no result is taken, so the third cannot finish
            await board.send(ctx, row)
        assert await board.call(ctx, "load", image) == BUSY
        assert await board.call(ctx, "check", AddressMap(design).image()) == STOPPED
        before = [await board.receive(ctx) for _ in range(3)]
        board.spoil = lambda word: word ^ 1
        assert await board.call(ctx, "load", image) == DIFFERS
        assert not await board.read(ctx, 0) & 1
        board.spoil = lambda word: word
        assert await board.call(ctx, "load", image) == OK
        np.testing.assert_array_equal(before, design.network.infer(codes[:3]))
        np.testing.assert_array_equal(await board.receive(ctx), packed.network.infer(codes)[3])

    board.run(bench)


def test_the_loader_compiles_as_cpp(design, tmp_path):
    compile_c(header(design), tmp_path / "a.o", "-c", compiler=("g++", "-x", "c++"))


def test_the_command_packs_a_retrained_model(command, digits_mlp, tmp_path):
    fthw.export(fthw.Design(digits_mlp, loadable=True), "out")
    assert command("train", "digits", "--seed", 1, "--steps", 300, "-o", "m.fthw").status == 0
    pack = ["pack", "m.fthw", "--for", "out", "--data", "digits", "-o"]
    facts = command(*pack, "w.bin", "--json").json
    assert facts["accuracy"] >= facts["float_accuracy"] - 0.005 > 0.9
    ran = command("run", "out", "--data", "digits", "--weights", "w.bin", "--json").json
    assert ran["codes"] != command("run", "out", "--data", "digits", "--json").json["codes"]

    assert command(*pack, "out/fthw_top.v").refused("not an image")
    fthw.export(fthw.Design(digits_mlp), "out")
    assert command(*pack, "other.bin").refused("--loadable")
    assert not (tmp_path / "other.bin").exists()
