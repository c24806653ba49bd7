"""Partial dependence: the model's mean output when every row is given the same value in one column."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from mlpcli.encoders.base import ColumnEncoder, Values
from mlpcli.encoders.categorical import CategoricalEncoder
from mlpcli.encoders.numeric import NumericEncoder
from mlpcli.encoders.table import TableEncoder
from mlpcli.evaluation.column_replacement import ColumnBlock, ProjectedRows
from mlpcli.evaluation.importance import ColumnImportance
from mlpcli.model.pipeline import Pipeline
from mlpcli.nn import Array

_MAX_COLUMNS = 6
_MAX_ROWS = 500
_MAX_CATEGORIES = 8
_MIN_RELATIVE_IMPORTANCE = 0.01


class ColumnEffect(NamedTuple):
    encoder: ColumnEncoder
    values: Values
    """Inner quantiles of training in ascending order, or the most frequent categories"""
    mean_outputs: Array
    """[values, outputs]"""


def compute_effects(
    pipeline: Pipeline, importance: Sequence[ColumnImportance], compact: Array, weights: Array | None
) -> list[ColumnEffect]:
    """Return the effects of the leading columns of `importance`, for those whose training values the model knows.

    `compact` [rows, compact values] holds rows in random order, and `weights` [rows] their weights.
    """
    encoder = pipeline.encoder
    if not isinstance(encoder, TableEncoder) or not importance:
        return []
    sample = np.arange(len(compact))[:_MAX_ROWS] if weights is None else np.flatnonzero(weights)[:_MAX_ROWS]
    rows, weights = ProjectedRows(pipeline, compact[sample]), None if weights is None else weights[sample]

    def compute_effect(index: int, values: Values) -> ColumnEffect:
        column, block = encoder.columns[index], ColumnBlock(pipeline, index)
        grid = np.zeros((compact.shape[1], len(values)), np.float32)
        column.transform(values, grid[encoder.compact_slices[index]])
        features = block.expand(rows.compact)
        outputs = (rows.compute_outputs(block, fixed[:, None] - features) for fixed in block.expand(grid.T).T)
        return ColumnEffect(column, values, np.array([np.average(one, axis=0, weights=weights) for one in outputs]))

    effects: list[ColumnEffect] = []
    for entry in importance:
        if (
            len(effects) == _MAX_COLUMNS
            or entry.error_increase <= _MIN_RELATIVE_IMPORTANCE * importance[0].error_increase
        ):
            break
        index = encoder.inputs.index(entry.column)
        if len(values := _list_values(encoder.columns[index])) > 1:
            effects.append(compute_effect(index, values))
    return effects


def _list_values(column: ColumnEncoder) -> Values:
    if isinstance(column, CategoricalEncoder):
        return pl.Series(column.categories[:_MAX_CATEGORIES], dtype=pl.String)
    # The minimum and the maximum are single rows, and would stretch the axis.
    return np.unique(column.quantiles[1:-1] if isinstance(column, NumericEncoder) else ())
