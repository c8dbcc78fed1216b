"""The bytes that travel between a host and a board. Both ends are built from this file.

A request is a command byte and a body; its reply is a body, a status byte and a checksum. The
design fixes every length. The checksum is the CRC-32 of all that the board has taken and given
since the last restart, so one good reply vouches for every fault and sample before it.
"""

import hashlib
from collections.abc import Sequence
from enum import IntEnum

import numpy as np

from ..design.design import Design, SlotWrite
from ..design.streams import Outputs, Stream

BAUD = 1_000_000  # divides every board's clock, and that of its USB bridge
MOST_BAUD = 3_000_000  # the boards' USB bridges go no faster
LATE = 0.5  # seconds that a host allows a reply, beyond its time on the wire
QUEUE_BYTES = 1023  # how far the host may send ahead of the request that the board is serving

RESTART = 0x7E  # resets the link and the datapath in any state, and so never stands for data
ESCAPE, ESCAPE_FLIP = 0x7D, 0x20

NONCE_BYTES, IDENTITY_BYTES, CHECKSUM_BYTES = 4, 8, 4
TRAILER_BYTES = 1 + CHECKSUM_BYTES  # the status has `error` in bit 0, and `m_axis_tuser` above it


class Command(IntEnum):
    IDENTIFY = ord("I")  # a nonce, which tells this reply from stale ones -> the identity
    SAMPLE = ord("S")  # the bytes of the input stream -> those of the output stream
    FAULT = ord("F")  # a write to the fault port -> nothing
    WRITE = ord("W")  # an address and a word for the weight port -> its response, 0 if taken


def identity(verilog: str) -> bytes:
    """What a board answers if it was built around this Verilog, with this version of the link."""
    return hashlib.sha256(b"fthw link 1\n" + verilog.encode()).digest()[:IDENTITY_BYTES]


def escape(request: bytes) -> bytes:
    """A request as it goes on the wire. Replies go as they are."""
    for special in (ESCAPE, RESTART):
        request = request.replace(bytes([special]), bytes([ESCAPE, special ^ ESCAPE_FLIP]))
    return request


def body_bytes(stream: Stream) -> int:
    return stream.values * stream.value_bytes


def fault_field_bytes(design: Design) -> SlotWrite:
    """How many bytes each field of a fault request takes."""
    bits = (8, sum(design.address_bits), design.mask_bits, design.mask_bits)
    return SlotWrite(*(-(-width // 8) for width in bits))


def fault_body(design: Design, write: SlotWrite) -> bytes:
    fields = zip(write, fault_field_bytes(design), strict=True)
    return b"".join(value.to_bytes(size, "little") for value, size in fields)


def address_bytes(design: Design) -> int:
    return -(-design.port_address_bits // 8)


def write_body(design: Design, address: int, data: int) -> bytes:
    return address.to_bytes(address_bytes(design), "little") + data.to_bytes(4, "little")


def outputs_of(design: Design, replies: Sequence[bytes]) -> Outputs:
    """From the body and the status byte of each sample's reply."""
    status = np.array([reply[-1] for reply in replies], np.int64)
    codes = design.output_stream.from_bytes(b"".join(reply[:-1] for reply in replies))
    return Outputs(codes, status >> 1, bool((status & 1).any()))


def sample_seconds(design: Design, clock_hz: float, baud: int) -> float:
    """The least time per sample over the link, where requests overlap the replies before them."""
    request, reply = 1 + body_bytes(design.input_stream), body_bytes(design.output_stream)
    byte = 10 / baud
    return max(request * byte, design.latency / clock_hz + (reply + TRAILER_BYTES) * byte)
