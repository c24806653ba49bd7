import numpy as np
import pytest

from mlpcli import MLP, DenseLayer, MlpError


def test_layer_computes_x_times_weights_plus_bias():
    layer = DenseLayer(2, 3, "relu", weights=[[1, 2, 3], [4, 5, -6]], bias=[0.5, 0, 0])
    assert layer.forward([[1, 1], [2, 0]]).tolist() == [[5.5, 7, 0], [2.5, 4, 6]]


def test_trace_matches_forward():
    network = MLP([DenseLayer(4, 8, "tanh", seed=0)])
    network.add_layer(DenseLayer(8, 3, seed=1))
    x = np.random.default_rng(0).normal(size=(5, 4)).astype(np.float32)
    first, second = network.layers
    np.testing.assert_allclose(network.forward(x), np.tanh(x @ first.weights) @ second.weights, atol=1e-6)
    trace = list(network.trace(x))
    np.testing.assert_allclose(trace[0].z, x @ first.weights, atol=1e-6)
    assert (trace[-1].y == network.forward(x)).all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: MLP([DenseLayer(4, 8), DenseLayer(5, 3)]), "does not match"),
        (lambda: DenseLayer(1, 1).forward(np.array([["2024-01-01"]], "datetime64[D]")), "datetime64"),
        (lambda: DenseLayer(2, 2, weights=[[1, 2], [3]]), "not an array of numbers"),
        (lambda: DenseLayer(2, 1, activation=None), "invalid activation"),
        (lambda: MLP().forward([[1]]), "no layers"),
        (lambda: DenseLayer(2, 1).forward([[1, 2, 3]]), "wrong shape"),
        (lambda: DenseLayer(2, 1).forward([["a", "b"]]), "not a matrix of numbers"),
        (lambda: DenseLayer(2, 1, weights=[[1, 2]]), "wrong shape of weights"),
        (lambda: DenseLayer(1, 1, weights=[[np.nan]]), "not a finite number"),
    ],
)
def test_invalid_arguments_are_rejected(call, message):
    with pytest.raises(MlpError, match=message):
        call()


@pytest.mark.parametrize(
    ("weights", "expected"),
    [(np.eye(2), True), ([[0, 1], [1, 0]], False), ([[1, 1], [0, 1]], False), (np.eye(3, 2), False)],
)
def test_has_identity_weights(weights, expected):
    assert DenseLayer(len(weights), 2, weights=weights).has_identity_weights is expected
