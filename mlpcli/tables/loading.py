"""A whole table in memory, with each column's format inferred (imports polars)."""

import math
from collections.abc import Collection, Sequence
from copy import replace
from dataclasses import dataclass
from datetime import date, time, timedelta
from decimal import Decimal
from numbers import Number
from tempfile import SpooledTemporaryFile

import numpy as np
import polars as pl

from mlpcli.nn import Array
from mlpcli.tables.cell_errors import create_cell_error
from mlpcli.tables.cell_formats import CellFormat, DateFormat, NumberFormat, TextFormat
from mlpcli.tables.codes import has_code_name
from mlpcli.tables.column_store import ColumnStore, join_text
from mlpcli.tables.conversion import Cells, list_values
from mlpcli.tables.inference import TextColumn, is_missing_marker
from mlpcli.tables.parsing.numbers import is_number
from mlpcli.tables.subtotals import find_subtotal_rows
from mlpcli.tables.table import SAMPLE_ROWS, LabelType, Table
from mlpcli.tables.values import format_value, is_null

_MAX_BUFFERED_BYTES = 16 << 20
_BOOLEAN_LABELS = ["true", "false", "yes", "no", "t", "f", "y", "n"]


@dataclass(frozen=True)
class Column:
    name: str
    format: CellFormat
    values: Array | pl.Series
    """[rows]: float64 with NaN for missing values, or for `TextFormat` stripped text with "" for them"""
    label_type: LabelType = "text"
    text: pl.Series | None = None
    """The cells as typed, for a target only"""
    is_declared_categorical: bool = False

    def take(self, indices: Array) -> Column:
        """Return the rows at `indices`."""
        values = self.values.gather(indices) if isinstance(self.values, pl.Series) else self.values[indices]
        return replace(self, values=values, text=None if self.text is None else self.text.gather(indices))


def load_columns(
    table: Table,
    indices: Sequence[int],
    *,
    as_text: Collection[int] = (),
    targets: Collection[int] = (),
    worker_count: int = 1,
) -> tuple[dict[int, Column], Array]:
    """Read the columns `indices` of `table`, and return them by index, with each row's line [rows].

    The columns in `as_text` are text whatever they hold. Those in `targets` also keep their cells as typed.
    """
    indices = list(dict.fromkeys(indices))
    as_text = {*as_text, *filter(table.is_declared_categorical, indices)}
    with SpooledTemporaryFile(_MAX_BUFFERED_BYTES) as spool:
        store = ColumnStore(table, indices, as_text, spool, worker_count)

        def create_column(index: int) -> Column:
            with table.reject_unsupported_type(index):
                return _create_column(table, store, index, index in as_text, index in targets)

        columns, lines = list(map(create_column, indices)), store.lines  # one at a time, to bound the memory
    texts = [column.values for column in columns if isinstance(column.values, pl.Series)]
    numbers = [np.asarray(column.values) for column in columns if isinstance(column.format, NumberFormat)]
    if len(subtotals := find_subtotal_rows(texts, numbers)):
        table.report_skipped_lines("subtotal", lines[subtotals].tolist())
        rows = np.delete(np.arange(len(lines)), subtotals)
        columns, lines = [column.take(rows) for column in columns], lines[rows]
    return dict(zip(indices, columns, strict=True)), lines


def is_missing_label(text: pl.Series) -> Array:
    """Return whether each cell of `text` is empty or a marker such as NA [rows]."""
    return is_missing_marker(text.str.strip_chars()).to_numpy()


def _create_column(table: Table, store: ColumnStore, index: int, is_text: bool, is_target: bool) -> Column:
    kinds = set().union(*(_list_kinds(part) for part in store.parts[index] if len(part)))
    label_type: LabelType = "integer" if kinds == {"integer"} else "boolean" if kinds == {"boolean"} else "text"
    cell_format, values = (TextFormat(), None) if is_text else _read_values(table, store, index, kinds)
    text = _clear_missing_labels(store.read_text(index), values, table.options.missing) if is_target else None
    cells = values if values is not None else store.read_text(index) if text is None else text
    del store.parts[index]
    return Column(table.columns[index], cell_format, cells, label_type, text, table.is_declared_categorical(index))


