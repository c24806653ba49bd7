"""Vectorized parsing of a text column (imports polars).

Cells that differ only in their digits have the same shape: `$1,234.50` and `$9,870.25`. The scalar grammar parses one
cell of each shape, and NumPy applies the result to the digits of all the others.
"""

import math
import re
from collections.abc import Iterator
from copy import replace
from functools import lru_cache

import numpy as np
import polars as pl

from mlpcli.nn import Array
from mlpcli.tables.cell_formats import DateFormat, NumberFormat, ValueFormat
from mlpcli.tables.parsing.dates import match_date

_MAX_CELL_BYTES = 48
_MAX_EXACT_DIGITS = 15  # such an integer and a power of ten are both exact, so their quotient is correctly rounded
_MAX_ROWS_AT_ONCE = 40_000
_MIN_SHAPE_ROWS = 8
_MAX_RARE_SHAPES = 32
_ZERO = ord("0")


def parse_series(text: pl.Series, cell_format: ValueFormat) -> tuple[Array, Array]:
    """Apply `cell_format.parse_cell` to `text`. Return the values [rows], and the indices of the invalid cells."""
    if isinstance(cell_format, NumberFormat) and not (cell_format.unit or cell_format.groups_with_dots):
        values = text.cast(pl.Float64, strict=False).to_numpy(writable=True)
        is_pending = ~np.isfinite(values) | np.isin(values, cell_format.missing_numbers)
    else:
        values, is_pending = np.full(len(text), np.nan), np.ones(len(text), bool)
    pending = np.flatnonzero(is_pending & text.is_not_null().to_numpy() if text.has_nulls() else is_pending)
    if len(pending) >= _MIN_SHAPE_ROWS and not (isinstance(cell_format, DateFormat) and cell_format.is_custom):
        is_all = len(pending) == len(text)
        parsed = _parse_shapes(text if is_all else text.gather(pending), cell_format)
        values[slice(None) if is_all else pending] = parsed
        pending = pending[np.isnan(parsed)]
    if len(pending):
        cells = text.gather(pending)
        distinct = cells.unique()
        results = pl.Series([cell_format.parse_cell(cell) for cell in distinct.to_list()], dtype=pl.Float64)
        results = cells.replace_strict(distinct, results, return_dtype=pl.Float64)
        values[pending] = results.to_numpy()
        pending = pending[results.is_null().to_numpy()]
    return values, pending


def _parse_shapes(text: pl.Series, cell_format: ValueFormat) -> Array:
    """Return the values [rows], with NaN for each cell that is deferred."""
    if len(text) > _MAX_ROWS_AT_ONCE:
        starts = range(0, len(text), _MAX_ROWS_AT_ONCE)
        return np.concatenate([_parse_shapes(text.slice(start, _MAX_ROWS_AT_ONCE), cell_format) for start in starts])
    values = np.full(len(text), np.nan)
    for shape, rows, digits in _group_by_shape(text):
        if isinstance(cell_format, NumberFormat):
            values[rows] = _parse_numbers(shape, digits, replace(cell_format, missing=()))
        else:
            values[rows] = _parse_dates(shape, digits, cell_format)
    if cell_format.missing:
        values[text.str.strip_chars().str.to_lowercase().is_in(cell_format.missing).to_numpy()] = np.nan
        if isinstance(cell_format, NumberFormat):
            values[np.isin(values, cell_format.missing_numbers)] = np.nan
    return values


def _group_by_shape(text: pl.Series) -> Iterator[tuple[str, Array, Array]]:
    """Yield each frequent shape, with 0 for its digits, its row indices [n] and its digits by byte [bytes, n]."""
    lengths = text.str.len_bytes().to_numpy().astype(np.intp)
    width = 8 * math.ceil(np.clip(lengths.max(), 1, _MAX_CELL_BYTES) / 8)
    content = text.str.join("").cast(pl.Binary).item() + bytes(width)
    windows = np.ndarray(len(content) - width + 1, f"V{width}", content, strides=1)
    cells = windows[lengths.cumsum() - lengths].view(np.uint8).reshape(-1, width)
    digits = cells - _ZERO
    digits *= (digits < 10).view(np.uint8)
    cells -= digits
    masks = (np.tri(width + 1, width, -1, np.uint8) * 255).view(np.uint64)
    keys = [
        words & mask.take(lengths, mode="clip") for words, mask in zip(cells.view(np.uint64).T, masks.T, strict=True)
    ]
    keys.append(lengths.astype(np.uint8))
    is_pending, rare_count = lengths <= _MAX_CELL_BYTES, 0
    while rare_count < _MAX_RARE_SHAPES and is_pending[first := int(is_pending.argmax())]:
        is_same = is_pending.copy()
        for key in keys:
            is_same &= key == key[first]
        is_pending ^= is_same
        rows = np.flatnonzero(is_same)
        if len(rows) < _MIN_SHAPE_ROWS:
            rare_count += 1
        else:
            yield cells[first, : lengths[first]].tobytes().decode(), rows, digits.take(rows, axis=0).T


def _combine_digits(digits: Array, offsets: range | list[int]) -> Array:
    integers = digits[offsets[0]].astype(np.int32 if len(offsets) <= 9 else np.int64)
    for offset in offsets[1:]:
        integers *= 10
        integers += digits[offset]
    return integers


def _parse_numbers(shape: str, digits: Array, number_format: NumberFormat) -> Array | float:
    offsets = [offset for offset, byte in enumerate(shape.encode()) if byte == _ZERO]
    if not 0 < len(offsets) <= _MAX_EXACT_DIGITS or re.search(r"[0.][eE]|[^\D0]", shape):
        return math.nan
    divisors = _find_divisors(shape, number_format)
    divisor = divisors[0] if divisors[0] == divisors[1] else np.where(digits[offsets[0]] == 0, *divisors)
    return _combine_digits(digits, offsets) / divisor


@lru_cache(1024)
def _find_divisors(shape: str, number_format: NumberFormat) -> list[float]:
    """Return the signed power of ten between the digits and the value, with a leading zero and without one.

    That is the only digit whose value the grammar reads. NaN defers the cells.
    """
    ones = shape.replace("0", "1")
    divisors = []
    for probe in (ones.replace("1", "0", 1), ones):
        value = number_format.parse_cell(probe)
        ratio = int(re.sub("[^01]", "", probe)) / value if value else math.nan
        divisors.append(ratio if math.isnan(ratio) else math.copysign(10 ** round(math.log10(abs(ratio))), ratio))
    return divisors


def _parse_dates(shape: str, digits: Array, date_format: DateFormat) -> Array | float:
    fields = match_date(shape)
    if fields is None or not shape.isascii() or (fields.needs_order and date_format.order is None):
        return math.nan
    seconds, is_valid = fields.apply_order(date_format.order or "ymd").compute_seconds(
        lambda start, end: _combine_digits(digits, range(start, end))
    )
    return np.where(is_valid, seconds, np.nan)
