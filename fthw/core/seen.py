"""What a model remembers of its training rows, so as to know them in any file."""

import hashlib
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from .arrays import Codes, Reals
from .errors import InputError
from .progress import log
from .row_hashes import Hashes, find_rows, hash_rows, typical_sizes

_NEARLY_ALL = 0.9


@dataclass(frozen=True, eq=False)
class Split:
    """Which rows were held out of the data with this fingerprint."""

    fingerprint: str
    held_out: Codes


@dataclass(frozen=True, eq=False)
class RowParts:
    """The numbers of the given rows, by what they are to a model."""

    training: Codes
    held_out: Codes  # in the order in which they were held out
    new: Codes

    @property
    def unseen(self) -> Codes:
        return np.r_[self.held_out, self.new]


@dataclass(frozen=True, eq=False)
class SeenRows:
    """The rows that a model was trained on, and those that were held out for testing it."""

    scale: Reals  # per feature, for hashing
    training: Hashes  # sorted, each once
    held_out: Hashes  # in the order in which they were held out
    exact: Split | None = None  # tells even equal rows apart, but only in the very same data
    truth_table_rows: int | None = None  # the data's size, if equal rows went to both sides

    @classmethod
    def starting(cls, x: Reals, known: "Self | Split | None") -> Self:
        """`known`, or else a memory with no rows yet, for data like `x`."""
        if known is None or isinstance(known, Split):
            return cls(typical_sizes(x), np.zeros(0, np.uint64), np.zeros(0, np.uint64), known)
        return known

    def holding_out(self, x: Reals, rows: Codes) -> Self:
        held_out = np.r_[hash_rows(x[rows], self.scale), self.held_out]
        return replace(self, held_out=held_out, exact=Split(fingerprint(x), rows))

    def trained_on(self, x: Reals) -> Self:
        return replace(self, training=np.union1d(self.training, hash_rows(x, self.scale)))

    def recognise(self, x: Reals) -> RowParts:
        """Sort rows by their content alone. One that fits both sides counts as a training row."""
        known = np.union1d(self.training, self.held_out)
        found = find_rows(x, self.scale, known)
        trained = np.isin(known, self.training)[found] & (found >= 0)
        place, spare = self._places(known, found)
        if size := self.truth_table_rows:
            rows, distinct = (found >= 0).sum(), len(np.unique(found[found >= 0]))
            if min(rows / size, size / max(rows, 1), distinct / len(known)) >= _NEARLY_ALL:
                trained &= spare  # the table itself: each row is held out as often as before
            else:  # other data, which cannot help repeating the table's usual rows
                trained, place = trained & (place < 0), np.where(trained, -1, place)
        held_out = np.flatnonzero(~trained & (place >= 0))
        held_out = held_out[np.argsort(place[held_out], kind="stable")]
        return RowParts(np.flatnonzero(trained), held_out, np.flatnonzero(~trained & (place < 0)))

    def _places(self, known: Hashes, found: Codes) -> tuple[Codes, np.ndarray]:
        """Each row's place in `held_out` or -1, and whether it is a copy beyond those held out."""
        held = np.searchsorted(known, self.held_out)
        order = np.argsort(held, kind="stable")
        first, end = (np.searchsorted(held[order], found, side) for side in ("left", "right"))
        # Equal rows take their turns at random, since a file may be sorted by its labels.
        turns = np.lexsort((np.random.default_rng(0).random(len(found)), found))
        at = first.copy()
        at[turns] += np.arange(len(found)) - np.searchsorted(found[turns], found[turns])
        return np.append(order, -1)[np.where(first < end, np.minimum(at, end - 1), -1)], at >= end


def fingerprint(x: Reals) -> str:
    """Identifies the rows, in order and to the last bit, whatever file they came from."""
    return hashlib.sha256(np.ascontiguousarray(x + 0.0).data).hexdigest()


def find_parts(known: SeenRows | Split | None, x: Reals) -> RowParts:
    """Sort the rows of `x` by what a model's `schema.split` knows of them."""
    rows, none = np.arange(len(x)), np.zeros(0, np.int64)
    seen, exact = (known, known.exact) if isinstance(known, SeenRows) else (None, known)
    if exact is None or exact.fingerprint != fingerprint(x):
        return seen.recognise(x) if seen else RowParts(none, none, rows)
    held_out = exact.held_out
    if seen and not len(seen.held_out):
        # A model of format 1 was fine-tuned, perhaps on held-out rows that it could not know.
        held_out = np.delete(held_out, seen.recognise(x[held_out]).training)
    return RowParts(np.setdiff1d(rows, held_out), held_out, none)


def trainable(known: SeenRows | Split | None, x: Reals) -> Codes:
    """The rows of `x` that more training may use: all but the held-out ones."""
    held_out = find_parts(known, x).held_out
    if len(held_out) == len(x):
        raise InputError("all these rows were held out to test the model; tune it on others")
    if len(held_out):
        log.warning("%d held-out rows are left out of fine-tuning", len(held_out))
    return np.setdiff1d(np.arange(len(x)), held_out)
