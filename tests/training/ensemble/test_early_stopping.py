import numpy as np
import pytest

from mlpcli.model.ensemble import Member
from mlpcli.nn.layer import DenseLayer
from mlpcli.nn.network import MLP
from mlpcli.training.ensemble.early_stopping import EarlyStopping
from mlpcli.training.ensemble.feature_store import FeatureStore
from tests.training.ensemble.helpers import make_data


def create_stopping(data):
    rows = np.arange(len(data.targets))
    return EarlyStopping(data, FeatureStore(data, rows, is_centered=False), rows, rows < len(rows) / 2)


def create_constant_member(value):
    return Member(MLP([DenseLayer(1, 1, weights=[[0]], bias=[value])]))


def test_each_half_is_scored_at_the_epoch_that_the_other_selected():
    stopping = create_stopping(make_data(np.zeros((4, 1)), np.array([1.0, 1, 3, 3])))
    losses = [stopping.evaluate_epoch(create_constant_member(epoch), epoch)[0] for epoch in (1, 2, 3, 4)]
    assert losses == pytest.approx([1, 0.5, 1, 2.5])
    assert stopping.best_epoch == 2
    assert stopping.outputs.ravel().tolist() == [3, 3, 1, 1]


def test_row_weights_select_the_epoch():
    stopping = create_stopping(make_data(np.zeros((4, 1)), np.array([1.0, 3, 1, 3]), weights=np.array([0.1, 1.9] * 2)))
    for epoch in (1, 2, 3):
        stopping.evaluate_epoch(create_constant_member(epoch), epoch)
    assert stopping.best_epoch == 3


def test_overconfident_logits_are_rescaled_with_their_shortcut():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(20_000, 1))
    stopping = create_stopping(make_data(x, (rng.random(len(x)) < 1 / (1 + np.exp(-x[:, 0]))).astype(int)))
    member = Member(MLP([DenseLayer(1, 2, "softmax", weights=[[0, 1]])]), shortcut=np.array([[0, 1]], np.float32))
    stopping.evaluate_epoch(member, 1)
    assert stopping.best_member.compute_logits(np.ones((1, 1), np.float32))[0] == pytest.approx([0, 1], abs=0.05)


@pytest.mark.parametrize(("monitor", "expected"), [("loss", 1), ("brier", 2)])
def test_one_confident_error_decides_the_loss_but_not_the_brier_score(monitor, expected):
    x = np.array([[1, 0]] * 19 + [[0, 1]])
    stopping = create_stopping(make_data(x, np.ones(20, int), f"{{monitor: {monitor}}}"))
    for epoch, logits in enumerate([(0.2, 0.2), (20, -100)], 1):
        stopping.evaluate_epoch(Member(MLP([DenseLayer(2, 2, "softmax", weights=[[0, one] for one in logits])])), epoch)
    assert stopping.best_epoch == expected
