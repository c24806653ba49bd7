"""A command's parsed parameters, by their Python keywords, to the options of `api/`."""

import os
import stat
import sys
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import fields
from pathlib import Path
from typing import Any

import typer

from mlpcli.api.options import ColumnOptions, DataSource, InlineMatrix, TableOptions
from mlpcli.cli.views.progress import ProgressBar
from mlpcli.common.files import STANDARD_INPUT


def create_options[T](option_type: type[T], parameters: Mapping[str, Any], **others: Any) -> T:
    """Create the dataclass `option_type` from `others`, and the `parameters` that are set and named as its fields."""
    values = {field.name: parameters.get(field.name) for field in fields(option_type)}  # type: ignore[arg-type]
    given = {
        name: tuple(value) if isinstance(value, list) else value for name, value in values.items() if value is not None
    }
    return option_type(**given | others)


@contextmanager
def open_data_source(parameters: Mapping[str, Any], streams_rows: bool = False) -> Iterator[DataSource]:
    """Yield the table of DATA or --input, or else that of standard input, with a progress bar.

    With `streams_rows` to a terminal, or to a pipe that may end at one, the bar would overwrite them, and is not shown.
    """
    data, matrix = parameters["data"], parameters.get("matrix")
    if data is not None and matrix is not None:
        raise typer.BadParameter("give DATA or --input, not both")
    if matrix is not None:
        data = InlineMatrix(matrix)
    elif data is None:
        mode = os.fstat(sys.stdin.fileno()).st_mode
        if not (stat.S_ISFIFO(mode) or stat.S_ISREG(mode)):
            raise typer.BadParameter("give the rows: a DATA file, - for standard input, or --input '1,2;3,4'")
        data = STANDARD_INPUT
    shows_progress = not streams_rows or (sys.stderr.isatty() and stat.S_ISREG(os.fstat(sys.stdout.fileno()).st_mode))
    with closing(ProgressBar(shows_progress and not parameters["quiet"])) as bar:
        table, columns = create_options(TableOptions, parameters), create_options(ColumnOptions, parameters)
        yield DataSource(data, table, columns, parameters["strict"], parameters["threads"], bar.update_rows)


def select_row_format(output: Path | None, file_format: str | None, formats: list[str]) -> str | None:
    """Return which of `formats` the suffix of `output` or `file_format` asks for, or None for the report."""
    suffix = output.suffix.lower()[1:] if output else None
    if output is None or (file_format and suffix not in [*formats, "gz"]):
        return file_format
    if suffix not in formats:
        raise typer.BadParameter(f"the name must end in .{', .'.join(formats)}, or come with --format", param_hint="-o")
    if file_format not in (None, suffix):
        raise typer.BadParameter(f"--format {file_format} does not agree with the suffix .{suffix}", param_hint="-o")
    return suffix
