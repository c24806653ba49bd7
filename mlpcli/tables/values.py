"""Single Python values as cells: their text, and their number under a cell format."""

import math
import sys
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from numbers import Real
from uuid import UUID

import numpy as np

from mlpcli.tables.cell_formats import DateFormat, ValueFormat
from mlpcli.tables.parsing.dates import convert_to_seconds

_NULL_SINGLETONS = (("pandas", "NA"), ("numpy.ma", "masked"))
_POSITIONAL_EXPONENTS = {np.float32: range(-6, 13), np.float64: range(-5, 16)}  # as polars writes them


class UnsupportedTypeError(TypeError):
    """A cell holds a list, a struct or the like. The argument names the type."""


def format_float(value: float | np.floating) -> str:
    """Return the shortest text that reads back as `value` in its own precision."""
    if not math.isfinite(value):
        return str(value).replace("nan", "NaN")
    scientific = np.format_float_scientific(value, trim="-", exp_digits=1)
    exponents = _POSITIONAL_EXPONENTS[np.float32 if isinstance(value, np.float32) else np.float64]
    return np.format_float_positional(value, trim="0") if int(scientific.partition("e")[2]) in exponents else scientific


def is_null(value: object) -> bool:
    """Whether `value` is None, NaN, NaT, `pandas.NA` or masked."""
    if isinstance(value, float | np.floating | date | np.datetime64 | np.timedelta64 | Decimal):
        return bool(value != value)
    if value is None or isinstance(value, str | int):
        return value is None
    return any(value is getattr(sys.modules.get(module), name, None) for module, name in _NULL_SINGLETONS)


def is_nested(value: object) -> bool:
    return isinstance(value, list | tuple | dict | set | np.ndarray) and not is_null(value)


def format_value(value: object) -> str:
    """Return `value` as the text of a cell, which is empty for a null."""
    if isinstance(value, str):
        return value
    if is_null(value):
        return ""
    if is_nested(value):
        raise UnsupportedTypeError(type(value).__name__)
    match _convert_numpy_time(value):
        case bool() | np.bool_():
            return "true" if value else "false"
        case float() | np.floating() as number:
            return format_float(number)
        case datetime() | time() as moment:
            if isinstance(moment, datetime) and moment.tzinfo:
                moment = moment.astimezone(UTC)
            precision = (
                "microseconds" if moment.microsecond % 1000 else "milliseconds" if moment.microsecond else "seconds"
            )
            return moment.isoformat(timespec=precision).replace("T", " ")
        case timedelta() as duration:
            return format_float(duration.total_seconds())
        case bytes() as content:
            return _decode_bytes(content)
        case other:
            return str(other)


def parse_value(value: object, cell_format: ValueFormat) -> float | None:
    """As `cell_format.parse_cell`, for a value of any type. A typed number or date is not converted to text."""
    if isinstance(value, str):
        return cell_format.parse_cell(value)
    if is_null(value):
        return math.nan
    value = _convert_numpy_time(value)
    if isinstance(cell_format, DateFormat):
        if isinstance(value, datetime):
            return convert_to_seconds(value)
    elif isinstance(value, Real | Decimal | np.bool_ | timedelta):
        try:
            number = value.total_seconds() if isinstance(value, timedelta) else float(value)
        except OverflowError:
            return None
        if cell_format.missing and number in cell_format.missing_numbers:
            return math.nan
        return number if math.isfinite(number) else None
    return cell_format.parse_cell(format_value(value))


def _convert_numpy_time(value: object) -> object:
    if isinstance(value, np.datetime64 | np.timedelta64):
        return value.astype(f"{value.dtype.kind}8[us]").item()
    return value


def _decode_bytes(content: bytes) -> str:
    """Parquet stores both a UUID and, from some writers, text as plain bytes."""
    text = content.decode(errors="surrogateescape")
    return text if text.isprintable() else str(UUID(bytes=content)) if len(content) == 16 else content.hex()
