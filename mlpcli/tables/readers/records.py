"""Lists of dicts as tables."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from itertools import chain
from typing import Any

from mlpcli.tables.conversion import Cells
from mlpcli.tables.options import TableOptions
from mlpcli.tables.readers.memory import MemoryTable
from mlpcli.tables.results import ResultBatch

_MIN_VECTORIZED_ROWS = 500


def list_keys(records: Iterable[Mapping[Any, Any]]) -> list[Any]:
    """Return the keys of all `records`, in the order of their first appearance."""
    return list(dict.fromkeys(chain.from_iterable(records)))


def extract_cells(records: Sequence[Mapping[Any, Any]], key: Hashable) -> Cells:
    """Return the value of `key` in each record. An absent key is a missing value."""
    values = [record.get(key) for record in records]
    if len(values) < _MIN_VECTORIZED_ROWS:
        return values
    from mlpcli.tables.series import pack_values

    return pack_values(values)


class RecordTable(MemoryTable):
    line_noun = "record"

    def __init__(self, records: Sequence[Mapping[Any, Any]], options: TableOptions) -> None:
        self._records, self._keys, self.row_count = records, list_keys(records), len(records)
        super().__init__("the list", [str(key).strip() for key in self._keys], options)

    def get_cells(self, index: int, rows: slice) -> Cells:
        return extract_cells(self._records[rows], self._keys[index])

    def attach_results(self, kept_indices: Sequence[int], results: ResultBatch) -> list[dict[str, Any]]:
        columns = [[record.get(self._keys[index]) for record in self._records] for index in kept_indices]
        if results.predicted is not None:
            labels = results.schema.labels or results.schema.classes
            columns.append([labels[index] for index in results.predicted.tolist()])
        names = results.schema.names
        return [dict(zip(names, row, strict=True)) for row in zip(*columns, *results.numbers.T.tolist(), strict=True)]
