"""What `harden` buys on the digits MLP, beside triplicating everything, with FPGA resources."""

from dataclasses import replace

import fthw
from benchmarks.common import show
from fthw.fpga.synthesis import synthesize
from fthw.hardening.assessment import assess
from fthw.hdl.verilog import verilog


def main():
    train, test = fthw.load_data("digits").split(test=0.3, seed=0)
    rows, designs, reference = [], {}, None
    for objective in ("plain", "node-faults"):
        network = fthw.train(train, hidden=[32], objective=objective)
        plain = fthw.Design(fthw.quantize(network, train.x, bits=8), fault_slots=0)
        chosen = fthw.harden(plain, test.x)
        measured = {"none": chosen.before, "budget 1": chosen.after}
        if objective == "plain":
            measured["budget 0.55"] = fthw.harden(plain, test.x, budget=0.55).after
            measured["triple"] = assess(replace(plain, protection="triple"), test.x[1::2])
            designs, reference = {name: each.design for name, each in measured.items()}, measured
        extra = reference["triple"].area - reference["none"].area
        rows += [
            [
                *(objective, name, f"`{each.design.protection}`", f"{each.area:,}"),
                f"{(each.area - chosen.before.area) / extra:.1%}",
                f"{each.failure_sum:,.1f}",
                f"{reference['none'].failure_sum / each.failure_sum:.1f}",
            ]
            for name, each in measured.items()
        ]
    headers = ["training", "design", "protection", "area", "of triplication's extra"]
    show("Hardening 64-32-10", [*headers, "failure_sum", "times lower"], rows)

    rows = []
    for name, design in designs.items():
        cells = [synthesize(verilog(design), design.name, f) for f in ("ice40", "ecp5", "gowin")]
        rows.append(
            [name, *(f"{c.luts:,} / {c.flip_flops:,} / {c.dsps} / {c.block_rams}" for c in cells)]
        )
    show("LUTs / flip-flops / DSPs / block RAMs", ["design", "iCE40", "ECP5", "Gowin"], rows)


if __name__ == "__main__":
    main()
