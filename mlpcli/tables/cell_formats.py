"""How a column's cells are written. Model files store these structs, so their field names are fixed.

`parse_cell` is the definition of a cell's value. Every vectorized path accepts a subset of it and defers the rest.
"""

import math

from msgspec import Struct

from mlpcli.tables.parsing.dates import DateOrder, parse_date, parse_with_pattern
from mlpcli.tables.parsing.missing import MISSING_MARKERS
from mlpcli.tables.parsing.numbers import PERCENT, parse_plain_number, parse_readings


class NumberFormat(Struct, frozen=True, omit_defaults=True, tag="number"):
    """Numbers, money or percentages. A plain number is valid in every format."""

    decimal: str | None = None
    """With None, either mark is valid where it is unambiguous, `1.234` is plain, and `1,234` is invalid"""
    has_thousands: bool = False
    """With a decimal comma, whether `1.234` is 1234 rather than a plain number"""
    unit: str = ""
    """A currency, which makes other currencies invalid, or `%`"""
    missing: tuple[str, ...] = ()
    """Additional missing markers, in lowercase"""

    @property
    def groups_with_dots(self) -> bool:
        return self.decimal == "," and self.has_thousands

    @property
    def missing_numbers(self) -> list[float]:
        """The values of the markers that are numbers, such as -999."""
        return [number for word in self.missing if (number := parse_plain_number(word)) is not None]

    def parse_cell(self, text: str) -> float | None:
        """Return the value of `text`, NaN if it is missing, or None if it is invalid or infinite."""
        text = text.strip()
        number = None if self.groups_with_dots and "." in text else parse_plain_number(text)
        if number is None:
            if (word := text.lower()) in MISSING_MARKERS or word in self.missing:
                return math.nan
            number = self._parse_formatted(text)
        if self.missing and number in self.missing_numbers:
            return math.nan
        return number if number is not None and math.isfinite(number) else None

    def describe(self) -> str:
        kind = "percentages" if self.unit == PERCENT else f"money in {self.unit}" if self.unit else "numbers"
        return f"{kind} with decimal commas" if self.decimal == "," else kind

    def _parse_formatted(self, text: str) -> float | None:
        readings = parse_readings(text)
        if readings is None or (self.unit and readings.unit not in ("", self.unit)):
            return None
        if self.decimal == ".":
            return readings.with_dot
        if not readings.is_ambiguous:
            return readings.with_dot if readings.with_comma is None else readings.with_comma
        if self.decimal == "," and ("," in text or self.has_thousands or readings.unit):
            return readings.with_comma
        return None if "," in text or readings.unit not in ("", PERCENT) else readings.with_dot


class DateFormat(Struct, frozen=True, omit_defaults=True, tag="date"):
    """Dates or times. ISO dates and dates with a month's name are valid in every format."""

    order: DateOrder | None = None
    """With None, a date is invalid if its day and month could be swapped"""
    pattern: str = ""
    """A `strftime` pattern. It only describes the column unless `is_custom`."""
    is_custom: bool = False
    """Whether `pattern` is outside the built-in grammar, and is tried first"""
    missing: tuple[str, ...] = ()
    """Additional missing markers, in lowercase"""

    def parse_cell(self, text: str) -> float | None:
        """Return `text` as seconds since 1970, NaN if it is missing, or None if it is invalid."""
        text = text.strip()
        if (word := text.lower()) in MISSING_MARKERS or word in self.missing:
            return math.nan
        seconds = parse_with_pattern(text, self.pattern) if self.is_custom else None
        return parse_date(text, self.order) if seconds is None else seconds

    def describe(self) -> str:
        return f"dates as {self.pattern}" if self.pattern else "dates"


class TextFormat(Struct, frozen=True, omit_defaults=True, tag="text"):
    """Cells as typed. Only an empty cell is missing."""

    def describe(self) -> str:
        return "text"


type ValueFormat = NumberFormat | DateFormat
type CellFormat = NumberFormat | DateFormat | TextFormat
