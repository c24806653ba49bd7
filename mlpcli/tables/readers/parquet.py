"""A Parquet file, or a directory of parts, read in batches (imports polars)."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from itertools import batched
from pathlib import Path
from tempfile import TemporaryFile
from urllib.parse import unquote

import numpy as np
import polars as pl

from mlpcli.common.diagnostics import MlpError
from mlpcli.common.formatting import format_names
from mlpcli.nn import Array
from mlpcli.tables.conversion import Cells, list_text_sample
from mlpcli.tables.options import TableOptions
from mlpcli.tables.readers.pandas_metadata import convert_extension, parse_pandas_metadata
from mlpcli.tables.series import has_matrix_dtype
from mlpcli.tables.table import SAMPLE_ROWS, Chunk, RawBatch, ReadRequest, Table
from mlpcli.tables.values import UnsupportedTypeError

_MAX_DECIMAL_PRECISION = 38
_BYTES_PER_READ = 8 << 20
_MIN_ROWS_PER_READ = 1 << 16
_READS_PER_SPOOL = 32
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


class _Part:
    """One file. `partition` holds the values of the `key=value` directories above it."""

    def __init__(self, path: Path, partition: dict[str, str | None]) -> None:
        self.path, self.partition = path.resolve(), partition
        schema = pl.scan_parquet(self.path, glob=False, hive_partitioning=False).collect_schema()
        # In nanoseconds, Spark's INT96 timestamps overflow outside the years 1677 to 2262.
        self.schema = {
            name: pl.Datetime("us", dtype.time_zone) if dtype == pl.Datetime("ns") else dtype  # type: ignore[attr-defined]
            for name, dtype in schema.items()
        }
        self.names = list(dict.fromkeys([*self.schema, *partition]))

    @cached_property
    def row_count(self) -> int:
        return pl.scan_parquet(self.path, glob=False, hive_partitioning=False).select(pl.len()).collect().item()

    def read(self, names: list[str], start: int, row_count: int) -> pl.DataFrame:
        """Read `row_count` rows at most from `start`. Only `names` are decoded, so no other column's type matters."""
        stored = {name: self.schema[name] for name in names if name in self.schema}
        frame = pl.DataFrame(height=min(row_count, self.row_count - start))
        if stored:
            options = pl.ScanCastOptions(datetime_cast="nanosecond-downcast")
            scan = pl.scan_parquet(
                self.path,
                glob=False,
                hive_partitioning=False,
                schema=stored,
                extra_columns="ignore",
                cast_options=options,
            )
            frame = scan.slice(start, row_count).collect()
        values = {name: self.partition[name] for name in names if name not in stored}
        return frame.hstack(
            [pl.repeat(value, frame.height, dtype=pl.String, eager=True).alias(name) for name, value in values.items()]
        )

    def iterate_frames(self, names: list[str]) -> Iterator[pl.DataFrame]:
        """Yield all rows in bounded memory. Polars' own batches hold several whole row groups."""
        row_bytes = sum(4 if isinstance(self.schema.get(name), pl.Float32) else 8 for name in names)
        row_count = max(1, _BYTES_PER_READ // max(1, row_bytes))
        is_wide = row_count < min(_MIN_ROWS_PER_READ, self.row_count // 2)
        for start in range(0, self.row_count, row_count * (_READS_PER_SPOOL if is_wide else 1)):
            yield from self._transpose(names, start, row_count) if is_wide else [self.read(names, start, row_count)]

    def _transpose(self, names: list[str], start: int, row_count: int) -> Iterator[pl.DataFrame]:
        """Each read scans a whole row group, so read many rows of few columns, and regroup them through a file."""
        blocks: dict[int, list[tuple[int, int]]] = defaultdict(list)
        height = min(row_count * _READS_PER_SPOOL, self.row_count - start)
        with TemporaryFile() as spool:
            for group in batched(names, max(1, len(names) * row_count // height), strict=False):
                for index, block in enumerate(self.read(list(group), start, height).iter_slices(row_count)):
                    content = block.write_ipc_stream(None).getbuffer()
                    blocks[index].append((spool.tell(), spool.write(content)))
            for extents in blocks.values():
                columns = []
                for offset, size in extents:
                    spool.seek(offset)
                    columns += pl.read_ipc_stream(spool.read(size)).get_columns()
                yield pl.DataFrame(columns)


class ParquetTable(Table[pl.DataFrame]):
    def __init__(self, name: str, path: Path, options: TableOptions) -> None:
        # Otherwise polars panics on a time zone such as +05:30. Values are stored in UTC, so the zone is not needed.
        os.environ.setdefault("POLARS_IGNORE_TIMEZONE_PARSE_ERROR", "1")
        self.name = name
        with self._report_errors():
            self._parts = _list_parts(path) if path.is_dir() else [_Part(path, {})]
            if not self._parts:
                raise MlpError("this directory holds no Parquet files", location=name, hint="name a file in it")
            self._metadata = parse_pandas_metadata(pl.read_parquet_metadata(self._parts[0].path).get("pandas"))
        self._names = self._parts[0].names
        for part in self._parts:
            if differing := sorted(set(part.names) ^ set(self._names)):
                found = f"{format_names(differing)} in only one of {self._parts[0].path.name} and {part.path.name}"
                raise MlpError("the parts have different columns", location=name, found=found)
        self._range_index = self._metadata.range_index if len(self._parts) == 1 else None
        virtual = [self._range_index.name] if self._range_index and self._range_index.name not in self._names else []
        super().__init__(name, [str(each).strip() for each in self._names + virtual], options)
        stored = [index for index, each in enumerate(self._names) if each in self._metadata.index_names]
        self.row_label_indices = stored + list(range(len(self._names), len(self.columns)))

    def iterate_chunks(self, request: ReadRequest, max_rows: int) -> Iterator[Chunk[pl.DataFrame]]:
        for index in request.indices:
            with self.reject_unsupported_type(index):
                self._check_dtype(index)
        names, start = [self._names[index] for index in request.indices if index < len(self._names)], 0
        with self._report_errors():
            for part_index, part in enumerate(self._parts):
                part_start = start
                for frame in (each for whole in part.iterate_frames(names) for each in whole.iter_slices(max_rows)):
                    first_line, start = start + 1, start + frame.height
                    self.fraction_read = (part_index + (start - part_start) / part.row_count) / len(self._parts)
                    yield Chunk(frame, first_line)

    def read_chunk(self, chunk: Chunk[pl.DataFrame], request: ReadRequest) -> RawBatch:
        lines = np.arange(chunk.first_line, chunk.first_line + chunk.content.height)
        matrix = self._read_matrix(chunk.content, request)
        columns: dict[int, Cells] = {}
        for index in request.indices if matrix is None else request.texts:
            if index < len(self._names):
                with self.reject_unsupported_type(index):
                    columns[index] = convert_extension(chunk.content.get_column(self._names[index]))
            elif self._range_index:
                columns[index] = self._range_index.start + self._range_index.step * (lines - 1)
        return RawBatch(lines, columns, matrix)

    def get_text_sample(self, index: int) -> list[str]:
        if index >= len(self._names) or self._names[index] not in self._sample:
            return []
        return list_text_sample(self._sample[self._names[index]])

    def is_declared_categorical(self, index: int) -> bool:
        if index >= len(self._names):
            return False
        dtype = self._parts[0].schema.get(self._names[index], pl.String)
        return dtype in (pl.Categorical, pl.Enum) or self._names[index] in self._metadata.categorical_names

    def _read_matrix(self, frame: pl.DataFrame, request: ReadRequest) -> Array | None:
        indices = self._matrix_indices.intersection(request.number_indices)
        if not request.accepts_matrix or not 0 < len(indices) == len(request.numbers):
            return None
        names = [self._names[index] for index in request.number_indices]
        return (frame if names == frame.columns else frame[names]).to_numpy()

    @cached_property
    def _matrix_indices(self) -> set[int]:
        return {
            index
            for index, name in enumerate(self._names)
            if all(name in part.schema and has_matrix_dtype(part.schema[name]) for part in self._parts)
        }

    def _check_dtype(self, index: int) -> None:
        dtype = self._parts[0].schema.get(self._names[index]) if index < len(self._names) else None
        if dtype and (
            dtype.is_nested() or (isinstance(dtype, pl.Decimal) and dtype.precision > _MAX_DECIMAL_PRECISION)
        ):
            raise UnsupportedTypeError(str(dtype))

    @cached_property
    def _sample(self) -> dict[str, Cells]:
        """The first rows of the columns that are not numbers. A nested column is represented by one placeholder."""
        dtypes = {name: self._parts[0].schema.get(name, pl.String()) for name in self._names}
        sample: dict[str, Cells] = {name: [[]] for name, dtype in dtypes.items() if dtype.is_nested()}
        names = [name for name, dtype in dtypes.items() if not dtype.is_numeric() and name not in sample]
        with self._report_errors():
            frames = (part.read(names, 0, SAMPLE_ROWS) for part in self._parts if names)
            for series in next((frame for frame in frames if frame.height), pl.DataFrame()):
                sample[series.name] = ["1"] if isinstance(series.dtype, pl.BaseExtension) else series
        return sample

    @contextmanager
    def _report_errors(self) -> Iterator[None]:
        try:
            yield
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
            found = str(error).partition("\n")[0][:200]
            raise MlpError("the Parquet file is truncated or damaged", location=self.name, found=found) from None


def _list_parts(directory: Path) -> list[_Part]:
    """Return the parts in natural order, so that part.2 precedes part.10. Hidden files and `_SUCCESS` are skipped."""
    parts = []
    paths = [path.relative_to(directory) for path in directory.rglob("*") if path.is_file()]
    for path in sorted(paths, key=_compute_natural_key):
        if any(name.startswith((".", "_")) for name in path.parts):
            continue
        with (directory / path).open("rb") as file:
            if file.read(4) != b"PAR1" and path.suffix.lower() != ".parquet":
                continue
        pairs = (unquote(name).split("=", 1) for name in path.parts[:-1] if "=" in name)
        parts.append(_Part(directory / path, {key: None if value == _HIVE_NULL else value for key, value in pairs}))
    return parts


def _compute_natural_key(path: Path) -> list[int | str]:
    return [int(piece) if index % 2 else piece for index, piece in enumerate(re.split("([0-9]+)", str(path)))]
