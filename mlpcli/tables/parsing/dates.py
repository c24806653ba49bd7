"""The grammar of a date or time. Its value is seconds since 1970 in UTC, and a time alone counts from midnight."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from functools import cache
from typing import Any, Literal, NamedTuple

import numpy as np

type DateOrder = Literal["dmy", "mdy", "ymd"]
"""The order of the fields in a date such as 01/02/03"""

_MONTH_NAMES = (  # English, German, French, Spanish, Italian, Portuguese and Dutch
    "january jan januar janvier janv enero ene gennaio gen janeiro januari",
    "february feb februar février févr febrero febbraio fevereiro fev februari",
    "march mar märz mär mrz mars marzo março maart mrt",
    "april apr avril avr abril abr aprile",
    "may mai mayo maggio mag maio mei",
    "june jun juni juin junio giugno giu junho",
    "july jul juli juillet juil julio luglio lug julho",
    "august aug août agosto ago augustus",
    "september sep sept septembre septiembre settembre set setembro",
    "october oct oktober okt octobre octubre ottobre ott outubro out",
    "november nov novembre noviembre novembro",
    "december dec dezember dez décembre déc diciembre dic dicembre dezembro",
)
_MONTHS = {name: month for month, names in enumerate(_MONTH_NAMES, 1) for name in names.split()}
_ZONE_HOURS = {"z": 0, "utc": 0, "gmt": 0, "cet": 1, "cest": 2, "est": -5, "edt": -4, "pst": -8, "pdt": -7}
_CENTURY_PIVOT = 50  # 49 is 2049, and 50 is 1950, since dates of birth are commoner than dates decades ahead

_TIME = (
    r"(?P<hour>\d{1,3})(?::(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d{1,6})\d*)?)?|(?= ?[ap]\.?m))"
    rf"(?:[ \u202f]?(?P<meridiem>[ap])\.?m\.?)?(?: ?(?P<zone>{'|'.join(_ZONE_HOURS)}))?"
    r"(?: ?(?P<offset_sign>[-+])(?P<offset_hour>\d\d)(?::?(?P<offset_minute>\d\d))?)?"
)
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6}\.?,? )?"
_MONTH = r"(?P<month_name>[a-zäçéû]{3,10})\.?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_OPTIONAL_TIME = rf"(?:(?:t|,? {{1,2}}| at |:){_TIME})?"
_FORMS = (
    rf"(?P<year>\d{{4}})(?P<mark>[-/.])(?P<month>\d\d?)(?P=mark)(?P<day>\d\d?){_OPTIONAL_TIME}",
    rf"{_WEEKDAY}(?P<first>\d\d?)(?P<mark>[-/.]|\. )(?P<middle>\d\d?)(?P=mark)(?P<last>\d{{4}}){_OPTIONAL_TIME}",
    rf"{_WEEKDAY}(?P<first>\d\d?)/(?P<middle>\d\d?)/(?P<last>\d\d){_OPTIONAL_TIME}",
    rf"(?P<first>\d\d)(?P<mark>[-.])(?P<middle>\d\d)(?P=mark)(?P<last>\d\d){_OPTIONAL_TIME}",  # 1.2.10 is a version
    r"(?P<year>\d{4})[-/](?P<month>\d\d)",
    r"(?P<month>\d\d?)/(?P<year>\d{4})",
    rf"{_WEEKDAY}{_DAY}(?:[- /]| de | of )?{_MONTH}(?:[- /]|, | de )?{_YEAR}{_OPTIONAL_TIME}",
    rf"{_WEEKDAY}{_MONTH}[- /]{{1,2}}{_DAY}(?:[- /]|, ?){_YEAR}{_OPTIONAL_TIME}",
    rf"{_WEEKDAY}{_MONTH} {{1,2}}{_DAY} {_TIME} (?P<year>\d{{4}})",
    rf"(?P<year>\d{{4}})[- /]{_MONTH}(?:[- /]{_DAY}{_OPTIONAL_TIME})?",
    rf"{_MONTH}(?:[- /]|, |-(?=\d\d$))(?P<year>\d{{4}}|(?<=-)\d\d)",
    _TIME,
    r"(?P<year>\d{4})[- ]?(?:q(?P<quarter>\d)|w(?P<week>\d\d))",
    r"q(?P<quarter>\d)[- /](?P<year>\d{4})",
)
_NUMERIC_OUTLINE = re.compile(r"\d[-/:]\d|\d\. ?\d+\. ?\d|\d ?[apAP]\.?[mM]|\d{4}[- ]?[QqWw]\d|[Qq]\d.\d{4}")
_WORD = re.compile("[a-zäçéû]+")
_ORDERED_FIELDS = {"dmy": ("day", "month", "year"), "mdy": ("month", "day", "year"), "ymd": ("year", "month", "day")}
_DIRECTIVES = {"day": "%d", "month": "%m", "hour": "%H", "minute": "%M", "second": "%S", "fraction": "%f"}
_DIGIT_FIELDS = {*_DIRECTIVES, "year", "quarter", "week", "offset_hour", "offset_minute"}


class DateFields(NamedTuple):
    """Where the fields of a date are. It holds for every cell that differs from the matched one only in its digits."""

    spans: dict[str, tuple[int, int]]
    words: dict[str, str]
    """The month's name, the zone and the like, in lowercase"""

    @property
    def needs_order(self) -> bool:
        return "first" in self.spans

    def apply_order(self, order: DateOrder) -> DateFields:
        names = dict(zip(("first", "middle", "last"), _ORDERED_FIELDS[order], strict=True))
        return DateFields({names.get(name, name): span for name, span in self.spans.items()}, self.words)

    def compute_seconds(self, read_integer: Callable[[int, int], Any]) -> tuple[Any, Any]:
        """Return the seconds and their validity. `read_integer(start, end)` may return an int or an array of them."""
        values = {name: read_integer(*span) for name, span in self.spans.items() if name in _DIGIT_FIELDS}
        widths = {name: end - start for name, (start, end) in self.spans.items()}
        year, day = values.get("year", 1970), values.get("day", 1)
        month = values.get("month", _MONTHS[self.words.get("month_name", "jan")])
        month = 3 * values["quarter"] - 2 if "quarter" in values else month
        hour, minute, second = (values.get(name, 0) for name in ("hour", "minute", "second"))
        offset_hour, offset_minute = values.get("offset_hour", 0), values.get("offset_minute", 0)
        if widths.get("year", 4) <= 2:
            year = year + 1900 + 100 * (year < _CENTURY_PIVOT)
        days = _count_epoch_days(year, month) + (day - 1)
        is_valid = (year >= 1) & (month >= 1) & (month <= 12) & (day >= 1) & (days < _count_epoch_days(year, month + 1))
        if "week" in values:  # ISO week 1 holds January 4, and 1970 began on a Thursday
            days = (days + 6) // 7 * 7 - 3 + 7 * (values["week"] - 1)
            is_valid = is_valid & (values["week"] >= 1) & (values["week"] <= 53)
        if "hour" not in values:
            return days * 86_400.0, is_valid
        if meridiem := self.words.get("meridiem"):
            is_valid = is_valid & (hour <= 12)
            hour = hour % 12 + 12 * (meridiem == "p")
        if "year" in values:  # a time alone may be a duration
            is_valid = is_valid & (hour < 24)
        is_valid = is_valid & (minute < 60) & (second <= 60) & (offset_hour < 24) & (offset_minute < 60)
        offset = (offset_hour * 60 + offset_minute) * (-1 if self.words.get("offset_sign") == "-" else 1)
        offset = offset + 60 * _ZONE_HOURS[self.words.get("zone", "z")]
        seconds = np.int64(86_400) * days + (hour * 3_600 + (minute - offset) * 60 + second)
        microseconds = seconds * 1_000_000 + values.get("fraction", 0) * 10 ** (6 - widths.get("fraction", 0))
        return microseconds / 1e6, is_valid


