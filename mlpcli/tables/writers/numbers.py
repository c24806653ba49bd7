"""Matrices as text. Each number has the fewest digits that read back as the same float."""

import io

import numpy as np

from mlpcli.nn import Array
from mlpcli.tables.values import format_float
from mlpcli.tables.writers.base import should_use_polars


def is_wide(matrix: Array) -> bool:
    """Whether polars' overhead per column makes it faster to write one long column, and set the line ends afterward."""
    return matrix.shape[1] > 2 * len(matrix)


def format_matrix(matrix: Array, separator: str) -> bytes:
    """Return one line for each row of `matrix` [rows, columns]."""
    if not should_use_polars(matrix.size):
        return "".join(separator.join(map(format_float, row)) + "\n" for row in matrix).encode()
    import polars as pl

    buffer, width = io.BytesIO(), matrix.shape[1]
    if not is_wide(matrix):
        pl.from_numpy(matrix, orient="row").write_csv(buffer, include_header=False, separator=separator)
        return buffer.getvalue()
    pl.Series(matrix.ravel()).to_frame().write_csv(buffer, include_header=False, line_terminator=separator)
    codes = np.frombuffer(buffer.getbuffer(), np.uint8)
    codes[np.flatnonzero(codes == ord(separator))[width - 1 :: width]] = ord("\n")
    return codes.tobytes()
