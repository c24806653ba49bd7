"""Conversion of a YAML tree to the schema's types. The expected type determines how a scalar is parsed."""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec
from msgspec import inspect as types

from mlpcli.common.diagnostics import MlpError
from mlpcli.common.formatting import quote_value, suggest_closest_match
from mlpcli.spec.document import MappingNode, Node, ScalarNode, SequenceNode

_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_NUMBER = re.compile(r"[-+]?(\d[\d_]*(\.\d*)?|\.\d+)([eE][-+]?\d+)?", re.ASCII)
# The names that other libraries use for our keys.
_SYNONYMS = {
    "size": ("units", "neurons", "nodes", "width", "out_features", "outputs", "dim"),
    "inputs": ("input_size", "input_dim", "input_shape", "in_features", "features", "columns"),
    "activation": ("act", "nonlinearity"),
    "norm": ("normalization", "normalisation", "batch_norm", "batchnorm", "bn", "layer_norm", "layernorm"),
    "init": ("initializer", "initialiser", "kernel_initializer"),
    "bias": ("use_bias",),
    "classes": ("labels",),
    "seed": ("random_state",),
    "learning_rate": ("lr",),
    "epochs": ("max_iter",),
}


def convert_document(node: Node, schema: Any, name: str) -> Any:
    """Convert `node` to the type `schema`. Errors refer to the document as `name`."""
    return _Converter(name).convert(node, types.type_info(schema), "")


class _Converter:
    def __init__(self, name: str) -> None:
        self.name = name
        self.cache: dict[tuple[Node, int], Any] = {}  # a collection that aliases repeat is converted once

    def convert(self, node: Node, expected: types.Type, path: str) -> Any:
        if isinstance(node, ScalarNode):
            return self._convert_uncached(node, expected, path)
        if (node, id(expected)) not in self.cache:
            self.cache[node, id(expected)] = self._convert_uncached(node, expected, path)
        return self.cache[node, id(expected)]

    def _convert_uncached(self, node: Node, expected: types.Type, path: str) -> Any:
        for alternative in _iterate_alternatives(expected):
            match node, alternative:
                case ScalarNode(text=text), _ if (value := _parse_scalar(text, alternative)) is not None:
                    return value
                case SequenceNode() as sequence, types.ListType(item_type=item_type) if sequence.items:
                    return self._convert_list(sequence, item_type, path)
                case MappingNode() as mapping, types.StructType() as section:
                    return self._convert_section(mapping, section, path)
                case MappingNode(entries=entries), types.DictType() as dictionary if (
                    (dictionary.min_length or 0) <= len(entries) <= (dictionary.max_length or math.inf)
                ):
                    return {
                        self.convert(key, dictionary.key_type, path): self.convert(item, dictionary.value_type, path)
                        for key, item in entries.values()
                    }
        raise self._create_type_error(node, expected, path)

    def _convert_list(self, node: SequenceNode, item_type: types.Type, path: str) -> list[Any]:
        if isinstance(next(_iterate_alternatives(item_type)), types.FloatType):
            with suppress(TypeError, ValueError):  # fast path for a row of weights
                numbers = list(map(float, node.items))  # type: ignore[arg-type]
                if math.isfinite(sum(numbers)):
                    return numbers
        return [self.convert(item, item_type, f"{path}[{index}]") for index, item in enumerate(node.get_children())]

    def _convert_section(self, node: MappingNode, section: types.StructType, path: str) -> msgspec.Struct:
        fields = {field.encode_name: field for field in section.fields}
        values: dict[str, Any] = {}
        for name, (key, item) in node.entries.items():
            if name in fields:
                values[fields[name].name] = self.convert(item, fields[name].type, f"{path}.{name}".lstrip("."))
            elif path or not (isinstance(item, MappingNode) and item.is_aliased):  # a top-level key may hold an anchor
                raise self._create_unknown_key_error(key, list(fields), path)
        for name, field in fields.items():
            if field.required and field.name not in values:
                location = self._format_location(node, path)
                raise MlpError(f"the key '{name}' is missing", location=location, expected=_describe_type(field.type))
        return section.cls(**values)

    def _format_location(self, node: Node, path: str) -> str:
        return ", ".join(filter(None, [self.name, f"line {node.line}", path]))

    def _create_unknown_key_error(self, key: ScalarNode, keys: list[str], path: str) -> MlpError:
        intended = next((name for name in keys if key.text.lower() in _SYNONYMS.get(name, ())), key.text)
        return MlpError(
            f"unknown key {quote_value(key.text)}",
            location=self._format_location(key, path),
            expected=", ".join(keys),
            hint="put a space after the colon" if ":" in key.text else suggest_closest_match(intended, keys),
        )

    def _create_type_error(self, node: Node, expected: types.Type, path: str) -> MlpError:
        details = {"location": self._format_location(node, path), "expected": _describe_type(expected)}
        match node:
            case ScalarNode(text="") | SequenceNode(items=[]):
                return MlpError("the value is empty", hint="fill it in, or remove the key", **details)
            case ScalarNode(text=text):
                literals = (one for one in _iterate_alternatives(expected) if isinstance(one, types.LiteralType))
                hint = suggest_closest_match(text, [str(value) for literal in literals for value in literal.values])
                if not path:
                    hint = "`mlp init` prints a spec; the data comes after the model"
                return MlpError("invalid value", found=quote_value(text), hint=hint, **details)
        found = "a mapping" if isinstance(node, MappingNode) else "a list"
        return MlpError("the value has the wrong type", found=found, **details)


def _iterate_alternatives(expected: types.Type) -> Iterator[types.Type]:
    if isinstance(expected, types.Metadata):
        yield from _iterate_alternatives(expected.type)
    elif isinstance(expected, types.UnionType):
        for alternative in expected.types:
            yield from _iterate_alternatives(alternative)
    elif not isinstance(expected, types.NoneType):
        yield expected


def _describe_type(expected: types.Type) -> str:
    match expected:
        case types.Metadata():
            return (expected.extra_json_schema or {}).get("description") or _describe_type(expected.type)
        case types.UnionType():
            return _describe_type(expected.types[0])
        case types.LiteralType():
            return " or ".join(map(str, expected.values))
        case types.StructType():
            return expected.cls.__doc__ or ""
    return ""


def _parse_scalar(text: str, expected: types.Type) -> str | bool | float | None:
    """Return the value of `text`, or None if it is not of the type `expected`."""
    match expected:
        case types.StrType():
            return text if text.strip() else None
        case types.LiteralType():
            return text.lower() if text.lower() in expected.values else None
        case types.BoolType():
            return _BOOLEANS.get(text.lower())
        case types.IntType() | types.FloatType() if _NUMBER.fullmatch(text):
            number = float(text.replace("_", ""))
            if not math.isfinite(number) or not _is_within_bounds(number, expected):
                return None
            if isinstance(expected, types.FloatType):
                return number
            if number.is_integer() and number < 2**63:
                return int(text) if text.isdigit() and len(text) < 20 else int(number)
    return None


def _is_within_bounds(number: float, bounds: types.IntType | types.FloatType) -> bool:
    return (
        (bounds.ge is None or number >= bounds.ge)
        and (bounds.gt is None or number > bounds.gt)
        and (bounds.le is None or number <= bounds.le)
        and (bounds.lt is None or number < bounds.lt)
    )
