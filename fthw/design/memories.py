"""How the folded datapath's weights and biases lie in memory."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .design import Design
from .protection import Block
from .sites import BankKey, Role


@dataclass(frozen=True, eq=False)
class StoredRows:
    """A memory with a word for each lane in a row, lane 0 lowest. Within a layer, row
    `turn * inputs + index` has the weights of a step, and row `turn` the biases of a turn.

    It holds one layer, or in a loadable design every layer, one after another.
    """

    design: Design
    keys: tuple[BankKey, ...]

    @property
    def of_weights(self) -> bool:
        return self.keys[0].role is Role.WEIGHT

    @property
    def name(self) -> str:
        key, kind = self.keys[0], "weights" if self.of_weights else "biases"
        return f"{'check_' * key.check}{kind}{'' if self.design.loadable else key.layer}"

    @cached_property
    def word_bits(self) -> int:
        return max(self.design.parameters(key)[1].word.bits for key in self.keys)

    @property
    def bits(self) -> int:
        return self.design.lanes_of(self.keys[0]).count * self.word_bits

    @cached_property
    def by_layer(self) -> dict[int, list[int]]:
        return {key.layer or 0: self._rows(key) for key in self.keys}

    @cached_property
    def rows(self) -> list[int]:
        return [row for rows in self.by_layer.values() for row in rows]

    def _rows(self, key: BankKey) -> list[int]:
        (codes, stored), lanes = self.design.parameters(key), self.design.lanes_of(key).count
        words = stored.encode(codes.reshape(len(codes), -1)) & stored.word.mask
        words = words.repeat(self.design.repeats(key), axis=0)
        words = np.pad(words, ((0, -len(words) % lanes), (0, 0)))
        by_row = words.reshape(-1, lanes, words.shape[1]).transpose(0, 2, 1).reshape(-1, lanes)
        places = np.arange(lanes).astype(object) * self.word_bits
        return (by_row.astype(object) << places).sum(axis=1).tolist()


def memories_of(design: Design, check: bool) -> list[StoredRows]:
    """The memories of the lanes, or of the check lanes. Copies are not listed."""
    keys = [
        key
        for key in design.sites.by_key
        if key.role.block is Block.MEMORIES and not key.copy and key.check == check
    ]
    if not design.loadable:
        return [StoredRows(design, (key,)) for key in keys]
    groups = (tuple(key for key in keys if key.role is role) for role in (Role.WEIGHT, Role.BIAS))
    return [StoredRows(design, group) for group in groups if group]
