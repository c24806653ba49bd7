"""Excel workbooks, read by their stored values (imports polars)."""

import io
import logging
import re
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from copy import replace
from datetime import date, time
from functools import partial
from typing import IO, Any

import fastexcel
import numpy as np
import polars as pl

from mlpcli.common.diagnostics import MlpError, Option, create_notice, create_warning
from mlpcli.common.formatting import format_count, format_names, quote_value
from mlpcli.common.limits import MAX_COLUMNS, MAX_WORKBOOK_BYTES, check_limit
from mlpcli.common.names import normalize_name
from mlpcli.nn import Array
from mlpcli.tables.conversion import Cells
from mlpcli.tables.footers import MAX_FOOTER_ROWS, Row
from mlpcli.tables.options import TableOptions
from mlpcli.tables.readers.header import find_table_start, is_units_row
from mlpcli.tables.readers.memory import MemoryTable
from mlpcli.tables.readers.text.records import Record, RecordError
from mlpcli.tables.table import SAMPLE_ROWS, Chunk, RawBatch, ReadRequest

MAX_SHEET_CELLS = 20_000_000
"""Rows times columns. The reader allocates that rectangle, however few of its cells are filled."""

_BLOCK_BYTES = 4 << 20
_TIME_ONLY_DATE = date(1899, 12, 31)
_UNCALCULATED_FORMULA = re.compile(rb'<c (?![^>]*t="str")[^>]*><f[^>]*>[^<]*</f>(<v ?/>|<v></v>)?</c>')

logging.getLogger("fastexcel").addHandler(logging.NullHandler())  # it logs each empty column


class WorkbookTable(MemoryTable):
    """One sheet. Its rows are numbered as in Excel."""

    def __init__(self, name: str, content: bytes, options: TableOptions, expected_names: Collection[str]) -> None:
        with _report_errors(name):
            lacks_values = content.startswith(b"PK") and _scan_archive(name, content)
            reader = fastexcel.read_excel(content)
            sheet, text = _select_sheet(reader, name, options.sheet)
        self.name = f"{name}, sheet {quote_value(sheet)}" if len(reader.sheet_names) > 1 else name
        text = text.select(pl.all().str.strip_chars().replace("", None))
        rows = np.flatnonzero(_count_filled_cells(text))
        rows = rows[rows >= (options.skip or 0)]
        if not len(rows):
            raise self.create_no_rows_error()
        head = _list_rows(text, rows[:SAMPLE_ROWS])
        title_count, has_header = self._find_start(head, options, expected_names)
        rows = rows[title_count:]
        text = text[[series.name for series in text[rows] if series.null_count() < len(rows)]]
        header = _list_rows(text, rows[:1])[0].cells if has_header else [""] * text.width
        super().__init__(self.name, header, options, has_header)
        if lacks_values:
            message = "some formulas have no stored value and count as missing; open the workbook and save it again"
            self.diagnostics.append(create_warning(message))
        skipped, body = head[:title_count], head[title_count + 1 :]
        if has_header:
            rows = self._exclude_headers(text, rows)
            if is_units_row([row.cells for row in body]):
                skipped, rows = [*skipped, body[0]], rows[1:]
        if skipped:
            count, first = format_count(len(skipped), "row"), next(filter(None, skipped[0].cells))
            self.diagnostics.append(create_notice(f"skipped {count} above the data, from {quote_value(first)}"))
        self._lines, self.row_count = rows + 1, len(rows)
        self._last_rows = _list_rows(text, rows[-MAX_FOOTER_ROWS:])
        with _report_errors(name):
            self._cells = _read_typed_columns(partial(_load_sheet, reader, sheet), text, rows)

    def get_cells(self, index: int, rows: slice) -> Cells:
        return self._cells[index][rows]

    def read_chunk(self, chunk: Chunk[slice], request: ReadRequest) -> RawBatch:
        return replace(super().read_chunk(chunk, request), lines=self._lines[chunk.content])

    def read_last_rows(self, chunk: Chunk[slice]) -> list[Row]:
        return self._last_rows

    def _find_start(self, head: list[Row], options: TableOptions, expected_names: Collection[str]) -> tuple[int, bool]:
        records = [Record(row.line, list(row.cells)) for row in head]
        try:
            return find_table_start(records, max(each.filled_width for each in records), options, expected_names)
        except RecordError as error:
            raise error.with_location(self.format_location(error.line)) from None

    def _exclude_headers(self, text: pl.DataFrame, rows: Array) -> Array:
        """Return `rows` without the first, and without its copies unless the table has one column."""
        is_copy = text[rows].select(pl.all_horizontal(pl.all().eq_missing(pl.all().first()))).to_series().to_numpy()
        is_copy = is_copy[1:] & (text.width > 1)
        self.report_skipped_lines("repeated header", (rows[1:][is_copy] + 1).tolist())
        return rows[1:][~is_copy]


def _load_sheet(reader: fastexcel.ExcelReader, sheet: str, start: int = 0, **options: Any) -> pl.DataFrame:
    return reader.load_sheet(sheet, header_row=None, skip_rows=start, **options).to_polars()


