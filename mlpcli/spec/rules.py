"""Constraints between the keys of a spec."""

from collections.abc import Callable
from functools import partial

import numpy as np

from mlpcli.common.diagnostics import MlpError
from mlpcli.common.formatting import format_count, quote_value
from mlpcli.common.limits import MAX_COLUMNS, MAX_LAYERS, MAX_PARAMETERS, check_limit
from mlpcli.common.names import normalize_name
from mlpcli.nn.activations import ACTIVATIONS, get_activation
from mlpcli.spec.schema import LayerSpec, Spec

type Locator = Callable[..., str]
"""Maps a path of keys and indices, such as `("layers", 0, "bias")`, to the location of an error"""


def check_spec(spec: Spec, locate: Locator) -> None:
    """Raise an error, at the location that `locate` gives, if `spec` is inconsistent or exceeds a limit."""
    check_limit(len(spec.layers), MAX_LAYERS, "layers", locate("layers"))
    check_limit(spec.input_count or 1, MAX_COLUMNS, "input columns", locate("inputs"))
    check_limit(spec.count_parameters(spec.input_count or 1), MAX_PARAMETERS, "parameters", locate("layers"))
    if isinstance(spec.inputs, list):
        _check_unique(spec.inputs, normalize_name, locate("inputs"))
    if spec.classes:
        _check_unique(spec.classes, str.strip, locate("classes"))
        _check_classes(spec.classes, spec.layers[-1], locate("classes"))
    input_count = spec.input_count
    if spec.fill_missing is not None and input_count:
        _check_vector(spec.fill_missing, input_count, spec.dtype, locate("fill_missing"), "input")
    for index, layer in enumerate(spec.layers):
        locate_key = partial(locate, "layers", index)
        _check_sources(layer, spec, locate_key)
        if layer.weights is not None and input_count:
            _check_matrix(layer.weights, input_count, layer.size, spec.dtype, locate_key("weights"))
        if isinstance(layer.bias, list):
            _check_vector(layer.bias, layer.size, spec.dtype, locate_key("bias"))
        for name, vector in (layer.norm_state or {}).items():
            _check_vector(vector, layer.size, spec.dtype, locate_key("norm_state", name))
        input_count = layer.size


def _check_sources(layer: LayerSpec, spec: Spec, locate: Locator) -> None:
    for key, value in {"norm_state": layer.norm_state, "norm_from": layer.norm_source}.items():
        if value is not None and layer.norm is None:
            raise MlpError("the layer has no norm", location=locate(key), hint="add `norm` to the layer")
    for key, source, is_inline in [
        ("from", layer.source, layer.weights is not None or isinstance(layer.bias, list)),
        ("norm_from", layer.norm_source, layer.norm_state is not None),
    ]:
        if source is not None and spec.weights is None:
            hint = "add `weights: FILE.safetensors` at the top of the spec"
            raise MlpError("the spec names no state dict", location=locate(key), hint=hint)
        if source is not None and is_inline:
            raise MlpError("the layer has values both inline and from a state dict", location=locate(key))


def _check_unique(names: list[str], normalize: Callable[[str], str], location: str) -> None:
    seen = set()
    for name in names:
        if normalize(name) in seen:
            raise MlpError(f"the name {quote_value(name)} is repeated", location=location)
        seen.add(normalize(name))


def _check_classes(classes: list[str], last_layer: LayerSpec, location: str) -> None:
    activation = get_activation(last_layer.activation)
    if activation.to_probabilities is None:
        raise MlpError(
            "classes need a last layer that gives probabilities",
            location=location,
            expected=" or ".join(name for name, entry in ACTIVATIONS.items() if entry.to_probabilities),
            found=activation.name,
            hint="a network that ends in logits gets its probabilities from `activation: softmax`",
        )
    class_count = 2 if last_layer.size == 1 and not activation.is_row_wise else last_layer.size
    if len(classes) != class_count:
        units = format_count(last_layer.size, f"{activation} unit")
        expected = f"{format_count(class_count, 'name')}, for a last layer of {units}"
        raise MlpError("wrong number of classes", location=location, expected=expected, found=str(len(classes)))


def _check_matrix(rows: list[list[float]], input_count: int, size: int, dtype: str, location: str) -> None:
    if len(rows) != input_count:
        is_transposed = len(rows) == size and len(rows[0]) == input_count
        raise MlpError(
            "the matrix has the wrong shape",
            location=location,
            expected=f"{input_count} x {size}: a row for each input, a column for each unit",
            found=f"{len(rows)} x {len(rows[0])}",
            hint="transpose it: PyTorch stores a row for each unit" if is_transposed else "",
        )
    distinct_rows = {id(row): (number, row) for number, row in enumerate(rows, 1)}  # aliases share one list
    for number, row in distinct_rows.values():
        _check_vector(row, size, dtype, f"{location}, row {number}")


def _check_vector(vector: list[float], size: int, dtype: str, location: str, noun: str = "unit") -> None:
    if len(vector) != size:
        expected = f"{size}: a number for each {noun}"
        raise MlpError("wrong length", location=location, expected=expected, found=str(len(vector)))
    largest = max(max(vector), -min(vector))
    with np.errstate(over="ignore"):
        if np.isinf(np.array(largest, dtype)):
            raise MlpError(f"{largest:g} is too large for {dtype}", location=location, hint="set `dtype: float64`")
