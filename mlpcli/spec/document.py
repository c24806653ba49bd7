"""Parsing of YAML text to a tree with line numbers.

Scalars remain text, because only the schema determines whether `01` is a name or a number. The tree is built from the
parser's events, because PyYAML's composer recurses without a bound and takes several times the memory.
"""

from dataclasses import dataclass, field
from typing import Any

import yaml

from mlpcli.common.diagnostics import MlpError
from mlpcli.common.formatting import quote_value
from mlpcli.common.limits import MAX_LAYERS

_MAX_DEPTH = 32
_MAX_KEYS = 100
_MAX_MAPPINGS = 20 * MAX_LAYERS
_STRING_TAG = "tag:yaml.org,2002:str"
_MERGE_KEY = "<<"


@dataclass(slots=True, eq=False)
class ScalarNode:
    line: int
    text: str


@dataclass(slots=True, eq=False)
class SequenceNode:
    line: int
    items: list[Node | str] = field(default_factory=list)
    """A plain string is a scalar on the same line, which keeps a row of weights small"""

    def get_children(self) -> list[Node]:
        return [ScalarNode(self.line, item) if isinstance(item, str) else item for item in self.items]


@dataclass(slots=True, eq=False)
class MappingNode:
    line: int
    entries: dict[str, tuple[ScalarNode, Node]]
    """Each key and value by the key's text, including those merged with `<<`"""
    is_aliased: bool = False


type Node = ScalarNode | SequenceNode | MappingNode


def find_line(node: Node, *path: str | int) -> int:
    """Return the line of the key or item at `path` in `node`, or else that of its closest ancestor."""
    line = node.line
    for step in path:
        if isinstance(node, SequenceNode) and isinstance(step, int):
            node = node.get_children()[step]
            line = node.line
        elif isinstance(node, MappingNode) and isinstance(step, str) and step in node.entries:
            key, node = node.entries[step]
            line = key.line
    return line


def parse_document(text: str, name: str) -> Node:
    """Parse the single YAML document in `text`. Errors refer to it as `name`."""
    try:
        documents = _Composer(name).compose(text)
    except yaml.MarkedYAMLError as error:
        raise _create_syntax_error(error, text, name) from None
    except yaml.YAMLError as error:
        raise MlpError("this is not a YAML spec", location=name, found=str(error).splitlines()[0]) from None
    documents = [node for node in documents if not isinstance(node, ScalarNode) or node.text]
    if not documents:
        raise MlpError("the spec is empty", location=name, hint="`mlp init` prints one to start from")
    if len(documents) > 1:
        location = f"{name}, line {documents[1].line}"
        raise MlpError("a second YAML document starts here", location=location, hint="keep one spec in a file")
    return documents[0]


@dataclass(slots=True)
class _OpenCollection:
    node: SequenceNode
    """For a mapping, its keys and values alternate"""
    anchor: str | None = None
    is_mapping: bool = False
    item_limit: tuple[int, str] | None = None
    """The maximum number of items, and the message if there are more"""


