"""What a kind of campaign provides. Chunks, resuming, Dask, sampling and results are common."""

import hashlib
import json
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from .. import __version__
from ..core.arrays import Codes
from ..core.saving import model_bytes
from ..design.design import Design
from ..design.judge import Judge, Tally
from .results import CampaignResult, Confirmation, Places

if TYPE_CHECKING:
    import polars as pl

MAX_UPSETS = 10_000_000

Flags = NDArray[np.bool_]  # as [faults, samples]


class Counts(NamedTuple):
    """A tally, and per fault on how many samples each mishap, then each signal, occurred."""

    tally: Tally
    mishaps: tuple[NDArray[np.int32], ...] = ()

    @classmethod
    def empty(cls, faults: int, classes: int, mishaps: int) -> Self:
        return cls(Tally.empty(faults, classes), tuple(np.zeros((mishaps, faults), np.int32)))

    @classmethod
    def of(cls, arrays: Sequence[NDArray[Any]]) -> Self:
        """The reverse of `arrays`."""
        size = len(Tally._fields)
        return cls(Tally(*arrays[:size]), tuple(arrays[size:]))

    @classmethod
    def joined(cls, parts: Sequence["Counts"]) -> Self:
        """The faults of one part after those of another."""
        return cls.of([*map(np.concatenate, zip(*(part.arrays for part in parts), strict=True))])

    @classmethod
    def with_losses(
        cls, judge: Judge, outputs: Codes, lost: Flags, further: Iterable[Flags]
    ) -> Self:
        """A lost sample fails. It scores as a wrong class, or as a regression's outputs of 0."""
        tally = judge.tally(np.where(lost[..., None], judge.clean, outputs))
        worth = 0 if judge.network.schema.classifies else judge.scores(np.zeros_like(judge.clean))
        count, gain = lost.sum(1, np.int32), lost @ (worth - judge.scores(judge.clean))
        first = np.where(count, lost.argmax(axis=1), -1)
        witness = np.where(
            (tally.failed > 0) & ((first < 0) | (tally.witness < first)), tally.witness, first
        )
        tally.add(slice(None), Tally(count, count, gain, first, judge.count_by_class(lost)))
        tally.witness[count > 0] = witness[count > 0]
        return cls(tally, tuple(flags.sum(1, np.int32) for flags in further))

    @property
    def arrays(self) -> tuple[NDArray[Any], ...]:
        return (*self.tally, *self.mishaps)

    def add(self, places: Places, part: "Counts", first_sample: int) -> None:
        """Count in a block of samples. The first block of each fault is merely copied."""
        if not first_sample:
            for total, counts in zip(self.arrays, part.arrays, strict=True):
                if total.ndim == 1:
                    total[places] = counts
            self.tally.add_by_class(places, part.tally)
            return
        self.tally.add(places, part.tally, first_sample)
        for total, counts in zip(self.mishaps, part.mishaps, strict=True):
            total[places] += counts


Counter = Callable[[Places], Counts]


def listed(names: Iterable[str] | str) -> list[str]:
    """One name or several, in one order: the same job must pack to the same bytes."""
    return [names] if isinstance(names, str) else sorted(set(map(str, names)))