def match_date(text: str) -> DateFields | None:
    """Locate the fields of `text`, without checking their ranges."""
    if not _NUMERIC_OUTLINE.search(text) and _MONTHS.keys().isdisjoint(_WORD.findall(text.lower())):
        return None  # which spares most tables the compilation of the forms
    for index in range(len(_FORMS)):
        if match := _compile_form(index).fullmatch(text):
            groups = {name: part.lower() for name, part in match.groupdict().items() if part and name != "mark"}
            if groups.get("month_name", "jan") in _MONTHS:
                words = {name: part for name, part in groups.items() if not part.isdigit()}
                return DateFields({name: match.span(name) for name in groups}, words)
    return None


def parse_date(text: str, order: DateOrder | None) -> float | None:
    """Parse `text`. With no `order`, a date is invalid if swapping its day and month gives another date."""
    if (fields := match_date(text)) is None:
        return None
    if fields.needs_order and order is None:
        readings = {parse_date(text, "dmy"), parse_date(text, "mdy")} - {None}
        return readings.pop() if len(readings) == 1 else None
    seconds, is_valid = fields.apply_order(order or "ymd").compute_seconds(lambda start, end: int(text[start:end]))
    return float(seconds) if is_valid else None


def parse_with_pattern(text: str, pattern: str) -> float | None:
    try:
        return convert_to_seconds(datetime.strptime(text, pattern))
    except ValueError:
        return None


