"""NumPy arrays and nested lists as tables."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from mlpcli.common.diagnostics import MlpError
from mlpcli.nn import Array
from mlpcli.tables.conversion import Cells
from mlpcli.tables.options import TableOptions
from mlpcli.tables.readers.memory import MemoryTable
from mlpcli.tables.table import ReadRequest

NUMERIC_KINDS = "fiub"
_DEFAULT_OPTIONS = TableOptions()


class ArrayTable(MemoryTable):
    """A matrix [rows, columns] of any dtype. A masked value is missing."""

    def __init__(
        self,
        matrix: Array,
        header: Sequence[str] = (),
        name: str = "the array",
        options: TableOptions = _DEFAULT_OPTIONS,
    ) -> None:
        super().__init__(name, header or [""] * matrix.shape[1], options, has_header=bool(header))
        if matrix.dtype.kind not in NUMERIC_KINDS + "OUSTMm":
            raise MlpError("the array holds neither numbers, dates nor text", found=str(matrix.dtype)[:200])
        if hasattr(matrix, "mask"):
            matrix = _fill_masked_values(matrix)
        self.matrix, self.row_count = np.asarray(matrix), len(matrix)
        self._is_numeric = matrix.dtype.kind in NUMERIC_KINDS

    def get_cells(self, index: int, rows: slice) -> Cells:
        column = self.matrix[rows, index]
        return column if self._is_numeric else list(column)

    def get_matrix(self, request: ReadRequest, rows: slice) -> Array | None:
        return select_columns(self.matrix[rows], request.number_indices) if self._is_numeric else None


def select_columns(matrix: Array, indices: list[int]) -> Array:
    """Return the columns `indices` of `matrix`, without a copy if those are all of them."""
    return matrix if indices == list(range(matrix.shape[1])) else matrix[:, indices]


def create_matrix_table(x: Any, inputs: int | Sequence[str], options: TableOptions = _DEFAULT_OPTIONS) -> ArrayTable:
    """Wrap an array-like `x` [rows, inputs] whose columns are the inputs in order. A vector is one row."""
    names, width = ([], inputs) if isinstance(inputs, int) else (list(inputs), len(inputs))
    try:
        matrix = np.asanyarray(x)
        if matrix.dtype.kind in "US" and not isinstance(x, np.ndarray):  # NumPy has turned the numbers into text
            matrix = np.array(x, object)
    except (TypeError, ValueError) as error:
        raise MlpError("the input is not a matrix", found=str(error)[:200]) from None
    if np.atleast_2d(matrix).shape[1:] != (width,):
        raise MlpError("the input has the wrong shape", expected=f"(rows, {width})", found=str(matrix.shape))
    return ArrayTable(np.atleast_2d(matrix), names, options=options)


def _fill_masked_values(matrix: Any) -> Array:
    if matrix.dtype.kind == "f":
        return matrix.filled(np.nan)
    if matrix.dtype.kind in "Mm":
        return matrix.filled(matrix.dtype.type("NaT", "us"))
    values = matrix.data.astype(object)
    values[np.ma.getmaskarray(matrix)] = None
    return values
