from types import SimpleNamespace

import numpy as np
import pytest

from mlpcli.training.ensemble.blend import Blend, select_weights
from tests.training.ensemble.helpers import make_data, make_folds


def make_fit(candidate_index, fold_index, outputs):
    task = SimpleNamespace(candidate_index=candidate_index, fold_index=fold_index)
    return SimpleNamespace(task=task, held_out_outputs=np.reshape(outputs, (-1, 1)))


@pytest.mark.parametrize(
    ("error_products", "expected"),
    [
        ([[1, 0], [0, 1]], [0.5, 0.5]),
        ([[1, 0], [0, 3]], [0.75, 0.25]),  # independent errors are weighted by their inverse variances
        ([[4, 2], [2, 1]], [0, 1]),  # the same error at twice the size adds nothing
        ([[1, 0, 0], [0, 100, 0], [0, 0, 1]], [0.5, 0, 0.5]),
    ],
)
def test_selected_weights_minimize_the_squared_error(error_products, expected):
    assert select_weights(np.array(error_products, float)) == pytest.approx(expected)


def test_each_half_is_scored_with_the_weights_of_the_other():
    y = np.zeros(16)
    y[[4, 12]] = 1  # the second half of the first fold
    fits = [make_fit(0, 0, np.zeros(4)), make_fit(1, 0, np.ones(4))]
    blend = Blend(make_data(np.zeros((16, 1)), y), make_folds(16), fits, 2)
    rows, outputs = blend.compute_held_out_outputs()
    assert blend.weights == pytest.approx([0.5, 0.5])
    assert rows.tolist() == [0, 4, 8, 12]
    assert outputs.ravel().tolist() == [1, 0, 1, 0]


def test_fold_with_one_candidate_is_scored_by_it_and_does_not_affect_the_weights():
    fits = [make_fit(0, 0, [1, 1]), make_fit(1, 0, [-1, -1]), make_fit(0, 1, [9, 9])]
    blend = Blend(make_data(np.zeros((8, 1)), np.zeros(8)), make_folds(8, 2), fits, 3)
    assert blend.weights == pytest.approx([0.5, 0.5, 0])
    assert blend.compute_held_out_outputs()[1].ravel().tolist() == [0, 9, 0, 9]
