"""Construction of a network from a spec, and of the spec that describes a network."""

from copy import replace
from typing import Any

from mlpcli.nn import Array
from mlpcli.nn.layer import DenseLayer
from mlpcli.nn.network import MLP
from mlpcli.spec.schema import InitKey, LayerSpec, Spec


def override_spec(spec: Spec, seed: int | None = None, init: InitKey | None = None) -> Spec:
    """Return `spec` with `seed` and `init`, where given, in place of its own and those of its layers."""
    if init is not None:
        spec = replace(spec, init=init, layers=[replace(layer, init=None) for layer in spec.layers])
    return spec if seed is None else replace(spec, seed=seed)


def build_layer(spec: Spec, index: int, input_count: int, member_index: int = 0) -> DenseLayer:
    """Build layer `index` of `spec`. It has its own random stream, so its weights do not depend on other layers."""
    layer = spec.layers[index]
    return DenseLayer(
        input_count,
        layer.size,
        layer.activation,
        weights=layer.weights,
        bias=layer.bias,
        norm=layer.norm,
        norm_state=layer.norm_state,
        init=layer.init or spec.init,
        seed=[spec.seed, member_index, index],
        dtype=spec.dtype,
    )


def build_network(spec: Spec, input_count: int, member_index: int = 0) -> MLP:
    """Build the network of `spec` for `input_count` inputs. Each `member_index` gives other random weights."""
    shapes = spec.get_layer_shapes(input_count)
    return MLP(build_layer(spec, index, inputs, member_index) for index, (inputs, _) in enumerate(shapes))


def describe_network(network: MLP, spec: Spec) -> Spec:
    """Return `spec` with the layers of `network`, without their weights or the source of those."""
    layers = [
        LayerSpec(
            layer.size,
            layer.activation.choice,
            bias=layer.bias is not None,
            norm=layer.norm.choice if layer.norm else None,
        )
        for layer in network.layers
    ]
    for index, layer_spec in enumerate(spec.layers):
        if layer_spec.dropout:
            layers[index] = replace(layers[index], dropout=layer_spec.dropout)
    return replace(spec, layers=layers, weights=None, init=None)


def list_layer_weights(
    layer: DenseLayer,
) -> tuple[list[list[float]], list[float] | None, dict[str, list[float]] | None]:
    """Return the weights, bias and normalization state of `layer` as a spec writes them."""
    return (
        to_shortest_floats(layer.weights),
        None if layer.bias is None else to_shortest_floats(layer.bias),
        {name: to_shortest_floats(vector) for name, vector in layer.norm.state.items()} if layer.norm else None,
    )


def to_shortest_floats(values: Array) -> Any:
    """Return nested lists of the floats with the fewest digits that convert back to `values` in its dtype."""
    shortest = values.astype(str).astype(float)
    differs = shortest.astype(values.dtype) != values  # through double rounding
    shortest[differs] = values[differs]
    return shortest.tolist()
