"""Products with a sparse binary matrix, in NumPy."""

from typing import TYPE_CHECKING

import numpy as np

from mlpcli.nn import Array

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

_BLOCK_VALUES = 1 << 17


class SparseBinaryMatrix:
    """Rows of similar length form a padded block (sliced ELLPACK), so a product is a gather and a sum per block."""

    def __init__(self, indices: Array, counts: Array, column_count: int, operand_width: int) -> None:
        """`indices` holds the columns of each row in turn, and `counts` [rows] how many each row has.

        `operand_width` is the usual width of the argument of `multiply`, for which a block should fit in the cache.
        """
        self.row_count = len(counts)
        self._blocks: list[tuple[Array, Array]] = []
        starts, order = counts.cumsum() - counts, np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        while len(order):
            offsets = np.arange(counts[order[0]])[:, None]
            rows = order[: max(1, _BLOCK_VALUES // max(operand_width, 8) // len(offsets))]
            rows = rows[2 * counts[rows] > len(offsets)]
            columns = indices.take(starts[rows] + offsets, mode="clip")
            columns[offsets >= counts[rows]] = column_count
            self._blocks.append((rows, columns))
            order = order[len(rows) :]

    def multiply(self, operand: Array) -> Array:
        """Return the product [rows, ...] with `operand` [columns, ...]."""
        padded = np.concatenate([operand, np.zeros((1, *operand.shape[1:]), operand.dtype)])
        return self.multiply_padded(padded, operand.dtype)

    def multiply_padded(self, padded: Array, dtype: DTypeLike) -> Array:
        """Return the product in `dtype` with `padded` [columns + 1, ...], whose last row is zero."""
        product = np.zeros((self.row_count, *padded.shape[1:]), dtype)
        for rows, columns in self._blocks:
            product[rows] = padded.take(columns, axis=0).sum(axis=0, dtype=dtype)
        return product


def transpose_indices(indices: Array, counts: Array, column_count: int) -> tuple[Array, Array]:
    """Return the `indices` and `counts` of the transposed matrix."""
    keys = indices.astype(np.int64)
    column_counts = np.bincount(keys, minlength=column_count)
    keys <<= 32
    keys |= np.arange(len(counts), dtype=np.int32).repeat(counts)
    keys.sort()
    return keys.astype(np.int32), column_counts
