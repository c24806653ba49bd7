"""A table in delimited text."""

import codecs
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from copy import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from mlpcli.common.diagnostics import MlpError, Option, add_error_location, create_notice
from mlpcli.common.formatting import format_count, quote_value
from mlpcli.common.limits import MAX_ROW_BYTES
from mlpcli.tables.conversion import Cells
from mlpcli.tables.footers import MAX_FOOTER_ROWS, Row
from mlpcli.tables.options import TableOptions
from mlpcli.tables.parsing.numbers import is_word
from mlpcli.tables.readers.chunking import (
    count_line_ends,
    create_long_row_error,
    decode_text,
    find_last_line_end,
    split_stream,
)
from mlpcli.tables.readers.header import is_repeated_header
from mlpcli.tables.readers.text.boundaries import find_records_end
from mlpcli.tables.readers.text.layout import Layout, infer_layout
from mlpcli.tables.readers.text.records import Record, RecordError, read_records
from mlpcli.tables.streams import TextStream
from mlpcli.tables.table import Chunk, RawBatch, ReadRequest, Table

if TYPE_CHECKING:
    from mlpcli.tables.readers.text.bulk import BulkReader

_HEAD_BYTES = 1 << 20
_HEAD_STALL_SECONDS = 0.1
_MAX_CHUNK_BYTES = 2 << 20
_MAX_NUMERIC_CHUNK_BYTES = 3 << 20  # without columns of text, a chunk takes less memory to parse
_MIN_BULK_FILE_BYTES = 200_000  # Python parses this much in the time that polars takes to import
_MIN_BULK_CHUNK_BYTES = 2_000


