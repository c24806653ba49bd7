"""CSV and TSV."""

import io
from collections.abc import Iterable, Iterator
from typing import BinaryIO

from mlpcli.tables.results import ResultBatch
from mlpcli.tables.values import format_float
from mlpcli.tables.writers.base import Writer, should_use_polars, write_text
from mlpcli.tables.writers.numbers import format_matrix, is_wide


class CsvWriter(Writer[bytes]):
    separator = ","

    def encode(self, batch: ResultBatch) -> bytes:
        if not should_use_polars(len(batch) * len(self.schema.names)):
            numbers = (map(format_float, column) for column in batch.numbers.T)
            return self._format_rows(zip(*batch.get_text_lists(), *numbers, strict=True))
        if is_wide(batch.numbers) and not self.schema.text_names:
            return format_matrix(batch.numbers, self.separator)
        buffer = io.BytesIO()
        batch.to_frame().write_csv(buffer, include_header=False, separator=self.separator)
        return buffer.getvalue()

    def write(self, pieces: Iterator[bytes], file: BinaryIO) -> None:
        first = next(pieces, b"")  # an error in the first batch leaves no output, not even the header
        write_text(self._format_rows([self.schema.names]) + first, file)
        for piece in pieces:
            write_text(piece, file)

    def _format_rows(self, rows: Iterable[Iterable[str]]) -> bytes:
        return "".join(self.separator.join(map(self._quote_cell, row)) + "\n" for row in rows).encode()

    def _quote_cell(self, cell: str) -> str:
        """The csv module would leave a lone CR unquoted."""
        needs_quotes = any(character in cell for character in (self.separator, *'"\r\n'))
        return '"' + cell.replace('"', '""') + '"' if needs_quotes else cell


class TsvWriter(CsvWriter):
    separator = "\t"
