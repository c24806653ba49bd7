"""Graphs in ONNX's text syntax, with onnxruntime as the oracle."""

from pathlib import Path

import numpy as np
import onnx
import polars as pl
import pytest
from onnx import numpy_helper, parser
from scipy import special

import mlpcli
from mlpcli import MlpError
from tests.helpers import create_onnx_session

pytestmark = pytest.mark.usefixtures("write_file")

RNG = np.random.default_rng(0)
X = RNG.normal(0, 2, (20, 4)).astype(np.float32)
SCALARS = {"zero": 0, "half": 0.5, "one": 1, "two": 2, "root": 2**0.5, "six": 6, "epsilon": 0.01}
CONSTANTS = {
    **{name: RNG.normal(size=(4, 4)).astype(np.float32) for name in ("W", "V")},
    **{name: RNG.uniform(0.5, 2, 4).astype(np.float32) for name in ("b", "gain", "mean", "variance")},
    **{name: np.float32(value) for name, value in SCALARS.items()},
    "axes": [1],
    "first": [0],
    "rest": [-1],
    "frozen": [1, 4],
    "column": np.ones((4, 1), np.float32),
    "years": np.full(4, 2e5, np.float32),
    "flat": [-1, 4],
    "classes": [30, 10, 20, 5],
    "seven": -7,
    "three": 3,
    "unsigned_seven": np.uint32(7),
    "unsigned_two": np.uint32(2),
    "two_rows": np.ones((2, 4), np.float32) * [[1], [2]],
}
MEAN = "ReduceMean<axes = [-1]>"
CENTER = f"m = {MEAN}(z); c = Sub(z, m); s = Pow(c, two); v = {MEAN}(s); e = Add(v, epsilon); d = Sqrt(e)"
IMPUTER = "ai.onnx.ml.Imputer<imputed_value_floats = [1.0, 2.0, 3.0, 4.0], replaced_value_float = nan>"
SCALER = "ai.onnx.ml.Scaler<offset = [1.0, 2.0, 3.0, 4.0], scale = [0.5, 1.0, 2.0, 0.1]>"


def save_graph(body, opset=17, inputs="float[N, 4] x", outputs="float[N, ?] y", **options):
    header = f'<ir_version: 8, opset_import: ["": {opset}, "ai.onnx.ml": 3]>'
    model = parser.parse_model(f"{header} net ({inputs}) => ({outputs}) {{ {body.replace(';', ' ')} }}")
    used = {name for node in model.graph.node for name in node.input} & CONSTANTS.keys()
    model.graph.initializer.extend(numpy_helper.from_array(np.array(CONSTANTS[name]), name) for name in used)
    onnx.save(model, "net.onnx", **options)


def assert_agrees_with_onnxruntime(x=X):
    """Return the layers that were read."""
    model = mlpcli.load("net.onnx")
    (expected,) = create_onnx_session("net.onnx").run(["y"], {"x": x})
    np.testing.assert_allclose(model.forward(x.reshape(len(x), -1)), expected, rtol=1e-5, atol=1e-5)
    return model.networks[0].layers


