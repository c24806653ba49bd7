"""The separator of a file's head, and the row width that it gives."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from mlpcli.tables.options import WHITESPACE
from mlpcli.tables.parsing.dates import is_date
from mlpcli.tables.parsing.missing import is_missing
from mlpcli.tables.parsing.numbers import is_number, is_word
from mlpcli.tables.readers.header import contains_names
from mlpcli.tables.readers.text.records import Record, RecordError, UnclosedQuoteError, read_records
from mlpcli.tables.table import SAMPLE_ROWS

_SEPARATORS = ("\t", ";", "|", ",", WHITESPACE)  # earlier ones win ties, being less likely inside a cell
_MAX_SAMPLE_CELLS = 15_000
_MIN_SAMPLE_ROWS = 10


@dataclass
class HeadSplit:
    """The first records of a file under one separator."""

    separator: str
    records: list[Record]
    error: RecordError | None
    """The fault that ended the records early"""

    def __post_init__(self) -> None:
        self.width = find_usual_width(self.records)
        self.regular_records = [record for record in self.records if record.has_width(self.width)]

    @property
    def regular_fraction(self) -> float:
        """The fraction of records with the usual width. Those above the first, perhaps titles, have little weight."""
        title_count = self.records.index(self.regular_records[0])
        return len(self.regular_records) / (len(self.records) - 0.9 * title_count + (self.error is not None))

    @property
    def numeric_fraction(self) -> float:
        cells = [cell for record in self.regular_records[-10:] for cell in record.cells[:50] if cell]
        return sum(not is_word(cell) and cell[-1] != "," for cell in cells) / max(1, len(cells))

    def is_better_than(self, other: HeadSplit) -> bool:
        regularity = self.regular_fraction - other.regular_fraction
        numbers = self.numeric_fraction - other.numeric_fraction
        return (regularity > 0.25 and numbers > -0.25) or (
            regularity >= 0 and numbers >= 0 and regularity + numbers > 0
        )


def find_usual_width(records: list[Record]) -> int:
    # Titles can outnumber a short table's rows, so the count starts just above the first number.
    numeric = (index for index, record in enumerate(records) if any(map(is_number, record.cells[:50])))
    rows = records[max(0, next(numeric, 0) - 1) :]
    widths = Counter(len(record.cells) for record in rows)
    return max(widths, key=lambda width: (sum(row.has_width(width) for row in rows), width), default=0)


def split_head(head: str, start: int, line: int, separator: str, is_whole_file: bool) -> HeadSplit:
    """Parse the first records of `head`, from the offset `start` on `line`."""
    records, cell_count, error = [], 0, None
    try:
        for record in read_records(head, separator, start, line):
            records.append(record)
            cell_count += len(record.cells)
            if len(records) == SAMPLE_ROWS or (cell_count > _MAX_SAMPLE_CELLS and len(records) >= _MIN_SAMPLE_ROWS):
                break
    except RecordError as fault:
        error = fault if is_whole_file or not isinstance(fault, UnclosedQuoteError) else None
    return HeadSplit(separator, records, error)


def choose_separator(
    head: str, start: int, line: int, decimal: str | None, is_whole_file: bool, expected_names: Collection[str]
) -> HeadSplit:
    """Return the split of `head` with the most regular and numeric rows."""
    allows_comma = decimal != "," or '"' in head
    default = "," if allows_comma else ";"
    splits = {
        separator: split_head(head, start, line, separator, is_whole_file)
        for separator in _SEPARATORS
        if (separator in head or separator == default) and (separator != "," or allows_comma)
    }
    if _has_single_name_header(splits[default], splits.values(), expected_names):
        comma = splits[default]
        is_numeric = comma.width == 1 and comma.numeric_fraction > 0
        return comma if is_numeric else split_head(head, start, line, "\t", is_whole_file)
    best = None
    for split in splits.values():
        if split.width > 1 and (best is None or split.is_better_than(best)):
            best = split
    if best and best.separator in (",", WHITESPACE) and _is_one_column(head, best, expected_names):
        return split_head(head, start, line, "\t", is_whole_file)
    # With one column, a separator that failed outright reveals a fault that the others have ignored.
    failed = (split for split in splits.values() if not split.records and split.separator != WHITESPACE)
    return best or next(failed, splits[default])


def _has_single_name_header(default: HeadSplit, splits: Iterable[HeadSplit], expected_names: Collection[str]) -> bool:
    """Whether the first line is the only expected name, and not a title above a wider header that has it too."""
    if not default.records or len(default.records[0].cells) > 1:
        return False
    below = (record.cells for split in splits if split.separator != WHITESPACE for record in split.records[1:10])
    has_wider_header = any(len(cells) > 1 and contains_names(cells, expected_names) for cells in below)
    return contains_names(default.records[0].cells, expected_names) and not has_wider_header


def _is_one_column(head: str, split: HeadSplit, expected_names: Collection[str]) -> bool:
    """Whether each line is one value that contains the separator, such as `2024-03-31 14:05` or `1 234,50 €`."""
    first, *rows = split.records
    lines = (head[row.start : row.end].strip() for row in rows or [first])
    if contains_names(first.cells, expected_names):
        return False
    allows_numbers = len(first.cells) == 1 and split.separator == WHITESPACE
    return all(is_date(line) or is_missing(line) or (allows_numbers and is_number(line)) for line in lines)
