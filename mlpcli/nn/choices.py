"""How a caller selects an activation, a normalization or an initializer."""

from collections.abc import Collection, Mapping

from mlpcli.common.diagnostics import MlpError
from mlpcli.common.formatting import quote_value, suggest_closest_match

type Choice = str | Mapping[str, float]
"""A name, as in `"relu"`, or a name with its parameter, as in `{"leaky_relu": 0.2}`"""


def parse_choice(choice: Choice, names: Collection[str], noun: str) -> tuple[str, float | None]:
    """Return the name in `choice`, which must be one of `names` in any letter case, and its parameter if it has one."""
    match [(choice, None)] if isinstance(choice, str) else list(choice.items()) if isinstance(choice, Mapping) else []:
        case [(str() as name, parameter)]:
            if name.lower() not in names:
                hint = suggest_closest_match(name, names)
                raise MlpError(f"unknown {noun} {quote_value(name)}", expected=", ".join(names), hint=hint)
            return name.lower(), None if parameter is None else float(parameter)
    raise MlpError(f"invalid {noun}", expected="a name, or a mapping of one name to a number", found=repr(choice)[:60])
