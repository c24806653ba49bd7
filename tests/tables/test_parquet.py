from datetime import date, datetime, time, timedelta
from decimal import Decimal
from uuid import UUID

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from mlpcli.common.diagnostics import MlpError
from mlpcli.tables.cell_formats import DateFormat, NumberFormat, TextFormat
from mlpcli.tables.columns import find_index_columns
from mlpcli.tables.options import TableOptions
from mlpcli.tables.readers import parquet
from mlpcli.tables.sources import open_table
from tests.tables.helpers import load_table, read_table

MOMENT = datetime(1970, 1, 2, 0, 0, 1, 500_000)
IDENTIFIER = "12345678-1234-5678-9234-567812345678"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "t.parquet"


@pytest.mark.parametrize(
    ("value", "expected_format", "expected", "text"),
    [
        (0.00001, NumberFormat(), 0.00001, "0.00001"),
        (Decimal("1.50"), NumberFormat(), 1.5, "1.50"),
        (True, TextFormat(), "true", "true"),
        ("007", TextFormat(), "007", "007"),
        (date(1970, 1, 2), DateFormat(), 86_400, "1970-01-02"),
        (MOMENT, DateFormat(), 86_401.5, "1970-01-02 00:00:01.500"),
        (pd.Timestamp(MOMENT, tz="Asia/Kolkata"), DateFormat(), 66_601.5, "1970-01-01 18:30:01.500+00:00"),
        (time(0, 1, 0, 250_000), DateFormat(), 60.25, "00:01:00.250"),
        (timedelta(minutes=1.5), NumberFormat(), 90, "90.0"),
        (UUID(IDENTIFIER).bytes, TextFormat(), IDENTIFIER, IDENTIFIER),
    ],
    ids=str,
)
def test_one_table_gives_one_result_from_every_source(tmp_path, value, expected_format, expected, text):
    records = [{"x": value, "y": 1.0}, {"x": None, "y": 2.0}]
    pandas_frame, polars_frame = pd.DataFrame(records), pl.DataFrame(records)
    pandas_frame.to_parquet(tmp_path / "pandas")
    polars_frame.write_parquet(tmp_path / "polars")
    for source in (records, pandas_frame, polars_frame, tmp_path / "pandas", tmp_path / "polars"):
        column = load_table(source)[0]["x"]
        assert column.format == expected_format
        np.testing.assert_equal(list(column.values), [expected, "" if expected_format == TextFormat() else np.nan])
        assert read_table(source, texts=[0]).texts == [[text, None]]


@pytest.mark.parametrize(
    ("values", "expected"),
    [([1, 2], ["1", "2"]), ([1e-5, 2.0], ["0.00001", "2.0"]), ([date(2024, 1, 2)] * 2, ["2024-01-02"] * 2)],
)
def test_pandas_categorical_stays_categorical(path, values, expected):
    frame = pd.DataFrame({"x": pd.Categorical([*values, None])})
    frame.to_parquet(path)
    for source in (frame, path):
        column = load_table(source)[0]["x"]
        assert column.is_declared_categorical and column.values.to_list() == [*expected, ""]


@pytest.mark.parametrize("frequency", ["Y", "Y-JUN", "Q", "Q-MAR", "M", "W", "W-WED", "D", "h"])
def test_period_is_the_time_of_its_start(path, frequency):
    periods = pd.period_range("1969-11-05", periods=5, freq=frequency)
    pd.DataFrame({"x": periods}).to_parquet(path)
    for source in (pd.DataFrame({"x": periods}), path):
        assert load_table(source)[0]["x"].values.tolist() == [period.start_time.timestamp() for period in periods]


@pytest.mark.parametrize("index", [pd.Index([100, 307], name="id"), pd.RangeIndex(100, 400, 207, name="id")])
def test_named_index_can_be_kept_but_is_no_input(path, index):
    frame = pd.DataFrame({"x": [1.5, 2.5]}, index)
    frame.to_parquet(path)
    for source in (frame, path):
        with open_table(source, TableOptions()) as table:
            assert table.columns == ["x", "id"] and find_index_columns(table) == [1]
        assert read_table(source, texts=[1], formats={}).texts == [["100", "307"]]


def test_int96_timestamps_beyond_the_nanosecond_range(path):
    table = pa.table({"t": pa.array([datetime(9999, 12, 31), datetime(1600, 1, 1)])})
    pq.write_table(table, path, use_deprecated_int96_timestamps=True, store_schema=False)
    assert read_table(path, texts=[0]).texts == [["9999-12-31 00:00:00", "1600-01-01 00:00:00"]]


@pytest.mark.parametrize(
    ("unused", "is_supported"),
    [
        (pa.array([MOMENT], pa.timestamp("ns", "+05:30")), True),
        (pa.array([Decimal("1.5")], pa.decimal256(50, 2)), False),
        (pa.array([[Decimal("1.5")]], pa.list_(pa.decimal256(50, 2))), False),
        (pa.array([{"a": 1}]), False),
        (pa.nulls(1), True),
        (pa.array([b"\xff\x00"]), True),
        (pa.array([np.float16(1.5)]), True),
    ],
    ids=lambda value: str(getattr(value, "type", "")),
)
def test_unused_column_never_matters(path, unused, is_supported):
    pq.write_table(pa.table({"a": ["1.5"], "unused": unused}), path)
    assert read_table(path, formats={0: NumberFormat()}).numbers.tolist() == [[1.5]]
    if is_supported:
        assert list(load_table(path)[0]) == ["a", "unused"]
    else:
        with pytest.raises(MlpError, match=r"(?s)column 'unused'.*drop"):
            load_table(path)


@pytest.mark.parametrize("min_rows", [1, 100], ids=["slices", "spooled"])
def test_file_larger_than_one_read(path, monkeypatch, min_rows):
    for name, value in {"_BYTES_PER_READ": 640, "_MIN_ROWS_PER_READ": min_rows, "_READS_PER_SPOOL": 3}.items():
        monkeypatch.setattr(parquet, name, value)
    matrix = np.arange(500.0).reshape(100, 5)
    pl.DataFrame(matrix).with_columns(t=pl.int_range(100).cast(str).cast(pl.Categorical)).write_parquet(path)
    result = read_table(path, texts=[5], formats=dict.fromkeys([4, 0, 2, 1], NumberFormat()), max_rows=7)
    assert (result.numbers == matrix[:, [4, 0, 2, 1]]).all() and result.texts == [list(map(str, range(100)))]


def test_directory_of_parts(tmp_path):
    for index in range(12):
        pq.write_table(pa.table({"a": [index if index % 2 else float(index)]}), tmp_path / f"part.{index}.parquet")
    pq.write_table(pa.table({"a": pa.nulls(0)}), tmp_path / "empty.parquet")
    (tmp_path / "_SUCCESS").touch()
    (tmp_path / ".part.0.parquet.crc").touch()
    assert read_table(tmp_path).numbers[:, 0].tolist() == load_table(tmp_path)[0]["a"].values.tolist() == [*range(12)]
    pq.write_table(pa.table({"b": [1]}), tmp_path / "part.12.parquet")
    with pytest.raises(MlpError, match=r"(?s)different columns.*part\.12"):
        read_table(tmp_path)


def test_partition_directories_are_columns(tmp_path):
    pq.write_to_dataset(pa.table({"a": [1.5, 2.5], "city": ["New York", None]}), tmp_path, ["city"])
    result = read_table(tmp_path, texts=[1])
    assert (result.numbers.tolist(), result.texts) == ([[1.5], [2.5]], [["New York", None]])
