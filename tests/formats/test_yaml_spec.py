import numpy as np
import polars as pl
import pytest

import mlpcli
from mlpcli import MlpError
from tests.helpers import CONFIGS

pytestmark = pytest.mark.filterwarnings("ignore:the model does no better")

RNG = np.random.default_rng(0)
A, B = RNG.normal(size=(2, 60))
TABLE = pl.DataFrame({"a": 30 * A + 5, "b": B / 100, "amount": 50 * (A + B) - 7, "kind": np.where(A > -1, "no", "yes")})


def train_spec(write_file, table, target, layers, settings=""):
    spec = write_file("net.yaml", f"layers: [{layers}]\ntraining: {{epochs: 3, {settings}}}")
    return mlpcli.train(table.select(pl.exclude("amount", "kind"), target), target, spec=spec, threads=1)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_export_freezes_sampled_weights_exactly(write_file, dtype):
    model = mlpcli.load(
        write_file("net.yaml", f"inputs: 2\ndtype: {dtype}\nlayers: [{{size: 9, norm: {{layer: 0.1}}}}]")
    )
    model.save("frozen.yaml")
    np.testing.assert_array_equal(mlpcli.load("frozen.yaml", seed=5).forward([[1, 2]]), model.forward([[1, 2]]))


def test_changing_one_layer_leaves_the_other_weights_unchanged(write_file):
    first, second = (
        mlpcli.load(write_file("net.yaml", f"inputs: 2\nlayers: [{{size: 2, init: {init}}}, {{size: 2}}, {{size: 2}}]"))
        for init in ("zeros", "orthogonal")
    )
    (_, middle, last), (_, other_middle, _) = first.networks[0].layers, second.networks[0].layers
    assert (middle.weights == other_middle.weights).all() and (middle.weights != last.weights).all()


@pytest.mark.parametrize(
    ("target", "layers", "changes"),
    [
        ("amount", "{size: 4, activation: tanh, bias: false}, {size: 1, bias: false}", {}),
        ("amount", "{size: 1}", {"amount": pl.col("amount").abs()}),
        ("amount", "{size: 4, activation: relu, norm: layer}, {size: 1, norm: batch}", {"c": pl.lit(3)}),
        ("amount", "{size: 4, activation: tanh}, {size: 1}", {"a": pl.col("a") + 1e9}),
        ("kind", "{size: 4, activation: relu, norm: batch, dropout: 0.1}, {size: 1, activation: sigmoid}", {}),
        ("kind", "{size: 2, activation: softmax}", {}),
    ],
)
def test_trained_network_exports_with_its_scaling_folded_in(write_file, target, layers, changes):
    table = TABLE.with_columns(**changes)
    model = train_spec(write_file, table, target, layers)
    model.save("learned.yaml")
    exported, rows = mlpcli.load("learned.yaml"), table.select(model.inputs)
    np.testing.assert_allclose(exported.forward(rows), model.forward(rows), rtol=1e-4, atol=1e-4)
    assert exported.classes == model.classes


@pytest.mark.parametrize("positive", ["no", "yes"])
def test_export_keeps_the_positive_class(write_file, positive):
    model = train_spec(write_file, TABLE, "kind", "{size: 1, activation: sigmoid}", f"positive: {positive}")
    model.save("learned.yaml")
    assert set(mlpcli.load("learned.yaml").predict(TABLE.select("a", "b"), threshold=0)["prediction"]) == {positive}


@pytest.mark.parametrize(
    ("settings", "changes", "message"),
    [
        ("ensemble: 2", {}, "an ensemble"),
        ("log_target: true", {"amount": pl.col("amount").abs()}, "logarithm"),
        ("", {"b": pl.col("b").shift(9)}, "'b'.*missing"),
        ("", {"b": pl.col("kind")}, "'b'.*categories"),
    ],
)
def test_model_that_a_spec_cannot_describe_is_rejected(write_file, settings, changes, message):
    model = train_spec(write_file, TABLE.with_columns(**changes), "amount", "{size: 1}", settings)
    with pytest.raises(MlpError, match=message):
        model.save("learned.yaml")


def test_table_in_place_of_a_model_is_rejected():
    with pytest.raises(MlpError, match="this is a table"):
        mlpcli.load(CONFIGS / "xor.csv")
