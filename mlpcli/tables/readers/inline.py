"""The matrix typed on the command line."""

import re
from collections.abc import Sequence

import numpy as np

from mlpcli.common.diagnostics import MlpError
from mlpcli.common.formatting import format_count, format_names, quote_value
from mlpcli.tables.options import TableOptions
from mlpcli.tables.parsing.dates import is_date
from mlpcli.tables.parsing.numbers import is_number
from mlpcli.tables.readers.arrays import ArrayTable

_NAME = "the input"
_FORMS = "1,2;3,4 or [[1,2],[3,4]]"
_QUOTED = r""""(?:[^"]|"")*+"|(?<![\w'])'[^']*+'"""
_DEFAULT_OPTIONS = TableOptions()


def create_inline_table(text: str, names: Sequence[str], options: TableOptions = _DEFAULT_OPTIONS) -> ArrayTable:
    """Parse `text` as rows of cells. `names`, unless empty, are the names of its columns."""
    rows = [_split_cells(row, len(names)) for row in _split_rows(text.strip())]
    if not rows:
        raise MlpError("the matrix is empty", location=_NAME, expected=_FORMS)
    for number, row in enumerate(rows, 1):
        location, found = f"{_NAME}, row {number}", f"{len(row)}: {format_names(row)}"
        # "1,5 2,5" is probably two numbers with decimal commas.
        spaced = next((cell for cell in row if re.fullmatch(r"[-+.\d]+( +[-+.\d]+)+", cell)), None)
        if spaced and not is_date(spaced):
            hint = f"separate the values with commas or with spaces, as in {_FORMS}, with a dot for decimals"
            raise MlpError("not a number", location=location, found=quote_value(spaced), hint=hint)
        if names and len(row) != len(names):
            expected = f"{format_count(len(names), 'value')}: {format_names(names)}"
            hint = 'put a value that holds a comma or a semicolon in quotes, as in "$1,200"'
            hint = hint if len(row) > len(names) and not all(map(is_number, row)) else ""
            raise MlpError(
                "the row does not match the inputs", location=location, expected=expected, found=found, hint=hint
            )
        if len(row) != len(rows[0]):
            expected = f"{format_count(len(rows[0]), 'value')}, as in row 1"
            raise MlpError("the rows differ in length", location=location, expected=expected, found=found)
    return _InlineTable(np.array(rows, object), names, _NAME, options)


class _InlineTable(ArrayTable):
    def is_text_column(self, index: int) -> bool:
        return False  # every typed value is meant as an input


def _split_outside_quotes(text: str, separator: str) -> list[str]:
    parts, start = [], 0
    for match in re.finditer(f"{_QUOTED}|({separator})", text):
        if match[1]:
            parts.append(text[start : match.start()])
            start = match.end()
    return [*parts, text[start:]]


def _split_rows(text: str) -> list[str]:
    if text.startswith("[") and text.endswith("]"):
        text = text[1:-1].strip()
        row = rf"\[((?:{_QUOTED}|[^\[\]])*+)\]"
        if re.fullmatch(rf"(?:{row}\s*+[,;]?+\s*+)++", text):
            return re.findall(row, text)
    if len(_split_outside_quotes(text, r"[\[\]]")) > 1:
        raise MlpError("the brackets do not form a matrix", location=_NAME, expected=_FORMS, found=quote_value(text))
    return [row for row in _split_outside_quotes(text, r"[;\r\n]") if row.strip()]


def _split_cells(row: str, expected_count: int) -> list[str]:
    row = row.strip()
    cells = _split_outside_quotes(row, ",")
    if len(cells) == 1 and not (expected_count == 1 and (is_date(row) or not all(map(is_number, row.split())))):
        cells = _split_outside_quotes(row, r"\s+")
    elif len(cells) > max(1, expected_count) and not cells[-1]:
        cells.pop()
    return [_remove_quotes(cell.strip()) for cell in cells]


def _remove_quotes(cell: str) -> str:
    return cell[1:-1].replace('""', '"') if re.fullmatch(_QUOTED, cell) else cell