def _select_sheet(reader: fastexcel.ExcelReader, name: str, requested: str | None) -> tuple[str, pl.DataFrame]:
    """Return the sheet's name, and all its cells as text."""
    sheets = reader.sheet_names
    if requested is not None:
        numbered = {str(number): sheet for number, sheet in enumerate(sheets, 1)}
        sheet = (numbered | {normalize_name(sheet): sheet for sheet in sheets}).get(normalize_name(requested))
        if sheet is None:
            raise MlpError(f"no sheet is named {quote_value(requested)}", location=name, found=format_names(sheets))
        return sheet, _load_sheet(reader, sheet, dtypes="string")
    frames: dict[str, pl.DataFrame] = {}
    for sheet in sheets:
        loaded = reader.load_sheet(sheet, header_row=None, skip_rows=0, dtypes="string")
        if loaded.visible == "visible" and loaded.width:
            frames[sheet] = loaded.to_polars()
    # A cover sheet, or one of notes, has hardly any row with two cells.
    tables = [sheet for sheet, frame in frames.items() if (_count_filled_cells(frame) > 1).sum() > 1] or list(frames)
    if not tables:
        raise MlpError("the workbook has no visible sheet with cells", location=name)
    if len(tables) > 1:
        hint = t"choose one, as in {Option('sheet', tables[0])}"
        raise MlpError("several sheets hold tables", location=name, found=format_names(tables), hint=hint)
    return tables[0], frames[tables[0]]


def _count_filled_cells(text: pl.DataFrame) -> Array:
    return text.select(pl.sum_horizontal(pl.all().is_not_null())).to_series().to_numpy() if text.width else np.zeros(0)


def _list_rows(text: pl.DataFrame, rows: Array) -> list[Row]:
    return [Row(row + 1, cells) for row, cells in zip(rows.tolist(), text[rows].fill_null("").rows(), strict=True)]


def _read_typed_columns(load_sheet: Callable[..., pl.DataFrame], text: pl.DataFrame, rows: Array) -> list[Cells]:
    """As text, the reader rounds numbers to nine decimals, so each column is read again in its own type."""
    if not len(rows):
        return [[] for _ in text.columns]
    typed = load_sheet(int(rows[0]), schema_sample_rows=None)[rows - rows[0]]
    text = text[rows].select(pl.all().str.replace(rf"^{_TIME_ONLY_DATE} (\d\d:)|^([-\d]{{10}}) 00:00:00$", "${1}${2}"))
    names = {series.name for series in typed if series.dtype.is_numeric() or series.dtype.is_temporal()}
    columns: dict[str, Cells] = {
        name: _narrow_dtype(typed[name]) if name in names else text[name] for name in text.columns
    }
    if mixed := [name for name in text.columns if name not in names and _has_numbers(text[name])]:
        # Text such as 007 converts to a float too, but only a real number converts to a date.
        floats, dates = (load_sheet(dtypes=dtype)[rows] for dtype in ("float", "datetime"))
        for name in mixed:
            cells = zip(text[name], floats[name], dates[name].is_not_null(), strict=True)
            columns[name] = [
                cell if number is None or not is_typed or number.is_integer() else number
                for cell, number, is_typed in cells
            ]
    return list(columns.values())


def _has_numbers(text: pl.Series) -> bool:
    """Whether some cells could be numbers whose text is inexact or ambiguous."""
    return text.str.contains(r"^-?(0|\d+\.\d+)$").any()


def _narrow_dtype(series: pl.Series) -> pl.Series:
    """Excel stores every number as a float and every date with a time, but shows 7 and 2024-03-31."""
    if series.dtype.is_float() and ((series == series.round()) & (series.abs() < 2**53)).all():
        return series.cast(pl.Int64)
    if series.dtype == pl.Datetime and (series.dt.date() == _TIME_ONLY_DATE).all():
        return series.dt.time()
    return series.dt.date() if series.dtype == pl.Datetime and (series.dt.time() == time()).all() else series


def _scan_archive(name: str, content: bytes) -> bool:
    """Enforce the limits, and return whether any formula was never calculated."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            hint = "unpack the table, or save it as .xlsx or CSV"
            raise MlpError("this is a zip archive, but not an .xlsx workbook", location=name, hint=hint)
        size = sum(member.file_size for member in archive.infolist())
        check_limit(size, MAX_WORKBOOK_BYTES, "bytes in the unpacked workbook", name)
        sheets = [member for member in archive.namelist() if re.fullmatch(r"xl/worksheets/[^/]+", member)]
        return sum(_scan_sheet(name, archive.open(sheet)) for sheet in sheets) > 0


def _scan_sheet(name: str, file: IO[bytes]) -> bool:
    lacks_values = False
    columns, row_count = {b"A"}, 1
    while block := file.read(_BLOCK_BYTES) + file.readline(200):
        lacks_values |= b"</f>" in block and bool(_UNCALCULATED_FORMULA.search(block))
        columns.update(re.findall(rb' r="([A-Z]{1,7})\d+"[^>/]*+>', block))
        for tail in (block[-4096:], block):  # rows ascend, so the tail usually has the last one
            if rows := re.findall(rb' r="[A-Z]+(\d{1,10})"[^>/]*+>', tail):
                row_count = max(row_count, *map(int, rows))
                break
    last_column = max(columns, key=lambda letters: (len(letters), letters))
    column_count = sum((letter - 64) * 26**power for power, letter in enumerate(reversed(last_column)))
    check_limit(column_count, MAX_COLUMNS, "columns", name)
    if row_count * column_count > MAX_SHEET_CELLS:
        raise MlpError(
            "a sheet is too large",
            location=name,
            expected=f"at most {MAX_SHEET_CELLS:,} cells",
            found=f"the range A1:{last_column.decode()}{row_count}",
            hint="delete any stray cells beyond the table, or save it as CSV",
        )
    return lacks_values


@contextmanager
def _report_errors(name: str) -> Iterator[None]:
    try:
        yield
    except (fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise MlpError(
            "the workbook is damaged, truncated or protected by a password",
            location=name,
            found=str(error).partition("\n")[0][:200],
            hint="save it again as .xlsx, without a password",
        ) from None
