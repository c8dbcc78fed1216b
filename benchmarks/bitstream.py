"""The campaign on a bitstream beside IceStorm's `icebox_vlog` and Icarus, one bit at a time.

The peer leaves out the DSPs, which only shortens its work. Only bits that need simulating count.
"""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import polars as pl

import fthw
from benchmarks.common import show
from fthw.campaigns.running import open_injector
from fthw.fpga.ice40_bitstream import unpacked
from tests.campaigns.configuration.icebox import flipped, replies

SAMPLES, PEER_BITS = 16, 3


def main():
    train, test = fthw.load_data("digits").split(test=0.3, seed=0)
    network = fthw.quantize(fthw.train(train, hidden=[16], seed=0), train.x, bits=8)
    with tempfile.TemporaryDirectory() as name:
        folder, saved = Path(name), f"{name}/bits.parquet"
        built = fthw.build(fthw.Design(network, fault_slots=0), folder, board="icebreaker")
        injector = open_injector(folder, test.x[:SAMPLES], on="bitstream")  # compiles the loops

        start = time.perf_counter()
        command = ["faults", name, "--data", "digits", "--on", "bitstream", "-o", saved]
        subprocess.run([sys.executable, "-m", "fthw", *command], check=True, capture_output=True)
        ours = time.perf_counter() - start
        memory = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024
        found = fthw.critical_bits(fthw.load_results(saved))
        needed = found.rows.filter(
            ~pl.col("site").is_in(["setting", "timing"]), memory="configuration"
        )

        text = unpacked(built.bitstream.read_bytes())
        traffic = injector._traffic(injector._requests(injector.judge.codes))
        start = time.perf_counter()
        for bit in needed.filter(site="table")["fault"].sample(PEER_BITS, seed=0):
            replies(flipped(text, bit), traffic, folder)
        peer = time.perf_counter() - start

    print(found, f"Peak memory {memory:,.0f} MB.", sep="\n")
    rows = [("icebox_vlog and Icarus", 1, PEER_BITS, peer), ("fthw faults", 2, len(needed), ours)]
    show(
        f"Configuration bits of digits 64-16-10 on the iCEBreaker, {SAMPLES} samples",
        ["", "cores", "bits", "seconds", "bits a second and core", "times the peer"],
        [
            (
                who,
                cores,
                f"{bits:,}",
                f"{taken:.1f}",
                f"{rate:,.2f}",
                f"{rate * peer / PEER_BITS:,.0f}",
            )
            for who, cores, bits, taken in rows
            for rate in [bits / taken / cores]
        ],
    )
    hardened(network, test.x)


def hardened(network, x):
    """Critical bits of the whole chip, link included, before and after `harden`."""
    plain = fthw.Design(network, lanes=2, fault_slots=0)
    for design in (plain, fthw.harden(plain, x, board="icebreaker").design):
        with tempfile.TemporaryDirectory() as folder:
            fthw.build(design, folder, board="icebreaker")
            found = fthw.critical_bits(fthw.campaign(folder, x[:SAMPLES], on="bitstream"))
        print(f"\n## {design.protection}, on {design.lanes} lanes\n\n{found}", flush=True)


if __name__ == "__main__":
    main()
