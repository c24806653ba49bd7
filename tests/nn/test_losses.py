import numpy as np
import pytest
from scipy import special

from mlpcli.nn.layer import LayerValues
from mlpcli.nn.losses import CROSS_ENTROPY, SQUARED_ERROR


def test_cross_entropy_agrees_with_scipy():
    z = np.random.default_rng(0).normal(0, 3, (3, 3))
    actual = CROSS_ENTROPY.compute_row_losses(LayerValues(z, z, z), np.eye(3))
    np.testing.assert_allclose(actual, -np.diag(special.log_softmax(z, axis=1)))
    logits = z[:, :1]
    actual = CROSS_ENTROPY.compute_row_losses(LayerValues(z, logits, logits), np.array([[1], [0], [1]]))
    np.testing.assert_allclose(actual, -special.log_expit(logits[:, 0] * [1, -1, 1]))


def test_cross_entropy_is_finite_where_a_probability_rounds_to_zero():
    z = np.array([[1000.0, 0.0]], np.float32)
    assert CROSS_ENTROPY.compute_row_losses(LayerValues(z, z, z), np.array([[0.0, 1.0]])).tolist() == [1000]


def test_loss_rejects_targets_that_would_broadcast():
    y = np.zeros((3, 1))
    with pytest.raises(ValueError, match="shape"):
        SQUARED_ERROR.compute_row_losses(LayerValues(y, y, y), np.zeros(3))
