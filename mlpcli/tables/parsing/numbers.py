"""The grammar of a number: sign, currency, digit groups, decimal mark, exponent and percent sign."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from mlpcli.tables.parsing.missing import is_missing

PERCENT = "%"

_CHARACTER_VARIANTS = str.maketrans("\u2212\u2013\u00a0\u202f\u2009\u2019", "--   '") | {
    code: code - 0xFEE0
    for code in range(0xFF01, 0xFF1A)  # fullwidth digits and punctuation
}
_SYMBOL = r"(?:US|AU|CA|NZ|HK|MX|NT|[ACRS])?\$|[€£¥￥₹₩₽₺₪₫฿₴₦₱]|kr\.?|zł|Kč|Fr\.|Rs\.?"
_CODE = "USD|EUR|GBP|JPY|CNY|CHF|CAD|AUD|NZD|SEK|NOK|DKK|PLN|CZK|HUF|INR|BRL|MXN|ZAR|SGD|HKD|KRW|RUB|TRY|AED|ILS"
_CURRENCY_ALIASES = {"USD": "$", "US$": "$", "EUR": "€", "GBP": "£", "INR": "₹", "￥": "¥", "kr.": "kr", "Rs.": "Rs"}
_DOT_DECIMAL_CURRENCIES = ("$", "£", "¥", "₹")

_PLAIN = re.compile(r"[-+]?(?:(?:\d++\.?+\d*+|\.\d++)(?:e[-+]?\d++)?|inf(?:inity)?)", re.ASCII | re.IGNORECASE)
_PLAIN_WITH_DECIMAL_DOT = re.compile(r"-?\d++\.(?!\d{3}$)\d++", re.ASCII)  # a shortcut for the usual cell
_FORMATTED = re.compile(
    rf"(?P<before>[-+(]?(?: ?(?P<prefix>{_SYMBOL}|(?:{_CODE})(?= )) *+[-+(]?)?)"
    r"(?P<digits>[.,]?\d(?:[\d.,']| (?=\d))*+)(?P<exponent>[eE][-+]?\d{1,4})?"
    rf"(?P<after>\)?(?: ?(?P<suffix>%|{_SYMBOL}|(?<= )(?:{_CODE})))?[-)]?)",
    re.ASCII,
)
_ACCOUNTING_ZERO = re.compile(rf"({_SYMBOL}) *+-|- *+({_SYMBOL})")
_DIGITS = {
    ".": re.compile(r"(\d*|[1-9]\d{0,2}([, '])\d{3}(?:\2\d{3})*|[1-9]\d?(?:,\d\d)+,\d{3})(?:\.(\d*))?"),
    ",": re.compile(r"(\d*|[1-9]\d{0,2}([. '])\d{3}(?:\2\d{3})*)(?:,(\d*))?"),
}
_MEASURE = (
    r"[kKmMgtlLshxW]|(?i:bn|mn|[mck]m|in|ft|mi|[km]g|lbs?|oz|ml|ms|sec|min|hrs?|[kmgt]b|kwh?|[kmg]?hz|cc|b?hp|mph|km/?h"
    r"|m[2²]|sqft|°[cf]?)\.?"
)
_GROUP_MARKS = str.maketrans("", "", ".,' ")


class NumberReadings(NamedTuple):
    """The value of a cell under each decimal mark, or None where its digits do not allow that mark."""

    with_dot: float | None
    with_comma: float | None
    unit: str
    """A currency, `PERCENT` or nothing"""

    @property
    def is_ambiguous(self) -> bool:
        return self.with_dot is not None and self.with_comma is not None and self.with_dot != self.with_comma

    @property
    def decimal(self) -> str | None:
        """The decimal mark that this cell proves."""
        return "." if self.with_comma is None else "," if self.with_dot is None else None


def parse_plain_number(text: str) -> float | None:
    """Parse a number as programs write it."""
    return float(text) if _PLAIN.fullmatch(text) else None


def parse_readings(text: str) -> NumberReadings | None:
    """Return the possible values of `text`, or None if it is not a number under either decimal mark."""
    text = text.strip()
    if not text.isascii():
        text = text.translate(_CHARACTER_VARIANTS)
    if not (match := _FORMATTED.fullmatch(text)):
        if zero := _ACCOUNTING_ZERO.fullmatch(text):
            return NumberReadings(0.0, 0.0, _normalize_unit(zero[1] or zero[2]))
        plain = parse_plain_number(text)
        return None if plain is None else NumberReadings(plain, None if "." in text else plain, "")
    signs = "".join(mark for mark in match["before"] + match["after"] if mark in "-+()")
    if signs not in ("", "+", "-", "()") or (match["prefix"] and match["suffix"]):
        return None
    unit = _normalize_unit(match["prefix"] or match["suffix"] or "")
    if text.endswith("-") and match["digits"].isdigit() and not unit:  # a grade or a range, such as 3-
        return None
    exponent = int((match["exponent"] or "e0")[1:]) - 2 * (unit == PERCENT)
    sign = "-" if signs in ("-", "()") else ""
    with_dot, with_comma = (
        float(f"{sign}{parts[1].translate(_GROUP_MARKS)}.{parts[3] or 0}e{exponent}")
        if parts and not (parts[2] and match["exponent"])
        else None
        for parts in (_DIGITS[decimal].fullmatch(match["digits"]) for decimal in ".,")
    )
    return None if with_dot is None and with_comma is None else NumberReadings(with_dot, with_comma, unit)


def is_number(text: str) -> bool:
    return parse_plain_number(text) is not None or parse_readings(text) is not None


def is_word(text: str) -> bool:
    return not is_number(text) and not is_missing(text)


def is_unit(text: str) -> bool:
    """Whether `text` is a currency, a percent sign, a multiplier such as K, or a usual unit of measure."""
    return re.fullmatch(f"%|{_SYMBOL}|{_CODE}|{_MEASURE}", text) is not None


def find_decimal(cells: Iterable[str]) -> str | None:
    """Return the decimal mark that most of `cells` prove, or None if none of them proves one."""
    votes: Counter[str | None] = Counter()
    for cell in cells:
        if _PLAIN_WITH_DECIMAL_DOT.fullmatch(cell):
            votes["."] += 1
        elif ("." in cell or "," in cell) and (readings := parse_readings(cell)):
            votes[readings.decimal] += 1
    return "," if votes[","] > votes["."] else "." if votes["."] else None


def get_conventional_decimal(currency: str) -> str | None:
    """`$1,234` needs no other evidence, but `1,799 €` is a usual price of fuel."""
    return "." if currency in _DOT_DECIMAL_CURRENCIES else None


def _normalize_unit(unit: str) -> str:
    return _CURRENCY_ALIASES.get(unit, unit)
