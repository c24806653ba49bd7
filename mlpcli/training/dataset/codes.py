"""Columns as integer codes, for comparing rows."""

import numpy as np
import polars as pl

from mlpcli.nn import Array
from mlpcli.tables.loading import Column


def to_series(column: Column) -> pl.Series:
    """Return the cells of `column`, with null where they are missing."""
    if isinstance(column.values, np.ndarray):
        return pl.Series(column.values, nan_to_null=True)
    return column.values.replace("", None)


def compute_codes(values: pl.Series) -> Array:
    """Return a code [rows] from 0 for each distinct value in sorted order, with the missing cells last."""
    ranks = values.rank("dense")
    return ranks.fill_null((ranks.max() or 0) + 1).to_numpy().astype(np.intp) - 1  # type: ignore[operator]


def compute_group_codes(column: Column) -> Array:
    """Return a code [rows] for each value of `column`, in order of appearance. A missing cell is its own group."""
    values = to_series(column)
    codes, is_missing = compute_codes(values), values.is_null().to_numpy()
    codes[is_missing] += np.arange(is_missing.sum())
    return renumber_by_appearance(codes)


def renumber_by_appearance(keys: Array) -> Array:
    """Return codes [rows] from 0 that depend only on which of `keys` [rows] are equal."""
    _, first_rows, codes = np.unique(keys, return_index=True, return_inverse=True)
    return first_rows.argsort().argsort()[codes]
