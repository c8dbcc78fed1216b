"""The rules that an export is proved to keep."""

import math
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from subprocess import TimeoutExpired

from ...core.files import PathLike
from ...core.results import Cells, Result
from ...design.design import Design, Port
from ...design.memories import memories_of
from ...fpga.tools import run_yosys
from ...hdl.exporting import Source, resolve
from ...hdl.templating import render
from ..base import write_waveform
from .checking import Checker
from .circuits import Circuit, Circuits

STREAM_RULES = ("quiet in reset", "held while stalled", "tlast on the last value")
# These inputs are each the AND of many. They can still do anything, but random simulation would
# never reach a result if they were high in every other cycle.
_RARE = dict.fromkeys(("rst", "unload", "s_axis_tlast", "s_axi_awvalid"), 20)


@dataclass(frozen=True)
class Proof(Result):
    """Each rule by name. Those that ran out of time are `undecided`, and also `failed`."""

    proved: tuple[str, ...]
    failed: tuple[str, ...]
    undecided: tuple[str, ...]
    seconds: float
    waveform: Path | None  # of the first rule that was broken

    @property
    def passed(self) -> bool:
        return not self.failed

    def __bool__(self) -> bool:
        return self.passed

    def headline(self) -> str:
        count = f"{len(self.proved)} of {len(self.proved) + len(self.failed)} rules"
        verdict = "PASS" if self.passed else "FAIL"
        return f"{verdict}: proved {count} for all inputs and all time, in {self.seconds:.0f} s."

    def cells(self) -> Cells:
        rows = [(x, "out of time" if x in self.undecided else "BROKEN") for x in self.failed]
        return ["rule", "result"], rows + [(rule, "proved") for rule in self.proved]


def prove(source: Source, *, seconds: float | None, waveform: PathLike | None) -> Proof:
    """Prove the stream rules, and that any one copy of a triplicated block is masked."""
    from ...hdl.verilog import verilog as fresh_verilog  # Amaranth is slow to load

    design, verilog = resolve(source)
    verilog, start = fresh_verilog(design) if verilog is None else verilog, time.monotonic()
    with tempfile.TemporaryDirectory(prefix="fthw-") as folder:
        prover = _Prover(design, verilog, Path(folder), start + (seconds or math.inf), waveform)
        with suppress(TimeoutExpired):
            prover.run()
    verdicts = prover.verdicts
    return Proof(
        proved=tuple(rule for rule, holds in verdicts.items() if holds),
        failed=tuple(rule for rule, holds in verdicts.items() if not holds),
        undecided=tuple(rule for rule, holds in verdicts.items() if holds is None),
        seconds=time.monotonic() - start,
        waveform=prover.recorded,
    )


def _masked(block: str) -> str:
    return f"one copy of {block} is masked"


def _promised(design: Design) -> list[str]:
    """The blocks that must have three copies."""
    protection = design.protection
    blocks = [name for name in ("control", "activation") if getattr(protection, name)]
    blocks += [each.name for each in memories_of(design, False) if protection.memories]
    return blocks + [f"lane{number}" for number in range(protection.lanes)]


class _Prover:
    def __init__(
        self, design: Design, verilog: str, folder: Path, deadline: float, waveform: PathLike | None
    ) -> None:
        self.design, self.verilog, self.folder = design, verilog, folder
        self.deadline, self.waveform = deadline, waveform
        self.recorded: Path | None = None
        self.checker = Checker(folder, self.yosys, design.timeout)
        rules = [*STREAM_RULES, *map(_masked, _promised(design))]
        self.verdicts: dict[str, bool | None] = dict.fromkeys(rules)

    def yosys(self, script: str) -> str:
        left = None if math.isinf(self.deadline) else self.deadline - time.monotonic()
        return run_yosys(script, self.folder, "Proving", seconds=left)

    def run(self) -> None:
        circuits = Circuits(self.verilog, self.design.name, self.folder, self.yosys)
        blocks = circuits.triplicated
        self.verdicts |= dict.fromkeys(map(_masked, blocks))
        self.verdicts |= {_masked(x): False for x in _promised(self.design) if x not in blocks}
        sound = circuits.without("sound")
        for rule in STREAM_RULES:
            self.decide(rule, self.holds(rule, [sound]))

        def masked(blocks: Sequence[str], copy: int) -> bool:
            return self.holds("masked", [sound, circuits.without("faulty", blocks, copy)])

        # If one copy of every block may fail at once, so may that of any one block.
        doubtful = [copy for copy in range(3) if blocks and not masked(blocks, copy)]
        for block in blocks:
            self.decide(_masked(block), all(masked([block], copy) for copy in doubtful))

    def holds(self, rule: str, circuits: list[Circuit]) -> bool:
        firsts = {}
        for circuit in circuits:
            for box in circuit.boxes:
                firsts.setdefault(box.kind, (circuit, box))
        design, low = self.design, ["fault_write"]
        if rule == "masked" and design.loadable and design.protection.memories:
            low.append("s_axi_awvalid")  # or else a host could load each copy with other weights
        harness = render(
            "proof.v",
            rule=rule,
            circuits=circuits,
            firsts=firsts,
            ports={"rst": Port(True)} | design.ports_in(self.verilog),
            rare=_RARE,
            low=low,
            beats=design.output_stream.beats,
        )
        return self.checker.holds(harness, circuits)

    def decide(self, rule: str, holds: bool) -> None:
        self.verdicts[rule] = holds
        if not holds and self.waveform and not self.recorded:
            write_waveform(self.waveform, self.checker.breach())
            self.recorded = Path(self.waveform)
