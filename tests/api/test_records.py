"""`Model.predict` on records, whose fast path must agree with the general one."""

import logging
import math
import warnings
from collections import UserDict
from copy import replace
from datetime import UTC, date, datetime
from decimal import Decimal

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import softmax

import mlpcli
from mlpcli.api.forward import predict_table
from mlpcli.api.options import DataSource
from mlpcli.formats import read_model
from mlpcli.model.ensemble import Ensemble, Member
from mlpcli.model.prediction import PredictionOptions
from mlpcli.model.records import RecordPredictor
from mlpcli.model.stacked_ensemble import StackedEnsemble
from tests.helpers import CONFIGS, make_mixed_table

CLEAN = {
    "length": 0.5,
    "width": -1.25,
    "finish": "matt",
    "day": "2024-05-06",
    "due": "03/04/2024",
    "cost": "$1,204.50",
    "mass": 2.5,
    "grade": 2,
    "is_new": True,
    "level": 3,
    "note": "a fine board",
}
NUMBERS = [0, 1, 2.0, -999, 1e9, 1e300, 10**400, math.nan, math.inf, True, False, np.float32(0.3), np.int64(1)]
NUMERIC_TEXTS = ["1", " 2.5 ", "1.234", "1,234", "1,5", "1e-1", "-999", "$3", "€3", "$1,234", "5%", "inf", "1_0"]
WORDS = ["", " ", "NA", "n/a", "matt", "MATT", " gloss", "satin", "yes", "False", "\ud800", "é"]
DATES = ["2024-02-30", "1900-01-01", "14/03/2024", "03/14/2024", "04/05/2024", "2024-03-04T10:00:00+02:00"]
OBJECTS = [None, date(2024, 3, 4), datetime(2024, 3, 4, 5, tzinfo=UTC), np.datetime64("2024-03-04"), Decimal("1.5")]
CELLS = [*NUMBERS, *NUMERIC_TEXTS, *WORDS, *DATES, *OBJECTS, [1], {"a": 1}, b"matt"]
MODEL_NAMES = ["classifier", "binary", "regressor", "named", "counted"]


class PipelinesByName(UserDict):
    __repr__ = object.__repr__


@pytest.fixture(scope="module")
def pipelines(tmp_path_factory):
    directory, rng = tmp_path_factory.mktemp("records"), np.random.default_rng(0)
    table = make_mixed_table(300).with_columns(
        due=pl.col("day").shuffle(seed=0).str.to_date().dt.strftime("%d/%m/%Y"),
        cost=pl.Series([f"${value:,.2f}" for value in rng.uniform(500, 2000, 300)]),
        mass=pl.Series([f"{value:.2f}".replace(".", ",") for value in rng.uniform(1, 9, 300)]),
        grade=pl.Series([*range(10, 20), *rng.integers(1, 4, 290)]),
        is_new=pl.Series(rng.random(300) < 0.5),
        level=pl.Series(rng.integers(1, 6, 300)),
        note=pl.format("a {} board", "finish"),
        is_oak=pl.col("kind") == "oak",
    )
    trained = {
        "classifier": ("kind", "{size: 3, activation: softmax}", {}),
        "binary": ("is_oak", "{size: 1, activation: sigmoid}", {"missing": "2"}),
        "regressor": ("price", "{size: 1}", {}),
    }
    for name, (target, last_layer, options) in trained.items():
        (spec := directory / "spec.yaml").write_text(
            f"inputs: {list(CLEAN)}\nlayers: [{{size: 8, activation: relu}}, {last_layer}]\n"
            "training: {epochs: 8, bins: 4, ensemble: 2, validation: 0.2, learning_rate: 0.03,"
            " categorical: [grade], text: [note]}"
        )
        mlpcli.train(table, target, spec=spec, split="random", threads=1, **options).save(
            directory / f"{name}.safetensors"
        )
    for name, inputs in {"named": "[length, width]", "counted": 2}.items():
        (spec := directory / "spec.yaml").write_text(f"inputs: {inputs}\nlayers: [{{size: 3}}]")
        mlpcli.load(spec).save(directory / f"{name}.safetensors")
    # Hypothesis formats a test's arguments, which for a plain dict means all the weights.
    return PipelinesByName({name: read_model(directory / f"{name}.safetensors", None, None) for name in MODEL_NAMES})


def get_clean_record(model_name):
    return dict(list(CLEAN.items())[:2]) if model_name in ("named", "counted") else dict(CLEAN)


