"""What pandas records in a Parquet file beyond the Parquet types (imports polars, and not pandas)."""

import re
from typing import NamedTuple

import msgspec
import polars as pl

from mlpcli.tables.values import UnsupportedTypeError

_MONTHS = ["JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC"]
_WEEKDAYS = ["SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT"]
_MONTHS_PER_PERIOD = {"Y": 12, "A": 12, "Q": 3, "M": 1}
_MICROSECONDS_PER_PERIOD = {"D": 86_400 * 10**6, "h": 3_600 * 10**6, "min": 60 * 10**6, "s": 10**6, "ms": 1000, "us": 1}


class RangeIndex(msgspec.Struct):
    """An index that is stored only as metadata."""

    name: str | int | None = None
    start: int = 0
    step: int = 1


class _Column(msgspec.Struct):
    field_name: str | None = None
    pandas_type: str = ""


class _Document(msgspec.Struct):
    index_columns: list[str | RangeIndex] = []
    columns: list[_Column] = []


class PandasMetadata(NamedTuple):
    index_names: set[str]
    categorical_names: set[str | None]
    range_index: RangeIndex | None
    """Only if it has a name"""


def parse_pandas_metadata(text: str | None) -> PandasMetadata:
    """Parse the `pandas` entry of a file's metadata. One that is absent or invalid declares nothing."""
    try:
        document = msgspec.json.decode(text or "{}", type=_Document)
    except msgspec.DecodeError:
        document = _Document()
    levels = document.index_columns
    return PandasMetadata(
        {level for level in levels if isinstance(level, str)},
        {column.field_name for column in document.columns if column.pandas_type == "categorical"},
        next((level for level in levels if isinstance(level, RangeIndex) and level.name is not None), None),
    )


def convert_extension(series: pl.Series) -> pl.Series:
    """Return a pandas Period as the timestamp of its start, and any other extension type as its storage."""
    dtype = series.dtype
    if not isinstance(dtype, pl.BaseExtension):
        return series
    ordinals = series.ext.storage()
    if dtype.ext_name() != "pandas.period":
        return ordinals
    match = re.search(r'"freq": *"\d*(\w+)-?(\w*)"', dtype.ext_metadata() or "")
    unit, anchor = match.groups() if match else ("", "")
    if unit in _MONTHS_PER_PERIOD and anchor in ("", *_MONTHS):  # the anchor is the last month of the fiscal year
        months = ordinals * _MONTHS_PER_PERIOD[unit] + _MONTHS.index(anchor or "DEC") - 11
        return pl.select(pl.datetime(pl.lit(1970 + months // 12), pl.lit(months % 12 + 1), 1)).to_series()
    if unit == "W" and anchor in _WEEKDAYS:  # week 1 of W-SUN starts on 1969-12-29
        ordinals, unit = ordinals * 7 - 10 + _WEEKDAYS.index(anchor), "D"
    if unit not in _MICROSECONDS_PER_PERIOD:
        raise UnsupportedTypeError(str(dtype))
    return (ordinals * _MICROSECONDS_PER_PERIOD[unit]).cast(pl.Datetime("us"))
