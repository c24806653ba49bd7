"""The type of a column of text, from all its cells (imports polars).

A column that a person would call numbers or dates is read as such or rejected with the cause. It never becomes text.
"""

import re
from collections import Counter
from copy import replace
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from mlpcli.common.diagnostics import MlpError, Option
from mlpcli.common.formatting import quote_value
from mlpcli.nn import Array
from mlpcli.tables.cell_errors import create_cell_error
from mlpcli.tables.cell_formats import CellFormat, DateFormat, NumberFormat, TextFormat, ValueFormat
from mlpcli.tables.codes import are_codes, are_mixed_codes, has_code_name, has_identifier_name
from mlpcli.tables.evidence import resolve_format
from mlpcli.tables.parsing.dates import describe_pattern, is_date, match_date, parse_with_pattern
from mlpcli.tables.parsing.missing import MISSING_MARKERS
from mlpcli.tables.parsing.numbers import PERCENT, is_number, is_unit, parse_plain_number, parse_readings
from mlpcli.tables.parsing.shapes import parse_series
from mlpcli.tables.table import Table

_SAMPLE_SIZE = 300
_MAX_FEW_VALUES = 20
_MAX_FEW_WORDS = 10
_MIN_DATE_FRACTION = 0.9
_NUMBER_WITH_UNIT = re.compile(r"[<>~≈≤≥]?\s*(.*?[0-9])(\s*)([^\s0-9.,][^\s0-9]{0,11}[23]?)")
_TIMESTAMP_OUTLINE = re.compile(r"(?=.*\b(19|20)\d\d)(?=.*\d:\d\d).{10,45}")


