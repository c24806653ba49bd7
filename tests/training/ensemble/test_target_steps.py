import numpy as np
import pytest
from sklearn.tree import DecisionTreeRegressor

from mlpcli.encoders.target_steps import find_target_steps


def test_steps_are_the_splits_of_a_regression_tree():
    rng = np.random.default_rng(0)
    x = rng.random(1000).astype(np.float32)
    y = (x > 0.3) - 2.0 * (x > 0.8) + 0.2 * rng.normal(size=1000)
    tree = DecisionTreeRegressor(max_leaf_nodes=3).fit(x[:, None], y).tree_
    expected = np.sort(tree.threshold[tree.feature == 0])
    assert np.mean(find_target_steps(x, y[:, None]), axis=1) == pytest.approx(expected)


@pytest.mark.parametrize("row_count", [0, 3, 1000])
def test_noise_has_no_steps(row_count):
    x, y = np.random.default_rng(0).normal(size=(2, row_count))
    assert find_target_steps(x, y[:, None]) == []
