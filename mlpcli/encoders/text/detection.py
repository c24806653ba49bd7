"""Tells free text from categories, identifiers, people's names and addresses."""

import re
from typing import TYPE_CHECKING

from mlpcli.common.names import split_words

if TYPE_CHECKING:
    import polars as pl

_SAMPLE_SIZE = 1_000
_MIN_DISTINCT_VALUES = 20
_MIN_CATEGORY_ROWS, _MAX_CATEGORIES = 5, 500
_MIN_RARE_FRACTION = 0.15
_MIN_DISTINCT_SENTENCES = 100
# Thresholds for the mean number of words in a cell.
_MIN_WORDS_WITH_TEXT_HEADER, _MIN_WORDS, _MIN_WORDS_WITH_NAME_HEADER, _MIN_SENTENCE_WORDS = 1.5, 2.5, 5, 10

_TEXT_HEADER = (
    r"\b(abstract|answer|bio|body|caption|comment|complaint|content|desc|description|detail|feedback|headline|keyword|"
    r"message|narrative|note|query|question|reason|remark|review|sentence|subject|summary|tag|text|title|tweet)s?\b|"
    r"\b(course|item|job|product) name\b"
)
_ADDRESS_HEADER = r"\b(addr|address|adresse|direcci.n|e ?mail|stra(ss|ß)e|street)|住所|地址"
_NAME_HEADER = (
    r"(name|\b(actor|artist|assignee|author|by|cast|contact|director|driver|manager|nom|nombre|owner|passenger|player|"
    r"recipient|sender))s?$|[姓氏]名"
)

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
# A run of letters between spaces, so that an id, a URL or a time has none; or two characters of a script without them.
_WORD = rf"[{_UNSPACED}]{{2}}|(^|\s)\p{{P}}*[\p{{L}}\p{{M}}'\u2019,/-]+\b"
_CONTACT = r"[^@\s]+@[^@\s]+\.\w"
_STREET_ADDRESS = (
    r"(?i)\b\d+\w?,? (\S+ ){1,4}(ave|avenue|blvd|boulevard|close|court|ct|dr|drive|highway|hwy|lane|ln|pl|place|rd|"
    r"road|square|st|street|terrace|way)\b|\b(apt|box|suite)\.? \d|\b[a-z]{2} \d{5}(-\d{4})?$|"
    r"(gasse|gatan|laan|platz|str\.|straat|stra(ss|ß)e|vej|weg) \d|\b\d+,? (avenue|boulevard|chemin|rue) |"
    r"\b(avenida|calle|piazza|rua|via) \D+\d|[路街道巷]\d+[号號]|丁目|[都道府県].+[区市町].*\d"
)
_PERSON_NAME = (
    r"^[\p{L}'\u2019.-]+,?( [\p{L}'\u2019.-]+){1,2}$|"  # two or three words, in any letter case
    r"^\p{Lu}[\p{L}'\u2019.-]*(,? [(\x22]?(\p{Lu}[\p{L}'\u2019.-]*|d[aeiu]l?|la|v[ao]n|der|bin|y)[)\x22]?){1,7}$"
)
_MIN_CONTACT_FRACTION, _MIN_NAME_FRACTION = 0.5, 0.85


def is_free_text(name: str, cells: pl.Series) -> bool:
    """Return whether the column `name` with the text `cells` [rows] holds reviews, titles, remarks or the like."""
    header = " ".join(word.rstrip("0123456789") for word in split_words(name)).strip()
    has_text_header = bool(re.search(_TEXT_HEADER, header))
    present = cells.filter(cells != "")
    if len(present) < _MIN_DISTINCT_VALUES or (not has_text_header and re.search(_ADDRESS_HEADER, header)):
        return False
    sample = present.gather_every(1 + len(present) // _SAMPLE_SIZE).str.slice(0, 1_000)
    word_count = sample.str.count_matches(_WORD).sum() / len(sample)
    if word_count >= _MIN_SENTENCE_WORDS:
        return present.n_unique() >= _MIN_DISTINCT_SENTENCES or _has_many_rare_values(present)

    if has_text_header:
        min_words = _MIN_WORDS_WITH_TEXT_HEADER
    else:
        min_words = _MIN_WORDS_WITH_NAME_HEADER if re.search(_NAME_HEADER, header) else _MIN_WORDS
    return (
        word_count >= min_words
        and _measure_matches(sample, f"{_CONTACT}|{_STREET_ADDRESS}") < _MIN_CONTACT_FRACTION
        and (has_text_header or _measure_matches(sample, _PERSON_NAME) < _MIN_NAME_FRACTION)
        and _has_many_rare_values(present)
    )


def _has_many_rare_values(cells: pl.Series) -> bool:
    """Whether one-hot encoding would pool a notable part of `cells`."""
    counts = cells.unique_counts().sort(descending=True)
    frequent = counts.filter(counts >= _MIN_CATEGORY_ROWS).head(_MAX_CATEGORIES)
    return len(counts) >= _MIN_DISTINCT_VALUES and frequent.sum() <= (1 - _MIN_RARE_FRACTION) * len(cells)


def _measure_matches(sample: pl.Series, pattern: str) -> float:
    return float(sample.str.contains(pattern).sum()) / len(sample)
