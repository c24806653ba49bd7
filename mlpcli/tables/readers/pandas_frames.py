"""Pandas frames as tables (imports polars). Columns are converted one by one, since `pl.from_pandas` needs pyarrow."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import polars as pl

from mlpcli.nn import Array
from mlpcli.tables.conversion import Cells
from mlpcli.tables.options import TableOptions
from mlpcli.tables.readers.arrays import NUMERIC_KINDS
from mlpcli.tables.readers.memory import MemoryTable
from mlpcli.tables.results import ResultBatch
from mlpcli.tables.series import pack_values
from mlpcli.tables.table import ReadRequest


class PandasTable(MemoryTable):
    """The named levels of the index follow the columns, as they do in the frame's Parquet file."""

    def __init__(self, frame: Any, options: TableOptions) -> None:
        self._frame, self.row_count = frame, len(frame)
        names = list(frame.columns)
        levels = [level for level, name in enumerate(frame.index.names) if name is not None and name not in names]
        self._levels = [frame.index.get_level_values(level) for level in levels]
        self._dtypes = [*frame.dtypes, *(level.dtype for level in self._levels)]
        super().__init__("the frame", [str(name).strip() for name in names + [x.name for x in self._levels]], options)
        self.row_label_indices = list(range(len(names), len(self.columns)))

    def get_cells(self, index: int, rows: slice) -> Cells:
        return _convert_array(self._get_array(index)[rows])

    def get_matrix(self, request: ReadRequest, rows: slice) -> Array | None:
        indices, width = request.number_indices, self._frame.shape[1]
        if any(index >= width or self._dtypes[index].kind not in NUMERIC_KINDS for index in indices):
            return None
        frame = self._frame.iloc[rows] if indices == list(range(width)) else self._frame.iloc[rows, indices]
        with np.errstate(over="ignore"):
            return frame.to_numpy(request.dtype, na_value=np.nan)

    def get_text_sample(self, index: int) -> list[str]:
        return [] if self._dtypes[index].kind in NUMERIC_KINDS else super().get_text_sample(index)

    def is_declared_categorical(self, index: int) -> bool:
        return isinstance(self._dtypes[index], pd.CategoricalDtype)

    def attach_results(self, kept_indices: Sequence[int], results: ResultBatch) -> Any:
        schema = results.schema
        frame = pd.DataFrame(results.numbers, self._frame.index, schema.number_names, copy=False)
        if results.predicted is not None:
            frame.insert(0, schema.prediction, pd.Series(schema.labels or schema.classes).array.take(results.predicted))
        for position, index in enumerate(kept_indices):
            frame.insert(position, schema.kept[position], self._get_array(index))
        return frame

    def _get_array(self, index: int) -> Any:
        width = self._frame.shape[1]
        return (self._frame.iloc[:, index] if index < width else self._levels[index - width]).array


def _convert_array(array: Any) -> Cells:
    """Convert a pandas extension array to the type that polars gives the same column."""
    dtype = array.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        categories = _convert_array(dtype.categories.array)
        if isinstance(categories, list):
            return [categories[code] if code >= 0 else None for code in array.codes.tolist()]
        return pl.Series(categories).extend_constant(None, 1).gather(array.codes.astype(np.int64))
    if isinstance(dtype, pd.PeriodDtype):
        return _convert_array(array.to_timestamp())
    if isinstance(dtype, pd.DatetimeTZDtype):
        return pl.Series(array.tz_convert(None).to_numpy("M8[us]")).dt.replace_time_zone("UTC")
    if isinstance(array, pd.arrays.DatetimeArray | pd.arrays.TimedeltaArray):
        return pl.Series(array.to_numpy(f"{dtype.kind}8[us]"))
    if dtype.kind in NUMERIC_KINDS:
        if isinstance(array, pd.arrays.NumpyExtensionArray):
            return np.asarray(array)
        if dtype.kind == "f":
            return array.to_numpy(getattr(dtype, "numpy_dtype", np.float64), na_value=np.nan)
    if isinstance(dtype, pd.StringDtype) and dtype.storage == "pyarrow":
        return pl.Series(pd.Series(array, copy=False))
    values = np.array(array.astype(object), object)
    values[pd.isna(values)] = None
    return pack_values(values.tolist())
