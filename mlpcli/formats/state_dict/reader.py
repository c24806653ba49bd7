"""Matching of a spec's layers to the modules of a state dict, which does not record their order."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

from mlpcli.common.diagnostics import MlpError, add_error_location
from mlpcli.common.formatting import format_names, quote_value, suggest_closest_match
from mlpcli.formats.state_dict.modules import (
    LinearModule,
    NormModule,
    find_modules,
    get_next_in_sequential,
    get_tensor_key,
    is_displaced_norm,
    is_in_known_order,
    sort_naturally,
)
from mlpcli.formats.tensors import TensorFile
from mlpcli.formats.unsupported import check_model_suffix
from mlpcli.nn import Array
from mlpcli.nn.layer import DenseLayer
from mlpcli.nn.normalization import get_normalization_class
from mlpcli.spec.schema import Spec

_ONNX_HINT = "a spec's `norm` precedes the activation; export a network with any other order to ONNX"


def read_state_dict(path: Path, spec: Spec, input_count: int) -> list[tuple[DenseLayer, str | None]]:
    """Build each layer of `spec` from the state dict at `path`, with its module's name, or None for inline weights."""
    check_model_suffix(path)
    file = TensorFile(path)
    unused, layers = set(file.shapes), []

    def read_tensors(module: str | None, *names: str) -> dict[str, Array]:
        keys = {} if module is None else {name: get_tensor_key(module, name) for name in names}
        unused.difference_update(keys.values())
        return {name: file.read(key) for name, key in keys.items() if key in file.shapes}

    with add_error_location(str(path)):
        linears, norms = find_modules(file.shapes)
        shapes = [LinearModule(*shape) for shape in spec.get_layer_shapes(input_count)]
        expected = {index: shape for index, shape in enumerate(shapes) if spec.layers[index].weights is None}
        sources = {index: layer.source for index, layer in enumerate(spec.layers) if layer.source is not None}
        linear_names = _match_modules(linears, expected, sources, "from")
        norm_names = _match_norms(norms, spec, linear_names)
        for index, (layer, shape) in enumerate(zip(spec.layers, shapes, strict=True)):
            name, norm_name = linear_names.get(index), norm_names.get(index)
            state_names = get_normalization_class(layer.norm).initial_state if layer.norm else ()
            with add_error_location(f"{path}, layers[{index}]"):
                tensors = read_tensors(name, "weight", *["bias"] * (layer.bias is True))
                dense = DenseLayer(
                    *shape,
                    layer.activation,
                    weights=tensors["weight"].T if tensors else layer.weights,
                    bias=tensors.get("bias", False) if tensors and layer.bias is True else layer.bias,
                    norm=layer.norm,
                    norm_state=read_tensors(norm_name, *state_names) or layer.norm_state,
                    dtype=spec.dtype,
                )
            unused.discard(get_tensor_key(norm_name or "", "num_batches_tracked"))
            layers.append((dense, name))
        if unused:
            has_norm = any(key.rpartition(".")[0] in norms for key in unused)
            raise MlpError(
                "no layer uses some of the tensors",
                found=format_names(sort_naturally(unused)),
                hint=f"add `norm` to their layers: {_ONNX_HINT}"
                if has_norm
                else "add their layers, or remove `bias: false`",
            )
    return layers


def _match_norms(norms: Mapping[str, NormModule], spec: Spec, linear_names: Mapping[int, str]) -> dict[int, str]:
    expected, sources = {}, {}
    for index, layer in enumerate(spec.layers):
        if layer.norm and layer.norm_state is None:
            expected[index] = NormModule(get_normalization_class(layer.norm).name, layer.size)
            successor = get_next_in_sequential(linear_names.get(index, ""))
            if source := layer.norm_source or (successor if successor in norms else None):
                sources[index] = source
    names = _match_modules(norms, expected, sources, "norm_from")
    inferred: dict[NormModule, list[int]] = defaultdict(list)
    for index in sorted(names.keys() - sources.keys()):
        inferred[expected[index]].append(index)
        if is_displaced_norm(names[index], linear := linear_names.get(index, "")):
            message = f"the norm {quote_value(names[index])} does not directly follow {quote_value(linear)}"
            raise MlpError(message, hint=_ONNX_HINT)
    for indices in inferred.values():
        # The norms' numbers give their order only if those of their linear modules ascend too.
        owners = [linear_names[index] for index in indices if index in linear_names]
        if not is_in_known_order(owners):
            raise _create_order_error([names[index] for index in indices], "norm_from")
    return names


def _match_modules[M: (LinearModule, NormModule)](
    stored: Mapping[str, M], expected: Mapping[int, M], sources: Mapping[int, str], key: str
) -> dict[int, str]:
    """Return a name in `stored` for each layer index in `expected`: that in `sources`, or the only possible one."""
    for index, name in sources.items():
        if name not in stored:
            raise MlpError(
                f"there is no module {quote_value(name)} for layers[{index}]",
                found=_format_modules(stored),
                hint=suggest_closest_match(name, stored) or f"set `{key}` to one of these",
            )
        if stored[name] != expected[index]:
            message = f"{quote_value(name)} does not match layers[{index}]"
            raise MlpError(message, expected=str(expected[index]), found=str(stored[name]))

    names, taken = dict(sources), set(sources.values())
    free = {name: module for name, module in stored.items() if name not in taken}
    unmatched: dict[M, list[int]] = defaultdict(list)
    for index in sorted(expected.keys() - sources.keys()):
        unmatched[expected[index]].append(index)
    for module, indices in unmatched.items():
        candidates = [name for name in free if free[name] == module]
        if len(candidates) < len(indices):
            raise MlpError(
                f"no tensor is left that matches layers[{indices[len(candidates)]}]",
                expected=str(module),
                found=_format_modules(free),
                hint="check `inputs` and each `size`"
                if isinstance(module, LinearModule)
                else "check `norm`; for a norm that has no tensors, write `norm_state: {}`",
            )
        if not is_in_known_order(candidates):
            raise _create_order_error(candidates, key)
        names |= dict(zip(indices, candidates, strict=False))
    return names


def _create_order_error(names: list[str], key: str) -> MlpError:
    return MlpError(
        f"the order of {format_names(names)} is not certain, because their shapes are equal",
        hint=f"name each layer's module, as in `{key}: {names[0][:60]}`",
    )


def _format_modules(modules: Mapping[str, LinearModule | NormModule]) -> str:
    return ", ".join(f"{quote_value(name)} ({module})" for name, module in list(modules.items())[:20]) or "none"
