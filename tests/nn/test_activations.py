import math
import pickle

import numpy as np
import pytest
from scipy import special

from mlpcli import DenseLayer, MlpError
from mlpcli.nn.activations import ACTIVATIONS, get_activation

ORACLES = {
    "linear": lambda z: z,
    "relu": lambda z: np.where(z > 0, z, 0),
    "leaky_relu": lambda z, slope=0.01: np.where(z > 0, z, slope * z),
    "elu": lambda z, alpha=1.0: np.where(z > 0, z, alpha * special.expm1(z)),
    "selu": lambda z: 1.0507009873554805 * np.where(z > 0, z, 1.6732632423543772 * special.expm1(z)),
    "gelu": lambda z: z * special.ndtr(z),
    "gelu_tanh": lambda z: z / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (z + 0.044715 * z**3))),
    "silu": lambda z: z * special.expit(z),
    "hardswish": lambda z: np.select([z <= -3, z >= 3], [0, z], z * (z + 3) / 6),
    "mish": lambda z: z * np.tanh(np.logaddexp(0, z)),
    "softplus": lambda z: np.logaddexp(0, z),
    "softsign": lambda z: z / (1 + abs(z)),
    "tanh": lambda z: 2 * special.expit(2 * z) - 1,
    "sigmoid": special.expit,
    "softmax": lambda z: special.softmax(z, axis=1),
    "log_softmax": lambda z: special.log_softmax(z, axis=1),
}
MODERATE = np.random.default_rng(0).normal(0, 3, (200, 5))
EXTREME = np.array([[0, 1e-30, -1e-30, 88, -88], [1e4, -1e4, 750, -750, 1e4], [1e37, -1e37, 1e20, -1e20, 0]])


def apply_activation(choice, z, dtype="float64"):
    return DenseLayer(z.shape[1], z.shape[1], choice, weights=np.eye(z.shape[1]), dtype=dtype).forward(z)


@pytest.mark.parametrize("name", ORACLES)
@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 2e-6), ("float64", 1e-13)])
def test_forward_agrees_with_scipy(name, dtype, tolerance):
    z = np.vstack([MODERATE, EXTREME]).astype(dtype)
    with np.errstate(all="ignore"):
        expected = ORACLES[name](z.astype(np.float64))
    actual = apply_activation(name, z, dtype)
    assert actual.dtype == dtype
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize(("name", "parameter"), [("leaky_relu", 0.2), ("leaky_relu", 3), ("elu", 0.5), ("elu", -1)])
def test_forward_uses_the_parameter(name, parameter):
    np.testing.assert_allclose(
        apply_activation({name: parameter}, MODERATE), ORACLES[name](MODERATE, parameter), atol=1e-14
    )


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_registered_activation_meets_the_contract(name):
    activation = ACTIVATIONS[name]
    z = np.vstack([MODERATE, EXTREME]).astype(np.float32)
    original, y = z.copy(), apply_activation(name, z, "float32")
    assert np.isfinite(y).all() and activation.bounds[0] <= y.min() and y.max() <= activation.bounds[1]
    assert (z == original).all()
    np.testing.assert_allclose(apply_activation(name, z[7:8], "float32"), y[7:8], rtol=1e-6)
    assert pickle.loads(pickle.dumps(activation)).name == name
    with np.errstate(all="ignore"):
        assert np.isfinite(activation.backward(np.ones_like(z), z, y, activation.parameter)).all()


def test_get_activation_rejects_invalid_choices():
    with pytest.raises(MlpError, match="did you mean 'relu'"):
        get_activation("rellu")
    with pytest.raises(MlpError, match="takes no parameter"):
        get_activation({"tanh": 2})


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("name", "oracle"), [("elu", np.expm1), ("softplus", lambda z: np.log1p(np.exp(z)))])
def test_small_outputs_keep_their_relative_precision(name, oracle, dtype):
    z, activation = -np.geomspace(1e-20, 80, 500, dtype=dtype)[:, None], ACTIVATIONS[name]
    actual = activation.forward(z.copy(), activation.parameter)
    np.testing.assert_allclose(actual, oracle(z.astype(np.float64)), rtol=8 * np.finfo(dtype).eps)
