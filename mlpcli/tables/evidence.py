"""The format in which to read a column: from the options, then the table's cells, then the stored format."""

from collections.abc import Collection, Sequence
from copy import replace
from typing import TYPE_CHECKING

from mlpcli.tables.cell_errors import create_decimal_error
from mlpcli.tables.cell_formats import DateFormat, NumberFormat, ValueFormat
from mlpcli.tables.parsing.dates import find_date_order, get_pattern_order
from mlpcli.tables.parsing.numbers import (
    PERCENT,
    find_decimal,
    get_conventional_decimal,
    parse_plain_number,
    parse_readings,
)

if TYPE_CHECKING:
    from mlpcli.tables.table import Table


def resolve_format(
    table: Table, index: int, stored: ValueFormat, cells: Sequence[str], trained: Collection[str | None] = ()
) -> ValueFormat:
    """Return the format of column `index`, given the `stored` one and the column's text `cells` as evidence.

    `trained` holds the decimal marks and date orders of all the stored formats. If another column shows one of those,
    that is no sign that the table is written differently than in training.
    """
    missing = tuple(dict.fromkeys(stored.missing + table.options.missing))
    if isinstance(stored, DateFormat):
        return _resolve_date_format(table, replace(stored, missing=missing), cells, trained)
    stored = stored if missing == stored.missing else replace(stored, missing=missing)
    return _resolve_number_format(table, index, stored, cells, trained) if cells or table.options.decimal else stored


def _resolve_number_format(
    table: Table, index: int, stored: NumberFormat, cells: Sequence[str], trained: Collection[str | None]
) -> NumberFormat:
    formatted = (parse_readings(cell) for cell in cells if parse_plain_number(cell) is None)
    unit = next((readings.unit for readings in formatted if readings and readings.unit), "")
    if stored.unit and (stored.unit != PERCENT or not unit):
        unit = stored.unit
    decimal = table.options.decimal or find_decimal(cells)
    if not decimal and not (stored.decimal not in (None, table.decimal) and table.decimal in trained):
        decimal = table.decimal
    if decimal:
        return replace(stored, decimal=decimal, has_thousands=True, unit=unit)
    if decimal := stored.decimal or get_conventional_decimal(unit):
        return replace(stored, decimal=decimal, unit=unit)
    # Semicolons suggest decimal commas, and a column with three decimals would not also have bare integers.
    dotted = next((cell for cell in cells if "." in cell and parse_readings(cell)), None)
    if dotted and table.suggests_decimal_comma and any(cell.isdigit() for cell in cells):
        raise create_decimal_error(dotted, table.format_location(None, index))
    return replace(stored, unit=unit)


def _resolve_date_format(
    table: Table, stored: DateFormat, cells: Sequence[str], trained: Collection[str | None]
) -> DateFormat:
    if pattern := table.options.date_format:
        order = get_pattern_order(pattern)
        return replace(stored, order=order or find_date_order(cells), pattern=pattern, is_custom=order is None)
    if not cells or stored.order == "ymd":  # 21/03/14 would pass for evidence that the day is first
        return stored
    order = find_date_order(cells)
    if order is None:
        order = stored.order if stored.order and table.date_order in trained else table.date_order or stored.order
    return stored if order == stored.order or stored.is_custom else replace(stored, order=order, pattern="")
