import logging
import warnings

import numpy as np
import polars as pl
import pytest

import mlpcli
from mlpcli import MlpError
from tests.helpers import make_mixed_table, train_small_model

pytestmark = pytest.mark.filterwarnings("ignore:filled in")

TRAIN, TEST = make_mixed_table(600), make_mixed_table(2000, seed=1)
FEATURES = ["length", "width", "finish"]
SOFTMAX = "{size: 3, activation: softmax}"


def compute_accuracy(model, frame=TEST):
    return (model.predict(frame)["prediction"] == frame["kind"]).mean()


def compute_rmse(y_pred, y_true):
    return float(np.sqrt(((y_pred - y_true) ** 2).mean()))


def test_default_classifier_score_holds_on_new_rows():
    model = mlpcli.train(TRAIN, "kind", drop="price", threads=1)
    assert model.classes == ["ash", "elm", "oak"] and compute_accuracy(model) > 0.86
    assert model.scores["accuracy"] == pytest.approx(compute_accuracy(model), abs=0.05)


def test_default_regressor_score_holds_on_new_rows():
    model = mlpcli.train(TRAIN, "price", drop="kind", threads=1)
    error = compute_rmse(model.predict(TEST)["prediction"], TEST["price"])
    assert error < 21  # the noise alone is 15, and the missing cells add to it
    assert model.scores["rmse"] == pytest.approx(error, rel=0.2)


def test_score_on_pure_noise_is_not_optimistic():
    frames = [pl.DataFrame(np.random.default_rng(seed).normal(size=(150, 21))) for seed in range(4)]
    with pytest.warns(UserWarning, match="no better than the baseline"):
        assert np.mean([mlpcli.train(frame, "column_0", threads=1).scores["r2"] for frame in frames]) < 0


@pytest.mark.parametrize("last", ["softmax", "log_softmax"])
@pytest.mark.parametrize(
    "training", ["{}", "{optimizer: sgd}", "{validation: 0, epochs: 60}", "{bins: 8, ensemble: 2}"]
)
def test_trained_network_is_the_one_in_the_spec(last, training):
    model = train_small_model(TRAIN[*FEATURES, "kind"], "kind", f"{{size: 3, activation: {last}}}", training)
    assert [(layer.size, layer.activation.name) for layer in model.networks[0].layers] == [(16, "relu"), (3, last)]
    assert compute_accuracy(model) > 0.85


def test_single_sigmoid_unit_predicts_a_boolean_target():
    train, test = (frame.select(*FEATURES, pl.col("kind") == "oak") for frame in (TRAIN, TEST))
    model = train_small_model(train, "kind", "{size: 1, activation: sigmoid}")
    assert model.predict(test).schema["prediction"] == pl.Boolean and compute_accuracy(model, test) > 0.9


@pytest.mark.filterwarnings("ignore:.*alone predicts")
def test_targets_of_different_magnitudes():
    train, test = (frame.select(*FEATURES, "price", tiny=pl.col("length") * 1e-9) for frame in (TRAIN, TEST))
    actual = train_small_model(train, ["price", "tiny"], "{size: 2}").predict(test)
    assert compute_rmse(actual["prediction_price"], test["price"]) < 25
    assert compute_rmse(actual["prediction_tiny"], test["tiny"]) < 2e-10


def test_log_target():
    train, test = (frame.select("length", price=(3 * pl.col("length")).exp()) for frame in (TRAIN, TEST))
    actual = train_small_model(train, "price", log_target=True).predict(test)["prediction"]
    assert (actual / test["price"]).log().abs().median() < 0.1


def test_day_of_the_week_is_learned():
    day = pl.col("day").str.to_date()
    train, test = (frame.select(day, kind=day.dt.weekday() > 5) for frame in (TRAIN, TEST))
    assert compute_accuracy(mlpcli.train(train, "kind", threads=1), test) > 0.99


def test_validation_table_gives_the_score():
    model = train_small_model(TRAIN[*FEATURES, "kind"], "kind", SOFTMAX, validation=TEST)
    assert model.scores["accuracy"] == pytest.approx(compute_accuracy(model), abs=0.01)


def test_declared_categories_are_not_numbers(caplog):
    with caplog.at_level(logging.INFO, "mlpcli"):
        frame = TRAIN.select("length", "kind", zone=pl.int_range(600) % 3 * 10, one=1)
        model = train_small_model(frame, "kind", SOFTMAX, categorical="zone")
    assert model.inputs == ["length", "zone"] and "'one'" in caplog.text
    with pytest.raises(MlpError, match="never seen"):
        model.predict(pl.DataFrame({"length": [1.0], "zone": [15]}), strict=True)