def assert_rows_close(actual, expected):
    assert [[(key, type(value)) for key, value in row.items()] for row in actual] == [
        [(key, type(value)) for key, value in row.items()] for row in expected
    ]
    for actual_row, expected_row in zip(actual, expected, strict=True):
        for key, value in expected_row.items():
            assert actual_row[key] == (pytest.approx(value, rel=1e-4, abs=1e-5) if type(value) is float else value)


def assert_paths_agree(pipeline, records, options=PredictionOptions(), strict=False):  # noqa: B008
    """Return whether the fast path answered. If it does, the general path must give the same, and raise no error."""
    if (actual := RecordPredictor(pipeline).predict(records, options, strict)) is None:
        return False
    rows, diagnostics = predict_table(pipeline, DataSource(records, strict=strict), options)
    assert_rows_close(actual[0], rows)
    assert [(one.level, one.render()) for one in actual[1]] == [(one.level, one.render()) for one in diagnostics]
    return True


@st.composite
def draw_record(draw, model_name):
    record = get_clean_record(model_name)
    for key in draw(st.lists(st.sampled_from(list(record)), max_size=3, unique=True)):
        match draw(st.sampled_from(["replace"] * 5 + ["delete", "rename", "repeat", "add"])):
            case "replace":
                record[key] = draw(st.sampled_from(CELLS) | st.floats(-3, 3))
            case "delete":
                del record[key]
            case "rename":
                record[f" {key.upper()}"] = record.pop(key)
            case "repeat":
                record[key.title()] = 1.0
            case "add":
                record[draw(st.sampled_from(["id", "", 7]))] = draw(st.sampled_from(CELLS))
    return record


@pytest.mark.parametrize("model_name", MODEL_NAMES)
@settings(max_examples=max(150, settings.default.max_examples))
@given(data=st.data(), strict=st.booleans())
def test_fast_path_agrees_with_general_path(pipelines, model_name, data, strict):
    records = data.draw(st.lists(draw_record(model_name), min_size=1, max_size=3))
    assert_paths_agree(pipelines[model_name], records, strict=strict)


@pytest.mark.parametrize("model_name", ["binary", "regressor", "counted"])
def test_fast_path_agrees_for_each_cell_in_each_column(pipelines, model_name):
    clean = get_clean_record(model_name)
    answered = [assert_paths_agree(pipelines[model_name], [clean | {key: cell}]) for key in clean for cell in CELLS]
    assert any(answered) and not all(answered)


@pytest.mark.parametrize(
    "changes",
    [
        [{"length": "1.234", "remark": "1,5"}],
        [{"length": "$3"}, {"length": "€3"}],
        [{"day": "14/03/2024"}, {"day": "03/14/2024"}],
        [{"due": "04/05/2024"}, {"due": "03/14/2024"}],
        [{"due": "04/05/2024", "remark": "03/14/2024"}],
        [{"note": "a \ud800 board"}],
        [{"mass": "1.234"}, {"mass": "2,5"}],
    ],
)
def test_cell_that_a_table_may_read_differently_is_deferred(pipelines, changes):
    assert not assert_paths_agree(pipelines["regressor"], [CLEAN | change for change in changes])


@pytest.mark.parametrize(
    "change",
    [
        {},
        {"length": None},
        {"width": math.nan},
        {"finish": None},
        {"finish": "satin"},
        {"finish": "MATT "},
        {"grade": 99},
        {"length": 1e6},
        {"length": "0.125"},
        {"length": np.float64(0.5)},
        {"day": date(2024, 3, 4)},
        {"id": 17},
    ],
    ids=str,
)
def test_common_records_take_the_fast_path(pipelines, change):
    assert assert_paths_agree(pipelines["classifier"], [CLEAN | change])
    assert assert_paths_agree(pipelines["regressor"], [CLEAN, CLEAN | change, CLEAN | change])


@pytest.mark.parametrize(
    ("model_name", "options"),
    [
        ("binary", {"threshold": 0.01}),
        ("binary", {"threshold": 0.99}),
        ("regressor", {"interval": 0.8}),
        ("classifier", {"row_sums": False}),
        ("classifier", {"alias": "tree"}),
        ("classifier", {"alias": "oak=p_oak"}),
    ],
)
def test_fast_path_applies_options(pipelines, model_name, options):
    assert assert_paths_agree(pipelines[model_name], [CLEAN], PredictionOptions(**options))


