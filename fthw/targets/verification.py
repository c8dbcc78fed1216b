"""RTL against the integers, exactly, and the integers against the float model."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, overload

import numpy as np

from ..core.arrays import Codes
from ..core.balance import covering_order
from ..core.errors import CheckError, InputError
from ..core.files import PathLike
from ..core.results import Result
from ..core.schema import Label
from ..core.scores import Scores
from ..design.design import Design
from ..design.emulator import emulate
from ..design.faults import Faults, parse_faults
from ..design.judge import Judge, settle_task
from ..design.streams import Outputs
from ..hdl.exporting import Source, is_as_exported, resolve
from .base import Job, Target, require_waveform_path
from .proofs.proving import Proof, prove
from .registry import first_available, open_target

_MOST_BEATS = 2_000_000  # more than any simulator takes in a time budget; saves preparing the rest
_STORED_WORD = re.compile(r"^ *(?P<place>\S+ ?\[\d+\]) = (?P<word>[^;\n]+);", re.MULTILINE)


@dataclass(frozen=True)
class Mismatch:
    sample: int
    output: int | str  # a number, or the name of a flag
    got: int
    expected: int

    def __str__(self) -> str:
        return (
            f"sample {self.sample}, output {self.output}: "
            f"the RTL gave {self.got}, the integers {self.expected}"
        )


@dataclass(frozen=True)
class Verification(Result):
    """`mismatches` counts samples. Errors are against the float model, in output units."""

    target: str
    samples: int
    offered: int
    faults: tuple[str, ...]
    mismatches: int
    first_mismatch: Mismatch | None
    edit: str | None  # a change to the exported Verilog that fails it whatever the samples show
    rms_error: float
    max_error: float
    agreement: float  # the share of decisions that equal the float model's; NaN with no known task
    score: float  # NaN with no labels, like the next
    float_score: float
    recall: dict[Label, float]  # by class, where classes are uneven
    proof: Proof | None = None

    @property
    def passed(self) -> bool:
        return not self.mismatches and not self.edit and (self.proof is None or self.proof.passed)

    def __bool__(self) -> bool:
        return self.passed

    def headline(self, rows: str = "samples") -> str:
        under = f" under {', '.join(self.faults)}" if self.faults else ""
        verdict = "FAIL" if self.mismatches or self.edit else "PASS"
        lines = [
            f"{verdict} on {self.target}{under}: {self.mismatches} mismatches with the integers "
            f"in {self.samples:,} of {self.offered:,} {rows}.",
            self.first_mismatch and f"First mismatch: {self.first_mismatch}.",
            self.edit and f"Edited: {self.edit}.",
            self.proof is not None and self.proof.headline(),
        ]
        return "\n".join(line for line in lines if line)


@overload
def verify(design: Source, *, formal: Literal[True], **options: Any) -> Proof: ...  # pyright: ignore[reportOverlappingOverload]
@overload
def verify(design: Source, x: Any, y: Any = None, **options: Any) -> Verification: ...
def verify(
    design: Source,
    x: Any = None,
    y: Any = None,
    *,
    faults: Faults = (),
    on: str | None = None,
    seconds: float | Literal["auto"] | None = "auto",
    waveform: PathLike | None = None,
    task: str | None = None,
    weights: PathLike | None = None,
    formal: bool = False,
    **options: Any,
) -> Verification | Proof:
    """Simulate as many samples as fit in `seconds` (all with None) and compare every output code.

    Given an export folder, it is the Verilog in that folder that runs. `waveform` gets a VCD of the
    first mismatch, or of the first sample. `weights` is an image to load through the port first.

    `formal` proves the stream rules, and that one copy of each triplicated block is masked. With
    no `x`, that `Proof` is the result. Samples get 10 seconds by default, and proofs 600.
    """
    if seconds is not None and seconds != "auto" and not seconds > 0:
        raise InputError(f"seconds must be above 0, not {seconds}")
    seconds, proof_seconds = (10, 600) if seconds == "auto" else (seconds, seconds)
    if waveform:
        require_waveform_path(waveform)
    if x is None:
        if not formal:
            raise InputError("verifying needs samples (--data), or a formal proof (--formal)")
        sampling = {"faults": faults, "on": on, "weights": weights}
        for name in [*(name for name, value in sampling.items() if value), *options]:
            raise InputError(f"{name} is for samples; a proof alone does not take it")
        return prove(design, seconds=proof_seconds, waveform=waveform)
    source, (design, verilog) = design, resolve(design, weights)
    network, listed = settle_task(design.network, y, task=task), parse_faults(faults)
    rows, masks = network.schema.rows(x), design.masks(listed)
    unsettled = network.schema.task_guessed  # only `agreement` depends on the task
    judge = Judge.of(network, rows, y, task=network.schema.task)
    # Time may run out after a few samples, so those should have every class.
    order = covering_order(judge.true_classes)
    codes = judge.codes[
        order[: None if seconds is None else max(_MOST_BEATS // network.sizes[0], 1)]
    ]

    with open_target(on or first_available("cocotb"), design, verilog, **options) as target:
        shown = 0
        try:
            [got] = target.run([Job(codes, masks)], seconds=seconds)
            outputs = got.codes
            seen, expected = comparable(target, got, emulate(design, codes[: len(outputs)], masks))
            first = _first_mismatch(seen, expected, network.sizes[-1])
            shown = first.sample if first else 0
        except CheckError:
            if waveform:  # this run raises the same error, and leaves its waveform
                target.run([Job(codes, masks)], seconds=seconds, waveform=Path(waveform))
            raise
        if waveform:
            target.run([Job(codes[shown : shown + 1], masks)], waveform=Path(waveform))

    ran, schema = order[: len(outputs)], network.schema
    judge, first = judge.take(ran), first and replace(first, sample=int(ran[first.sample]))
    real, reference = network.decode(outputs), network.source.forward(rows[ran])
    errors = np.abs(real - reference)
    if schema.classifies:
        agrees = ~schema.differ(schema.decide(real), schema.decide(reference))
    else:
        agrees = (errors <= judge.tolerance).all(axis=1)
    truth = judge.truth
    scores = None if truth is None else Scores.of(schema, real, truth)
    return Verification(
        target=target.name,
        samples=len(outputs),
        offered=len(rows),
        faults=tuple(map(str, listed)),
        mismatches=int((seen != expected).any(axis=1).sum()),
        first_mismatch=first,
        edit=_edit(source, design, verilog, target),
        rms_error=float(np.sqrt((errors**2).mean())),
        max_error=float(errors.max()),
        agreement=np.nan if unsettled else float(agrees.mean()),
        score=scores.value if scores else np.nan,
        recall=scores.recall if scores else {},
        float_score=np.nan
        if truth is None
        else float(schema.sample_scores(reference, truth).mean()),
        proof=prove(source, seconds=proof_seconds, waveform=waveform) if formal else None,
    )


def comparable(target: Target, *runs: Outputs) -> list[Codes]:
    """Each run's output codes, then a column for its status and one for `error`."""
    tables = []
    for codes, status, error in runs:
        last = np.arange(len(codes)) == len(codes) - 1
        tables.append(np.c_[codes, status * ("m_axis_tuser" in target.ports), last * error])
    return tables