@dataclass
class TextColumn:
    """Column `index` of `table` as stripped `text`, in which a missing cell is null or empty."""

    table: Table
    index: int
    text: pl.Series
    lines: Array

    def infer_values(self) -> tuple[CellFormat, Array | None]:
        """Return the column's format, and its values [rows] unless it is text."""
        if self._filled.is_empty():
            return NumberFormat(missing=self.table.options.missing), np.full(len(self.text), np.nan)
        sample = self._digit_sample
        pattern = self.table.options.date_format
        if not sample:
            return TextFormat(), None
        if pattern and 2 * sum(parse_with_pattern(cell, pattern) is not None for cell in sample) > len(sample):
            return self._read_dates()
        if has_code_name(self.table.columns[self.index], sample) or are_codes(sample):
            return TextFormat(), None
        dates = list(filter(is_date, sample))
        has_years = all(re.search(r"\b(1[5-9]|20)\d\d\b", cell) for cell in dates)  # unlike the code 12-03-45
        if len(dates) >= (0.5 if has_years else _MIN_DATE_FRACTION) * len(sample):
            return self._read_dates()
        if 2 * sum(map(is_number, sample)) >= len(sample):
            return self._read_numbers()
        self._reject_unreadable_values()
        return TextFormat(), None

    @cached_property
    def _filled(self) -> pl.Series:
        """The cells that are not missing markers."""
        return self.text.filter(~is_missing_marker(self.text, self.table.options.missing))

    @cached_property
    def _digit_sample(self) -> list[str]:
        """Evenly spaced cells among those with a digit."""
        cells = self._filled.filter(self._filled.str.contains(r"\d"))
        return cells.gather(np.linspace(0, len(cells) - 1, min(len(cells), _SAMPLE_SIZE)).astype(int)).to_list()

    def _read_numbers(self) -> tuple[CellFormat, Array | None]:
        # A cell's evidence depends only on its shape, so one cell of each shape stands for all.
        shapes = pl.first().str.replace_all(r"\B0|[1-9]", "1")
        examples = _collect_series(
            self._filled.to_frame().lazy().unique(shapes, keep="first", maintain_order=True)
        ).to_list()
        number_format = resolve_format(self.table, self.index, NumberFormat(), self._digit_sample + examples)
        assert isinstance(number_format, NumberFormat)
        if number_format.decimal == "," and self._holds_lists():
            return TextFormat(), None
        values, invalid_rows = parse_series(self.text, number_format)
        if len(invalid_rows):
            if self._is_categorical(values, self.text.gather(invalid_rows)):
                return TextFormat(), None
            raise self._create_error(int(invalid_rows[0]), number_format)
        if number_format.decimal == ",":
            self._reject_mixed_decimals(examples, number_format)
        if number_format.unit == PERCENT:
            self._reject_missing_percent_signs(values)
        return _drop_unproven_fields(number_format, examples, self.table.decimal), values

    def _holds_lists(self) -> bool:
        """Whether cells such as 1,3 and 2,4,5 are the choices of a multiple-choice question, and not decimals."""
        sample = self._digit_sample
        if self.table.options.decimal or not all(re.fullmatch(r"\d\d?(, ?\d\d?)*", cell) for cell in sample):
            return False
        choices = [[int(choice) for choice in cell.split(",")] for cell in sample]
        return any(len(each) > 2 for each in choices) or (
            self.table.decimal == "." and all(each == sorted(set(each)) for each in choices)
        )

    def _is_categorical(self, values: Array, invalid: pl.Series) -> bool:
        """Whether a column of numbers and other cells holds categories or codes, such as 1, 2 and 3+."""
        words = invalid.unique(maintain_order=True)
        examples = words.head(_SAMPLE_SIZE).to_list()
        numbers = values[~np.isnan(values)]
        if are_mixed_codes(self._digit_sample, examples, len(invalid) / len(self._filled)):
            return True
        if all(map(is_number, examples)):  # another currency or decimal mark
            return False
        has_fractions = bool((numbers != numbers.round()).any())
        if not _has_many_values(len(np.unique(numbers)), len(numbers), has_fractions):
            return True
        if not has_fractions and has_identifier_name(self.table.columns[self.index]):
            return True
        return len(words) > _MAX_FEW_WORDS and len(invalid) > len(numbers)

    def _reject_mixed_decimals(self, examples: list[str], number_format: NumberFormat) -> None:
        """Beside both 1,5 and 1.5, nothing tells what 1.234 is."""
        readings = {cell: reading for cell in examples if (reading := parse_readings(cell))}
        ambiguous = next((cell for cell, reading in readings.items() if reading.is_ambiguous), None)
        if ambiguous and not self.table.options.decimal and any(each.decimal == "." for each in readings.values()):
            with_comma = next(cell for cell, reading in readings.items() if reading.decimal == ",")
            raise self._create_error(self._find_row(with_comma), replace(number_format, decimal="."))

    def _reject_missing_percent_signs(self, values: Array) -> None:
        has_sign = self.text.str.contains(PERCENT, literal=True).fill_null(False).to_numpy()
        is_suspect = ~has_sign & (np.abs(values) > max(1.0, np.nanmax(np.abs(values[has_sign]), initial=0)))
        if is_suspect.any():
            row = int(is_suspect.argmax())
            raise MlpError(
                "the column mixes percentages and larger plain numbers",
                location=self.table.format_location(self.lines[row], self.index),
                found=quote_value(self.text[row]),
                hint="write every cell with a percent sign, or none",
            )

    def _read_dates(self) -> tuple[CellFormat, Array | None]:
        prefixes = pl.first().str.extract(r"^(\D*\d\d?[-/.] ?\d\d?[-/.] ?\d+)")
        days = _collect_series(self._filled.to_frame().lazy().select(prefixes).drop_nulls().unique(maintain_order=True))
        date_format = resolve_format(self.table, self.index, DateFormat(), days.to_list())
        assert isinstance(date_format, DateFormat)
        values, invalid_rows = parse_series(self.text, date_format)
        if len(invalid_rows):
            invalid, dates = self.text.gather(invalid_rows), values[~np.isnan(values)]
            has_words = len(dates) < _MIN_DATE_FRACTION * len(self._filled) and not is_date(invalid[0])
            if has_words and not _has_many_values(len(np.unique(dates)), len(dates)):
                return TextFormat(), None
            raise self._create_error(int(invalid_rows[0]), date_format)
        if not self.table.options.date_format:
            self._reject_year_first(days)
        if date_format.is_custom:
            return date_format, values
        patterns = Counter(describe_pattern(cell, date_format.order or "dmy") for cell in self._digit_sample)
        order = date_format.order if len(days) else None
        return replace(date_format, order=order, pattern=patterns.most_common(1)[0][0]), values

    def _reject_year_first(self, days: pl.Series) -> None:
        """21/03/14 is valid with the day first, but not if the days are few and the years run from 1 to 31."""
        parts = days.str.extract_groups(r"^(\d\d)\D(\d\d)\D([0-3]\d)$").struct.unnest()
        first, last = parts.to_series(0), parts.to_series(2)
        if len(days) and not first.has_nulls() and last.n_unique() > max(12, 2 * first.n_unique()):
            mark = days[0][2]
            raise MlpError(
                "the year could be first or last",
                location=self.table.format_location(None, self.index),
                found=quote_value(days[0]),
                hint=t"give the pattern, as in {Option('date_format', mark.join(['%y', '%m', '%d']))}",
            )

    def _reject_unreadable_values(self) -> None:
        """Reject many distinct quantities with a unit, or timestamps outside the built-in grammar."""
        sample = self._digit_sample
        if not _has_many_values(len(set(sample)), len(sample)) or len(sample) < _MAX_FEW_WORDS:
            return
        categorical = Option("categorical", self.table.columns[self.index])
        quantities = [cell for cell in sample if _is_quantity(cell)]
        units = {match[3].lower() for cell in quantities if (match := _NUMBER_WITH_UNIT.fullmatch(cell))}
        if len(quantities) + sum(map(is_number, sample)) >= 0.9 * len(sample) and len(units) <= 4:
            cell, message = quantities[0], "the numbers have a unit"
            hint = t"remove the unit from the cells, or use {categorical} if they are categories"
        elif all(match_date(cell) or _is_timestamp_outline(cell) for cell in sample) and (
            cell := next((cell for cell in sample if _is_timestamp_outline(cell) and not is_date(cell)), "")
        ):
            message = "the dates are in an unknown format"
            hint = t"give their strftime pattern with {Option('date_format')}, or use {categorical}"
        else:
            return
        location = self.table.format_location(self.lines[self._find_row(cell)], self.index)
        raise MlpError(message, location=location, found=quote_value(cell), hint=hint)

    def _find_row(self, cell: str) -> int:
        return int((self.text == cell).arg_max() or 0)

    def _create_error(self, row: int, cell_format: ValueFormat) -> MlpError:
        error = create_cell_error(self.text[row], cell_format, self.table.format_location(self.lines[row], self.index))
        if not is_number(self.text[row]) and not is_date(self.text[row]):
            categorical = Option("categorical", self.table.columns[self.index])
            hint = t"{error.diagnostic.hint}; if the column holds categories, use {categorical}"
            error.diagnostic = replace(error.diagnostic, hint=hint)
        return error


