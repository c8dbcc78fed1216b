"""What quantizing costs, beside plain rounding in the same formats and the float model."""

import argparse
import contextlib
import logging
import time
from pathlib import Path

import numpy as np

import fthw
from fthw.quantization.losses import measure_loss
from tests.quantization.floats import DRAWS, heavy_tailed, widths

from .common import show

REGRESSORS = ("pendulum_keras2onnx", "unicycle_dense_as_conv_matlab", "square_gemm_not_transB")
MNIST = ("mnist_256x2_pytorch", "mnist_75x2_logsoftmax_omlt")


def cases(outside):
    """(name, float network, calibration rows, test rows)"""
    train, test = fthw.load_data("digits").split()
    yield "digits, 64-32-10", fthw.train(train, hidden=[32]), train, test
    train, test = fthw.load_data("sinc").split()
    yield (
        "sinc, `multi-node` RBF",
        fthw.train(train, kind="rbf", objective="multi-node"),
        train,
        test,
    )
    if outside is None:
        return
    train, test = fthw.load_data(outside / "data/winequality-red.csv", task="regression").split()
    yield "red wine, 11-32-1", fthw.train(train, hidden=[32]), train, test
    files = (outside / f"data/t10k-{name}-ubyte.gz" for name in ("images-idx3", "labels-idx1"))
    images = fthw.load_data(*files)
    for name in MNIST:
        network = fthw.load(outside / f"onnx/{name}.onnx", input_scale=255)
        yield name, network, images.take(slice(2000)), images.take(slice(2000, None))
    for name in REGRESSORS:
        network = fthw.load(outside / f"onnx/{name}.onnx")
        x = np.random.default_rng(0).normal(size=(6000, network.sizes[0]))
        yield name, network, fthw.Dataset(x[:1000]), fthw.Dataset(x[1000:])


def score(model, test):
    if test.y is None:
        return ""
    return format(model.score(test.x, test.y), ".2%" if model.schema.classifies else ".4g")


def heavy_tails(name, networks, rows):
    """A row of the table: each network on each kind of input, judged on 50,000 new rows."""
    errors, bits, seconds = [], [], []
    for seed, network in enumerate(networks):
        for draw in DRAWS.values():
            x = draw(np.random.default_rng(2000 + seed), (rows + 50_000, network.sizes[0]))
            start = time.perf_counter()
            with contextlib.suppress(fthw.CheckError):
                quantized = fthw.quantize(network, x[:rows])
                seconds.append(time.perf_counter() - start)
                errors.append(measure_loss(quantized, x[rows:]).error)
                bits.append(np.mean(widths(quantized)))
    cases = len(networks) * len(DRAWS)
    counts = [cases, cases - len(errors), sum(error > 0.02 for error in errors)]
    figures = [f"{np.median(errors):.2%}", f"{max(errors):.2%}", f"{np.mean(bits):.1f}"]
    return [name, f"{rows:,}", *counts, *figures, f"{np.median(seconds):.1f}"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("outside", nargs="?", type=Path, help="a folder with onnx/ and data/")
    logging.getLogger("fthw").setLevel(logging.ERROR)
    outside, rows, narrow = parser.parse_args().outside, [], []
    for name, network, train, test in cases(outside):
        plain, eight, default = (
            fthw.quantize(network, train.x, train.y, **options)
            for options in ({"bits": 8, "compensate": False}, {"bits": 8}, {})
        )
        errors = [f"{measure_loss(q, test.x).error:.2%}" for q in (plain, eight, default)]
        widest = max(max(x.input_word.bits, x.weight_word.bits) for x in default.layers)
        scores = [score(model, test) for model in (network, eight, default)]
        rows.append([name, *errors, widest, *scores])
        if name.startswith("digits"):
            for bits, digits in (4, None), (2, None), (8, 2), (8, 1), (4, 1):
                rough = fthw.quantize(network, train.x, weight_bits=bits, digits=digits)
                tuned = fthw.finetune(rough, train.x, train.y)
                narrow.append([bits, digits or "any", score(rough, test), score(tuned, test)])
    errors = ["error: 8 bits, plain rounding", "8 bits", "default", "default's widest word"]
    show("Held-out rows", ["network", *errors, "score: float", "8 bits", "default"], rows)
    show("Digits, narrow weights", ["weight bits", "digits", "quantized", "fine-tuned"], narrow)

    families = {"random, 5-24×5-3": [heavy_tailed(2000 + seed) for seed in range(10)]}
    if outside:
        acas = fthw.load(outside / "onnx/acas_xu_5_8.onnx", task="regression")
        families["ACAS Xu 5_8"] = [acas] * 5
    tails = [heavy_tails(*family, rows) for family in families.items() for rows in (1000, 200)]
    counts = ["network", "rows", "cases", "refused", "over 2%"]
    show("Heavy tails", [*counts, "median error", "worst", "mean bits", "seconds"], tails)


if __name__ == "__main__":
    main()
