"""Ways to read a table in tests."""

from unittest import mock

import numpy as np
import openpyxl

from mlpcli.tables.cell_formats import NumberFormat
from mlpcli.tables.loading import load_columns
from mlpcli.tables.options import TableOptions
from mlpcli.tables.readers.text.table import TextTable
from mlpcli.tables.sources import open_table
from mlpcli.tables.table import ReadRequest


class Result:
    def __init__(self, table, batches, request):
        self.columns = table.columns
        self.notices = " ".join(diagnostic.render() for diagnostic in table.diagnostics)
        self.numbers = np.vstack([np.empty((0, len(request.numbers))), *(batch.numbers for batch in batches)])
        self.lines = [line for batch in batches for line in batch.lines.tolist()]
        self.texts = [[cell for batch in batches for cell in batch.texts[i]] for i in range(len(request.texts))]


def read_table(
    source, texts=(), formats=None, max_rows=10_000, in_bulk=False, allow_missing=False, names=(), **options
):
    """Read `formats`, by default every column but `texts` as numbers. `in_bulk` gives even a small file to polars."""
    with (
        mock.patch.object(TextTable, "_should_read_in_bulk", lambda *_: in_bulk),
        open_table(source, TableOptions(**options), names) as table,
    ):
        if formats is None:
            formats = {index: NumberFormat() for index in range(len(table.columns)) if index not in texts}
        request = ReadRequest(list(formats.items()), texts, allow_missing=allow_missing)
        return Result(table, list(table.map_batches(lambda batch: batch, request, max_rows, 2)), request)


def load_table(source, targets=(), as_text=(), in_bulk=False, **options):
    """Return all the columns by name, with their formats inferred, and the notices."""
    with (
        mock.patch.object(TextTable, "_should_read_in_bulk", lambda *_: in_bulk),
        open_table(source, TableOptions(**options)) as table,
    ):
        columns, _ = load_columns(table, range(len(table.columns)), targets=targets, as_text=as_text)
    return {column.name: column for column in columns.values()}, " ".join(each.render() for each in table.diagnostics)


def write_workbook(path, sheets):
    """Write `sheets`, a dict of name to rows, with openpyxl."""
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append([None if cell == "" else cell for cell in row])
    workbook.save(path)
    return path
