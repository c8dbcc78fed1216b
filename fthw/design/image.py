"""A loadable design's address map, and the image that carries weights to it.

The port has 32-bit words. Each memory is cut into columns of 32 bits, which are numbered from 1,
and a word's address is `column * stride + 4 * row`. Column 0 has the registers:

    CONTROL   write STOP or GO; read RUNNING, or OPEN once stopped with no sample under way
    IDENTITY  read only

Words can be read at any time, and written only while OPEN. GO is refused until every word has been
written since STOP. A refused access gets SLVERR.

An image is little-endian words: MAGIC, the identity, each column's rows in order, and a CRC-32 of
those. The quantized model follows, with a CRC-32 of all before it. Firmware may leave that part
out: either way the CRC-32 of the whole is `SOUND_CRC`.
"""

import hashlib
import json
import zlib
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..core.errors import InputError
from ..core.files import PathLike
from ..core.modelfile import model_from_bytes
from ..core.quantized import QuantizedLayer, QuantizedNetwork
from ..core.saving import checksum, flatten, model_bytes
from .design import Design
from .memories import StoredRows, memories_of
from .protection import Block

CONTROL, IDENTITY = 0, 4
STOP, GO = 0xA, 0x5  # no one faulty bit turns one into the other
RUNNING, OPEN = 1, 2
MAGIC = int.from_bytes(b"fthw", "little")
SOUND_CRC = 0x2144DF1C  # of any bytes that end in their own CRC-32


class Column(NamedTuple):
    memory: StoredRows
    copy: int
    low: int  # the first of a row's bits that it holds

    @property
    def words(self) -> list[int]:
        return [row >> self.low & 0xFFFFFFFF for row in self.memory.rows]


@dataclass(frozen=True)
class AddressMap:
    design: Design

    @cached_property
    def columns(self) -> list[Column]:
        """From column 1 on."""
        design = self.design
        return [
            Column(memory, copy, low)
            for group in design.lane_groups
            for memory in memories_of(design, group.check)
            for copy in range(design.protection.copies(Block.MEMORIES))
            for low in range(0, memory.bits, 32)
        ]

    @property
    def stride(self) -> int:
        return 4 << self.design.schedule.row_bits

    @cached_property
    def identity(self) -> int:
        """Of the hardware as it was exported, whatever has been loaded since."""
        built = self.design.as_built
        content = json.dumps(built.options, sort_keys=True).encode() + model_bytes(built.network)
        return int.from_bytes(hashlib.sha256(content).digest()[:4], "little")

    @cached_property
    def words(self) -> dict[int, int]:
        """By address, in the image's order."""
        return {
            number * self.stride + 4 * row: word
            for number, column in enumerate(self.columns, 1)
            for row, word in enumerate(column.words)
        }

    def writes(self) -> list[tuple[int, int]]:
        """The addresses and data that load an idle design."""
        return [(CONTROL, STOP), *self.words.items(), (CONTROL, GO)]

    def image(self) -> bytes:
        words = np.array([MAGIC, self.identity, *self.words.values()], "<u4").tobytes()
        return _with_crc(_with_crc(words) + model_bytes(self.design.network))


def _with_crc(content: bytes) -> bytes:
    return content + zlib.crc32(content).to_bytes(4, "little")


def require_loadable(design: Design) -> None:
    if not design.loadable:
        raise InputError("this design's weights are fixed; export it with --loadable")


def loaded_with(design: Design, network: QuantizedNetwork) -> Design:
    """The same hardware after a load. Only weights and biases may differ."""
    require_loadable(design)
    built = design.as_built.network
    if network.sizes != built.sizes:
        raise InputError(f"the hardware has the sizes {built.sizes}, not {network.sizes}")
    layers = []
    for at, (new, old) in enumerate(zip(network.layers, built.layers, strict=True)):
        layers.append(new := replace(new, bias_bits=old.bias_bits))
        if new.bias_word != old.bias_word:
            raise InputError(f"L{at}.bias needs {new.bias_word}; the hardware has {old.bias_word}")
        if _wired(new) != _wired(old):
            raise InputError(f"layer {at} needs other words, shifts or tables than the hardware's")
    return replace(design, network=replace(network, layers=layers), preloaded=built)


def _wired(layer: QuantizedLayer) -> str:
    tensors = {}
    parts = layer.input_word, layer.weight_word, layer.radial, layer.finish
    return checksum(flatten(parts, "", tensors), tensors)


def load_image(design: Design, path: PathLike) -> Design:
    """The design after a load of this file."""
    require_loadable(design)
    if not Path(path).is_file():
        raise InputError(f"there is no file {path}")
    content, own = Path(path).read_bytes(), AddressMap(design)
    if content[:4] != MAGIC.to_bytes(4, "little"):
        raise InputError(f"{path} is not an image from `fthw pack`")
    if zlib.crc32(content) != SOUND_CRC:
        raise InputError(f"{path} is truncated or damaged: its checksum does not match")
    if content[4:8] != own.identity.to_bytes(4, "little"):
        raise InputError(f"{path} was packed for another design; run `fthw pack` for this one")
    end = 4 * (len(own.words) + 3)
    if len(content) == end:
        raise InputError(f"{path} has only the part for firmware; give the whole image")
    network = model_from_bytes(content[end:-4], path)
    loaded = isinstance(network, QuantizedNetwork) and loaded_with(design, network)
    if not loaded or AddressMap(loaded).image()[:end] != content[:end]:
        raise InputError(f"{path} is damaged: its words are not those of its model")
    return loaded