def test_weights_apply_to_the_loss_the_score_and_the_baseline(run_mlp):
    weights, rng = np.resize([1, 9], 1000), np.random.default_rng(0)
    x = rng.normal(size=1000)
    pl.DataFrame({"x": x, "w": weights, "y": x + 10 * (weights == 9)}).write_csv("t.csv")
    report = run_mlp("train", "t.csv", "--target", "y", "--weight", "w", "--format", "json", "--threads", 1).json
    assert mlpcli.load("model.safetensors").predict({"x": 0})["prediction"] == pytest.approx(9, abs=0.6)
    assert (report["metrics"]["rmse"], report["baseline"]["rmse"]) == pytest.approx((3, 10**0.5), abs=0.25)


def make_series(values):
    days = pl.date_range(pl.date(2022, 1, 3), pl.date(2030, 1, 1), eager=True)[: len(values)]
    return pl.DataFrame({"day": days, "sales": values})


def test_linear_trend_continues_and_the_horizon_bounds_the_range():
    days = np.arange(820)
    frame = make_series(400 - 0.25 * days + 15 * (days % 7 >= 5) + np.random.default_rng(0).normal(0, 3, 820))
    model = mlpcli.train(frame[:730], "sales", threads=1)
    with warnings.catch_warnings(action="error"):
        model.predict(frame[730:790], strict=True)
    with pytest.warns(UserWarning, match="'day'.*training range"):
        assert compute_rmse(model.predict(frame[730:])["prediction"], frame["sales"][730:]) < 5


@pytest.mark.filterwarnings("ignore:the model does no better")
def test_random_walk_is_scored_as_a_forecast():
    frame = make_series(np.random.default_rng(3).normal(size=600).cumsum())
    forecast, interpolation = (
        mlpcli.train(frame, "sales", split=split, threads=1).scores["rmse"] for split in (None, "random")
    )
    assert forecast > 1.5 * interpolation


def test_non_negative_target_is_never_predicted_negative():
    frame = TRAIN.select("length", y=pl.col("length").clip(0) * 10)
    assert train_small_model(frame, "y").forward(TEST["length"].to_numpy()[:, None]).min() == 0


@pytest.mark.parametrize("suffix", ["safetensors", "onnx"])
def test_identifiers_and_rare_categories_are_not_stored(tmp_path, suffix):
    contacts = [f"person{row // 3}@example.com" for row in range(600)]
    finishes = ["one-off finish", *TRAIN["finish"][1:]]
    frame = TRAIN.select("length", "price", contact=pl.Series(contacts), finish=pl.Series(finishes))
    train_small_model(frame, "price").save(path := tmp_path / f"model.{suffix}")
    assert (
        b"gloss" in path.read_bytes()
        and b"example.com" not in path.read_bytes()
        and b"one-off" not in path.read_bytes()
    )


@pytest.mark.parametrize(
    ("target", "last", "training", "message"),
    [
        ("price", "{size: 1}", "{optimizer: sgd, learning_rate: 1e4}", "diverged.*learning_rate"),
        ("kind", "{size: 4, activation: softmax}", "{}", "size: 3"),
        ("kind", "{size: 1, activation: sigmoid}", "{}", "size: 3"),
        ("kind", "{size: 1}", "{}", "regression needs numbers"),
        ("kind", SOFTMAX, "{positive: ash}", "two classes"),
        ("price", "{size: 1, activation: tanh}", "{}", "cannot reach"),
        ("price", "{size: 1, dropout: 0.5}", "{}", "last layer"),
        ("price", "{size: 1, weights: " + str([[1]] * 16) + "}", "{}", "already holds weights"),
        ("price", "{size: 1}", "{}\ninputs: [price, width]", "also one of the named inputs"),
        ("price", "{size: 1}", "{time: finish}", "cannot be text"),
        ("price", "{size: 1}", "{weight: price}", "second role"),
        ("noise", "{size: 1}", "{log_target: true}", "above 0"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*alone predicts")
def test_train_rejects_a_spec_that_does_not_suit_the_table(target, last, training, message):
    with pytest.raises(MlpError, match=f"(?s){message}"):
        train_small_model(TRAIN, target, last, training)


def test_table_too_large_for_memory_is_refused(monkeypatch):
    monkeypatch.setattr("mlpcli.common.resources.get_memory_limit", lambda: 1000)
    with pytest.raises(MlpError, match=r"(?s)too large.*required"):
        mlpcli.train(TRAIN, "kind")
