import numpy as np
import pytest

import fthw
from fthw.logicsim import simulator
from fthw.logicsim.bench import Ending
from fthw.logicsim.differences import links_of
from fthw.logicsim.faults import UPSET, NetFaults
from fthw.logicsim.program import Compiled
from fthw.logicsim.simulator import Outcomes
from fthw.logicsim.wide import MACHINES
from fthw.targets.gates import decoded, gate_simulator, only_outputs
from tests.logicsim.designs import DESIGNS, design_of
from tests.logicsim.forcing import forced
from tests.networks import random_inputs


class Case:
    def __init__(self, design, samples):
        self.design, self.netlist = design, fthw.gate_netlist(design)
        self.codes = random_inputs(design.network, samples)
        self.compiled = Compiled(self.netlist)
        self.simulator = gate_simulator(design, self.compiled, self.codes)
        self.clean = only_outputs(design, self.simulator.record()).codes

    def sample_of_faults(self, per_block, upsets):
        """Some in each block, every handshake, and the addresses and enables of the memories."""
        random, netlist = np.random.default_rng(0), self.netlist
        blocks = [np.flatnonzero(netlist.blocks == block) for block in np.unique(netlist.blocks)]
        ports = [port for memory in netlist.memories for port in memory.reads + memory.writes]
        single = [nets for nets in (netlist.inputs | netlist.outputs).values() if len(nets) == 1]
        single += [nets[-1:] for port in ports for nets in port]
        drawn = np.concatenate([random.permutation(nets)[:per_block] for nets in blocks])
        both = np.unique(np.concatenate(single))
        both = both[both >= 0]
        span = self.design.latency + self.design.interval
        net = np.concatenate([drawn, both, both, random.choice(netlist.flip_flops, upsets)])
        value = [random.integers(2, size=len(drawn)), both * 0, both * 0 + 1, [UPSET] * upsets]
        return NetFaults(net, np.concatenate(value), random.integers(2, span, len(net)))

    def under_every_fault(self, simulator=None):
        every = NetFaults(*np.divmod(np.arange(2 * len(self.netlist)), 2), None)
        every = every._replace(cycle=every.net * 0)
        batches = [slice(at, at + MACHINES) for at in range(0, len(every.net), MACHINES)]
        runs = [
            (simulator or self.simulator).under(every.take(batch).patches()) for batch in batches
        ]
        return Outcomes(*map(np.concatenate, zip(*runs, strict=True)))


@pytest.fixture(scope="module", params=DESIGNS)
def case(request):
    return Case(design_of(request.param), samples=24 if request.param == "unrolled" else 3)


def assert_same(got, expected, names=None):
    for field, left, right in zip(Outcomes._fields, got, expected, strict=True):
        wrong = np.flatnonzero((left != right).reshape(len(left), -1).any(axis=1))
        assert not len(wrong), (field, [names[at] for at in wrong] if names else wrong)


def test_with_no_fault_the_gates_equal_the_integers(case):
    assert np.array_equal(case.clean, case.design.network.infer(case.codes))


def test_equals_icarus_with_the_net_forced(case, tmp_path):
    faults = case.sample_of_faults(per_block=5, upsets=12)
    got = case.simulator.under(faults.patches())
    assert_same(got, forced(case.design, case.codes, faults, tmp_path), faults.names(case.netlist))

    assert set(got.ending) == set(Ending)
    changed = (decoded(case.design, got)[0] != case.clean).any(axis=(1, 2))
    assert (changed & (got.ending == Ending.DONE)).any() and not changed.all()
    assert got.error.any() == bool(case.design.protection)
    assert (changed | got.error.any(axis=1))[faults.value == UPSET].any()


@pytest.mark.slow
def test_equals_icarus_on_the_digits_network(digits_mlp, tmp_path):
    case = Case(fthw.Design(digits_mlp), samples=3)
    faults = case.sample_of_faults(per_block=8, upsets=20)
    expected = forced(case.design, case.codes, faults, tmp_path)
    assert_same(case.simulator.under(faults.patches()), expected, faults.names(case.netlist))


def test_skipping_what_equals_the_clean_run_changes_nothing(case, monkeypatch):
    unaided = case.under_every_fault(gate_simulator(case.design, case.compiled, case.codes))
    assert_same(case.under_every_fault(), unaided)

    monkeypatch.setattr(simulator, "_TRACE_BYTES", 2 * len(links_of(case.compiled.program).traced))
    short_trace = gate_simulator(case.design, case.compiled, case.codes)
    short_trace.record()
    assert_same(case.under_every_fault(short_trace), unaided)


def test_a_fault_acts_alone_as_it_does_among_others(case):
    faults = case.sample_of_faults(per_block=12, upsets=20)
    alone = [case.simulator.under(faults.take([at]).patches()) for at in range(len(faults.net))]
    assert_same(
        map(np.concatenate, zip(*alone, strict=True)), case.simulator.under(faults.patches())
    )


def test_faults_called_equivalent_have_the_same_outcome(case):
    same, outcomes = case.netlist.equivalents.ravel(), case.under_every_fault()
    assert len(set(same)) < len(same)
    assert_same(outcomes, [column[same] for column in outcomes])


def test_the_pauses_try_both_handshakes(case):
    case = Case(case.design, samples=20)
    faults = NetFaults.parse(case.netlist, "s_axis_tvalid:sa1", "m_axis_tready:sa1")
    assert (
        (decoded(case.design, case.simulator.under(faults.patches()))[0] != case.clean)
        .any(axis=(1, 2))
        .all()
    )
