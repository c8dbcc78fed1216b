"""The campaign on every net of the design to ship."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ...core.arrays import Codes
from ...core.errors import CheckError, InputError, require_choice, require_integer
from ...design.design import Design
from ...design.judge import Judge
from ...design.streams import RESET_CYCLES, Status
from ...logicsim.bench import Ending
from ...logicsim.faults import KINDS, UPSET, NetFaults
from ...logicsim.netlist import Driver
from ...logicsim.program import Compiled
from ...logicsim.wide import MACHINES
from ...targets.gate_synthesis import netlist_of, synthesize_shipped
from ...targets.gates import RUN_SAMPLES, decoded, gate_simulator, only_outputs
from ..injector import MAX_UPSETS, Counter, Counts, Injector, listed
from ..results import Places

if TYPE_CHECKING:
    import polars as pl

_LOSSES = {Ending.HANG: "hang", Ending.BROKEN: "broken stream"}


class GateInjector(Injector):
    """Lists every fault, with equivalent ones side by side, and simulates one of each class."""

    target = "gates"
    mishaps = tuple(_LOSSES.values())
    block_samples = RUN_SAMPLES
    leaves_out = (
        "These are generic gates, not a vendor's LUTs or configuration memory. The faults leave "
        "out the bits stored in memories, which a campaign on the emulator covers."
    )

    def __init__(
        self,
        design: Design,
        judge: Judge,
        *,
        verilog: str | None = None,
        sites: Iterable[str] | str | None = None,
        kinds: Iterable[str] | str = KINDS[:UPSET],
        upsets: int = 0,
        seed: int = 0,
        synthesized: NDArray[np.uint8] | None = None,
    ) -> None:
        super().__init__(design, judge)
        self.verilog, self._kinds, self._seed = verilog, listed(kinds), seed
        self._sites = None if sites is None else listed(sites)
        self._upsets = require_integer("upsets", upsets, 0, MAX_UPSETS)
        for kind in self._kinds:
            require_choice("a kind of fault on gates (besides upsets)", kind, KINDS[:UPSET])
        self._synthesized = (
            synthesize_shipped(design, verilog) if synthesized is None else synthesized.tobytes()
        )
        self.netlist = netlist = netlist_of(self._synthesized)
        self.signals = ("flagged", "silent") if "error" in netlist.outputs else ()
        self._compiled = Compiled(netlist)
        self._net_sites = np.strings.rstrip(netlist.blocks, " 0123456789")

        named, simulated = self._faults()
        # Faults that are simulated together should lie together, so that little else need run.
        order = np.lexsort((*simulated[::-1], self._compiled.rank[simulated.net]))
        self._named, self._simulated = named.take(order), simulated.take(order)
        self._classes = np.diff(self._simulated, prepend=-1).any(axis=0).cumsum()
        self.faults = np.array(self._named.names(netlist), object)
        self.transient = self._named.value == UPSET if self._upsets else None

    def _faults(self) -> tuple[NetFaults, NetFaults]:
        """The faults asked for, and for each the one that stands for it."""
        netlist, known = self.netlist, sorted(set(self._net_sites.tolist()))
        for site in self._sites or ():
            require_choice("a kind of site on gates", site, known)
        wanted = np.isin(self._net_sites, known if self._sites is None else self._sites)
        values = np.isin(KINDS[:UPSET], self._kinds)
        net, value = np.nonzero(wanted[:, None] & values)
        stuck = NetFaults(net, value, np.zeros_like(net))
        same = NetFaults(*np.divmod(netlist.equivalents[net, value], 2), stuck.cycle)

        flip_flops = netlist.flip_flops[wanted[netlist.flip_flops]].astype(np.int64)
        samples, design = min(len(self.judge), RUN_SAMPLES), self.design
        cycles = design.latency + (samples - 1) * design.interval
        count = min(self._upsets, len(flip_flops) * cycles)
        drawn = np.random.default_rng(self._seed).choice(len(flip_flops) * cycles, count, False)
        which, cycle = np.divmod(drawn, cycles)
        upsets = NetFaults(flip_flops[which], np.full(count, UPSET), RESET_CYCLES + cycle)
        if not len(net) + count:
            raise InputError("the netlist has no such faults")
        return NetFaults(*np.hstack([stuck, upsets])), NetFaults(*np.hstack([same, upsets]))

    def arguments(self) -> dict[str, Any]:
        options = {"sites": self._sites, "kinds": self._kinds, "upsets": self._upsets}
        synthesized = np.frombuffer(self._synthesized, np.uint8)
        return options | {"seed": self._seed, "synthesized": synthesized}

    def cuts(self, places: Places, count: int) -> Iterator[slice]:
        starts = np.unique(self._classes[places], return_index=True)[1][::MACHINES].tolist()
        return map(slice, starts, [*starts[1:], count])

    def counter(self, judge: Judge) -> Counter:
        simulator = gate_simulator(self.design, self._compiled, judge.codes)
        if (only_outputs(self.design, simulator.record()).codes != judge.clean).any():
            raise CheckError(
                "with no fault at all, the gates differ from the integers; "
                "`fthw verify --on gates` shows where"
            )

        def count(places: Places) -> Counts:
            _, firsts, members = np.unique(self._classes[places], True, True)
            run = simulator.under(self._simulated.take(places).take(firsts).patches())
            lost, (codes, status) = (
                np.arange(len(judge)) >= run.delivered[:, None],
                decoded(self.design, run),
            )
            further = [lost & (run.ending == end)[:, None] for end in _LOSSES]
            if self.signals:  # a sample that never comes has only `error` to speak for it
                flagged = np.where(lost, run.error, status & Status.UNTRUSTED != 0)
                further += [run.error, (lost | judge.failures(codes)) & ~flagged]
            totals = Counts.with_losses(judge, codes, lost, further).arrays
            return Counts.of([total[members] for total in totals])

        return count

    def describe(self, places: Places) -> "pl.LazyFrame":
        import polars as pl

        def column(names: NDArray[np.str_], rows: Codes) -> pl.Series:
            return pl.Series(names).cast(pl.Enum(np.unique(names))).gather(rows)

        netlist, (net, value, _) = self.netlist, self._named.take(places)
        drivers = np.array([driver.name.lower().replace("_", "-") for driver in Driver])
        instances = np.array([scope.partition(".")[0] or "top" for scope in netlist.scopes])
        upset = value == UPSET
        return pl.LazyFrame(
            {
                "fault": pl.Series(self.faults[places].tolist(), dtype=pl.String),
                "site": column(np.append(self._net_sites, "upset"), np.where(upset, -1, net)),
                "block": column(netlist.blocks, net),
                "instance": column(instances, net),
                "driver": column(drivers, netlist.drivers[net].astype(np.int64)),
                "kind": column(np.array(KINDS), value),
            }
        )
