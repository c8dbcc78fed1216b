"""The campaign on every bit of a built iCE40 bitstream."""

import hashlib
import json
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ...core.arrays import Codes
from ...core.errors import CheckError, InputError, require_choice, require_integer
from ...core.progress import waiting
from ...core.threads import thread_pool, usable_cores
from ...design.design import Design
from ...design.judge import Judge
from ...design.streams import Status
from ...fpga.boards import find_board
from ...fpga.ice40_bitstream import parse, unpacked
from ...hdl import frames
from ...hdl.uart import divisor
from ...logicsim.bench import Ending
from ...logicsim.patches import NO_PATCHES, Patches
from ...logicsim.simulator import Outcomes, Simulator
from ...logicsim.wide import MACHINES
from ..injector import MAX_UPSETS, Counter, Counts, Injector, listed
from ..results import Places
from . import host
from .catalogue import UNCHANGED, BitList
from .chip import Chip
from .flips import FlipClass

_MISHAPS = ("bad checksum", "hang", "broken stream")
_IDLE_BITS = 1 << 16  # in a piece


class BitInjector(Injector):
    """A row gives the worst of a bit's assumptions, and the `least_` columns the mildest.

    `unflagged` counts the samples changed or lost with no flag. `caught` is `changed` under the
    worst assumption that leaves none unflagged.

    `bitstream` is the file's bytes, and `report` those of the JSON that `build` wrote beside it.
    """

    target = "bitstream"
    mishaps = _MISHAPS
    signals = ("silent", "unflagged", "caught", "least_changed", "least_failed", "least_unflagged")
    block_samples = 32
    leaves_out = (
        "This is a prediction from IceStorm's documentation of the iCE40: no chip has confirmed "
        "it. It leaves out undocumented bits, changes in delay, and upsets of several bits at once."
    )

    def __init__(
        self,
        design: Design,
        judge: Judge,
        *,
        bitstream: NDArray[np.uint8],
        report: NDArray[np.uint8],
        verilog: str | None = None,
        sites: Iterable[str] | str | None = None,
        upsets: int = 0,
        seed: int = 0,
    ) -> None:
        super().__init__(design, judge)
        self.verilog, facts = verilog, json.loads(report.tobytes())
        sites = None if sites is None else listed(sites)
        for site in sites or ():
            require_choice("a class of bit", site, [*map(str, FlipClass)])
        upsets = require_integer("upsets", upsets, 0, MAX_UPSETS)
        self._arguments: dict[str, Any] = {"bitstream": bitstream, "report": report, "sites": sites}
        self._arguments |= {"upsets": upsets, "seed": seed}

        board = find_board(facts["board"])
        self._cycles = divisor(facts["clock_mhz"] * 1e6, facts["baud"])
        scopes = {at: scope for scope, ats in facts.get("cells", {}).items() for at in ats.split()}
        with waiting("Rebuilding the chip from its bits"):
            self.chip = Chip(parse(unpacked(bitstream.tobytes())), board, self._cycles, scopes)
            self._check_identity(facts)
            traffic = self._traffic(self._requests(judge.codes[: self.block_samples]))
            start = len(traffic.setup)
            cycles = range(start, start + traffic.interval * len(traffic.samples))
            self._bits = BitList(self.chip, cycles, upsets, seed)
        wanted = self._bits.rows["site"].is_in(sites or [*map(str, FlipClass)])
        self._rows, self._tries = self._bits.rows.filter(wanted), self._bits.tries[wanted]
        if self._rows.is_empty():
            raise InputError("the bitstream has no such bits")
        self.faults = self._rows["fault"]
        self.transient = (self._rows["site"] == str(FlipClass.UPSET)).to_numpy()

    def _check_identity(self, facts: dict[str, Any]) -> None:
        """The chip says which Verilog it was built around, as it would to `fthw run`."""
        request = bytes([frames.Command.IDENTIFY]) + bytes(frames.NONCE_BYTES)
        traffic = host.traffic([request], frames.IDENTITY_BYTES, 0, self._cycles)
        reply = Simulator(self.chip.compiled, traffic).under(NO_PATCHES).results[0, 0, :, 0]
        if reply[: frames.IDENTITY_BYTES].tobytes().hex() != facts["identity"]:
            raise InputError(
                f"{facts['bitstream']} is not this folder's own; run `fthw build` again"
            )

    def _requests(self, codes: Codes) -> list[bytes]:
        return [
            bytes([frames.Command.SAMPLE]) + self.design.input_stream.to_bytes(x) for x in codes
        ]

    def _traffic(self, requests: list[bytes]) -> host.Traffic:
        design = self.design
        return host.traffic(
            requests, frames.body_bytes(design.output_stream), design.latency, self._cycles
        )

    def arguments(self) -> dict[str, Any]:
        return self._arguments

    def provenance(self) -> dict[str, Any]:
        digest = hashlib.sha256(self._arguments["bitstream"]).hexdigest()
        return super().provenance() | {"bitstream_sha256": digest}

    def describe(self, places: Places) -> pl.LazyFrame:
        return self._rows[places].lazy()

    def strata(self) -> Codes:
        return self._rows.select(pl.struct("site", "block").rank("dense")).to_numpy().ravel()

    def cuts(self, places: Places, count: int) -> Iterator[slice]:
        """As many bits as fill the simulator's machines."""
        tries, start, taken = self._tries[places], 0, {UNCHANGED}
        busy = int(np.count_nonzero(tries.max(axis=1) != UNCHANGED))
        for at, row in enumerate(tries[:busy].tolist()):
            taken.update(row)
            if len(taken) > MACHINES + 1:
                yield slice(start, at)
                start, taken = at, {UNCHANGED, *row}
        yield from [slice(start, busy)] * (start < busy)
        yield from (slice(at, min(at + _IDLE_BITS, count)) for at in range(busy, count, _IDLE_BITS))

    def counter(self, judge: Judge) -> Counter:
        run = self._runner(judge)

        def count(places: Places) -> Counts:
            tries = self._tries[places]
            numbers = np.setdiff1d(tries, [UNCHANGED])
            counts = Counts.empty(len(numbers) + 1, judge.class_count, len(_MISHAPS) + 2)
            if len(numbers):
                counts.add(slice(-1), run(self._bits.patches(numbers)), 0)
            return _over_assumptions(
                counts, np.where(tries < 0, -1, np.searchsorted(numbers, tries))
            )

        return count

    def try_pairs(self, judge: Judge, pairs: NDArray[Any]) -> tuple[NDArray[Any], ...]:
        """Each bit acts by one of its assumptions, drawn at random."""
        names = self._bits.rows.select("fault").with_row_index()
        places = pl.DataFrame({"fault": pairs.ravel()}).join(names, "fault", maintain_order="left")
        tries, run = self._bits.tries[places["index"]], self._runner(judge)
        draws = np.random.default_rng(0).random(tries.shape) * (tries != UNCHANGED)
        drawn = np.take_along_axis(tries, draws.argmax(axis=1)[:, None], 1).reshape(-1, 2)
        batches = np.split(drawn, range(MACHINES, len(drawn), MACHINES))
        with thread_pool(usable_cores()) as pool:
            counts = Counts.joined(
                [*pool.map(lambda some: run(self._bits.patches(*some.T)), batches)]
            )
        return counts.tally.changed, counts.mishaps[-1], counts.tally.failed

    def _runner(self, judge: Judge) -> Callable[[Patches], Counts]:
        requests = self._requests(judge.codes)
        simulator = Simulator(self.chip.compiled, self._traffic(requests))

        def run(patches: Patches) -> Counts:
            return self._counts(judge, requests, simulator.under(patches))

        if run(NO_PATCHES).tally.changed.any():
            raise CheckError("with no bit flipped, the bitstream differs from the integers")
        return run

    def _counts(self, judge: Judge, requests: list[bytes], run: Outcomes) -> Counts:
        """A host notices a wrong checksum, but a hang is flagged only if `error` is high."""
        replies, stream = run.results[..., 0], self.design.output_stream
        missing = np.arange(len(judge)) >= run.delivered[:, None]
        hung = missing & (run.ending == Ending.HANG)[:, None]
        damaged, size = ~missing & ~host.intact(requests, replies), frames.body_bytes(stream)
        lost = missing | damaged
        codes = stream.from_bytes(replies[..., :size].tobytes()).reshape(*lost.shape, -1)
        flagged = np.where(
            hung, run.error, lost | (replies[..., size] >> 1 & Status.UNTRUSTED != 0)
        )
        spoilt = (lost | judge.failures(codes)), (lost | (codes != judge.clean).any(axis=-1))
        counted = damaged, hung, missing & ~hung, *(each & ~flagged for each in spoilt)
        return Counts.with_losses(judge, codes, lost, counted)


def _over_assumptions(counts: Counts, tries: Codes) -> Counts:
    """Per bit, from the counts of its tries."""
    (changed, failed, *_), (*mishaps, silent, unflagged) = counts
    harm = failed.astype(np.int64) << 32 | changed
    worst = np.take_along_axis(tries, harm[tries].argmax(axis=1)[:, None], 1)[:, 0]
    return Counts.of(
        [
            *(each[worst] for each in (*counts.tally, *mishaps)),
            *(each[tries].max(axis=1) for each in (silent, unflagged, changed * (unflagged == 0))),
            *(each[tries].min(axis=1) for each in (changed, failed, unflagged)),
        ]
    )