def is_missing_marker(text: pl.Series, extra_markers: tuple[str, ...] = ()) -> pl.Series:
    """Whether each cell of the stripped `text` is null, empty or a marker such as NA."""
    is_marker = pl.first().str.to_lowercase().is_in([*MISSING_MARKERS, *extra_markers]).fill_null(True)
    return _collect_series(text.to_frame().lazy().select(is_marker))


def _collect_series(query: pl.LazyFrame) -> pl.Series:
    """Streaming avoids a copy of the whole column for each step."""
    return query.collect(engine="streaming").to_series()


def _has_many_values(distinct_count: int, count: int, has_fractions: bool = False) -> bool:
    """Whether `distinct_count` values among `count` cells are measurements rather than levels."""
    return distinct_count > (_MAX_FEW_WORDS if has_fractions else _MAX_FEW_VALUES) or distinct_count > max(2, count / 2)


def _is_quantity(cell: str) -> bool:
    """Whether `cell` is like `12 kg`, `3.5GHz` or `$15K`, and unlike the code `12B`."""
    match = _NUMBER_WITH_UNIT.fullmatch(cell)
    if not match or not is_number(match[1]):
        return False
    return is_unit(match[3]) or not match[1].isalnum() or (bool(match[2]) and match[3].islower())


def _is_timestamp_outline(cell: str) -> bool:
    return bool(_TIMESTAMP_OUTLINE.fullmatch(cell)) and sum(map(str.isalpha, cell)) <= 20 and len(cell.split()) <= 7


def _drop_unproven_fields(number_format: NumberFormat, examples: list[str], table_decimal: str | None) -> NumberFormat:
    """Store only what the column itself shows, since the format later decides what one ambiguous cell means."""
    formatted = [cell for cell in examples if is_number(cell) and parse_plain_number(cell) is None]
    if number_format.decimal == ",":
        has_dots = any("." in cell for cell in examples if is_number(cell))
        has_marks = has_dots or any("," in cell for cell in formatted)
        return replace(number_format, decimal="," if has_marks else None, has_thousands=has_dots)
    is_proven = bool(formatted) or table_decimal == ","
    return replace(number_format, decimal=number_format.decimal if is_proven else None, has_thousands=False)