@pytest.mark.parametrize("fixture_name", ["rent_model", "district_model"])
def test_fast_path_agrees_for_the_default_recipe(request, fixture_name):
    pipeline = read_model(request.getfixturevalue(fixture_name), None, None)
    for record in pl.read_csv(CONFIGS / "flats.csv", n_rows=10).to_dicts():
        assert assert_paths_agree(pipeline, [record])


def test_strict_mode_allows_only_missing_cells_that_training_had(pipelines):
    assert assert_paths_agree(pipelines["regressor"], [CLEAN | {"width": None}], strict=True)
    with pytest.raises(mlpcli.MlpError, match="'length': the cell is missing"):
        mlpcli.Model(pipelines["regressor"]).predict(CLEAN | {"length": None}, strict=True)


def test_record_gives_the_numbers_and_warnings_of_a_file(pipelines, run_mlp):
    model, record = mlpcli.Model(pipelines["classifier"]), CLEAN | {"length": None, "finish": "satin"}
    model.save("model.safetensors")
    pl.DataFrame([record]).write_csv("row.csv")
    output = run_mlp("forward", "model.safetensors", "row.csv", "--format", "csv", "--quiet")
    with pytest.warns(UserWarning) as caught:
        assert_rows_close([model.predict(record)], output.frame.cast({"row_sum": float}).to_dicts())
    assert [f"warning: {one.message}" for one in caught] == output.stderr.splitlines()
    assert len(caught) == 2 and {one.filename for one in caught} == {__file__}


def test_unused_key_is_a_notice_and_an_absent_key_is_an_error(pipelines, caplog):
    model = mlpcli.Model(pipelines["named"])
    with caplog.at_level(logging.INFO, "mlpcli"), warnings.catch_warnings(action="error"):
        assert model.predict({"id": 7, "WIDTH": 2, "length": 1}) == model.predict({"length": 1, "width": 2})
    assert caplog.messages == ["not used by the model: 'id'"]
    with pytest.raises(mlpcli.MlpError, match="no column is named 'width'"):
        model.predict({"length": 1})


def test_overflow_is_an_error(pipelines):
    pipeline = pipelines["counted"]
    network = mlpcli.MLP([mlpcli.DenseLayer(2, 3, weights=np.full((2, 3), 1e30))])
    with pytest.raises(mlpcli.MlpError, match="not finite"):
        mlpcli.Model(replace(pipeline, ensemble=Ensemble((Member(network),)))).predict({"a": 1e30, "b": 1})


def test_stacked_ensemble_matches_each_member_run_alone():
    rng, members = np.random.default_rng(0), []
    features = rng.normal(0, 2, (1, 5)).astype(np.float32)
    for index, (sizes, activation) in enumerate([([4, 3], "relu"), ([6], "tanh"), ([], ""), ([4, 3], "hardswish")] * 2):
        shapes = zip([5, *sizes], [*sizes, 2], [*[activation] * len(sizes), "softmax"], strict=True)
        layers = [
            mlpcli.DenseLayer(*shape, bias=index != 3 and rng.normal(size=shape[1]), seed=rng) for shape in shapes
        ]
        shortcut = rng.normal(size=(5, 2)).astype(np.float32) if index < 5 else None
        members.append(Member(mlpcli.MLP(layers), 1.0 + index, shortcut))
    expected = np.average([one.trace(features)[-1].y for one in members], axis=0, weights=range(1, 9))
    actual = StackedEnsemble(Ensemble(tuple(members)), lambda y, layer: y).compute_average(features[0])
    np.testing.assert_allclose(actual, expected, rtol=1e-5)


@pytest.mark.parametrize("shift", [50, 85, 87.5, 95, 200])
def test_members_with_distant_logits_are_averaged_correctly(pipelines, shift):
    biases = [[shift, shift + 1, shift], [1, 0, -1]]
    layers = [mlpcli.DenseLayer(2, 3, "softmax", weights=np.zeros((2, 3)), bias=bias) for bias in biases]
    pipeline = replace(pipelines["counted"], ensemble=Ensemble(tuple(Member(mlpcli.MLP([one])) for one in layers)))
    result = mlpcli.Model(pipeline).predict({"a": 0, "b": 0}, row_sums=False)
    assert list(result.values()) == pytest.approx(softmax(biases, axis=1).mean(axis=0), rel=1e-5)


def test_ensemble_with_normalization_is_not_stacked():
    member = Member(mlpcli.MLP([mlpcli.DenseLayer(2, 3, "relu", norm="layer"), mlpcli.DenseLayer(3, 1)]))
    assert not StackedEnsemble.supports(Ensemble((member, member)))