@pytest.mark.parametrize(
    ("name", "nodes"),
    [
        ("relu", "h = Relu(z)"),
        ("relu", "h = Max(zero, z)"),
        ("relu", "h = Clip(z, zero)"),
        ("relu", "c = Greater(z, zero); f = CastLike(c, z); h = Mul(f, z)"),
        ("leaky_relu", "h = LeakyRelu(z)"),
        ("leaky_relu(0.5)", "s = Mul(z, half); h = Max(z, s)"),
        ("leaky_relu(0.5)", "h = PRelu(z, half)"),
        ("elu(0.3)", "h = Elu<alpha = 0.3>(z)"),
        ("elu", "e = Exp(z); f = Sub(e, one); c = Greater(z, zero); h = Where(c, z, f)"),
        ("selu", "h = Selu(z)"),
        ("silu", "s = Sigmoid(z); h = Mul(s, z)"),
        ("hardswish", "h = HardSwish(z)"),
        ("hardswish", "s = HardSigmoid<alpha = 0.16666667>(z); h = Mul(z, s)"),
        ("mish", "s = Softplus(z); t = Tanh(s); h = Mul(z, t)"),
        ("gelu", "a = Div(z, root); e = Erf(a); f = Add(one, e); g = Mul(z, f); h = Mul(g, half)"),
        ("sigmoid", "n = Neg(z); e = Exp(n); d = Add(e, one); h = Reciprocal(d)"),
        ("softmax", "e = Exp(z); s = ReduceSum(e, axes); h = Div(e, s)"),
        ("tanh", "n = BatchNormalization(z, gain, b, mean, variance); h = Tanh(n)"),
        ("relu", "r = Relu(z); d = Dropout(r); h = BatchNormalization<epsilon = 0.1>(d, gain, b, mean, variance)"),
    ],
)
def test_activation_is_recognized_by_its_values(name, nodes):
    save_graph(f"z = Gemm(x, W, b); {nodes}; y = MatMul(h, V)")
    assert [str(layer.activation) for layer in assert_agrees_with_onnxruntime()] == [name, "linear"]


@pytest.mark.parametrize(
    "body",
    [
        "y = Gemm<transB = 1, alpha = 0.5, beta = 2.0>(x, W, b)",
        "t = Transpose<perm = [0, 1]>(x); y = MatMul(t, W)",
        "t = Transpose(W); m = MatMul(x, t); y = Add(b, m)",
        f"s = {SCALER}(x); y = Gemm(s, W)",
        "c = Sub(x, mean); s = Div(c, variance); m = MatMul(s, W); t = Tanh(m); y = Mul(t, gain)",
        "c = Cast<to = 1>(x); r = Reshape(c, flat); m = MatMul(r, W); y = LogSoftmax(m)",
        "s = Shape(x); n = Gather(s, first); t = Concat<axis = 0>(n, rest); r = Reshape(x, t); y = MatMul(r, W)",
        "s = Shape(x); w = Gather(s, axes); f = Cast<to = 1>(w); d = Div(x, f); y = MatMul(d, W)",
    ],
)
@pytest.mark.parametrize("opset", [11, 17, 21])
def test_each_form_of_a_dense_layer_is_read(body, opset):
    save_graph(body, opset)
    assert_agrees_with_onnxruntime()


@pytest.mark.parametrize(
    ("nodes", "expected_norms"),
    [
        ("n = LayerNormalization<epsilon = 0.01>(z, gain, b); h = Tanh(n)", ["layer(0.01)", "None"]),
        ("h = LayerNormalization(z, gain)", ["layer", "None"]),
        ("t = Tanh(z); h = LayerNormalization<axis = 1>(t, gain, b)", ["None", "layer", "None"]),
        ("n = LayerNormalization(z, gain, b); h = LayerNormalization(n, mean)", ["layer", "layer", "None"]),
        (f"{CENTER}; n = Div(c, d); g = Mul(n, gain); a = Add(g, b); h = Relu(a)", ["layer(0.01)", "None"]),
        (
            f"{CENTER}; i = Div(gain, d); p = Mul(z, i); q = Mul(m, i); o = Sub(b, q); h = Add(p, o)",
            ["layer(0.01)", "None"],
        ),
    ],
)
def test_layer_normalization_is_read(nodes, expected_norms):
    save_graph(f"z = Gemm(x, W, b); {nodes}; y = MatMul(h, V)")
    assert [str(layer.norm) for layer in assert_agrees_with_onnxruntime()] == expected_norms


def test_frozen_batch_size_is_ignored():
    save_graph("r = Reshape(x, frozen); y = MatMul(r, W)", inputs="float[1, 2, 2] x")
    np.testing.assert_allclose(mlpcli.load("net.onnx").forward(X), X @ CONSTANTS["W"], atol=1e-5)