def convert_to_seconds(moment: datetime) -> float:
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def is_date(text: str) -> bool:
    text = text.strip()
    return parse_date(text, "dmy") is not None or parse_date(text, "mdy") is not None


def find_date_order(cells: Iterable[str]) -> DateOrder | None:
    """Return the order that most of `cells` prove by a day above 12, or None if none of them proves one."""
    votes: Counter[DateOrder] = Counter()
    for cell in cells:
        if (match := re.match(r"\D*(\d\d?)[-/. ]+(\d\d?)[-/.]", cell)) and (int(match[1]) > 12) != (int(match[2]) > 12):
            order: DateOrder = "dmy" if int(match[1]) > 12 else "mdy"
            votes[order] += parse_date(cell.strip(), order) is not None
    return max(+votes, key=votes.__getitem__, default=None)


def get_pattern_order(pattern: str) -> DateOrder | None:
    """Return the order of a `strftime` pattern whose dates the grammar covers, or None for any other pattern."""
    match = re.fullmatch(r"%([dmy])([-/.])%([dm])\2%([dyY])(?: %H:%M(?::%S)?)?", pattern)
    letters = (match[1] + match[3] + match[4]).lower() if match else ""
    orders: tuple[DateOrder, ...] = ("dmy", "mdy", "ymd")
    return next((order for order in orders if order == letters), None)


def describe_pattern(text: str, order: DateOrder) -> str:
    """Return the `strftime` pattern that resembles the date `text`."""
    if (fields := match_date(text)) is None:
        return ""
    for name, (start, end) in sorted(fields.apply_order(order).spans.items(), key=lambda item: item[1], reverse=True):
        directives = _DIRECTIVES | {
            "year": "%Y" if end - start == 4 else "%y",
            "month_name": "%b" if end - start <= 3 else "%B",
            "hour": "%I" if "meridiem" in fields.words else "%H",
            "offset_sign": "%z",
            "quarter": "%q",
            "week": "%V",
        }
        text = text[:start] + directives.get(name, text[start:end]) + text[end:]
    return re.sub(r"(?i)[ap]\.?m\.?$", "%p", re.sub(r"(?<=%z)[\d:]+|(?<=%f)\d+", "", text))


@cache
def _compile_form(index: int) -> re.Pattern[str]:
    return re.compile(_FORMS[index], re.IGNORECASE | re.ASCII)


def _count_epoch_days(year: Any, month: Any) -> Any:
    """Return the days from 1970 to the start of `month`, which may be 13. NumPy's `%` is slow, so it is not used."""
    is_early = month <= 2  # years are counted from March, so that a leap day is the last day of its year
    year, month = year - is_early, month - 3 + 12 * is_early
    return year * 365 + year // 4 - year // 100 + year // 400 + (153 * month + 2) // 5 - 719_468
