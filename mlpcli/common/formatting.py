"""Formatting of values, names and counts in messages."""

import re
from collections.abc import Iterable, Sequence

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def quote_value(text: str, max_length: int = 60) -> str:
    """Quote user text, truncated to `max_length` and with control characters escaped."""
    return repr(text if len(text) <= max_length else text[:max_length] + "...")


def format_names(names: Sequence[str], max_count: int = 16) -> str:
    """Quote and join the first `max_count` of `names`, and count the rest."""
    shown = ", ".join(quote_value(name, 40) for name in names[:max_count])
    return shown if len(names) <= max_count else f"{shown} and {len(names) - max_count:,} more"


def format_count(count: int, noun: str, plural: str = "") -> str:
    """Return, for example, `1 row` or `1,200 rows`."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def format_number(value: float) -> str:
    """Format a score or a statistic with four significant digits."""
    return f"{value:,.0f}" if 1e4 <= abs(value) < 1e15 else f"{value + 0.0:#.4g}".rstrip(".")


def suggest_closest_match(word: str, choices: Iterable[str]) -> str:
    """Return a "did you mean" hint for `word`, or an empty string if none of `choices` is close."""
    from difflib import get_close_matches

    by_lowercase = {choice.lower(): choice for choice in choices}
    matches = get_close_matches(word[:100].lower(), by_lowercase, n=1)
    return f"did you mean {quote_value(by_lowercase[matches[0]])}?" if matches else ""


def escape_control_characters(text: str) -> str:
    """Spell out the characters of `text` that a terminal would execute or that would reorder a line."""
    return _CONTROL_CHARACTERS.sub(lambda match: ascii(match[0])[1:-1], text)
