"""Text to the code of its category. An exact match comes first, and then the same value in another spelling."""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING
from unicodedata import normalize

import numpy as np

from mlpcli.common.names import normalize_name
from mlpcli.nn import Array

if TYPE_CHECKING:
    import polars as pl

UNKNOWN = -1
"""The code of a cell that matches no category. It indexes the last row of a lookup table."""

_MIN_VECTORIZED_ROWS = 200
_BOOLEAN_SPELLINGS = (("true", "yes", "1", "1.0", "y", "t"), ("false", "no", "0", "0.0", "n", "f"))
_DECIMAL = re.compile(r"(-?(?:0|[1-9][0-9]*))(?:[.,]([0-9]*?)0*)?")  # 01 and 1 stay distinct


def list_equivalent_spellings(category: str) -> list[str]:
    """Return what a data frame or a spreadsheet can turn `category` into, without changing its value."""
    if category.lower() in ("true", "false", "yes", "no"):
        return [category.lower(), category.upper(), category.title()]
    if whole := re.fullmatch(r"(0|-?[1-9][0-9]*)(\.0)?", category):
        return [whole[1], f"{whole[1]}.0"]
    if day := re.fullmatch(r"([0-9]{4}-[0-9]{2}-[0-9]{2})( 00:00:00(\.0+)?)?", category):
        return [day[1], f"{day[1]} 00:00:00"]
    return [] if category.isascii() else [normalize("NFC", category), normalize("NFD", category)]


class CategoryLookup:
    """The index of a cell in `categories`. Outer whitespace is ignored, and an empty cell is the category ""."""

    def __init__(self, categories: Sequence[str]) -> None:
        exact = {category: code for code, category in enumerate(categories)}
        equivalent = {other: code for name, code in exact.items() for other in list_equivalent_spellings(name)}
        known = equivalent | exact
        self.codes_by_key: dict[str, int] = {}
        for spelling, code in (*known.items(), *_list_boolean_synonyms(exact)):
            key = _compute_key(spelling)  # a key that two categories share matches neither
            self.codes_by_key[key] = code if self.codes_by_key.get(key, code) == code else UNKNOWN
        cased = (
            change_case(spelling)
            for spelling in (*known, *self.codes_by_key)
            for change_case in (str, str.lower, str.upper, str.title, str.capitalize)
        )
        respelled = {other: self.codes_by_key.get(_compute_key(other), UNKNOWN) for other in dict.fromkeys(cased)}
        self.codes = {other: code for other, code in respelled.items() if code != UNKNOWN} | known
        """The code of each category and of its usual other spellings. `get_code` also matches rarer ones."""

    def get_code(self, cell: str | None) -> int:
        cell = (cell or "").strip()
        code = self.codes.get(cell)
        return self.codes_by_key.get(_compute_key(cell), UNKNOWN) if code is None else code

    def get_codes(self, text: pl.Series) -> Array:
        """Apply `get_code` to a String series, and return int32 codes [rows]."""
        if len(text) < _MIN_VECTORIZED_ROWS:
            return np.array([self.get_code(cell) for cell in text.to_list()], np.int32)
        spellings, spelling_codes = self._enumeration
        indices = text.fill_null("").cast(spellings, strict=False).to_physical()
        codes = spelling_codes[indices.fill_null(0).to_numpy()]
        if indices.null_count():
            is_deferred = indices.is_null()
            cells = text.filter(is_deferred)
            distinct = cells.unique()
            found = [self.get_code(cell) for cell in distinct.to_list()]
            codes[is_deferred.to_numpy()] = cells.replace_strict(distinct, found).to_numpy()
        return codes

    @cached_property
    def _enumeration(self) -> tuple[pl.Enum, Array]:
        import polars as pl

        spellings = list(dict.fromkeys(["", *self.codes]))
        return pl.Enum(spellings), np.array([self.get_code(spelling) for spelling in spellings], np.int32)


def count_categories(text: pl.Series) -> dict[str, int]:
    """Count the categories of `text`, most frequent first, each under the most frequent of its equivalent spellings."""
    counts: dict[str, int] = {}
    spellings: dict[str, str] = {}
    rows = text.fill_null("").alias("text").value_counts().sort("count", "text", descending=[True, False]).rows()
    for category, count in rows:
        usual = next((other for other in list_equivalent_spellings(category) if other in counts), category)
        usual = spellings.setdefault(_normalize_typography(usual), usual)
        counts[usual] = counts.get(usual, 0) + count
    return dict(sorted(counts.items(), key=lambda item: (-item[1], item[0])))


def _compute_key(spelling: str) -> str:
    """Ignore letter case, Unicode form, repeated spaces, the kind of apostrophe and the padding of a decimal."""
    if number := _DECIMAL.fullmatch(spelling):
        return f"{number[1]}.{number[2]}" if number[2] else number[1]
    return _normalize_typography(normalize_name(spelling))


def _normalize_typography(spelling: str) -> str:
    return " ".join(spelling.replace("\u2019", "'").split())


def _list_boolean_synonyms(codes: dict[str, int]) -> list[tuple[str, int]]:
    """In a column of yes and no, `1` and `true` mean yes. Among 0, 1 and 2, or F and M, they mean nothing."""
    filled = {name.lower(): code for name, code in codes.items() if name.lower() not in ("", "na", "nan", "null")}
    groups = [[code for name, code in filled.items() if name in spellings] for spellings in _BOOLEAN_SPELLINGS]
    has_words = {"true", "yes"} & filled.keys() and {"false", "no"} & filled.keys()
    if sum(map(len, groups)) < len(filled) and not (has_words and not any(map(str.isdigit, filled))):
        return []
    pairs = zip(_BOOLEAN_SPELLINGS, groups, strict=True)
    return [(spelling, group[0]) for spellings, group in pairs if len(group) == 1 for spelling in spellings]
