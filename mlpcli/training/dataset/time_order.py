"""Whether a date column orders the rows of a table."""

from collections.abc import Iterable, Sequence

import numpy as np

from mlpcli.nn import Array
from mlpcli.tables.cell_formats import DateFormat, NumberFormat, TextFormat
from mlpcli.tables.loading import Column
from mlpcli.training.dataset.codes import compute_group_codes
from mlpcli.training.dataset.column_names import is_period_name

_MIN_DISTINCT_TIMES = 4
_MIN_COMPARED_ROWS = 15
_MIN_AGREEMENT = 0.95
_MAX_GROUPED_ROWS = 20_000
_MAX_GROUPING_COLUMNS = 20
_DAY = 86_400


def find_time_column(columns: Sequence[Column], identifiers: Sequence[Column]) -> Column | None:
    """Return the first of `columns` whose dates rise or fall, overall or within the groups of another column."""
    categories = [column for column in columns if isinstance(column.format, TextFormat)]
    groupings = [*identifiers, *categories[:_MAX_GROUPING_COLUMNS]]
    candidates = sorted(
        filter(is_time_candidate, columns), key=lambda column: not isinstance(column.format, DateFormat)
    )
    return next((column for column in candidates if _orders_rows(np.asarray(column.values), groupings)), None)


def is_time_candidate(column: Column) -> bool:
    """Return whether `column` holds dates or years, rather than times of day."""
    if isinstance(column.format, DateFormat):
        return bool((np.abs(np.asarray(column.values)) >= _DAY).any())
    return isinstance(column.format, NumberFormat) and is_period_name(column.name)


def _orders_rows(times: Array, groupings: Iterable[Column]) -> bool:
    rows = np.flatnonzero(~np.isnan(times))
    sample = times[rows[:: 1 + len(rows) // _MAX_GROUPED_ROWS]]
    if len(rows) < _MIN_COMPARED_ROWS or len(np.unique(sample)) < _MIN_DISTINCT_TIMES:
        return False
    ranks = np.sort(sample).searchsorted(sample)  # a log whose entries arrive slightly late is in order too
    if _is_monotonic(np.diff(times[rows])) or abs(np.corrcoef(ranks, np.arange(len(ranks)))[0, 1]) >= _MIN_AGREEMENT:
        return True
    rows = rows[:_MAX_GROUPED_ROWS]
    for column in groupings:
        groups = compute_group_codes(column.take(rows))
        order = np.argsort(groups, kind="stable")
        steps = np.diff(times[rows][order])[np.diff(groups[order]) == 0]
        if np.count_nonzero(steps) >= _MIN_COMPARED_ROWS and _is_monotonic(steps):
            return True
    return False


def _is_monotonic(steps: Array) -> bool:
    rises, falls = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
    return bool(max(rises, falls) >= _MIN_AGREEMENT * (rises + falls))
