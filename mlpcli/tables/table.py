"""What every source of rows offers. Splitting it into chunks is cheap and sequential; any thread can read a chunk."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import replace
from dataclasses import dataclass, field
from functools import cached_property, partial, reduce
from itertools import filterfalse
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from mlpcli.common.diagnostics import Diagnostic, MlpError, Option, create_notice
from mlpcli.common.formatting import format_count, quote_value
from mlpcli.common.limits import MAX_COLUMNS, check_limit
from mlpcli.common.parallel import map_in_order
from mlpcli.nn import Array
from mlpcli.tables.cell_errors import create_cell_error
from mlpcli.tables.cell_formats import NumberFormat, ValueFormat
from mlpcli.tables.conversion import Cells, convert_to_numbers, convert_to_text, is_text_series, list_values
from mlpcli.tables.evidence import resolve_format
from mlpcli.tables.footers import ColumnSummary, ColumnSums, Row, find_footer
from mlpcli.tables.options import TableOptions
from mlpcli.tables.parsing.dates import DateOrder, find_date_order
from mlpcli.tables.parsing.missing import is_missing
from mlpcli.tables.parsing.numbers import find_decimal, is_word
from mlpcli.tables.values import UnsupportedTypeError, format_value

if TYPE_CHECKING:
    import polars as pl

type LabelType = Literal["text", "integer", "boolean"]

SAMPLE_ROWS = 100
_CELLS_PER_BATCH = 400_000


@dataclass(frozen=True)
class ReadRequest:
    """The columns to read, by index: `numbers` under their formats, and `texts` as typed."""

    numbers: Sequence[tuple[int, ValueFormat]] = ()
    texts: Sequence[int] = ()
    dtype: str = "float64"
    allow_missing: bool = False

    @cached_property
    def number_indices(self) -> list[int]:
        return [index for index, _ in self.numbers]

    @cached_property
    def indices(self) -> list[int]:
        """Every requested column once, in the table's order."""
        return sorted({*self.number_indices, *self.texts})

    @cached_property
    def indices_by_decimal(self) -> dict[str, set[int]]:
        """The number columns, by the decimal mark of their plain numbers."""
        decimals = {index: each.decimal or "." for index, each in self.numbers if isinstance(each, NumberFormat)}
        return {mark: {index for index, decimal in decimals.items() if decimal == mark} for mark in ".,"}

    @cached_property
    def accepts_matrix(self) -> bool:
        """Whether typed numbers are valid as they are in every one of `numbers`."""
        return all(isinstance(each, NumberFormat) and not each.missing_numbers for _, each in self.numbers)


@dataclass
class Batch:
    """Consecutive rows, parsed and checked."""

    numbers: Array
    """[rows, len(request.numbers)], with NaN for missing values"""
    texts: list[pl.Series]
    """Null where a cell is empty"""
    lines: Array
    """[rows]: each row's line, or its number in a source without lines"""
    is_stalled: bool = False
    """Whether a pipe has no more data for now"""

    def __len__(self) -> int:
        return len(self.lines)


@dataclass(frozen=True)
class Chunk[Content]:
    """Consecutive rows, not yet parsed."""

    content: Content
    first_line: int
    is_last: bool = False
    is_stalled: bool = False
    """Whether a pipe has no more data for now, so that asking for the next chunk may block"""
    line_count: int = 0
    """The number of line ends in a chunk of text"""


@dataclass
class RawBatch:
    """Consecutive rows, in the source's own types."""

    lines: Array
    columns: dict[int, Cells] = field(default_factory=dict)
    matrix: Array | None = None
    """[rows, len(request.numbers)]. A reader may set it in place of those columns if the request accepts one."""
    error: MlpError | None = None
    """The fault that ended these rows. It is raised only after their cells have been checked."""
    repeated_header_lines: Sequence[int] = ()


