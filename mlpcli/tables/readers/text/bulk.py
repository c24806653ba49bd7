"""The fast path for a chunk of delimited text (imports polars).

Polars accepts malformed rows, so the chunk's structure is verified first. In any doubt the result is None, and the
chunk is deferred to `records`.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from mlpcli.nn import Array
from mlpcli.tables.conversion import Cells
from mlpcli.tables.options import WHITESPACE
from mlpcli.tables.parsing.numbers import parse_plain_number
from mlpcli.tables.readers.arrays import select_columns
from mlpcli.tables.readers.text.bitmasks import Bitmasks, PrefixCounts, list_offsets, shift_backward
from mlpcli.tables.readers.text.layout import Layout
from mlpcli.tables.table import Chunk, RawBatch, ReadRequest

_MIN_WIDE_COLUMNS = 65  # from here on, polars' overhead per column outweighs its parsing
_MAX_TRAILING_SEPARATORS = 1_000  # polars allocates buffers for each cell of the first row
_SAMPLE_CELLS = 2_000
_LINE_FEED, _SPACE, _RETURN = b"\n \r"


@dataclass
class _Rows:
    """Text that holds one record of the table's width for each of `lines`."""

    masks: Bitmasks
    lines: Array
    has_quotes: bool = False
    has_trailing_separators: bool = False


