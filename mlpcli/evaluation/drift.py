"""Columns whose distribution differs from that of training."""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from mlpcli.encoders.base import ColumnEncoder, Values
from mlpcli.nn import Array

_MIN_STABILITY_INDEX = 0.2  # the conventional boundary of a large shift
_CHANCE_STANDARD_DEVIATIONS = 5


class ColumnDrift(Struct, frozen=True):
    column: str
    psi: float
    """The population stability index, in excess of what sampling alone gives"""


def count_bins(columns: Sequence[ColumnEncoder], values: Sequence[Values]) -> list[Array]:
    """Return a histogram of `values` for each of `columns`. The histograms of batches add up."""
    pairs = zip(columns, values, strict=True)
    return [column.count_bins(cells) if column.distribution else np.empty(0) for column, cells in pairs]


def find_drifted_columns(
    columns: Sequence[ColumnEncoder], histograms: Sequence[Array], training_row_count: int
) -> list[ColumnDrift]:
    """Return the columns whose shift is both large and beyond chance, the largest first."""
    drifted = []
    for column, counts in zip(columns, histograms, strict=True):
        if not column.distribution or not (row_count := counts.sum()):
            continue
        # Half a row in each bin keeps the logarithm finite.
        floor = 0.5 / min(row_count, training_row_count)
        expected, actual = np.array(column.distribution), counts / row_count
        psi = float((actual - expected) @ np.log(actual.clip(floor) / expected.clip(floor)))
        # Without drift the index is about chi-squared times `unit`.
        unit, degrees = 1 / row_count + 1 / training_row_count, max(1, int(np.count_nonzero(expected)) - 1)
        excess = psi - unit * degrees
        if excess > max(_MIN_STABILITY_INDEX, _CHANCE_STANDARD_DEVIATIONS * unit * (1 + np.sqrt(2 * degrees))):
            drifted.append(ColumnDrift(column.name, float(excess)))
    return sorted(drifted, key=lambda drift: -drift.psi)
