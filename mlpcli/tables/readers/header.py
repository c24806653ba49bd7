"""Where a table starts among the first rows of a file or a sheet, and whether its first row is a header."""

import re
from collections.abc import Collection, Sequence
from itertools import pairwise

from mlpcli.common.diagnostics import Message, Option
from mlpcli.common.formatting import format_count, format_names
from mlpcli.common.names import normalize_name
from mlpcli.tables.cell_formats import NumberFormat
from mlpcli.tables.options import TableOptions
from mlpcli.tables.parsing.dates import is_date
from mlpcli.tables.parsing.missing import is_missing
from mlpcli.tables.parsing.numbers import is_number, is_unit, is_word
from mlpcli.tables.readers.text.records import Record, RecordError

_HEADER_HINT = t"say which with {Option('header', True)} or {Option('header', False)}"


def find_table_start(
    records: list[Record], width: int, options: TableOptions, expected_names: Collection[str]
) -> tuple[int, bool]:
    """Return the index of the table's first record, and whether that record is a header."""
    allows_titles = options.skip is None
    if options.header is not False:
        for index, record in enumerate(records if allows_titles else records[:1]):
            is_wide = len(record.cells) >= width and _count_filled(record) >= min(2, width)
            if is_wide and contains_names(record.cells, expected_names):
                return index, True
            if record.has_width(width) and _count_filled(record) > 1 and not any(map(is_word, record.cells)):
                break  # a row of data, so no header follows

    def is_header(index: int) -> bool:
        if options.header is not None:
            return options.header
        rows = [record for record in records[index + 1 :] if record.has_width(width)]
        return _is_header(records[index], rows, expected_names, options.missing)

    first = _count_titles(records, width) if allows_titles else 0
    if first and _is_name_beside_index(records[first - 1], width) and not _has_only_words(records[first]):
        first -= 1
    if first == 0:
        return 0, is_header(0)
    if is_header(first) and any(map(is_word, records[first].cells)):
        return first, True
    # Without a header of words below them, the apparent titles might be rows.
    rows = [record for record in records[first:] if record.has_width(width)]
    for index, record in enumerate(records[:first]):
        if len(record.cells) >= width and not any(map(is_word, record.cells)):
            return index, is_header(index)
        _check_title(record, width, rows, is_last=index == first - 1)
    return first, is_header(first)


def contains_names(cells: Sequence[str], names: Collection[str]) -> bool:
    """Whether `cells` hold all of `names`. Column numbers prove nothing, since a row of data can hold 1, 2 and 3."""
    if all(_is_column_number(name, len(cells)) for name in names):
        return False
    present = set(map(normalize_name, cells))
    return all(
        normalize_name(name) in present or present.issuperset(map(normalize_name, name.split(","))) for name in names
    )


def is_repeated_header(cells: Sequence[str], header: Sequence[str]) -> bool:
    """Whether `cells` equal `header`. Concatenated files also repeat their byte order mark."""
    first = cells[0].removeprefix("\ufeff").strip().strip('"')
    return first == header[0] and [cell.strip() for cell in cells[1 : len(header)]] == list(header[1:])


def is_units_row(rows: Sequence[Sequence[str]]) -> bool:
    """Whether the first of `rows`, which follow a header, gives the units of the numbers below it."""
    if len(rows) < 3 or any(is_number(cell) or is_date(cell) for cell in rows[0]):
        return False
    columns = zip(*rows, strict=False)
    words = [first for first, *below in columns if is_word(first) and _is_number_column(below)]
    return any(is_unit(word) or re.fullmatch(r"\[.+\]|\(.+\)", word) for word in words)


def _is_column_number(name: str, width: int) -> bool:
    return all(re.fullmatch("[1-9][0-9]{0,5}", part.strip()) and int(part) <= width for part in name.split(","))


def _count_filled(record: Record) -> int:
    return sum(map(bool, record.cells))


def _has_only_words(record: Record) -> bool:
    return _count_filled(record) > 0 and all(is_word(cell) for cell in record.cells if cell)


def _is_name_beside_index(record: Record, width: int) -> bool:
    """Whether `record` is the header of an unnamed index and one column."""
    return width == 2 and record.has_width(2) and not record.cells[0]


def _count_titles(records: list[Record], width: int) -> int:
    for index, (record, below) in enumerate(pairwise(records)):
        is_narrow = len(record.cells) < width
        is_sparse = width > 1 and _count_filled(record) == 1
        is_irregular = record.filled_width > width or 2 * _count_filled(record) <= _count_filled(below)
        if not (is_narrow or is_sparse or (is_irregular and _has_only_words(below))):
            return index
    return len(records) - 1


