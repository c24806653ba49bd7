"""Typed polars series to numbers or to text (imports polars). `values` has the same rules for one value."""

from typing import Any

import polars as pl

from mlpcli.nn import Array
from mlpcli.tables.cell_formats import DateFormat, NumberFormat, ValueFormat
from mlpcli.tables.conversion import Cells, convert_to_numbers, convert_to_text
from mlpcli.tables.parsing.shapes import parse_series
from mlpcli.tables.values import UnsupportedTypeError

_UNIFORM_DTYPES: dict[type, type[pl.DataType]] = {str: pl.String, bool: pl.Boolean, int: pl.Int64, float: pl.Float64}


def has_matrix_dtype(dtype: pl.DataType) -> bool:
    """Whether columns of `dtype` convert to a NumPy matrix of numbers together with any other such columns."""
    return isinstance(dtype, pl.Float32 | pl.Float64 | pl.Int8 | pl.Int16 | pl.Int32 | pl.Int64 | pl.UInt8)


def pack_values(values: list[Any]) -> Cells:
    """Return `values` as a series if they all have the same basic type, which makes later steps vectorized."""
    types = set(map(type, values)) - {type(None)}
    if len(types) == 1 and (dtype := _UNIFORM_DTYPES.get(types.pop())):
        try:
            return pl.Series(values, dtype=dtype)
        except OverflowError, TypeError, UnicodeError:  # a huge integer, or a lone surrogate
            pass
    return values


def convert_series_to_numbers(series: pl.Series, cell_format: ValueFormat) -> tuple[Array, Array]:
    """See `convert_to_numbers`."""
    dtype = series.dtype
    if isinstance(dtype, pl.Object):
        return convert_to_numbers(series.to_list(), cell_format)
    if isinstance(cell_format, NumberFormat):
        if isinstance(dtype, pl.Float32 | pl.Float64):
            return convert_to_numbers(series.to_numpy(), cell_format)
        if dtype.is_numeric() or dtype == pl.Boolean:
            return convert_to_numbers(series.cast(pl.Float64).to_numpy(), cell_format)
        if dtype == pl.Duration:
            return convert_to_numbers(_compute_seconds(series), cell_format)
    if isinstance(cell_format, DateFormat) and dtype in (pl.Date, pl.Datetime, pl.Time):
        return convert_to_numbers(_compute_seconds(series), NumberFormat())
    return parse_series(convert_series_to_text(series), cell_format)


def convert_series_to_text(series: pl.Series) -> pl.Series:
    """See `convert_to_text`."""
    dtype = series.dtype
    if dtype.is_nested():
        raise UnsupportedTypeError(str(dtype))
    if dtype in (pl.Object, pl.Binary):
        return convert_to_text(series.to_list())
    if dtype == pl.Duration:
        return convert_to_text(_compute_seconds(series))
    if isinstance(dtype, pl.Datetime):
        utc = series.dt.epoch("us").cast(pl.Datetime("us"))
        return utc.dt.to_string("%Y-%m-%d %H:%M:%S%.f" + ("+00:00" if dtype.time_zone else ""))
    if dtype == pl.Time:
        return series.dt.to_string("%H:%M:%S%.f")
    text = (series.fill_nan(None) if dtype.is_float() else series).cast(pl.String)
    is_empty = text == ""
    return text.set(is_empty.fill_null(False), None) if is_empty.any() else text


def _compute_seconds(series: pl.Series) -> Array:
    if series.dtype == pl.Time:
        microseconds = series.to_physical() // 1000
    else:
        microseconds = series.dt.total_microseconds() if series.dtype == pl.Duration else series.dt.epoch("us")
    return microseconds.cast(pl.Float64).to_numpy() / 1e6
