from pathlib import Path

import numpy as np
import polars as pl
import pytest

from tests.helpers import CONFIGS, make_mixed_table

FLATS, NEW, JSON = CONFIGS / "flats.csv", CONFIGS / "flats_new.csv", ("--format", "json")
SMALL_SPEC = "layers: [{size: 8, activation: relu}, {size: 1}]\ntraining: {epochs: 5}"


def test_starter_spec_runs_as_printed(run_mlp, write_file):
    spec = write_file("net.yaml", run_mlp("init").stdout)
    assert run_mlp("forward", spec, "--input", "1,0.5,-1,2", *JSON).json["output_shape"] == [1, 3]


@pytest.mark.parametrize(
    "flags",
    [
        ["--target", "rent", "--log-target", "--categorical", "floor", "--drop", "rooms,day,customer", "--seed", "3"],
        ["--target", "rooms", "--task", "regression", "--weight", "area", "--split", "random"],
        ["--target", "lift", "--positive", "yes"],
    ],
)
def test_printed_recipe_trains_the_same_model(run_mlp, write_file, flags):
    rows = pl.int_range(200)
    frame = pl.read_csv(FLATS)[:200].with_columns(day=(rows + 19_000).cast(pl.Date), customer=rows % 50)
    frame.write_csv("t.csv")
    run_mlp("train", "t.csv", *flags, "-o", "default.safetensors", "--threads", 1)
    spec = write_file("recipe.yaml", run_mlp("init", "t.csv", *flags).stdout)
    run_mlp("train", spec, "t.csv", "-o", "printed.safetensors", "--threads", 1)
    assert Path("default.safetensors").read_bytes() == Path("printed.safetensors").read_bytes()


def test_example_spec_trains_from_standard_input(run_mlp):
    output = run_mlp("train", CONFIGS / "flats.yaml", "-", stdin=FLATS.read_bytes())
    assert "baseline" in output.stdout and "'id'" in output.stderr
    assert run_mlp("evaluate", "model.safetensors", NEW, *JSON).json["metrics"]["r2"] > 0.9
    assert "-o model.safetensors" in run_mlp("train", CONFIGS / "flats.yaml", FLATS, status=1).stderr


@pytest.mark.parametrize(
    ("flags", "split"),
    [
        ([], "random"),
        (["--group", "finish"], "group"),
        (["--time", "day"], "time"),
        (["--validation", "t.csv"], "file"),
    ],
)
def test_json_reports_the_split_and_the_score_that_inspect_keeps(run_mlp, write_file, flags, split):
    make_mixed_table(200).drop("kind").with_columns(finish=pl.int_range(200) % 12).write_csv("t.csv")
    report = run_mlp("train", write_file("net.yaml", SMALL_SPEC), "t.csv", "--target", "price", *flags, *JSON).json
    stored = run_mlp("inspect", "model.safetensors", *JSON).json["validation"]["rmse"]
    assert (report["rows"], report["split"]) == (200, split)
    assert (report["metrics"]["rmse"], report["baseline"]["rmse"]) == (stored["value"], stored["baseline"])


def test_score_without_held_out_rows_is_named_as_such_and_matches_evaluate(run_mlp, write_file):
    make_mixed_table(12)["length", "price"].write_csv("t.csv")
    arguments = ("train", write_file("net.yaml", SMALL_SPEC), "t.csv", "--target", "price", "-o", "model.safetensors")
    assert "score on the training rows" in run_mlp(*arguments).stdout
    report, evaluation = run_mlp(*arguments, *JSON).json, run_mlp("evaluate", "model.safetensors", "t.csv", *JSON).json
    assert report["metrics"] == {} and report["training"]["metrics"] == pytest.approx(evaluation["metrics"], rel=1e-5)


def test_stray_word_is_an_error_rather_than_a_category(run_mlp):
    table = make_mixed_table(100).with_columns(pl.col("length").cast(pl.String))
    table[41, "length"] = "8kg"
    output = run_mlp("train", "-", "--target", "kind", stdin=table.write_csv().encode(), status=1)
    assert "line 43, column 'length'" in output.stderr and not list(Path().iterdir())


def test_formatted_table_trains_like_the_clean_one_and_says_how_it_was_read(run_mlp, write_file):
    clean = make_mixed_table(150).drop("kind").with_columns(pl.col("price").round(2))
    clean.write_csv("clean.csv")
    day, price = pl.col("day").str.to_date().dt.strftime("%d.%m.%Y"), pl.format("{} €", "price").str.replace(r"\.", ",")
    clean.with_columns(day, price=price).write_csv("saved.csv", separator=";", decimal_comma=True, include_bom=True)
    predictions = []
    for name in ("clean.csv", "saved.csv"):
        output = run_mlp("train", write_file("net.yaml", SMALL_SPEC), name, "--target", "price", "-o", "m.safetensors")
        predictions.append(run_mlp("forward", "m.safetensors", "clean.csv", *JSON).json["outputs"])
    assert "dates as %d.%m.%Y" in output.stdout and np.array_equal(*predictions)
