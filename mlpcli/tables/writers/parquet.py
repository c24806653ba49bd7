"""Parquet, written in batches."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from typing import TYPE_CHECKING, BinaryIO

from mlpcli.tables.results import ResultBatch, concatenate_results
from mlpcli.tables.writers.base import Writer

if TYPE_CHECKING:
    import polars as pl

_POLL_SECONDS = 0.05
_CELLS_PER_GROUP = 700_000
_MIN_ROWS_PER_GROUP = 100


class ParquetWriter(Writer[ResultBatch]):
    def encode(self, batch: ResultBatch) -> ResultBatch:
        return batch

    def write(self, pieces: Iterator[ResultBatch], file: BinaryIO) -> None:
        """Polars' sink pulls its rows, so it runs on another thread, and this one keeps the signals and errors."""
        from concurrent.futures import ThreadPoolExecutor
        from queue import Full, Queue

        from polars.exceptions import PolarsError
        from polars.io.plugins import register_io_source

        row_group_size = max(_MIN_ROWS_PER_GROUP, _CELLS_PER_GROUP // len(self.schema.names))
        frames = self._join_batches(pieces, row_group_size)
        first = next(frames)
        queue: Queue[pl.DataFrame | None] = Queue(1)

        def iterate_frames(*_: object) -> Iterator[pl.DataFrame]:
            while (frame := queue.get()) is not None:
                yield frame

        def put_frame(frame: pl.DataFrame | None) -> None:
            while not sink.done():
                with suppress(Full):
                    queue.put(frame, timeout=_POLL_SECONDS)
                    return
            sink.result()

        source = register_io_source(iterate_frames, schema=first.schema)
        try:
            with ThreadPoolExecutor(1) as executor:
                sink = executor.submit(source.sink_parquet, file, compression="lz4", row_group_size=row_group_size)
                try:
                    for frame in chain([first], frames):
                        put_frame(frame)
                finally:
                    put_frame(None)
                sink.result()
        except PolarsError as error:
            raise OSError(str(error)) from None

    def _join_batches(self, batches: Iterator[ResultBatch], row_count: int) -> Iterator[pl.DataFrame]:
        """Yield at least one frame, each of about `row_count` rows, since a frame has a cost per column."""
        pending: list[ResultBatch] = []
        for batch in batches:
            if sum(map(len, pending)) + len(batch) > row_count and pending:
                yield concatenate_results(self.schema, pending, batch.numbers.dtype).to_frame()
                pending = []
            pending.append(batch)
        yield concatenate_results(self.schema, pending, pending[0].numbers.dtype if pending else "float32").to_frame()
