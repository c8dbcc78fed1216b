"""The same campaign through the fault port of any other target, fault by fault."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np

from ...core.errors import CheckError, InputError
from ...design.design import Design
from ...design.faults import BIT_KINDS
from ...design.judge import Judge
from ...targets.base import Job, Target
from ...targets.registry import open_target
from ..injector import Counter, Counts
from ..results import CampaignResult, Confirmation, Places
from .catalogue import WordInjector
from .replay import with_fault_port

# These start a process for each run, so several can run at once. Each has its cycles per chunk.
_CHUNK_CYCLES = {"verilator": 1 << 21, "cocotb": 1 << 17, "cocotb-verilator": 1 << 19}
_OTHER_CYCLES = 1 << 15


class RtlInjector(WordInjector):
    def __init__(
        self,
        design: Design,
        judge: Judge,
        *,
        on: str,
        verilog: str | None = None,
        sites: Iterable[str] | str | None = None,
        kinds: Iterable[str] | str = BIT_KINDS[:2],
        **options: Any,
    ) -> None:
        if on == "serial" and not design.fault_slots:  # a board cannot run a twin
            raise InputError(
                "the design has no fault port, so a board cannot take faults; "
                "build it with --fault-slots 1 or more"
            )
        super().__init__(design, judge, verilog=verilog, sites=sites, kinds=kinds)
        self.target, self.parallel, self._options = on, on in _CHUNK_CYCLES, options
        # An unrolled design takes a sample a cycle, but each of its cycles is a whole inference.
        cycles = max(
            design.interval, sum(layer.weights.size for layer in design.network.layers) // 8
        )
        inferences = max(_CHUNK_CYCLES.get(on, _OTHER_CYCLES) // cycles, 1)
        self.block_samples = min(inferences, 1024)
        self.piece_faults = min(inferences // min(len(judge), self.block_samples), 2048)

    def arguments(self) -> dict[str, Any]:
        return super().arguments() | self._options | {"verilog": self.verilog}

    @cached_property
    def _rtl(self) -> Target:
        return open_target(
            self.target, *with_fault_port(self.design, self.verilog), **self._options
        )

    def counter(self, judge: Judge) -> Counter:
        rtl = self._rtl
        if (rtl.run([Job(judge.codes, {})])[0].codes != judge.clean).any():
            raise CheckError(
                f"with no fault at all, the RTL on {self.target} differs from the integers; "
                "`fthw verify` shows where"
            )

        def count(places: Places) -> Counts:
            jobs = [Job(judge.codes, rtl.design.masks(fault)) for fault in self.faults[places]]
            runs = rtl.run(jobs)
            codes, flagged = (
                np.array([x.codes for x in runs]),
                np.array([x.untrusted for x in runs]),
            )
            silent = (judge.failures(codes) & ~flagged).sum(axis=1, dtype=np.int32)
            return Counts(judge.tally(codes), (silent,) * len(self.signals))

        return count

    def confirm(self, result: CampaignResult, seconds: float, seed: int) -> Confirmation:
        """Compare every row with the emulator's, which takes a moment beside the RTL's time."""
        from .fast.engine import tally_in_blocks  # numba is slow to load

        faults = self.faults[result.sampling.places] if result.sampling else self.faults
        due = tally_in_blocks(self.design, self.judge, faults)
        score = self.judge.clean_score + due.gain / result.samples
        wrong = np.flatnonzero(
            (due.changed != result.changed)
            | (due.failed_by_class != result.failed_by_class).any(axis=1)
            | (result.silent != (0 if self.signals else due.failed))
            | (due.witness != result.witness)
            | ~np.isclose(score, result.score, rtol=1e-6, atol=1e-12, equal_nan=True)
        )
        first = None
        for at in wrong[:1]:
            first = (
                f"{result.faults[at]} changes {result.changed[at]} samples and fails "
                f"{result.failed[at]} in the RTL; on the emulator, {due.changed[at]} and "
                f"{due.failed[at]}, or with another witness or score"
            )
        twin, count = not self.design.fault_slots, len(result)
        return Confirmation(self.target, count, count, len(wrong), first, whole=True, twin=twin)

    def close(self) -> None:
        if rtl := vars(self).pop("_rtl", None):
            rtl.close()
