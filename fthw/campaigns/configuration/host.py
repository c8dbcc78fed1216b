"""The host at the other end of the serial line, which makes a chip look like any other stream.

Each beat that the bench sends is one bit's time on the line, and each that it takes is one byte.
"""

import zlib
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ...hdl import frames
from ...logicsim.builder import Builder, constant
from ...logicsim.netlist import ONE, ZERO
from ...logicsim.simulator import Traffic

_POWER_UP_CYCLES = 512  # a build by fthw 0.1 holds itself in reset for 15 microseconds
_FRAME_BITS = 10
_CYCLES_PER_REQUEST_BYTE = 8  # at most, for the link to take a byte from its queue


def add_sender(gates: Builder) -> int:
    """The line to the chip."""
    gates.start_cell()
    [level, *_], [valid] = gates.input("s_axis_tdata", 8), gates.input("s_axis_tvalid")
    gates.input("s_axis_tlast")
    gates.input("m_axis_tready")
    gates.outputs["s_axis_tready"] = [ONE]
    gates.start_cell()
    line = gates.flip_flop(high=True)
    return gates.connect(line, gates.mux(valid, line, level))


def add_receiver(gates: Builder, line: int, cycles: int) -> None:
    """It looks at the middle of each bit. The start bit, shifted to the end, says when to stop."""
    gates.start_cell()
    timer, busy = [gates.flip_flop() for _ in range(cycles.bit_length())], gates.flip_flop()
    bits = [gates.flip_flop(high=True) for _ in range(_FRAME_BITS - 1)]
    tick = gates.both(busy, gates.equals(timer, 0))
    counted = gates.add(timer, constant(-1, len(timer)))[:-1]
    running = gates.choose(tick, counted, constant(cycles - 1, len(timer)))
    gates.hold(timer, gates.choose(busy, constant(cycles // 2 - 1, len(timer)), running), ONE)
    shifted = gates.choose(tick, bits, [*bits[1:], line])
    gates.hold(bits, gates.choose(busy, [ONE] * len(bits), shifted), ONE)
    done = gates.mux(bits[0], tick, ZERO)
    gates.connect(busy, gates.invert(gates.mux(busy, line, done)))
    gates.outputs |= {"m_axis_tvalid": [done], "m_axis_tdata": bits[1:]}


def traffic(requests: Sequence[bytes], body_bytes: int, latency: int, cycles: int) -> Traffic:
    """A restart, then the requests, as fast as the chip can answer them."""
    wire = [frames.escape(request) for request in requests]
    wire[0] = bytes([frames.RESTART]) + wire[0]
    longest, reply = max(map(len, wire)), body_bytes + frames.TRAILER_BYTES
    serving = -(-(latency + _CYCLES_PER_REQUEST_BYTE * longest) // cycles) + _FRAME_BITS * reply
    levels = np.ones((len(wire), max(_FRAME_BITS * longest, serving), 1), np.uint8)
    for sample, content in zip(levels, wire, strict=True):
        data = np.unpackbits(np.frombuffer(content, np.uint8)[:, None], 1, bitorder="little")
        framed = np.pad(data, ((0, 0), (1, 1)), constant_values=(0, 1))
        sample[-framed.size :, 0] = framed.ravel()
    pauses = np.column_stack([np.arange(cycles) > 0, np.zeros(cycles, np.bool_)])
    interval = levels.shape[1] * cycles
    timeout = interval + 2 * serving * cycles
    return Traffic([{}] * _POWER_UP_CYCLES, levels, reply, pauses, timeout, interval)


def intact(requests: Sequence[bytes], replies: NDArray[np.uint8]) -> NDArray[np.bool_]:
    """For replies as [machines, requests, bytes], whether each has the right checksum.

    Each goes on from the one before, right or not, as a host would after restarting the link.
    """
    claimed = np.ascontiguousarray(replies[..., -frames.CHECKSUM_BYTES :]).view("<u4")[..., 0]
    before = np.pad(claimed[:, :-1], ((0, 0), (1, 0)))
    due = [
        [
            zlib.crc32(request + reply.tobytes(), start)
            for reply, start in zip(said, starts, strict=True)
        ]
        for request, said, starts in zip(
            requests,
            replies[..., : -frames.CHECKSUM_BYTES].swapaxes(0, 1),
            before.T.tolist(),
            strict=True,
        )
    ]
    return claimed == np.array(due).T
