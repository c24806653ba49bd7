"""Text to hashed terms. Every constant and rule here is part of the model file's format."""

import unicodedata
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from mlpcli.nn import Array

MAX_CHARACTERS = 100_000
"""The rest of a longer cell is ignored"""

_NGRAM_LENGTH = 4
_NGRAM_PREFIX_LENGTH = 128  # n-grams help a short text, and would triple the cost of a long one
_CHUNK_CHARACTERS = 1 << 17
_POWERS = np.full(64, 0x9E3779B97F4A7C15, np.uint64).cumprod()
_PAIR_MULTIPLIER = np.uint64(0xBF58476D1CE4E5B9)
_BOUNDARY = "\n"

_SPACE, _LETTER, _SYMBOL, _UNSPACED_LETTER = range(4)
_IDEOGRAPHIC_BLOCKS = (0x2E80, 0x312F), (0x31F0, 0xA4CF), (0xF900, 0xFAFF), (0x20000, 0x3FFFF)  # with kana and Yi
_UNSPACED_BLOCKS = (0x0E00, 0x109F), (0x1780, 0x17FF)  # Thai, Lao, Tibetan and Myanmar; Khmer


class Terms(NamedTuple):
    """The distinct terms of each row. A row has at least one, since its boundary is a word."""

    hashes: Array
    """uint32 [terms of all rows], ascending within each row. A hash is odd for an n-gram, and even otherwise."""
    counts: Array
    """[rows]"""

    @property
    def starts(self) -> Array:
        return self.counts.cumsum() - self.counts


def iterate_terms(texts: Sequence[str | None]) -> Iterator[Terms]:
    """Yield the terms of consecutive chunks of `texts`, each small enough for the cache."""
    chunk: list[str] = []
    size = 0
    for text in texts:
        normalized = unicodedata.normalize("NFKC", (text or "")[:MAX_CHARACTERS]).casefold().replace("\u2019", "'")
        chunk.append(" ".join(["", *normalized.split(), ""]))
        if (size := size + len(chunk[-1])) >= _CHUNK_CHARACTERS:
            yield _hash_terms(chunk)
            chunk, size = [], 0
    if chunk:
        yield _hash_terms(chunk)


def _hash_terms(texts: list[str]) -> Terms:
    """`texts` are normalized, with a space at each end. A string's hash is a polynomial of its code points."""
    joined = _BOUNDARY.join(["", *texts, ""])
    codes = np.frombuffer(joined.encode("utf-32-le", "surrogatepass"), "<u4")
    kinds = _ASCII_KINDS.take(codes, mode="clip")
    if not joined.isascii():
        indices = np.flatnonzero(codes > 127)
        distinct, inverse = np.unique(codes[indices], return_inverse=True)
        kinds[indices] = np.array([_classify_character(code) for code in distinct.tolist()], np.uint8)[inverse]
    is_boundary, codes = codes == ord(_BOUNDARY), codes.astype(np.uint64)
    rows, positions = is_boundary.cumsum() - 1, np.arange(len(codes))

    is_letter, is_start = kinds == _LETTER, kinds != _SPACE
    is_start[1:] &= ~(is_letter[1:] & is_letter[:-1])
    starts = np.flatnonzero(is_start)
    offsets = positions - starts[is_start.cumsum() - 1]
    words = np.add.reduceat(codes * _POWERS[offsets % len(_POWERS)] * (kinds != _SPACE), starts)
    pairs = words[:-1] * _PAIR_MULTIPLIER + words[1:]
    word_rows = rows[starts[:-1]]

    boundaries = np.flatnonzero(is_boundary)
    has_ngram = (positions - boundaries[rows] <= _NGRAM_PREFIX_LENGTH) | (kinds == _UNSPACED_LETTER)
    ngram_starts = np.flatnonzero(has_ngram & ~is_boundary)
    ngram_starts = ngram_starts[ngram_starts + _NGRAM_LENGTH <= boundaries[rows[ngram_starts] + 1]]
    ngrams = sum(codes[ngram_starts + offset] * _POWERS[offset] for offset in range(_NGRAM_LENGTH))

    keys = np.concatenate([words[:-1], pairs, ngrams]) >> 33 << 1
    keys[2 * len(pairs) :] |= 1
    keys |= np.concatenate([word_rows, word_rows, rows[ngram_starts]]).astype(np.uint64) << 32
    keys = sort_unique(keys)
    return Terms(keys.astype(np.uint32), np.bincount((keys >> 32).astype(np.intp)))


def sort_unique(keys: Array) -> Array:
    """Return the distinct `keys` [n] in order, several times faster than `np.unique`. Sorts `keys` in place."""
    keys.sort()
    is_first = np.ones(len(keys), bool)
    is_first[1:] = keys[1:] != keys[:-1]
    return keys[is_first]


@cache
def _classify_character(code: int) -> int:
    """A word is a run of `_LETTER`s, or any one other character that is not a space."""
    if code == ord(" "):
        return _SPACE
    if any(first <= code <= last for first, last in _UNSPACED_BLOCKS):
        return _UNSPACED_LETTER
    if any(first <= code <= last for first, last in _IDEOGRAPHIC_BLOCKS):
        return _SYMBOL
    return _LETTER if unicodedata.category(chr(code))[0] in "LMN" else _SYMBOL


_ASCII_KINDS = np.array([_classify_character(code) for code in range(128)], np.uint8)
