"""Subtotals among the rows of a loaded table, as a pivot table or concatenated reports have them (imports polars)."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from mlpcli.nn import Array
from mlpcli.tables.footers import TOTAL_WORDS

_MIN_PROVEN_FRACTION = 0.8  # of the labeled rows; an ordinary category named Total is a sum only by chance


@np.errstate(all="ignore")
def find_subtotal_rows(texts: Sequence[pl.Series], numbers: Sequence[Array]) -> Array:
    """Return the indices of the rows that have a label such as `North total` and sum the rows above them.

    `texts` and `numbers` hold the table's text and number columns.
    """
    for text in texts:
        is_labeled = text.str.contains(rf"(?i)\b(?:{TOTAL_WORDS})\b").to_numpy()
        rows = np.flatnonzero(is_labeled)
        group_sizes = np.diff(rows, prepend=-1) - 1
        if not len(rows) or group_sizes.max() < 2:
            continue
        for values in numbers:
            running = np.where(is_labeled | np.isnan(values), 0, values).cumsum()[rows]
            is_proven = np.isclose(values[rows], np.diff(running, prepend=0), rtol=1e-4, atol=0)
            is_proven |= np.isclose(values[rows], running, rtol=1e-4, atol=0)
            # Small integers and repeated values equal a sum by chance.
            distinct = np.unique(values[rows][is_proven & (group_sizes > 1) & (values[rows] != 0)])
            is_precise = (np.abs(distinct) >= 100) | (distinct != distinct.round())
            if is_precise.any() and is_proven.mean() >= _MIN_PROVEN_FRACTION:
                return rows[is_proven]
    return np.empty(0, np.intp)
