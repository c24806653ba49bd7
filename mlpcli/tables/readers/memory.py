"""Tables that are already in memory."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from mlpcli.common.diagnostics import MlpError
from mlpcli.nn import Array
from mlpcli.tables.conversion import Cells, list_text_sample
from mlpcli.tables.footers import MAX_FOOTER_ROWS
from mlpcli.tables.results import ResultBatch
from mlpcli.tables.table import SAMPLE_ROWS, Chunk, RawBatch, ReadRequest, Table


class MemoryTable(Table[slice]):
    """A table with random access, whose chunks are row slices."""

    row_count: int

    @abstractmethod
    def get_cells(self, index: int, rows: slice) -> Cells:
        """Return `rows` of column `index`."""

    def get_matrix(self, request: ReadRequest, rows: slice) -> Array | None:
        """Return `rows` of `request.numbers` in one step, if all of those columns are typed as numbers."""
        return None

    def attach_results(self, kept_indices: Sequence[int], results: ResultBatch) -> Any:
        """See `results.attach_results`."""
        raise MlpError("an array has no column names", hint="pass a frame or a list of dicts, or call `forward`")

    def iterate_chunks(self, request: ReadRequest, max_rows: int) -> Iterator[Chunk[slice]]:
        starts = range(0, max(min(1, self.row_count), self.row_count - MAX_FOOTER_ROWS), max_rows)
        for start, stop in pairwise([*starts, self.row_count]):  # the last chunk holds any footer
            self.fraction_read = stop / self.row_count
            yield Chunk(slice(start, stop), start + 1, is_last=stop == self.row_count)

    def read_chunk(self, chunk: Chunk[slice], request: ReadRequest) -> RawBatch:
        rows = chunk.content
        matrix = self.get_matrix(request, rows) if request.numbers and request.accepts_matrix else None
        indices = request.indices if matrix is None else request.texts
        columns = {index: self.get_cells(index, rows) for index in indices}
        return RawBatch(np.arange(rows.start + 1, rows.stop + 1), columns, matrix)

    def get_text_sample(self, index: int) -> list[str]:
        return list_text_sample(self.get_cells(index, slice(0, SAMPLE_ROWS)))
