import pickle

import numpy as np
import pytest
from scipy import special, stats

from mlpcli import DenseLayer, MlpError
from mlpcli.nn.normalization import NORMALIZATIONS

RNG = np.random.default_rng(0)
X = RNG.normal(3, 2, (20, 5))
WEIGHT, BIAS, MEAN, VARIANCE = RNG.uniform(0.5, 2, (4, 5))


def create_layer(norm, activation="linear", dtype="float64", **state):
    return DenseLayer(5, 5, activation, weights=np.eye(5), norm=norm, norm_state=state, dtype=dtype)


def test_layer_normalization_precedes_the_activation():
    actual = create_layer({"layer": 0}, "sigmoid", weight=WEIGHT, bias=BIAS).forward(X)
    np.testing.assert_allclose(actual, special.expit(stats.zscore(X, axis=1) * WEIGHT + BIAS))


def test_layer_normalization_adds_epsilon_to_the_variance():
    x = np.array([[-2, -1, 0, 1, 2]]) * 1e-3
    np.testing.assert_allclose(create_layer("layer").forward(x), x / np.sqrt(2e-6 + 1e-5))


@pytest.mark.parametrize(("scale", "shift"), [(1e25, 0), (1, 1e4)])
def test_layer_normalization_is_accurate_for_large_float32_values(scale, shift):
    x = (X * scale + shift).astype(np.float32)
    expected = stats.zscore(x.astype(np.float64), axis=1)
    np.testing.assert_allclose(create_layer("layer", dtype="float32").forward(x), expected, atol=2e-3)


def test_batch_normalization_uses_stored_statistics_in_inference():
    layer = create_layer({"batch": 0.1}, weight=WEIGHT, bias=BIAS, running_mean=MEAN, running_var=VARIANCE)
    np.testing.assert_allclose(layer.forward(X), (X - MEAN) / np.sqrt(VARIANCE + 0.1) * WEIGHT + BIAS)


def test_batch_normalization_uses_batch_statistics_in_training():
    z, _ = create_layer({"batch": 0}, weight=WEIGHT, bias=BIAS).norm.forward_training(X.copy())
    np.testing.assert_allclose(z, stats.zscore(X, axis=0) * WEIGHT + BIAS)


@pytest.mark.parametrize("name", NORMALIZATIONS)
def test_registered_normalization_meets_the_contract(name):
    layer = create_layer(name, dtype="float32")
    y = layer.forward(X)
    assert y.dtype == np.float32 and layer.norm.choice == name
    assert layer.parameter_count == 30 + 5 * len(layer.norm.parameter_names)
    np.testing.assert_allclose(layer.forward(X[7]), y[7:8], atol=1e-6)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(layer)).forward(X), y)


@pytest.mark.parametrize(
    ("norm", "state", "message"),
    [
        ("layers", {}, "did you mean 'layer'"),
        ({"layer": -1}, {}, "epsilon"),
        ("layer", {"running_mean": MEAN}, "has no 'running_mean'"),
        ("layer", {"weight": [1]}, "wrong shape"),
        ("batch", {"running_var": -VARIANCE}, "negative"),
        (None, {"weight": WEIGHT}, "without `norm`"),
    ],
)
def test_invalid_normalization_is_rejected(norm, state, message):
    with pytest.raises(MlpError, match=message):
        create_layer(norm, **state)
