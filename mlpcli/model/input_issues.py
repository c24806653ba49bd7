"""Missing, unknown and out-of-range cells: counted for warnings, or refused in strict mode."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice

import numpy as np

from mlpcli.common.diagnostics import Diagnostic, Excerpt, Message, MlpError, Option, create_warning
from mlpcli.common.formatting import format_count, format_names, quote_value
from mlpcli.encoders.base import ColumnEncoder, InputIssue, Values
from mlpcli.encoders.table import EncodedRows

_MAX_EXAMPLES, _EXAMPLE_CANDIDATES = 3, 20
_MAX_LISTED_COLUMNS = 8
_EXCESS_STANDARD_DEVIATIONS = 4


@dataclass
class InputIssueCounts:
    """Keyed by the kind of issue and the index of the column."""

    counts: Counter[tuple[str, int]] = field(default_factory=Counter)
    examples: dict[tuple[str, int], list[str]] = field(default_factory=dict)

    @classmethod
    def from_rows(cls, rows: EncodedRows, columns: Sequence[ColumnEncoder]) -> InputIssueCounts:
        result = cls()
        for index, issue in rows.issues:
            result.counts[issue.kind, index] = int(np.count_nonzero(issue.mask))
            if issue.kind != "missing":
                result.examples[issue.kind, index] = _list_examples(columns[index], rows.values[index], issue)
        return result

    def update(self, other: InputIssueCounts) -> None:
        self.counts.update(other.counts)
        self.examples = other.examples | self.examples

    def create_diagnostics(self, columns: Sequence[ColumnEncoder], row_count: int) -> Iterator[Diagnostic]:
        """Yield one diagnostic for all missing cells, and one for each other issue in each of `columns`."""
        missing = [(count, index) for (kind, index), count in self.counts.most_common() if kind == "missing"]
        if missing:
            listed = ", ".join(
                f"{count:,} in {quote_value(columns[index].name)}" for count, index in missing[:_MAX_LISTED_COLUMNS]
            )
            if (rest := len(missing) - _MAX_LISTED_COLUMNS) > 0:
                listed += f", and more in {format_count(rest, 'other column')}"
            yield create_warning(f"filled in {format_count(sum(n for n, _ in missing), 'missing cell')}: {listed}")
        for (kind, index), examples in sorted(self.examples.items()):
            column, count = columns[index], self.counts[kind, index]
            cells = f"{format_count(count, 'cell')} of {quote_value(column.name)}"
            such_as = Excerpt(f", such as {format_names(examples)}")
            if kind == "out_of_range":
                domain = Excerpt(f" of {column.describe_domain()}")
                yield create_warning(
                    t"{cells} had a value far outside the training range{domain}{such_as}; "
                    t"those predictions are unreliable"
                )
            elif expected := column.unknown_fraction * row_count:  # rare categories are normal at their training rate
                is_excess = count > expected + _EXCESS_STANDARD_DEVIATIONS * math.sqrt(expected)
                message = t"{cells} had a category that was rare or never seen in training{such_as}"
                yield Diagnostic("warning" if is_excess else "notice", t"{message}, and counted as a rare category")
            else:
                message = t"{cells} had a category never seen in training{such_as}"
                yield create_warning(t"{message}, and counted as the average category")


def check_strictly(column: ColumnEncoder, values: Values, issue: InputIssue, location: Message) -> None:
    """Raise the error of strict mode for `issue`, unless training saw the same."""
    hint = t"correct the cell, or omit {Option('strict')}"
    if issue.kind == "missing":
        if column.has_missing:
            return
        raise MlpError("the cell is missing, and none of this column was in training", location=location, hint=hint)
    if issue.kind == "out_of_range":
        message = "far outside the training range"
    else:
        message = "rare or never seen in training" if column.unknown_fraction else "never seen in training"
    found = quote_value(_list_examples(column, values, issue)[0])
    raise MlpError(message, location=location, expected=column.describe_domain(), found=found, hint=hint)


def format_examples(column: ColumnEncoder, values: Iterable[object]) -> list[str]:
    """Return a few distinct ones of the first `values` of `column`, as text."""
    return list(dict.fromkeys(map(column.format_value, islice(values, _EXAMPLE_CANDIDATES))))[:_MAX_EXAMPLES]


def _list_examples(column: ColumnEncoder, values: Values, issue: InputIssue) -> list[str]:
    return format_examples(column, (values[int(row)] for row in np.flatnonzero(issue.mask)))
