"""Each block of the folded datapath by itself."""

import numpy as np
import pytest
from amaranth import Shape
from amaranth.sim import Simulator

import fthw
from fthw.design.memories import StoredRows
from fthw.design.schedule import ActivationStages
from fthw.design.sites import BankKey, Role
from fthw.hdl.activation import Activator
from fthw.hdl.folded.buffers import Buffers
from fthw.hdl.folded.control import Control
from fthw.hdl.folded.drain import Drain
from fthw.hdl.folded.lane import Lane
from fthw.hdl.folded.memories import Parameters
from fthw.hdl.redundancy import Voter
from tests.networks import random_codes, random_inputs, random_network


def trace(component, outputs, cycles, **_):
    """The outputs in each cycle. `cycles` has, for each, pairs of an input and its value."""
    seen = []

    async def bench(context):
        for pairs in cycles:
            for signal, value in pairs:
                context.set(signal, int(value))
            seen.append([context.get(signal) for signal in outputs])
            await context.tick()

    simulator = Simulator(component)
    simulator.add_clock(1e-8)
    simulator.add_testbench(bench)
    simulator.run()
    return np.array(seen).T


@pytest.fixture
def design():
    network = random_network(7, sizes=[5, 6, 2], bits=6, task="classification", radial=False)
    return fthw.Design(network, lanes=3, fault_slots=0)


def test_a_lane_sums_a_neuron(design):
    lane, layer, [x] = (
        Lane(design, design.lane_groups[0]),
        design.network.layers[0],
        random_inputs(design.network, 1),
    )
    steering, steps = lane.steering, range(layer.inputs)
    cycles = [
        [(each, 1) for each in steering.layer]
        + [(signal, at - cycle - 1 in steps) for cycle, signal in enumerate(steering.adding)]
        + [(lane.weights[0], layer.weights[4, (at - 2) % 5]), (lane.x, x[(at - 4) % 5])]
        + [(lane.biases[0], layer.bias[4])]
        for at in range(layer.inputs + design.schedule.summed + 1)
    ]
    assert trace(lane, [lane.sum], cycles)[0, -1] == layer.bias[4] + layer.weights[4] @ x


def test_the_drain_gives_the_lanes_sums_in_order(design):
    drain = Drain(design)
    captured = [(drain.steering.capture, 1), *zip(drain.sums, [7, -8, 9], strict=True)]
    later = [(drain.steering.capture, 0), *((each, 0) for each in drain.sums)]
    assert trace(drain, [drain.head], [captured, later, [], []])[0, 1:].tolist() == [7, -8, 9]


@pytest.mark.parametrize("seed", range(12))
def test_an_activator_is_its_requantizer(seed):
    layer = random_network(seed, sizes=[4, 5, 2]).layers[0]
    random, finish = np.random.default_rng(seed), layer.finish
    sums = layer.accumulate(random_codes(random, layer.input_word, (20, 4)))
    activator, wait = Activator(layer.acc_word, finish), ActivationStages.of(finish).cycles
    cycles = [[(activator.sum, x), (activator.neuron, at % 5)] for at, x in enumerate(sums.flat)]
    [codes] = trace(activator, [activator.code], cycles + [[]] * wait)
    assert finish.word.wrap(codes[wait:]).tolist() == finish(sums).ravel().tolist()


def test_a_memory_has_a_row_for_each_step(design):
    memory, layer = (
        Parameters(StoredRows(design, (BankKey(Role.WEIGHT, 0),))),
        design.network.layers[0],
    )
    [rows] = trace(memory, [memory.words], [[(memory.steering.row, at % 10)] for at in range(11)])
    assert layer.weight_word.wrap(rows[1:] >> 6).tolist() == layer.weights[[1, 4]].ravel().tolist()


def test_the_buffers_give_an_input_three_cycles_after_its_step(design):
    buffers, [x] = Buffers(design), random_inputs(design.network, 1)
    steering = buffers.steering
    writes = [[(steering.write_index[0], at), (buffers.received, x[at])] for at in range(5)]
    writes[0] += [(steering.write[0], 1), (steering.layer[1], 1), (steering.layer[2], 1)]
    reads = [[(steering.write[0], 0), (steering.index, at % 5)] for at in range(8)]
    assert trace(buffers, [buffers.x], writes + reads)[0, -5:].tolist() == x.tolist()


def test_the_control_keeps_to_the_schedule(design):
    control = Control(design.schedule)
    cycles = [[(control.inputs.valid, at < 5), (control.outputs.ready, 1)] for at in range(80)]
    watched = [control.outputs.valid, control.outputs.payload, control.steering.capture]
    valid, last, capture = trace(control, watched, cycles)
    assert np.flatnonzero(valid & last).tolist() == [design.latency]
    assert (valid.sum(), capture.sum()) == (2, 3)


def test_a_voter_gives_the_majority_of_each_bit():
    voter, seen = Voter(Shape(2)), []

    async def bench(context):
        for values in np.ndindex(4, 4, 4):
            for port, value in zip(voter.copies, values, strict=True):
                context.set(port, value)
            bits = [sum(value >> bit & 1 for value in values) > 1 for bit in (0, 1)]
            seen.append(context.get(voter.majority) == bits[0] + 2 * bits[1])

    simulator = Simulator(voter)
    simulator.add_testbench(bench)
    simulator.run()
    assert len(seen) == 64 and all(seen)
