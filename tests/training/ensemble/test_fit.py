import multiprocessing
import time

import numpy as np
import polars as pl
import pytest

import mlpcli
from mlpcli import MlpError
from mlpcli.encoders.features import ValueFeature
from mlpcli.training.dataset.splits import Fold
from mlpcli.training.ensemble.fit import fit_ensemble
from mlpcli.training.ensemble.training_data import Budget
from tests.helpers import make_mixed_table
from tests.training.ensemble.helpers import compute_outputs, make_data, make_folds, make_regression

# The first candidate cannot learn in so few epochs.
CANDIDATES = "candidates: [{learning_rate: 1.0e-6}, {learning_rate: 0.02, hidden_size: 12}]"


def test_better_candidate_gets_the_remaining_folds():
    data = make_data(*make_regression(200), f"{{epochs: 15, ensemble: 4, {CANDIDATES}}}")
    fit = fit_ensemble(data, make_folds(200, 4), Budget(1))
    assert fit.candidate_weights.tolist() == [0, 1]
    assert [network.layers[0].size for network in fit.ensemble.networks] == [12] * 4
    assert len(fit.held_out_rows) == 200


def test_refit_takes_the_candidate_and_the_epochs_of_the_backtests():
    data = make_data(*make_regression(200), f"{{epochs: 30, patience: 2, {CANDIDATES}}}")
    backtest = fit_ensemble(data, make_folds(200), Budget(1))
    fit = fit_ensemble(data, [Fold.from_training_rows(np.arange(200))], Budget(1), [backtest])
    assert fit.ensemble.networks[0].layers[0].size == 12
    assert len(fit.histories[0].epochs) == backtest.histories[0].best_epoch


def test_training_stops_after_the_patience_and_keeps_the_best_epoch():
    x, y = make_regression(120, noise=2)
    data, folds = make_data(x, y, "{learning_rate: 0.02, patience: 4}"), make_folds(120)
    fit = fit_ensemble(data, folds, Budget(1))
    (history,), rows = fit.histories, folds[0].validation
    assert len(history.epochs) == history.best_epoch + 4 and fit.is_converged
    loss = np.mean((compute_outputs(fit.ensemble, data, x[rows])[:, 0] - y[rows]) ** 2) / 2
    assert loss == pytest.approx(min(record.validation_loss for record in history.epochs), rel=1e-4)


def test_member_ignores_the_features_of_other_folds():
    features = [[ValueFeature()], [ValueFeature()], [ValueFeature(fold=0)], [ValueFeature(fold=1)]]
    data = make_data(*make_regression(80), "{epochs: 2, ensemble: 2}", features=features)
    networks = fit_ensemble(data, make_folds(80, 2), Budget(1)).ensemble.networks
    assert [one.layers[0].weights.any(axis=1).tolist() for one in networks] == [[1, 1, 1, 0], [1, 1, 0, 1]]


@pytest.mark.parametrize(("epochs", "expected"), [(5, False), (300, True)])
def test_convergence_is_reported_without_validation_rows(epochs, expected):
    data = make_data(*make_regression(32, noise=0), f"{{epochs: {epochs}, learning_rate: 0.01}}")
    assert fit_ensemble(data, [Fold.from_training_rows(np.arange(32))], Budget(1)).is_converged == expected


def test_past_deadline_still_gives_one_member():
    data = make_data(*make_regression(200), f"{{ensemble: 4, {CANDIDATES}}}")
    fit = fit_ensemble(data, make_folds(200, 4), Budget(1, time.monotonic()))
    assert fit.is_timed_out and [len(history.epochs) for history in fit.histories] == [1]
    assert np.isfinite(fit.held_out_outputs).all()


def test_distant_deadline_adds_candidates_and_members():
    candidates = "[{learning_rate: 1.0e-6}, {learning_rate: 1.0e-6}, {learning_rate: 0.05}]"
    data = make_data(*make_regression(160), f"{{epochs: 4, ensemble: 2, candidates: {candidates}}}")
    assert fit_ensemble(data, make_folds(160, 2), Budget(1)).candidate_weights[2] == 0
    fit = fit_ensemble(data, make_folds(160, 2), Budget(1, time.monotonic() + 3600))
    assert fit.candidate_weights[2] > 0.5 and len(fit.ensemble.members) == 32 and not fit.is_timed_out


def test_worker_processes_give_the_same_members():
    data, folds = make_data(*make_regression(800), "{epochs: 2, ensemble: 3, bins: 4}"), make_folds(800, 3)
    local_members = set()

    def wait_for_worker(record, member_count):
        if not local_members:
            time.sleep(2)
        local_members.add(record.member_index)

    parallel, serial = fit_ensemble(data, folds, Budget(2, None, wait_for_worker)), fit_ensemble(data, folds, Budget(1))
    np.testing.assert_array_equal(parallel.ensemble.projection_matrix, serial.ensemble.projection_matrix)
    np.testing.assert_array_equal(parallel.held_out_outputs, serial.held_out_outputs)
    assert not multiprocessing.active_children()


def test_killed_worker_gives_a_clear_error():
    data = make_data(*make_regression(800), "{epochs: 1000000, patience: 1000000, ensemble: 2}")

    def kill_workers(record, member_count):
        for process in multiprocessing.active_children():
            process.terminate()

    with pytest.raises(MlpError, match="a training process ended unexpectedly"):
        fit_ensemble(data, make_folds(800, 2), Budget(2, None, kill_workers))


def test_interrupt_leaves_no_worker():
    data = make_data(*make_regression(800), "{epochs: 1000000, patience: 1000000, ensemble: 2}")

    def interrupt(record, member_count):
        if multiprocessing.active_children():
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fit_ensemble(data, make_folds(800, 2), Budget(2, None, interrupt))
    assert not multiprocessing.active_children()


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("has_spec", [True, False])
def test_xor_is_learned_with_default_settings(write_file, seed, has_spec):
    table = pl.DataFrame({"a": [0, 0, 1, 1], "b": [0, 1, 0, 1], "y": [0, 1, 1, 0]})
    spec = write_file("xor.yaml", "layers: [{size: 4, activation: tanh}, {size: 1, activation: sigmoid}]")
    model = mlpcli.train(table, "y", spec=spec if has_spec else None, seed=seed)
    assert model.predict(table)["prediction"].to_list() == [0, 1, 1, 0]


def test_printed_recipe_trains_the_same_model(run_mlp, write_file, tmp_path):
    make_mixed_table(700, noise=3).select("length", "finish", "price").write_csv("data.csv")
    write_file("spec.yaml", run_mlp("init", "data.csv", "--target", "price").stdout)
    run_mlp("train", "data.csv", "--target", "price", "--threads", 1, "-o", "default.safetensors")
    run_mlp("train", "spec.yaml", "data.csv", "--threads", 1, "-o", "written.safetensors")
    assert "candidates" in (tmp_path / "spec.yaml").read_text()
    assert (tmp_path / "default.safetensors").read_bytes() == (tmp_path / "written.safetensors").read_bytes()