def test_large_input_mean_is_subtracted_before_the_product():
    save_graph("c = Sub(x, years); y = MatMul(c, W)")
    assert_agrees_with_onnxruntime(X + CONSTANTS["years"])


def test_probability_with_its_complement_is_a_binary_classifier():
    save_graph("z = MatMul(x, column); p = Sigmoid(z); q = Sub(one, p); y = Concat<axis = 1>(q, p)")
    assert mlpcli.load("net.onnx").classes == ["0", "1"]
    assert_agrees_with_onnxruntime()


def test_multidimensional_input_is_flattened():
    save_graph("f = Flatten(x); y = Gemm(f, W, b)", inputs="float[N, 2, 2] x")
    assert len(assert_agrees_with_onnxruntime(X.reshape(-1, 2, 2))) == 1


@pytest.mark.parametrize(
    ("nodes", "expected_factor"),
    [
        ("q = Div(seven, three); f = Cast<to = 1>(q)", -2),
        ("q = Div(unsigned_seven, unsigned_two); f = Cast<to = 1>(q)", 3),
        ("q = Pow(three, half); f = Cast<to = 1>(q)", 1),
        ("p = CastLike(seven, x); q = CastLike(three, x); f = Div(p, q)", -7 / 3),
    ],
)
def test_arithmetic_on_constants_keeps_their_types(nodes, expected_factor):
    save_graph(f"{nodes}; z = MatMul(x, W); y = Mul(z, f)")
    np.testing.assert_allclose(mlpcli.load("net.onnx").forward(X), X @ CONSTANTS["W"] * expected_factor, atol=1e-4)


def test_integer_input_is_read_only_if_it_is_cast_first():
    save_graph("f = Cast<to = 1>(x); y = MatMul(f, W)", inputs="int64[N, 4] x")
    np.testing.assert_allclose(mlpcli.load("net.onnx").forward(np.eye(4)), CONSTANTS["W"])
    save_graph("q = Div(x, three); f = Cast<to = 1>(q); y = MatMul(f, W)", inputs="int64[N, 4] x")
    with pytest.raises(MlpError, match="Div computes in integers"):
        mlpcli.load("net.onnx")


@pytest.mark.parametrize("scores", ["y = Gemm(x, W, b)", "z = Gemm(x, W, b); y = Tanh(z)"])
@pytest.mark.parametrize(
    "label",
    [
        "label = Gather(classes, i)",
        "u = Unsqueeze(i, rest); label = GatherND(classes, u)",
        "label = Add(i, three)",
        "label = Identity(i)",
    ],
)
@pytest.mark.parametrize("outputs", ["int64[N] label", "int64[N] label, float[N, 4] y"])
def test_labels_from_logits_are_kept_with_softmax_probabilities(scores, label, outputs):
    save_graph(f"{scores}; i = ArgMax<axis = 1, keepdims = 0>(y); {label}", outputs=outputs)
    model, logits = mlpcli.load("net.onnx"), X @ CONSTANTS["W"] + CONSTANTS["b"]
    expected = special.softmax(np.tanh(logits) if "Tanh" in scores else logits, axis=1)
    np.testing.assert_allclose(model.forward(X), expected, atol=1e-5)
    (labels,) = create_onnx_session("net.onnx").run(["label"], {"x": X[:8] / 4})
    assert model.predict(pl.DataFrame(X[:8] / 4, orient="row"))["prediction"].to_list() == labels.astype(str).tolist()


@pytest.mark.parametrize(
    "nodes",
    [f"i = {IMPUTER}(x); s = {SCALER}(i)", f"i = {SCALER}(x); s = {IMPUTER}(i)", "m = IsNaN(x); s = Where(m, b, x)"],
)
def test_imputer_fills_missing_inputs_in_every_format(nodes):
    save_graph(f"{nodes}; y = Gemm(s, W, b)")
    x = np.where(RNG.random(X.shape) < 0.3, np.nan, X)
    model = mlpcli.load("net.onnx")
    for name in ("copy.safetensors", "copy.yaml", "copy.onnx"):
        model.save(name)
        np.testing.assert_allclose(mlpcli.load(name).forward(x), model.forward(x), atol=1e-5)
    assert_agrees_with_onnxruntime(x)


