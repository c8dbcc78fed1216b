"""Walks through layers, turns and inputs."""

from amaranth import Module, Mux, Signal, signed
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ...design.schedule import Schedule
from ..logic import pick, register, reloaded


class Sequencer(wiring.Component):
    """Issues one step a cycle, and never stalls within a layer.
    A step either loads the biases or takes input `index`. Between layers every step is a load,
    which does no harm, so the lanes need no enable.
    """

    ready: Signal  # per layer: its inputs are there, and so is room for its outputs
    layer: Signal  # one-hot
    turn: Signal
    index: Signal
    row: Signal  # of the layer's weights: turn * inputs + index
    load: Signal
    ends_turn: Signal
    ends_layer: Signal
    running: Signal

    def __init__(self, schedule: Schedule) -> None:
        self._schedule = schedule
        layers = schedule.network.layers
        super().__init__(
            {
                "ready": In(len(layers)),
                "layer": Out(len(layers), init=1),
                "turn": Out(range(max(2, *map(schedule.turns, layers)))),
                "index": Out(range(max(2, *(layer.inputs for layer in layers)))),
                "row": Out(schedule.row_bits),
                "load": Out(1),
                "ends_turn": Out(1),
                "ends_layer": Out(1),
                "running": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        schedule, layers = self._schedule, self._schedule.network.layers

        # Loads count up to -1 and inputs from 0, so the sign bit tells them apart.
        firsts = [layer.inputs - schedule.turn_cycles(layer) for layer in layers]
        step = Signal(signed(max(len(self.index), (-min(firsts)).bit_length()) + 1), init=-1)
        running = self.running
        reloaded(self.row)
        last_turn = self.turn == pick(self.layer, [schedule.turns(layer) - 1 for layer in layers])
        next_is_last = step == pick(self.layer, [layer.inputs - 2 for layer in layers])

        m.d.comb += [
            self.index.eq(step),
            self.load.eq(step[-1]),
            self.ends_layer.eq(self.ends_turn & register(m, last_turn, "last_turn", reset=True)),
        ]
        m.d.sync += [
            step.eq(Mux(running & ~self.ends_turn, step + 1, pick(self.layer, firsts))),
            self.ends_turn.eq(running & next_is_last),
        ]
        with m.If(self.ends_layer):
            m.d.sync += [
                running.eq(0),
                self.layer.eq(self.layer.rotate_left(1)),
                self.turn.eq(0),
                self.row.eq(pick(self.layer, [*schedule.first_rows[1:], 0])),
            ]
        with m.Else():
            with m.If((self.ready & self.layer).any()):
                m.d.sync += running.eq(1)
            with m.If(self.ends_turn):
                m.d.sync += self.turn.eq(self.turn + 1)
            with m.If(~self.load):
                m.d.sync += self.row.eq(self.row + 1)
        return m