class TextTable(Table[bytes]):
    line_noun = "line"
    has_typed_cells = False

    def __init__(self, stream: TextStream, options: TableOptions, expected_names: Collection[str]) -> None:
        self.name, self._stream = stream.name, stream
        try:
            with add_error_location(self.name):
                self._layout, self._head = self._read_head(options, expected_names)
        except RecordError as error:
            raise error.with_location(self.format_location(error.line)) from None
        layout = self._layout
        super().__init__(self.name, layout.header, options, layout.has_header)
        self.suggests_decimal_comma = layout.separator == ";"
        self._is_small = stream.is_exhausted and len(self._head) < _MIN_BULK_FILE_BYTES
        # In one column of text, a cell that equals the header is data.
        self._can_repeat_header = any(map(is_word, layout.header)) and (layout.width > 1 or not self.is_text_column(0))
        if layout.skipped_lines:
            count, first = format_count(len(layout.skipped_lines), "line"), quote_value(layout.skipped_lines[0])
            self.diagnostics.append(create_notice(f"skipped {count} above the data, from {first}"))

    def iterate_chunks(self, request: ReadRequest, max_rows: int) -> Iterator[Chunk[bytes]]:
        lengths = sorted(record.end - record.start for record in self._layout.sample) or [100]
        max_size = _MAX_NUMERIC_CHUNK_BYTES if request.accepts_matrix and not request.texts else _MAX_CHUNK_BYTES
        size = max(1 << 10, min(max_size, max_rows * lengths[0]))
        for chunk in split_stream(self._stream, self._head, self._layout.first_line, size, self._find_records_end):
            self.fraction_read = self._stream.fraction_read
            yield chunk

    def read_chunk(self, chunk: Chunk[bytes], request: ReadRequest) -> RawBatch:
        chunk, header_lines = self._blank_repeated_headers(chunk)
        batch = self._bulk_reader.read_chunk(chunk, request) if self._should_read_in_bulk(chunk) else None
        return replace(batch or self._read_records(chunk, request), repeated_header_lines=header_lines)

    def read_last_rows(self, chunk: Chunk[bytes]) -> list[Row]:
        data = chunk.content
        start = len(data.rstrip(b"\r\n\t " + self._layout.separator.encode()))
        for _ in range(2 * MAX_FOOTER_ROWS):
            start = find_last_line_end(data, max(0, start - 1))
        start = self._find_records_end(data, start)
        line = chunk.first_line + chunk.line_count - count_line_ends(data[start:])
        records = read_records(data[start:].decode(), self._layout.separator, line=line)
        rows = [Row(record.line, record.cells) for record in records if record.has_width(self._layout.width)]
        return [row for row in rows if not is_repeated_header(row.cells, self.header)][-MAX_FOOTER_ROWS:]

    def get_text_sample(self, index: int) -> list[str]:
        return [cell for record in self._layout.sample if (cell := record.cells[index])]

    def create_no_rows_error(self) -> MlpError:
        hint = t"the only row was read as a header; if it is data, use {Option('header', False)}"
        return MlpError("the table has no rows", location=self.name, hint=hint if self.has_header else "")

    def _read_head(self, options: TableOptions, expected_names: Collection[str]) -> tuple[Layout, bytes]:
        """Return the layout, and the bytes that were read from its first row on."""
        stream, head, line = self._stream, b"", 1
        while True:
            more, is_stalled = stream.read(max(_HEAD_BYTES, min(3 * len(head), MAX_ROW_BYTES)), _HEAD_STALL_SECONDS)
            head = (head + more).removeprefix(codecs.BOM_UTF8)
            while line <= (options.skip or 0) and (line_end := re.search(rb"\r\n|\n|\r(?!\Z)", head)):
                head, line = head[line_end.end() :], line + 1
            if line <= (options.skip or 0):
                head = b"" if stream.is_exhausted else head[-1:]
            end = len(head) if stream.is_exhausted else find_last_line_end(head, len(head))
            if len(head) - end > MAX_ROW_BYTES:
                raise create_long_row_error(self.name, line + count_line_ends(head))
            text = decode_text(head[:end], self.name, line)
            is_short = is_stalled and len(head) < _HEAD_BYTES
            if layout := infer_layout(text, stream.is_exhausted, options, expected_names, is_short):
                return layout, head[len(text[: layout.start].encode()) :]
            if len(head) > 2 * MAX_ROW_BYTES:
                raise create_long_row_error(self.name, line)
            if is_stalled:
                stream.wait_for_data()

    def _find_records_end(self, data: bytes, stop: int) -> int:
        """Return the length of the whole records in `data[:stop]`."""
        return find_records_end(data, find_last_line_end(data, stop), self._layout.separator)

    def _blank_repeated_headers(self, chunk: Chunk[bytes]) -> tuple[Chunk[bytes], list[int]]:
        """Replace each repeated header with a blank line, and return their line numbers."""
        data, lines, parts = chunk.content, [], []
        if not self._can_repeat_header or self._header_key not in data:
            return chunk, []
        copied, line, separator = 0, chunk.first_line, self._layout.separator
        for match in self._header_pattern.finditer(data):
            start = max(copied, find_last_line_end(data, match.start() + 1))
            with suppress(RecordError):
                record = next(read_records(data[start : match.end()].decode(errors="replace"), separator))
                is_header = record.has_width(len(self.header)) and is_repeated_header(record.cells, self.header)
                if is_header and find_records_end(data[copied:start], start - copied, separator) == start - copied:
                    parts.append(data[copied:start] + b" ")
                    line += count_line_ends(data[copied:start])
                    lines.append(line)
                    copied = match.end()
        return replace(chunk, content=b"".join([*parts, data[copied:]])) if lines else chunk, lines

    @cached_property
    def _header_key(self) -> bytes:
        """A byte of the header that the sample lacks, if there is one, since searching for one byte is fastest."""
        names = "".join(self.header[:50])
        sample = set("".join(cell for record in self._layout.sample for cell in record.cells[:50]))
        return next((letter for letter in names if letter not in sample), "").encode()

    @cached_property
    def _header_pattern(self) -> re.Pattern[bytes]:
        """Matches from the first name to the end of its line, if the second name follows."""
        names = [re.escape(name.encode()) for name in self.header if name and '"' not in name][:2] or [b"(?!)"]
        return re.compile(rb"[^\w\r\n]+".join(names) + rb"[^\r\n]*+")

    def _should_read_in_bulk(self, chunk: Chunk[bytes]) -> bool:
        size = len(chunk.content)
        return not self._is_small and size >= (_MIN_BULK_FILE_BYTES if chunk.is_stalled else _MIN_BULK_CHUNK_BYTES)

    @cached_property
    def _bulk_reader(self) -> BulkReader:
        from mlpcli.tables.readers.text.bulk import BulkReader

        return BulkReader(self._layout)

    def _read_records(self, chunk: Chunk[bytes], request: ReadRequest) -> RawBatch:
        text = decode_text(chunk.content, self.name, chunk.first_line)
        records: list[Record] = []
        error: MlpError | None = None
        try:
            for record in read_records(text, self._layout.separator, line=chunk.first_line):
                if not record.has_width(self._layout.width):
                    raise self._create_width_error(record)
                records.append(record)
        except RecordError as fault:
            error = fault.with_location(self.format_location(fault.line))
        columns: dict[int, Cells] = {index: [record.cells[index] for record in records] for index in request.indices}
        return RawBatch(np.array([record.line for record in records], np.int64), columns, error=error)

    def _create_width_error(self, record: Record) -> RecordError:
        width = self._layout.width
        is_short = len(record.cells) < width
        return RecordError(
            f"the row has too {'few' if is_short else 'many'} cells",
            expected=str(width),
            found=f"{len(record.cells) if is_short else record.filled_width}, starting {quote_value(record.cells[0])}",
            hint="correct or remove the row" + ("" if is_short else "; a cell that holds the separator needs quotes"),
        ).with_line(record.line)
