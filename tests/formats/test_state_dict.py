import ml_dtypes
import numpy as np
import pytest
from safetensors.numpy import load_file, save, save_file

import mlpcli
from mlpcli import MlpError
from mlpcli.formats.tensors import TensorFile


def save_modules(*modules, input_count=3, dtype=np.float32):
    """Save (name, size or kind of norm) in order, with tanh before each later Linear. Return inputs and outputs."""
    rng, tensors = np.random.default_rng(1), {}
    y = x = rng.normal(size=(5, input_count))
    for index, (name, kind) in enumerate(modules):

        def add_tensor(key, *shape, name=name):
            tensors[f"{name}.{key}"] = (rng.uniform(0.5, 2, shape) if "var" in key else rng.normal(size=shape)).astype(
                dtype
            )
            return tensors[f"{name}.{key}"].astype(float)

        width = y.shape[1]
        if isinstance(kind, int):
            y = (np.tanh(y) if index else y) @ add_tensor("weight", kind, width).T + add_tensor("bias", kind)
            continue
        mean, variance = y.mean(axis=1, keepdims=True), y.var(axis=1, keepdims=True)
        if kind == "batch":
            mean, variance = add_tensor("running_mean", width), add_tensor("running_var", width)
            tensors[f"{name}.num_batches_tracked"] = np.array(7)
        y = (y - mean) / np.sqrt(variance + 1e-5) * add_tensor("weight", width) + add_tensor("bias", width)
    save_file(tensors, "weights.safetensors")
    return x, np.tanh(y)


def load_layers(write_file, *extra_keys):
    layers = "".join(f"- {{size: 3, activation: tanh, {keys}}}\n" for keys in extra_keys)
    return mlpcli.load(write_file("net.yaml", f"inputs: 3\nweights: weights.safetensors\nlayers:\n{layers}"))


def write_draft(write_file):
    with pytest.raises(MlpError, match="no activations") as error:
        mlpcli.load("weights.safetensors")
    return write_file("net.yaml", str(error.value).partition("\n\n")[2].replace("FILL_IN", "tanh"))


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.float16, ml_dtypes.bfloat16])
def test_numbered_layers_are_read_in_natural_order(write_file, dtype):
    x, expected = save_modules(("2", 3), ("10", 3), ("11", 3), dtype=dtype)
    np.testing.assert_allclose(load_layers(write_file, "", "", "").forward(x), expected, atol=1e-5)


def test_uncertain_order_needs_from(write_file):
    x, expected = save_modules(("stem", 3), ("head", 3))
    with pytest.raises(MlpError, match="from:"):
        load_layers(write_file, "", "")
    np.testing.assert_allclose(load_layers(write_file, "from: stem", "from: head").forward(x), expected, atol=1e-5)


@pytest.mark.parametrize("norm", ["batch", "layer"])
@pytest.mark.parametrize("names", ["0 1 3 4", "fc1 bn1 fc2 bn2", "b.0.fc b.0.norm b.1.fc b.1.norm"])
def test_norms_are_matched_to_their_layers(write_file, norm, names):
    x, expected = save_modules(*zip(names.split(), [3, norm, 3, norm], strict=True))
    model = load_layers(write_file, f"norm: {norm}", f"norm: {norm}")
    np.testing.assert_allclose(model.forward(x), expected, atol=1e-5)
    for name in ("copy.safetensors", "copy.yaml"):
        model.save(name)
        np.testing.assert_array_equal(mlpcli.load(name).forward(x), model.forward(x))
    assert {key.partition(".")[0] for key in load_file("copy.safetensors")} == {"0", "1", "3", "4"}


