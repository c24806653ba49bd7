"""Conversion and validation of the arrays that callers pass in."""

from typing import TYPE_CHECKING

import numpy as np

from mlpcli.common.diagnostics import MlpError
from mlpcli.nn import Array

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, DTypeLike


def to_matrix(x: ArrayLike, column_count: int, dtype: DTypeLike) -> Array:
    """Convert `x` to an array of shape [rows, column_count]. A vector is one row."""
    matrix = np.atleast_2d(_to_real_array(x, dtype, "the input is not a matrix of numbers"))
    if matrix.ndim != 2 or matrix.shape[1] != column_count:
        raise MlpError("the input has the wrong shape", expected=f"(rows, {column_count})", found=str(np.shape(x)))
    return matrix


def to_parameter(name: str, values: ArrayLike, shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """Convert `values` to a contiguous, finite array of `shape` and `dtype`. Errors refer to it as `name`."""
    array = np.ascontiguousarray(_to_real_array(values, dtype, f"{name} is not an array of numbers"))
    if array.shape != shape:
        raise MlpError(f"wrong shape of {name}", expected=str(shape), found=str(array.shape))
    if not np.isfinite([array.min(), array.max()]).all():
        raise MlpError(f"a value of {name} is not a finite number in {array.dtype}")
    return array


@np.errstate(all="ignore")
def _to_real_array(values: ArrayLike, dtype: DTypeLike, message: str) -> Array:
    try:
        array = np.asarray(values)
        if array.dtype.kind in "cmM":  # NumPy would drop an imaginary part or a time unit
            raise TypeError(f"its dtype is {array.dtype}")
        return array.astype(dtype, copy=False)
    except (TypeError, ValueError, OverflowError) as error:
        raise MlpError(f"{message}: {error}") from None
