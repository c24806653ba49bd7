import numpy as np
import pytest

from mlpcli.evaluation.calibration import compute_calibration_bins
from mlpcli.evaluation.predictions import ClassPredictions, RegressionPredictions
from mlpcli.model.heads import ClassificationHead


def test_bins_are_weighted_and_follow_the_positive_class():
    scores, y_true = np.repeat([0.1, 0.6], 10), np.array([0, *[1] * 9, *[0] * 6, *[1] * 4])
    head, weights = ClassificationHead(("bad", "good"), positive_index=0), np.array([3, *[1] * 19])
    bins = compute_calibration_bins(ClassPredictions(y_true, np.column_stack([scores, 1 - scores]), weights, head))
    assert [*bins.mean_predicted, *bins.mean_actual] == pytest.approx([0.1, 0.6, 3 / 12, 0.6])


def test_table_sorted_by_target_shows_no_slope_for_a_constant_model():
    y_true = np.linspace(0, 1, 5_000)[:, None]
    bins = compute_calibration_bins(RegressionPredictions(y_true, np.zeros_like(y_true), None))
    assert bins.mean_actual == pytest.approx(0.5, abs=0.05)
    assert bins.actual_deciles.mean(axis=1) == pytest.approx([0.1, 0.9], abs=0.01)


def test_few_rows_are_not_binned():
    assert compute_calibration_bins(RegressionPredictions(np.eye(19, 1), np.eye(19, 1), None)) is None
