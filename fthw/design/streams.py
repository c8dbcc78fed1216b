"""How a vector of codes travels on an AXI4-Stream, and how every bench drives the streams."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntFlag
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..core.arrays import Codes
from ..core.formats import Word

RESET_CYCLES = 1
ERROR_CYCLES = 2  # from a fault being seen until `error` is high
# Per cycle, whether the source and the sink pause: without pauses, no handshake would be tried.
# The period is prime, so that it does not fall in step with a design.
PAUSES = np.array([[cycle**3 % 61 % 5 == side for side in (1, 2)] for cycle in range(61)])


class Status(IntFlag):
    """The bits of `m_axis_tuser`."""

    UNTRUSTED = 1
    CORRECTED = 2


class Outputs(NamedTuple):
    """What a run gives. With no protection, no flag is ever raised."""

    codes: Codes  # as [samples, outputs]
    status: Codes  # per sample, `m_axis_tuser` on its last beat
    error: bool  # the output `error` after the last sample

    @property
    def untrusted(self) -> NDArray[np.bool_]:
        return self.status & Status.UNTRUSTED != 0

    @property
    def corrected(self) -> NDArray[np.bool_]:
        return self.status & Status.CORRECTED != 0


@dataclass(frozen=True)
class Stream:
    """Each value is extended to whole bytes; the first of a beat is in the lowest ones."""

    word: Word
    values: int
    per_beat: int

    @property
    def value_bytes(self) -> int:
        return -(-self.word.bits // 8)

    @property
    def data_bits(self) -> int:
        """The width of `tdata`."""
        return 8 * self.value_bytes * self.per_beat

    @property
    def beats(self) -> int:
        return self.values // self.per_beat

    def to_bytes(self, codes: Codes) -> bytes:
        """Codes as [samples, values] to their beats, one after another and little-endian."""
        octets = np.ascontiguousarray(codes, "<i8").reshape(-1, 1).view(np.uint8)
        return octets[:, : self.value_bytes].tobytes()

    def from_bytes(self, data: bytes) -> Codes:
        """The reverse. Padding is read too, so that wrong padding gives a wrong code."""
        octets = np.frombuffer(data, np.uint8).reshape(-1, self.values, self.value_bytes)
        codes = octets.astype(np.int64) @ (1 << 8 * np.arange(self.value_bytes))
        sign = self.word.signed << (8 * self.value_bytes - 1)
        return (codes ^ sign) - sign

    def pack(self, codes: Codes) -> list[list[int]]:
        """The `tdata` of each beat of each sample."""
        size = self.data_bits // 8
        return [
            [int.from_bytes(data[at : at + size], "little") for at in range(0, len(data), size)]
            for data in map(self.to_bytes, codes)
        ]

    def unpack(self, samples: Sequence[Sequence[int]]) -> Codes:
        size = self.data_bits // 8
        beats = (beat.to_bytes(size, "little") for sample in samples for beat in sample)
        return self.from_bytes(b"".join(beats))
