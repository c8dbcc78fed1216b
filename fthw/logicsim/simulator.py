"""Runs a netlist on a stream of samples: once with no fault, then under many faults at once."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import wide
from .activity import NO_READERS, readers_of
from .bench import Bench, Ending, Log, gather
from .cycles import simulate
from .differences import NO_LINKS, links_of
from .patches import NO_PATCHES, Patches, patched
from .program import FIRST_NET, HIGH, LOW, Compiled, Slots
from .segments import Run
from .wide import MACHINES

_TRACE_BYTES = 1 << 28


class Traffic(NamedTuple):
    """What a bench sends into `s_axis`, and how much it awaits from `m_axis`."""

    setup: Sequence[Mapping[str, int]]  # the inputs in each of the first cycles, such as a reset
    samples: NDArray[np.uint8]  # as [samples, beats, bytes]
    result_beats: int
    pauses: NDArray[np.bool_]  # per cycle, over and over: whether source and sink pause
    timeout: int  # cycles from one result to the next
    interval: int  # about how many it takes


class Outcomes(NamedTuple):
    """Per fault. The samples from `delivered` on were lost, and have zeros for results."""

    results: NDArray[np.uint8]  # as [faults, samples, beats, bytes]: tdata, then a byte of tuser
    delivered: NDArray[np.int32]
    ending: NDArray[np.int8]
    error: NDArray[np.bool_]  # as [faults, samples]: that output was high


class Simulator:
    """The samples go in one after another, after power-up. Threads may call `under` at once."""

    def __init__(self, compiled: Compiled, traffic: Traffic) -> None:
        self._compiled, self._traffic, self._slots = compiled, traffic, compiled.slots
        self._bench = self._build_bench()
        self._machines = int(self._spare(1)[0])
        self._trace = np.zeros((0, 0), np.uint8)
        self._by_activity = compiled.netlist.cells is not None
        self._links = NO_LINKS if self._by_activity else links_of(compiled.program)

    def record(self) -> Outcomes:
        """The fault-free run. Later runs then simulate only what differs from this one."""
        traffic, width = self._traffic, -(-len(self._links.traced) // 8)
        longest = len(traffic.setup) + traffic.timeout + 2 * traffic.interval * len(traffic.samples)
        self._trace = np.zeros((min(longest, _TRACE_BYTES // width), width), np.uint8)
        clean, cycles = self._run(NO_PATCHES, record=True)
        self._trace = self._trace[:cycles]
        return clean

    def under(self, patches: Patches) -> Outcomes:
        """What each of up to MACHINES machines does with its patches."""
        return self._run(patches, record=False)[0]

    def _spare(self, count: int) -> Slots:
        self._slots += count
        return np.arange(self._slots - count, self._slots, dtype=np.int32)

    def _build_bench(self) -> Bench:
        traffic, pins, nets = self._traffic, self._compiled.pins, self._compiled.netlist.outputs
        samples, source_beats, size = traffic.samples.shape
        octets, steps = traffic.samples.reshape(-1, size), traffic.setup
        last = np.arange(1, len(octets) + 1) % source_beats == 0
        beats = np.column_stack([np.unpackbits(octets, 1, bitorder="little"), last, last | True])
        setup = [(name, at) for name in {*steps[0], *steps[-1]} for at in range(len(pins[name]))]
        user = nets.get("m_axis_tuser", np.zeros(0, np.int32)) + FIRST_NET
        sink = np.r_[nets["m_axis_tdata"] + FIRST_NET, user, [LOW] * (8 - len(user))].astype(
            np.int32
        )

        def output(name: str) -> int:
            return int(nets[name][0]) + FIRST_NET if name in nets else LOW

        return Bench(
            setup_pins=np.array([pins[name][at] for name, at in setup], np.int32),
            setup=np.array(
                [[step.get(name, 0) >> at & 1 for name, at in setup] for step in [*steps, {}]], bool
            ),
            pauses=traffic.pauses,
            source=np.concatenate([pins[f"s_axis_t{name}"] for name in ("data", "last", "valid")]),
            beats=np.where(np.pad(beats, ((0, 1), (0, 0))), HIGH, LOW).astype(np.int32).ravel(),
            source_ready=output("s_axis_tready"),
            sent=self._spare(len(beats).bit_length()),
            sink=sink,
            sink_valid=output("m_axis_tvalid"),
            sink_last=output("m_axis_tlast") if "m_axis_tlast" in nets else -1,
            sink_ready=int(pins["m_axis_tready"][0]),
            received=self._spare((samples * traffic.result_beats).bit_length()),
            results=int(self._spare(samples * traffic.result_beats * len(sink))[0]),
            untrusted=output("m_axis_tuser"),
            error=output("error"),
            alarm=int(self._spare(1)[0]),
            samples=samples,
            source_beats=source_beats,
            sink_beats=traffic.result_beats,
            timeout=traffic.timeout,
        )

    def _run(self, patches: Patches, *, record: bool) -> tuple[Outcomes, int]:
        bench, count = self._bench, patches.machine.max(initial=0) + 1
        program, masks, toggles = patched(self._compiled, patches, self._slots)
        free = self._slots + len(masks)
        readers = readers_of(program, free) if self._by_activity else NO_READERS
        values = wide.zeros(free + len(readers.handed))
        values[self._compiled.high] = ~np.uint64(0)
        values[self._slots : free] = masks

        # With no clock nothing moves, so a stuck one is a hang that needs no simulation.
        taking_part = np.arange(MACHINES) < count
        stopped = patches.machine[patches.net == self._compiled.netlist.clock]
        taking_part[stopped] = False
        values[self._machines] = np.packbits(taking_part, bitorder="little").view(np.uint64)
        log = Log(
            delivered=np.zeros(MACHINES, np.int32),
            ending=np.zeros(MACHINES, np.int8),
            flagged=np.zeros((MACHINES, bench.samples), bool),
            due=np.full(MACHINES, len(bench.setup) - 1 + bench.timeout),
        )
        log.ending[stopped] = Ending.HANG
        awake, ran = np.zeros((2, len(program.segments)), bool)
        run = Run(self._machines, toggles, awake, ran, self._trace)
        cycles = simulate(values, program, self._links, readers, bench, log, run, record)

        shape = bench.samples, bench.sink_beats, len(bench.sink) // 8
        octets = np.zeros((np.prod(shape), MACHINES), np.uint8)
        gather(values, bench.results, octets)
        results = octets.T[:count].reshape(count, *shape)
        results[np.arange(bench.samples) >= log.delivered[:count, None]] = 0
        endings = log.delivered[:count], log.ending[:count]
        return Outcomes(results, *endings, log.flagged[:count]), cycles