class Table[Content = Any](ABC):
    """A source of rows, which can be read once. A subclass implements the three abstract methods."""

    line_noun = "row"
    has_typed_cells = True
    """False if every cell is text, which `read_chunk` may already have parsed"""
    suggests_decimal_comma = False

    def __init__(self, name: str, header: Sequence[str], options: TableOptions, has_header: bool = True) -> None:
        """`header` has an empty string for each column without a name."""
        check_limit(len(header), MAX_COLUMNS, "columns", name)
        self.name, self.header, self.options, self.has_header = name, header, options, has_header
        self.columns = [column or str(number) for number, column in enumerate(header, 1)]
        self.diagnostics: list[Diagnostic] = []
        self.fraction_read: float | None = None
        self.row_label_indices: list[int] = []
        """The columns that the source declares to be a pandas index"""

    @abstractmethod
    def iterate_chunks(self, request: ReadRequest, max_rows: int) -> Iterator[Chunk[Content]]:
        """Split the table into chunks of about `max_rows` rows at most."""

    @abstractmethod
    def read_chunk(self, chunk: Chunk[Content], request: ReadRequest) -> RawBatch:
        """Return the requested columns of `chunk`. A column of `request.texts` keeps its exact text."""

    @abstractmethod
    def get_text_sample(self, index: int) -> list[str]:
        """Return those of the first `SAMPLE_ROWS` cells of column `index` that are not typed as numbers."""

    def read_last_rows(self, chunk: Chunk[Content]) -> list[Row]:
        """Return the last rows of `chunk`, in a source that people add totals to. Others get a result for every row."""
        return []

    def is_declared_categorical(self, index: int) -> bool:
        return False

    def is_text_column(self, index: int) -> bool:
        """Whether the sample of column `index` has words and no digits."""
        cells = [cell for cell in self.get_text_sample(index) if cell.strip().lower() not in self.options.missing]
        return not any(character.isdigit() for cell in cells for character in cell) and any(map(is_word, cells))

    @cached_property
    def decimal(self) -> str | None:
        """The decimal mark that the sample of all columns proves."""
        return find_decimal(self._iterate_sample_cells())

    @cached_property
    def date_order(self) -> DateOrder | None:
        """The order of day and month that the sample of all columns proves."""
        return find_date_order(self._iterate_sample_cells())

    def format_location(self, line: int | None, column_index: int | None = None) -> str:
        row = "" if line is None else f", {self.line_noun} {line}"
        column = "" if column_index is None else f", column {quote_value(self.columns[column_index])}"
        return self.name + row + column

    def create_no_rows_error(self) -> MlpError:
        return MlpError("the table has no rows", location=self.name)

    def resolve_request(self, request: ReadRequest) -> ReadRequest:
        """Adapt the formats of `request` to the options and to the evidence in this table's sample."""
        trained = {each.decimal if isinstance(each, NumberFormat) else each.order for _, each in request.numbers}
        numbers = [
            (index, resolve_format(self, index, stored, self.get_text_sample(index), trained))
            for index, stored in request.numbers
        ]
        return replace(request, numbers=numbers)

    def map_batches[R](
        self, function: Callable[[Batch], R], request: ReadRequest, max_rows: int, worker_count: int
    ) -> Generator[R]:
        """Read batches of about `max_rows` rows and apply `function` to them, on `worker_count` threads.

        Results arrive in the table's order. On a pipe they arrive without waiting for further input.
        """
        request = self.resolve_request(request)
        sums = ColumnSums(len(request.numbers))

        def process_chunk(numbered_chunk: tuple[int, Chunk[Content]]) -> tuple[Sequence[int], list[R]]:
            batch, header_lines = self._read_batch(*numbered_chunk, request, sums)
            return header_lines, [function(batch)] if len(batch) else []

        repeated_header_lines: list[int] = []
        for chunks in _split_at_stalls(enumerate(self.iterate_chunks(request, max_rows))):
            for header_lines, results in map_in_order(process_chunk, chunks, worker_count):
                repeated_header_lines += header_lines
                yield from results
        self.report_skipped_lines("repeated header", repeated_header_lines)

    def report_skipped_lines(self, noun: str, lines: Sequence[int]) -> None:
        if lines:
            listed = ", ".join(map(str, lines[:5])) + (", ..." if len(lines) > 5 else "")
            count = format_count(len(lines), noun)
            self.diagnostics.append(create_notice(f"skipped {count}, on {self.line_noun} {listed}"))

    def skip_footer(self, last_rows: Sequence[Row], summarize: Callable[[], Mapping[int, ColumnSummary]]) -> int:
        """Return how many of `last_rows` are totals or notes, and add a notice for each."""
        footer = find_footer(last_rows, summarize)
        for row in footer:
            first_cell = quote_value(next(filterfalse(is_missing, row.cells), ""))
            message = f"skipped {self.line_noun} {row.line}, a summary of the table and not data, from {first_cell}"
            self.diagnostics.append(create_notice(message))
        return len(footer)

    @contextmanager
    def reject_unsupported_type(self, index: int) -> Iterator[None]:
        """Report an `UnsupportedTypeError` as a fault of column `index`."""
        try:
            yield
        except UnsupportedTypeError as error:
            raise MlpError(
                "the column holds neither numbers, dates nor text",
                location=self.format_location(None, index),
                found=str(error)[:200],
                hint=t"leave the column out with {Option('drop')}",
            ) from None

    def _iterate_sample_cells(self) -> Iterator[str]:
        return (cell for index in range(len(self.columns)) for cell in self.get_text_sample(index))

    def _read_batch(
        self, chunk_index: int, chunk: Chunk[Content], request: ReadRequest, sums: ColumnSums
    ) -> tuple[Batch, Sequence[int]]:
        with sums.track_batch():
            raw = self.read_chunk(chunk, request)
            numbers = self._convert_numbers(raw, request)
            is_all_finite = sums.add(numbers.values)
        row_count = len(raw.lines)
        if (chunk.is_last or chunk.is_stalled) and not raw.error:  # a stalled pipe may be about to close
            row_count -= self.skip_footer(
                self.read_last_rows(chunk), partial(sums.summarize, request.numbers, chunk_index + 1)
            )
        if not is_all_finite and (fault := numbers.find_first_fault(row_count, request.allow_missing)):
            row, (index, cell_format) = fault[0], request.numbers[fault[1]]
            cells = self.read_chunk(chunk, ReadRequest(texts=[index])).columns[index]
            cell = format_value(list_values(cells[row : row + 1])[0])
            raise create_cell_error(cell, cell_format, self.format_location(raw.lines[row], index), request.dtype)
        if raw.error:
            raise raw.error
        texts = []
        for index in request.texts:
            with self.reject_unsupported_type(index):
                texts.append(convert_to_text(raw.columns[index][:row_count]))
        return Batch(
            numbers.values[:row_count], texts, raw.lines[:row_count], chunk.is_stalled
        ), raw.repeated_header_lines

    @np.errstate(over="ignore")
    def _convert_numbers(self, raw: RawBatch, request: ReadRequest) -> _Numbers:
        if raw.matrix is not None:
            return _Numbers(raw.matrix.astype(request.dtype, copy=False))
        numbers = _Numbers(np.empty((len(raw.lines), len(request.numbers)), request.dtype, order="F"))
        text_columns = defaultdict(list)
        for column, (index, cell_format) in enumerate(request.numbers):
            if is_text_series(cells := raw.columns[index]):
                text_columns[cell_format].append((column, cells))
            else:
                with self.reject_unsupported_type(index):
                    numbers.set_columns([column], *convert_to_numbers(cells, cell_format))
        for cell_format, group in text_columns.items():  # together, since each call to polars has a fixed cost
            joined = reduce(lambda a, b: a.append(b), (cells for _, cells in group), group[0][1].clear())
            numbers.set_columns([column for column, _ in group], *convert_to_numbers(joined, cell_format))
        return numbers


