from copy import deepcopy

import numpy as np
import pytest

from mlpcli import MLP, DenseLayer
from mlpcli.nn.activations import ACTIVATIONS
from mlpcli.nn.backpropagation import Backpropagation
from mlpcli.nn.dropout import Dropout
from mlpcli.nn.losses import CROSS_ENTROPY, SQUARED_ERROR
from mlpcli.nn.normalization import NORMALIZATIONS
from mlpcli.nn.optimizers import AdamW


def create_backpropagation(hidden="tanh", last="linear", size=3, loss=SQUARED_ERROR, norm=None, dropout=0):
    rng = np.random.default_rng(0)
    layers = [(4, 5, hidden, True), (5, 4, hidden, False), (4, size, last, True)]
    network = MLP(
        DenseLayer(*arguments, bias=bias, norm=norm, seed=rng, dtype="float64") for *arguments, bias in layers
    )
    backpropagation = Backpropagation(network, loss, [0, dropout, 0], rng)
    backpropagation.parameters += rng.normal(0, 0.3, network.parameter_count)
    return backpropagation


def create_batch(row_count=6, size=3):
    rng = np.random.default_rng(1)
    return rng.normal(size=(row_count, 4)), np.eye(3)[rng.integers(0, 3, row_count)][:, :size]


def assert_gradients_match_finite_differences(backpropagation, x, targets, sample_weight=None):
    norms = [(layer.norm, dict(layer.norm.state)) for layer in backpropagation.layers if layer.norm]
    dropouts = backpropagation.dropouts

    def compute_loss(parameters, return_loss=True):
        backpropagation.parameters[:] = parameters
        for norm, state in norms:
            norm.state = dict(state)
        backpropagation.dropouts = deepcopy(dropouts)  # so that every evaluation draws the same masks
        return backpropagation.compute_gradients(x, targets, sample_weight, return_loss=return_loss)

    start = backpropagation.parameters.copy()
    expected = [(compute_loss(start + step) - compute_loss(start - step)) / 2e-6 for step in 1e-6 * np.eye(len(start))]
    compute_loss(start, return_loss=False)
    np.testing.assert_allclose(backpropagation.gradients, expected, rtol=1e-6, atol=1e-7)


@pytest.mark.parametrize(
    ("hidden", "last", "size", "loss"),
    [(name, name, 3, SQUARED_ERROR) for name in ACTIVATIONS]
    + [
        ({"leaky_relu": -0.3}, "softmax", 3, CROSS_ENTROPY),
        ({"elu": 2}, "log_softmax", 3, CROSS_ENTROPY),
        ("tanh", "sigmoid", 1, CROSS_ENTROPY),
    ],
)
def test_activation_gradients_match_finite_differences(hidden, last, size, loss):
    backpropagation = create_backpropagation(hidden, last, size, loss, dropout=0.3)
    assert_gradients_match_finite_differences(backpropagation, *create_batch(size=size))


@pytest.mark.parametrize("norm", NORMALIZATIONS)
@pytest.mark.parametrize("activation", ["tanh", "gelu", "linear"])
@pytest.mark.parametrize("row_count", [1, 6])
def test_normalization_gradients_match_finite_differences(norm, activation, row_count):
    backpropagation = create_backpropagation(activation, norm=norm, dropout=0.3)
    assert_gradients_match_finite_differences(backpropagation, *create_batch(row_count), np.linspace(2, 0, row_count))
    assert backpropagation.layer_gradients[0].weights.any()


def test_sample_weight_equals_repeating_rows():
    backpropagation, (x, targets), counts = create_backpropagation(), create_batch(), np.array([3, 0, 1, 0, 1, 1])
    expected_loss = backpropagation.compute_gradients(x.repeat(counts, 0), targets.repeat(counts, 0), return_loss=True)
    expected = backpropagation.gradients.copy()
    assert backpropagation.compute_gradients(x, targets, counts, return_loss=True) == pytest.approx(expected_loss)
    np.testing.assert_allclose(backpropagation.gradients, expected)


def test_dropout_changes_the_gradient_in_each_step():
    backpropagation, batch = create_backpropagation(dropout=0.5), create_batch()
    assert isinstance(backpropagation.dropouts[1], Dropout)
    assert len({backpropagation.compute_gradients(*batch, return_loss=True) for _ in range(5)}) == 5


def test_only_weight_matrices_are_in_the_decayed_part():
    backpropagation = create_backpropagation(norm="batch")
    backpropagation.parameters[: backpropagation.weight_count] = 0
    for layer in backpropagation.layers:
        assert not layer.weights.any() and layer.norm.state["weight"].all() and layer.norm.state["bias"].all()


def test_create_network_estimates_statistics_for_the_given_parameters():
    backpropagation, (x, targets) = create_backpropagation(norm="batch", dropout=0.5), create_batch(41)
    for rows in (slice(0, 20), slice(20, 40), slice(40, 41)):
        backpropagation.compute_gradients(x[rows], targets[rows])
    parameters = backpropagation.parameters * 3
    network = backpropagation.create_network(parameters)
    for values, views in zip(network.trace(x), backpropagation.split_by_layer(parameters), strict=True):
        np.testing.assert_allclose(values.z.mean(axis=0), views.norm["bias"], atol=1e-9)
        np.testing.assert_allclose(values.z.std(axis=0), abs(views.norm["weight"]), rtol=1e-3)


@pytest.mark.parametrize("norm", [None, *NORMALIZATIONS])
def test_created_network_is_independent_of_further_training(norm):
    backpropagation, (x, targets) = create_backpropagation(norm=norm), create_batch()
    backpropagation.compute_gradients(x, targets)
    network = backpropagation.create_network(backpropagation.parameters)
    expected = network.forward(x)
    backpropagation.parameters += 1
    backpropagation.compute_gradients(x + 1, targets)
    backpropagation.create_network(backpropagation.parameters)
    np.testing.assert_array_equal(network.forward(x), expected)


@pytest.mark.parametrize("batch_size", [1, 16])
def test_batch_normalized_network_learns(batch_size):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(129, 2)).astype(np.float32)
    targets = abs(x[:, :1]) + x[:, 1:]
    network = MLP([DenseLayer(2, 16, "relu", norm="batch", seed=0), DenseLayer(16, 1, seed=1)])
    backpropagation = Backpropagation(network, SQUARED_ERROR, [0, 0], rng)
    optimizer = AdamW(backpropagation.parameters, backpropagation.weight_count, 0.003, 0.9, 0)
    while optimizer.step_count < 1200:
        for rows in np.split(rng.permutation(len(x)), range(batch_size, len(x), batch_size)):
            backpropagation.compute_gradients(x[rows], targets[rows])
            optimizer.step(backpropagation.gradients)
    residuals = backpropagation.create_network(backpropagation.parameters).forward(x) - targets
    assert np.mean(residuals**2) < 0.05 * targets.var()
