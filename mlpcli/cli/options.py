"""The arguments and options that several commands take. `parameters.py` turns them into the options of `api/`."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from mlpcli.api.options import parse_date_format, parse_decimal, parse_encoding, parse_init, parse_separator
from mlpcli.common.diagnostics import MlpError
from mlpcli.common.formatting import quote_value
from mlpcli.common.process import limit_polars_threads

_TABLE_PANEL, _COLUMN_PANEL, _SPLIT_PANEL = "Reading a table", "Columns", "Validation"
_DATA_HELP = "CSV or other delimited text, .xlsx, JSON, Parquet or .npy; - for standard input."


def create_integer_parser(minimum: int, maximum: int = 2**63 - 1) -> Callable[[str], int]:
    def parse_integer(text: str) -> int:
        if not (text.isascii() and text.isdecimal() and len(text) < 20 and minimum <= int(text) <= maximum):
            bounds = f"of {minimum} or more" if maximum > 2**32 else f"from {minimum} to {maximum}"
            raise MlpError(f"{quote_value(text)} is not an integer {bounds}")
        return int(text)

    return parse_integer


def parse_number(text: str) -> float:
    try:
        if math.isfinite(number := float(text)):
            return number
    except ValueError:
        pass
    raise MlpError(f"{quote_value(text)} is not a number")


def _create_path_parser(*suffixes: str) -> Callable[[str], Path]:
    def parse_path(text: str) -> Path:
        if Path(text).suffix.lower() not in suffixes:
            raise MlpError(f"the name must end in {' or '.join(suffixes)}")
        return Path(text)

    return parse_path


def _apply_thread_limit(threads: int | None) -> int | None:
    if threads:
        limit_polars_threads(threads)
    return threads


def _table_option(metavar: str, help_text: str, parser: Callable[[str], Any] | None = None) -> Any:
    return typer.Option(parser=parser, metavar=metavar, help=help_text, rich_help_panel=_TABLE_PANEL)


def _column_option(help_text: str, metavar: str = "NAMES", panel: str = _COLUMN_PANEL) -> Any:
    return typer.Option(metavar=metavar, help=help_text, rich_help_panel=panel)


Model = Annotated[
    Path, typer.Argument(metavar="MODEL", parser=Path, help="A YAML spec, a .safetensors model or an .onnx file.")
]
Data = Annotated[str, typer.Argument(metavar="DATA", help=_DATA_HELP)]
OptionalData = Annotated[str | None, typer.Argument(metavar="DATA", help=_DATA_HELP)]
Matrix = Annotated[str | None, typer.Option("--input", metavar="MATRIX", help="Rows in place of DATA: '1,2;3,4'.")]

RowOutput = Annotated[
    Path | None,
    typer.Option(
        "--output", "-o", metavar="FILE", parser=Path, help="Write .csv, .tsv, .json, .jsonl, .parquet or .xlsx."
    ),
]
RowFormat = Annotated[
    Literal["csv", "tsv", "json", "jsonl"] | None,
    typer.Option("--format", metavar="FORMAT", help="Print only the rows, as csv, tsv, json or jsonl."),
]
TextOrJson = Annotated[Literal["text", "json"], typer.Option("--format", metavar="FORMAT", help="text or json.")]
Plot = Annotated[
    Path | None, typer.Option(parser=_create_path_parser(".png", ".svg"), metavar="FILE", help="Draw a .png or .svg.")
]
Report = Annotated[
    Path | None,
    typer.Option(parser=_create_path_parser(".html", ".htm"), metavar="FILE", help="Write an .html report."),
]
Threshold = Annotated[
    float | None,
    typer.Option(parser=parse_number, metavar="P", help="Predict the positive class from this probability."),
]

Columns = Annotated[list[str] | None, _column_option("The inputs, in order: a,b,c.")]
Keep = Annotated[list[str] | None, _column_option("Copy these columns to the output, as text.")]
Drop = Annotated[list[str] | None, _column_option("Leave these columns out.")]
Strict = Annotated[
    bool, typer.Option("--strict", help="Refuse cells unlike those of training.", rich_help_panel=_COLUMN_PANEL)
]

Target = Annotated[
    list[str] | None, typer.Option(metavar="COLUMN", help="The column to predict; repeat it for several numbers.")
]
Task = Annotated[
    Literal["classification", "regression"] | None,
    typer.Option("--task", metavar="TASK", help="classification or regression; by default inferred."),
]
LogTarget = Annotated[bool, typer.Option("--log-target", help="Fit the target's logarithm.")]
Positive = Annotated[str | None, typer.Option(metavar="CLASS", help="The positive class of two; by default the rarer.")]
TimeLimit = Annotated[
    float | None, typer.Option(parser=parse_number, metavar="SECONDS", help="Finish within this time, and use it.")
]
Categorical = Annotated[list[str] | None, _column_option("Read these columns as categories.")]
Text = Annotated[list[str] | None, _column_option("Read these columns as free text.")]
Weight = Annotated[str | None, _column_option("Weight each row by this column.", "COLUMN")]
GroupColumn = Annotated[str | None, _column_option("Hold out whole groups of this column.", "COLUMN", _SPLIT_PANEL)]
TimeColumn = Annotated[str | None, _column_option("Hold out the latest rows by this column.", "COLUMN", _SPLIT_PANEL)]
Split = Annotated[Literal["random"] | None, _column_option("Hold out random rows.", "random", _SPLIT_PANEL)]
Validation = Annotated[str | None, _column_option("Stop and score by this table.", "FILE", _SPLIT_PANEL)]

Seed = Annotated[
    int | None,
    typer.Option(parser=create_integer_parser(0), metavar="N", help="For every random choice; overrides the spec."),
]
Init = Annotated[
    Any,
    typer.Option("--init", parser=parse_init, metavar="INIT", help="The initializer, such as he_normal or normal:0.1."),
]

Separator = Annotated[str | None, _table_option("MARK", "Between cells: ';', tab, space.", parse_separator)]
Skip = Annotated[int | None, _table_option("N", "Lines above the table.", create_integer_parser(0))]
Header = Annotated[
    bool | None, typer.Option("--header/--no-header", help="Whether row 1 holds names.", rich_help_panel=_TABLE_PANEL)
]
Decimal = Annotated[str | None, _table_option("MARK", "The decimal mark: '.' or ','.", parse_decimal)]
Encoding = Annotated[str | None, _table_option("NAME", "If not UTF-8: cp1252, utf-16.", parse_encoding)]
DateFormat = Annotated[str | None, _table_option("PATTERN", "For ambiguous dates: %d/%m/%Y.", parse_date_format)]
Missing = Annotated[list[str] | None, _table_option("WORD", "Marks a missing number; repeatable.")]
Sheet = Annotated[str | None, _table_option("NAME", "The sheet of a workbook.")]

Threads = Annotated[
    int | None,
    typer.Option(
        parser=create_integer_parser(1), callback=_apply_thread_limit, metavar="N", help="Use at most N cores."
    ),
]
Quiet = Annotated[bool, typer.Option("--quiet", "-q", help="No progress and no notices.")]
