"""A board that holds a bitstream from `fthw build`, reached through its serial port."""

import errno
import math
import os
import secrets
import time
import zlib
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from ..core.errors import CheckError, InputError, ToolError, require_integer
from ..core.files import PathLike
from ..core.progress import log, progress, waiting
from ..design.design import Design
from ..design.image import AddressMap
from ..design.streams import Outputs
from ..fpga.tools import INSTALL
from ..hdl import frames
from ..hdl.frames import Command
from .base import Job, Target

if TYPE_CHECKING:
    from serial import Serial as SerialPort

_ATTEMPTS = 4  # in a row that bring nothing new
_SLOWEST_CLOCK_HZ = 12e6


class _Request(NamedTuple):
    content: bytes
    reply_bytes: int = 0  # in the body
    job: int | None = None  # whose sample it is


class _Broken(Exception):
    """A reply was late or wrong, so nothing after the last good one can be trusted."""


class Serial(Target):
    """Requests stream out ahead of their replies. After a bad reply the link restarts, the faults
    are written again, and the samples go on from the last good one.

    `timeout` is how many seconds late a reply may be.
    """

    name = "serial"
    reads_verilog = True  # the board proves that it was built from the same text

    def __init__(
        self,
        design: Design,
        *,
        verilog: str | None = None,
        port: PathLike | None = None,
        baud: int = frames.BAUD,
        timeout: float = frames.LATE,
    ) -> None:
        super().__init__(design, verilog=verilog)
        if port is None:
            raise InputError("the target serial needs a port, such as --port /dev/ttyUSB1")
        if not self.available():
            raise ToolError(f"pyserial is missing; {INSTALL}")
        if not 0 < timeout < math.inf:
            raise InputError(f"timeout must be above 0 seconds, not {timeout}")
        self._name, self._baud = os.fspath(port), require_integer("baud", baud, 1, frames.MOST_BAUD)
        self._identity = frames.identity(self.text())
        self._checksum = 0

        # A reply may wait for a full queue, its own request with every byte escaped, and itself.
        longest = sum(map(frames.body_bytes, (design.input_stream, design.output_stream)))
        wire = 2 * (frames.QUEUE_BYTES + longest) * 10 / baud
        self._patience = timeout + wire + design.timeout / _SLOWEST_CLOCK_HZ
        self._port = _open(self._name, baud, self._patience)

    @classmethod
    def available(cls) -> bool:
        return find_spec("serial") is not None

    def close(self) -> None:
        self._port.close()

    def _run(
        self, jobs: Sequence[Job], seconds: float | None, waveform: Path | None
    ) -> list[Outputs]:
        for job in jobs:  # too many faults are refused before anything is sent
            self.design.slot_writes(job.masks)
        bodies: list[list[bytes]] = [[] for _ in jobs]
        try:
            self._collect(jobs, bodies, math.inf if seconds is None else seconds)
        except OSError as error:
            raise ToolError(f"lost {self._name}: {error}") from None

        while bodies and len(bodies[-1]) == 0 < len(jobs[len(bodies) - 1].codes):
            bodies.pop()  # time ran out before this job
        outputs = [frames.outputs_of(self.design, each) for each in bodies]
        if any(each.error and not job.masks for each, job in zip(outputs, jobs, strict=False)):
            log.warning("The board raised `error` with no fault injected: it has one of its own.")
        return outputs

    def _collect(self, jobs: Sequence[Job], bodies: list[list[bytes]], seconds: float) -> None:
        """Fill `bodies` with the reply to each sample, however many restarts that takes."""
        self._greet()
        deadline, failures, restarts, good = time.monotonic() + seconds, 0, 0, 0

        def in_time() -> bool:
            return not good or time.monotonic() < deadline

        with progress("Running", total=sum(len(job.codes) for job in jobs), unit="sample") as bar:
            while True:
                try:
                    for job, body in self._exchange(self._requests(jobs, bodies), in_time):
                        bodies[job].append(body)
                        failures, good = 0, good + 1
                        bar.update()
                    break
                except _Broken as error:
                    failures, restarts = failures + 1, restarts + 1
                    if failures == _ATTEMPTS:
                        raise CheckError(
                            f"the board on {self._name} is the right one, but {error} "
                            f"{_ATTEMPTS} times in a row; check the cable, or lower --baud"
                        ) from None
                    self._greet()
        if restarts:
            log.warning("The link restarted %d time(s) after a lost or damaged byte.", restarts)

    def _requests(self, jobs: Sequence[Job], bodies: list[list[bytes]]) -> Iterator[_Request]:
        """What remains to be asked. Each job begins by writing every slot.

        A loadable design is always loaded, since it may hold the weights of an earlier run.
        """
        design = self.design
        for write in AddressMap(design).writes() if design.loadable else ():
            yield _Request(bytes([Command.WRITE]) + frames.write_body(design, *write), 1)
        reply_bytes = frames.body_bytes(design.output_stream)
        for number, job in enumerate(jobs):
            codes = job.codes[len(bodies[number]) :]
            for write in design.slot_writes(job.masks) if len(codes) else ():
                yield _Request(bytes([Command.FAULT]) + frames.fault_body(design, write))
            for sample in codes:
                content = bytes([Command.SAMPLE]) + design.input_stream.to_bytes(sample)
                yield _Request(content, reply_bytes, number)

    def _exchange(
        self, requests: Iterator[_Request], in_time: Callable[[], bool]
    ) -> Iterator[tuple[int, bytes]]:
        """Each sample's job and its reply, up to the status. Keeps the board's queue full."""
        asked: deque[_Request] = deque()
        upcoming, queued = next(requests, None), 0  # bytes behind the request being served
        while True:
            wire = b""
            while upcoming and in_time():
                behind = queued + len(upcoming.content) if asked else 0
                if behind > frames.QUEUE_BYTES:
                    break
                wire += frames.escape(upcoming.content)
                asked.append(upcoming)
                upcoming, queued = next(requests, None), behind
            if not asked:
                return
            self._port.write(wire)

            request = asked.popleft()
            queued -= len(asked[0].content) if asked else 0
            size = request.reply_bytes + frames.TRAILER_BYTES
            reply = self._port.read(size)
            if len(reply) < size:
                raise _Broken("its reply did not come")
            if not self._accept(request.content, reply):
                raise _Broken("its reply failed the checksum")
            if request.content[0] == Command.WRITE and reply[0]:
                raise _Broken("it refused a weight")
            if request.job is not None:
                yield request.job, reply[: -frames.CHECKSUM_BYTES]

    def _accept(self, request: bytes, reply: bytes) -> bool:
        """Whether the reply's checksum is right. If so, the running one moves past it."""
        content, claimed = reply[: -frames.CHECKSUM_BYTES], reply[-frames.CHECKSUM_BYTES :]
        checksum = zlib.crc32(request + content, self._checksum)
        if checksum != int.from_bytes(claimed, "little"):
            return False
        self._checksum = checksum
        return True

    def _greet(self) -> None:
        """Restart the link, skip whatever was still on its way, and check the board's identity."""
        size, heard = frames.IDENTITY_BYTES + frames.TRAILER_BYTES, b""
        with waiting(f"Calling {self._name}"):
            for _ in range(_ATTEMPTS):
                request = bytes([Command.IDENTIFY]) + secrets.token_bytes(frames.NONCE_BYTES)
                self._port.write(bytes([frames.RESTART]) + frames.escape(request))
                self._checksum, deadline = 0, time.monotonic() + self._patience
                while time.monotonic() < deadline:
                    heard = (heard + self._port.read(1))[-size:]
                    if len(heard) == size and self._accept(request, heard):
                        return self._check_identity(heard[: frames.IDENTITY_BYTES])
        what = "does not speak fthw's protocol" if heard else "does not answer"
        raise ToolError(
            f"the device on {self._name} {what} at {self._baud:,} baud; "
            "check the port and --baud, and load the bitstream from `fthw build`"
        )

    def _check_identity(self, identity: bytes) -> None:
        if identity != self._identity:
            raise InputError(
                f"the board on {self._name} holds the design {identity.hex()}, not this one, "
                f"{self._identity.hex()}; load the bitstream that `fthw build` makes from it"
            )


def _open(name: str, baud: int, seconds: float) -> "SerialPort":
    import serial

    try:
        return serial.Serial(name, baud, timeout=seconds, write_timeout=seconds, exclusive=True)
    except ValueError as error:
        cause = str(error)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else "it is not a serial port"
        if error.errno == errno.EWOULDBLOCK:
            cause = "another program is using it"
    raise InputError(f"cannot open {name}: {cause}")
