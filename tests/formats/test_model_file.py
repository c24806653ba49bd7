import json
import re

import numpy as np
import polars as pl
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file, save

import mlpcli
from mlpcli import MlpError
from mlpcli.formats.model_file.checksum import BLANK_CHECKSUM, insert_checksum
from mlpcli.formats.model_file.document import FORMAT_VERSION
from tests.helpers import CONFIGS, ROOT, assert_cells_equal

RELEASED = ROOT / "tests" / "released"


def write_altered_file(source, destination, alter):
    """Apply `alter(document, tensors)` to a model file, with a valid checksum where its format has one."""
    with safe_open(source, "numpy") as file:
        document, tensors = json.loads(file.metadata()["mlp"]), load_file(source)
    alter(document, tensors)
    document |= {"checksum": BLANK_CHECKSUM} if "checksum" in document else {}
    destination.write_bytes(insert_checksum(save(tensors, {"mlp": json.dumps(document, separators=(",", ":"))})))
    return destination


@pytest.mark.parametrize(
    "path", sorted(RELEASED.glob("*/*.safetensors")), ids=lambda path: f"{path.parent.name}/{path.stem}"
)
@pytest.mark.filterwarnings("ignore::UserWarning")  # the rows have missing cells and new categories
def test_released_files_still_give_their_outputs(path, tmp_path):
    """These files are never written again: a new format version gets a new directory."""
    rows, expected = pl.read_csv(path.parent / "rows.csv"), pl.read_csv(path.with_suffix(".csv"))
    mlpcli.load(path).save(tmp_path / "migrated.safetensors")
    for model in map(mlpcli.load, [path, tmp_path / "migrated.safetensors"]):
        actual = model.predict(rows, interval=0.8 if "lower" in expected.columns else None)
        assert actual.columns == expected.columns
        for column in expected:
            assert_cells_equal(actual[column.name].to_list(), column)


def test_every_format_version_has_released_files():
    assert sorted(int(path.name) for path in RELEASED.iterdir()) == list(range(1, FORMAT_VERSION + 1))


@pytest.mark.parametrize("suffix", ["safetensors", "yaml", "onnx"])
def test_export_freezes_random_weights(tmp_path, suffix):
    model, x = mlpcli.load(CONFIGS / "binary.yaml", seed=5), np.random.default_rng(0).normal(size=(9, 3))
    model.save(tmp_path / f"frozen.{suffix}")
    frozen = mlpcli.load(tmp_path / f"frozen.{suffix}")
    assert (frozen.forward(x) == model.forward(x)).all()
    assert (frozen.inputs, frozen.classes) == (["length", "width", "depth"], ["no", "yes"])


def test_tensors_have_the_layout_of_pytorch(tmp_path):
    mlpcli.load(CONFIGS / "xor.yaml").save(tmp_path / "xor.safetensors")
    tensors = {name: array.tolist() for name, array in load_file(tmp_path / "xor.safetensors").items()}
    assert tensors == {"0.weight": [[1, 1], [1, 1]], "0.bias": [0, -1], "2.weight": [[1, -2]], "2.bias": [0]}


def test_any_flipped_bit_is_refused(rent_model, write_file):
    content, rng = rent_model.read_bytes(), np.random.default_rng(0)
    header_size = 8 + int.from_bytes(content[:8], "little")
    for position in [
        *range(0, 160, 3),
        *rng.integers(0, header_size, 60),
        *rng.integers(header_size, len(content), 30),
    ]:
        damaged = bytearray(content)
        damaged[position] ^= 1 << rng.integers(8)
        with pytest.raises(MlpError, match=r"damaged\.safetensors"):
            mlpcli.load(write_file("damaged.safetensors", bytes(damaged)))


@pytest.mark.parametrize("length", [0, 5, 200, -1])
def test_truncated_file_is_refused(rent_model, write_file, length):
    with pytest.raises(MlpError, match="damaged"):
        mlpcli.load(write_file("short.safetensors", rent_model.read_bytes()[:length]))


def get_first_weights(tensors):
    return min(name for name in tensors if re.fullmatch(r"(0\.)?0\.weight", name))


@pytest.mark.parametrize(
    ("alter", "message"),
    [
        (lambda document, tensors: document.update(format_version=FORMAT_VERSION + 1), "newer mlp"),
        (lambda document, tensors: document.update(members=[]), "no members"),
        (lambda document, tensors: document["encoder"]["columns"].pop(), "does not match its inputs"),
        (lambda document, tensors: document["head"].update(scales=[]), "do not match its last layer"),
        (
            lambda document, tensors: tensors.update({get_first_weights(tensors): np.zeros(3, "f4")}),
            "should have shape",
        ),
        (lambda document, tensors: tensors.update(extra=np.zeros(3, np.float32)), "no layer uses"),
        (lambda document, tensors: tensors[get_first_weights(tensors)].fill(np.nan), "finite"),
    ],
)
def test_inconsistent_file_is_refused(rent_model, tmp_path, alter, message):
    with pytest.raises(MlpError, match=message):
        mlpcli.load(write_altered_file(rent_model, tmp_path / "altered.safetensors", alter))


@pytest.mark.parametrize(
    "alter",
    [
        lambda document, tensors: document.update(members=1),
        lambda document, tensors: document.update(members=10**12),
        lambda document, tensors: document["trained"]["encoding"]["columns"].pop(),
        lambda document, tensors: document["trained"].update(baseline=[]),
    ],
)
def test_inconsistent_format_1_file_is_refused(tmp_path, alter):
    with pytest.raises(MlpError, match="damaged"):
        mlpcli.load(
            write_altered_file(RELEASED / "1" / "ensemble.safetensors", tmp_path / "altered.safetensors", alter)
        )
