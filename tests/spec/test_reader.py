import json
import tracemalloc

import jsonschema
import pytest
import yaml

import mlpcli
from mlpcli import MlpError
from mlpcli.spec.reader import parse_init_option, parse_spec, read_spec
from mlpcli.spec.schema import LayerSpec, create_json_schema
from tests.helpers import CONFIGS, ROOT

LAYERS = "layers: [{size: 2}]\n"


def test_scalars_are_parsed_by_the_type_of_their_key():
    text = "inputs: [no, 01, on]\nlayers: [{size: 010, activation: ReLU}]\ntraining: {learning_rate: 1e-3}"
    spec = parse_spec(text, "net")
    assert spec.inputs == ["no", "01", "on"]
    assert spec.layers == [LayerSpec(10, "relu")] and spec.training.learning_rate == 0.001


@pytest.mark.parametrize(
    "text",
    [
        "layers: [&a {size: 3, activation: tanh}, *a, {<<: *a, size: 1}]",
        "layers: [&a {size: 3, activation: tanh}, &b {size: 4, dropout: 0.5}, {<<: [*a, *b]}, {<<: [*b, *a]}]",
        "layers: [{size: 3, <<: &partial {activation: relu, norm: batch}}, {size: 2, <<: *partial, norm: layer}]",
        "layers: [&a {size: 3, activation: tanh}, &b {<<: *a, bias: false}, {<<: *b, size: 5}]",
        "hidden: &hidden {activation: relu}\nlayers: [{<<: *hidden, size: 2}]",
    ],
)
def test_merges_agree_with_pyyaml(text):
    assert parse_spec(text, "net").layers == [LayerSpec(**layer) for layer in yaml.safe_load(text)["layers"]]


def test_count_parameters_includes_norms_but_not_their_statistics():
    spec = parse_spec("layers: [{size: 3, norm: batch}, {size: 2, bias: false}]", "net")
    assert spec.count_parameters(4) == (12 + 3 + 6) + 6


def test_nested_merges_are_not_expanded_exponentially():
    merges = "".join(f", &m{index + 1} {{<<: [*m{index}, *m{index}]}}" for index in range(900))
    assert parse_spec(f"layers: [&m0 {{size: 1}}{merges}]", "net").layers == [LayerSpec(1)] * 901


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("inputs: 2\nlayers:\n  - units: 3", "line 3.*unknown key 'units'.*did you mean 'size'"),
        ("inputs: 2\ninputs: 3\n" + LAYERS, "line 2.*repeated"),
        ("inputs:\n" + LAYERS, "line 1.*empty"),
        ("layers:\n  - size: 0", "line 2.*1 or more"),
        ("layers:\n  - {size: 2, activation: rleu}", "line 2.*did you mean 'relu'"),
        ("layers:\n  - {size: 2, activation: {elu: 1, leaky_relu: 2}}", "line 2.*wrong type"),
        ("layers:\n  - {size: 2, activation: {}}", "line 2.*wrong type"),
        ("layers:\n  - {size: 2, dropout: 1}", "dropout"),
        ("layers:\n  - {size: 2, norm: batchnorm}", "did you mean 'batch'"),
        ("layers:\n  - {size: 2, batch_norm: true}", "did you mean 'norm'"),
        ("layers:\n  - {size: 2, norm_state: {bias: [0, 0]}}", "has no norm"),
        ("layers:\n  - size: 2\n    norm: layer\n    norm_state: {bias: [0]}", "line 4.*wrong length"),
        ("layers:\n  - {size: 2, norm: layer, norm_from: ln}", "no state dict"),
        ("layers:\n  - {size: 2, <<: 3}", "line 2.*`<<`"),
        ("trainig: &unused {epochs: 1}\n" + LAYERS, "did you mean 'training'"),
        ("inputs: 1\nfill_missing: [0]\n" + LAYERS, "only a spec with weights"),
        ("layers:\n\t- size: 2", "spaces, not tabs"),
        ("inputs: 3\nlayers: [{size: 2, weights: [[1, 2, 3], [4, 5, 6]]}]", "transpose"),
        ("inputs: 1\nlayers: [{size: 1, weights: [[1e39]]}]", "too large for float32"),
        ("inputs: [a, A]\n" + LAYERS, "repeated"),
        (LAYERS + "classes: [a, b]", "probabilities"),
        ("layers: [{size: 2, activation: softmax}]\nclasses: [a]", "wrong number of classes"),
        ("layers: !!python/object:os.system x", "no YAML tags"),
        ("inputs: 100000\nlayers: [{size: 100000}]", "250,000,000"),
        ("layers: [&a {size: 1}" + ", *a" * 1000 + "]", "too many layers"),
        ("layers: " + "[" * 100, "nested"),
        (LAYERS + "---\n" + LAYERS, "second YAML document"),
        ("", "empty"),
    ],
    ids=lambda value: value[:30],
)
def test_parse_spec_rejects_invalid_input(text, message):
    with pytest.raises(MlpError, match=f"(?s){message}"):
        parse_spec(text, "net")


@pytest.mark.parametrize("key", ["layers", "misspelled"])
def test_million_layers_are_rejected_before_they_are_parsed(key):
    text = f"{key}:\n" + "- {size: 2}\n" * 1_000_000
    tracemalloc.start()
    try:
        with pytest.raises(MlpError, match="1,000"):
            parse_spec(text, "net")
        assert tracemalloc.get_traced_memory()[1] < 3 * len(text)
    finally:
        tracemalloc.stop()


def test_oversized_file_is_rejected(write_file):
    with pytest.raises(MlpError, match="16 MB"):
        read_spec(write_file("net.yaml", LAYERS + "#" * (16 << 20)))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_byte_order_mark_selects_the_encoding(write_file, encoding):
    assert read_spec(write_file("net.yaml", f"inputs: [größe]\r\n{LAYERS}".encode(encoding))).inputs == ["größe"]


@pytest.mark.parametrize("suffix", [".safetensors", ".onnx"])
def test_model_file_in_place_of_a_spec_is_named(write_file, suffix):
    mlpcli.load(CONFIGS / "xor.yaml").save(path := write_file(f"model{suffix}", ""))
    with pytest.raises(MlpError, match=rf"(?s)model file, not a spec.*\{suffix}"):
        read_spec(path)


@pytest.mark.parametrize("name", ["net.yaml", "net.safetensors", "net.onnx", "report.html"])
@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("\n<!DOCTYPE html>\n<p>a: b: c", "an HTML page"),
        ("version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
    ],
)
def test_failed_download_is_named(write_file, name, content, message):
    with pytest.raises(MlpError, match=message):
        mlpcli.load(write_file(name, content))


@pytest.mark.parametrize("text", ["normal:0.1", "{normal: 0.1}", "normal(0.1)"])
def test_parse_init_option_accepts_each_form(text):
    assert parse_init_option(text) == {"normal": 0.1}


def test_published_json_schema_is_current_and_validates_specs():
    schema = json.loads((ROOT / "docs" / "spec.schema.json").read_text())
    assert schema == create_json_schema(), "generate it again, as docs/contributing.md describes"
    for path in CONFIGS.glob("*.yaml"):
        jsonschema.validate(yaml.safe_load(path.read_text()), schema)
    jsonschema.validate({"layers": [{"size": 3, "norm": {"layer": 0.01}}]}, schema)
    for layer in ({"units": 3}, {"size": 3, "norm": "group"}):
        with pytest.raises(jsonschema.ValidationError):
            jsonschema.validate({"layers": [layer]}, schema)
