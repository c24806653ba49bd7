"""Formatting of a spec as YAML that parses back to the same spec."""

import re
from collections.abc import Mapping
from typing import Any

import msgspec
import yaml

from mlpcli.spec.schema import Spec

_MAX_FLOW_CHARACTERS = 90
_UNLIMITED_WIDTH = 1 << 30


class _Dumper(yaml.CSafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_list(self, data: Any) -> yaml.SequenceNode:
        """A row of numbers or a short list of names takes one line."""
        is_flow = all(isinstance(item, float) for item in data) or (
            all(isinstance(item, str) for item in data) and len(", ".join(data)) <= _MAX_FLOW_CHARACTERS
        )
        return self.represent_sequence("tag:yaml.org,2002:seq", data, flow_style=is_flow)

    def represent_str(self, data: str) -> yaml.ScalarNode:
        """Double quotes escape line breaks, so that every name stays on one line."""
        return self.represent_scalar("tag:yaml.org,2002:str", data, style=None if data.isprintable() else '"')


_Dumper.add_representer(str, _Dumper.represent_str)
_Dumper.add_representer(list, _Dumper.represent_list)


def format_spec(spec: Spec, comments: Mapping[str, str] | None = None) -> str:
    """Return `spec` as YAML. `comments` maps keys of the top level or of `training` to end-of-line comments."""
    document = msgspec.to_builtins(spec)
    training = document.pop("training", None)
    text = _dump(document, flow_style=None)
    if training:
        text += _dump({"training": training}, flow_style=False)

    def add_comment(line: re.Match[str]) -> str:
        return f"{line[0]:<26}  # {comments[line[1]]}" if comments and line[1] in comments else line[0]

    return re.sub(r"(?m)^(?:  )?(\w+):(?: .*)?$", add_comment, text) if comments else text


def _dump(document: dict[str, Any], flow_style: bool | None) -> str:
    # A `flow_style` of None puts each mapping that contains only scalars on one line.
    return yaml.dump(
        document,
        Dumper=_Dumper,
        default_flow_style=flow_style,
        sort_keys=False,
        allow_unicode=True,
        width=_UNLIMITED_WIDTH,
    )
