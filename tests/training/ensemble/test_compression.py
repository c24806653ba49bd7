import numpy as np
import pytest

from mlpcli.model.builder import build_network
from mlpcli.model.ensemble import Member
from mlpcli.training.ensemble.compression import compress_ensemble, estimate_cost, merge_members
from mlpcli.training.ensemble.fit import fit_ensemble
from mlpcli.training.ensemble.subset_selection import InputBlock, _select_forward, prune_inputs
from mlpcli.training.ensemble.training_data import Budget
from tests.training.ensemble.helpers import compute_outputs, make_data, make_folds, make_regression

TRAINING = "{bins: 8, optimizer: muon, shortcut: true, ensemble: 3, epochs: 12, weight_decay: 0.8}"


def test_merged_network_gives_the_weighted_mean_of_the_logits():
    rng, spec = np.random.default_rng(0), make_data(*make_regression(4), dtype="float64").spec
    members = [Member(build_network(spec, 4, index), index + 1, rng.normal(size=(4, 1))) for index in range(3)]
    for layer in (layer for member in members for layer in member.network.layers):
        layer.bias += rng.normal(size=layer.size)
    x = rng.normal(size=(20, 4))
    expected = np.average([member.trace(x)[-1].z for member in members], axis=0, weights=[1, 2, 3])
    np.testing.assert_allclose(merge_members(members).compute_logits(x), expected)


def test_forward_selection_matches_repeated_least_squares():
    rng = np.random.default_rng(0)
    x, weights = rng.normal(size=(200, 6)) @ rng.normal(size=(6, 6)), rng.normal(size=(6, 3))
    x -= x.mean(axis=0)

    def compute_error(indices):
        return np.square(x[:, indices] @ np.linalg.lstsq(x[:, indices], x @ weights)[0] - x @ weights).sum() / len(x)

    order, gains = _select_forward(x.T @ x / len(x), weights @ weights.T, np.arange(6) == 2)
    expected = [2]
    for gain in gains[1:4]:
        expected.append(min(set(range(6)) - set(expected), key=lambda index: compute_error([*expected, index])))
        assert gain == pytest.approx(compute_error(expected[:-1]) - compute_error(expected), rel=0.02)
    assert order[:4].tolist() == expected


def test_only_redundant_inputs_are_removed():
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(2, 500))
    x, weights = np.column_stack([a, b, 2 * a - b + 5, np.full(500, 3), a]), rng.normal(size=(5, 2))
    blocks = [InputBlock.from_sample(np.arange(4), x[:, :4]), InputBlock.from_sample(np.array([4]), x[:, 4:])]
    pruned = prune_inputs(blocks, weights, rng.normal(size=(500, 2)), 1e-3, np.zeros(5, bool))
    assert pruned.is_kept.sum() == 3 and pruned.is_kept[4] and not pruned.weights[~pruned.is_kept].any()
    np.testing.assert_allclose(x @ pruned.weights + pruned.bias_shift, x @ weights, atol=0.02)


@pytest.mark.parametrize("is_classifier", [False, True])
def test_compression_halves_the_cost_and_keeps_the_error(is_classifier):
    (x, y), (new_x, new_y) = make_regression(800, noise=0.6), make_regression(20_000, seed=1, noise=0.6)
    data = make_data(x, (y > 0).astype(int) if is_classifier else y, TRAINING)
    fit = fit_ensemble(data, make_folds(800, 3), Budget(1))
    compressed = compress_ensemble(fit.ensemble, data, fit.held_out_rows, fit.held_out_outputs)
    before, after = (
        np.sqrt(np.mean((compute_outputs(one, data, new_x)[:, -1] - (new_y > 0 if is_classifier else new_y)) ** 2))
        for one in (fit.ensemble, compressed)
    )
    assert after < 1.003 * before
    assert estimate_cost(compressed) < estimate_cost(fit.ensemble) / 2


def test_normalized_networks_are_left_as_they_are():
    data = make_data(*make_regression(80), "{compress: true, ensemble: 2, epochs: 2}", "{size: 4, norm: layer}")
    assert len(fit_ensemble(data, make_folds(80, 2), Budget(1)).ensemble.members) == 2
