from copy import replace
from pathlib import Path
from xml.etree import ElementTree

import polars as pl
import pytest
from matplotlib.figure import Figure

import mlpcli
from mlpcli.reports.curves import plot_learning_curves
from mlpcli.training.ensemble.training_data import EpochRecord, MemberHistory
from tests.evaluation.helpers import get_pipeline, get_training_result, make_table

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

MARKUP = "$5 <b> $_^{"


def read_svg_text(path):
    return " ".join(ElementTree.parse(path).getroot().itertext())


@pytest.mark.parametrize(
    ("target", "size", "panel"), [("kind", "3, activation: softmax", "Calibration"), ("price", "1", "Residuals")]
)
def test_names_stay_text(run_mlp, write_file, target, size, panel):
    frame = make_table(target, 150).with_columns(pl.col(pl.String).exclude("day") + MARKUP)
    frame.rename({target: f"y{MARKUP}", "length": f"x{MARKUP}"}).write_csv("rows.csv")
    write_file("net.yaml", f"layers: [{{size: {size}}}]\ntraining: {{epochs: 5}}")
    run_mlp("train", "net.yaml", "rows.csv", "--target", f"y{MARKUP}", "--plot", "curves.svg", "--threads", 1)
    run_mlp("evaluate", "model.safetensors", "rows.csv", "--importance", "--plot", "scores.svg")
    run_mlp("explain", "model.safetensors", "rows.csv", "--plot", "reasons.svg")
    curves, scores, reasons = map(read_svg_text, ["curves.svg", "scores.svg", "reasons.svg"])
    assert f"y{MARKUP}" in curves and "epoch kept" in curves
    assert f"x{MARKUP}" in scores and panel in scores and (target != "kind" or f"oak{MARKUP}" in scores)
    assert f"x{MARKUP}" in reasons and "150 rows" in reasons


def test_binary_plot_shows_the_positive_class(tmp_path):
    mlpcli.Model(get_pipeline("status")).evaluate(make_table("status", 100), plot=tmp_path / "plot.svg")
    text = read_svg_text(tmp_path / "plot.svg")
    assert "Calibration for bad" in text and "Gains for bad" in text


def test_one_row_is_drawn_with_its_cells(write_file):
    model, record = mlpcli.Model(get_pipeline("status")), make_table("status").row(0, named=True) | {"length": 1.25}
    model.explain(record, plot="row.svg")
    assert "length = 1.25" in read_svg_text("row.svg") and "status is bad" in read_svg_text("row.svg")
    model.explain(record, plot="row.PNG")
    assert Path("row.PNG").read_bytes().startswith(b"\x89PNG")


def test_curves_mark_a_loss_only_on_held_out_rows(tmp_path, monkeypatch):
    def list_marked_points(validation_losses):
        figures, epochs = (
            [],
            [EpochRecord(0, index + 1, 0.9, loss, loss) for index, loss in enumerate(validation_losses)],
        )
        monkeypatch.setattr(Figure, "savefig", lambda figure, *_, **__: figures.append(figure))
        plot_learning_curves(
            replace(get_training_result("price"), histories=[MemberHistory(epochs, 2)]), tmp_path / "a.svg"
        )
        return [line.get_xydata().tolist() for line in figures[0].axes[0].lines if line.get_marker() == "o"]

    assert list_marked_points([0.7, 0.5, 0.6]) == [[[2, 0.5]]]
    assert list_marked_points([None] * 3) == []
