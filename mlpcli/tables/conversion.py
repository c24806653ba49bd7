"""A reader's column, in whatever type the source has, to numbers or to text."""

from contextlib import suppress
from typing import TYPE_CHECKING, Any, TypeGuard

import numpy as np

from mlpcli.nn import Array
from mlpcli.tables.cell_formats import NumberFormat, ValueFormat
from mlpcli.tables.values import format_value, is_nested, parse_value

if TYPE_CHECKING:
    import polars as pl

type Cells = list[Any] | Array | pl.Series
"""Python values of any types, an array of numbers or booleans, or a typed series"""

NO_ROWS = np.empty(0, np.intp)
_MIN_VECTORIZED_ROWS = 200


def convert_to_numbers(cells: Cells, cell_format: ValueFormat) -> tuple[Array, Array]:
    """Return the values [rows], with NaN for missing and invalid cells, and the indices of the invalid ones.

    An array of numbers passes through unchanged, so it may hold infinities.
    """
    if isinstance(cells, np.ndarray) and isinstance(cell_format, NumberFormat):
        return mask_missing_numbers(cells, cell_format), NO_ROWS
    if not isinstance(cells, list | np.ndarray):
        from mlpcli.tables.series import convert_series_to_numbers

        return convert_series_to_numbers(cells, cell_format)
    is_long = len(cells) >= _MIN_VECTORIZED_ROWS and isinstance(cell_format, NumberFormat)
    if is_long and set(map(type, cells)) <= {float, int, type(None)}:
        with suppress(OverflowError):
            return convert_to_numbers(np.array(cells, np.float64), cell_format)
    results = [parse_value(cell, cell_format) for cell in cells]
    invalid = np.flatnonzero([result is None for result in results]) if None in results else NO_ROWS
    return np.array(results, np.float64), invalid


def mask_missing_numbers(values: Array, number_format: NumberFormat) -> Array:
    """Replace the numeric missing markers of `number_format`, such as -999, with NaN."""
    if not number_format.missing:
        return values
    markers = np.array(number_format.missing_numbers, values.dtype if values.dtype.kind == "f" else np.float64)
    return np.where(np.isin(values, markers), np.nan, values)


def convert_to_text(cells: Cells) -> pl.Series:
    """Return a String series that is null where a cell is empty."""
    import polars as pl

    from mlpcli.tables.series import convert_series_to_text

    if isinstance(cells, np.ndarray):
        is_supported = cells.dtype.isnative and cells.dtype not in (np.float16, np.longdouble)
        return convert_series_to_text(pl.Series(cells if is_supported else cells.astype(np.float64)))
    if isinstance(cells, list):
        return pl.Series([_format_scalar(cell) or None for cell in cells], dtype=pl.String)
    return convert_series_to_text(cells)


def is_text_series(cells: Cells) -> TypeGuard[pl.Series]:
    return not isinstance(cells, list | np.ndarray) and type(cells.dtype).__name__ == "String"


def list_values(cells: Cells) -> list[Any]:
    """Return `cells` as Python values."""
    return cells if isinstance(cells, list) else list(cells) if isinstance(cells, np.ndarray) else cells.to_list()


def _format_scalar(value: object) -> str:
    if isinstance(value, str):  # a lone surrogate has no UTF-8 form
        return value if value.isascii() else value.encode(errors="backslashreplace").decode()
    return format_value(value)


def list_text_sample(cells: Cells) -> list[str]:
    """Return the cells that are neither null nor typed as numbers, as text."""
    if isinstance(cells, np.ndarray):
        return []
    if not isinstance(cells, list):
        dtype = cells.dtype
        if dtype.is_numeric():
            return []
        cells = (convert_to_text(cells) if dtype.is_temporal() else cells).to_list()
    others = (cell for cell in cells if not isinstance(cell, int | float | np.number | np.bool_))
    return [text for cell in others if (text := "nested" if is_nested(cell) else format_value(cell))]
