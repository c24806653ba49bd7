import numpy as np
import polars as pl
import pytest
from sklearn import metrics as oracle

import mlpcli
from mlpcli.common.parallel import limit_blas_threads
from mlpcli.evaluation.effects import compute_effects
from mlpcli.evaluation.importance import ColumnImportance, compute_permutation_importance
from mlpcli.evaluation.predictions import create_predictions
from tests.evaluation.helpers import disconnect_column, encode_rows, get_pipeline, make_table


@pytest.mark.parametrize("target", ["price", "kind"])
@limit_blas_threads(1)
def test_importance_equals_shuffling_the_table(target):
    pipeline, frame = get_pipeline(target), make_table(target, 520, seed=1)
    model, weights, rng = mlpcli.Model(pipeline), np.linspace(0, 2, len(frame)), np.random.default_rng(0)
    y_true = np.searchsorted(pipeline.classes, frame[target]) if pipeline.classes else frame[[target]].to_numpy()
    metric = oracle.log_loss if pipeline.classes else oracle.root_mean_squared_error
    orders = [rng.permutation(len(frame)) for _ in range(5)]

    def compute_error(rows):
        return metric(y_true, pipeline.compute_outputs(encode_rows(pipeline, rows)), sample_weight=weights)

    expected = {
        name: np.mean([compute_error(frame.with_columns(frame[name][order])) for order in orders])
        - compute_error(frame)
        for name in model.inputs
    }
    compact = encode_rows(pipeline, frame)
    predictions = create_predictions(pipeline.head, y_true, pipeline.compute_outputs(compact), weights)
    importance = compute_permutation_importance(pipeline, model.inputs, compact, predictions, 2)
    assert {entry.column: entry.error_increase for entry in importance} == pytest.approx(expected, rel=2e-3, abs=1e-3)
    assert importance[0].column == "length"


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_unused_column_has_zero_importance():
    model = mlpcli.Model(disconnect_column(get_pipeline("price"), "length"))
    assert ColumnImportance("length", 0.0) in model.evaluate(make_table("price", 90), importance=True).importance


def test_importance_of_a_plain_network_follows_its_weights(write_file):
    model = mlpcli.load(
        write_file("net.yaml", "inputs: 3\nlayers: [{size: 1, weights: [[1], [0], [-3]], bias: false}]")
    )
    x = np.random.default_rng(0).normal(size=(2_000, 3))
    frame = pl.DataFrame(x, list("abc")).with_columns(y=x @ [1, 0, -3])
    importance = {
        entry.column: entry.error_increase for entry in model.evaluate(frame, "y", importance=True).importance
    }
    assert importance == pytest.approx({"c": 3 * 2**0.5, "a": 2**0.5, "b": 0}, rel=0.05)


def test_effects_equal_setting_the_column_in_every_row():
    pipeline, frame = get_pipeline("kind"), make_table("kind", 100, seed=1)
    importance = [ColumnImportance("length", 1), ColumnImportance("finish", 0.5), ColumnImportance("noise", 0)]
    weights = np.arange(100.0)
    effects = compute_effects(pipeline, importance, encode_rows(pipeline, frame), weights)
    assert [effect.encoder.name for effect in effects] == ["length", "finish"]
    for effect in effects:
        for value, actual in zip(effect.values, effect.mean_outputs, strict=True):
            compact = encode_rows(pipeline, frame.with_columns(pl.lit(value).alias(effect.encoder.name)))
            assert actual == pytest.approx(np.average(pipeline.compute_outputs(compact), 0, weights), abs=1e-5)
