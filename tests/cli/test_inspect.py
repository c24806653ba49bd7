from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest

import mlpcli
from tests.helpers import CONFIGS, make_mixed_table

pytestmark = pytest.mark.filterwarnings("ignore:the model does no better")

JSON = ("--format", "json")
MARKUP = "$5 <b> $_^{"
NORMALIZED = (
    "inputs: [u, v]\nlayers: [{size: 3, weights: [[1, 2, 3], [0, 0, 0.1]], norm: {layer: 0}, activation: relu}]"
)


def read_svg_text(path):
    return " ".join(ElementTree.parse(path).getroot().itertext())


@pytest.fixture
def surfaces(monkeypatch):
    """The decision surfaces that were drawn."""
    from mlpcli.reports import network

    drawn, draw = [], network.draw_surface
    monkeypatch.setattr(network, "draw_surface", lambda panel, surface: drawn.append(surface) or draw(panel, surface))
    return drawn


def test_json_has_shapes_and_counts(run_mlp):
    summary = run_mlp("inspect", CONFIGS / "classifier.yaml", *JSON).json
    layers = [(layer["inputs"], layer["size"], layer["parameters"]) for layer in summary["layers"]]
    assert layers == [(4, 8, 40), (8, 5, 45), (5, 3, 18)]
    assert (summary["parameters"], summary["bytes"], summary["multiply_adds"]) == (103, 412, 87)
    assert "weight_matrix" not in summary["layers"][0]


@pytest.mark.parametrize(
    ("name", "problem", "init"), [("deep", "saturated", "glorot_normal"), ("deep_relu", "dead", "he_normal")]
)
def test_poor_initialization_is_reported_and_a_better_one_is_not(run_mlp, name, problem, init):
    arguments = ("inspect", CONFIGS / f"{name}.yaml", CONFIGS / f"{name}.csv", *JSON)
    poor, better = run_mlp(*arguments).json, run_mlp(*arguments, "--init", init).json
    assert poor["layers"][-2][problem] > 0.5 and problem in poor["warnings"][0]
    assert better["layers"][-2][problem] < 0.2 and not better["warnings"]


def test_normalization_keeps_the_deep_sigmoid_network_from_saturating(run_mlp):
    summary = run_mlp("inspect", CONFIGS / "deep_normalized.yaml", CONFIGS / "deep.csv", *JSON).json
    assert not summary["warnings"] and summary["parameters"] == 13_251 + 4 * 2 * 64
    assert all(layer["norm"] == "layer" and layer["saturated"] < 0.01 for layer in summary["layers"][:-1])


def test_trained_model_shows_its_columns_classes_and_score(run_mlp, district_model):
    text = run_mlp("inspect", district_model, CONFIGS / "flats_new.csv").stdout
    assert all(part in text for part in ("2 categories", "missing", "'old town'", "log_loss", "on 80 rows"))


def test_weights_are_shown_by_input_name(run_mlp, write_file):
    write_file("net.yaml", NORMALIZED)
    lines = [line.split() for line in run_mlp("inspect", "net.yaml", "--weights").stdout.splitlines()]
    assert all(line.split() in lines for line in ("u 1 2 3", "v 0 0 0.1", "(bias) 0 0 0", "(norm weight) 1 1 1"))
    summary = run_mlp("inspect", "net.yaml", "--weights", *JSON).json
    assert summary["features"] == ["u", "v"] and summary["layers"][0]["weight_matrix"] == [[1, 2, 3], [0, 0, 0.1]]


def test_trace_shows_the_values_around_the_normalization(run_mlp, write_file):
    text = run_mlp("forward", write_file("net.yaml", NORMALIZED), "--input", "1,0", "--trace").stdout
    stages = {block.partition(", shape")[0]: block.split()[-3:] for block in text.split("\n\n")}
    assert stages["layer 1, before layer norm"] == ["1", "2", "3"]
    assert stages["layer 1, before relu"] == ["-1.22474", "0", "1.22474"]
    assert stages["layer 1, after relu"] == ["0", "0", "1.22474"]


def test_trace_names_features_after_their_columns(run_mlp, rent_model):
    text = run_mlp("forward", rent_model, CONFIGS / "flats_new.csv", "--trace").stdout
    assert " district=hills " in text and " area " in text and "x_0" not in text


@pytest.mark.parametrize("init", ["zeros", "normal:1000"])
def test_plot_is_drawn_for_a_degenerate_network(run_mlp, write_file, init):
    spec = write_file("net.yaml", "inputs: 8\nlayers: [&a {size: 20, activation: relu}" + ", *a" * 19 + "]")
    run_mlp("inspect", spec, CONFIGS / "deep.csv", "--init", init, "--plot", "net.svg")
    assert "20 relu" in read_svg_text("net.svg") and "dead units" in read_svg_text("net.svg")


def test_plot_without_data_has_no_surface(run_mlp, surfaces):
    run_mlp("inspect", CONFIGS / "xor.yaml", "--plot", "xor.PNG")
    assert Path("xor.PNG").read_bytes().startswith(b"\x89PNG") and not surfaces


def test_surface_holds_the_outputs_at_its_coordinates(run_mlp, write_file, surfaces):
    spec = write_file("net.yaml", "inputs: [u, v]\nlayers: [{size: 1, weights: [[1], [10]]}]")
    run_mlp("inspect", spec, write_file("rows.csv", "v,u\n0,5\n2,-1\n"), "--plot", "net.svg")
    ((x, y), outputs), points = (surfaces[0].axes, surfaces[0].outputs), surfaces[0].points
    np.testing.assert_allclose(outputs[..., 0], x.grid + 10 * y.grid[:, None], atol=1e-4)
    assert sorted(points.tolist()) == [[-1, 2], [5, 0]] and x.grid[0] < -1 and x.grid[-1] > 5


@pytest.mark.parametrize(("second", "target"), [("width", "kind"), ("finish", "price"), ("day", "is_high")])
def test_surface_of_a_trained_model_colors_points_by_their_target(run_mlp, write_file, surfaces, second, target):
    table = make_mixed_table(60).with_columns(is_high=pl.col("price") > 1000).select("length", second, target)
    table.rename({"length": MARKUP}).write_csv("rows.csv")
    last_layer = {"kind": "size: 3, activation: softmax", "price": "size: 1", "is_high": "size: 1, activation: sigmoid"}
    spec = write_file("net.yaml", f"layers: [{{{last_layer[target]}}}]\ntraining: {{epochs: 2}}")
    mlpcli.train("rows.csv", target, spec=spec, threads=1).save("model.safetensors")
    run_mlp("inspect", "model.safetensors", "rows.csv", "--plot", "net.svg")
    assert MARKUP in read_svg_text("net.svg") and f"colored by the column {target}" in read_svg_text("net.svg")
    (surface,) = surfaces
    values, expected = surface.point_values[surface.points[:, 0].argsort()], table.sort("length")[target]
    if surface.classes:
        assert [surface.classes[int(value)].lower() for value in values] == expected.cast(str).to_list()
    else:
        np.testing.assert_allclose(values, expected)