class BulkReader:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._seems_regular = layout.width < _MIN_WIDE_COLUMNS and layout.separator != WHITESPACE
        self._formatted_indices = {
            index
            for record in layout.sample[: 1 + _SAMPLE_CELLS // layout.width]
            for index, cell in enumerate(record.cells)
            if cell and parse_plain_number(cell.replace(",", ".")) is None
        }
        """The columns known to have cells that polars cannot parse as floats"""

    def read_chunk(self, chunk: Chunk[bytes], request: ReadRequest) -> RawBatch | None:
        floats, decimal = self._select_float_columns(request)
        if self._seems_regular and (batch := self._read_regular(chunk, request, floats, decimal)):
            return batch
        self._seems_regular = False
        rows = self._verify_rows(chunk)
        if rows is None or (request.texts and rows.masks.has_padding_in_quotes and rows.masks.has_padding):
            return None
        if decimal == ",":
            floats -= self._find_dotted_columns(rows)
        if floats and (batch := self._parse_rows(rows, request, floats, decimal)):
            return batch
        if batch := self._parse_rows(rows, request, set(), decimal):
            self._formatted_indices |= {index for index in floats if not _is_castable(batch.columns[index], decimal)}
        return batch

    def _select_float_columns(self, request: ReadRequest) -> tuple[set[int], str]:
        """Return the columns that polars should parse itself, which share one decimal mark, and that mark."""
        by_decimal = request.indices_by_decimal
        excluded = self._formatted_indices.union(request.texts)
        if self._layout.separator != "," and (with_comma := by_decimal[","] - excluded):
            return with_comma, ","
        return by_decimal["."] - excluded, "."

    def _read_regular(
        self, chunk: Chunk[bytes], request: ReadRequest, floats: set[int], decimal: str
    ) -> RawBatch | None:
        """If all columns are floats, polars rejects a long row, and a short or blank row leaves a null.

        It also rejects quotes and invalid UTF-8. So a chunk with no null and one row per line needs no verification.
        """
        data, separator = chunk.content, self._layout.separator
        if len(floats) < self._layout.width or (decimal == "," and b"." in data):
            return None
        if not data.endswith(b"\n") or data.count(separator.encode(), 0, data.find(b"\n")) >= self._layout.width:
            return None
        lines = np.arange(chunk.first_line, chunk.first_line + chunk.line_count)
        batch = self._parse_rows(_Rows(Bitmasks(data, separator), lines), request, floats, decimal)
        has_nulls = batch and any(isinstance(x, pl.Series) and x.has_nulls() for x in batch.columns.values())
        return None if has_nulls else batch

    def _verify_rows(self, chunk: Chunk[bytes]) -> _Rows | None:
        separator, width = self._layout.separator, self._layout.width
        data = chunk.content if chunk.content.endswith(b"\n") else chunk.content + b"\n"
        if b"\0" in data or (separator == WHITESPACE and b'"' in data) or not (data.isascii() or _is_utf8(data)):
            return None
        masks = Bitmasks(_collapse_whitespace(data) if separator == WHITESPACE else data, separator)
        if not masks.has_alternating_quotes() or masks.quoted[-1] >> 63:
            return None
        ends = list_offsets(masks.exclude_quoted(masks.line_ends))
        starts = np.concatenate([[0], ends[:-1] + 1])
        line_offsets = (
            np.arange(len(ends)) if masks.quotes is None else PrefixCounts(masks.line_ends).count_before(starts)
        )
        is_filled = _find_filled_records(masks, starts, ends)
        if is_filled is None or not is_filled.any():
            return None

        count_separators = PrefixCounts(masks.exclude_quoted(masks.separators)).count_before
        surplus = (np.diff(count_separators(ends), prepend=0) + 1 - width) * is_filled
        if surplus.any():
            if surplus.min() < 0 or surplus.max() > _MAX_TRAILING_SEPARATORS:
                return None
            stops = ends - ((masks.codes[ends - 1] == _RETURN) & (ends > starts))
            if (count_separators(stops) - count_separators(stops - surplus) != surplus).any():
                return None
        if not is_filled.all() or (b"\r" in data and (masks.codes[ends] == _RETURN).any()):
            codes = masks.codes.copy()
            codes[ends] = _LINE_FEED
            masks = Bitmasks(
                (codes if is_filled.all() else codes[is_filled.repeat(ends - starts + 1)]).tobytes(), separator
            )
        return _Rows(masks, chunk.first_line + line_offsets[is_filled], masks.quotes is not None, bool(surplus.any()))

    def _find_dotted_columns(self, rows: _Rows) -> set[int]:
        """With decimal commas polars still parses 1.234, which may then mean 1234."""
        masks, width = rows.masks, self._layout.width
        if b"." not in masks.data:
            return set()
        cell_ends = masks.delimiters | masks.blanks | (0 if masks.quotes is None else masks.quotes)
        offsets = list_offsets(masks.create_mask(".") & shift_backward(cell_ends, 4))
        if len(offsets) and rows.has_trailing_separators:
            return set(range(width))
        delimiters = PrefixCounts(masks.exclude_quoted(masks.separators | masks.line_feeds))
        return set(np.unique(delimiters.count_before(offsets) % width).tolist())

    def _parse_rows(self, rows: _Rows, request: ReadRequest, floats: set[int], decimal: str) -> RawBatch | None:
        """Parse the columns in `floats` as Float64, and the other requested columns as String."""
        masks, width, height = rows.masks, self._layout.width, len(rows.lines)
        is_plain = not rows.has_trailing_separators and not rows.has_quotes
        if width >= _MIN_WIDE_COLUMNS and len(floats) == width and is_plain and request.accepts_matrix:
            column = _Rows(Bitmasks(_put_cells_on_lines(masks), masks.separator), rows.lines)
            frame = _read_csv(column, [pl.Float64], [0], decimal)
            if frame is None or frame.height != height * width:
                return None
            matrix = frame.to_series().to_numpy().reshape(height, width)
            return RawBatch(rows.lines, matrix=select_columns(matrix, request.number_indices))

        dtypes = [pl.Float64 if index in floats else pl.String for index in range(width)]
        frame = _read_csv(rows, dtypes, request.indices or [0], decimal)
        if frame is None or frame.height != height:  # polars takes text that starts with x^ for zlib data
            return None
        columns: dict[int, Cells] = {}
        for index, series in zip(request.indices, frame.get_columns(), strict=False):
            is_padded = index in request.texts and masks.has_padding
            columns[index] = series.str.strip_chars(" \t".replace(masks.separator, "")) if is_padded else series
        return RawBatch(rows.lines, columns)


def _read_csv(
    rows: _Rows, dtypes: Sequence[type[pl.DataType]], indices: list[int], decimal: str
) -> pl.DataFrame | None:
    masks = rows.masks
    if masks.data.startswith(b"\xef\xbb\xbf"):  # polars would drop it
        return None
    try:
        return pl.read_csv(
            masks.data,
            has_header=False,
            separator=masks.separator,
            quote_char='"' if rows.has_quotes else None,
            decimal_comma=decimal == ",",
            schema={f"c{index}": dtype for index, dtype in enumerate(dtypes)},
            columns=None if len(indices) == len(dtypes) else indices,
            truncate_ragged_lines=rows.has_trailing_separators,
            extra_columns="ignore" if rows.has_trailing_separators else "raise",
        )
    except pl.exceptions.PolarsError, OSError:
        return None


def _is_castable(text: Cells, decimal: str) -> bool:
    assert isinstance(text, pl.Series)
    text = text.str.replace(",", ".", literal=True) if decimal == "," else text
    return text.cast(pl.Float64, strict=False).null_count() == text.null_count()


def _find_filled_records(masks: Bitmasks, starts: Array, ends: Array) -> Array | None:
    """Return which records are not blank, or None if one holds only quotes, which may or may not be a cell's text."""
    first_codes = masks.codes[starts]
    if (first_codes > ord('"')).all() and (first_codes != ord(masks.separator)).all():
        return np.ones(len(starts), bool)

    def find_records_with(mask: Array) -> Array:
        return np.diff(PrefixCounts(mask).count_before(ends), prepend=0) > 0

    content = ~masks.exclude_quoted(masks.delimiters | masks.blanks)
    is_filled = find_records_with(content)
    if masks.quotes is not None and (is_filled != find_records_with(content & ~masks.quotes)).any():
        return None
    return is_filled


def _collapse_whitespace(data: bytes) -> bytes:
    """Leave one space between cells, and none at either end of a line."""
    codes = np.frombuffer(data.replace(b"\t", b" "), np.uint8)
    is_redundant = codes == _SPACE
    is_redundant[1:] &= (codes[:-1] == _SPACE) | (codes[:-1] == _LINE_FEED) | (codes[:-1] == _RETURN)
    codes = codes[~is_redundant] if is_redundant.any() else codes
    trailing = np.flatnonzero((codes[:-1] == _SPACE) & ((codes[1:] == _LINE_FEED) | (codes[1:] == _RETURN)))
    return (np.delete(codes, trailing) if len(trailing) else codes).tobytes()


def _put_cells_on_lines(masks: Bitmasks) -> bytes:
    codes = (masks.codes == ord(masks.separator)).view(np.uint8)
    codes *= (_LINE_FEED - ord(masks.separator)) % 256
    codes += masks.codes
    return codes.tobytes()


def _is_utf8(data: bytes) -> bool:
    """Polars validates several times as fast as `bytes.decode`."""
    try:
        pl.Series([data]).cast(pl.String)
    except pl.exceptions.PolarsError:
        return False
    return True
