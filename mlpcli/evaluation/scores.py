"""Metrics with their standard errors, beside those of a baseline."""

import math
from collections.abc import Sequence
from copy import replace

import numpy as np

from mlpcli.common.statistics import compute_mean_and_std
from mlpcli.evaluation.metrics import compute_metrics
from mlpcli.evaluation.predictions import LabeledPredictions
from mlpcli.model.training_summary import Score
from mlpcli.nn import Array

_JACKKNIFE_BLOCKS = 20
_MAX_JACKKNIFE_VALUES = 8_000
_MIN_JACKKNIFE_ROWS = 1_000


def compute_scores(
    predictions: LabeledPredictions, baseline: Array, groups: Array | None = None, periods: Sequence[Array] = ()
) -> dict[str, Score]:
    """Score `predictions` and the outputs `baseline`, of shape [outputs] or [rows, outputs].

    Rows with the same value in `groups` [rows] are not independent. `periods` holds the row indices of consecutive
    time windows; with several, the standard error is at least the standard deviation of a metric between them.
    """
    values = compute_metrics(predictions)
    trivial = compute_metrics(replace(predictions, outputs=np.broadcast_to(baseline, predictions.outputs.shape)))
    errors = _compute_jackknife_errors(predictions, np.arange(len(predictions)) if groups is None else groups)
    if len(periods) > 1:
        deviations = _compute_deviations([compute_metrics(predictions.take(rows)) for rows in periods])
        factor = math.sqrt(len(periods) / (len(periods) - 1))
        errors = {name: max(errors.get(name, 0.0), factor * deviations.get(name, 0.0)) for name in values}
    return {name: Score(value, errors.get(name, 0.0), trivial[name]) for name, value in values.items()}


def _compute_jackknife_errors(predictions: LabeledPredictions, groups: Array) -> dict[str, float]:
    """Measure how far each metric moves when a block of whole groups is omitted, on a sample of the groups."""
    distinct, groups = np.unique(groups, return_inverse=True)
    if len(distinct) < 3:
        return {}
    ranks = np.random.default_rng(0).permutation(len(distinct))[groups]
    max_rows = max(_MIN_JACKKNIFE_ROWS, _MAX_JACKKNIFE_VALUES // predictions.outputs.shape[1])
    block_count = min(_JACKKNIFE_BLOCKS, len(distinct))
    rows = np.flatnonzero(ranks < max(block_count, len(distinct) * max_rows / len(ranks)))
    sample, blocks = predictions.take(rows), ranks[rows] % block_count
    trials = [compute_metrics(sample.take(np.flatnonzero(blocks != block))) for block in range(block_count)]
    factor = math.sqrt((block_count - 1) * len(rows) / len(ranks))
    return {name: factor * deviation for name, deviation in _compute_deviations(trials).items()}


@np.errstate(all="ignore")
def _compute_deviations(trials: list[dict[str, float]]) -> dict[str, float]:
    return {
        name: float(compute_mean_and_std(np.array([trial[name] for trial in trials if name in trial]))[1])
        for name in set().union(*trials)
    }


def compute_baseline(y_true: Array, weights: Array | None, class_count: int) -> Array:
    """Return the best constant outputs: the class frequencies, or with `class_count` 0 the mean of each target."""
    if not class_count:
        return compute_mean_and_std(y_true, weights)[0]
    counts = np.bincount(y_true, weights, class_count)
    return counts[:class_count] / counts.sum()
