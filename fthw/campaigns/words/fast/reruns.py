"""The emulator, made quick for running the same samples on many faulty parts."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ....core.arrays import Codes
from ....core.formats import Word
from ....core.quantized import QuantizedLayer
from ....design.checksums import CheckLayer
from ....design.design import Design
from ....design.emulator import Emulation, majority
from ....design.faults import FaultList, Mask
from ....design.hamming import StoredWord
from ....design.lanes import Layer
from ....design.protection import Block
from ....design.sites import Bank, BankKey
from ....design.streams import Status

_VALUES_PER_BATCH = 1 << 17  # of a layer: enough to hide Python's own time, and still in cache


class Parts(NamedTuple):
    """Faulty parts of one design. By bank, masks of arrays as [parts, *the bank's shape]."""

    size: int
    masks: dict[BankKey, Mask]

    @classmethod
    def of(cls, faults: FaultList, counts: Sequence[int]) -> Self:
        """The first `counts[0]` faults are in the first part, and so on."""
        part, masks = np.arange(len(counts)).repeat(counts), {}
        for bank, places in faults.by_bank():
            word, each = faults.site[places] - bank.first, faults[places].masks(bank.word)
            masks[bank.key] = bank_masks(bank, len(counts), part[places], word, each)
        return cls(len(counts), masks)


def bank_masks(bank: Bank, parts: int, part: Codes, word: NDArray[Any], each: Mask) -> Mask:
    """Merge faults on distinct bits. Each is in a `part`, on a `word` numbered within the bank."""
    shape, places = (parts, *bank.shape), part * bank.size + word
    keep, toggle = np.full(shape, -1), np.zeros(shape, np.int64)
    np.bitwise_and.at(keep.ravel(), places, each.keep)
    np.bitwise_xor.at(toggle.ravel(), places, each.toggle)
    return Mask(keep, toggle)


class Reruns:
    """Keeps what seldom changes and is most of the work: first sums, and words with check bits."""

    def __init__(self, design: Design, codes: Codes) -> None:
        self.design, self.sums = design, design.network.layers[0].accumulate(codes)
        self.codes = codes.astype(np.min_scalar_type(-design.network.input_word.mask - 1))
        self.coded: dict[BankKey, tuple[Codes, StoredWord, Codes]] = {}
        for key in (key for key in design.sites.by_key if key.role.block is Block.MEMORIES):
            values, word = design.parameters(key)
            if word.protected:
                self.coded[key] = values, word, word.encode(values)

    def batch(self, samples: int) -> int:
        """How many parts to run at once, each on this many samples."""
        layers = self.design.network.layers
        widest = max(layer.neurons * max(samples, layer.inputs) for layer in layers)
        return max(_VALUES_PER_BATCH // widest, 1)

    def outputs(self, parts: Parts, rows: Codes | slice = slice(None)) -> Codes:
        """Output codes as [parts, samples, outputs]. `rows` may be [parts, samples]."""
        outputs = _Rerun(self, parts, rows).outputs
        return np.broadcast_to(outputs, (parts.size, *outputs.shape[-2:]))


class _Rerun(Emulation):
    """An array gains a first axis, for the parts, once it differs between them."""

    def __init__(self, kept: Reruns, parts: Parts, rows: Codes | slice) -> None:
        self._kept, self._parts, self._rows, self._codes = kept, parts, rows, kept.codes[rows]
        super().__init__(kept.design, self._codes, {})

    def read(self, words: Codes, key: BankKey) -> Codes:
        mask = self._parts.masks.get(key)
        if mask is None:
            return words
        if mask.toggle.ndim == 2:  # a row of words, the same for every sample
            mask = Mask(mask.keep[:, None], mask.toggle[:, None])
        return mask(words)

    def flag(self, status: Status, samples: Any) -> None:
        """Flags are not followed here."""

    def vote(self, a: Codes, b: Codes, c: Codes) -> Codes:
        return a if a is b else majority(a, b, c)

    def parameters(self, key: BankKey) -> Codes:
        if key not in self._kept.coded:
            return super().parameters(key)
        values, word, stored = self._kept.coded[key]
        read = self.read(stored, key)
        if read is not stored:
            values, hit = np.broadcast_to(values, read.shape).copy(), read != stored
            values[hit] = word.decode(read[hit])
        return values

    def lane_sums(
        self, key: BankKey, x: Codes, weights: Codes, bias: Codes, product: BankKey, acc: BankKey
    ) -> Codes:
        layer, word = self.design.layer_of(key), self.design.lanes_of(key).acc_word
        if isinstance(layer, CheckLayer):
            sums = layer.accumulate(x, weights, bias)
        elif x is self._codes:
            sums = self._first_sums(layer, weights, bias)
        else:
            sums = layer.accumulate(x, None if weights is layer.weights else weights, bias)
        lanes = self._lane_masks(product, acc)
        if lanes:
            sums, x, weights, bias = map(self._per_part, (sums, x, weights, np.atleast_2d(bias)))
            sums = sums.copy()
        for (part, lane), masks in lanes.items():
            mine = self.design.rows_on(lane, key)
            some = layer.rows(mine) if isinstance(layer, CheckLayer) else layer
            sums[part][:, mine] = self.steps(
                some, word, x[part], weights[part, mine], bias[part, 0, mine], *masks
            )
        return sums

    def _per_part(self, values: Codes) -> Codes:
        return np.broadcast_to(values, (self._parts.size, *values.shape[-2:]))

    def _first_sums(self, layer: QuantizedLayer, weights: Codes, bias: Codes) -> Codes:
        """Only the neurons with a faulty weight are worked out again, where they are few."""
        changed = np.zeros(0, np.int64)
        if weights is not layer.weights:
            changed = np.flatnonzero((weights != layer.weights).any(axis=(0, 2)))
        if len(changed) > layer.neurons / 2:
            return layer.accumulate(self._codes, weights, bias)
        sums = self._kept.sums[self._rows] + (bias if layer.bias is None else bias - layer.bias)
        if len(changed):
            sums = self._per_part(sums).copy()
            sums[..., changed] = layer.accumulate(
                self._codes, weights[:, changed], bias[..., changed]
            )
        return sums

    def _lane_masks(self, *keys: BankKey) -> dict[tuple[int, int], list[Mask]]:
        """By part and faulty lane, the masks on its product and on its accumulator."""
        lanes: dict[tuple[int, int], list[Mask]] = {}
        for at, key in enumerate(keys):
            if mask := self._parts.masks.get(key):
                for part, lane in np.argwhere((mask.keep != -1) | (mask.toggle != 0)).tolist():
                    one = Mask(mask.keep[part, lane], mask.toggle[part, lane])
                    lanes.setdefault((part, lane), [Mask(), Mask()])[at] = one
        return lanes

    def steps(
        self,
        layer: Layer,
        word: Word,
        x: Codes,
        weights: Codes,
        bias: Codes,
        on_product: Mask,
        on_acc: Mask,
    ) -> Codes:
        from .lanes import lane_integer, lane_sums  # numba is slow to load; only lanes need it
        from .simd import tiled

        if isinstance(layer, CheckLayer) and layer.radial:
            return super().steps(layer, word, x.astype(np.int64), weights, bias, on_product, on_acc)
        integer = lane_integer(word)
        sums = tiled(np.broadcast_to(on_acc(bias), (len(x), len(bias))), integer)
        masks = np.array([*on_product, *on_acc], integer)
        lane_sums(tiled(x, integer), weights.astype(integer, "C"), layer.radial, masks, sums)
        return word.wrap(np.concatenate(sums.mT, dtype=np.int64)[: len(x)])