def _first_mismatch(seen: Codes, expected: Codes, outputs: int) -> Mismatch | None:
    for sample, column in np.argwhere(seen != expected)[:1].tolist():
        output = [*range(outputs), "m_axis_tuser", "error"][column]
        return Mismatch(sample, output, int(seen[sample, column]), int(expected[sample, column]))
    return None


def _edit(source: Source, design: Design, verilog: str | None, target: Target) -> str | None:
    """What samples cannot be trusted to show: a changed word of memory, or a file never run."""
    if isinstance(source, Design) or verilog is None:
        return None
    if target.reads_verilog and is_as_exported(source, verilog):
        return None
    from ..hdl.verilog import verilog as fresh_verilog  # Amaranth is slow to load

    fresh = fresh_verilog(design)
    if verilog == fresh:
        return None
    if not target.reads_verilog:
        return f"the Verilog differs from a fresh export, and {target.name} does not read it"
    stored, due = _STORED_WORD.finditer(verilog), _STORED_WORD.finditer(fresh)
    for found, right in zip(stored, due, strict=False):
        if found["place"] == right["place"] and _number(found["word"]) != _number(right["word"]):
            line = verilog.count("\n", 0, found.end()) + 1
            return f"line {line} of the Verilog stores {found['word']}, the model {right['word']}"
    return None


def _number(literal: str) -> int | str:
    """The value of a Verilog literal, or its text if it is not a plain one."""
    match = re.fullmatch(r"\d+'(?:h([0-9a-f]+)|d(\d+))", literal, re.IGNORECASE)
    if not match:
        return literal
    return int(match[1], 16) if match[1] else int(match[2])
