import zipfile
from datetime import date, datetime, time

import numpy as np
import pytest

from mlpcli.common.diagnostics import MlpError
from mlpcli.tables.cell_formats import NumberFormat
from tests.tables.helpers import load_table, read_table, write_workbook

TABLE = [["a", "b"], [1, 2], [3, 4]]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "book.xlsx"


def test_cells_are_read_by_their_stored_values(path):
    header = ["x", "mixed", "day", "at", "time", "code", "flag", "region"]
    rows = [
        [0.1234567890123, 1.234, date(1970, 1, 2), datetime(1970, 1, 1, 1), time(0, 1), "007", True, "NA"],
        ["#DIV/0!", "1.234,5", date(1970, 1, 3), "1970-01-01 02:00", time(0, 2), 12, False, "NA"],
        [],
        header,
        [1e-12, -1e-12, "-", None, None, "A3", None, "EU"],
    ]
    write_workbook(path, {"Sales": [["Sales by day"], [], *(["", *row] for row in [header, *rows])]})
    columns, notices = load_table(path)
    assert list(columns) == header and "Sales by day" in notices and "row 7" in notices
    expected = {
        "x": [0.1234567890123, np.nan, 1e-12],
        "mixed": [1.234, 1234.5, -1e-12],
        "day": [86_400, 172_800, np.nan],
        "at": [3600, 7200, np.nan],
        "time": [60, 120, np.nan],
        "code": ["007", "12", "A3"],
        "flag": ["true", "false", ""],
        "region": ["NA", "NA", "EU"],
    }
    np.testing.assert_equal({name: list(column.values) for name, column in columns.items()}, expected)


def test_kept_cells_look_as_they_do_in_excel(path):
    write_workbook(path, {"S": [["id", "day", "x"], [7, date(2024, 3, 31), 1.5]]})
    assert read_table(path, texts=[0, 1]).texts == [["7"], ["2024-03-31"]]


def test_row_of_units_is_skipped(path):
    assert read_table(write_workbook(path, {"S": [TABLE[0], ["kg", "$"], *TABLE[1:]]})).numbers.tolist() == TABLE[1:]


def test_formula_without_a_stored_value_gives_a_warning(path):
    assert "formulas" in load_table(write_workbook(path, {"S": [*TABLE, [5, "=A4*2"]]}))[1]


def test_error_gives_the_row_of_the_sheet(path):
    write_workbook(path, {"S": [[], [], *TABLE, [], [5, "six"]], "Empty": []})
    with pytest.raises(MlpError, match="sheet 'S', row 7, column 'b'"):
        read_table(path, formats={1: NumberFormat()})


def test_sheet_selection(path):
    write_workbook(path, {"Notes": [["Read me"], ["Second line"]], "Data": TABLE})
    assert read_table(path).numbers.tolist() == TABLE[1:]
    write_workbook(path, {"2023": TABLE, "Next": TABLE[:2]})
    with pytest.raises(MlpError, match=r"(?s)'2023', 'Next'.*sheet="):
        read_table(path)
    assert [len(read_table(path, sheet=sheet).numbers) for sheet in ("next", "2", 2023)] == [1, 1, 2]
    with pytest.raises(MlpError, match="no sheet is named 'x'"):
        read_table(path, sheet="x")


def test_sheet_without_a_header_or_without_rows(path):
    assert read_table(write_workbook(path, {"S": TABLE[1:]})).numbers.tolist() == TABLE[1:]
    for rows in (TABLE[:1], []):
        with pytest.raises(MlpError, match=r"no rows|no visible sheet"):
            load_table(write_workbook(path, {"S": rows}))


def test_other_archives_are_rejected(path):
    content = write_workbook(path, {"S": TABLE}).read_bytes()
    for damaged in (content[:-100], b"\xd0\xcf\x11\xe0" + bytes(600)):
        path.write_bytes(damaged)
        with pytest.raises(MlpError, match="damaged"):
            read_table(path)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("t.csv", "a\n1\n")
    with pytest.raises(MlpError, match="zip archive"):
        read_table(path)