def _read_values(table: Table, store: ColumnStore, index: int, kinds: set[str]) -> tuple[CellFormat, Array | None]:
    """Return the format of column `index`, and its values [rows] unless it is text."""
    missing = table.options.missing
    if kinds == {"boolean"}:
        return TextFormat(), None
    if kinds == {"date"}:
        return DateFormat(missing=missing), store.convert_column(index, DateFormat())[0]
    if kinds <= {"integer", "float"}:
        number_format = NumberFormat(missing=missing)
        values, is_valid = store.convert_column(index, number_format)
        if not is_valid:
            text = store.read_text(index)
            row = int((np.isinf(values) | (np.isnan(values) & ~is_missing_marker(text, missing).to_numpy())).argmax())
            raise create_cell_error(text[row], number_format, table.format_location(store.lines[row], index))
        if not _could_be_codes(table, index, values):
            has_commas = store.decimal == "," and bool((values % 1 > 0).any())
            return replace(number_format, decimal="," if has_commas else None), values
    if table.has_typed_cells and "float" in kinds:
        text = join_text([list(map(_remove_decimal_mark, list_values(part))) for part in store.parts[index]])
    else:
        text = store.read_text(index)
    return TextColumn(table, index, text, store.lines).infer_values()


def _could_be_codes(table: Table, index: int, values: Array) -> bool:
    """Whether the text of a column that was parsed as numbers must be examined."""
    filled = values[~np.isnan(values)]
    cells = [format_value(int(value) if value.is_integer() else value) for value in filled[:SAMPLE_ROWS].tolist()]
    if not cells:
        return False
    if table.has_typed_cells:
        could_be_dates = bool(table.options.date_format) and all(map(str.isdigit, cells))
        return could_be_dates or has_code_name(table.columns[index], cells)
    # Integers of one width in the sample and a shorter one below it may have leading zeros.
    widths = {len(cell) if cell.isdigit() else 0 for cell in cells}
    return len(widths) == 1 and (width := widths.pop()) >= 3 and filled.min() < 10.0 ** (min(width, 99) - 1)


def _clear_missing_labels(text: pl.Series, values: Array | None, missing: tuple[str, ...]) -> pl.Series:
    """NA is a missing target among numbers, true and false, or yes and no. Among other labels it is a class."""
    if values is not None:
        is_cleared = pl.Series(np.isnan(values))
    else:
        is_marker = is_missing_marker(text, missing)
        labels = text.filter(~is_marker).unique()
        is_boolean = labels.str.to_lowercase().is_in(_BOOLEAN_LABELS).all()
        has_markers = len(labels) > 1 and (is_boolean or all(map(is_number, labels)))
        is_cleared = is_marker if has_markers else text.str.to_lowercase().is_in(list(missing))
    return text.set(is_cleared, "") if is_cleared.any() else text


def _remove_decimal_mark(value: object) -> object:
    """Spell the float 1.234 as 1234e-3, so that it is neither ambiguous nor evidence about the text beside it."""
    if not isinstance(value, float | np.floating | Decimal) or not math.isfinite(value):
        return value
    if value == int(value):
        return int(value)
    mantissa, _, exponent = np.format_float_scientific(float(value), trim="-").partition("e")
    whole, _, fraction = mantissa.partition(".")
    return f"{whole}{fraction}e{int(exponent) - len(fraction)}"


def _list_kinds(cells: Cells) -> set[str]:
    """Return the kinds of value among `cells`: integer, float, boolean, date and text."""
    if isinstance(cells, np.ndarray):
        return {{"f": "float", "b": "boolean"}.get(cells.dtype.kind, "integer")}
    if isinstance(cells, list) or cells.dtype == pl.Object:
        examples = {type(cell): cell for cell in cells if not is_null(cell)}
        return set(map(_get_kind, examples.values()))
    if cells.null_count() == len(cells):
        return set()
    dtype = cells.dtype
    if dtype.is_numeric() or dtype == pl.Duration:
        return {"integer" if dtype.is_integer() else "float"}
    return {"boolean" if dtype == pl.Boolean else "date" if dtype.is_temporal() else "text"}


def _get_kind(value: object) -> str:
    match value:
        case bool() | np.bool_():
            return "boolean"
        case timedelta() | np.timedelta64():
            return "float"
        case int() | np.integer():
            return "integer"
        case Number():
            return "float"
        case date() | time() | np.datetime64():
            return "date"
        case _:
            return "text"
