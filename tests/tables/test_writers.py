import csv
import io
import json
from unittest import mock

import numpy as np
import openpyxl
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mlpcli.common.diagnostics import MlpError
from mlpcli.tables.results import ResultBatch, ResultSchema, concatenate_results
from mlpcli.tables.writers import WRITERS, base, workbook

SCHEMA = ResultSchema(["note"], "prediction", ["p_1", "p_2"], "row_sum", labels=[1, 2], classes=["1", "2"])
NOTES = ["=1+1", "007", 'a,"b"\r\né', None, "<r><t>x</t></r>", "http://example.test", "{=1}"]
NUMBERS = [[0.1, 0.00001, 1e20]] * len(NOTES)
BATCH = ResultBatch(SCHEMA, [pl.Series(NOTES)], np.arange(len(NOTES)) % 2, np.array(NUMBERS, np.float32))
PREDICTIONS = [1 + index % 2 for index in range(len(NOTES))]


def write_results(name, batches=(BATCH[:3], BATCH[3:]), is_terminal=False):
    writer, file = WRITERS[name](batches[0].schema, 4, 2), mock.Mock(wraps=(buffer := io.BytesIO()))
    file.isatty.return_value = is_terminal
    writer.write(map(writer.encode, batches), file if is_terminal else buffer)
    return buffer.getvalue()


@pytest.mark.parametrize(("name", "separator"), [("csv", ","), ("tsv", "\t")])
def test_delimited(name, separator):
    header, *rows = csv.reader(io.StringIO(write_results(name).decode(), newline=""), delimiter=separator)
    assert header == SCHEMA.names
    assert rows == [[a or "", str(b), "0.1", "0.00001", "1e+20"] for a, b in zip(NOTES, PREDICTIONS, strict=True)]


def test_json():
    assert json.loads(write_results("json")) == {
        "input_shape": [7, 4],
        "output_shape": [7, 2],
        "columns": ["p_1", "p_2"],
        "outputs": [[0.1, 0.00001]] * 7,
        "row_sums": [1e20] * 7,
        "predictions": list(map(str, PREDICTIONS)),
        "kept": {"note": [note or "" for note in NOTES]},
    }


def test_json_lines():
    rows = [list(json.loads(line).values()) for line in write_results("jsonl").splitlines()]
    assert rows == [[note, label, *NUMBERS[0]] for note, label in zip(NOTES, PREDICTIONS, strict=True)]


def test_parquet():
    frame = pl.read_parquet(write_results("parquet"))
    assert frame["note"].to_list() == NOTES and (frame[:, 2:].to_numpy() == BATCH.numbers).all()


def test_workbook_keeps_text_as_text():
    header, *rows = openpyxl.load_workbook(io.BytesIO(write_results("xlsx"))).active.iter_rows()
    assert [cell.value for cell in header] == SCHEMA.names
    assert [row[0].value and row[0].value.replace("_x000D_", "\r") for row in rows] == NOTES
    assert all(row[0].data_type != "f" and row[0].hyperlink is None for row in rows)
    assert [[cell.value for cell in row[2:]] for row in rows] == NUMBERS


def test_workbook_rejects_rows_beyond_its_limit(monkeypatch):
    monkeypatch.setattr(workbook, "_MAX_ROWS", 5)
    with pytest.raises(MlpError, match="at most 5 rows"):
        write_results("xlsx")


@pytest.mark.parametrize("name", ["csv", "tsv", "json", "jsonl"])
def test_control_characters_are_escaped_only_on_a_terminal(name):
    note = "\x1b[2J\x9b\\x"
    batches = [ResultBatch(ResultSchema([note], outputs=["y"]), [pl.Series([note])], None, np.ones((1, 1)))]
    on_terminal, in_file = (
        write_results(name, batches, is_terminal=True).decode(),
        write_results(name, batches).decode(),
    )
    assert "\x1b" not in on_terminal and "\x9b" not in on_terminal
    if name.startswith("json"):
        assert json.loads(on_terminal) == json.loads(in_file)
    else:
        assert in_file.count(note) == 2


@given(
    st.sampled_from(["csv", "json", "jsonl"]),
    st.sampled_from([np.float32, np.float64]),
    st.lists(st.floats(allow_nan=False, allow_infinity=False, width=32) | st.floats(-1e17, 1e17), min_size=1),
    st.sampled_from([1, 3]),
    st.none() | st.text(',"\r\n\t a\\é\x1b', min_size=1),
)
def test_python_and_polars_write_the_same_bytes(name, dtype, values, width, note):
    numbers = np.array([[*values, *10.0 ** np.arange(-8, 18)]] * width, dtype).T
    kept = [] if note is None else [pl.Series([note] * len(numbers))]
    batch = ResultBatch(ResultSchema(["note"] * len(kept), outputs=list(map(str, range(width)))), kept, None, numbers)
    with mock.patch.object(base, "_MIN_CELLS_IF_IMPORTED", 0):
        with_polars = write_results(name, [batch])
    with mock.patch.object(base, "_MIN_CELLS_IF_IMPORTED", 10**9):
        assert write_results(name, [batch]) == with_polars


def test_wide_results():
    numbers = np.random.default_rng(0).normal(size=(3, 600))
    batch = ResultBatch(ResultSchema(outputs=[f"^{index}$" for index in range(600)]), [], None, numbers)
    assert (np.loadtxt(io.BytesIO(write_results("csv", [batch])), delimiter=",", skiprows=1) == numbers).all()
    assert (pl.read_parquet(write_results("parquet", [batch, batch])).to_numpy()[3:] == numbers).all()


def test_concatenate_results():
    assert concatenate_results(SCHEMA, [BATCH[:2], BATCH[2:]], "float32").to_frame().equals(BATCH.to_frame())
    assert concatenate_results(SCHEMA, [], "float32").to_frame().schema == BATCH.to_frame().schema
