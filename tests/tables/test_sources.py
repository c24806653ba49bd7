import gzip
import io
import json
from datetime import date, datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest

from mlpcli.common.diagnostics import MlpError
from mlpcli.tables.cell_formats import DateFormat, NumberFormat
from mlpcli.tables.readers import json as json_reader
from mlpcli.tables.results import ResultBatch, ResultSchema, attach_results
from mlpcli.tables.sources import create_inline_table, create_matrix_table
from tests.tables.helpers import load_table, read_table

MATRIX = np.random.default_rng(0).normal(size=(600, 3))
FRAME = pl.DataFrame(MATRIX, ["^a.*$", "*", "c"])


def encode_npy(array):
    np.save(buffer := io.BytesIO(), array)
    return buffer.getvalue()


def encode_parquet(frame):
    frame.write_parquet(buffer := io.BytesIO())
    return buffer.getvalue()


FILES = {
    "npy": encode_npy(MATRIX),
    "fortran": encode_npy(np.asfortranarray(MATRIX)),
    "big_endian": encode_npy(MATRIX.astype(">f8")),
    "npy_gzip": gzip.compress(encode_npy(MATRIX)),
    "parquet": encode_parquet(FRAME),
    "csv_gzip": gzip.compress(FRAME.write_csv().encode()),
    "json_lines": FRAME.write_ndjson(),
    "json_array": FRAME.write_json(),
    "json_indented": "\ufeff" + json.dumps(FRAME.to_dicts(), indent=2) + "\n",
    "json_concatenated": "".join(json.dumps(record, indent=1) for record in FRAME.to_dicts()),
}
OBJECTS = {
    "array": MATRIX,
    "object_array": MATRIX.astype(object),
    "polars": FRAME,
    "pandas": pd.DataFrame(MATRIX),
    "pandas_nullable": pd.DataFrame(MATRIX, dtype="Float64"),
    "records": FRAME.to_dicts(),
}


@pytest.mark.parametrize("name", [*FILES, *OBJECTS])
def test_every_source_gives_the_matrix(write_file, monkeypatch, name):
    monkeypatch.setattr(json_reader, "_CHUNK_BYTES", 5000)
    source = write_file("data [1]", FILES[name]) if name in FILES else OBJECTS[name]
    assert (read_table(source, max_rows=37).numbers == MATRIX).all()
    assert (np.transpose([column.values for column in load_table(source)[0].values()]) == MATRIX).all()


@pytest.mark.parametrize(
    ("content", "pattern"),
    [
        (encode_npy(np.array([{}], object)), "never opened"),
        (encode_npy(np.zeros((2, 2, 2))), "not a matrix"),
        (encode_npy(MATRIX)[:-8], "truncated"),
        (encode_parquet(FRAME)[:-20], "truncated"),
        (encode_parquet(pl.DataFrame({"a": [1.0, None]})), "row 2, column 'a'.*missing"),
        (encode_parquet(pl.DataFrame({"a": [[1.0]]})), "column 'a'.*neither numbers"),
        ('{"a": 1}\n\n{"a": "x"}\n', "line 3, column 'a'.*not a number"),
        ('{"a": 1}\n{"a": [1]}\n', "column 'a'.*neither numbers"),
        ('{"a": 1}\n{"a": 2\n{"a": 3}\n', "line 2.*invalid JSON"),
        ('{"a": 1}\n{"a": Infinity}\n', "line 2.*not finite"),
        ('{"a": 1}\n{"a": 1e999}\n', "line 2"),
        ('{"a": 1}\n[2]\n', "line 2.*not a JSON object"),
        ('[{"a": 1},\n{"a": 2}\n{"a": 3}]', "line 3.*invalid JSON"),
        ('[{"a": 1},\n{"a": 2}', "not closed"),
        ('{"a": {"0": 1, "1": 2}}', "orient"),
        ("[]", "no rows"),
    ],
    ids=lambda value: value if isinstance(value, str) else "binary",
)
def test_errors_name_the_cause(write_file, content, pattern):
    with pytest.raises(MlpError, match=f"(?s){pattern}"):
        read_table(write_file("data", content))


