"""Reading and writing of models, by file suffix. A format's module is imported only when a file needs it."""

from collections.abc import Iterable
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

from mlpcli.common.diagnostics import MlpError, Option
from mlpcli.common.extras import require_extra
from mlpcli.common.files import check_output_path, open_atomic_output
from mlpcli.formats.unsupported import check_model_suffix
from mlpcli.model.pipeline import Pipeline
from mlpcli.spec.schema import InitKey


class _Format(NamedTuple):
    reader: str
    """The module that defines `read_pipeline(path) -> Pipeline`"""
    writer: str
    """The module that defines `encode_pipeline(pipeline) -> bytes`"""
    extra: str | None = None


_MODEL_FILE = _Format("model_file", "model_file")
_YAML = _Format("yaml_spec", "yaml_spec")
_FORMATS = {
    ".safetensors": _MODEL_FILE,
    ".onnx": _Format("onnx.reader", "onnx.writer", extra="onnx"),
    ".yaml": _YAML,
    ".yml": _YAML,
}


def read_model(path: Path, seed: int | None = None, init: InitKey | None = None) -> Pipeline:
    """Read the model at `path`. An unknown suffix means a spec, in which `seed` and `init` override those keys."""
    check_model_suffix(path)
    model_format = _get_format(path) or _YAML
    reader = import_module(f"{__name__}.{model_format.reader}")
    if model_format is _YAML:
        return reader.read_pipeline(path, seed, init)
    if init is not None:
        raise MlpError(t"{Option('init')} applies only to a spec: this file contains its weights", location=str(path))
    return reader.read_pipeline(path)


def write_model(pipeline: Pipeline, path: Path) -> None:
    """Write `pipeline` to `path` atomically, in the format of its suffix."""
    writer = import_module(f"{__name__}.{_require_format(path).writer}")
    check_output_path(path)
    content = writer.encode_pipeline(pipeline)
    with open_atomic_output(path) as file:
        file.write(content)


def check_model_output(path: Path, inputs: Iterable[object]) -> None:
    """Raise an error unless a model can be written to `path` without replacing one of the files `inputs`."""
    _require_format(path)
    check_output_path(path, inputs)


def check_trained_output(path: Path, inputs: Iterable[object]) -> None:
    """As `check_model_output`, for the only format that stores everything about a trained model."""
    if _FORMATS.get(path.suffix.lower()) is not _MODEL_FILE:
        hint = "train first; `mlp export` then writes ONNX or YAML"
        raise MlpError("a trained model's name must end in .safetensors", location=str(path), hint=hint)
    check_output_path(path, inputs)


def _get_format(path: Path) -> _Format | None:
    model_format = _FORMATS.get(path.suffix.lower())
    if model_format and model_format.extra:
        require_extra(model_format.extra, f"a {path.suffix} file")
    return model_format


def _require_format(path: Path) -> _Format:
    if model_format := _get_format(path):
        return model_format
    raise MlpError("unknown model format", location=str(path), expected=", ".join(_FORMATS), found=path.suffix)