@dataclass
class _Numbers:
    values: Array
    invalid_cells: list[tuple[int, int]] = field(default_factory=list)
    """Invalid cells as (row, column), including the first"""

    def set_columns(self, columns: list[int], values: Array, invalid_indices: Array) -> None:
        """Store `values` [columns * rows], which holds one of `columns` after another."""
        row_count = len(self.values)
        for position, column in enumerate(columns):
            self.values[:, column] = values[position * row_count : (position + 1) * row_count]
        if len(invalid_indices):
            position, row = divmod(int(invalid_indices[(invalid_indices % row_count).argmin()]), row_count)
            self.invalid_cells.append((row, columns[position]))

    def find_first_fault(self, row_count: int, allow_missing: bool) -> tuple[int, int] | None:
        values = self.values[:row_count]
        is_fault = np.isinf(values) if allow_missing else ~np.isfinite(values)
        faults = [cell for cell in self.invalid_cells if cell[0] < row_count]
        if is_fault.any():
            row = int(is_fault.any(axis=1).argmax())
            faults.append((row, int(is_fault[row].argmax())))
        return min(faults, default=None)


def get_rows_per_batch(*widths: int) -> int:
    """Return the row count at which the largest of `widths`, in cells per row, fills a batch."""
    return max(1, _CELLS_PER_BATCH // max(1, *widths))


def _split_at_stalls[C](chunks: Iterator[tuple[int, Chunk[C]]]) -> Iterator[Iterator[tuple[int, Chunk[C]]]]:
    """A thread pool reads ahead, so each run of chunks ends where reading ahead would block."""
    is_exhausted = False

    def iterate_run() -> Iterator[tuple[int, Chunk[C]]]:
        nonlocal is_exhausted
        for numbered_chunk in chunks:
            yield numbered_chunk
            if numbered_chunk[1].is_stalled:
                return
        is_exhausted = True

    while not is_exhausted:
        yield iterate_run()
