"""The FuseSoC core file, and the bench that its simulation target runs.

That bench is plain SystemVerilog, because FuseSoC's exit status ignores a failed cocotb test.
"""

from typing import Any

from ..design.design import Design
from .templating import render


def fusesoc_files(design: Design, case: dict[str, Any]) -> dict[str, bytes]:
    """By name. `case` is one from vectors.json that has no faults."""
    bench = render(
        "bench.sv",
        name=design.name,
        ports=design.ports,
        timeout=design.timeout,
        sent=_with_tlast(case["samples"], design.input_stream.data_bits),
        due=_with_tlast(case["expected"]["beats"], design.output_stream.data_bits),
    )
    core = render("fusesoc.core", name=design.name, sizes=design.network.sizes)
    return {f"{design.name}.core": core.encode(), f"{design.name}_bench.sv": bench.encode()}


def _with_tlast(vectors: list[list[int]], bits: int) -> list[int]:
    return [
        beat | (number == len(vector)) << bits
        for vector in vectors
        for number, beat in enumerate(vector, 1)
    ]
