"""The keys of a spec. The reader's checks, its messages and the JSON Schema are all derived from these types."""

from typing import TYPE_CHECKING, Annotated, Any, Literal

import msgspec
from msgspec import Meta, field

from mlpcli.nn.activations import ACTIVATIONS
from mlpcli.nn.initializers import NAMED_INITIALIZERS, SCALED_INITIALIZERS
from mlpcli.nn.normalization import NORMALIZATIONS, get_normalization_class
from mlpcli.spec.fields import Count, Fraction, Name, Names, NonNegativeNumber, Number, Section
from mlpcli.spec.training import TrainingSpec

if TYPE_CHECKING:
    ActivationName = str
    ParametricActivationName = str
    InitName = str
    ScaledInitName = str
    NormName = str
    NormStateName = str
else:
    ActivationName = Literal[tuple(ACTIVATIONS)]
    ParametricActivationName = Literal[tuple(name for name, entry in ACTIVATIONS.items() if entry.takes_parameter)]
    InitName = Literal[NAMED_INITIALIZERS]
    ScaledInitName = Literal[SCALED_INITIALIZERS]
    NormName = Literal[tuple(NORMALIZATIONS)]
    NormStateName = Literal[tuple(name for kind in NORMALIZATIONS.values() for name in kind.initial_state)]

_ONE_ENTRY = Meta(min_length=1, max_length=1)
ActivationKey = Annotated[
    ActivationName | Annotated[dict[ParametricActivationName, Number], _ONE_ENTRY],
    Meta(description=f"one of {', '.join(ACTIVATIONS)}; or with a parameter, as in {{leaky_relu: 0.2}}"),
]
InitKey = Annotated[
    InitName | Annotated[dict[ScaledInitName, NonNegativeNumber], _ONE_ENTRY],
    Meta(description=f"one of {', '.join(NAMED_INITIALIZERS)}, {{normal: SD}}, {{uniform: LIMIT}}"),
]
NormKey = Annotated[
    NormName | Annotated[dict[NormName, NonNegativeNumber], _ONE_ENTRY],
    Meta(description=f"{' or '.join(NORMALIZATIONS)}; or with an epsilon, as in {{layer: 0.01}}"),
]
Vector = Annotated[list[Number], Meta(description="a list with a number for each unit")]
Matrix = Annotated[list[Vector], Meta(description="a matrix with a row for each input and a column for each unit")]
Bias = Annotated[list[Number] | bool, Meta(description="a list with a number for each unit, or false for no bias")]
NormState = Annotated[
    dict[NormStateName, Vector], Meta(description="the norm's vectors, as in {weight: [1, 1], bias: [0, 0]}")
]
FillValues = Annotated[
    list[Number], Meta(description="a list with the number that replaces a missing value of each input")
]
ModuleName = Annotated[Name, Meta(description="the module's name in the state dict")]


class LayerSpec(Section, frozen=True):
    """a layer, such as {size: 8, activation: relu}"""

    size: Count
    activation: ActivationKey = "linear"
    weights: Matrix | None = None
    bias: Bias = True
    norm: NormKey | None = None
    norm_state: NormState | None = None
    dropout: Fraction = 0.0
    init: InitKey | None = None
    source: ModuleName | None = field(default=None, name="from")
    norm_source: ModuleName | None = field(default=None, name="norm_from")

    def count_parameters(self, input_count: int) -> int:
        """Return the number of learned values, for `input_count` inputs to this layer."""
        norm_vector_count = len(get_normalization_class(self.norm).parameter_names) if self.norm else 0
        return (input_count + (self.bias is not False) + norm_vector_count) * self.size


class Spec(Section, frozen=True, kw_only=True):
    """a spec, with keys such as inputs and layers"""

    inputs: Annotated[Count | Names, Meta(description="a count of columns, or a list of their names")] | None = None
    fill_missing: FillValues | None = None
    layers: Annotated[list[LayerSpec], Meta(description="a list of one or more layers", min_length=1)]
    init: InitKey | None = None
    weights: (
        Annotated[Name, Meta(description="the path of a state dict in safetensors, relative to the spec")] | None
    ) = None
    classes: Annotated[Names, Meta(description="a list with a name for each class")] | None = None
    seed: Annotated[int, Meta(description="an integer, 0 or more", ge=0)] = 0
    dtype: Annotated[Literal["float32", "float64"], Meta(description="float32 or float64")] = "float32"
    training: TrainingSpec = TrainingSpec()

    @property
    def input_count(self) -> int | None:
        return len(self.inputs) if isinstance(self.inputs, list) else self.inputs

    @property
    def has_weights(self) -> bool:
        """Whether any weight matrix is given, inline or in a state dict."""
        return self.weights is not None or any(layer.weights is not None for layer in self.layers)

    def get_layer_shapes(self, input_count: int) -> list[tuple[int, int]]:
        """Return each layer's (inputs, size), for `input_count` inputs to the first."""
        sizes = [layer.size for layer in self.layers]
        return list(zip([input_count, *sizes], sizes, strict=False))

    def count_parameters(self, input_count: int) -> int:
        """Return the number of learned values in one network with `input_count` inputs."""
        shapes = self.get_layer_shapes(input_count)
        return sum(layer.count_parameters(inputs) for layer, (inputs, _) in zip(self.layers, shapes, strict=True))


def create_json_schema() -> dict[str, Any]:
    """Return the JSON Schema for editors. They apply YAML's own types, so a name may be a number or a boolean."""

    def relax_types(node: Any) -> Any:
        if isinstance(node, list | tuple):
            return [relax_types(item) for item in node if item != {"type": "null"}]
        if not isinstance(node, dict):
            return node
        node = {key: relax_types(value) for key, value in node.items() if value is not None}
        return node | {"type": ["string", "number", "boolean"]} if node.get("type") == "string" else node

    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **relax_types(msgspec.json.schema(Spec))}
