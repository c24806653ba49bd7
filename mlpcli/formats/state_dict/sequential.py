"""A network as the tensors of a `torch.nn.Sequential` in which a layer is a Linear, any norm, and an activation."""

from collections.abc import Callable, Iterable, Iterator

from mlpcli.nn import Array
from mlpcli.nn.layer import DenseLayer
from mlpcli.nn.network import MLP
from mlpcli.nn.normalization import get_normalization_class
from mlpcli.spec.schema import Spec


def network_to_tensors(network: MLP, prefix: str = "") -> dict[str, Array]:
    """Return the tensors of `network`, with `prefix` (such as `1.`) before each name. A weight is [size, inputs]."""
    tensors = {}
    indices = _iterate_module_indices(layer.norm is not None for layer in network.layers)
    for layer, index in zip(network.layers, indices, strict=True):
        tensors[f"{prefix}{index}.weight"] = layer.weights.T
        if layer.bias is not None:
            tensors[f"{prefix}{index}.bias"] = layer.bias
        if layer.norm:
            tensors |= {f"{prefix}{index + 1}.{name}": vector for name, vector in layer.norm.state.items()}
    return tensors


def network_from_tensors(
    read: Callable[[str, tuple[int, ...]], Array], spec: Spec, input_count: int, prefix: str = ""
) -> MLP:
    """Invert `network_to_tensors` for the layers of `spec`. `read(name, expected_shape)` returns one tensor."""
    network = MLP()
    indices = _iterate_module_indices(layer.norm is not None for layer in spec.layers)
    for layer, (inputs, size), index in zip(spec.layers, spec.get_layer_shapes(input_count), indices, strict=True):
        state_names = get_normalization_class(layer.norm).initial_state if layer.norm else ()
        network.add_layer(
            DenseLayer(
                inputs,
                size,
                layer.activation,
                weights=read(f"{prefix}{index}.weight", (size, inputs)).T,
                bias=read(f"{prefix}{index}.bias", (size,)) if layer.bias else False,
                norm=layer.norm,
                norm_state={name: read(f"{prefix}{index + 1}.{name}", (size,)) for name in state_names},
                dtype=spec.dtype,
            )
        )
    return network


def _iterate_module_indices(has_norms: Iterable[bool]) -> Iterator[int]:
    """Yield the index of each layer's Linear."""
    index = 0
    for has_norm in has_norms:
        yield index
        index += 3 if has_norm else 2
