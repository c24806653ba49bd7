"""The layout of delimited text, as a pure function of the file's head."""

import re
from collections.abc import Collection
from dataclasses import dataclass

from mlpcli.common.diagnostics import MlpError, Option
from mlpcli.common.formatting import quote_value
from mlpcli.tables.options import TableOptions
from mlpcli.tables.parsing.numbers import is_number, is_word
from mlpcli.tables.readers.header import contains_names, find_table_start, is_repeated_header, is_units_row
from mlpcli.tables.readers.text.records import LINE, Record, RecordError, count_lines, read_records
from mlpcli.tables.readers.text.separator import HeadSplit, choose_separator, split_head

_SEPARATOR_LINE = re.compile(r'"?sep=([^\w"])"?[,;\s]*', re.IGNORECASE | re.ASCII)


@dataclass(frozen=True)
class Layout:
    separator: str
    header: list[str]
    """A name, possibly empty, for each column"""
    has_header: bool
    skipped_lines: list[str]
    """The nonblank lines above the rows, other than the header"""
    start: int
    """The offset of the first row in the head"""
    first_line: int
    sample: list[Record]

    @property
    def width(self) -> int:
        return len(self.header)


def infer_layout(
    head: str,
    is_whole_file: bool,
    options: TableOptions,
    expected_names: Collection[str] = (),
    is_stalled: bool = False,
) -> Layout | None:
    """Return the layout, or None if more lines are needed. `head` holds whole lines, from below `options.skip`.

    If `is_stalled`, the head is all that a pipe has sent so far, and one row of data suffices.
    """
    start, line, comments, declared_separator = _skip_preamble(head, options)
    if separator := options.separator or declared_separator:
        split = split_head(head, start, line, separator, is_whole_file)
    else:
        split = choose_separator(head, start, line, options.decimal, is_whole_file, expected_names)
    records = split.records
    if len(records) < 2 and split.error:
        raise split.error
    if not is_whole_file and not (_has_data_row(records, expected_names) if is_stalled else len(records) >= 2):
        return None
    if not records:
        hint = t"if lines that start with # are rows, use {Option('skip', comments[0][0] - 1)}" if comments else ""
        raise MlpError("the table has no rows", hint=hint)

    filled_width = max(record.filled_width for record in split.regular_records)
    first_index, has_header = find_table_start(records, filled_width, options, expected_names)
    first, rows = records[first_index], records[first_index + has_header :]
    names = [cell.strip() for cell in first.cells[: first.filled_width]] if has_header else []
    units = [rows.pop(0)] if has_header and is_units_row([row.cells for row in rows]) else []
    above = units[0] if units else first
    if comments and first_index == 0 and not has_header and options.header is None:
        names = _find_header_in_comment(comments[-1], split, expected_names)
        comments = comments[:-1] if names else comments
    width = max([len(names), *(row.filled_width for row in rows if row.has_width(split.width))]) or split.width
    if not names and str(split.width) in expected_names:  # a last column that is needed, though empty so far
        width = max(width, split.width)
    header = names + [""] * (width - len(names))
    titles = [head[title.start : title.end].strip() for title in records[:first_index] + units]
    return Layout(
        separator=split.separator,
        header=header,
        has_header=bool(names),
        skipped_lines=[text for _, text in comments] + titles,
        start=above.end if has_header else first.start,
        first_line=above.line + (count_lines(head[above.start : above.end]) if has_header else 0),
        sample=[row for row in rows if row.has_width(width) and not is_repeated_header(row.cells, header)],
    )


def _has_data_row(records: list[Record], expected_names: Collection[str]) -> bool:
    """Whether the last record is evidently neither a title nor a header."""
    if any(contains_names(record.cells, expected_names) for record in records[:-1]):
        return True
    if len(records) > 1:
        return any(map(is_number, records[-1].cells))
    return bool(records) and not any(map(is_word, records[0].cells))


def _skip_preamble(head: str, options: TableOptions) -> tuple[int, int, list[tuple[int, str]], str | None]:
    """Skip blank, `#` and `sep=` lines. Return the next offset and line, the comments and any declared separator."""
    start, line, comments, separator = 0, (options.skip or 0) + 1, [], None
    for match in LINE.finditer(head):
        text = match[1].lstrip(" ")
        if declaration := _SEPARATOR_LINE.fullmatch(text):
            separator = declaration[1] if declaration[1].isascii() else None
        elif text.startswith("#") and options.skip is None:
            comments.append((line, text))
        elif text.strip(" \t"):
            break
        start, line = match.end(), line + 1
    return start, line, comments, separator


def _find_header_in_comment(comment: tuple[int, str], split: HeadSplit, expected_names: Collection[str]) -> list[str]:
    """NumPy writes its header as a comment, and a header or a row can also start with #."""
    line, text = comment
    below = split.records[0]
    for candidate in (text, text.lstrip("# ")):
        try:
            record = next(read_records(candidate, split.separator), None)
        except RecordError:
            continue
        if record is None or not record.has_width(below.filled_width):
            continue
        if contains_names(record.cells, expected_names):
            return record.cells[: record.filled_width]
        has_same_types = all(is_number(a) == is_number(b) for a, b in zip(record.cells, below.cells, strict=False))
        if candidate is text and has_same_types and any(map(is_number, below.cells)):
            hint = t"use {Option('skip', line)} if it is a comment, or {Option('skip', line - 1)} if it is a row"
            raise RecordError("this line could be a comment or a row", found=quote_value(text), hint=hint).with_line(
                line
            )
    return []
