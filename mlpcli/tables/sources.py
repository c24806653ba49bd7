"""Open any source of rows as a `Table`. A reader is imported only when its format is met."""

import io
import os
import stat
import sys
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from mlpcli.common.diagnostics import MlpError, Option
from mlpcli.common.files import STANDARD_INPUT
from mlpcli.common.limits import MAX_WORKBOOK_BYTES
from mlpcli.tables.options import TableOptions
from mlpcli.tables.readers.arrays import ArrayTable, create_matrix_table
from mlpcli.tables.readers.inline import create_inline_table
from mlpcli.tables.readers.memory import MemoryTable
from mlpcli.tables.readers.signatures import FileKind, identify_file
from mlpcli.tables.streams import Pipe, TextStream, report_read_errors
from mlpcli.tables.table import Table

__all__ = ["create_inline_table", "create_matrix_table", "create_memory_table", "open_table"]

_GZIP_SIGNATURE = b"\x1f\x8b"
_DEFAULT_OPTIONS = TableOptions()


@contextmanager
def open_table(source: Any, options: TableOptions, expected_names: Collection[str] = ()) -> Iterator[Table]:
    """Open a path, `-`, a frame, a 2-D array or a list of dicts. `expected_names` help to locate a header."""
    if isinstance(source, Table):
        yield source
    elif isinstance(source, str | os.PathLike):
        with ExitStack() as stack:
            yield _open_path(os.fspath(source), options, expected_names, stack)
    else:
        yield create_memory_table(source, options)


def create_memory_table(source: Any, options: TableOptions = _DEFAULT_OPTIONS) -> MemoryTable:
    """Wrap a polars or pandas frame, a 2-D array or a list of dicts."""
    if isinstance(source, np.ndarray) and source.ndim == 2:
        return ArrayTable(source, options=options)
    if isinstance(source, Sequence) and all(isinstance(record, Mapping) for record in source):
        from mlpcli.tables.readers.records import RecordTable

        return RecordTable(source, options)
    if "pandas" in sys.modules and isinstance(source, sys.modules["pandas"].DataFrame):
        from mlpcli.tables.readers.pandas_frames import PandasTable

        return PandasTable(source, options)
    if "polars" in sys.modules and isinstance(source, sys.modules["polars"].DataFrame):
        from mlpcli.tables.readers.polars_frames import PolarsTable

        return PolarsTable(source, options)
    expected = "a path, a polars or pandas DataFrame, a 2-D array or a list of dicts"
    hint = "call its collect() or compute() first" if hasattr(source, "collect") or hasattr(source, "compute") else ""
    raise MlpError("the data is not a table", expected=expected, found=type(source).__name__, hint=hint)


def _open_path(path: str, options: TableOptions, expected_names: Collection[str], stack: ExitStack) -> Table:
    is_standard_input = path == STANDARD_INPUT
    name = "standard input" if is_standard_input else path
    with report_read_errors(name):
        if not is_standard_input and Path(path).is_dir():
            from mlpcli.tables.readers.parquet import ParquetTable

            return ParquetTable(name, Path(path), options)
        file = stack.enter_context(
            io.FileIO(sys.stdin.fileno() if is_standard_input else path, closefd=not is_standard_input)
        )
        pipe = None if stat.S_ISREG(os.fstat(file.fileno()).st_mode) else Pipe(file)
        content: Any = stack.enter_context(io.BufferedReader(pipe or file, 4096))
        is_plain_file = pipe is None and not is_standard_input
        if content.peek().startswith(_GZIP_SIGNATURE):
            from isal import igzip

            content, pipe, is_plain_file = stack.enter_context(igzip.GzipFile(fileobj=content)), None, False
        kind = identify_file(content.peek(512), name, options.encoding)
        if options.sheet is not None and kind != FileKind.WORKBOOK:
            raise MlpError(t"{Option('sheet')} applies only to a workbook", location=name)
        match kind:
            case FileKind.NPY:
                from mlpcli.tables.readers.npy import NpyTable

                return NpyTable(name, content, options, is_seekable=is_plain_file)
            case FileKind.PARQUET:
                from mlpcli.tables.readers.parquet import ParquetTable

                return ParquetTable(name, Path(path) if is_plain_file else _spool(content, stack), options)
            case FileKind.WORKBOOK:
                from mlpcli.tables.readers.workbook import WorkbookTable

                return WorkbookTable(name, content.read(MAX_WORKBOOK_BYTES), options, expected_names)
    stream = TextStream(name, file, content, pipe, options.encoding)
    if kind == FileKind.JSON:
        from mlpcli.tables.readers.json import JsonTable

        return JsonTable(stream, options, expected_names)
    from mlpcli.tables.readers.text.table import TextTable

    return TextTable(stream, options, expected_names)


def _spool(content: io.BufferedIOBase, stack: ExitStack) -> Path:
    """Copy `content` to a temporary file, since Parquet is read from its end."""
    import shutil
    import tempfile

    path = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "table"
    with path.open("wb") as file:
        shutil.copyfileobj(content, file)
    return path
