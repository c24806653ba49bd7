"""One JSON object of columns, and JSON Lines."""

import io
from collections.abc import Iterator
from contextlib import ExitStack
from typing import IO, BinaryIO, NamedTuple

import msgspec

from mlpcli.tables.results import ResultBatch
from mlpcli.tables.values import format_float
from mlpcli.tables.writers.base import Writer, should_use_polars, write_text
from mlpcli.tables.writers.numbers import format_matrix

_MAX_BUFFERED_BYTES = 1 << 20


class _Piece(NamedTuple):
    row_count: int
    arrays: list[bytes]
    """For each array of the object, this batch's elements, without the brackets"""


class JsonWriter(Writer[_Piece]):
    """The object starts with the row count and is ordered by column, so its arrays are spooled until the last row."""

    def encode(self, batch: ResultBatch) -> _Piece:
        width, arrays = len(self.schema.outputs), []
        if width:
            arrays.append(b"[" + format_matrix(batch.numbers[:, :width], ",")[:-1].replace(b"\n", b"],[") + b"]")
        if self.schema.row_sum:
            arrays.append(format_matrix(batch.numbers[:, width:], ",")[:-1].replace(b"\n", b","))
        texts = [msgspec.json.encode(cells)[1:-1] for cells in batch.get_text_lists()]
        kept_count = len(self.schema.kept)
        return _Piece(len(batch), arrays + texts[kept_count:] + texts[:kept_count])

    def write(self, pieces: Iterator[_Piece], file: BinaryIO) -> None:
        from tempfile import SpooledTemporaryFile

        schema, row_count = self.schema, 0
        is_present = {"outputs": schema.outputs, "row_sums": schema.row_sum, "predictions": schema.prediction}
        keys = [key for key, value in is_present.items() if value]
        with ExitStack() as stack:
            spools = [stack.enter_context(SpooledTemporaryFile(_MAX_BUFFERED_BYTES)) for _ in (*keys, *schema.kept)]
            for piece in pieces:
                for spool, elements in zip(spools, piece.arrays, strict=True):
                    spool.writelines([b"," if row_count else b"", elements])
                row_count += piece.row_count
            shapes = {"input_shape": [row_count, self.input_count], "output_shape": [row_count, self.output_count]}
            write_text(msgspec.json.encode(shapes | {"columns": list(schema.outputs)})[:-1], file, is_json=True)
            for index, (key, spool) in enumerate(zip((*keys, *schema.kept), spools, strict=True)):
                file.write(b',"kept":{' if index == len(keys) else b",")
                _write_array(key, spool, file)
        write_text(b"}}\n" if schema.kept else b"}\n", file)


def _write_array(key: str, spool: IO[bytes], file: BinaryIO) -> None:
    write_text(msgspec.json.encode(key) + b":[", file, is_json=True)
    spool.seek(0)
    while content := spool.read(-1 if file.isatty() else _MAX_BUFFERED_BYTES):
        write_text(content, file, is_json=True)
    file.write(b"]")


class JsonLinesWriter(Writer[bytes]):
    """One object per row, as `model.predict` returns it: an empty kept cell is null, and a label has its type."""

    def encode(self, batch: ResultBatch) -> bytes:
        names, labels = self.schema.names, self.schema.labels or self.schema.classes
        if should_use_polars(len(batch) * len(names)):
            buffer = io.BytesIO()
            batch.to_frame(labels).write_ndjson(buffer)
            return buffer.getvalue()
        columns = [series.to_list() for series in batch.kept]
        if batch.predicted is not None:
            columns.append([labels[index] for index in batch.predicted.tolist()])
        columns += [[msgspec.Raw(format_float(value)) for value in column] for column in batch.numbers.T]
        records = [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]
        return msgspec.json.Encoder().encode_lines(records)

    def write(self, pieces: Iterator[bytes], file: BinaryIO) -> None:
        for piece in pieces:
            write_text(piece, file, is_json=True)
