"""Exhaustive campaigns beside a good NumPy loop and PyTorchFI, in processor time on one core.

The NumPy loop runs in full, at its best batch size, and must give fthw's counts. PyTorchFI is timed
on a random sample of the faults and scaled to all of them: each costs it one forward pass.
"""

import argparse
import json
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
from pytorchfi.core import fault_injection
from threadpoolctl import threadpool_limits

import fthw
from benchmarks.common import ROOT, SAVED, network, python, seconds, show
from benchmarks.numpy_loop import CachedLoop

PEER_SECONDS = 3


def as_torch(quantized):
    """The float network as a torch module."""
    modules = []
    for layer in quantized.source.layers:
        linear = torch.nn.Linear(*reversed(layer.weights.shape))
        linear.weight.data = torch.tensor(layer.weights, dtype=torch.float32)
        linear.bias.data = torch.tensor(layer.bias, dtype=torch.float32)
        modules += [linear, torch.nn.ReLU()]
    return torch.nn.Sequential(*modules[:-1]).requires_grad_(False)


def seconds_per_fault(model, try_fault):
    """`try_fault(layer, neuron, input, value)` on weights drawn evenly from the whole network."""
    random, shapes = np.random.default_rng(0), [linear.weight.shape for linear in model[::2]]
    sizes = np.array([shape.numel() for shape in shapes])
    draws = [
        (int(layer), *map(int, random.integers(shapes[layer])), float(random.normal()))
        for layer in random.choice(len(shapes), 5000, p=sizes / sizes.sum())
    ]
    try_fault(*draws[0])
    start, count = time.process_time(), 0
    while time.process_time() - start < PEER_SECONDS:
        try_fault(*draws[count % len(draws)])
        count += 1
    return (time.process_time() - start) / count


def pytorchfi(model, x):
    clean = model(x).argmax(1)
    injector = fault_injection(
        model, len(x), input_shape=[x.shape[1]], layer_types=[torch.nn.Linear], use_cuda=False
    )

    def try_fault(layer, neuron, index, value):
        where = {
            "layer_num": [layer],
            "k": [neuron],
            "dim1": [index],
            "dim2": [None],
            "dim3": [None],
        }
        faulty = injector.declare_weight_fi(**where, value=[value])
        return int((faulty(x).argmax(1) != clean).sum())

    return seconds_per_fault(model, try_fault)


def numpy_loop(quantized, x, result):
    """Its best time. Of a bit's two stuck faults, it tries the one that is excited."""
    times = []
    for batch in (16, 32, 64, 128):
        start = time.process_time()
        counts = CachedLoop(quantized, x).run(batch)
        times.append(time.process_time() - start)
        due = np.reshape([result.changed, result.failed], (2, -1, 2)).sum(axis=2)
        np.testing.assert_array_equal(counts, due)
    return min(times)


def against_peers(name):
    quantized, test = network(name)

    def ours(sites):
        return fthw.campaign(fthw.Design(quantized), test.x, test.y, sites=sites, workers=1)

    weights = ours(["weight"])
    x = torch.tensor(quantized.source.schema.inputs.apply(test.x), dtype=torch.float32)
    with torch.inference_mode():
        peer = len(weights) * pytorchfi(as_torch(quantized), x)
    loop = numpy_loop(quantized, test.x, weights)
    for sites in (["weight"], None):
        took = seconds(lambda sites=sites: ours(sites), 7, time.process_time)
        yield [
            f"{name}, {len(test):,} samples",
            "weights" if sites else "all",
            f"{len(ours(sites)):,}",
            *(f"{took:.4f} s", f"{loop:,.3f} s", f"{peer:,.1f} s"),
            *(f"{loop / took:,.1f}", f"{peer / took:,.0f}"),
        ]


