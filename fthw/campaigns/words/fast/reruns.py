"""The emulator, made quick for running the same samples on many faulty parts."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from ....core.arrays import Codes, reuse_freed_memory
from ....design.checksums import CheckLayer
from ....design.design import Design
from ....design.emulator import Emulation, majority
from ....design.faults import FaultList, Mask
from ....design.hamming import StoredWord
from ....design.protection import Block
from ....design.sites import Bank, BankKey
from ....design.streams import Status

_VALUES_PER_BATCH = 1 << 19  # of a layer: enough to hide Python's own time, and still in cache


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
    narrow = np.min_scalar_type(min(bank.word.min, -bank.word.max - 1))  # a bank may be large
    keep, toggle = np.full(shape, -1, narrow), np.zeros(shape, narrow)
    np.bitwise_and.at(keep.ravel(), places, each.keep.astype(narrow))
    np.bitwise_xor.at(toggle.ravel(), places, each.toggle.astype(narrow))
    return Mask(keep, toggle)


class Reruns:
    """Keeps what seldom changes and is most of the work: first sums, and words with check bits."""

    def __init__(self, design: Design, codes: Codes, window: int | None = None) -> None:
        """Each part runs on `window` samples in a row, going round at the end; by default all."""
        from .lanes import lane_integer  # numba is slow to load, and `Parts` does not need it
        from .packing import pack_network
        from .simd import padded

        reuse_freed_memory()
        self.design, self.samples = design, window or len(codes)
        self.integer = lane_integer(design.lane_groups[-1].acc_word)
        self.net = pack_network(design.network, np.float64)
        size = padded(self.samples)
        rows = np.arange(size + len(codes) - 1 if window else size) % len(codes)
        self.codes, self.sums = (
            sliding_window_view(each.astype(self.integer)[rows].T.copy(), size, 1).swapaxes(0, 1)
            for each in (codes, design.network.layers[0].accumulate(codes))
        )
        self.coded: dict[BankKey, tuple[Codes, StoredWord, Codes]] = {}
        for key in (key for key in design.sites.by_key if key.role.block is Block.MEMORIES):
            values, word = design.parameters(key)
            if word.protected:
                self.coded[key] = values, word, word.encode(values)

    @property
    def batch(self) -> int:
        """How many parts to run at once."""
        layers = self.design.network.layers
        widest = max(layer.neurons * max(self.samples, layer.inputs) for layer in layers)
        return max(_VALUES_PER_BATCH // widest, 1)

    def outputs(self, parts: Parts, firsts: Codes | None = None) -> Codes:
        """Output codes as [parts, samples, outputs]. Windows start at the samples `firsts`."""
        outputs = _Rerun(self, parts, firsts).outputs[:, : self.samples].astype(np.int64)
        return np.broadcast_to(outputs, (parts.size, *outputs.shape[1:]))


class _Rerun(Emulation):
    """Arrays have a first axis for the parts, of length 1 until they differ.

    Values lie in memory with the samples last, as the kernels need them.
    """

    def __init__(self, kept: Reruns, parts: Parts, firsts: Codes | None) -> None:
        self._kept, self._parts, self._firsts = kept, parts, slice(1) if firsts is None else firsts
        self._codes = kept.codes[self._firsts].mT
        super().__init__(kept.design, self._codes, {})

    def read(self, words: Codes, key: BankKey) -> Codes:
        mask = self._parts.masks.get(key)
        if mask is None:
            return words
        if key.role.block is Block.MEMORIES:
            return mask(words.astype(mask.toggle.dtype))
        return Mask(*(each.astype(words.dtype)[..., None] for each in mask))(words.mT).mT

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
            values[hit] = word.decode(read[hit].astype(np.int64))
        return values

    def finish(self, at: int, sums: Codes) -> Codes:
        from .layer_kernels import finish_rows

        codes = np.empty_like(sums := self._packed(sums.mT))
        finish_rows(self._kept.net, at, sums, codes)
        return codes.mT

    def lane_sums(
        self, key: BankKey, x: Codes, weights: Codes, bias: Codes, product: BankKey, acc: BankKey
    ) -> Codes:
        from .layer_kernels import step_rows, sum_rows

        layer, lanes = self.design.layer_of(key), self.design.lanes_of(key)
        weights, bias = weights.reshape(-1, *layer.weights.shape), bias.reshape(-1, layer.neurons)
        masks = self._lane_masks(product, acc, self.design.rows_of(key) % lanes.count)
        faulty = (masks != [*Mask(), *Mask()]).any(axis=2)
        shape = max(map(len, (x, weights, bias, masks))), layer.neurons
        sums = np.empty((*shape, x.shape[1]), self._kept.integer)
        stale = np.ones(shape, np.bool_)
        if x is self._codes and not key.check:
            sums[:] = self._kept.sums[self._firsts]
            moved = bias != (0 if layer.bias is None else layer.bias)
            stale &= (weights != layer.weights.astype(weights.dtype)).any(axis=2) | faulty | moved
        # Only a lane's fault, or a check lane, makes a sum wrap around.
        stepped = stale & (faulty | layer.radial | key.check)
        arrays = [*map(self._packed, (x.mT, weights, bias))]
        if (plain := stale & ~stepped).any():
            sum_rows(*arrays, *_listed(plain), sums)
        if stepped.any():
            masks = self._packed(np.broadcast_to(masks, (*shape, 4)))
            squares = self._packed(layer.squares if isinstance(layer, CheckLayer) else 0 * bias[0])
            radial, spare = layer.radial and not key.check, 8 * sums.itemsize - lanes.acc_word.bits
            step_rows(*arrays, *_listed(stepped), sums, masks, squares, radial, spare)
        return sums.mT

    def _lane_masks(self, product: BankKey, acc: BankKey, lanes: Codes) -> Codes:
        """As [parts, rows, 4], the masks on the product and accumulator of each row's lane."""
        given = [self._parts.masks.get(key) for key in (product, acc)]
        masks = np.empty((self._parts.size if any(given) else 1, len(lanes), 2, 2), np.int64)
        masks[:] = Mask()
        for at, mask in enumerate(given):
            if mask:
                present = lanes < mask.keep.shape[1]  # not every lane has every copy
                masks[:, present, at] = np.dstack(mask)[:, lanes[present]]
        return masks.reshape(len(masks), -1, 4)

    def _packed(self, values: Codes) -> Codes:
        return np.require(values, self._kept.integer, ["C", "W"])


def _listed(chosen: NDArray[np.bool_]) -> tuple[Codes, Codes]:
    """For flags as [parts, rows], the rows part after part, and where each part's start and end."""
    return chosen.nonzero()[1].copy(), np.append(0, chosen.sum(axis=1).cumsum())
