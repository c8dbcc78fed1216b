"""Runs a netlist on a stream of samples: once with no fault, then under many faults at once."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from amaranth.lib.wiring import In
from numpy.typing import NDArray

from ..core.arrays import Codes
from ..core.errors import CheckError, ToolError
from ..design.design import Design, SlotWrite
from ..hdl.ports import members
from . import wide
from .bench import Bench, Ending, Log, gather
from .cycles import Run, simulate
from .faults import NO_FAULT, UPSET, NetFaults
from .program import FIRST_NET, HIGH, LOW, Compiled, Program, Slots
from .wide import MACHINES, Values

RESET_CYCLES = 2
RUN_SAMPLES = 32  # longer streams are cut into runs of this many, each from power-up

# Per cycle, whether the source and the sink pause: without pauses, no handshake would be tried.
# The period is prime, so that it does not fall in step with a design.
PAUSES = np.array([[cycle**3 % 61 % 5 == side for side in (1, 2)] for cycle in range(61)])

_TRACE_BYTES = 1 << 28


class Outcomes(NamedTuple):
    """Per fault. The samples from `delivered` on were lost, and have zeros for outputs."""

    outputs: Codes  # as [faults, samples, outputs]
    delivered: NDArray[np.int32]
    ending: NDArray[np.int8]
    flagged: NDArray[np.bool_]  # as [faults, samples]: `error` was high

    def only_outputs(self, first_sample: int = 0) -> Codes:
        """The outputs of a run of one machine, which must have lost no sample."""
        if ending := self.ending[0]:
            cause = "hang" if ending == Ending.HANG else "break the output stream"
            raise CheckError(f"the gates {cause} at sample {first_sample + self.delivered[0]}")
        return self.outputs[0]


class Simulator:
    """The samples go in one after another, after power-up, a reset and any `writes` to the fault
    port. Threads may call `under` at once.
    """

    def __init__(
        self, design: Design, compiled: Compiled, codes: Codes, writes: Sequence[SlotWrite] = ()
    ) -> None:
        self._design, self._compiled, self._slots = design, compiled, compiled.slots
        self._check_ports(faulty=bool(writes))
        self._bench = self._build_bench(codes, writes)
        self._machines = int(self._spare(1)[0])
        self._trace = np.zeros((0, 0), np.uint8)

    def record(self) -> Codes:
        """The fault-free outputs. Later runs then simulate only what differs from this one."""
        design, bench = self._design, self._bench
        width = -(-len(self._compiled.program.traced) // 8)
        longest = len(bench.setup) + design.timeout + 2 * design.interval * bench.samples
        self._trace = np.zeros((min(longest, _TRACE_BYTES // width), width), np.uint8)
        clean, cycles = self._run(NO_FAULT, record=True)
        self._trace = self._trace[:cycles]
        return clean.only_outputs()

    def under(self, faults: NetFaults) -> Outcomes:
        """What each of up to MACHINES faults does by itself."""
        return self._run(faults, record=False)[0]

    def _spare(self, count: int) -> Slots:
        self._slots += count
        return np.arange(self._slots - count, self._slots, dtype=np.int32)

    def _check_ports(self, *, faulty: bool) -> None:
        """The Verilog may have been edited, and the compiled loops check no index."""
        netlist = self._compiled.netlist
        for name, member in (members(self._design) | {"rst": In(1)}).items():
            nets = (netlist.inputs if member.flow == In else netlist.outputs).get(name, ())
            if len(nets) != member.shape and (faulty or not name.startswith("fault_")):
                raise ToolError(f"the Verilog has no port {name} of {member.shape} bit(s)")

    def _build_bench(self, codes: Codes, writes: Sequence[SlotWrite]) -> Bench:
        source, sink = self._design.input_stream, self._design.output_stream
        pins, nets = self._compiled.pins, self._compiled.netlist.outputs
        octets = np.frombuffer(source.to_bytes(codes), np.uint8).reshape(-1, source.data_bits // 8)
        last = np.arange(1, len(octets) + 1) % source.beats == 0
        beats = np.column_stack([np.unpackbits(octets, 1, bitorder="little"), last, last | True])

        steps = [{"rst": 1}] * RESET_CYCLES
        for write in writes:
            steps.append({f"fault_{k}": v for k, v in write._asdict().items()} | {"fault_write": 1})
        setup = [(name, at) for name in steps[0] | steps[-1] for at in range(len(pins[name]))]

        def output(name: str) -> int:
            return int(nets[name][0]) + FIRST_NET if name in nets else LOW

        return Bench(
            setup_pins=np.array([pins[name][at] for name, at in setup]),
            setup=np.array(
                [[step.get(name, 0) >> at & 1 for name, at in setup] for step in [*steps, {}]], bool
            ),
            pauses=PAUSES,
            source=np.concatenate([pins[f"s_axis_t{name}"] for name in ("data", "last", "valid")]),
            beats=np.where(np.pad(beats, ((0, 1), (0, 0))), HIGH, LOW).astype(np.int32).ravel(),
            source_ready=output("s_axis_tready"),
            sent=self._spare(len(beats).bit_length()),
            sink=nets["m_axis_tdata"] + FIRST_NET,
            sink_valid=output("m_axis_tvalid"),
            sink_last=output("m_axis_tlast"),
            sink_ready=int(pins["m_axis_tready"][0]),
            received=self._spare((len(codes) * sink.beats).bit_length()),
            results=int(self._spare(len(codes) * sink.beats * sink.data_bits)[0]),
            error=output("error"),
            alarm=int(self._spare(1)[0]),
            samples=len(codes),
            source_beats=source.beats,
            sink_beats=sink.beats,
            timeout=self._design.timeout,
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

        sink = self._design.output_stream
        codes = np.zeros((bench.samples * sink.values, MACHINES), np.int64)
        gather(values, bench.results, 8 * sink.value_bytes, sink.word.signed, codes)
        outputs = codes.T[:count].reshape(count, bench.samples, sink.values)
        outputs[np.arange(bench.samples) >= log.delivered[:count, None]] = 0
        endings = log.delivered[:count], log.ending[:count]
        return Outcomes(outputs, *endings, log.flagged[:count]), cycles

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
