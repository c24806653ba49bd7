"""Result writers. A new format is one `Writer` class and one entry in `WRITERS`."""

from collections.abc import Callable

from mlpcli.tables.results import ResultSchema
from mlpcli.tables.writers.base import Writer
from mlpcli.tables.writers.delimited import CsvWriter, TsvWriter
from mlpcli.tables.writers.json import JsonLinesWriter, JsonWriter
from mlpcli.tables.writers.parquet import ParquetWriter
from mlpcli.tables.writers.workbook import WorkbookWriter

WRITERS: dict[str, Callable[[ResultSchema, int, int], Writer]] = {
    "csv": CsvWriter,
    "tsv": TsvWriter,
    "json": JsonWriter,
    "jsonl": JsonLinesWriter,
    "parquet": ParquetWriter,
    "xlsx": WorkbookWriter,
}
