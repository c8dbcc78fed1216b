"""What a user, or the bench, must know to drive the exported Verilog."""

import dataclasses
from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np

from ..core.arrays import Codes
from ..core.formats import Word
from ..core.targets import Task
from ..design.design import Design, Port
from ..design.faults import Masks
from ..design.image import AddressMap
from ..design.streams import ERROR_CYCLES, PAUSES, RESET_CYCLES, Outputs, Stream

_DECISIONS = {
    Task.CLASSIFICATION: "the first largest output; for a lone output, class 1 if it is above 0",
    Task.MULTI_LABEL: "each class whose output is above 0",
}


def describe(design: Design) -> dict[str, Any]:
    network, schema = design.network, design.network.schema
    return {
        "top": design.name,
        "sizes": network.sizes,
        "latency_cycles": design.latency,
        "interval_cycles": design.interval,
        "ports": _ports(design),
        "input": {
            **_stream(design.input_stream, network.input_frac),
            "rule": "code = saturate(round((x - offset) / scale * 2**frac))",
            "rounding": network.input_rounding,
            "offset": schema.inputs.offset.tolist(),
            "scale": schema.inputs.scale.tolist(),
            "names": schema.features,
            **_clamp(network.input_limits),
        },
        "output": {
            **_stream(design.output_stream, network.layers[-1].output_frac),
            "rule": "value = code / 2**frac * scale + offset",
            "offset": schema.outputs.offset.tolist(),
            "scale": schema.outputs.scale.tolist(),
            "names": schema.targets,
            "task": schema.task,
            "classes": schema.classes,
            "decision": _DECISIONS.get(schema.task),
        },
        "faults": _faults(design),
    } | ({"weight_port": _weight_port(AddressMap(design))} if design.loadable else {})


def _weight_port(addresses: AddressMap) -> dict[str, Any]:
    return {
        "identity": addresses.identity,
        "rule": "a word's address is column * stride + 4 * row; column 0 has the registers",
        "stride": addresses.stride,
        "columns": [
            {"column": at, "memory": each.name, "copy": copy, "lsb": low, "rows": len(each.rows)}
            for at, (each, copy, low) in enumerate(addresses.columns, 1)
        ],
    }


def _clamp(limits: Codes | None) -> dict[str, Any]:
    if limits is None:
        return {}
    rule = "code = min(max(round((x - offset) / scale * 2**frac), low), high)"
    return {"rule": rule, "low": limits[0].tolist(), "high": limits[1].tolist()}


def _ports(design: Design) -> dict[str, dict[str, Any]]:
    return {
        name: {"direction": "input" if port.is_input else "output", "bits": port.bits}
        for name, port in ({"clk": Port(True), "rst": Port(True)} | design.ports).items()
    }


def _stream(stream: Stream, frac: Codes) -> dict[str, Any]:
    return {
        **_word(stream.word),
        "frac": frac.tolist(),
        "formats": [f"fxp-{stream.word}/{bits}" for bits in frac.tolist()],
        "beats": stream.beats,
        "values_per_beat": stream.per_beat,
        "bytes_per_value": stream.value_bytes,
    }


def _word(word: Word) -> dict[str, Any]:
    return dataclasses.asdict(word)


def _faults(design: Design) -> dict[str, Any]:
    bits = design.address_bits
    return {
        "slots": design.fault_slots,
        "rule": "a faulty word reads as (word & fault_keep) ^ fault_toggle; site 0 clears a slot",
        "addressing": "fault_site is the sum of each field << its lsb; fields not named are 0. "
        "input.I and neuron.I: index = I. weight.J.I: lane = J % lanes, turn = J // lanes, "
        "index = I. bias.J: lane and turn likewise. lane.K: lane = K."
        + f" For check sites, lanes is {design.protection.checks}." * bool(design.protection.checks)
        + " In the last layer's weights and biases, J is 3 * J + copy." * design.protection.outputs,
        "lanes": 0 if design.unrolled else design.schedule.lanes,
        "fields": {
            field: {"lsb": lsb, "bits": width}
            for field, width, lsb in zip(bits._fields, bits, accumulate((0, *bits)), strict=False)
        },
        "banks": [
            {"site": bank.key.pattern, "bank": bank.number, "shape": bank.shape, **_word(bank.word)}
            for bank in design.sites.banks
        ],
    }


def bench_source() -> str:
    return Path(__file__).with_name("bench.py").read_text("utf-8")


def bench_vectors(
    design: Design, ports: dict[str, Port], jobs: Sequence[tuple[Codes, Masks]]
) -> dict[str, Any]:
    """The content of the bench's vectors.json, for input codes under faults."""
    return {
        "top": design.name,
        "inputs": ["rst", *(name for name, port in ports.items() if port.is_input)],
        "outputs": [name for name, port in ports.items() if not port.is_input],
        "output_beats": design.output_stream.beats,
        "timeout_cycles": design.timeout,
        "reset_cycles": RESET_CYCLES,
        "error_cycles": ERROR_CYCLES,
        **({"load": AddressMap(design).writes()} if design.preloaded else {}),
        "pauses": PAUSES.astype(int).tolist(),
        "cases": [
            {"slots": design.slot_writes(masks), "samples": design.input_stream.pack(codes)}
            for codes, masks in jobs
        ],
    }


def bench_outputs(design: Design, result: dict[str, Any]) -> Outputs:
    """What the bench found for one case."""
    codes, status = design.output_stream.unpack(result["beats"]), np.array(result["status"], int)
    return Outputs(codes, status, bool(result["error"]))
