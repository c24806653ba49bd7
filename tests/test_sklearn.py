import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn import config_context
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import mlpcli
from mlpcli.sklearn import MlpClassifier, MlpRegressor
from tests.helpers import make_mixed_table

pytestmark = pytest.mark.filterwarnings("ignore:filled in", "ignore:.*far outside the training range")

HIDDEN_LAYER = {"size": 16, "activation": "relu"}
SPEC = {"layers": [HIDDEN_LAYER, {"activation": "linear"}], "training": {"epochs": 20, "learning_rate": 0.03}}
EXPECTED_FAILURES = {
    "check_sample_weight_equivalence_on_dense_data": "repeating a row changes the held-out rows and the minibatches",
    "check_dtype_object": "object columns may hold text, so a dict in a cell raises MlpError, not NumPy's TypeError",
}
TABLE = make_mixed_table(300)
FEATURES = TABLE.drop("kind", "price")
X = TABLE.select("length", "width").fill_null(0.0).to_numpy()


def create_classifier(**parameters):
    return MlpClassifier(SPEC | {"layers": [HIDDEN_LAYER, {"activation": "softmax"}]}, threads=1).set_params(
        **parameters
    )


def create_regressor(**parameters):
    return MlpRegressor(SPEC, threads=1).set_params(**parameters)


@parametrize_with_checks([create_classifier(), create_regressor()], expected_failed_checks=lambda _: EXPECTED_FAILURES)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "convert", [lambda frame: frame, pl.DataFrame.to_pandas, pl.DataFrame.to_numpy, pl.DataFrame.rows]
)
def test_raw_table_trains_the_model_of_mlpcli_train(convert, write_file):
    estimator = create_classifier().fit(convert(FEATURES), TABLE["kind"])
    spec = write_file("spec.yaml", str(SPEC | {"layers": [HIDDEN_LAYER, {"size": 3, "activation": "softmax"}]}))
    expected = mlpcli.train(TABLE.drop("price"), "kind", spec=spec, threads=1).predict(FEATURES)
    np.testing.assert_allclose(
        estimator.predict_proba(convert(FEATURES)), expected["p_ash", "p_elm", "p_oak"], atol=1e-5
    )
    assert estimator.predict(convert(FEATURES)).tolist() == expected["prediction"].to_list()
    assert estimator.score(convert(FEATURES), TABLE["kind"]) > 0.8


@pytest.mark.parametrize(
    "labels",
    [
        np.array([True, False]),
        np.array([10, -1, 2], np.int8),
        np.array([1.0, 2.0, 10.0]),
        np.array(["10", "9", "07"]),
        np.array(["1", "1.0", " 1"]),
        np.array(["", "NA", "yes"], object),
        np.array(["a", "A", "None"]),
    ],
    ids=str,
)
def test_labels_come_back_in_their_own_type(labels):
    indices = np.arange(120) % len(labels)
    inputs, y = np.eye(len(labels))[indices], labels[indices]
    estimator = create_classifier().fit(inputs, y)
    predictions = estimator.predict(inputs)
    assert predictions.dtype == y.dtype and predictions.tolist() == y.tolist()
    assert estimator.classes_.tolist() == sorted(labels.tolist())


def test_nullable_labels_keep_their_type_and_must_be_present():
    for dtype, expected_kind in [("boolean", "b"), ("Int64", "i")]:
        y = pd.Series(X[:, 0] > 0).astype(dtype)
        assert create_classifier().fit(X, y).predict(X).dtype.kind == expected_kind
    with pytest.raises(ValueError, match="missing values"):
        create_classifier().fit(X, ["a", "b", None] * 100)


@pytest.mark.parametrize("convert", [np.asarray, pd.DataFrame])
def test_every_unnamed_column_is_an_input(convert):
    inputs = np.column_stack([np.arange(200), np.random.default_rng(0).integers(0, 9, 200), np.ones(200, int)])
    estimator = create_regressor().fit(convert(inputs), inputs[:, 0] * 2.0)
    assert estimator.model_.inputs == ["x0", "x1", "x2"]
    assert estimator.score(convert(inputs), inputs[:, 0] * 2.0) > 0.95


def test_rows_are_matched_by_position_and_names_do_not_collide():
    frame = pd.DataFrame(X, pd.Index(np.arange(300)[::-1], name="row"), ["Y", "sample_weight"])
    y = pd.Series(3 * X[:, 0] + X[:, 1], name="y")
    estimator = create_regressor().fit(frame, y, sample_weight=np.ones(300))
    assert estimator.model_.inputs == ["Y", "sample_weight"] and estimator.score(frame, y) > 0.95
    with pytest.warns(UserWarning, match="does not have valid feature names"):
        np.testing.assert_allclose(estimator.predict(X), estimator.predict(frame), atol=1e-5)


def test_sample_weight_decides_between_contradictory_rows():
    inputs, y = np.vstack([X, X]), np.repeat([0.0, 10.0], 300)
    predictions = create_regressor().fit(inputs, y, sample_weight=np.repeat([1, 9], 300)).predict(X)
    assert predictions.mean() == pytest.approx(9, abs=0.5)


def test_class_with_no_weight_keeps_its_column():
    y = TABLE["kind"].replace({"ash": "OAK", "elm": "Oak"}).to_numpy()
    probabilities = create_classifier().fit(X, y, sample_weight=y != "Oak").predict_proba(X)
    assert probabilities.shape == (300, 3) and not probabilities[:, 1].any()
    assert probabilities[y == "oak", 2].mean() > 0.8


def test_groups_are_held_out_together_and_are_routed(caplog):
    groups = np.array([f"site {index % 30}" for index in range(300)])
    with caplog.at_level("INFO", "mlpcli"), config_context(enable_metadata_routing=True):
        estimator = create_regressor().set_fit_request(groups=True)
        scores = cross_val_score(estimator, X, TABLE["price"], cv=GroupKFold(2), params={"groups": groups})
    assert sum("whole groups of 'groups'" in message for message in caplog.messages) == 2 and scores.min() > 0.7


def test_categorical_takes_indices():
    codes = np.arange(200)[:, None] % 5
    estimator = create_regressor(categorical=[0]).fit(codes, codes[:, 0] % 2)
    with pytest.warns(UserWarning, match="category never seen"):
        estimator.predict([[7]])
    with pytest.raises(ValueError, match="out of range"):
        estimator.set_params(categorical=1).fit(codes, codes[:, 0] % 2)
    with pytest.raises(NotFittedError):
        estimator.predict(codes)


def test_grid_search_over_a_pipeline_survives_pickling():
    untrained = SPEC | {"training": {"epochs": np.int64(1), "learning_rate": np.float64(1e-9)}}
    pipeline = make_pipeline(StandardScaler(), create_regressor())
    search = GridSearchCV(pipeline, {"mlpregressor__spec": [untrained, SPEC]}, cv=2, error_score="raise")
    restored = pickle.loads(pickle.dumps(search.fit(X, TABLE["price"])))
    assert restored.best_index_ == 1
    np.testing.assert_array_equal(restored.predict(X), search.predict(X))


def test_random_state_seeds_the_fit():
    estimator = create_regressor(random_state=1)
    first, second, third = (
        one.fit(X, TABLE["price"]).predict(X) for one in (estimator, clone(estimator), create_regressor(random_state=2))
    )
    assert (first == second).all() and (first != third).any()
