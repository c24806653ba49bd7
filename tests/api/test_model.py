import inspect
import pickle
from concurrent.futures import ThreadPoolExecutor
from dataclasses import fields

import numpy as np
import pandas as pd
import polars as pl
import pytest
import typer

import mlpcli
from mlpcli import MlpError
from mlpcli.api.options import TableKeywords, TableOptions
from mlpcli.cli.app import app
from tests.helpers import CONFIGS, assert_cells_equal, make_mixed_table, train_small_model

pytestmark = pytest.mark.filterwarnings("ignore:filled in")

NEW = CONFIGS / "flats_new.csv"
XOR = mlpcli.load(CONFIGS / "xor.yaml")


@pytest.mark.parametrize("fixture", ["rent_model", "district_model"])
def test_predict_gives_what_the_command_writes(run_mlp, request, fixture):
    path = request.getfixturevalue(fixture)
    expected, model = run_mlp("forward", path, NEW, "--keep", "id", "--format", "csv").frame, mlpcli.load(path)
    for read, frame_type in ((pl.read_csv, pl.DataFrame), (pd.read_csv, pd.DataFrame), (str, pl.DataFrame)):
        actual = model.predict(read(NEW), keep="id")
        assert isinstance(actual, frame_type) and list(actual.columns) == expected.columns
        for column in expected.drop("id"):
            assert_cells_equal(actual[column.name].to_list(), column)


def test_evaluate_gives_what_the_command_prints(run_mlp, rent_model):
    expected, actual = (
        run_mlp("evaluate", rent_model, NEW, "--format", "json").json,
        mlpcli.load(rent_model).evaluate(pd.read_csv(NEW)),
    )
    assert (actual.metrics, actual.baseline) == (
        pytest.approx(expected["metrics"]),
        pytest.approx(expected["baseline"]),
    )


@pytest.mark.parametrize(
    ("command", "function"),
    [
        ("train", mlpcli.train),
        ("forward", mlpcli.Model.predict),
        ("evaluate", mlpcli.Model.evaluate),
        ("explain", mlpcli.Model.explain),
    ],
)
def test_every_flag_has_a_keyword(command, function):
    flags = {option for parameter in typer.main.get_command(app).commands[command].params for option in parameter.opts}
    keywords = {
        *inspect.signature(function).parameters,
        *inspect.signature(mlpcli.load).parameters,
        *TableKeywords.__annotations__,
    }
    presentation = {"--output", "--format", "--quiet", "--input", "--trace"}
    assert {flag for flag in flags if flag.startswith("--")} - presentation <= {
        f"--{name.strip('_').replace('_', '-')}" for name in keywords
    }
    assert set(TableKeywords.__annotations__) == {field.name for field in fields(TableOptions)}


def test_errors_name_keywords_rather_than_flags():
    with pytest.raises(MlpError, match="`columns`") as raised:
        mlpcli.load(CONFIGS / "classifier.yaml").predict(pl.DataFrame({"a": [1]}))
    assert "--" not in str(raised.value)


def test_nothing_that_a_model_returns_can_change_it(district_model):
    model, frame = mlpcli.load(district_model), pl.read_csv(NEW)
    expected = model.predict(frame), model.scores, model.inputs, model.classes
    expected = pickle.loads(pickle.dumps(expected))
    model.inputs.sort(), model.classes.reverse(), model.scores.clear()
    for network in model.networks:
        for layer in network.layers:
            layer.weights[:] = 0
        network.layers.clear()
    assert model.predict(frame).equals(expected[0]) and (model.scores, model.inputs, model.classes) == expected[1:]


def test_pandas_frame_keeps_its_index_and_types():
    frame = pd.DataFrame({"b": [1, 1], "key": [70, 80], "A": [0, 1]}, index=["x", "x"])
    actual = XOR.predict(frame, keep="key").to_dict("split")
    assert actual == {"index": ["x", "x"], "columns": ["key", "out_0"], "data": [[70, 1], [80, 0]]}


@pytest.mark.parametrize("read", [pl.read_csv, pd.read_csv])
def test_empty_frame_gives_an_empty_frame_of_the_same_types(district_model, read):
    model, frame = mlpcli.load(district_model), read(NEW)
    empty = model.predict(frame[:0])
    assert len(empty) == 0 and list(empty.dtypes) == list(model.predict(frame).dtypes)


def test_training_on_pandas_equals_training_on_polars():
    frame = make_mixed_table(200).drop("price").with_columns(pl.col("kind").rank("dense"))
    as_pandas = pd.DataFrame(frame.to_dict(as_series=False)).astype({"finish": "category"})
    first, second = (train_small_model(data, "kind", "{size: 3, activation: softmax}") for data in (frame, as_pandas))
    assert (first.forward(frame) == second.forward(as_pandas)).all()
    assert set(second.predict(as_pandas)["prediction"]) == {1, 2, 3}


def test_numpy_integer_names_the_target():
    frame = pd.DataFrame(make_mixed_table(100)["length", "noise", "price"].to_numpy())
    assert train_small_model(frame, np.int64(2)).inputs == ["0", "1"]


@pytest.mark.parametrize("convert", [np.asarray, list, pd.Series, pl.Series])
def test_target_values_in_place_of_a_name_get_advice(convert):
    with pytest.raises(MlpError, match="name of a column"):
        mlpcli.train(pd.DataFrame({"x": range(30)}), convert(np.arange(30.0)))


def test_forward_takes_matrices(rent_model):
    assert XOR.forward([[0, 1], [1, 1]]).tolist() == [[1], [0]] and XOR.forward(np.ones(2)).tolist() == [[0]]
    model, frame = mlpcli.load(rent_model), pl.read_csv(NEW)
    assert (model.forward(frame.select(model.inputs).rows()) == model.forward(frame)).all()


@pytest.mark.parametrize(
    ("x", "message"),
    [([[1, 2, 3]], "wrong shape"), (np.array([[1, np.nan]]), "missing"), (np.array([[3e38, 3e38]]), "not finite")],
)
def test_forward_rejects_invalid_input(x, message):
    with pytest.raises(MlpError, match=message):
        XOR.forward(x)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_small_matrix_gives_what_a_list_gives(dtype):
    model, x = mlpcli.load(CONFIGS / "classifier.yaml"), np.random.default_rng(0).normal(size=(3, 4)).astype(dtype)
    np.testing.assert_allclose(model.forward(x), model.forward(x.tolist()), rtol=1e-6, strict=True)
    for value in (np.nan, -np.inf):
        x[1, 2] = value
        with pytest.raises(MlpError, match="row 2"):
            model.forward(x)


def test_pickled_model_scores_long_frames_on_several_threads(district_model):
    model, frame = mlpcli.load(district_model), pl.read_csv(NEW)
    expected = np.tile(model.forward(frame), (500, 1))
    with ThreadPoolExecutor(3) as executor:
        for actual in executor.map(pickle.loads(pickle.dumps(model)).predict, [pl.concat([frame] * 500)] * 3):
            np.testing.assert_allclose(actual.select("^p_.*$"), expected, atol=1e-5)
