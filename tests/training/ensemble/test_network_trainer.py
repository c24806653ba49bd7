import numpy as np
import pytest

from mlpcli.encoders.features import ValueFeature
from mlpcli.training.ensemble.column_dropout import ColumnDropout
from mlpcli.training.ensemble.gates import FeatureGates
from mlpcli.training.ensemble.hyperparameters import resolve_hyperparameters
from mlpcli.training.ensemble.network_trainer import NetworkTrainer
from tests.training.ensemble.helpers import make_data, make_regression


def create_trainer(data, epochs=0):
    rows = np.arange(len(data.targets))
    trainer = NetworkTrainer(data, resolve_hyperparameters(data.spec.training, len(rows)), 0, rows)
    for _ in range(epochs):
        trainer.run_epoch(lambda: False)
    return trainer


def test_gates_of_irrelevant_columns_close():
    data = make_data(*make_regression(600), "{bins: 4, optimizer: muon, gate_shrinkage: 3}")
    norms = np.square(create_trainer(data, 25).create_member().network.layers[0].weights).sum(axis=1)
    by_column = np.sqrt(np.bincount(data.expansion.column_indices, norms))
    assert by_column[2:].max() < 0.1 * by_column[:2].min()


def test_gate_gradients_match_finite_differences(monkeypatch):
    x, y = make_regression(32)
    data = make_data(x, y, "{bins: 2, shortcut: true}", dtype="float64")
    trainer = create_trainer(data, 20)
    network = trainer.backpropagation.create_network(trainer.backpropagation.parameters)
    features, shortcut = trainer.store.read_rows(np.arange(32)) * trainer.gates.scales, trainer.shortcut.weights.copy()

    def compute_loss(log_scales):
        scaled = features * np.exp(log_scales)
        return np.mean((network.forward(scaled) + scaled[:, :4] @ shortcut - y[:, None]) ** 2) / 2

    expected = [(compute_loss(step) - compute_loss(-step)) / 2e-6 for step in 1e-6 * np.eye(features.shape[1])]
    actual = []
    monkeypatch.setattr(FeatureGates, "step", lambda self, gradients: actual.append(gradients))
    trainer.run_epoch(lambda: False)
    np.testing.assert_allclose(actual[0], expected, atol=1e-7)


def test_folding_the_centers_preserves_the_outputs():
    x, y = make_regression(100)
    data = make_data(x + 3, y, "{bins: 4, shortcut: true}", dtype="float64")
    trainer, rows = create_trainer(data, 5), np.arange(100)
    member = trainer.create_member()
    expected = member.compute_logits(trainer.store.read_rows(rows))
    trainer.fold_centers(member)
    np.testing.assert_allclose(member.compute_logits(data.expand_rows(rows)), expected, atol=1e-9)


@pytest.mark.parametrize(("is_copy", "expected"), [(False, 1.0), (True, 0.5)])
def test_fitted_scores_pass_through_the_shortcut(is_copy, expected):
    x = np.random.default_rng(0).normal(size=(2000, 2))
    x = x[:, [0, 0]] if is_copy else x
    data = make_data(x, x[:, 0], "{bins: 4, shortcut: true}", features=[[ValueFeature(fold=0)]] * 2)
    assert create_trainer(data).create_member().shortcut.ravel() == pytest.approx(expected, abs=0.05)


def test_column_dropout_zeroes_whole_columns_and_keeps_the_mean():
    dropout = ColumnDropout(0.25, np.array([0, 3, 0, 3]), 1.0, np.random.default_rng(0))
    values = np.vstack([dropout.apply(np.ones((32, 4)), np.full(4, 2.0)) for _ in range(200)])
    np.testing.assert_array_equal(values[:, :2], values[:, 2:])
    assert (values == 0).mean() == pytest.approx(0.25, abs=0.02)
    assert values.mean() == pytest.approx(2, abs=0.05)


def test_column_dropout_follows_the_unexplained_variance():
    dropout = ColumnDropout(0.2, np.arange(3), 4.0, np.random.default_rng(0))
    for _ in range(300):
        dropout.update_rate(np.full((10, 1), 1 / 10))  # residuals of 1
    assert dropout.rate == pytest.approx(0.2 / 4, rel=1e-3)
