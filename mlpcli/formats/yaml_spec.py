"""A spec as a model, whose weights are inline, in a state dict, or sampled by an initializer."""

from copy import replace
from pathlib import Path

from mlpcli.common.diagnostics import MlpError, add_error_location
from mlpcli.common.limits import MAX_SPEC_BYTES
from mlpcli.model.builder import build_layer, describe_network, list_layer_weights, override_spec
from mlpcli.model.pipeline import Pipeline, Provenance
from mlpcli.nn.initializers import describe_initializer
from mlpcli.nn.network import MLP
from mlpcli.spec.reader import read_spec
from mlpcli.spec.schema import InitKey, Spec
from mlpcli.spec.writer import format_spec

_MIN_BYTES_PER_NUMBER = 5
_INLINE_SOURCE = "the spec"


def read_pipeline(path: Path, seed: int | None = None, init: InitKey | None = None) -> Pipeline:
    """Build the network of the spec at `path`, with `seed` and `init`, where given, in place of the spec's."""
    spec = override_spec(read_spec(path), seed, init)
    if spec.input_count is None:
        raise MlpError(
            "the key 'inputs' is missing",
            location=str(path),
            expected="a count of columns, or a list of their names",
            hint="add a line such as `inputs: 4`",
        )
    if spec.weights is None:
        network, provenance = _build_from_spec(spec, spec.input_count, path)
    else:
        from mlpcli.formats.state_dict import read_state_dict

        weights_path = path.parent / Path(spec.weights).expanduser()
        layers, names = zip(*read_state_dict(weights_path, spec, spec.input_count), strict=True)
        sources = tuple(_INLINE_SOURCE if name is None else f"{weights_path.name}: {name}" for name in names)
        network, provenance = MLP(layers), Provenance(sources, paths=(path, weights_path))
    return Pipeline.from_network(network, describe_network(network, spec), provenance)


def encode_pipeline(pipeline: Pipeline) -> bytes:
    """Return a spec of `pipeline` with its weights inline, and with the scaling of a trained model folded in."""
    from mlpcli.formats.plain_network import to_plain_network

    network, spec = to_plain_network(pipeline)
    size_error = MlpError(
        f"the weights exceed a spec's limit of {MAX_SPEC_BYTES >> 20} MB", hint="export to .safetensors or .onnx"
    )
    if network.parameter_count * _MIN_BYTES_PER_NUMBER > MAX_SPEC_BYTES:
        raise size_error
    layers = [
        replace(layer, weights=weights, bias=bias or False, norm_state=norm_state)
        for layer, (weights, bias, norm_state) in zip(spec.layers, map(list_layer_weights, network.layers), strict=True)
    ]
    content = format_spec(replace(spec, layers=layers)).encode()
    if len(content) > MAX_SPEC_BYTES:
        raise size_error
    return content


def _build_from_spec(spec: Spec, input_count: int, path: Path) -> tuple[MLP, Provenance]:
    network, sources = MLP(), []
    for index, (layer, (inputs, _)) in enumerate(zip(spec.layers, spec.get_layer_shapes(input_count), strict=True)):
        with add_error_location(f"{path}, layers[{index}]"):
            network.add_layer(build_layer(spec, index, inputs))
        init = layer.init or spec.init or network.layers[-1].activation.default_init
        sources.append(describe_initializer(init) if layer.weights is None else _INLINE_SOURCE)
    is_random = any(source not in (_INLINE_SOURCE, "zeros") for source in sources)
    return network, Provenance(tuple(sources), is_random, (path,))
