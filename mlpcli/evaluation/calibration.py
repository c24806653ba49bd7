"""What was predicted beside what happened, in bins of rows with a similar prediction."""

from typing import NamedTuple

import numpy as np

from mlpcli.evaluation.predictions import ClassPredictions, LabeledPredictions
from mlpcli.nn import Array

_MIN_BIN_ROWS = 10  # so that no bin shows a single row
_MAX_BIN_COUNT = 12


class CalibrationBins(NamedTuple):
    """Weighted statistics [bins], in ascending order of the prediction."""

    mean_predicted: Array
    mean_actual: Array
    actual_deciles: Array
    """[2, bins]: the first and the ninth"""


def compute_calibration_bins(predictions: LabeledPredictions, target_index: int = 0) -> CalibrationBins | None:
    """Bin the target `target_index`, or the probability of the positive class, or else that of the predicted class.

    The bins hold equally many rows. Return None if there are too few rows for two bins.
    """
    outputs, y_true = predictions.outputs, predictions.y_true
    if not isinstance(predictions, ClassPredictions):
        predicted, actual = outputs[:, target_index], y_true[:, target_index]
    elif outputs.shape[1] == 2:
        predicted, actual = outputs[:, predictions.head.positive_index], y_true == predictions.head.positive_index
    else:
        predicted, actual = outputs.max(axis=1), y_true == outputs.argmax(axis=1)
    weights = np.ones(len(predicted)) if predictions.weights is None else predictions.weights
    # Ties are broken at random, since a table may be sorted by its target.
    order = np.random.default_rng(0).permutation(np.flatnonzero(weights))
    order = order[np.argsort(predicted[order], kind="stable")]
    bin_count = min(_MAX_BIN_COUNT, len(order) // _MIN_BIN_ROWS, int(np.sqrt(len(order)) / 2))
    if bin_count < 2:
        return None
    bins, actual = np.array_split(order, bin_count), actual.astype(np.float64)
    mean_predicted, mean_actual = (
        np.array([np.average(values[rows], weights=weights[rows]) for rows in bins]) for values in (predicted, actual)
    )
    deciles = [np.quantile(actual[rows], [0.1, 0.9], weights=weights[rows], method="inverted_cdf") for rows in bins]
    return CalibrationBins(mean_predicted, mean_actual, np.transpose(deciles))
