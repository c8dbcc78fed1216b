"""What each protection, and a weight port, costs and leaves on the ECP5."""

import tempfile

import fthw
from benchmarks.common import network, show
from fthw.fpga.synthesis import synthesize
from fthw.hardening.assessment import failures
from fthw.hdl.verilog import verilog

PROTECTIONS = ["none", "detect", "checksum control activation", "triple"]
RESOURCES = ["LUTs", "flip-flops", "DSPs", "block RAMs", "MHz"]


def built(design):
    """The core's cells, and the clock and logic cells of the whole chip."""
    core = synthesize(verilog(design), design.name, "ecp5")
    with tempfile.TemporaryDirectory() as folder:
        chip = fthw.build(design, folder, board="ulx3s")
    counts = [f"{core.luts:,}", f"{core.flip_flops:,}", core.dsps, core.block_rams]
    return [*counts, f"{chip.fmax_mhz:.0f}"], chip.usage["logic cells"].used


def protections(title, quantized, x, lanes):
    rows = []
    for protection in PROTECTIONS:
        design = fthw.Design(quantized, lanes=lanes, protection=protection, fault_slots=0)
        left = failures(design, x, gate_samples=10)
        sums = [f"{left.failure_sum:,.1f}", f"{left.silent_sum:,.1f}"]
        rows.append([f"`{protection}`", design.interval, *built(design)[0], *sums])
    show(title, ["protection", "cycles", *RESOURCES, "failure_sum", "silent"], rows)


def main():
    mlp, test = network("A")
    train, _ = fthw.load_data("digits").split(test=0.3, seed=0)
    rbf = fthw.quantize(fthw.train(train, kind="rbf", hidden=[32]), train.x, bits=8)
    protections("MLP 64-32-10 on 16 lanes", mlp, test.x, 16)
    protections("The same on 4 lanes", mlp, test.x, 4)
    protections("RBF 64-32-10 on 16 lanes", rbf, test.x, 16)
    weight_port(mlp)


def weight_port(mlp):
    rows = []
    for lanes in (4, 16):
        for loadable in (False, True):
            counts, cells = built(fthw.Design(mlp, lanes=lanes, fault_slots=0, loadable=loadable))
            rows.append([lanes, "loadable" if loadable else "fixed", *counts, f"{cells:,}"])
    show("The weight port", ["lanes", "weights", *RESOURCES, "logic cells, with the link"], rows)


if __name__ == "__main__":
    main()
