"""The report of `forward`: shapes, outputs and row sums."""

import sys
from collections import deque
from collections.abc import Iterator
from itertools import chain, islice
from typing import BinaryIO, NamedTuple

from mlpcli.api.forward import ResultBatch, Writer
from mlpcli.cli.views.console import print_line
from mlpcli.cli.views.grid import COLUMN_SEPARATOR, format_output, measure_width, pad_cell, print_grid
from mlpcli.common.formatting import escape_control_characters

_EDGE_ROWS = 10
_NUMBER_WIDTH = len("-1.23456e-05")


def format_shapes(row_count: int, input_count: int, output_count: int) -> list[str]:
    return [f"input shape ({row_count}, {input_count})", f"output shape ({row_count}, {output_count})"]


def select_report_writer() -> type[Writer]:
    return TerminalReport if sys.stdout.isatty() else PlainReport


class TerminalReport(Writer[ResultBatch]):
    """The first and the last rows, or every row as it arrives from a slow pipe."""

    def encode(self, batch: ResultBatch) -> ResultBatch:
        return batch

    def write(self, pieces: Iterator[ResultBatch], file: BinaryIO) -> None:
        pieces = chain([leading := next(pieces)], pieces)
        if leading.is_stalled:
            report = PlainReport(self.schema, self.input_count, self.output_count)
            report.write(map(report.encode, pieces), file)
            return
        row_count = 0
        first: list[list[str]] = []
        last: deque[list[str]] = deque(maxlen=_EDGE_ROWS + 1)
        for batch in pieces:
            remaining = _EDGE_ROWS - len(first)
            first += _format_rows(batch[:remaining], row_count)
            start = max(remaining, len(batch) - _EDGE_ROWS - 1)
            last += _format_rows(batch[start:], row_count + start)
            row_count += len(batch)
        if omitted := row_count - len(first) - len(last):
            last[0] = [f"... {omitted + 1:,} more rows ..."]
        for line in [*format_shapes(row_count, self.input_count, self.output_count), ""]:
            print_line(line)
        print_grid(["row", *self.schema.names], [*first, *last], left=range(1, 1 + len(self.schema.text_names)))


class _FormattedBatch(NamedTuple):
    texts: list[list[str]]
    numbers: str
    """One line for each row"""
    is_stalled: bool


class PlainReport(Writer[_FormattedBatch]):
    """Every row. The shapes come first if the table is a single batch, and otherwise last."""

    def encode(self, batch: ResultBatch) -> _FormattedBatch:
        line = COLUMN_SEPARATOR.join(f"%{width}.6g" for width in self._get_number_widths()) + "\n"
        numbers = line * len(batch) % tuple((batch.numbers + 0.0).ravel().tolist())
        texts = [[escape_control_characters(cell) for cell in cells] for cells in batch.get_text_lists()]
        return _FormattedBatch(texts, numbers, batch.is_stalled)

    def write(self, pieces: Iterator[_FormattedBatch], file: BinaryIO) -> None:
        first = next(pieces)
        second = [] if first.is_stalled else [*islice(pieces, 1)]
        is_short = not first.is_stalled and not second
        if is_short:
            file.write(self._format_shapes(first.numbers.count("\n")) + b"\n")
        names = [escape_control_characters(name) for name in self.schema.names]
        widths = [max(map(measure_width, [name, *cells])) for name, cells in zip(names, first.texts, strict=False)]
        spans = enumerate(zip(names, widths + self._get_number_widths(), strict=True))
        header = COLUMN_SEPARATOR.join(pad_cell(name, width, index < len(widths)) for index, (name, width) in spans)
        file.write(header.encode() + b"\n")
        row_count = 0
        for texts, numbers, _ in chain([first], second, pieces):
            row_count += numbers.count("\n")
            if texts:
                padded = [
                    [pad_cell(cell, width, True) for cell in cells] for cells, width in zip(texts, widths, strict=True)
                ]
                numbers = "".join(
                    map(COLUMN_SEPARATOR.join, zip(*padded, numbers.splitlines(keepends=True), strict=True))
                )
            file.write(numbers.encode())
            file.flush()
        if not is_short:
            file.write(b"\n" + self._format_shapes(row_count))

    def _format_shapes(self, row_count: int) -> bytes:
        return "".join(f"{line}\n" for line in format_shapes(row_count, self.input_count, self.output_count)).encode()

    def _get_number_widths(self) -> list[int]:
        return [max(_NUMBER_WIDTH, measure_width(name)) for name in self.schema.number_names]


def _format_rows(batch: ResultBatch, preceding_count: int) -> list[list[str]]:
    texts = batch.get_text_lists()
    return [
        [str(preceding_count + index + 1), *(cells[index] for cells in texts), *map(format_output, numbers)]
        for index, numbers in enumerate(batch.numbers.tolist())
    ]
