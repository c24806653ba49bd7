"""Totals, averages and notes below a table. A label alone proves nothing, since a company can be named Total."""

import math
import re
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from mlpcli.nn import Array
from mlpcli.tables.cell_formats import NumberFormat, ValueFormat
from mlpcli.tables.parsing.dates import is_date
from mlpcli.tables.parsing.numbers import is_word, parse_readings

MAX_FOOTER_ROWS = 10
TOTAL_WORDS = (
    "(?:sub)?totals?|sum|gesamt(?:summe|ergebnis)?|summe|totaal|total[et]|totaux|somme|suma|итого|[合总][计計]"
)

_STATISTIC = re.compile(
    r"(?:average|avg|mean|median|min(?:imum)?|max(?:imum)?|count|std\.? ?(?:dev)?|mittelwert|durchschnitt|moyenne):?",
    re.IGNORECASE,
)
_LABEL = re.compile(
    rf"(?:grand |sub-|overall )?(?:{TOTAL_WORDS})\b.{{0,40}}|.{{1,40}} totals?:?|all|overall|{_STATISTIC.pattern}",
    re.IGNORECASE,
)
_MAX_EXAMINED_CELLS = 30
_MIN_ROWS_TO_PROVE = 5
_MIN_SIGNIFICANT_DIGITS = 3  # fewer can equal an aggregate by chance


class Row(NamedTuple):
    line: int
    cells: Sequence[str]


class ColumnSummary(NamedTuple):
    format: ValueFormat
    total: float = 0.0
    value_count: float = 0.0

    @property
    def mean(self) -> float:
        return self.total / max(1, self.value_count)

    def parse_number(self, cell: str) -> float | None:
        """Return the value of `cell`, or None if it is missing, invalid or a date."""
        value = self.format.parse_cell(cell) if isinstance(self.format, NumberFormat) else None
        return None if value is None or math.isnan(value) else value

    def exclude(self, cells: Sequence[str]) -> ColumnSummary:
        values = [value for cell in cells if (value := self.parse_number(cell)) is not None]
        return ColumnSummary(self.format, self.total - sum(values), self.value_count - len(values))


class ColumnSums:
    """The sum and count of each column's values, accumulated over batches on any threads."""

    def __init__(self, column_count: int) -> None:
        self._sums, self._counts = np.zeros(column_count), np.zeros(column_count)
        self._batch_count = 0
        self._condition = threading.Condition()

    @np.errstate(all="ignore")
    def add(self, numbers: Array) -> bool:
        """Add the finite values of `numbers` [rows, columns], and return whether all of them are finite."""
        sums, counts = numbers.sum(axis=0), len(numbers)
        if not (is_all_finite := bool(np.isfinite(sums).all())):
            is_finite = np.isfinite(numbers)
            sums, counts = np.where(is_finite, numbers, 0).sum(axis=0), is_finite.sum(axis=0)
            is_all_finite = bool(is_finite.all())
        with self._condition:
            self._sums += sums
            self._counts += counts
        return is_all_finite

    @contextmanager
    def track_batch(self) -> Iterator[None]:
        """Count a batch as done when the block exits, even by an exception."""
        try:
            yield
        finally:
            with self._condition:
                self._batch_count += 1
                self._condition.notify_all()

    def summarize(self, columns: Sequence[tuple[int, ValueFormat]], batch_count: int) -> dict[int, ColumnSummary]:
        """Wait until `batch_count` batches are done, and return the summaries of `columns` by index."""
        with self._condition:
            self._condition.wait_for(lambda: self._batch_count >= batch_count)
        rows = zip(columns, self._sums.tolist(), self._counts.tolist(), strict=True)
        return {index: ColumnSummary(cell_format, total, count) for (index, cell_format), total, count in rows}


def _has_summary_label(cells: Sequence[str]) -> bool:
    """Whether the first word among `cells` is a label such as Total."""
    return bool(_LABEL.fullmatch(next((cell.strip(" *") for cell in cells[:_MAX_EXAMINED_CELLS] if is_word(cell)), "")))


