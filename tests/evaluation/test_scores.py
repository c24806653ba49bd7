import numpy as np
import pytest

from mlpcli.evaluation.predictions import RegressionPredictions
from mlpcli.evaluation.scores import compute_scores


def score_errors(errors, **options):
    predictions = RegressionPredictions(np.zeros((len(errors), 1)), errors[:, None], None)
    return compute_scores(predictions, np.array([7.0]), **options)["mae"]


@pytest.mark.parametrize("row_count", [400, 40_000])
def test_standard_error_matches_that_of_a_mean(row_count):
    score = score_errors(np.random.default_rng(0).exponential(size=row_count))
    assert score.standard_error == pytest.approx(row_count**-0.5, rel=0.4) and score.baseline == 7


def test_rows_of_one_group_count_once():
    groups = np.arange(3200) // 16
    score = score_errors(np.random.default_rng(0).exponential(size=200)[groups], groups=groups)
    assert score.standard_error == pytest.approx(200**-0.5, rel=0.4)


def test_variation_between_periods_widens_the_standard_error():
    score = score_errors(np.repeat([1.0, 2, 6], 100), periods=np.arange(300).reshape(3, 100))
    assert score.standard_error == pytest.approx(np.std([1, 2, 6], ddof=1))
