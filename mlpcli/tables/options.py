"""User options for reading a table and selecting its columns."""

import codecs
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime

from mlpcli.common.diagnostics import MlpError, Option
from mlpcli.common.formatting import quote_value

WHITESPACE = " "
"""The separator that stands for runs of spaces and tabs"""

_SEPARATOR_NAMES = {"comma": ",", "semicolon": ";", "tab": "\t", "\\t": "\t", "bar": "|", "space": " ", "spaces": " "}


@dataclass(frozen=True)
class TableOptions:
    """How to read a table. An option that is None is inferred from the table."""

    separator: str | None = None
    skip: int | None = None
    header: bool | None = None
    decimal: str | None = None
    encoding: str | None = None
    date_format: str | None = None
    missing: tuple[str, ...] = ()
    sheet: str | None = None

    def __post_init__(self) -> None:
        if self.skip is not None and (not isinstance(self.skip, int) or self.skip < 0):
            raise MlpError(t"invalid {Option('skip')}", expected="a line count of 0 or more", found=repr(self.skip))
        parsers: dict[str, Callable[[str], str]] = {
            "separator": parse_separator,
            "decimal": parse_decimal,
            "encoding": parse_encoding,
            "date_format": parse_date_format,
            "sheet": str,
        }
        for name, parse in parsers.items():
            if (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, parse(str(value)))
        words = [self.missing] if isinstance(self.missing, str | int | float) else self.missing or ()
        object.__setattr__(self, "missing", tuple(dict.fromkeys(str(word).strip().lower() for word in words)))


@dataclass(frozen=True)
class ColumnOptions:
    """Column names, or comma-separated lists of them."""

    columns: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    drop: tuple[str, ...] = ()


def parse_separator(text: str) -> str:
    """Return the separator that `text` is or names."""
    separator = _SEPARATOR_NAMES.get(text.lower(), text)
    if len(separator) != 1 or not separator.isascii() or separator.isalnum() or separator in '"\r\n\0':
        raise MlpError(f"{quote_value(text)} is not one punctuation mark, or comma, semicolon, tab, bar or space")
    return separator


def parse_decimal(text: str) -> str:
    """Return the decimal mark that `text` is or names."""
    decimal = {"comma": ",", "dot": ".", "point": "."}.get(text.lower(), text)
    if decimal not in (".", ","):
        raise MlpError(f"{quote_value(text)} is neither '.' nor ','")
    return decimal


def parse_encoding(text: str) -> str:
    """Return the canonical name of the text encoding `text`."""
    try:
        "".encode(text)
        return codecs.lookup(text).name
    except LookupError, ValueError:
        raise MlpError(f"{quote_value(text)} is not an encoding, such as cp1252, latin-1 or utf-16") from None


def parse_date_format(text: str) -> str:
    """Return `text` if it is a `strftime` pattern that can parse its own output."""
    try:
        if "%" in text and datetime.strptime(datetime(2021, 3, 14, tzinfo=UTC).strftime(text), text):
            return text
    except Exception:  # a repeated directive raises re.PatternError, and others ValueError
        pass
    raise MlpError(f"{quote_value(text)} is not a strftime pattern, such as %d/%m/%Y or %m/%d/%Y")
