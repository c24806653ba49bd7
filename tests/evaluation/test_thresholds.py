import numpy as np
import pytest
from scipy.special import expit
from sklearn import metrics as oracle

from mlpcli.evaluation.predictions import ClassPredictions
from mlpcli.evaluation.thresholds import compute_threshold_table
from mlpcli.model.heads import ClassificationHead


def create_predictions(is_positive, scores, weights=None, threshold=None):
    """The positive class is the first, so that code which assumes the second fails."""
    head, outputs = ClassificationHead(("bad", "good"), positive_index=0), np.float32([scores, 1 - np.array(scores)]).T
    return ClassPredictions(1 - np.array(is_positive, int), outputs, weights, head, threshold)


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize(("intercept", "slope"), [(0, 2), (-3, 1), (-6, 2), (9, 0.5), (-1, 0.001)])
def test_table_matches_scikit_learn(intercept, slope, is_weighted):
    rng = np.random.default_rng(0)
    signal, weights = rng.normal(size=3_000), rng.random(3_000) if is_weighted else None
    is_positive, scores = signal + rng.normal(size=3_000) > 2, expit(intercept + slope * signal).astype(np.float32)
    table = compute_threshold_table(create_predictions(is_positive, scores, weights, threshold=0.123))

    for row in table:
        is_flagged = scores >= np.float32(row.threshold)
        expected = oracle.precision_recall_fscore_support(
            is_positive, is_flagged, average="binary", sample_weight=weights, zero_division=0
        )
        assert (row.precision, row.recall, row.f1) == pytest.approx(expected[:3])
        assert row.lift == pytest.approx(expected[0] / np.average(is_positive, weights=weights))
        assert (row.flagged_count, row.flagged_fraction) == pytest.approx(
            (is_flagged.sum(), np.average(is_flagged, weights=weights))
        )
    precision, recall, _ = oracle.precision_recall_curve(is_positive, scores, sample_weight=weights)
    (best,) = [row for row in table if row.is_best]
    assert best.f1 == max(row.f1 for row in table)
    assert best.f1 == pytest.approx((2 * precision * recall / (precision + recall).clip(1e-12)).max(), rel=0.002)
    thresholds = [row.threshold for row in table]
    assert thresholds == sorted(set(thresholds), reverse=True) and {0.5, 0.123} <= set(thresholds) and len(table) <= 12


def test_default_threshold_wins_a_tie():
    table = compute_threshold_table(create_predictions([1, 1, 0, 0], [0.99, 0.95, 0.02, 0.01]))
    assert [(row.threshold, row.f1) for row in table if row.is_best] == [(0.5, 1)]


@pytest.mark.parametrize(("is_positive", "weights"), [([0, 0], None), ([1, 0], np.array([0.0, 1.0]))])
def test_table_is_empty_without_positive_rows(is_positive, weights):
    assert compute_threshold_table(create_predictions(is_positive, [0.6, 0.4], weights)) == []
