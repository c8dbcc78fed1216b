"""`fthw export`"""

import shlex
from argparse import ArgumentParser, Namespace

from ..design.design import Design
from ..design.trained_lanes import design_for
from ..hdl.exporting import export
from .design_options import add_design_options, design_options, load_quantized
from .output import Outcome


def configure(parser: ArgumentParser) -> None:
    add_design_options(parser)
    parser.add_argument("-o", "--output", required=True, metavar="DIR", help="the folder to write")


def run(args: Namespace) -> Outcome:
    design = design_for(load_quantized(args.model), **design_options(args))
    path = export(design, args.output)
    text = (
        f"Wrote {path}, with a C header, manifest.json, model.fthw and bench.py beside it.\n"
        f"{_shape(design)}"
        f"In cycles: latency {design.latency:,}, between inferences {design.interval:,}. "
        f"{len(design.sites):,} fault sites, {design.fault_slots} fault slots.\n"
        f"Next: fthw verify {shlex.quote(args.output)} --data DATA"
    )
    facts = {"latency": design.latency, "interval": design.interval, "sites": len(design.sites)}
    return Outcome(text, {"verilog": path, "design": design.options, **facts})


def _shape(design: Design) -> str:
    if design.unrolled:
        return ""
    return f"{design.schedule.lanes} lane(s), protection: {design.protection}.\n"
