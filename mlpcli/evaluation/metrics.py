"""Metrics, as scikit-learn defines them. A new one is a function and an entry in one of the tables at the end.

A metric that the rows leave undefined returns NaN.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from mlpcli.common.statistics import compute_mean_and_std
from mlpcli.evaluation.predictions import ClassPredictions, LabeledPredictions, RegressionPredictions
from mlpcli.nn import Array


class RankingCurve(NamedTuple):
    """Weighted counts of the rows at or above each distinct score, from the highest score down."""

    thresholds: Array
    true_positives: Array
    false_positives: Array


def compute_ranking_curve(predictions: ClassPredictions, class_index: int) -> RankingCurve:
    """Return the curve of the probability of `class_index` against all other classes."""
    scores = predictions.outputs[:, class_index]
    order = np.argsort(-scores)
    is_positive = predictions.y_true[order] == class_index
    weights = 1 if predictions.weights is None else predictions.weights[order]
    ends = np.flatnonzero(np.diff(scores[order], append=-np.inf))
    return RankingCurve(
        scores[order[ends]], np.cumsum(is_positive * weights)[ends], np.cumsum(~is_positive * weights)[ends]
    )


def compute_rmse(predictions: RegressionPredictions) -> float:
    return float(_compute_rmse_by_target(predictions).mean())


def compute_mae(predictions: RegressionPredictions) -> float:
    return float(predictions.compute_mean(np.abs(predictions.outputs - predictions.y_true)).mean())


def compute_r2(predictions: RegressionPredictions) -> float:
    if len(predictions) < 2:
        return np.nan
    y_true, errors = predictions.y_true, _compute_rmse_by_target(predictions)
    is_constant = y_true.min(axis=0) == y_true.max(axis=0)
    ratios = np.square(errors / np.where(is_constant, 1, compute_mean_and_std(y_true, predictions.weights)[1]))
    return 1 - float(np.where(is_constant, errors > 0, ratios).mean())


def compute_accuracy(predictions: ClassPredictions) -> float:
    return float(predictions.confusion_matrix.trace() / predictions.confusion_matrix.sum())


def compute_log_loss(predictions: ClassPredictions) -> float:
    y_true, class_count = predictions.y_true, predictions.outputs.shape[1]
    p = predictions.outputs[np.arange(len(y_true)), y_true.clip(max=class_count - 1)].astype(np.float64)
    epsilon = np.finfo(np.float64).eps
    return float(predictions.compute_mean(-np.log((p * (y_true < class_count)).clip(epsilon, 1 - epsilon))))


def compute_f1_macro(predictions: ClassPredictions) -> float:
    counts = predictions.confusion_matrix
    sizes = counts.sum(axis=0) + counts.sum(axis=1)
    return float((2 * counts.diagonal()[sizes > 0] / sizes[sizes > 0]).mean())


def compute_roc_auc(predictions: ClassPredictions) -> float:
    """For more than two classes, the mean of each class against the rest."""
    class_count, areas = predictions.outputs.shape[1], []
    for index in [predictions.head.positive_index] if class_count == 2 else range(class_count):
        _, positives, negatives = compute_ranking_curve(predictions, index)
        if positives[-1] and negatives[-1]:
            areas.append(np.trapezoid(np.append(0, positives / positives[-1]), np.append(0, negatives / negatives[-1])))
    return float(np.mean(areas)) if areas else np.nan


def compute_precision(predictions: ClassPredictions) -> float:
    counts, positive = predictions.confusion_matrix, predictions.head.positive_index
    return float(counts[positive, positive] / (counts[:, positive].sum() or 1))


def compute_recall(predictions: ClassPredictions) -> float:
    counts, positive = predictions.confusion_matrix, predictions.head.positive_index
    return float(counts[positive, positive] / counts[positive].sum())


def compute_average_precision(predictions: ClassPredictions) -> float:
    _, positives, negatives = compute_ranking_curve(predictions, predictions.head.positive_index)
    precisions = positives / (positives + negatives).clip(1e-300)
    return float(np.diff(positives, prepend=0) @ precisions / positives[-1])


def _compute_rmse_by_target(predictions: RegressionPredictions) -> Array:
    return np.hypot(*compute_mean_and_std(predictions.outputs - predictions.y_true, predictions.weights))


type Metric = Callable[[Any], float]

REGRESSION_METRICS: dict[str, Metric] = {"rmse": compute_rmse, "mae": compute_mae, "r2": compute_r2}
CLASSIFICATION_METRICS: dict[str, Metric] = {
    "accuracy": compute_accuracy,
    "log_loss": compute_log_loss,
    "f1_macro": compute_f1_macro,
    "roc_auc": compute_roc_auc,
}
BINARY_METRICS: dict[str, Metric] = CLASSIFICATION_METRICS | {
    "precision": compute_precision,
    "recall": compute_recall,
    "average_precision": compute_average_precision,
}


@np.errstate(all="ignore")
def compute_metrics(predictions: LabeledPredictions) -> dict[str, float]:
    """Return every metric of the task that is defined on `predictions`."""
    metrics = REGRESSION_METRICS
    if isinstance(predictions, ClassPredictions):
        metrics = BINARY_METRICS if predictions.outputs.shape[1] == 2 else CLASSIFICATION_METRICS
    if predictions.weights is not None and not predictions.weights.any():
        return {}
    values = {name: metric(predictions) for name, metric in metrics.items()}
    return {name: value for name, value in values.items() if not np.isnan(value)}
