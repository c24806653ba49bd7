"""The terms that a model stores, and their inverse document frequencies (IDF)."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from mlpcli.encoders.text.terms import Terms, sort_unique
from mlpcli.nn import Array

_MIN_FREQUENCY = 3  # a rarer term, such as a name or an address, is not stored
_IDF_SCALE = 12  # fits the IDF of a billion rows in a byte
_NGRAM_WEIGHT = 0.5
_MAX_NONZEROS_WITH_NGRAMS = 8_000_000  # n-grams double the time, and with so much text most words are stored


class TermMatrix(NamedTuple):
    """A binary matrix [rows, stored terms + 1], whose last column stands for all the terms that are not stored."""

    indices: Array
    """The columns of each row, one row after another"""
    counts: Array
    """[rows]"""
    norms: Array
    """[rows]: the Euclidean norm of the row's IDFs"""


class Vocabulary(Struct, frozen=True, dict=True):
    hashes: bytes
    """Little-endian uint32 [terms], ascending"""
    idfs: bytes
    """uint8 [terms]"""
    unknown_idfs: tuple[int, int]
    """Of a word or pair, and of an n-gram, that is not stored"""

    def __post_init__(self) -> None:
        if len(self.hashes) != 4 * len(self.idfs):
            raise ValueError("`hashes` and `idfs` differ in length")

    def __len__(self) -> int:
        return len(self.idfs)

    @cached_property
    def idf_array(self) -> Array:
        """[terms + 1], with 0 for the unknown terms."""
        return np.frombuffer(self.idfs + bytes(1), np.uint8)

    @cached_property
    def _hash_array(self) -> Array:
        return np.frombuffer(self.hashes + bytes(4), "<u4")

    def create_matrix(self, terms: Terms) -> TermMatrix:
        """Look up `terms`. The norms are sums of integers, so they do not depend on the other rows."""
        indices = self._hash_array[:-1].searchsorted(terms.hashes)
        indices[self._hash_array[indices] != terms.hashes] = len(self)
        idfs = np.where(indices == len(self), np.take(self.unknown_idfs, terms.hashes & 1), self.idf_array[indices])
        return TermMatrix(indices.astype(np.int32), terms.counts, np.sqrt(np.add.reduceat(idfs * idfs, terms.starts)))


def fit_vocabulary(terms: Terms, rows: Array, groups: Array | None, max_size: int) -> Vocabulary:
    """Return at most `max_size` terms: the most frequent among `rows`, where each of `groups` [rows] counts once."""
    is_fitted = np.zeros(len(terms.counts), bool)
    is_fitted[rows] = True
    hashes = terms.hashes[is_fitted.repeat(terms.counts)]
    distinct, row_counts = np.unique(hashes, return_counts=True)
    frequencies, is_common = row_counts, row_counts >= _MIN_FREQUENCY
    if groups is not None:
        keys = hashes.astype(np.uint64) << 32
        keys |= groups[is_fitted].astype(np.uint32).repeat(terms.counts[is_fitted])
        frequencies = np.unique(sort_unique(keys) >> 32, return_counts=True)[1]
        is_common &= frequencies >= min(_MIN_FREQUENCY, len(np.unique(groups[rows])))
    ngram_weight = _NGRAM_WEIGHT if len(hashes) <= _MAX_NONZEROS_WITH_NGRAMS else 0.0
    kept = np.flatnonzero(is_common if ngram_weight else is_common & (distinct & 1 == 0))
    kept = np.sort(kept[np.argsort(-frequencies[kept], kind="stable")[:max_size]])

    def compute_idfs(counts: Array | int, is_ngram: Array) -> Array:
        idfs = (1 + np.log((len(rows) + _MIN_FREQUENCY) / (counts + 1))) * np.where(is_ngram, ngram_weight, 1)
        return (_IDF_SCALE * idfs).round().astype(np.uint8)

    return Vocabulary(
        distinct[kept].astype("<u4").tobytes(),
        compute_idfs(row_counts[kept], distinct[kept] & 1).tobytes(),
        tuple(compute_idfs(_MIN_FREQUENCY, np.arange(2)).tolist()),
    )
