""".npy files. They are read in chunks and not mapped, so that memory stays flat and a pipe works."""

import io
import math
from collections.abc import Iterator
from tokenize import TokenError

import numpy as np
from numpy.lib import format as npy

from mlpcli.common.diagnostics import MlpError
from mlpcli.common.limits import MAX_COLUMNS, check_limit
from mlpcli.nn import Array
from mlpcli.tables.conversion import Cells
from mlpcli.tables.options import TableOptions
from mlpcli.tables.readers.arrays import NUMERIC_KINDS, select_columns
from mlpcli.tables.streams import report_read_errors
from mlpcli.tables.table import Chunk, RawBatch, ReadRequest, Table, get_rows_per_batch


class NpyTable(Table[Array]):
    def __init__(self, name: str, file: io.BufferedIOBase, options: TableOptions, is_seekable: bool) -> None:
        try:
            read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
            shape, is_fortran_order, self._dtype = read_header(file)
        except (ValueError, SyntaxError, TokenError) as error:
            raise MlpError("the .npy header is damaged", location=name, found=str(error)[:200]) from None
        if self._dtype.kind not in NUMERIC_KINDS:
            hint = "save a plain array of numbers; pickled objects are never opened"
            raise MlpError("the array does not hold numbers", location=name, found=str(self._dtype)[:200], hint=hint)
        if len(shape) not in (1, 2) or min(shape) < 0 or math.prod(shape[1:]) == 0:
            hint = "reshape it to (rows, columns)"
            raise MlpError("the array is not a matrix", location=name, found=f"shape {shape}", hint=hint)
        self._file, self._row_count, width = file, shape[0], math.prod(shape[1:])
        self._is_column_major = is_fortran_order and min(self._row_count, width) > 1
        if self._is_column_major and not is_seekable:
            hint = "name the uncompressed file, or save np.ascontiguousarray(x)"
            raise MlpError("an array in Fortran order cannot be streamed", location=name, hint=hint)
        check_limit(width, MAX_COLUMNS, "columns", name)
        super().__init__(name, [""] * width, options, has_header=False)

    def iterate_chunks(self, request: ReadRequest, max_rows: int) -> Iterator[Chunk[Array]]:
        width = len(self.columns)
        max_rows = min(max_rows, get_rows_per_batch(width))
        origin = self._file.tell() if self._is_column_major else 0
        for start in range(0, self._row_count, max_rows):
            count = min(max_rows, self._row_count - start)
            matrix = np.empty((count, width), self._dtype, order="F" if self._is_column_major else "C")
            if self._is_column_major:
                for index in range(width):
                    self._file.seek(origin + (index * self._row_count + start) * self._dtype.itemsize)
                    self._read_into(matrix[:, index])
            else:
                self._read_into(matrix.reshape(-1))
            self.fraction_read = (start + count) / self._row_count
            yield Chunk(matrix, start + 1)
        with report_read_errors(self.name):
            if self._file.read(1):
                raise MlpError("more data follows the array", location=self.name, hint="save one array per file")

    def read_chunk(self, chunk: Chunk[Array], request: ReadRequest) -> RawBatch:
        content = chunk.content
        matrix = select_columns(content, request.number_indices) if request.accepts_matrix else None
        columns: dict[int, Cells] = {i: content[:, i] for i in (request.indices if matrix is None else request.texts)}
        return RawBatch(np.arange(chunk.first_line, chunk.first_line + len(content)), columns, matrix)

    def get_text_sample(self, index: int) -> list[str]:
        return []

    def _read_into(self, vector: Array) -> None:
        with report_read_errors(self.name):
            if self._file.readinto(vector.view(np.uint8).data) != vector.nbytes:
                raise MlpError("the file is truncated", location=self.name, expected=f"{self._row_count:,} rows")
