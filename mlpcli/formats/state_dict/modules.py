"""The modules that a state dict's tensors belong to, and what their names imply about their order."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from mlpcli.nn.normalization import NORMALIZATIONS

_NUMBER = re.compile("([0-9]{1,18})")
_SEQUENTIAL_NAME = re.compile(r"(.*\.)?([0-9]{1,18})")


class LinearModule(NamedTuple):
    inputs: int
    size: int

    def __str__(self) -> str:
        return f"linear, {self.inputs} -> {self.size}"


class NormModule(NamedTuple):
    kind: str
    size: int

    def __str__(self) -> str:
        return f"{self.kind} norm, size {self.size}"


def find_modules(shapes: Mapping[str, tuple[int, ...]]) -> tuple[dict[str, LinearModule], dict[str, NormModule]]:
    """Return the linear and the normalization modules by name, in natural order, given each tensor's shape."""
    tensors: dict[str, dict[str, tuple[int, ...]]] = defaultdict(dict)
    for key in sort_naturally(shapes):
        module, _, name = key.rpartition(".")
        if name != "num_batches_tracked":
            tensors[module][name] = shapes[key]
    linears, norms = {}, {}
    for module, own_shapes in tensors.items():
        match own_shapes.get("weight"), list(set(own_shapes.values())):
            case (size, inputs), _:
                linears[module] = LinearModule(inputs, size)
            case _, [(size,)]:
                for kind in NORMALIZATIONS.values():  # its parameters are optional, and its statistics are not
                    if own_shapes.keys() | kind.parameter_names == kind.initial_state.keys():
                        norms[module] = NormModule(kind.name, size)
    return linears, norms


def get_tensor_key(module: str, name: str) -> str:
    return f"{module}.{name}" if module else name


def sort_naturally(names: Iterable[str]) -> list[str]:
    """Sort `names` so that `fc2` precedes `fc10`."""
    return sorted(names, key=lambda name: [int(part) if i % 2 else part for i, part in enumerate(_NUMBER.split(name))])


def get_name_pattern(name: str) -> str:
    """Return `name` without its numbers. Only names with the same pattern have a known order."""
    return _NUMBER.sub("#", name)


def is_in_known_order(names: list[str]) -> bool:
    """Whether `names` differ only in their numbers, and those ascend."""
    return len(set(map(get_name_pattern, names))) <= 1 and names == sort_naturally(names)


def get_next_in_sequential(name: str) -> str | None:
    """Return the name of the module after `name` in its Sequential, or None if `name` does not end in an index."""
    match = _SEQUENTIAL_NAME.fullmatch(name)
    return f"{match[1] or ''}{int(match[2]) + 1}" if match else None


def is_displaced_norm(norm: str, linear: str) -> bool:
    """Whether `norm` is in the same Sequential as `linear` without directly following it."""
    successor = get_next_in_sequential(linear)
    is_sibling = norm.rpartition(".")[0] == linear.rpartition(".")[0] and get_next_in_sequential(norm) is not None
    return is_sibling and successor not in (None, norm)
