"""How often prediction intervals contain the target, and how wide they are."""

from contextlib import suppress

import numpy as np
from msgspec import Struct, field

from mlpcli.common.diagnostics import MlpError
from mlpcli.evaluation.predictions import LabeledPredictions
from mlpcli.model.pipeline import Pipeline
from mlpcli.model.prediction import check_interval, compute_intervals
from mlpcli.nn import Array

_LEVELS = (0.8, 0.9, 0.95)


class IntervalScore(Struct, frozen=True):
    """The encoded names are JSON keys."""

    level: float
    coverage: float
    mean_width: float = field(name="width")


def list_interval_levels(pipeline: Pipeline) -> list[float]:
    """Return the usual levels at which `pipeline` gives intervals, if any."""
    levels = []
    for level in _LEVELS:
        with suppress(MlpError):
            check_interval(pipeline, level)
            levels.append(level)
    return levels


def measure_intervals(pipeline: Pipeline, compact: Array, outputs: Array, y_true: Array) -> Array:
    """Return [rows, levels, 2]: whether the interval at each of `list_interval_levels` covers the row, and its width.

    `outputs` and `y_true` [rows, 1] belong to `compact` [rows, compact values].
    """
    levels = list_interval_levels(pipeline)
    measures = np.empty((len(compact), len(levels), 2))
    for index, level in enumerate(levels):
        lower, upper = compute_intervals(pipeline, compact, outputs, level).T
        measures[:, index, 0] = (lower <= y_true[:, 0]) & (y_true[:, 0] <= upper)
        measures[:, index, 1] = upper - lower
    return measures


def score_intervals(pipeline: Pipeline, measures: Array, predictions: LabeledPredictions) -> list[IntervalScore]:
    """Average a result of `measure_intervals` over its rows, with the weights of `predictions`."""
    return [
        IntervalScore(level, *predictions.compute_mean(measures[:, index]).tolist())
        for index, level in enumerate(list_interval_levels(pipeline))
    ]
