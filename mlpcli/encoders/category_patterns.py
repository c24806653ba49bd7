"""The matching of `CategoryLookup` as ONNX nodes.

ONNX cannot strip or case-fold a string portably, but it has regular expressions. Each bit of a category's code gets
one, which matches all spellings of the categories that have this bit set. So 500 categories take 9 expressions.
"""

import re
from collections.abc import Iterator
from functools import reduce
from typing import Any
from unicodedata import normalize

import numpy as np

from mlpcli.tables.categories import UNKNOWN, CategoryLookup

_SPACE = r"[\pZ\t-\r\x1c-\x1f\x85]"  # what str.strip removes
_NUMBER_KEY = re.compile(r"(-?(?:0|[1-9][0-9]*))(?:\.([0-9]*[1-9]))?")
_TOKEN_PATTERNS = {" ": r"[\s\xa0]+", "'": "['\u2019]", "ss": "(?:ss|\u00df)"}
_MAX_PATTERN_CHARACTERS = 24_000  # RE2's DFA runs out of memory on more; rarer categories then match only exactly
_OFFSET = 1 - UNKNOWN  # makes every code positive, so that 0 means no match


def add_lookup_nodes(graph: Any, cells: str, lookup: CategoryLookup, default_code: int) -> str:
    """Add nodes that map the strings `cells` [batch, 1] to int64 codes, with `default_code` for an unknown category."""
    exact_codes = {"": UNKNOWN} | lookup.codes
    table = {"keys_strings": list(exact_codes), "values_int64s": [code + _OFFSET for code in exact_codes.values()]}
    exact = graph.LabelEncoder(cells, domain="ai.onnx.ml", default_int64=0, **table)
    is_unmatched = graph.Equal(exact, np.int64(0))
    unmatched = graph.Where(is_unmatched, cells, np.array("", object))  # an empty string is scanned at no cost

    patterns = dict([("", exact_codes[""]), *_iterate_patterns(lookup)])
    bits = []
    for bit in range((max(patterns.values()) + _OFFSET).bit_length()):
        if alternatives := [pattern for pattern, code in patterns.items() if (code + _OFFSET) >> bit & 1]:
            is_match = graph.RegexFullMatch(unmatched, pattern=f"(?i){_SPACE}*(?:{'|'.join(alternatives)}){_SPACE}*")
            bits.append(graph.Mul(graph.cast(is_match, np.int64), np.int64(1 << bit)))
    codes = graph.Where(is_unmatched, reduce(graph.Add, bits), exact)
    return graph.Where(graph.Equal(codes, np.int64(0)), np.int64(default_code), graph.Sub(codes, np.int64(_OFFSET)))


def _iterate_patterns(lookup: CategoryLookup) -> Iterator[tuple[str, int]]:
    """Yield case-insensitive patterns with their codes, most frequent category first."""
    ambiguous = {key for key, code in lookup.codes_by_key.items() if code == UNKNOWN}
    # Categories that share a key, such as `Gold` and `gold`, match only as they are spelled.
    exact = [
        (cell, code, True)
        for cell, code in lookup.codes.items()
        if ambiguous and not ambiguous.isdisjoint(CategoryLookup([cell]).codes_by_key)
    ]
    keys = [(key, code, False) for key, code in lookup.codes_by_key.items() if key and code != UNKNOWN]
    character_count = 0
    for text, code, is_exact in sorted(exact + keys, key=lambda entry: entry[1]):
        pattern = f"(?-i:{_escape(text)})" if is_exact else _create_key_pattern(text)
        if character_count + len(pattern) <= _MAX_PATTERN_CHARACTERS:
            character_count += len(pattern)
            yield pattern, code


def _create_key_pattern(key: str) -> str:
    if number := _NUMBER_KEY.fullmatch(key):
        return f"{number[1]}[.,]{number[2]}0*" if number[2] else f"{number[1]}(?:[.,]0*)?"
    return "".join(map(_create_token_pattern, re.findall("(?s)ss|.", key)))


def _create_token_pattern(token: str) -> str:
    decomposed = normalize("NFD", token)
    default = _escape(token) if decomposed == token else f"(?:{_escape(token)}|{_escape(decomposed)})"
    return _TOKEN_PATTERNS.get(token, default)


def _escape(text: str) -> str:
    return "".join(character if character.isalnum() else rf"\x{{{ord(character):x}}}" for character in text)
