import numpy as np
import polars as pl
import pytest
from scipy.special import softmax
from sklearn import metrics as oracle

import mlpcli
from tests.evaluation.helpers import get_pipeline, make_table
from tests.helpers import CONFIGS, ROOT, make_identity_spec

FLATS, NEW_FLATS, JSON = CONFIGS / "flats.csv", CONFIGS / "flats_new.csv", ("--format", "json")


def test_regression_scores_and_importance(run_mlp, rent_model):
    output, frame = run_mlp("evaluate", rent_model, NEW_FLATS, "--importance", *JSON), pl.read_csv(NEW_FLATS)
    document, y_pred = output.json, mlpcli.load(rent_model).forward(frame)
    assert document["metrics"]["rmse"] == pytest.approx(oracle.root_mean_squared_error(frame["rent"], y_pred))
    baseline_errors = frame["rent"] - pl.read_csv(FLATS)["rent"].mean()
    assert document["baseline"]["mae"] == pytest.approx(baseline_errors.abs().mean(), rel=0.01)
    assert list(document["importance"])[:2] == ["area", "district"]
    assert "training file" not in output.stderr and "thresholds" not in document


def test_interval_scores_match_the_bounds_of_forward(run_mlp, rent_model):
    frame = pl.read_csv(NEW_FLATS).with_columns(count=pl.int_range(80) % 4)
    frame[3, "rent"] = None
    frame.write_csv("rows.csv")
    frame, expected = frame.drop_nulls("rent"), []
    for level in (0.8, 0.9, 0.95):
        bounds = mlpcli.load(rent_model).predict(frame, interval=level)
        is_covered, widths = (
            frame["rent"].is_between(bounds["lower"], bounds["upper"]),
            bounds["upper"] - bounds["lower"],
        )
        coverage, width = np.average([is_covered, widths], axis=1, weights=frame["count"])
        expected.append(pytest.approx({"level": level, "coverage": coverage, "width": width}, rel=1e-5))
    document = run_mlp("evaluate", rent_model, "rows.csv", "--weight", "count", *JSON).json
    assert document["intervals"] == expected
    lines = run_mlp("evaluate", rent_model, "rows.csv", "--weight", "count").stdout.splitlines()
    assert ["0.9", f"{document['intervals'][1]['coverage']:.3f}"] in [line.split()[:2] for line in lines]


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_format_1_regressor_has_importance_but_no_intervals(run_mlp):
    model, frame = (
        mlpcli.load(path := ROOT / "tests/released/1/log_regressor.safetensors"),
        pl.read_csv(ROOT / "tests/released/1/rows.csv"),
    )
    frame.with_columns(actual=model.forward(frame)[:, 0]).write_csv("rows.csv")
    document = run_mlp("evaluate", path, "rows.csv", "--target", "actual", "--importance", *JSON).json
    assert "intervals" not in document and set(document["importance"]) == set(model.inputs)


def test_listed_thresholds_flag_the_same_rows_in_forward(run_mlp):
    mlpcli.Model(get_pipeline("status")).save("model.safetensors")
    make_table("status", 300, seed=1).write_csv("rows.csv")
    document = run_mlp("evaluate", "model.safetensors", "rows.csv", "--threshold", "0.15", *JSON).json
    assert document["positive"] == "bad"
    for row in document["thresholds"]:
        output = run_mlp("forward", "model.safetensors", "rows.csv", "--threshold", row["threshold"], "--format", "csv")
        assert (output.frame["prediction"] == "bad").sum() == row["flagged"]
    (chosen,) = [row for row in document["thresholds"] if row["threshold"] == 0.15]
    assert (chosen["precision"], chosen["recall"]) == (document["metrics"]["precision"], document["metrics"]["recall"])
    (best,) = [row for row in document["thresholds"] if row["best"]]
    (line,) = [
        one for one in run_mlp("evaluate", "model.safetensors", "rows.csv").stdout.splitlines() if "best f1" in one
    ]
    assert line.split()[:2] == [str(best["threshold"]), str(best["flagged"])]


def test_train_lists_thresholds_of_held_out_rows(run_mlp, write_file):
    make_table("status", 200).write_csv("rows.csv")
    write_file("net.yaml", "layers: [{size: 1, activation: sigmoid}]\ntraining: {epochs: 5}")
    arguments = "train", "net.yaml", "rows.csv", "--target", "status", "-o", "model.safetensors", "--threads", 1
    document = run_mlp(*arguments, *JSON).json
    (default,) = [row for row in document["thresholds"] if row["threshold"] == 0.5]
    assert default["flagged"] == round(default["flagged_fraction"] * document["scored_rows"])
    assert default["recall"] == document["metrics"]["recall"]
    assert "best f1" in run_mlp(*arguments).stdout


def test_training_file_is_recognized_in_any_order_and_format(run_mlp, rent_model):
    pl.read_csv(FLATS).reverse().write_parquet("again.parquet")
    assert "training file" in run_mlp("evaluate", rent_model, "again.parquet", "--quiet").stderr


def test_unknown_classes_count_as_wrong_and_missing_targets_are_skipped(run_mlp, district_model):
    frame = pl.read_csv(NEW_FLATS)
    frame = frame.with_columns(district=pl.Series(["moon", None, "mars", *frame["district"][3:]]))
    frame.write_csv("rows.csv")
    output, labeled = run_mlp("evaluate", district_model, "rows.csv", *JSON), frame.drop_nulls("district")
    document, y_true, y_pred = (
        output.json,
        labeled["district"],
        mlpcli.load(district_model).predict(labeled)["prediction"],
    )
    assert document["rows"] == 79 and "'moon', 'mars'" in output.stderr and "1 row with no target" in output.stderr
    assert document["metrics"]["f1_macro"] == pytest.approx(oracle.f1_score(y_true, y_pred, average="macro"))
    assert document["confusion"] == oracle.confusion_matrix(y_true, y_pred, labels=document["classes"]).tolist()


def test_linear_outputs_of_a_plain_network_are_logits(run_mlp, write_file):
    rng = np.random.default_rng(0)
    logits, y_true = rng.normal(size=(50, 3)), rng.integers(0, 3, 50)
    pl.DataFrame(logits).with_columns(label=y_true).write_csv("rows.csv")
    spec = write_file("net.yaml", make_identity_spec(3))
    assert "--target" in run_mlp("evaluate", spec, "rows.csv", status=1).stderr
    output = run_mlp("evaluate", spec, "rows.csv", "--target", "label", *JSON)
    expected = oracle.log_loss(y_true, softmax(logits, axis=1))
    assert output.json["metrics"]["log_loss"] == pytest.approx(expected, rel=1e-5) and "logits" in output.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--target", "id"], "does not hold the model's classes"),
        (["--threshold", "0.3"], "two classes"),
        (["--task", "regression"], "does not suit this model"),
        (["--weight", "zero"], "every weight is 0"),
        (["--target", "blank"], "missing in every row"),
    ],
)
def test_evaluate_rejects_invalid_options(run_mlp, district_model, arguments, message):
    pl.read_csv(NEW_FLATS).with_columns(zero=0, blank=pl.lit(None, pl.String)).write_csv("rows.csv")
    assert message in run_mlp("evaluate", district_model, "rows.csv", *arguments, status=1).stderr