@pytest.mark.parametrize("output", ["y = Identity(p)", "q = Sub(one, p); y = Concat<axis = 1>(q, p)"])
def test_multi_label_classifier_gives_independent_probabilities(output):
    labels = "t = ai.onnx.ml.Binarizer<threshold = 0.5>(p); label = Cast<to = 7>(t)"
    save_graph(f"z = MatMul(x, W); p = Sigmoid(z); {labels}; {output}", outputs="int64[N, 4] label, float[N, ?] y")
    model = mlpcli.load("net.onnx")
    np.testing.assert_allclose(model.forward(X), special.expit(X @ CONSTANTS["W"]), atol=1e-6)
    assert not model.classes


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ("h = Relu(z); y = Add(h, x)", "Add joins two branches"),
        ("y = Sin(z)", "Sin"),
        ("y = Clip(z, zero, six)", "Clip is none of the activations"),
        ("y = PRelu(z, gain)", "PRelu"),
        ("y = Softmax<axis = 0>(z)", "Softmax does not run along each whole row"),
        ("y = LayerNormalization<axis = 0>(z, gain)", "LayerNormalization does not run along each whole row"),
        (f"{CENTER}; y = Div(z, d)", "none of the activations"),
        (f"m = {MEAN}(z); y = Sub(z, m)", "none of the activations"),
        ("i = Cast<to = 7>(z); y = Cast<to = 1>(i)", "rounds"),
        ("c = Greater(z, zero); w = Where(c, three, seven); y = Div(w, three)", "Div computes in integers"),
        ("y = CastLike(z, three)", "rounds"),
        ("y = Add(z, other)", "extra input 'other'"),
        ("y = Add(z, two_rows)", "Add"),
        ("s = Shape(x); n = Gather(s, first); f = Cast<to = 1>(n); y = Div(z, f)", "depends on the batch size"),
        ("y = Reshape(z, rest)", "mixes the rows"),
        ("y = ArgMax<axis = 1, select_last_index = 1>(z)", "select_last_index"),
        ("y = ArgMax<axis = 0>(z)", "ArgMax"),
        (f"y = {IMPUTER}(z)", "after the first layer"),
        ("y = ai.onnx.ml.Binarizer(z)", "more than one output, or none"),
        ("p = Sigmoid(z); q = Sub(one, p); y = Concat<axis = 1>(q, p)", "Concat"),
    ],
)
def test_graph_that_is_not_an_mlp_is_rejected(nodes, message):
    save_graph(f"z = MatMul(x, W); {nodes}", inputs="float[N, 4] x, float[N, 4] other")
    with pytest.raises(MlpError, match=message):
        mlpcli.load("net.onnx")


def test_external_data_is_read_only_from_the_directory_of_the_model(write_file):
    save_graph("y = MatMul(x, W)", save_as_external_data=True, location="weights.bin", size_threshold=0)
    np.testing.assert_allclose(mlpcli.load("net.onnx").forward(np.eye(4)), CONSTANTS["W"])
    model = onnx.load("net.onnx", load_external_data=False)
    next(
        entry for entry in model.graph.initializer[0].external_data if entry.key == "location"
    ).value = "../weights.bin"
    Path("inner").mkdir()
    with pytest.raises(MlpError, match="outside the model's directory"):
        mlpcli.load(write_file("inner/net.onnx", model.SerializeToString()))


def test_missing_extra_is_named(monkeypatch):
    monkeypatch.setattr("mlpcli.common.extras.find_spec", lambda module: None)
    with pytest.raises(MlpError, match=r'pip install ".\[onnx\]"'):
        mlpcli.load("net.onnx")