def _check_title(record: Record, width: int, rows: list[Record], is_last: bool) -> None:
    skip = Option("skip", record.line)
    if len(record.cells) >= width:
        index = record.filled_width - 1
        if index < width and not any(is_number(row.cells[index]) for row in rows):
            hint = t"use {skip} or {Option('skip', record.line - 1)}"
            raise _create_error(record, "this line could be a title or a row with missing values", hint)
    elif any(map(is_number, record.cells)):
        message = f"the row has {format_count(len(record.cells), 'cell')}, and those below have {width}"
        raise _create_error(record, message, t"complete the row, or use {skip} if it is a title")
    elif is_last and len(record.cells) == width - 1:
        raise _create_error(
            record,
            f"this line has {format_count(width - 1, 'cell')}, and the rows below have {width}",
            t"use {skip} if it is a title, {skip} {Option('drop', '1')} if the rows start with labels, "
            t"or {Option('decimal', ',')} if commas mark decimals",
        )


def _is_header(first: Record, rows: list[Record], expected_names: Collection[str], missing: Collection[str]) -> bool:
    columns = [list(cells) for cells in zip(*(row.cells for row in rows or [first]), strict=False)]
    numeric = [index for index, cells in enumerate(columns[: len(first.cells)]) if _is_number_column(cells)]
    if not numeric:
        if expected_names and all(_is_column_number(name, len(first.cells)) for name in expected_names):
            return False
        return _is_text_header(first, columns if rows else [])
    filled = {i: cell for i in numeric if not is_missing(cell := first.cells[i]) and cell.lower() not in missing}
    words = [cell for cell in filled.values() if not is_number(cell)]
    if rows and not words and any(_is_name_above_dates(*pair) for pair in zip(first.cells, columns, strict=False)):
        raise _create_error(first, "the first row has numbers above numbers, but a word above dates", _HEADER_HINT)
    if words and len(words) < len(filled):
        message = f"the first row has numbers, but also {format_names(words, 3)}, above numbers"
        raise _create_error(first, message, t"correct the cell if it is a typo, or {_HEADER_HINT}")
    if 0 < len(words) <= 2 and all(re.match(r"[-+.]?\d", word) for word in words):
        raise _create_error(first, f"{format_names(words)} could be a name or a mistyped number", _HEADER_HINT)
    if words:
        return True
    if not filled and not any(first.cells[index] for index in numeric):
        raise _create_error(first, "the first row could be a header or a row with missing values", _HEADER_HINT)
    if rows and _has_numbered_names(list(filled.values()), [[row.cells[index] for index in filled] for row in rows]):
        if not first.cells[0] and all(row.cells[0] for row in rows):
            return True  # numbered columns beside an unnamed index
        raise _create_error(first, "the first row could be numbered column names or data", _HEADER_HINT)
    return False


def _is_name_above_dates(cell: str, below: list[str]) -> bool:
    return is_word(cell) and all(map(is_date, below[:3])) and not is_date(cell)


def _is_number_column(cells: list[str]) -> bool:
    filled = [cell for cell in cells[:30] if not is_missing(cell)] or [cell for cell in cells if not is_missing(cell)]
    return 2 * sum(map(is_number, filled)) >= max(1, len(filled))


def _is_text_header(first: Record, columns: list[list[str]]) -> bool:
    if any(is_date(cell) and is_date(below[0]) for cell, below in zip(first.cells, columns, strict=False)):
        return False
    recurring = sum(bool(cell) and cell in below for cell, below in zip(first.cells, columns, strict=False))
    if recurring and 2 * recurring < _count_filled(first):
        raise _create_error(first, "the first row could be a header or data", _HEADER_HINT)
    return not recurring and any(map(is_word, first.cells))


def _find_step(cells: Sequence[str]) -> int | None:
    """Return the constant step by which the integers `cells` increase, if there is one."""
    if not cells or not all(re.fullmatch("[0-9]{1,9}", cell) for cell in cells):
        return None
    step, *others = {int(later) - int(earlier) for earlier, later in pairwise(cells)} or {1}
    return step if step > 0 and not others else None


def _has_numbered_names(first: list[str], rows: list[list[str]]) -> bool:
    """Whether `first` looks like column numbers, years or wavelengths: a progression that `rows` do not share."""
    step = _find_step(first)
    if step is None:
        return False
    if step == 1 and first[0] == "0" and len(first) > 1:
        return True
    below = [cell for row in rows[:20] for cell in row[:50] if is_number(cell)]
    fractional_count = sum(not cell.lstrip("+-").isdigit() for cell in below)
    if len(first) == 1:
        return first[0] == "0" and 0 < fractional_count == len(below)
    values = [value for cell in below if (value := NumberFormat(",").parse_cell(cell)) is not None]
    is_out_of_range = len(rows) >= 5 and not any(int(first[0]) <= value <= int(first[-1]) for value in values)
    are_years = step == 1 and 1900 <= int(first[0]) <= 2100
    differs_from_rows = 2 * fractional_count > len(below) or is_out_of_range
    return (len(first) > 2 or are_years) and _find_step(rows[0]) is None and differs_from_rows


def _create_error(record: Record, message: str, hint: Message) -> RecordError:
    return RecordError(message, found=format_names(record.cells, 8), hint=hint).with_line(record.line)