class Injector(ABC):
    """A list of single faults, and a way to try any of them on the judge's samples.

    `make_injector(target, design, judge, **arguments())` must give it again on any machine.
    """

    target: str
    faults: Any  # a sequence that an array of places can index too; `str` of each is its name
    leaves_out: str  # a sentence for reports on what these faults do not cover
    mishaps: tuple[str, ...] = ()  # outcomes beyond a changed decision, the worst last
    signals: tuple[str, ...] = ()  # further things to count; "silent" if the hardware can flag
    transient: NDArray[np.bool_] | None = None  # per fault: it lasts one cycle
    verilog: str | None = None  # of the export folder, if the design comes from one
    parallel: bool = True  # whether threads may call a counter at once
    block_samples: int = 2048
    piece_faults: int = 1024

    def __init__(self, design: Design, judge: Judge) -> None:
        self.design, self.judge = design, judge

    @abstractmethod
    def arguments(self) -> dict[str, Any]:
        """The constructor's keyword arguments: arrays, or anything that JSON holds."""

    @abstractmethod
    def describe(self, places: Places) -> "pl.LazyFrame":
        """A row per fault: `fault` (its name), `site` (its headline group), and any others.

        A column `excited`, if there is one, tells "masked" from "never excited".
        """

    @abstractmethod
    def counter(self, judge: Judge) -> Counter:
        """Prepare one block of samples. Witnesses count from the block's first sample."""

    def cuts(self, places: Places, count: int) -> Iterator[slice]:
        """Divide the `count` faults at `places` into pieces that take a second or less."""
        size = self.piece_faults
        return (slice(at, min(at + size, count)) for at in range(0, count, size))

    def strata(self) -> Codes:
        """Per fault, a number that it shares with the faults likely to do as much harm."""
        sites = self.describe(slice(None)).select("site").collect().to_series()
        return sites.rank("dense").to_numpy().astype(np.int64)

    def try_pairs(self, judge: Judge, pairs: NDArray[Any]) -> tuple[NDArray[Any], ...]:
        """For rows of two faults' names: the samples spoilt, spoilt with no flag, and failed."""
        raise NotImplementedError

    def prepare_to_confirm(self) -> None:  # noqa: B027 (most have nothing to prepare)
        """Begin in the background whatever `confirm` would have to wait for."""

    def confirm(self, result: CampaignResult, seconds: float, seed: int) -> Confirmation | None:
        """Check the result by other means, simulating for about `seconds`."""
        return None

    def close(self) -> None:  # noqa: B027 (most injectors hold nothing)
        """Release whatever counting needed. `describe` must go on working."""

    def provenance(self) -> dict[str, Any]:
        judge, schema = self.judge, self.judge.network.schema
        return {
            "fthw": __version__,
            "design": self.design.options,
            "model_sha256": hashlib.sha256(model_bytes(self.design.network)).hexdigest(),
            "codes_sha256": hashlib.sha256(judge.codes.astype("<i4").tobytes()).hexdigest(),
            "verilog_sha256": self.verilog and hashlib.sha256(self.verilog.encode()).hexdigest(),
            "tolerance": None if schema.classifies else judge.tolerance.tolist(),
        }

    def pack(self) -> bytes:
        """The whole job: `unpack` needs nothing else, and equal bytes mean equal results."""
        judge, arguments = self.judge, self.arguments()
        arrays = {name: value for name, value in arguments.items() if isinstance(value, np.ndarray)}
        header = {
            "fthw": __version__,
            "target": self.target,
            "arrays": sorted(arrays),
            "design": self.design.options,
            "arguments": {name: arguments[name] for name in arguments.keys() - arrays.keys()},
        }
        tensors = {f"argument.{name}": value for name, value in arrays.items()} | {
            "header": np.frombuffer(json.dumps(header, sort_keys=True).encode(), np.uint8),
            "model": np.frombuffer(model_bytes(judge.network), np.uint8),
            "codes": judge.codes.astype(np.int32),
            "tolerance": judge.tolerance,
        }
        if self.design.preloaded:
            tensors["preloaded"] = np.frombuffer(model_bytes(self.design.preloaded), np.uint8)
        if judge.truth is not None:
            tensors["truth"] = judge.truth
        return safetensors.numpy.save({k: np.ascontiguousarray(v) for k, v in tensors.items()})


# Waits up to so many seconds for a chunk's counts, so that a progress bar's clock can keep running.
Pending = Callable[[float], Counts | None]


class Counters:
    """An injector's counters, of which only the newest are kept. Threads may share one."""

    def __init__(self, injector: Injector) -> None:
        self._injector, self._lock = injector, threading.Lock()
        self._counters: dict[int, Counter] = {}

    def count(self, first_sample: int, places: Places) -> Counts:
        injector, counters = self._injector, self._counters
        if (counter := counters.get(first_sample)) is None:
            with self._lock:
                if first_sample not in counters:
                    for old in list(counters)[:-1]:
                        del counters[old]
                    block = slice(first_sample, first_sample + injector.block_samples)
                    counters[first_sample] = injector.counter(injector.judge.take(block))
                counter = counters[first_sample]
        return counter(places)
