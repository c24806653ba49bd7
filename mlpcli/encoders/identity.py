"""The encoder of a plain network, whose inputs are the columns themselves."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from msgspec import Struct

from mlpcli.encoders.table import EncodedRows
from mlpcli.nn import Array
from mlpcli.tables.cell_formats import NumberFormat
from mlpcli.tables.table import Batch, ReadRequest


class IdentityEncoder(Struct, frozen=True, omit_defaults=True, tag="identity"):
    """Has the inference methods of `TableEncoder`."""

    inputs: int | tuple[str, ...]
    fill_values: tuple[float, ...] = ()
    """For each input, the value that replaces a missing cell. If it is empty, a missing cell is an error."""

    @property
    def feature_count(self) -> int:
        return self.inputs if isinstance(self.inputs, int) else len(self.inputs)

    @property
    def feature_names(self) -> list[str]:
        return [f"x_{index}" for index in range(self.inputs)] if isinstance(self.inputs, int) else list(self.inputs)

    @property
    def feature_columns(self) -> Array:
        return np.arange(self.feature_count)

    @property
    def compact_slices(self) -> list[slice]:
        return [slice(index, index + 1) for index in range(self.feature_count)]

    def create_request(self, column_indices: Sequence[int], dtype: str) -> ReadRequest:
        number_format = NumberFormat()
        return ReadRequest(
            [(index, number_format) for index in column_indices], dtype=dtype, allow_missing=bool(self.fill_values)
        )

    def transform_batch(self, batch: Batch) -> EncodedRows:
        numbers = batch.numbers
        if self.fill_values:
            numbers = np.where(np.isnan(numbers), np.array(self.fill_values, numbers.dtype), numbers)
        return EncodedRows(numbers)

    def expand(self, compact: Array) -> Array:
        return compact

    def to_onnx(self, graph: Any) -> str:
        x = graph.add_input("input", graph.dtype, self.feature_count)
        return graph.Where(graph.IsNaN(x), np.array(self.fill_values, graph.dtype), x) if self.fill_values else x