def test_json_values_keep_their_types(write_file):
    path = write_file(
        "t.jsonl", '{"x": "1,5", "t": "}\\"[", "z": [1]}\n{"t": 7, "x": 1.234}\n{"x": NaN}\n{"t": true}\n'
    )
    result = read_table(path, texts=[1], formats={0: NumberFormat()}, allow_missing=True)
    np.testing.assert_array_equal(result.numbers[:, 0], [1.5, 1.234, np.nan, np.nan])
    assert result.texts == [['}"[', "7", None, "true"]]


@pytest.mark.parametrize(
    "x",
    [
        np.array([[pd.NA, 2]], object),
        np.ma.array([[-999.0, 2]], mask=[[True, False]]),
        np.ma.array([[-999, 2]], mask=[[True, False]]),
        [np.ma.masked, "2"],
        [None, 2],
    ],
)
def test_missing_value_in_a_matrix(x):
    np.testing.assert_array_equal(read_table(create_matrix_table(x, 2), allow_missing=True).numbers, [[np.nan, 2]])


@pytest.mark.parametrize("x", [np.array([["1970-01-02"]], "M8[ns]"), [date(1970, 1, 2)], [pd.Timestamp("1970-01-02")]])
def test_date_in_a_matrix(x):
    assert read_table(create_matrix_table(x, ["a"]), formats={0: DateFormat()}).numbers.tolist() == [[86_400]]
    with pytest.raises(MlpError, match="not a number"):
        read_table(create_matrix_table(x, ["a"]))


@pytest.mark.parametrize("x", [[1, 2, 3], [[1, 2], [3]], [[1j, 2]], np.zeros((1, 1, 2)), "ab", None, {"a": 1}])
def test_invalid_matrix_is_rejected(x):
    with pytest.raises(MlpError):
        read_table(create_matrix_table(x, 2))


def test_column_of_lists_matters_only_if_it_is_used():
    frame = pd.DataFrame({"a": [1.0, 2.0], "b": [[1], [2, 3]]})
    assert read_table(frame, formats={0: NumberFormat()}).numbers.tolist() == [[1], [2]]
    with pytest.raises(MlpError, match="column 'b'"):
        load_table(frame)


@pytest.mark.parametrize("text", ["1,.5;-1,2", "1 .5; -1 2", "[[1, 0.5], [-1, 2]]", "1,0.5,\n-1,2,\n"])
def test_inline_forms(text):
    assert read_table(create_inline_table(text, [])).numbers.tolist() == [[1, 0.5], [-1, 2]]


def test_inline_text_and_dates():
    table = create_inline_table("""70, O'Hare east, 2 Jan 1970; "$1,200.50",'a;b', """, ["a", "b", "c"])
    result = read_table(table, [1], {0: NumberFormat(), 2: DateFormat()}, allow_missing=True)
    np.testing.assert_array_equal(result.numbers, [[70, 86_400], [1200.5, np.nan]])
    assert result.texts == [["O'Hare east", "a;b"]]


@pytest.mark.parametrize("text", ["", "1,2;3", "1,5 2,5", "1,500 200,5", "[[1,2],[3", "1,x", "[[]]"])
def test_inline_errors(text):
    with pytest.raises(MlpError):
        read_table(create_inline_table(text, []))


def test_attach_results_returns_the_kind_of_its_source():
    records = [{"x": 1.0, "at": datetime(2024, 1, 2)}]
    schema = ResultSchema(["at"], "prediction", ["p"], labels=[False, True], classes=["false", "true"])
    results = ResultBatch(schema, [], np.array([1]), np.array([[0.5]]))
    expected = [{"at": datetime(2024, 1, 2), "prediction": True, "p": 0.5}]
    assert attach_results(records, [1], results) == expected
    assert attach_results(pl.DataFrame(records), [1], results).to_dicts() == expected
    assert attach_results(pd.DataFrame(records, index=[7]), [1], results).to_dict("index") == {7: expected[0]}
