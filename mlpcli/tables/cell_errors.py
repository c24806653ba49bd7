"""The reason why a cell has no valid value."""

import math
import re

from mlpcli.common.diagnostics import Message, MlpError, Option
from mlpcli.common.formatting import quote_value
from mlpcli.tables.cell_formats import DateFormat, NumberFormat, ValueFormat
from mlpcli.tables.parsing.dates import describe_pattern, is_date
from mlpcli.tables.parsing.numbers import PERCENT, parse_readings


def create_cell_error(cell: str, cell_format: ValueFormat, location: str, dtype: str = "float64") -> MlpError:
    """Explain why `cell` is not a finite value of `dtype` under `cell_format`."""
    cell = cell.strip()
    value = cell_format.parse_cell(cell)
    expected = "a date" if isinstance(cell_format, DateFormat) else "a number"
    hint: Message
    if value is None and isinstance(cell_format, DateFormat):
        message, expected, hint = _explain_date(cell, cell_format)
    elif value is None and isinstance(cell_format, NumberFormat):
        message, expected, hint = _explain_number(cell, cell_format)
    elif value is not None and math.isnan(value):
        message, hint = "the value is missing", "fill it in or remove the row; only a trained model fills in values"
    else:
        message, hint = f"the number is too large for {dtype}", "set `dtype: float64`"
    found = quote_value(cell) if cell else "an empty cell"
    return MlpError(message, location=location, expected=expected, found=found, hint=hint)


def create_decimal_error(cell: str, location: str) -> MlpError:
    """Report that nothing decides between the two readings of `cell`."""
    message, _, hint = _explain_ambiguous_number(cell)
    return MlpError(message, location=location, found=quote_value(cell), hint=hint)


def _explain_ambiguous_number(cell: str) -> tuple[str, str, Message]:
    mark, other = (",", ".") if "," in cell else (".", ",")
    hint = t"use {Option('decimal', mark)} if it marks decimals, or {Option('decimal', other)} if it groups thousands"
    return f"the '{mark}' could mark decimals or thousands", "", hint


def _explain_number(cell: str, number_format: NumberFormat) -> tuple[str, str, Message]:
    readings = parse_readings(cell)
    if readings is None:
        return "not a number", "a number", _suggest_fix(cell)
    if not math.isfinite(readings.with_dot or readings.with_comma or 0):
        return "the number is not finite", "", t"correct the cell, or use {Option('missing', cell[:60])}"
    if number_format.unit and readings.unit not in ("", number_format.unit):
        kinds = "money and percentages" if PERCENT in (readings.unit, number_format.unit) else "currencies"
        return f"the column mixes {kinds}", number_format.describe(), "convert the values to one unit"
    if readings.is_ambiguous:
        return _explain_ambiguous_number(cell)
    hint = t"correct the cell, or use {Option('decimal', readings.decimal)} if the column is written that way"
    return "the column mixes decimal marks", f"'{number_format.decimal}' for decimals", hint


def _explain_date(cell: str, date_format: DateFormat) -> tuple[str, str, Message]:
    if not is_date(cell):
        expected = date_format.describe() if date_format.pattern else "a date such as 2024-03-31 or 31 Mar 2024 14:05"
        if re.fullmatch(r"[2-6]\d{4}(\.\d+)?", cell):
            return "not a date", expected, "if it is a spreadsheet's serial number, format the column as dates"
        has_digits = re.search(r"\d", cell)
        hint = (
            t"correct the cell, or give its pattern with {Option('date_format')}" if has_digits else _suggest_fix(cell)
        )
        return "not a date", expected, hint
    day_first, month_first = (
        Option("date_format", describe_pattern(cell, order).split()[0]) for order in ("dmy", "mdy")
    )
    if date_format.order is None:
        return "the day and the month could be swapped", "", t"use {day_first} or {month_first}"
    expected = {"dmy": "the day first", "mdy": "the month first", "ymd": "the year first"}[date_format.order]
    hint = t"correct the cell, or state the order with {day_first} or {month_first}"
    return "the day and the month are in another order", expected, hint


def _suggest_fix(cell: str) -> Message:
    if re.search(r"\d", cell):
        return t"correct the cell, or leave the column out with {Option('drop')}"
    return (
        t"use {Option('missing', cell[:60])} if it marks a missing value, or leave the column out with {Option('drop')}"
    )
