"""Permutation importance: how much the error grows when a column's cells are shuffled among the rows."""

from collections.abc import Sequence
from copy import replace

import numpy as np
from msgspec import Struct

from mlpcli.common.parallel import map_in_order
from mlpcli.evaluation.column_replacement import ColumnBlock, ProjectedRows
from mlpcli.evaluation.metrics import Metric, compute_log_loss, compute_rmse
from mlpcli.evaluation.predictions import LabeledPredictions
from mlpcli.model.pipeline import Pipeline
from mlpcli.nn import Array

MAX_SAMPLE_ROWS = 10_000
_MAX_REPEATS = 5


class ColumnImportance(Struct, frozen=True):
    column: str
    error_increase: float


def compute_permutation_importance(
    pipeline: Pipeline, names: Sequence[str], compact: Array, predictions: LabeledPredictions, worker_count: int
) -> list[ColumnImportance]:
    """Return the importance of each input column of `names` on `compact` [rows, compact values], the largest first.

    `predictions` supplies the targets and weights of those rows. The result is empty if all their weights are 0.
    """
    if predictions.weights is not None and not predictions.weights.any():
        return []
    metric: Metric = compute_log_loss if pipeline.classes else compute_rmse
    rng, rows = np.random.default_rng(0), ProjectedRows(pipeline, compact)
    repeat_count = max(1, min(_MAX_REPEATS, MAX_SAMPLE_ROWS // len(compact)))
    orders = [rng.permutation(len(compact)) for _ in range(repeat_count)]

    @np.errstate(all="ignore")
    def compute_error(block: ColumnBlock, change: Array) -> float:
        return metric(replace(predictions, outputs=rows.compute_outputs(block, change)))

    def shuffle_column(index: int) -> ColumnImportance:
        block = ColumnBlock(pipeline, index)
        features = block.expand(rows.compact)
        increases = [compute_error(block, features[:, order] - features) - base_error for order in orders]
        return ColumnImportance(names[index], float(np.mean(increases)))

    # The same arithmetic as for a shuffled column, so that a column with no effect scores exactly 0.
    first = ColumnBlock(pipeline, 0)
    base_error = compute_error(first, np.zeros_like(first.expand(rows.compact)))
    importances = map_in_order(shuffle_column, range(len(names)), worker_count)
    return sorted(importances, key=lambda importance: -importance.error_increase)
