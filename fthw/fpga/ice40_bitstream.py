"""The bits of an iCE40 UP5K's bitstream."""

import re
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..core.errors import InputError, ToolError
from .ice40_database import BITS, TILE_ROWS, Place, address_of, database
from .tools import run_tool


class Bitstream(NamedTuple):
    bits: NDArray[np.bool_]  # the configuration memory, by address
    rams: dict[Place, NDArray[np.bool_]]  # as [256, 16], by the lower tile


def unpacked(content: bytes) -> str:
    """IceStorm's text form."""
    with tempfile.TemporaryDirectory(prefix="fthw-") as name:
        Path(name, "in.bin").write_bytes(content)
        try:
            run_tool("icepack", ["-u", "in.bin", "out.asc"], Path(name), "Reading the bitstream")
        except ToolError as error:
            raise InputError(f"the bitstream cannot be read: {error}") from None
        return Path(name, "out.asc").read_text()


def parse(text: str) -> Bitstream:
    if ".device 5k" not in text:
        raise InputError("the bitstream is not for an iCE40 UP5K")
    bits, rams, addresses = np.zeros(BITS, np.bool_), {}, database().addresses
    for x, y, lines in re.findall(r"^\.\w+_tile (\d+) (\d+)\n([01\n]+)", text, re.MULTILINE):
        tile = np.frombuffer(lines.replace("\n", "").encode(), "S1").reshape(TILE_ROWS, -1) == b"1"
        bits[addresses[int(x), int(y), :, : tile.shape[1]]] = tile
    for place in re.findall(r"^\.extra_bit (\d+) (\d+) (\d+)", text, re.MULTILINE):
        bits[address_of(*map(int, place))] = True
    for x, y, lines in re.findall(r"^\.ram_data (\d+) (\d+)\n([0-9a-f\n]+)", text, re.MULTILINE):
        octets = np.frombuffer(b"".join(bytes.fromhex(x)[::-1] for x in lines.split()), np.uint8)
        rams[int(x), int(y)] = np.unpackbits(octets, bitorder="little").reshape(-1, 16) == 1
    return Bitstream(bits, rams)
