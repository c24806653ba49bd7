"""The syntax of delimited text: text to records of cells. A quote opens only at the start of a cell."""

import re
from collections.abc import Iterator
from copy import replace
from functools import cache
from typing import NamedTuple, Self

from mlpcli.common.diagnostics import MlpError
from mlpcli.common.limits import MAX_COLUMNS, MAX_ROW_BYTES
from mlpcli.tables.options import WHITESPACE

LINE = re.compile(r"([^\r\n]*+)(?:\r\n|\r|\n|\Z)")
_QUOTED = r'"((?:[^"]++|"")*+)"'


class Record(NamedTuple):
    line: int
    cells: list[str]
    start: int = 0
    end: int = 0

    @property
    def filled_width(self) -> int:
        """The number of cells up to the last nonempty one."""
        return next(count for count in range(len(self.cells), 0, -1) if self.cells[count - 1])

    def has_width(self, width: int) -> bool:
        """Whether the record has `width` cells, not counting empty ones beyond them."""
        return len(self.cells) >= width and not any(self.cells[width:])


class RecordError(MlpError):
    """A fault in the record that begins on `line`, at the offset `start`."""

    line = start = 0

    def with_line(self, line: int) -> Self:
        self.line = line
        return self

    def with_location(self, location: str) -> Self:
        self.diagnostic = replace(self.diagnostic, location=location)
        return self


class UnclosedQuoteError(RecordError):
    """More text could still close the quote."""


def count_lines(text: str) -> int:
    return text.count("\n") + text.count("\r") - text.count("\r\n")


def read_records(text: str, separator: str, start: int = 0, line: int = 1) -> Iterator[Record]:
    """Parse `text` from the offset `start`, which is on `line`. Blank rows are skipped, and cells are unpadded."""
    padding = " \t".replace(separator, "")
    while start < len(text):
        match = LINE.match(text, start)
        assert match
        content, end, line_count = match[1], match.end(), 1
        try:
            if '"' in content:
                cells, end = _read_quoted_record(text, start, separator)
                line_count = count_lines(text[start:end])
            elif separator == WHITESPACE:
                cells = re.split(r"[ \t]+", content.strip(" \t"), maxsplit=MAX_COLUMNS + 1)
            else:
                cells = [cell.strip(padding) for cell in content.split(separator, MAX_COLUMNS + 1)]
            if end - start > MAX_ROW_BYTES:
                raise RecordError(f"the row is longer than the limit of {MAX_ROW_BYTES >> 20} MB")
            _check_cell_count(cells)
        except RecordError as error:
            error.line, error.start = line, start
            raise
        if any(cells):
            yield Record(line, cells, start, end)
        start, line = end, line + line_count


def _check_cell_count(cells: list[str]) -> None:
    if len(cells) > MAX_COLUMNS + 1:
        raise RecordError("too many columns", expected=f"at most {MAX_COLUMNS:,}")


@cache
def _compile_cell_pattern(separator: str) -> re.Pattern[str]:
    """The groups are a quoted cell, a bare cell, and the separator unless the record ends here."""
    stops = " \t" if separator == WHITESPACE else re.escape(separator)
    padding = " *+" if separator == "\t" else "[ \t]*+"
    # A bare cell may start with a quotation if more text follows it, as in: "Big" Bob
    bare = rf'(?:"[^"{stops}\r\n]*+"(?!")|(?!"))[^{stops}\r\n]*+'
    ending = rf"{padding}(?:\r\n|\r|\n|\Z)|" + ("([ \t])" if separator == WHITESPACE else rf"{padding}({stops})")
    return re.compile(rf"{padding}(?:{_QUOTED}|({bare}))(?:{ending})")


def _read_quoted_record(text: str, offset: int, separator: str) -> tuple[list[str], int]:
    pattern, cells = _compile_cell_pattern(separator), []
    while match := pattern.match(text, offset):
        quoted, bare, next_separator = match.groups()
        cells.append(bare.rstrip(" \t") if quoted is None else quoted.replace('""', '"'))
        offset = match.end()
        if next_separator is None:
            return cells, offset
        _check_cell_count(cells)
    subject = f"the quote that opens cell {len(cells) + 1}"
    hint = 'close it at the end of the cell, and write a quote inside a quoted cell as ""'
    if re.compile(rf"[ \t]*+{_QUOTED}").match(text, offset):
        raise RecordError(f"{subject} is not closed at the cell's end", hint=hint)
    raise UnclosedQuoteError(f"{subject} is never closed", hint=hint)