# These run in processes of their own, with any version of fthw. The oldest makes the files.
SAVING = """
import json, sys, numpy as np, fthw
from benchmarks.common import network
def save(name, quantized, test):
    quantized.save(f"{sys.argv[1]}/{name}.fthw")
    np.savez(f"{sys.argv[1]}/{name}.npz", x=test.x, y=test.y)
for name in "ABC":
    save(name, *network(name, 10_000))
random = np.random.default_rng(0)
for name, (features, classes, bits, options) in json.loads(sys.argv[2]).items():
    x = random.normal(size=(2000, features))
    scores = np.tanh(x[:, :6] @ random.normal(size=(6, classes or 1)) / 2)
    train, test = fthw.Dataset(x, scores.argmax(1) if classes else scores[:, 0]).split(test=0.3)
    save(name, fthw.quantize(fthw.train(train, seed=0, **options), train.x, bits=bits), test)
"""
TIMING = """
import sys, time, numpy as np, fthw
stem, protection, samples, repeats = sys.argv[1:]
design = fthw.Design(fthw.load(f"{stem}.fthw"), protection=protection)
x, y = (np.load(f"{stem}.npz")[name][: int(samples)] for name in "xy")
fthw.campaign(design, x[:50], y[:50], workers=1)
times = []
for _ in range(int(repeats)):
    start = time.process_time()
    result = fthw.campaign(design, x, y, workers=1)
    times.append(time.process_time() - start)
peak = open("/proc/self/status").read().split("VmHWM:")[1].split()[0]
print(min(times), len(result), len(x), result.failure_sum, peak)
"""
SHAPES = {  # features, classes (0 for a regression), bits, and how to train
    "RBF 6-60-1": (6, 0, 8, {"kind": "rbf", "hidden": 60}),
    "RBF 30-60-4": (30, 4, 8, {"kind": "rbf", "hidden": 60}),
    "regression 40-32-32-1": (40, 0, 8, {"hidden": [32, 32]}),
    "tanh 40-32-16-2": (40, 2, 8, {"hidden": [32, 16], "activation": "tanh"}),
    "40-48-6 at 16 bits": (40, 6, 16, {"hidden": [48]}),
    "200-110-6 at 4 bits": (200, 6, 4, {"hidden": [110]}),
    "six layers of 8": (10, 3, 8, {"hidden": [8] * 6}),
}


def measure(stem, protection="none", samples=1000, repeats=5, checkout=ROOT):
    cache = None if checkout == ROOT else SAVED / "other checkout"
    printed = python(
        "-c", TIMING, stem, protection, samples, repeats, checkout=checkout, cache=cache
    )
    return [*map(float, printed.split())]


def shape_row(stem, protection, against):
    took, faults, samples, failure_sum, _ = measure(stem, protection)
    name = stem.name + f", `{protection}`" * (protection != "none")
    row = [name, f"{faults:,.0f}", f"{took:.4f} s", f"{took / faults / samples * 1e9:.2f} ns"]
    if against:
        other, _, _, other_sum, _ = measure(stem, protection, checkout=against)
        assert other_sum == failure_sum
        row += [f"{other:.4f} s", f"{other / took:.1f}"]
    return row


def growth_row(stem, samples):
    took, *_, kilobytes = measure(stem, samples=samples, repeats=1)
    each = f"{took / samples * 1e3:.2f} ms"
    return [f"{samples:,}", f"{took:.2f} s", each, f"{kilobytes / 1e3:.0f} MB"]


def main(against):
    torch.set_num_threads(1)
    with threadpool_limits(1):
        rows = [row for name in "ABC" for row in against_peers(name)]
    peers = ["NumPy loop, weights", "PyTorchFI, weights", "times the loop", "times PyTorchFI"]
    show("Campaigns, one core", ["network", "sites", "faults", "fthw", *peers], rows)

    with tempfile.TemporaryDirectory() as folder:
        cache = against and SAVED / "other checkout"
        python("-c", SAVING, folder, json.dumps(SHAPES), checkout=against or ROOT, cache=cache)
        designs = [(name, "none") for name in (*"ABC", *SHAPES)] + [("A", "weights=4 lanes=2")]
        rows = [shape_row(Path(folder, name), protection, against) for name, protection in designs]
        headers = ["network", "faults", "time", "per fault and sample"]
        show("Every site, one core", headers + [str(against), "gain"] * bool(against), rows)
        rows = [growth_row(Path(folder, "B"), count) for count in (1000, 3000, 10_000)]
        show("Every site of B, one core", ["samples", "time", "per sample", "peak memory"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--against", type=Path, help="another checkout to time on the same networks"
    )
    main(parser.parse_args().against)
