"""The campaigns of a report, and the checks that a saved one is about the same design and data."""

import hashlib
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ..campaigns.limits import Limits
from ..campaigns.loading import load_results
from ..campaigns.results import CampaignResult
from ..campaigns.words.on_emulator import EmulatedInjector
from ..core.arrays import Codes
from ..core.errors import InputError
from ..core.files import PathLike
from ..design.judge import Judge
from ..fpga.built import NoBitstream, ice40_build
from ..hdl.exporting import Source

Saved = CampaignResult | PathLike

LEVELS = ("words", "gates", "the bitstream")  # each is nearer to the chip than the one before
_MISMATCHES = {
    "model_sha256": "another model",
    "design": "other hardware options",
    "codes_sha256": "other samples",
    "tolerance": "another tolerance",
}


@dataclass(frozen=True, eq=False)
class Entry:
    """A campaign on some `rows` of the report's samples. No limit applies if `broken` is None."""

    result: CampaignResult
    rows: Codes
    broken: list[str] | None = None
    only_silent: bool = False  # of the limits, it broke that on `silent_sum` and no other

    @property
    def level(self) -> str:
        return {"gates": LEVELS[1], "bitstream": LEVELS[2]}.get(self.result.target, LEVELS[0])

    def against(self, limits: Limits, judge: Judge) -> Self:
        broken = limits.broken(self.result, judge)
        others = replace(limits, max_silent_sum=None).broken(self.result, judge)
        return replace(self, broken=broken, only_silent=bool(broken) and not others)


def loaded(saved: Saved) -> tuple[str, CampaignResult]:
    """A name for messages, and the campaign."""
    if isinstance(saved, CampaignResult):
        return "the campaign", saved
    return str(saved), load_results(saved)


def is_whole(result: CampaignResult, default: EmulatedInjector) -> bool:
    """Whether it is of every stuck bit of the words, on every sample."""
    faults, judge = result.sampling.population if result.sampling else len(result), default.judge
    if "bank" not in result.group_columns or faults != len(default.faults):
        return False
    samples = (result.samples, len(result.class_sizes)) == (len(judge), judge.class_count)
    return samples and {*result.summary("kind")["kind"]} == {"sa0", "sa1"}


def matching(source: Source, default: EmulatedInjector, name: str, result: CampaignResult) -> Entry:
    """A campaign may have taken only the first samples; all else must be as in the report."""

    def refuse(what: str) -> InputError:
        return InputError(f"{name} was run with {what} than this report's; run it again")

    def provenance(rows: Codes) -> dict[str, Any]:
        few = {"verilog": default.verilog, "sites": "input"}  # its faults are not needed
        return EmulatedInjector(default.design, judge.take(rows), **few).provenance()

    found, judge = result.catalogue.provenance(), default.judge
    rows = np.arange(min(result.samples, len(judge)))
    if provenance(rows)["codes_sha256"] != found.get("codes_sha256"):
        rows = judge.first(result.samples)
    due = provenance(rows)
    for key, what in _MISMATCHES.items():
        if found.get(key) != due[key]:
            raise refuse(what)
    if not np.isclose(result.clean_score, judge.take(rows).clean_score, 1e-9, 0, equal_nan=True):
        raise refuse("other labels")
    ran, here = found.get("verilog_sha256"), due["verilog_sha256"]
    if ran and here and ran != here:
        raise refuse("other Verilog")
    if result.target == "bitstream" and found["bitstream_sha256"] != _bitstream_hash(source, name):
        raise refuse("another bitstream")
    # A check of Verilog that cannot be told to be this one vouches for nothing here.
    return Entry(result if ran == here else replace(result, confirmation=None), rows)


def _bitstream_hash(source: Source, name: str) -> str:
    try:
        return hashlib.sha256(ice40_build(source)["bitstream"].tobytes()).hexdigest()
    except NoBitstream as error:
        raise InputError(f"{name} was run on a bitstream, but {error}") from None
