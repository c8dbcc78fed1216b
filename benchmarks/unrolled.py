"""The unrolled datapath: its area beside alkaid's, its clock, and the time to write a large one.

    python -m benchmarks.unrolled [area] [clock] [writing]

Needs the extra `fpga`. Area is LUT4 + 2 x CCU2C, since a CCU2C takes the place of two LUTs.
"""

import os
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from alkaid.codegen import RTLModel
from alkaid.trace import FVArray, trace

import fthw
from fthw.design.unrolling import signed_digits
from fthw.fpga.synthesis import synthesize
from fthw.hdl.verilog import verilog

from .common import data, fashion, network, show

SEEDS = range(1, 6)


def alkaid_verilog(design):
    """The same function in as many stages, but with no handshake. For ReLUs rounded half up."""
    model, word = design.network, design.network.input_word
    ones = np.ones(model.sizes[0], int)
    x = codes = FVArray.from_kif(ones * word.signed, ones * (word.bits - word.signed), ones * 0)
    for layer in model.layers:
        x = x @ layer.weights.T.astype(float) + layer.bias
        if finish := layer.activation:
            level = (x * 2.0**-finish.places).relu(f=0, round_mode="RND")
            x = np.minimum(level, finish.high).quantize(0, finish.word.bits, 0)
    logic = trace(codes, x, keep_dead_inputs=True)
    samples = np.random.default_rng(0).integers(word.min, word.max + 1, (200, len(ones)))
    np.testing.assert_array_equal(logic.predict(samples.astype(float)), model.infer(samples))
    with tempfile.TemporaryDirectory() as folder:
        RTLModel(logic, folder, design.name, n_stages=design.stages, ternary_fuse=False).write()
        return "\n".join(path.read_text() for path in sorted(Path(folder).glob("src/**/*.v")))


def limited(source, train):
    """Every weight 0 or a power of two, from -4 to 2."""
    model = fthw.quantize(source, train.x, digits=1, weight_bits=3)
    return fthw.finetune(model, train.x, train.y)


def area(cells):
    return cells.luts + 2 * cells.carries


def areas():
    plain, test = network("A")
    train, _ = fthw.load_data("digits").split(test=0.3, seed=0)
    models = {"8 bits": plain, "1 digit": limited(plain.source, train)}
    jobs = {}
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for weights, model in models.items():
            design = fthw.Design(model, arch="unrolled", fault_slots=0)
            for tool, write in (("alkaid", alkaid_verilog), ("fthw", verilog)):
                cells = pool.submit(synthesize, write(design), design.name, "ecp5", dsp=False)
                jobs[weights, tool] = design, cells

    rows, baseline = [], area(jobs["8 bits", "alkaid"][1].result())
    for (weights, tool), (design, job) in jobs.items():
        model, cells = design.network, job.result()
        digits = sum(signed_digits(layer.weights).sum() for layer in model.layers)
        counts = (digits, design.stages, cells.luts, cells.carries, cells.flip_flops, area(cells))
        accuracy, share = model.score(test.x, test.y), area(cells) / baseline
        rows.append([weights, tool, f"{accuracy:.2%}", *(f"{n:,}" for n in counts), f"{share:.2f}"])
    headers = ["weights", "Verilog by", "accuracy", "signed digits", "stages", "LUT4", "CCU2C"]
    show("Unrolled 64-32-10 on ECP5", [*headers, "flip-flops", "area", "of the first"], rows)

    scores = []
    for seed in SEEDS:  # a test sample is 0.19 points, so one network says little
        source = fthw.train(train, hidden=[32], seed=seed)
        trio = (source, fthw.quantize(source, train.x, bits=8), limited(source, train))
        scores.append([model.score(test.x, test.y) for model in trio])
    named = zip([*SEEDS, "mean"], [*scores, np.mean(scores, axis=0)], strict=True)
    rows = [[seed, *(f"{score:.2%}" for score in row)] for seed, row in named]
    show("Accuracy with other training seeds", ["seed", "float", *models], rows)


def clock():
    """A small network, since the open router is very slow on network A."""
    train, _ = data("C")
    model, rows = limited(fthw.train(train, hidden=[16], seed=0), train), []
    default = fthw.Design(model, arch="unrolled").stages
    for stages in (default, 2 * default):
        design = fthw.Design(model, arch="unrolled", pipeline=stages, fault_slots=0)
        with tempfile.TemporaryDirectory() as folder:
            built = fthw.build(design, folder, board="ulx3s")
        rows.append(
            [stages, f"{built.luts:,}", f"{built.flip_flops:,}", f"{built.fmax_mhz:.1f} MHz"]
        )
    headers = ["stages", "LUTs", "flip-flops", "Fmax"]
    show("The 1-digit 16-16-5 on a ULX3S, with the link", headers, rows)


def writing():
    train = fashion("train").take(slice(10_000))
    model = fthw.quantize(fthw.train(train, hidden=[32], seed=0), train.x, bits=8)
    start = time.process_time()
    text = verilog(fthw.Design(model, arch="unrolled"))
    digits = sum(signed_digits(layer.weights).sum() for layer in model.layers)
    row = [f"{digits:,}", f"{len(text) / 1e6:.1f} MB", f"{time.process_time() - start:.1f} s"]
    show("Writing 784-32-10 at 8 bits", ["signed digits", "Verilog", "processor time"], [row])


if __name__ == "__main__":
    parts = {"area": areas, "clock": clock, "writing": writing}
    for name in sys.argv[1:] or parts:
        parts[name]()
