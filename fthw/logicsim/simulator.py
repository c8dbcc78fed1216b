"""Runs a netlist on a stream of samples: once with no fault, then under many faults at once."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import wide
from .bench import Bench, Ending, Log, gather
from .cycles import Run, simulate
from .faults import NO_FAULT, UPSET, NetFaults
from .program import FIRST_NET, HIGH, LOW, Compiled, Program, Slots
from .wide import MACHINES, Values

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

    def record(self) -> Outcomes:
        """The fault-free run. Later runs then simulate only what differs from this one."""
        traffic, width = self._traffic, -(-len(self._compiled.program.traced) // 8)
        longest = len(traffic.setup) + traffic.timeout + 2 * traffic.interval * len(traffic.samples)
        self._trace = np.zeros((min(longest, _TRACE_BYTES // width), width), np.uint8)
        clean, cycles = self._run(NO_FAULT, record=True)
        self._trace = self._trace[:cycles]
        return clean

    def under(self, faults: NetFaults) -> Outcomes:
        """What each of up to MACHINES faults does by itself."""
        return self._run(faults, record=False)[0]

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
            setup_pins=np.array([pins[name][at] for name, at in setup]),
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
            sink_last=output("m_axis_tlast"),
            sink_ready=int(pins["m_axis_tready"][0]),
            received=self._spare((samples * traffic.result_beats).bit_length()),
            results=int(self._spare(samples * traffic.result_beats * len(sink))[0]),
            error=output("error"),
            alarm=int(self._spare(1)[0]),
            samples=samples,
            source_beats=source_beats,
            sink_beats=traffic.result_beats,
            timeout=traffic.timeout,
        )

    def _run(self, faults: NetFaults, *, record: bool) -> tuple[Outcomes, int]:
        bench, count = self._bench, max(len(faults.net), 1)
        values = wide.zeros(self._slots + 2 * MACHINES)
        values[self._compiled.high] = ~np.uint64(0)
        program, upsets = self._inject(values, faults)

        # With no clock nothing moves, so a stuck one is a hang that needs no simulation.
        taking_part = np.arange(MACHINES) < count
        stopped = np.flatnonzero(faults.net == self._compiled.netlist.clock)
        taking_part[stopped] = False
        values[self._machines] = np.packbits(taking_part, bitorder="little").view(np.uint64)
        log = Log(
            delivered=np.zeros(MACHINES, np.int32),
            ending=np.zeros(MACHINES, np.int8),
            flagged=np.zeros((MACHINES, bench.samples), bool),
            due=np.full(MACHINES, len(bench.setup) - 1 + bench.timeout),
        )
        log.ending[stopped] = Ending.HANG
        run = Run(self._machines, upsets, *np.zeros((2, len(program.segments)), bool))
        cycles = simulate(values, program, bench, log, run, self._trace, record)

        shape = bench.samples, bench.sink_beats, len(bench.sink) // 8
        octets = np.zeros((np.prod(shape), MACHINES), np.uint8)
        gather(values, bench.results, octets)
        results = octets.T[:count].reshape(count, *shape)
        results[np.arange(bench.samples) >= log.delivered[:count, None]] = 0
        endings = log.delivered[:count], log.ending[:count]
        return Outcomes(results, *endings, log.flagged[:count]), cycles

    def _inject(self, values: Values, faults: NetFaults) -> tuple[Program, NDArray[np.int64]]:
        """After each faulty net's driver comes `net = (net & keep) ^ toggle`, with a mask each."""
        compiled, program = self._compiled, self._compiled.program
        nets, which = np.unique(faults.net, return_inverse=True)
        keep = self._slots + 2 * np.arange(len(nets))
        machine, upset = np.arange(len(which)), faults.value == UPSET

        bits = np.zeros((len(nets), 2, MACHINES), bool)
        bits[:, 0] = True
        bits[which, 0, machine], bits[which, 1, machine] = upset, faults.value == 1
        masks = np.packbits(bits.reshape(-1, MACHINES), axis=1, bitorder="little").view(np.uint64)
        values[self._slots :][: len(masks)] = masks
        upsets = np.stack([faults.cycle, keep[which] + 1, machine], axis=1)[upset].astype(np.int64)

        # Where one segment ends and the next starts, the earlier one's faults must come first.
        order = np.argsort(compiled.segment_of[nets], kind="stable")
        slot, owners = nets + FIRST_NET, compiled.segment_of[nets]
        added = np.stack([slot, slot, np.full_like(slot, LOW), keep, keep + 1], axis=1)[order]
        code = np.insert(program.instructions, compiled.after[nets[order]], added, axis=0)
        segments = program.segments.copy()
        counts = np.bincount(owners, minlength=len(segments))
        segments["start"] += counts.cumsum() - counts
        segments["end"] += counts.cumsum()
        segments["always"][owners] = True
        faulty = program._replace(instructions=code, segments=segments)
        return faulty, upsets[upsets[:, 0].argsort()]
