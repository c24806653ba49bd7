"""The structure of a chunk of text, computed for all its bytes at once.

Each kind of byte becomes a mask with one bit per byte, packed in 64-bit words, so that a query over a chunk costs a few
operations on an array of 1/64 of its length. The technique is from simdjson.
"""

from functools import cached_property

import numpy as np

from mlpcli.nn import Array

_ONE = np.uint64(1)


def _shift_forward(mask: Array, first_bit: bool = False) -> Array:
    """Mark the bytes that follow a byte of `mask`."""
    shifted = mask << 1
    shifted[1:] |= mask[:-1] >> 63
    shifted[0] |= first_bit
    return shifted


def shift_backward(mask: Array, distance: int = 1) -> Array:
    """Mark the bytes that are `distance` before a byte of `mask`."""
    shifted = mask >> distance
    shifted[:-1] |= mask[1:] << (64 - distance)
    return shifted


def list_offsets(mask: Array) -> Array:
    """Return the offsets of the bytes in `mask`."""
    words = np.flatnonzero(mask)
    if np.bitwise_count(mask[words]).max(initial=0) == 1:
        return words * 64 + np.bitwise_count(mask[words] - _ONE)
    bits = np.flatnonzero(np.unpackbits(mask[words].view(np.uint8), bitorder="little").view(bool))
    return words[bits >> 6] * 64 + (bits & 63)


class PrefixCounts:
    """A rank index over `mask`."""

    def __init__(self, mask: Array) -> None:
        self._mask = mask
        self._totals = np.zeros(len(mask) + 1, np.int64)
        np.cumsum(np.bitwise_count(mask), out=self._totals[1:])

    def count_before(self, offsets: Array) -> Array:
        """Return the number of the mask's bytes before each of `offsets`."""
        words = offsets >> 6
        lower_bits = (_ONE << (offsets & 63).astype(np.uint64)) - _ONE
        return self._totals[words] + np.bitwise_count(self._mask[words] & lower_bits)


class Bitmasks:
    """The masks of `data`, which starts at a record. They are padded with zeros."""

    def __init__(self, data: bytes, separator: str) -> None:
        self.data = data
        self.separator = separator
        self.codes = np.frombuffer(data, np.uint8)

    def create_mask(self, character: str) -> Array:
        words = np.zeros(len(self.data) // 64 + 1, "<u8")
        if character.encode() in self.data:
            packed = np.packbits(self.codes == ord(character), bitorder="little")
            words.view(np.uint8)[: len(packed)] = packed
        return words

    @cached_property
    def line_feeds(self) -> Array:
        return self.create_mask("\n")

    @cached_property
    def returns(self) -> Array:
        return self.create_mask("\r")

    @cached_property
    def line_ends(self) -> Array:
        if b"\r" not in self.data:
            return self.line_feeds
        return self.line_feeds | (self.returns & ~shift_backward(self.line_feeds))

    @cached_property
    def separators(self) -> Array:
        return self.create_mask(self.separator)

    @cached_property
    def blanks(self) -> Array:
        return (self.create_mask(" ") | self.create_mask("\t")) & ~self.separators

    @cached_property
    def delimiters(self) -> Array:
        return self.separators | self.line_feeds | self.returns

    @cached_property
    def quotes(self) -> Array | None:
        """None if no cell starts with a quote, in which case an inch mark is an ordinary byte."""
        if b'"' not in self.data:
            return None
        quotes = self.create_mask('"')
        return quotes if (quotes & _shift_forward(self.delimiters | self.blanks, first_bit=True)).any() else None

    @cached_property
    def quoted(self) -> Array:
        """From each opening quote up to its closing quote, provided that quotes alternate."""
        if self.quotes is None:
            return np.zeros_like(self.line_feeds)
        quoted = self.quotes.copy()
        for shift in (1, 2, 4, 8, 16, 32):  # each bit becomes the parity of the bits up to it in its word
            quoted ^= quoted << shift
        quoted[1:] ^= np.negative(np.bitwise_xor.accumulate(quoted[:-1] >> 63))
        return quoted

    def has_alternating_quotes(self) -> bool:
        """Whether every quote opens a cell, closes one or is doubled."""
        if self.quotes is None:
            return True
        neighbors = self.delimiters | self.quotes
        stray = self.quotes & self.quoted & ~_shift_forward(neighbors, first_bit=True)
        stray |= self.quotes & ~self.quoted & ~shift_backward(neighbors)
        return not stray.any()

    @cached_property
    def has_padding(self) -> bool:
        """Whether an unquoted cell starts or ends with a blank."""
        edges = _shift_forward(self.delimiters, first_bit=True) | shift_backward(self.delimiters)
        return bool(self.exclude_quoted(self.blanks & edges).any())

    @property
    def has_padding_in_quotes(self) -> bool:
        if self.quotes is None:
            return False
        opening = self.quotes & self.quoted & ~_shift_forward(self.quotes)
        closing = self.quotes & ~self.quoted & ~shift_backward(self.quotes)
        return bool((self.blanks & (_shift_forward(opening) | shift_backward(closing))).any())

    def exclude_quoted(self, mask: Array) -> Array:
        return mask if self.quotes is None else mask & ~self.quoted
