import math

import numpy as np
import pytest
from scipy import stats

from mlpcli import DenseLayer

FAN_IN, FAN_OUT = 300, 100


def create_uniform(limit):
    return stats.uniform(-limit, 2 * limit)


@pytest.mark.parametrize(
    ("init", "distribution"),
    [
        ("he_normal", stats.norm(0, math.sqrt(2 / FAN_IN))),
        ("he_uniform", create_uniform(math.sqrt(6 / FAN_IN))),
        ("glorot_normal", stats.norm(0, math.sqrt(2 / (FAN_IN + FAN_OUT)))),
        ("glorot_uniform", create_uniform(math.sqrt(6 / (FAN_IN + FAN_OUT)))),
        ("lecun_normal", stats.norm(0, math.sqrt(1 / FAN_IN))),
        ("lecun_uniform", create_uniform(math.sqrt(3 / FAN_IN))),
        ({"normal": 0.1}, stats.norm(0, 0.1)),
        ({"uniform": 0.3}, create_uniform(0.3)),
    ],
)
def test_weights_follow_the_distribution(init, distribution):
    weights = DenseLayer(FAN_IN, FAN_OUT, init=init, seed=1).weights
    assert stats.kstest(weights.ravel(), distribution.cdf).pvalue > 0.001


@pytest.mark.parametrize("shape", [(30, 10), (10, 30), (7, 7)])
def test_orthogonal_weights_have_unit_singular_values(shape):
    weights = DenseLayer(*shape, init="orthogonal", dtype="float64").weights
    np.testing.assert_allclose(np.linalg.svd(weights, compute_uv=False), 1)


def test_zeros_initializer_gives_zeros():
    assert not DenseLayer(3, 2, init="zeros").weights.any()


def test_seed_gives_the_same_weights_in_either_dtype():
    single, double = (DenseLayer(5, 4, seed=3, dtype=dtype).weights for dtype in ("float32", "float64"))
    assert (single == double.astype(np.float32)).all()
    assert (single != DenseLayer(5, 4, seed=4).weights).all()
