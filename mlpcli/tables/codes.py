"""Recognition of codes that are written with digits: postal codes, phone numbers, versions and product codes."""

import re
from collections.abc import Sequence

from mlpcli.tables.parsing.numbers import is_number

_MAX_FEW_CODES = 5
_SUFFIX = r"( (code|no|nr|num|number))?( ?[0-9])?$"
_PHONE_NUMBER = r"(?=(\D*\d){7})(?!\d+\.\d*[1-9]\d*$)[-+() ./\dx]+"
_NAMED_CODES = {
    rf"\b(zip|zipcode|postal|postalcode|post code|postcode|plz|postleitzahl|pincode|fips){_SUFFIX}": r"\w[\w -]{2,9}",
    rf"\b(phone|telephone|tel|telefon|mobile|fax|phonenumber){_SUFFIX}": _PHONE_NUMBER,
    rf"\b(sku|ean|upc|gtin|isbn|barcode){_SUFFIX}|\b(product|item|stock|article|part) ?(code|no|number)$": r"[\w -]+",
    rf"\b(version|ver|firmware){_SUFFIX}": r"v?\d{1,4}(\.\d{1,5})+\S*",
}
"""Column names, and what their cells must look like. `mobile` could also be a count, and `zip` a rate."""
_STRUCTURED_CODE = re.compile(r"\d{5}-\d{4}|v?\d+(\.\d+){2,}\S*")


def has_code_name(name: str, cells: Sequence[str]) -> bool:
    """Whether the column `name` names a kind of code, and most of `cells` look like that kind."""
    words = _split_words(name)
    return any(
        re.search(name_pattern, words)
        and sum(bool(re.fullmatch(cell_pattern, cell)) for cell in cells) > 0.8 * len(cells)
        for name_pattern, cell_pattern in _NAMED_CODES.items()
    )


def has_identifier_name(name: str) -> bool:
    """Whether `name` makes a few codes among integers likelier than a few typos."""
    return re.search(r"\b(id|code|no|nr|ticket|ref|reference|serial)$", _split_words(name)) is not None


def are_codes(cells: Sequence[str]) -> bool:
    """Whether `cells`, which all hold a digit, are codes although they may parse as numbers."""
    if not cells:
        return False
    if all(re.fullmatch(r"\+\d[\d ]{8,}", cell) for cell in cells):
        return True
    if all(re.fullmatch(r"\d{3} \d{3} \d{3}", cell) for cell in cells) and len(set(cells)) > 20:
        return True
    seasons = [re.fullmatch(r"\d\d(\d\d)[-/](\d\d)", cell) for cell in cells]
    if len(set(cells)) > 1 and all(match and (int(match[1]) + 1) % 100 == int(match[2]) for match in seasons):
        return True  # 2011-12 is not December
    # A quantity has no leading zeros, except as a two-digit month or hour, or as a time such as 0930.
    widths = {len(cell) for cell in cells if re.fullmatch(r"0\d\d+", cell)}
    is_integer = all(cell.isalnum() for cell in cells)
    return is_integer and bool(widths) and (max(widths) >= 5 or len(set(cells)) <= 20)


def are_mixed_codes(cells: Sequence[str], others: Sequence[str], other_fraction: float) -> bool:
    """Whether a column holds codes of which only some parse as numbers, rather than numbers with a few bad cells.

    `cells` is a sample of the column, and `others` has the distinct cells that do not parse, `other_fraction` of all.
    """
    if sum(bool(_STRUCTURED_CODE.fullmatch(cell)) for cell in others) > 0.8 * len(others):
        return other_fraction >= 0.05 or "-" in others[0]
    numbers = [cell for cell in cells if is_number(cell)]
    codes = [cell for cell in others if re.search(r"\d", cell) and re.search(r"[A-Z]|[a-z]\d|\d[-/]\d", cell)]
    if not all(map(str.isdigit, numbers)):
        codes = [cell for cell in codes if cell[0].isupper() and " " not in cell]  # such as 250.83 and V57
    has_one_width = len({len(cell) for cell in (*numbers, *others)}) == 1
    return 2 * len(codes) > len(others) and len(codes) > (2 if has_one_width else _MAX_FEW_CODES)


def _split_words(name: str) -> str:
    return re.sub(r"[\W_]+", " ", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)).strip().lower()
