import subprocess
from pathlib import Path

import polars as pl
import pytest

from tests.helpers import COMMAND, CONFIGS, ROOT, wait_until

NEW_FLATS = CONFIGS / "flats_new.csv"


def test_contributions_sum_to_the_output_of_forward(run_mlp, rent_model):
    run_mlp("explain", rent_model, NEW_FLATS, "--keep", "id", "-o", "reasons.parquet")
    explained = pl.read_parquet("reasons.parquet")
    expected = run_mlp("forward", rent_model, NEW_FLATS, "--keep", "id", "--format", "csv").frame
    inputs = pl.read_csv(NEW_FLATS).drop("id", "rent").columns
    assert explained.columns == ["id", "prediction", "base", *(f"contribution_{name}" for name in inputs)]
    assert explained["id"].equals(expected["id"])
    for total in (explained["prediction"], explained.drop("id", "prediction").sum_horizontal()):
        assert total.to_list() == pytest.approx(expected["prediction"].to_list(), rel=1e-6)


def test_report_lists_the_largest_contributions_with_their_cells(run_mlp, rent_model):
    pl.read_csv(NEW_FLATS).head(2).with_columns(id=pl.lit("a\x1b[2J"), area=130, built=None).write_csv("rows.csv")
    row = run_mlp("explain", rent_model, "rows.csv", "--format", "csv").frame.row(1, named=True)
    heading, *lines = run_mlp("explain", rent_model, "rows.csv", "--keep", "id").stdout.split("\n\n")[1].splitlines()
    assert heading == r"row 2, id a\x1b[2J"
    assert lines[0].split()[0] == f"{row['base']:,.0f}"
    assert lines[1].split() == [f"{row['contribution_area']:+,.0f}", "area", "=", "130"]
    assert any(line.endswith("built is missing") for line in lines)
    assert lines[-1].split() == ["=", f"{row['prediction']:,.0f}", "predicted", "rent"]


def test_live_pipe_is_answered_before_it_ends(rent_model, tmp_path):
    output = tmp_path / "output.txt"
    with (
        output.open("wb") as file,
        subprocess.Popen([*COMMAND, "explain", rent_model, "-"], stdin=subprocess.PIPE, stdout=file) as process,
    ):
        process.stdin.write(b"".join(NEW_FLATS.read_bytes().splitlines(keepends=True)[:3]))
        process.stdin.flush()
        wait_until(lambda: "row 2" in output.read_text())
    assert process.returncode == 0


@pytest.mark.parametrize(
    ("model", "arguments", "message"),
    [
        (CONFIGS / "classifier.yaml", [], "trained by mlp"),
        (ROOT / "tests/released/1/binary.safetensors", [], "format 1"),
        ("rent_model", ["--class", "high"], "--class needs a classifier"),
        ("district_model", ["--class", "moon"], "'harbour'"),
        ("rent_model", ["--keep", "base"], "two columns named 'base'"),
        ("rent_model", ["--plot", "absent/plot.png"], "directory does not exist"),
    ],
)
def test_explain_rejects_what_it_cannot_explain(run_mlp, request, model, arguments, message):
    pl.read_csv(NEW_FLATS).with_columns(base=1).write_csv("rows.csv")
    path = model if isinstance(model, Path) else request.getfixturevalue(model)
    assert message in run_mlp("explain", path, "rows.csv", "-o", "out.csv", *arguments, status=1).stderr
    assert [entry.name for entry in Path().iterdir()] == ["rows.csv"]