class _Composer:
    """Enforces the limits while it parses, so that an oversized spec is rejected before its tree is built."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.anchors: dict[str, Node] = {}
        self.stack = [_OpenCollection(SequenceNode(0), item_limit=(_MAX_KEYS, "too many YAML documents"))]
        self.mapping_count = 0

    def compose(self, text: str) -> list[Node]:
        parser: Any = yaml.CBaseLoader(text)
        while (event := parser.get_event()) is not None:
            parent, line = self.stack[-1], event.start_mark.line + 1
            if type(event) is yaml.ScalarEvent and line == parent.node.line and not (event.anchor or event.tag):
                parent.node.items.append(event.value)
            else:
                self._handle_event(event, line)
            if parent.item_limit and len(parent.node.items) > parent.item_limit[0]:
                raise self._create_error(parent.item_limit[1], line)
        return self.stack[0].node.get_children()

    def _handle_event(self, event: Any, line: int) -> None:
        if getattr(event, "tag", None) not in (None, _STRING_TAG):
            raise self._create_error("a spec takes no YAML tags", line, found=event.tag[:80], hint="remove the tag")
        if isinstance(event, yaml.ScalarEvent):
            self._add_node(ScalarNode(line, event.value), event.anchor)
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                raise self._create_error(f"no complete anchor &{str(event.anchor)[:60]} precedes this alias", line)
            node = self.anchors[event.anchor]
            if isinstance(node, MappingNode):
                node.is_aliased = True
            self._add_node(node, None)
        elif isinstance(event, yaml.CollectionStartEvent):
            self._open_collection(line, event.anchor, isinstance(event, yaml.MappingStartEvent))
        elif isinstance(event, yaml.CollectionEndEvent):
            closed = self.stack.pop()
            # The anchor is defined only now, so that no node can contain itself.
            self._add_node(self._create_mapping(closed.node) if closed.is_mapping else closed.node, closed.anchor)

    def _add_node(self, node: Node, anchor: str | None) -> None:
        self.stack[-1].node.items.append(node)
        if anchor:
            self.anchors[anchor] = node

    def _open_collection(self, line: int, anchor: str | None, is_mapping: bool) -> None:
        if len(self.stack) > _MAX_DEPTH:
            raise self._create_error(f"brackets are nested more than {_MAX_DEPTH} deep", line)
        parent, item_limit = self.stack[-1], None
        if is_mapping:
            item_limit = 2 * _MAX_KEYS, f"a mapping has more than {_MAX_KEYS} keys, so this is not a spec"
            self.mapping_count += 1
            if self.mapping_count > _MAX_MAPPINGS:
                raise self._create_error(f"more mappings than a spec of at most {MAX_LAYERS:,} layers can have", line)
        elif parent.is_mapping and len(parent.node.items) % 2:
            key = parent.node.items[-1]
            if (key.text if isinstance(key, ScalarNode) else key) == "layers":
                item_limit = MAX_LAYERS, f"too many layers: the limit is {MAX_LAYERS:,}"
        self.stack.append(_OpenCollection(SequenceNode(line), anchor, is_mapping, item_limit))

    def _create_mapping(self, node: SequenceNode) -> MappingNode:
        children = node.get_children()
        entries: dict[str, tuple[ScalarNode, Node]] = {}
        for key, value in zip(children[::2], children[1::2], strict=True):
            if not isinstance(key, ScalarNode):
                raise self._create_error("a key is a list or a mapping", key.line, expected="a name")
            if key.text in entries:
                hint = f"keep this one or the one on line {entries[key.text][0].line}"
                raise self._create_error(f"the key {quote_value(key.text)} is repeated", key.line, hint=hint)
            entries[key.text] = key, value
        if _MERGE_KEY in entries:
            key, value = entries.pop(_MERGE_KEY)
            # As YAML specifies, the mapping's own keys take precedence, and then those of the earlier sources.
            for source in value.get_children() if isinstance(value, SequenceNode) else [value]:
                if not isinstance(source, MappingNode) or len(entries := source.entries | entries) > _MAX_KEYS:
                    raise self._create_error("invalid value of `<<`", key.line, expected="a mapping or a list of them")
        return MappingNode(node.line, entries)

    def _create_error(self, message: str, line: int, **details: str) -> MlpError:
        return MlpError(message, location=f"{self.name}, line {line}", **details)


def _create_syntax_error(error: yaml.MarkedYAMLError, text: str, name: str) -> MlpError:
    mark = error.problem_mark or error.context_mark
    line = mark.line + 1 if mark else 1
    has_tab = "\t" in "".join(text.splitlines()[line - 1 : line])
    context = f", {error.context} from line {error.context_mark.line + 1}" if error.context_mark else ""
    return MlpError(
        f"not valid YAML: {error.problem}{context}",
        location=f"{name}, line {line}",
        hint="indent with spaces, not tabs" if has_tab else "check the indentation, brackets and colons",
    )
