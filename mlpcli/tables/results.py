"""Batches of results, as writers and the Python API take them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from mlpcli.nn import Array

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True)
class ResultSchema:
    """The names of the result columns, in order."""

    kept: Sequence[str] = ()
    prediction: str | None = None
    """The column of predicted classes"""
    outputs: Sequence[str] = ()
    row_sum: str | None = None
    labels: Sequence[str | int | bool] = ()
    """The classes in the type that the target had"""
    classes: Sequence[str] = ()

    @property
    def text_names(self) -> list[str]:
        return [*self.kept, *filter(None, [self.prediction])]

    @property
    def number_names(self) -> list[str]:
        return [*self.outputs, *filter(None, [self.row_sum])]

    @property
    def names(self) -> list[str]:
        return self.text_names + self.number_names


@dataclass
class ResultBatch:
    schema: ResultSchema
    kept: list[pl.Series]
    predicted: Array | None
    """[rows]: indices into the classes"""
    numbers: Array
    """[rows, len(schema.number_names)]"""
    is_stalled: bool = False
    """Whether the input pipe has no more data for now"""

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, rows: slice) -> ResultBatch:
        predicted = None if self.predicted is None else self.predicted[rows]
        return ResultBatch(
            self.schema, [series[rows] for series in self.kept], predicted, self.numbers[rows], self.is_stalled
        )

    def get_text_lists(self) -> list[list[str]]:
        """Return the cells of each of `schema.text_names`."""
        texts = [series.fill_null("").to_list() for series in self.kept]
        if self.predicted is not None:
            texts.append([self.schema.classes[index] for index in self.predicted.tolist()])
        return texts

    def to_frame(self, labels: Sequence[str | int | bool] = ()) -> pl.DataFrame:
        """Return all columns. A predicted class is one of `labels`, or by default of `schema.classes`."""
        import polars as pl

        predicted = [] if self.predicted is None else [pl.Series(labels or self.schema.classes).gather(self.predicted)]
        # Slicing one series costs a quarter of converting each column from NumPy.
        values, height = pl.Series(self.numbers.ravel("F")), len(self)
        numbers = [values.slice(index * height, height) for index in range(self.numbers.shape[1])]
        columns = zip(self.schema.names, [*self.kept, *predicted, *numbers], strict=True)
        return pl.DataFrame([series.alias(name) for name, series in columns])


def concatenate_results(schema: ResultSchema, batches: Sequence[ResultBatch], dtype: Any) -> ResultBatch:
    """Join `batches`, of which there may be none. `dtype` is that of their numbers."""
    if len(batches) == 1:
        return batches[0]
    empty = np.empty((len(schema.number_names), 0), dtype)
    numbers = np.hstack([empty, *(batch.numbers.T for batch in batches)]).T
    indices = [batch.predicted for batch in batches if batch.predicted is not None]
    predicted = np.concatenate([np.empty(0, np.intp), *indices]) if schema.prediction else None
    kept = []
    if schema.kept:
        import polars as pl

        columns = zip(*(batch.kept for batch in batches), strict=True) if batches else [()] * len(schema.kept)
        kept = [pl.concat([pl.Series(dtype=pl.String), *parts]) for parts in columns]
    return ResultBatch(schema, kept, predicted, numbers)


def attach_results(source: Any, kept_indices: Sequence[int], results: ResultBatch) -> Any:
    """Return `results` as the same kind of object as `source`: a polars frame, a pandas frame or a list of dicts.

    The columns of `source` at `kept_indices` keep their types, and a pandas frame keeps its index.
    """
    from mlpcli.tables.sources import create_memory_table

    return create_memory_table(source).attach_results(kept_indices, results)
