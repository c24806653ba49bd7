import numpy as np
import pytest

from mlpcli.nn.optimizers import AdamW, MovingAverage, Muon, Sgd, orthogonalize_matrix


@pytest.mark.parametrize("optimizer_class", [AdamW, Sgd])
def test_step_follows_the_published_update_rule(optimizer_class):
    rng = np.random.default_rng(0)
    parameters = rng.normal(size=6)
    expected, first_moment, second_moment = parameters.copy(), 0, 0
    optimizer = optimizer_class(parameters, 4, 0.01, 0.9, 0.1)
    for step in range(1, 100):
        gradient = rng.normal(size=6)
        first_moment = 0.9 * first_moment + 0.1 * gradient
        second_moment = 0.95 * second_moment + 0.05 * gradient**2
        adam_update = first_moment / (1 - 0.9**step) / (np.sqrt(second_moment / (1 - 0.95**step)) + 1e-8)
        expected[:4] *= 1 - 0.01 * 0.1
        expected -= 0.01 * (adam_update if optimizer_class is AdamW else 10 * first_moment)
        optimizer.step(gradient)
    np.testing.assert_allclose(parameters, expected)


def test_moving_average_discounts_its_initial_value_and_smooths():
    source = np.array([100.0])
    average = MovingAverage(source, 20)
    for step in range(200):
        source[0] = 1 + (-1) ** step
        average.update()
    assert average.values[0] == pytest.approx(1, abs=0.05)


def orthogonalize_by_svd(matrix):
    """The Newton-Schulz iteration applies one odd polynomial to each singular value."""
    left, values, right = np.linalg.svd(matrix / np.linalg.norm(matrix), full_matrices=False)
    for _ in range(5):
        values = 3.4445 * values - 4.775 * values**3 + 2.0315 * values**5
    return left * values @ right


@pytest.mark.parametrize("shape", [(8, 8), (3, 12), (12, 3), (1, 5)])
def test_orthogonalized_matrix_matches_the_svd(shape):
    matrix = np.random.default_rng(0).normal(size=shape)
    actual = orthogonalize_matrix(matrix)
    np.testing.assert_allclose(actual, orthogonalize_by_svd(matrix), atol=1e-9)
    assert np.linalg.svd(actual, compute_uv=False) == pytest.approx(1, abs=0.35)


def test_zero_matrix_stays_zero():
    assert not orthogonalize_matrix(np.zeros((3, 3), np.float32)).any()


def test_muon_orthogonalizes_its_matrices_and_leaves_the_rest_to_adamw():
    rng = np.random.default_rng(0)
    parameters = rng.normal(size=20)
    adam_parameters, expected, momentum = parameters.copy(), parameters[2:14].reshape(3, 4).copy(), 0
    muon, adam = Muon(parameters, 16, 0.01, 0.9, 0.1, [(2, (3, 4))]), AdamW(adam_parameters, 16, 0.01, 0.9, 0.1)
    for step in range(20):
        gradient = rng.normal(size=20)
        momentum = 0.9 * momentum + gradient[2:14]
        if step % 2 == 0:
            direction = orthogonalize_by_svd((gradient[2:14] + 0.9 * momentum).reshape(3, 4))
        expected = expected * (1 - 0.01 * 0.1) - 0.01 * Muon.update_rms * 2 * direction
        muon.step(gradient.copy())
        adam.step(gradient)
    adam_parameters[2:14] = expected.ravel()
    np.testing.assert_allclose(parameters, adam_parameters)
