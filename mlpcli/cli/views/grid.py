"""Aligned tables. In a narrow terminal whole columns are hidden, so that a number is never truncated."""

import shutil
import sys
from collections.abc import Collection, Sequence
from typing import TextIO

from mlpcli.cli.views.console import print_line
from mlpcli.common.formatting import escape_control_characters, format_count

COLUMN_SEPARATOR = "  "
_ELLIPSIS = "..."


def format_output(value: float) -> str:
    """Format a network's value with six significant digits."""
    return f"{value + 0.0:.6g}"


def print_grid(
    headers: Sequence[str], rows: Sequence[Sequence[str]], left: Collection[int] = (), stream: TextIO | None = None
) -> None:
    """Print `rows` under `headers`, with the columns `left` aligned left. A row of one cell spans the table."""
    stream = stream or sys.stdout
    lines = [[escape_control_characters(cell) for cell in line] for line in [headers, *rows]]
    full_lines = [line for line in lines if len(line) == len(headers)]
    widths = [max(map(measure_width, column)) for column in zip(*full_lines, strict=True)]
    shown = _select_columns(widths, shutil.get_terminal_size().columns if stream.isatty() else sys.maxsize)

    def align_cells(line: list[str]) -> str:
        cells = (_ELLIPSIS if index is None else pad_cell(line[index], widths[index], index in left) for index in shown)
        return COLUMN_SEPARATOR.join(cells).rstrip()

    print_line((align_cells(lines[0]), "bold"), stream=stream)
    for line in lines[1:]:
        print_line(align_cells(line) if len(line) == len(headers) else (line[0], "dim"), stream=stream)
    if None in shown:
        hidden = format_count(len(headers) - len(shown) + 1, "column")
        print_line((f"{hidden} not shown; a pipe or a file gets them all", "dim"), stream=stream)


def print_fields(fields: dict[str, str]) -> None:
    """Print each label of `fields` beside its text."""
    width = max(map(len, fields))
    for label, text in fields.items():
        print_line((label.ljust(width) + COLUMN_SEPARATOR, "bold"), text)


def measure_width(text: str) -> int:
    """Return the number of terminal cells that `text` takes."""
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def pad_cell(text: str, width: int, is_left: bool) -> str:
    padding = " " * (width - measure_width(text))
    return text + padding if is_left else padding + text


def _select_columns(widths: list[int], available: int) -> list[int | None]:
    """Return the leading columns that fit and the last one, with None for those between."""
    spans = [width + len(COLUMN_SEPARATOR) for width in widths]
    if sum(spans) - len(COLUMN_SEPARATOR) <= available:
        return [*range(len(widths))]
    available -= len(_ELLIPSIS)
    last = [len(spans) - 1] if spans[-1] <= available else []
    available -= spans[-1] if last else 0
    leading = []
    for index, span in enumerate(spans[:-1]):
        if span <= available:
            leading.append(index)
            available -= span
        elif leading:
            break
    return [*leading, None, *last]
