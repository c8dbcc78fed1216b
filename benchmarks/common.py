"""The networks that the benchmarks share, and how they time things."""

import gzip
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import platformdirs
from tabulate import tabulate

import fthw

ROOT = Path(__file__).parents[1]
SAVED = platformdirs.user_cache_path("fthw") / "benchmarks"
FASHION = Path("/usr/share/datasets/fashion-mnist")  # Debian's dataset-fashion-mnist


def fashion(part):
    """Fashion-MNIST's "train" or "t10k" images, scaled to [0, 1]."""
    x, y = (
        np.frombuffer(gzip.decompress((FASHION / name).read_bytes()), np.uint8, offset=header)
        for name, header in (
            (f"{part}-images-idx3-ubyte.gz", 16),
            (f"{part}-labels-idx1-ubyte.gz", 8),
        )
    )
    return fthw.Dataset(x.reshape(len(y), -1) / 255, y.astype(np.int64))


def data(name):
    if name == "A":
        return fthw.load_data("digits").split(test=0.3, seed=0)
    if name == "B":
        return fashion("train").take(slice(10_000)), fashion("t10k")
    from sklearn.datasets import make_classification

    x, y = make_classification(
        1800, 16, n_informative=10, n_classes=5, class_sep=1.5, random_state=0
    )
    return fthw.Dataset(x, y).split(test=0.3, seed=0)


def network(name, samples=1000):
    """(8-bit network, up to `samples` test samples) for one of:

    A: 64-32-10 on digits; B: 784-128-10 on Fashion-MNIST; C: 16-64-32-32-5 on synthetic clusters.
    The float network is trained once and kept in the user's cache.
    """
    train, test = data(name)
    saved = SAVED / f"{name}.fthw"
    if not saved.exists():
        hidden = {"A": [32], "B": [128], "C": [64, 32, 32]}[name]
        fthw.train(train, hidden=hidden, seed=0).save(saved)
    return fthw.quantize(fthw.load(saved), train.x, bits=8), test.take(slice(samples))


def python(*arguments, checkout=ROOT, cache=None, folder=None):
    """Run Python with the fthw of a checkout, and return what it printed."""
    environment = os.environ | {"PYTHONPATH": str(checkout)}
    if cache:  # YoWASP's own cache stays: filling it takes minutes
        tools = os.environ.get("YOWASP_CACHE_DIR", platformdirs.user_cache_dir("YoWASP"))
        environment |= {"XDG_CACHE_HOME": str(cache), "YOWASP_CACHE_DIR": tools}
        environment["NUMBA_CACHE_DIR"] = str(cache)  # where fthw 0.1.0 keeps its kernels
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(
        command, cwd=folder or checkout, env=environment, capture_output=True, text=True
    )
    if done.returncode:
        raise RuntimeError(f"{' '.join(command)}: {done.stderr}")
    return done.stdout


def seconds(function, repeats=3, clock=time.perf_counter):
    """The best time of several calls, after one that warms the caches."""
    function()
    times = []
    for _ in range(repeats):
        start = clock()
        function()
        times.append(clock() - start)
    return min(times)


def show(title, headers, rows):
    print(f"\n## {title}\n\n{tabulate(rows, headers, 'github', disable_numparse=True)}", flush=True)
