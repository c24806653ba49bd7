"""Columns that identify a row or an entity. They are no inputs, and a recurring one defines the groups of the split."""

from typing import Literal

import numpy as np
import polars as pl

from mlpcli.common.names import split_words
from mlpcli.tables.cell_formats import DateFormat, NumberFormat
from mlpcli.tables.loading import Column
from mlpcli.training.dataset.codes import to_series
from mlpcli.training.dataset.column_names import (
    could_be_id_name,
    is_category_name,
    is_id_name,
    is_person_name,
    is_time_name,
)

type IdentifierKind = Literal["a row counter", "an id", "an identifier", "uncertain"]
"""`an identifier` recurs in several rows, and `uncertain` is a category that could be one"""

_MIN_VALUES = 10
_MIN_UNIQUE_FRACTION = 0.7
_MIN_ROWS_PER_GROUP = 1.1
_MAX_ROWS_PER_GROUP = 20
_MIN_GROUPS_WITHOUT_NAME = 30
_MIN_ROWS_FOR_OFFSET_COUNTER = 200
_YEARS = 1500, 1950, 2100
"""The earliest first year, and the range of the last year"""
_SAMPLE_SIZE = 1_000
_PERSONAL_PATTERN = r"^[^@\s]+@[^@\s]+\.\w+$|^[0-9a-fA-F]{8}(-?[0-9a-fA-F]{4}){3}-?[0-9a-fA-F]{12,}$"
_SERIAL_PATTERN = r"^\p{L}{1,10}[-_ #]?\d{3,}$"
_FULL_NAME_PATTERN = r"^\p{Lu}[\p{L}'.-]*,?( \p{Lu}[\p{L}'.-]*){1,3}$"


def classify_identifier(column: Column) -> IdentifierKind | None:
    """Return what kind of identifier `column` is, judged by its name, its values and how often they recur."""
    if isinstance(column.format, DateFormat):
        return None
    is_numeric = isinstance(column.format, NumberFormat)
    if is_numeric and not _holds_integers(column):
        return None
    values = to_series(column).drop_nulls()
    if len(values) < _MIN_VALUES:
        return None
    distinct_count, name = values.n_unique(), column.name
    rows_per_value = len(values) / distinct_count
    if distinct_count < _MIN_VALUES:
        return None
    if is_numeric and rows_per_value == 1 and _is_counter(name, values):
        return "a row counter"

    has_few_rows = rows_per_value <= _MAX_ROWS_PER_GROUP
    sample = values.head(_SAMPLE_SIZE).cast(pl.String)
    is_personal = is_person_name(name) or _matches(sample, _PERSONAL_PATTERN)
    is_named = is_id_name(name) and (not is_category_name(name) or distinct_count > _MIN_UNIQUE_FRACTION * len(values))
    if is_personal or (is_named and has_few_rows):
        return "an identifier" if rows_per_value >= _MIN_ROWS_PER_GROUP else "an id"
    is_recurring = has_few_rows and rows_per_value >= _MIN_ROWS_PER_GROUP
    if not is_recurring or is_category_name(name) or distinct_count < _MIN_GROUPS_WITHOUT_NAME:
        return None
    if could_be_id_name(name) and len(values.rle()) == distinct_count:  # the rows of each value are consecutive
        return "an identifier"
    if is_numeric:
        return None
    if split_words(name) == ["name"] or _matches(sample, _FULL_NAME_PATTERN) or _is_serial(sample):
        return "an identifier"
    return "uncertain"


def _holds_integers(column: Column) -> bool:
    head = np.asarray(column.values[:_SAMPLE_SIZE])
    return isinstance(column.format, NumberFormat) and not column.format.unit and not np.any(head % 1 > 0)


def _is_counter(name: str, values: pl.Series) -> bool:
    """`values` are distinct integers. A counter may have been shuffled, or have lost rows to a split."""
    low, high, count = np.min(array := values.to_numpy()), np.max(array), len(values)
    if high - low >= (2 * count if count >= 2 * _MIN_VALUES else count) or is_time_name(name):
        return False
    is_years = _YEARS[0] <= low and _YEARS[1] <= high <= _YEARS[2]
    return is_id_name(name) or 0 <= low <= 1 + count / 20 or (count >= _MIN_ROWS_FOR_OFFSET_COUNTER and not is_years)


def _matches(sample: pl.Series, pattern: str) -> bool:
    return sample.str.contains(pattern).sum() >= 0.9 * len(sample)


def _is_serial(sample: pl.Series) -> bool:
    """One prefix followed by a number, as in C00017."""
    return _matches(sample, _SERIAL_PATTERN) and sample.str.extract(r"^(\D*)").n_unique() == 1
