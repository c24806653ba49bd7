"""The option types that front ends fill in. Importing them loads no numerical library."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypedDict

from mlpcli.tables.options import (
    ColumnOptions,
    TableOptions,
    parse_date_format,
    parse_decimal,
    parse_encoding,
    parse_separator,
)

if TYPE_CHECKING:
    from mlpcli.spec.schema import InitKey

__all__ = [
    "ColumnOptions",
    "DataSource",
    "InlineMatrix",
    "TableKeywords",
    "TableOptions",
    "parse_date_format",
    "parse_decimal",
    "parse_encoding",
    "parse_init",
    "parse_separator",
]


class TableKeywords(TypedDict, total=False):
    """The fields of `TableOptions`, as keyword arguments."""

    separator: str
    skip: int
    header: bool
    decimal: str
    encoding: str
    date_format: str
    missing: str | Sequence[str]
    sheet: str


@dataclass(frozen=True)
class InlineMatrix:
    """Rows typed as text, whose columns are the model's inputs in order."""

    text: str


@dataclass(frozen=True, eq=False)
class DataSource:
    """A table, and how to pass it through a model."""

    data: object
    """A path, `-`, a frame, a list of records or an `InlineMatrix`"""
    table: TableOptions = TableOptions()
    columns: ColumnOptions = ColumnOptions()
    strict: bool = False
    threads: int | None = None
    on_progress: Callable[[int, float | None], None] | None = None
    """Called with the number of rows and the fraction of the table read so far; the fraction is 1 only at the end"""


def parse_init(text: str) -> InitKey:
    """Parse an initializer such as `he_normal` or `normal:0.1`."""
    from mlpcli.spec.reader import parse_init_option

    return parse_init_option(text)
