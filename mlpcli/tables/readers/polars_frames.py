"""Polars frames as tables (imports polars)."""

from collections.abc import Sequence
from copy import replace

import polars as pl

from mlpcli.nn import Array
from mlpcli.tables.options import TableOptions
from mlpcli.tables.readers.memory import MemoryTable
from mlpcli.tables.readers.pandas_metadata import convert_extension
from mlpcli.tables.results import ResultBatch
from mlpcli.tables.series import has_matrix_dtype
from mlpcli.tables.table import ReadRequest


class PolarsTable(MemoryTable):
    def __init__(self, frame: pl.DataFrame, options: TableOptions) -> None:
        super().__init__("the frame", [name.strip() for name in frame.columns], options)
        self._frame, self._names, self._dtypes, self.row_count = frame, frame.columns, frame.dtypes, frame.height

    def get_cells(self, index: int, rows: slice) -> pl.Series:
        series = self._frame.to_series(index)
        if rows.stop - rows.start < self.row_count:
            series = series.slice(rows.start, rows.stop - rows.start)
        return convert_extension(series) if isinstance(self._dtypes[index], pl.BaseExtension) else series

    def get_matrix(self, request: ReadRequest, rows: slice) -> Array | None:
        names = [self._names[index] for index in request.number_indices if has_matrix_dtype(self._dtypes[index])]
        if len(set(names)) < len(request.numbers):
            return None
        return (
            (self._frame if names == self._names else self._frame[names])
            .slice(rows.start, rows.stop - rows.start)
            .to_numpy()
        )

    def get_text_sample(self, index: int) -> list[str]:
        return [] if self._dtypes[index].is_numeric() else super().get_text_sample(index)

    def is_declared_categorical(self, index: int) -> bool:
        return self._dtypes[index] in (pl.Categorical, pl.Enum)

    def attach_results(self, kept_indices: Sequence[int], results: ResultBatch) -> pl.DataFrame:
        kept = [self._frame.to_series(index) for index in kept_indices]
        return replace(results, kept=kept).to_frame(results.schema.labels)
