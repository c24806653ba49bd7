"""What each threshold on the probability of the positive class would flag."""

from copy import replace

import numpy as np
from msgspec import Struct, field

from mlpcli.evaluation.metrics import compute_precision, compute_ranking_curve, compute_recall
from mlpcli.evaluation.predictions import ClassPredictions, LabeledPredictions

_DEFAULT_THRESHOLD = 0.5
_ROUND_THRESHOLDS = (0.9, 0.7, 0.3, 0.2, 0.1, 0.05, 0.02, 0.01, 0.005, 0.002, 0.001)
_MIN_THRESHOLD_TO_PREVALENCE = 0.25  # a lower threshold flags rows that are far less likely than the average
_F1_TOLERANCE = 0.002  # relative
_MAX_DECIMALS = 8


class ThresholdScore(Struct, frozen=True):
    """The encoded names are JSON keys. Every field but `flagged_count` is weighted."""

    threshold: float
    flagged_count: int = field(name="flagged")
    flagged_fraction: float
    precision: float
    recall: float
    lift: float
    """The precision divided by the frequency of the positive class"""
    f1: float
    is_best: bool = field(default=False, name="best")
    """Whether it has the highest F1 in its table"""


def compute_threshold_table(predictions: LabeledPredictions) -> list[ThresholdScore]:
    """Score some round thresholds, that of `predictions` and the one with the best F1, from the highest down.

    The result is empty unless the model has two classes and the positive one occurs.
    """
    if not isinstance(predictions, ClassPredictions) or predictions.outputs.shape[1] != 2:
        return []
    is_positive = predictions.y_true == predictions.head.positive_index
    if not (is_positive if predictions.weights is None else is_positive * predictions.weights).any():
        return []
    prevalence, best = float(predictions.compute_mean(is_positive)), _find_best_threshold(predictions)

    def score_threshold(threshold: float) -> ThresholdScore:
        decided = replace(predictions, threshold=threshold)
        is_flagged = decided.y_pred == predictions.head.positive_index
        precision, recall = compute_precision(decided), compute_recall(decided)
        count, fraction = int(is_flagged.sum()), float(predictions.compute_mean(is_flagged))
        f1 = 2 * precision * recall / (precision + recall or 1)
        return ThresholdScore(threshold, count, fraction, precision, recall, precision / prevalence, f1)

    chosen = [] if predictions.threshold is None else [predictions.threshold]
    table = [score_threshold(threshold) for threshold in dict.fromkeys([_DEFAULT_THRESHOLD, *chosen, best])]
    for threshold in _ROUND_THRESHOLDS:
        if threshold >= _MIN_THRESHOLD_TO_PREVALENCE * prevalence:
            score = score_threshold(threshold)
            if score.flagged_count not in {0, len(predictions), *(row.flagged_count for row in table)}:
                table.append(score)
    best_index = int(np.argmax([score.f1 for score in table]))
    table[best_index] = replace(table[best_index], is_best=True)
    return sorted(table, key=lambda score: -score.threshold)


def _find_best_threshold(predictions: ClassPredictions) -> float:
    """Return the best threshold among those with the fewest decimals that reach nearly the highest F1 of any."""
    scores, positives, negatives = compute_ranking_curve(predictions, predictions.head.positive_index)
    f1 = 2 * positives / (positives + negatives + positives[-1])
    for decimals in range(1, _MAX_DECIMALS + 1):
        candidates = np.floor(scores.astype(np.float64) * 10**decimals) / 10**decimals
        last_flagged = np.searchsorted(-scores, -candidates.astype(scores.dtype), "right") - 1
        best = f1[last_flagged].argmax()
        if f1[last_flagged[best]] >= (1 - _F1_TOLERANCE) * f1.max():
            return float(candidates[best])
    return float(scores[f1.argmax()])
