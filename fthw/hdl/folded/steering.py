"""What the control tells the other blocks. Each reads the part that it needs."""

from typing import Protocol

from amaranth import Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import Out

from ...design.schedule import Schedule


class Steering(Protocol):
    """`layer`, `turn` and `adding` are by cycle: `layer[2]` is the layer of the step in cycle 2.

    Buffer 0 holds the inputs, and buffer l + 1 the outputs of layer l.
    """

    index: Signal  # of the input that the step in cycle 0 takes
    row: Signal  # of that step's weights
    layer: list[Signal]  # one-hot
    turn: list[Signal]
    adding: list[Signal]  # the step takes an input; otherwise it loads the biases
    capture: Signal  # the accumulators hold a turn's sums
    working: Signal  # per lane, whether it has a neuron in that turn
    last_turn: Signal  # that turn ends the sample
    place: Signal  # these three as the `Scanner` gives them
    summing: Signal
    locating: Signal
    repeat: Signal  # one of an output's three sums leaves the drain
    third: Signal  # and it is the last of them
    neuron: list[Signal]  # per layer, the one whose sum enters the activator
    write: list[Signal]  # per buffer, like the next
    write_index: list[Signal]
    send_index: Signal  # of the output to fetch
    advance: Signal  # the output's two stages move on
    present: Signal  # a fetched output moves to the port
    live: Signal  # a loadable design may start on a sample
    open: Signal  # it may not, and has finished with its weights


def steering_signature(schedule: Schedule) -> wiring.Signature:
    layers, sizes = schedule.network.layers, schedule.network.sizes

    def counter(count: int) -> wiring.Member:
        return Out(range(max(count, 2)))

    return wiring.Signature(
        {
            "index": counter(max(sizes[:-1])),
            "row": Out(schedule.row_bits),
            "layer": Out(len(layers)).array(schedule.summed + 1),
            "turn": counter(max(map(schedule.turns, layers))).array(schedule.summed - 2),
            "adding": Out(1).array(schedule.summed),
            "capture": Out(1),
            "working": Out(schedule.lanes),
            "last_turn": Out(1),
            "place": Out(schedule.lanes + schedule.checks),
            **dict.fromkeys(("summing", "locating", "repeat", "third"), Out(1)),
            "neuron": counter(max(sizes[1:])).array(len(layers)),
            "write": Out(1).array(len(sizes)),
            "write_index": counter(max(sizes)).array(len(sizes)),
            "send_index": counter(sizes[-1]),
            "advance": Out(1),
            **dict.fromkeys(("present", "live", "open"), Out(1)),
        }
    )