def find_footer(last_rows: Sequence[Row], summarize: Callable[[], Mapping[int, ColumnSummary]]) -> Sequence[Row]:
    """Return those of the table's `last_rows` that are not data.

    `summarize` returns the number and date columns by index, with sums that include `last_rows`.
    """
    end = _count_rows_before(last_rows, _is_note)
    rows = last_rows[:end]
    start = _count_rows_before(rows, lambda row: _has_summary_label(row.cells))
    if start == end and _could_be_unlabeled_totals(rows):
        start -= 1
    if start < end:
        columns = summarize()
        for first in range(start, end):
            above = {
                index: column.exclude([row.cells[index] for row in rows[first:]]) for index, column in columns.items()
            }
            proven = [_is_summary(row, above) for row in rows[first:]]
            if proven[0] or (any(proven) and any(map(_STATISTIC.fullmatch, rows[first].cells))):
                return last_rows[first:]
    # A row with only its first cell filled is a note only if a blank line separates it from the table.
    notes = last_rows[end:]
    return notes if rows and notes and notes[0].line > rows[-1].line + 1 else ()


def _count_rows_before(rows: Sequence[Row], is_trailing: Callable[[Row], bool]) -> int:
    return next((count for count in range(len(rows), 0, -1) if not is_trailing(rows[count - 1])), 0)


def _could_be_unlabeled_totals(rows: Sequence[Row]) -> bool:
    """Whether the last of `rows` has no words, and in most columns the largest magnitude."""
    if len(rows) < 2 or any(map(is_word, rows[-1].cells[:_MAX_EXAMINED_CELLS])):
        return False
    votes = []
    for cells in zip(*(row.cells[:_MAX_EXAMINED_CELLS] for row in rows), strict=True):
        *above, last = (
            abs(each.with_dot or each.with_comma or 0) if each else 0 for each in map(parse_readings, cells)
        )
        if last:
            votes.append(last > max(above) or "." in cells[-1][-4:-3])  # 1.234 may be 1234
    return 2 * sum(votes) >= max(1, len(votes))


def _is_note(row: Row) -> bool:
    """Whether `row` is only a phrase in the first column, such as `Source: annual report`."""
    first, *others = row.cells
    return bool(others) and not any(others) and " " in first and is_word(first) and not is_date(first)


def _is_summary(row: Row, above: Mapping[int, ColumnSummary]) -> bool:
    is_labeled = _has_summary_label(row.cells)
    if is_labeled and any(_LABEL.fullmatch(row.cells[index].strip(" *")) for index in above):
        return True  # the label stands where a number or a date belongs
    row_count = max((column.value_count for column in above.values()), default=0)
    values = {index: value for index in above if (value := above[index].parse_number(row.cells[index])) is not None}
    precise = {index for index in values if _count_significant_digits(row.cells[index]) >= _MIN_SIGNIFICANT_DIGITS}
    sums = {index for index, value in values.items() if _is_close(row.cells[index], value, above[index].total)}
    if not is_labeled:
        strictness = 2 if all(row.cells) else 1  # a row of totals usually has an empty cell
        is_proven = sums == values.keys() and len(precise) >= strictness
        return is_proven and row_count >= _MIN_ROWS_TO_PROVE * strictness
    if not values:  # the totals, if any, are in columns that are not read
        return row_count >= 2 and sum(map(is_word, row.cells)) == 1
    if sums & precise and row_count >= _MIN_ROWS_TO_PROVE:
        return True
    means = {index for index in precise if _is_close(row.cells[index], values[index], above[index].mean)}
    return row_count >= 2 and 2 * sum(values[index] != 0 for index in sums | means) > len(values)


def _count_significant_digits(cell: str) -> int:
    return len(re.sub(r"\D", "", cell.lower().partition("e")[0]).lstrip("0"))


def _is_close(cell: str, value: float, aggregate: float) -> bool:
    """Whether `aggregate` rounds to `value` at the precision of `cell`, allowing for rounded terms."""
    digits = _count_significant_digits(cell)
    last_digit = 10.0 ** (math.floor(math.log10(abs(value))) - digits + 1) if value else 0.0
    return abs(value - aggregate) <= 0.51 * last_digit + 1e-4 * abs(value)
