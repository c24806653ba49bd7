import numpy as np
import pytest

from mlpcli import MLP, DenseLayer
from mlpcli.evaluation.activation_statistics import LayerStatistics
from mlpcli.evaluation.network_warnings import find_design_problems


def test_statistics_of_batches_add_up_to_those_of_all_rows():
    layer = DenseLayer(3, 4, "relu", weights=np.eye(3, 4), bias=[0, 5, 0, -1], dtype="float64")
    x = np.random.default_rng(0).normal(size=(100, 3))
    first, second = (LayerStatistics.from_values(layer, layer.compute_values(part, True)) for part in (x[:30], x[30:]))
    total, y = first + second, layer.forward(x)
    assert (total.mean, total.standard_deviation, total.dead_fraction) == pytest.approx((y.mean(), y.std(), 0.25))
    assert total.signal == pytest.approx(np.sqrt(y.var(axis=0).mean()))


@pytest.mark.parametrize(
    ("hidden", "norm", "last", "message"),
    [
        ("relu", None, "softmax", "one unit"),
        ("softmax", None, "linear", "hidden"),
        ("tanh", None, "relu", "negative"),
        ("linear", None, "tanh", "linear"),
        ("linear", "batch", "tanh", "linear"),
        ("linear", "layer", "tanh", "wider layer"),
    ],
)
def test_design_problem_gets_one_warning(hidden, norm, last, message):
    (warning,) = find_design_problems(MLP([DenseLayer(2, 2, hidden, norm=norm), DenseLayer(2, 1, last)]))
    assert message in warning
