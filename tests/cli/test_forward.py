import subprocess
import sys

import numpy as np
import polars as pl
import pytest

import mlpcli
from tests.helpers import CONFIGS, make_identity_spec

CSV = ("--format", "csv")


def run_example(run_mlp, name, *flags, **options):
    return run_mlp("forward", CONFIGS / f"{name}.yaml", CONFIGS / f"{name}.csv", *flags, **options)


def test_classifier_starts_near_uniform(run_mlp):
    output = run_example(run_mlp, "classifier", "--format", "json")
    assert output.json["output_shape"] == [2, 3] and "seed 0" in output.stderr
    np.testing.assert_allclose(output.json["outputs"], 1 / 3, atol=0.02)
    np.testing.assert_allclose(output.json["row_sums"], 1, atol=1e-6)


def test_report_starts_with_the_shapes(run_mlp):
    lines = run_example(run_mlp, "regressor").stdout.splitlines()
    assert lines[:3] == ["input shape (1, 4)", "output shape (1, 1)", ""] and len(lines) == 5


@pytest.mark.parametrize("ending", ["", "\r"])
def test_last_line_ending_does_not_matter(run_mlp, ending):
    rows = (CONFIGS / "classifier.csv").read_text().rstrip() + ending
    actual = run_mlp("predict", CONFIGS / "classifier.yaml", stdin=rows.encode()).stdout
    assert actual == run_example(run_mlp, "classifier").stdout


@pytest.mark.parametrize("threshold", [None, 0.0, 1.0])
def test_binary_prediction_follows_the_threshold(run_mlp, threshold):
    frame = run_example(run_mlp, "binary", *CSV, *([] if threshold is None else ["--threshold", threshold])).frame
    assert frame.columns == ["prediction", "p_no", "p_yes", "row_sum"]
    assert (frame["prediction"] == "yes").to_list() == (
        frame["p_yes"] >= (0.5 if threshold is None else threshold)
    ).to_list()


def test_threshold_needs_two_classes(run_mlp):
    assert "--threshold needs" in run_example(run_mlp, "classifier", "--threshold", "0.2", status=1).stderr


def test_trace_shows_the_hidden_values_of_xor(run_mlp):
    assert run_example(run_mlp, "xor", *CSV).frame["out_0"].to_list() == [0, 1, 1, 0]
    lines = run_example(run_mlp, "xor", "--trace").stdout.split("layer 1, before relu, shape (4, 2)\n")[1].splitlines()
    assert [line.split()[1:] for line in lines[1:5]] == [["0", "-1"], ["1", "0"], ["1", "0"], ["2", "1"]]


@pytest.mark.parametrize("suffix", ["csv", "tsv", "json", "parquet"])
@pytest.mark.parametrize(("row_count", "width"), [(3, 3), (100_000, 3), (6_000, 70)])
def test_every_format_reads_back_to_the_same_floats(run_mlp, write_file, suffix, row_count, width):
    rng = np.random.default_rng(0)
    x = (rng.normal(size=(row_count, width)) * 10.0 ** rng.integers(-9, 9, (row_count, width))).astype(np.float32)
    spec, content = write_file("net.yaml", make_identity_spec(width)), pl.DataFrame(x).write_csv().encode()
    run_mlp("forward", spec, "-o", path := f"out.{suffix}", stdin=content)
    if suffix == "json":
        actual = pl.read_json(path)["outputs"][0].to_list()
    else:
        frame = pl.read_parquet(path) if suffix == "parquet" else pl.read_csv(path, separator=",\t"[suffix == "tsv"])
        actual = frame.drop("row_sum").to_numpy()
    assert (np.array(actual, np.float32) == x).all()


@pytest.mark.parametrize("repeats", [1, 20_000])
def test_kept_text_stays_as_typed(run_mlp, write_file, repeats):
    cells = ["007", 'a,"b"', "[bold]x", "two\nlines", "NA", "=1+1"] * repeats
    pl.DataFrame({"id [kg]": cells, "x": 1.5}).write_csv("t.csv")
    arguments = ("forward", write_file("net.yaml", make_identity_spec(1)), "t.csv", "--keep", "id [kg]")
    assert run_mlp(*arguments, *CSV).frame["id [kg]"].to_list() == cells
    assert run_mlp(*arguments, "--format", "json").json["kept"] == {"id [kg]": cells}
    report = run_mlp(*arguments).stdout
    assert "id [kg]" in report and report.count("[bold]x") == report.count("two\\nlines") == repeats


def test_input_columns_are_never_guessed(run_mlp, write_file):
    spec = write_file("net.yaml", make_identity_spec(2))
    arguments = ("forward", spec, write_file("t.csv", ",name,a,b,c\n0,x,1,2,3\n1,y,4,5,6\n"))
    assert "--columns" in run_mlp(*arguments, status=1).stderr
    assert run_mlp(*arguments, "--columns", "C,a", "--no-row-sums", *CSV).frame.rows() == [(3, 1), (6, 4)]
    output = run_mlp(*arguments, "--drop", "b", *CSV)
    assert output.frame.rows() == [(1, 3, 4), (4, 6, 10)] and "'name'" in output.stderr
    assert run_mlp(*arguments, "--drop", "b", "--quiet", *CSV).stderr == ""


def test_alias_names_the_prediction(run_mlp, rent_model):
    frame = run_mlp("forward", rent_model, CONFIGS / "flats_new.csv", "--keep", "id", "--as", "Rent", *CSV).frame
    expected = mlpcli.load(rent_model).forward(pl.read_csv(CONFIGS / "flats_new.csv"))
    assert frame.columns == ["id", "Rent"] and frame["Rent"].to_list() == pytest.approx(expected[:, 0])


def test_alias_selects_one_probability(run_mlp):
    frame = run_example(run_mlp, "binary", "--keep", "length", "--as", "risk=p_yes", *CSV).frame
    assert frame.columns == ["length", "risk"]
    assert frame["risk"].to_list() == run_example(run_mlp, "binary", *CSV).frame["p_yes"].to_list()
    assert "'p_no', 'p_yes'" in run_example(run_mlp, "binary", "--as", "risk=p_maybe", status=1).stderr


def test_inline_input_follows_the_order_of_the_inputs(run_mlp, rent_model):
    assert run_mlp("forward", CONFIGS / "xor.yaml", "--input", "0,1", *CSV).stdout == "out_0\n1.0\n"
    assert "'a', 'b'" in run_mlp("forward", CONFIGS / "xor.yaml", "--input", "0,1,1", status=1).stderr
    record = {"district": "old town", "area": 70, "rooms": 3, "floor": 2, "lift": "no", "built": 1990}
    frame = run_mlp("forward", rent_model, "--input", ",".join(map(str, record.values())), *CSV).frame
    assert frame.to_dicts() == [pytest.approx(mlpcli.load(rent_model).predict(record))]


def test_overflow_is_an_error_with_its_row(run_mlp):
    output = run_mlp("forward", CONFIGS / "xor.yaml", "--input", "1,1;3e38,3e38", status=1)
    assert "row 2" in output.stderr and output.stdout == ""


@pytest.mark.parametrize(
    "arguments",
    [["--help"], ["inspect", CONFIGS / "xor.yaml"], ["forward", CONFIGS / "xor.yaml", CONFIGS / "xor.csv"]],
)
def test_small_jobs_import_no_large_library(arguments):
    command = [sys.executable, "-X", "importtime", "-m", "mlpcli", *arguments]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    imported = {line.rpartition("|")[2].strip() for line in lines}
    assert "typer" in imported and not imported & {"polars", "onnx", "matplotlib", "pydantic", "ml_dtypes", "loky"}