def test_norms_of_layers_in_an_unusual_order_need_norm_from(write_file):
    x, expected = save_modules(("fc2", 3), ("bn2", "batch"), ("fc1", 3), ("bn1", "batch"))
    with pytest.raises(MlpError, match="norm_from:"):
        load_layers(write_file, "from: fc2, norm: batch", "from: fc1, norm: batch")
    model = load_layers(write_file, "from: fc2, norm: batch, norm_from: bn2", "from: fc1, norm: batch")
    np.testing.assert_allclose(model.forward(x), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("modules", "extra_keys", "message"),
    [
        ([("fc1", 3), ("fc2", 3)], ["from: fc1"], r"fc2\.weight"),
        ([("0", 3), ("1", "batch")], [""], "add `norm`"),
        ([("0", 3), ("1", "batch")], ["norm: layer"], "batch norm, size 3"),
        ([("0", 3)], ["norm: layer"], "norm_state: {}"),
        ([("0", 3), ("2", "batch"), ("3", 3)], ["norm: batch", ""], "does not directly follow"),
        ([("0", "layer"), ("1", 3)], ["norm: layer"], "does not directly follow"),
        ([("fc1", 3)], ["from: fc"], "did you mean 'fc1'"),
    ],
)
def test_spec_that_does_not_match_is_rejected(write_file, modules, extra_keys, message):
    save_modules(*modules)
    with pytest.raises(MlpError, match=message):
        load_layers(write_file, *extra_keys)


def test_norm_without_tensors_is_declared_by_an_empty_state(write_file):
    x, _ = save_modules(("0", 3))
    z = np.arctanh(load_layers(write_file, "norm: layer, norm_state: {}").forward(x))
    np.testing.assert_allclose([z.mean(axis=1) + 1, z.std(axis=1)], 1, atol=1e-3)


@pytest.mark.parametrize(
    "modules",
    [
        [("fc1", 3), ("fc2", 3)],
        [("input", 8), ("hidden", 8), ("output", 2)],
        [("stem", 8), ("middle", 8), ("head", 2)],
        [("0", 3), ("1", "batch"), ("4", 3), ("5", "layer"), ("7", 2)],
        [("fc1", 8), ("bn1", "batch"), ("fc2", 8), ("bn2", "batch"), ("out", 2)],
    ],
)
def test_draft_with_a_certain_order_runs_once_its_activations_are_filled_in(write_file, modules):
    x, expected = save_modules(*modules)
    np.testing.assert_allclose(mlpcli.load(write_draft(write_file)).forward(x), expected, atol=1e-5)


@pytest.mark.parametrize(
    "modules",
    [
        [("input", 3), ("hidden", 3), ("output", 3)],
        [("input", 3), ("hidden", 3), ("output", 1)],
        [("encoder", 8), ("decoder", 3)],
        [("0", 8), ("2", "batch"), ("3", 2)],
    ],
)
def test_draft_with_an_uncertain_order_does_not_run(write_file, modules):
    save_modules(*modules)
    draft = write_draft(write_file)
    assert all(name in draft.read_text() for name, _ in modules)
    with pytest.raises(MlpError, match=r"CHOOSE|no layer uses"):
        mlpcli.load(draft)


def test_draft_does_not_take_a_lone_weight_vector_for_a_layer_norm(write_file):
    save_file({"0.weight": np.eye(3), "1.weight": np.ones(3)}, "weights.safetensors")
    with pytest.raises(MlpError, match="no layer uses"):
        mlpcli.load(write_draft(write_file))


@pytest.mark.parametrize("name", ["model.pt", "model.pkl"])
def test_pickle_is_never_opened(write_file, name):
    with pytest.raises(MlpError, match=r"(?s)never opened.*onnx"):
        mlpcli.load(write_file(name, b"\x80\x04"))


def test_tensor_file_reads_bytes_and_rejects_integers():
    tensors = {"half": np.array([1.5, -2], ml_dtypes.bfloat16), "full": np.eye(2), "count": np.array([1])}
    file = TensorFile.from_bytes(save(tensors, {"key": "value"}), "content")
    assert file.metadata == {"key": "value"} and file.shapes["full"] == (2, 2)
    assert file.read("half").tolist() == [1.5, -2] and file.read("full").tolist() == [[1, 0], [0, 1]]
    with pytest.raises(MlpError, match="I64"):
        file.read("count")
