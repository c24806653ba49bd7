import json

import numpy as np
import onnx
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from onnx.reference import ReferenceEvaluator

import mlpcli
from mlpcli.encoders.category_patterns import add_lookup_nodes
from mlpcli.formats.onnx.graph import Graph
from mlpcli.nn.activations import ACTIVATIONS
from mlpcli.nn.normalization import NORMALIZATIONS
from mlpcli.tables.categories import UNKNOWN, CategoryLookup
from tests.helpers import create_onnx_session, make_mixed_table

LAYERS = st.fixed_dictionaries(
    {
        "size": st.integers(3, 6),
        "activation": st.sampled_from([*ACTIVATIONS, {"leaky_relu": 0.2}, {"elu": 0.5}]),
        "bias": st.booleans(),
    },
    optional={"norm": st.sampled_from([{name: 0.1} for name in NORMALIZATIONS])},
)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("onnx") / "net.onnx"


def export_network(path, layers, seed=0, dtype="float32"):
    """Return the model that was written to `path`, and rows for it."""
    rng = np.random.default_rng(seed)
    layers = [layer | {"bias": layer["bias"] and rng.normal(size=layer["size"]).tolist()} for layer in layers]
    for layer in layers:
        for name in layer.get("norm", ()):
            keys = NORMALIZATIONS[name].initial_state
            layer["norm_state"] = {key: rng.uniform(0.5, 2, layer["size"]).tolist() for key in keys}
    path.with_suffix(".yaml").write_text(json.dumps({"inputs": 3, "layers": layers, "seed": seed, "dtype": dtype}))
    model = mlpcli.load(path.with_suffix(".yaml"))
    model.save(path)
    onnx.checker.check_model(path, full_check=True)
    return model, rng.normal(0, 2, (10, 3)).astype(dtype)


@given(st.lists(LAYERS, min_size=1, max_size=4), st.integers(0, 100))
@settings(max_examples=40)
def test_random_network_round_trips_and_runs_in_onnxruntime(path, layers, seed):
    model, x = export_network(path, layers, seed)
    np.testing.assert_allclose(mlpcli.load(path).forward(x), model.forward(x), rtol=1e-4, atol=2e-5)
    (actual,) = create_onnx_session(path).run(["output"], {"input": x})
    np.testing.assert_allclose(actual, model.forward(x), rtol=1e-4, atol=2e-5)


@pytest.mark.parametrize("name", ACTIVATIONS)
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_activation_round_trips_and_agrees_with_the_reference_evaluator(path, name, dtype):
    model, x = export_network(
        path, [{"size": 4, "activation": name, "bias": True, "norm": {"layer": 0.1}}], dtype=dtype
    )
    (actual,) = ReferenceEvaluator(str(path)).run(["output"], {"input": x})
    np.testing.assert_allclose(actual, model.forward(x), atol=1e-5)
    assert repr(mlpcli.load(path).networks) == repr(model.networks)
    assert (onnx.load(path).ir_version, onnx.load(path).opset_import[0].version) == (8, 17)


@pytest.mark.parametrize(
    ("size", "activation", "classes"), [(1, "sigmoid", "no yes"), (3, "softmax", "c a b"), (2, "log_softmax", "1 0")]
)
def test_names_round_trip(write_file, size, activation, classes):
    spec = {"inputs": ["u", "v"], "layers": [{"size": size, "activation": activation}], "classes": classes.split()}
    model, rows = mlpcli.load(write_file("net.yaml", json.dumps(spec))), pl.DataFrame({"v": [1.0], "u": [2.0]})
    model.save("net.onnx")
    assert mlpcli.load("net.onnx").predict(rows).to_dicts() == [pytest.approx(model.predict(rows).to_dicts()[0])]


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(("target", "log_target"), [("kind", False), ("price", False), ("price", True)])
def test_trained_model_takes_raw_columns(path, target, log_target):
    model = mlpcli.train(make_mixed_table(150), target, log_target=log_target, threads=1)
    model.save(path)
    onnx.checker.check_model(path, full_check=True)
    finish = pl.col("finish").replace({"matt": "satin", "NA": "", "gloss": " gLoss\t"})
    rows = make_mixed_table(40, seed=1).with_columns(finish, pl.col("length").shift(3))
    numbers = rows.with_columns(pl.col("day").str.to_date().dt.epoch("s").cast(pl.Float64))
    outputs = create_onnx_session(path).run(None, {name: numbers[name].to_numpy()[:, None] for name in model.inputs})
    np.testing.assert_allclose(outputs[0], model.forward(rows), rtol=1e-5, atol=1e-5)
    if model.classes:
        assert outputs[1].ravel().tolist() == model.predict(rows)["prediction"].to_list()


@pytest.mark.parametrize(
    "categories",
    [
        ["old town", "Café", "it's", "Straße", "a.b", "(x|y)\\", "2.5", "10", "007", "-3", "Gold", "gold", "東京"],
        ["True", "False", ""],
        [f"{'Long name of a catégory ' * 8}{index}" for index in range(500)],
    ],
    ids=["mixed", "boolean", "large"],
)
def test_graph_matches_categories_as_forward_does(path, categories):
    lookup, graph = CategoryLookup(categories), Graph("float32")
    graph.add_output("code", add_lookup_nodes(graph, graph.add_input("cell", object, 1), lookup, 999), np.int64, 1)
    onnx.save(graph.to_model("0"), path)
    others = [
        "",
        "Cafe\u0301",
        "it\u2019s",
        "STRASSE",
        "axb",
        "2,50",
        "10.00",
        "7",
        "100",
        "-3.0",
        "1",
        "yEs",
        "n",
        "new",
    ]
    cells = [
        padding + change(cell) + padding
        for cell in [*categories[:20], *others]
        for change in (str, str.swapcase, str.upper, lambda text: text.replace(" ", "  "))
        for padding in ("", " ", "\t\u00a0\n")
    ]
    (actual,) = create_onnx_session(path).run(None, {"cell": np.array(cells, object)[:, None]})
    expected = {
        cell: 999 if lookup.get_code(cell) == UNKNOWN and cell.strip() else lookup.get_code(cell) for cell in cells
    }
    assert dict(zip(cells, actual.ravel().tolist(), strict=True)) == expected
