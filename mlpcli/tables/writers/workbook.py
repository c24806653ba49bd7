"""Excel workbooks. Text is always written as text, never as a formula, a link or a number."""

from collections.abc import Iterator
from typing import BinaryIO

from mlpcli.common.diagnostics import MlpError
from mlpcli.tables.results import ResultBatch
from mlpcli.tables.writers.base import Writer

_MAX_ROWS, _MAX_COLUMNS, _MAX_CELL_LENGTH = 1_048_575, 16_384, 32_767  # Excel's limits, less the header row
_MIN_COLUMN_WIDTH, _MAX_COLUMN_WIDTH = 12, 40

type _Piece = tuple[list[list[str]], list[list[float]]]


class WorkbookWriter(Writer[_Piece]):
    def encode(self, batch: ResultBatch) -> _Piece:
        # Through text, so that the float32 0.1 does not become 0.10000000149.
        numbers = batch.numbers if batch.numbers.dtype == float else batch.numbers.astype(str).astype(float)
        return batch.get_text_lists(), numbers.tolist()

    def write(self, pieces: Iterator[_Piece], file: BinaryIO) -> None:
        from tempfile import TemporaryDirectory

        from xlsxwriter import Workbook
        from xlsxwriter.exceptions import FileCreateError

        names = self.schema.names
        _check_limit(len(names), _MAX_COLUMNS, "columns")
        with TemporaryDirectory() as directory:
            workbook = Workbook(file, {"constant_memory": True, "tmpdir": directory, "use_zip64": True})
            sheet, bold = workbook.add_worksheet("Results"), workbook.add_format({"bold": True})

            def write_text(row: int, column: int, text: str, *style: object) -> None:
                _check_limit(len(text), _MAX_CELL_LENGTH, "characters in a cell")
                if text.startswith("<r>") and text.endswith("</r>"):  # xlsxwriter would insert it as markup
                    sheet.write_rich_string(row, column, text[0], text[1], text[2:], *style)
                elif text:
                    sheet.write_string(row, column, text, *style)

            try:
                sheet.freeze_panes(1, 0)
                for column, name in enumerate(names):
                    sheet.set_column(column, column, min(max(_MIN_COLUMN_WIDTH, len(name) + 2), _MAX_COLUMN_WIDTH))
                    write_text(0, column, name, bold)
                row_count = 0
                for texts, numbers in pieces:
                    _check_limit(row_count + len(numbers), _MAX_ROWS, "rows")
                    for index, values in enumerate(numbers):
                        row_count += 1
                        for column, cells in enumerate(texts):
                            write_text(row_count, column, cells[index])
                        for column, value in enumerate(values, len(texts)):
                            sheet.write_number(row_count, column, value)
                workbook.close()
            except FileCreateError as error:
                raise OSError(str(error)) from None
            finally:
                sheet.row_data_fh.close()


def _check_limit(count: int, limit: int, noun: str) -> None:
    if count > limit:
        raise MlpError(f"a workbook holds at most {limit:,} {noun}", hint="write the results as CSV or Parquet")
