"""Drafting of a spec for a state dict that is given as a model."""

from collections import defaultdict
from collections.abc import Mapping

from mlpcli.common.diagnostics import MlpError
from mlpcli.common.formatting import quote_value
from mlpcli.common.limits import MAX_LAYERS, check_limit
from mlpcli.formats.state_dict.modules import (
    LinearModule,
    NormModule,
    find_modules,
    get_name_pattern,
    get_next_in_sequential,
    get_tensor_key,
    is_displaced_norm,
    is_in_known_order,
)
from mlpcli.formats.tensors import TensorFile
from mlpcli.spec.schema import LayerSpec, Spec

_MAX_SEARCH_STEPS = 200_000
_UNSET_ACTIVATION, _UNSET_MODULE = "FILL_IN", "CHOOSE"


def create_bare_state_dict_error(file: TensorFile) -> MlpError:
    """Return the error for `file`, which has no activations. Its hint is a spec that runs only once it is completed."""
    from mlpcli.spec.writer import format_spec  # opening a model file does not otherwise need PyYAML

    linears, norms = find_modules(file.shapes)
    if not linears:
        return MlpError("this is neither an mlp model nor a state dict with linear layers", location=file.name)
    check_limit(len(linears), MAX_LAYERS, "layers", file.name)
    # A module with nothing but a weight vector is more likely an RMSNorm or a PReLU than a layer norm without a bias.
    norms = {
        name: norm
        for name, norm in norms.items()
        if norm.kind != "layer" or get_tensor_key(name, "bias") in file.shapes
    }
    orders, is_certain = _find_orders(linears)
    order = orders[0] if orders else list(linears)
    norm_names = _pair_norms(order, linears, norms) if is_certain else {}
    layers = [
        LayerSpec(
            linears[name].size,
            _UNSET_ACTIVATION,
            norm=norms[norm_names[name]].kind if name in norm_names else None,
            source=(name or None) if is_certain else _UNSET_MODULE,
            norm_source=norm_names.get(name),
        )
        for name in order
    ]
    comments = []
    if not is_certain:
        comments.append(
            f"The order is not certain. Replace each {_UNSET_MODULE}, in the order of the forward pass, by one of:"
        )
        comments += [f"  {quote_value(name)}: {module}" for name, module in linears.items()]
    if norms:
        comments.append("`norm` precedes the activation, with an epsilon of 1e-5. For another order, export to ONNX.")
    if unpaired := [name for name in norms if name not in norm_names.values()]:
        comments.append("Add `norm` and `norm_from` to the layer of each of these:")
        comments += [f"  {quote_value(name)}: {norms[name]}" for name in unpaired[:MAX_LAYERS]]
    spec = Spec(inputs=linears[order[0]].inputs, layers=layers, weights=file.path.name)
    return MlpError(
        "a state dict contains weights but no activations",
        location=file.name,
        hint="save this spec in the same directory, fill in each activation, and give the spec as the model\n\n"
        + "".join(f"# {comment}\n" for comment in comments)
        + format_spec(spec).rstrip(),
    )


def _find_orders(linears: Mapping[str, LinearModule]) -> tuple[list[list[str]], bool]:
    """Return up to two orders in which the shapes chain and numbered names ascend, and whether the order is unique."""
    groups: dict[str, list[str]] = defaultdict(list)
    for name in linears:
        groups[get_name_pattern(name)].append(name)
    orders: list[list[str]] = []
    stack: list[list[str]] = [[]]
    step_count = 0
    while stack and len(orders) < 2 and step_count < _MAX_SEARCH_STEPS:
        order = stack.pop()
        if len(order) == len(linears):
            orders.append(order)
        used = set(order)
        step_count += len(groups)
        for group in reversed(groups.values()):
            candidate = next((name for name in group if name not in used), None)
            if candidate is not None and (not order or linears[candidate].inputs == linears[order[-1]].size):
                stack.append([*order, candidate])
    return orders, len(orders) == 1 and not stack


def _pair_norms(
    order: list[str], linears: Mapping[str, LinearModule], norms: Mapping[str, NormModule]
) -> dict[str, str]:
    """Return the norm of each linear module for which the names and shapes leave only one choice."""
    pairs = {}
    for name in order:
        successor = get_next_in_sequential(name)
        if successor is not None and successor in norms and norms[successor].size == linears[name].size:
            pairs[name] = successor
    for size in {norm.size for norm in norms.values()} - {linears[order[0]].inputs}:  # or it may normalize the input
        candidates = [name for name, norm in norms.items() if norm.size == size and name not in pairs.values()]
        owners = [name for name in order[:-1] if linears[name].size == size and name not in pairs]
        if len(owners) == len(candidates) and is_in_known_order(owners) and is_in_known_order(candidates):
            matches = zip(owners, candidates, strict=True)
            pairs |= {owner: norm for owner, norm in matches if not is_displaced_norm(norm, owner)}
    return pairs
