import numpy as np
import pytest
from scipy.special import expit, softmax

from mlpcli import MLP, DenseLayer
from mlpcli.encoders.identity import IdentityEncoder
from mlpcli.model.ensemble import Ensemble, Member
from mlpcli.model.heads import ClassificationHead, RegressionHead
from mlpcli.model.pipeline import Pipeline, Provenance
from mlpcli.spec.schema import LayerSpec, Spec

RNG = np.random.default_rng(0)
X = RNG.normal(size=(5000, 4))


def make_member(hidden_size, size, activation, weight, has_shortcut):
    layers = [(4, hidden_size, "tanh"), (hidden_size, size, activation)]
    network = MLP(DenseLayer(*layer, bias=RNG.normal(size=layer[1]), seed=RNG, dtype="float64") for layer in layers)
    return Member(network, weight, RNG.normal(size=(4, size)) if has_shortcut else None)


def compute_logits(member):
    first, last = member.network.layers
    shortcut = 0 if member.shortcut is None else X @ member.shortcut
    return np.tanh(X @ first.weights + first.bias) @ last.weights + last.bias + shortcut


def compute_outputs(head, size, activation):
    """Return the outputs of three unequal members, and each member's logits computed directly."""
    members = [
        make_member(200, size, activation, 1, True),
        *(make_member(3, size, activation, w, False) for w in (2, 5)),
    ]
    spec = Spec(inputs=4, layers=[LayerSpec(size)], dtype="float64")
    pipeline = Pipeline(spec, IdentityEncoder(4), Ensemble(tuple(members)), head, Provenance(()))
    assert pipeline.tile_rows < len(X)
    outputs = pipeline.compute_outputs(X)
    np.testing.assert_allclose(pipeline.compute_outputs(X[7:8]), outputs[7:8])
    return outputs, np.array([compute_logits(member) for member in members])


@pytest.mark.parametrize("activation", ["softmax", "log_softmax"])
def test_probabilities_are_averaged_by_weight(activation):
    outputs, logits = compute_outputs(ClassificationHead(("a", "b", "c")), 3, activation)
    np.testing.assert_allclose(outputs, np.average(softmax(logits, axis=2), axis=0, weights=[1, 2, 5]))


def test_single_sigmoid_unit_is_the_second_class():
    outputs, logits = compute_outputs(ClassificationHead(("no", "yes")), 1, "sigmoid")
    p = np.average(expit(logits), axis=0, weights=[1, 2, 5])
    np.testing.assert_allclose(outputs, np.hstack([1 - p, p]))


def test_regression_is_rescaled_and_clipped_for_each_target():
    outputs, logits = compute_outputs(
        RegressionHead(("a", "b"), (1, -1), (10, 20), is_non_negative=(True, False)), 2, "linear"
    )
    expected = np.average(logits, axis=0, weights=[1, 2, 5]) * [10, 20] + [1, -1]
    assert (expected.min(axis=0) < 0).all()
    np.testing.assert_allclose(outputs, np.maximum(expected, [0, -np.inf]), atol=1e-9)


@pytest.mark.parametrize(("positive_index", "expected"), [(0, [0, 0, 1]), (1, [1, 1, 1])])
def test_threshold_is_inclusive_for_the_positive_class(positive_index, expected):
    probabilities = np.array([[0.7, 0.3], [0.21, 0.79], [0.2, 0.8]], np.float32)
    assert (
        ClassificationHead(("a", "b"), positive_index=positive_index).predict_classes(probabilities, 0.21).tolist()
        == expected
    )
