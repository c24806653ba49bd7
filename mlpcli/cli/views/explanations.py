"""The report of `explain`: each row's largest contributions, with the cells that they belong to."""

from collections.abc import Iterator
from typing import BinaryIO

from mlpcli.api.explain import ExplainedBatch, RowSummary
from mlpcli.api.forward import ResultBatch, Writer
from mlpcli.cli.views.grid import COLUMN_SEPARATOR
from mlpcli.common.formatting import escape_control_characters

_MAX_TERM_COUNT = 6


class ExplanationReport(Writer[list[str]]):
    """A paragraph for each row."""

    def encode(self, batch: ResultBatch) -> list[str]:
        assert isinstance(batch, ExplainedBatch)
        columns = list(zip(self.schema.text_names, batch.get_text_lists(), strict=True))
        return [
            _format_row(
                "".join(f", {name} {cells[row]}" for name, cells in columns), batch.summarize_row(row, _MAX_TERM_COUNT)
            )
            for row in range(len(batch))
        ]

    def write(self, pieces: Iterator[list[str]], file: BinaryIO) -> None:
        row_number = 0
        for paragraphs in pieces:
            for paragraph in paragraphs:
                row_number += 1
                file.write(f"{'\n' * (row_number > 1)}row {row_number}{paragraph}\n".encode())
            file.flush()


def _format_row(heading: str, summary: RowSummary) -> str:
    entries = [
        (summary.format_value(summary.base), "base: the mean in training"),
        *((summary.format_value(term.contribution, "+"), term.label) for term in summary.terms),
        (f"= {summary.format_value(summary.output)}", summary.output_name),
    ]
    width = max(len(number) for number, _ in entries)
    lines = (f"  {number:>{width}}{COLUMN_SEPARATOR}{label}" for number, label in entries)
    return "\n".join(map(escape_control_characters, [heading, *lines]))
