"""Comparison of column names."""

import re
from unicodedata import normalize


def normalize_name(name: str) -> str:
    """Return `name` case-folded, stripped and in Unicode form NFKC."""
    return normalize("NFKC", normalize("NFKC", name).casefold()).strip()


def split_words(name: str) -> list[str]:
    """Split `name` at punctuation and at camelCase boundaries, in lower case."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
