"""A model's outputs with one input column replaced, without repeating the first product for the other columns."""

from collections.abc import Iterator

import numpy as np

from mlpcli.encoders.table import TableEncoder
from mlpcli.model.pipeline import Pipeline
from mlpcli.nn import Array

_TILE_ROWS = 512  # the projection of this many rows stays in the cache


class ColumnBlock:
    """The features of the input column `column_index`, and their rows of the projection matrix."""

    def __init__(self, pipeline: Pipeline, column_index: int) -> None:
        encoder = pipeline.encoder
        is_own = encoder.feature_columns == column_index
        self._part, self._dtype = encoder.compact_slices[column_index], pipeline.spec.dtype
        self._expansion = encoder.expansion.select(is_own) if isinstance(encoder, TableEncoder) else None
        self.weights = np.ascontiguousarray(pipeline.ensemble.projection_matrix[is_own].T)
        """[projection width, the column's features]"""

    def expand(self, compact: Array) -> Array:
        """Return the column's features [features, rows] for `compact` [rows, compact values] in column-major order."""
        features = compact[:, self._part] if self._expansion is None else self._expansion.expand(compact)
        return features.T.astype(self._dtype, copy=False)


class ProjectedRows:
    """The rows `compact` [rows, compact values] with their first product."""

    @np.errstate(all="ignore")
    def __init__(self, pipeline: Pipeline, compact: Array) -> None:
        self.pipeline, self.compact = pipeline, np.asfortranarray(compact)
        self._tiles = [
            (rows, pipeline.ensemble.project(pipeline.encoder.expand(compact[rows]).astype(pipeline.spec.dtype)).T)
            for rows in iterate_tiles(len(compact))
        ]

    @np.errstate(all="ignore")
    def compute_outputs(self, block: ColumnBlock, change: Array) -> Array:
        """Return the outputs [rows, outputs] with `change` [features, rows] added to the features of `block`."""
        outputs = np.empty((len(self.compact), self.pipeline.output_count), self.pipeline.output_dtype)
        for rows, projection in self._tiles:
            changed = block.weights @ change[:, rows]
            changed += projection
            outputs[rows] = self.pipeline.decode_projection(changed.T)
        return outputs


def iterate_tiles(row_count: int) -> Iterator[slice]:
    """Yield slices of nearly equal length that cover `row_count` rows."""
    count = -(-row_count // _TILE_ROWS)
    return (slice(row_count * index // count, row_count * (index + 1) // count) for index in range(count))
