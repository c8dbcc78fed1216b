"""The memories of weights and biases."""

import numpy as np
from amaranth import Module, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ...design.design import Design
from ...design.sites import BankKey, Role
from ..logic import rom
from .steering import Steering, steering_signature


class Parameters(wiring.Component):
    """One layer's weights or biases, with a word for each lane in a row, lane 0 lowest.
    Row `turn * inputs + index` has the weights of a step, and row `turn` the biases of a turn.

    Weights are ready in cycle 1, and biases in cycle `summed - 3`.
    """

    steering: Steering
    words: Signal

    def __init__(self, design: Design, key: BankKey) -> None:
        self._design, self._key = design, key
        self.module_name = self.name_of(key)
        bits = design.lanes_of(key).count * design.parameters(key)[1].word.bits
        super().__init__({"steering": In(steering_signature(design.schedule)), "words": Out(bits)})

    @staticmethod
    def name_of(key: BankKey) -> str:
        return (
            f"{'check_' * key.check}{'weights' if key.role is Role.WEIGHT else 'biases'}{key.layer}"
        )

    def word(self, lane: int) -> Value:
        bits = self._design.parameters(self._key)[1].word.bits
        return self.words[lane * bits :][:bits]

    def elaborate(self, platform: object) -> Module:
        m, (codes, stored) = Module(), self._design.parameters(self._key)
        lanes, bits = self._design.lanes_of(self._key).count, stored.word.bits
        words = stored.encode(codes.reshape(len(codes), -1)) & stored.word.mask
        words = words.repeat(self._design.repeats(self._key), axis=0)
        words = np.pad(words, ((0, -len(words) % lanes), (0, 0)))
        by_row = words.reshape(-1, lanes, words.shape[1]).transpose(0, 2, 1).reshape(-1, lanes)
        rows = (
            (by_row.astype(object) << np.arange(lanes).astype(object) * bits).sum(axis=1).tolist()
        )
        if self._key.role is Role.WEIGHT:
            row = rom(m, "rows", rows, lanes * bits, self.steering.row, "sync")
        else:
            row = rom(m, "rows", rows, lanes * bits, self.steering.turn[-1], "comb")
        m.d.comb += self.words.eq(row)
        return m
