from datetime import UTC, date, datetime, timedelta

import numpy as np
import polars as pl
import pytest

from mlpcli.common.diagnostics import MlpError
from mlpcli.tables.cell_formats import DateFormat, NumberFormat, TextFormat
from tests.tables.helpers import load_table, read_table

RNG = np.random.default_rng(0)
ROW_COUNT = 200
AMOUNTS = RNG.uniform(1, 5000, ROW_COUNT).round(2).tolist()
INTEGERS = RNG.integers(10_000, 99_999, ROW_COUNT).tolist()
DAYS = [date(2021, 1, 1) + timedelta(days) for days in RNG.integers(0, 1000, ROW_COUNT).tolist()]
SWAP_MARKS = str.maketrans(".,", ",.")


@pytest.fixture(params=["records", "bulk", "frame"])
def infer_column(request, write_file):
    """Return a function that loads `cells` as a column, through each route in turn."""

    def infer(cells, name="x", **options):
        source = pl.DataFrame({"key": [f"k{index}" for index in range(len(cells))], name: cells})
        if request.param != "frame":
            source = write_file("t.csv", source.write_csv())
        return load_table(source, in_bulk=request.param == "bulk", **options)[0][name]

    return infer


def replace_cells(cells, marker, step):
    return [marker if index % step == step - 1 else cell for index, cell in enumerate(map(str, cells))]


@pytest.mark.parametrize(
    ("format_cell", "scale", "expected"),
    [
        (str, 1, NumberFormat()),
        ("{:,.2f}".format, 1, NumberFormat(".")),
        ("${:,.2f}".format, 1, NumberFormat(".", unit="$")),
        ("-£{}".format, -1, NumberFormat(".", unit="£")),
        ("({:.2f})".format, -1, NumberFormat(".")),
        ("{:.2f}%".format, 0.01, NumberFormat(".", unit="%")),
        (lambda value: f"{value:,.2f} €".translate(SWAP_MARKS), 1, NumberFormat(",", True, "€")),
        (lambda value: f"{value:_.2f}".replace("_", "\u00a0").replace(".", ","), 1, NumberFormat(",")),
    ],
)
def test_formatted_numbers(infer_column, format_cell, scale, expected):
    column = infer_column([format_cell(value) for value in AMOUNTS])
    assert column.format == expected
    np.testing.assert_allclose(column.values, np.multiply(AMOUNTS, scale), rtol=1e-14)


@pytest.mark.parametrize("marker", ["-", "#N/A", "#DIV/0!", "NA", "None", "pending", "-999"])
@pytest.mark.parametrize("step", [2, 150])
def test_placeholders_are_missing_at_any_frequency(infer_column, marker, step):
    cells = replace_cells(AMOUNTS, marker, step)
    column = infer_column(cells, missing=("Pending", "-999"))
    np.testing.assert_array_equal(column.values, [np.nan if cell == marker else float(cell) for cell in cells])
    assert np.isnan(column.format.parse_cell(marker))


@pytest.mark.parametrize(
    "pattern",
    ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y", "%B %d, %Y", "%d-%b-%y", "%m/%d/%y %I:%M %p"],
)
def test_dates(infer_column, pattern):
    column = infer_column([day.strftime(pattern) for day in DAYS])
    assert column.format.describe() == f"dates as {pattern}"
    assert column.values.tolist() == [datetime(day.year, day.month, day.day, tzinfo=UTC).timestamp() for day in DAYS]


@pytest.mark.parametrize("pattern", ["%d/%m/%Y", "%m/%d/%Y", "%y/%m/%d", "%Y%m%d", "day %j of %Y"])
def test_date_format_option(infer_column, pattern):
    days = [day for day in DAYS if day.day <= 12]
    column = infer_column([day.strftime(pattern) for day in days], date_format=pattern)
    assert column.values.tolist() == [(day - date(1970, 1, 1)).total_seconds() for day in days]
    assert isinstance(column.format, DateFormat)
    assert column.format.parse_cell(days[0].strftime(pattern)) == column.values[0]


@pytest.mark.parametrize(
    ("cells", "pattern"),
    [
        (replace_cells(AMOUNTS, "pending", 2), "missing='pending'"),
        (replace_cells(INTEGERS, "pending", 150), "15[01], column 'x'.*missing='pending'"),
        (["pending"] * 900 + list(map(str, AMOUNTS[:30])), "missing='pending'"),
        (replace_cells(INTEGERS, "1O234", 150), "not a number"),
        (replace_cells(AMOUNTS, "inf", 150), "not finite"),
        (replace_cells(AMOUNTS, "12,5", 150), "decimal marks"),
        (replace_cells([f"${value}" for value in AMOUNTS], "€5.00", 150), "currencies"),
        (replace_cells([f"{value / 100:.1f}%" for value in AMOUNTS], "13.9", 150), "percent"),
        ([f"{value:,}" for value in INTEGERS], "decimal='.'"),
        ([f"{value} kg" for value in INTEGERS], "unit"),
        ([f"${value}K" for value in AMOUNTS], "unit"),
        ([day.strftime("%d/%m/%Y") for day in DAYS if day.day <= 12], "date_format='%d/%m/%Y'"),
        (replace_cells([day.strftime("%d/%m/%Y") for day in DAYS], "03/14/2021", 150), "another order"),
        (replace_cells(DAYS, "2021-02-30", 150), "not a date"),
        (replace_cells(DAYS, "2021-00-00", 3), "not a date"),
        (replace_cells(DAYS, "never", 2), "missing='never'"),
        ([day.strftime("%y/%m/%d") for day in DAYS], "date_format='%y/%m/%d'"),
        ([day.strftime("%H:%M on %Y day %j") for day in DAYS], "date_format"),
    ],
)
def test_unreadable_numbers_and_dates_are_rejected(infer_column, cells, pattern):
    with pytest.raises(MlpError, match=f"(?s){pattern}"):
        infer_column(cells)


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("x", ["007", "012", "A3"] * 60),
        ("x", ["007", "012", "130"] * 60),
        ("x", ["1", "1,3", "2,4,5", "2"] * 60),
        ("x", [f"{year}-{(year + 1) % 100:02}" for year in range(2000, 2014)]),
        ("OrderId", replace_cells(INTEGERS, "15A", 150)),
        ("x", ["1", "2", "3"] * 60 + ["4+"]),
        ("x", ["36 months", "60 months"] * 60),
        ("x", [*map(str, INTEGERS), "02134"]),
        ("x", replace_cells(INTEGERS, "12345-6789", 150)),
        ("ZipCode", list(map(str, INTEGERS))),
        ("x", [f"+4420794{value}" for value in INTEGERS]),
        ("x", [f"0171 {value}" for value in INTEGERS]),
        ("x", [f"(555) 12{value // 10_000}-{value % 10_000:04}" for value in INTEGERS]),
        ("x", [f"555.12{value // 10_000}.{value % 10_000:04}" for value in INTEGERS]),
        ("phone", [f"41555{value}" for value in INTEGERS]),
        ("x", [f"{value % 9 + 1}.{value % 11 + 1}.{value % 14}" for value in INTEGERS]),
        ("x", [f"{value % 9}.{value % 11}" + ".1" * (value % 4 == 0) for value in INTEGERS]),
        ("app_version", [f"{value % 3}.{value % 12}" for value in INTEGERS]),
        ("x", [f"192.168.{value % 251}.{value % 241}" for value in INTEGERS]),
        ("x", [f"{value}A" if value % 10 == 0 else str(value) for value in INTEGERS]),
        ("x", [f"PC {value}" if value % 4 == 0 else str(value) for value in INTEGERS]),
        ("x", [f"V{value % 90}" if value % 9 == 0 else str(value / 100) for value in INTEGERS]),
        ("x", [f"{value % 89 + 10}-{value % 83 + 10}-{value % 9000 + 1000}" for value in INTEGERS]),
        ("x", [f"{value % 89}E{value % 7}{'ABC'[value % 3]}" for value in INTEGERS]),
        ("x", [f"{value % 90}{'ABCDEF'[value % 6]}" for value in INTEGERS]),
        ("x", [f"{value} Main Street" for value in INTEGERS]),
    ],
)
def test_categories_and_codes_stay_text(infer_column, name, cells):
    column = infer_column(cells, name)
    assert column.format == TextFormat()
    assert column.values.to_list() == cells


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("phone", ["0.439269256", "0.5"] * 9),
        ("month", ["01", "09", "12"] * 9),
        ("mobile", ["0", "1", "12"] * 9),
        ("x", ["100", "250", "99"] * 9),
    ],
)
def test_small_integers_are_numbers(infer_column, name, cells):
    assert infer_column(cells, name).values.tolist() == list(map(float, cells))


@pytest.mark.parametrize(
    ("labels", "is_missing"),
    [(["True", "False"], True), (["yes", "no"], True), (["01", "2"], True), (["EU", "AS"], False)],
)
@pytest.mark.parametrize("as_text", [[], [1]])
def test_marker_in_a_target(infer_column, labels, is_missing, as_text):
    column = infer_column([*labels, "NA"] * 4, targets=[1], as_text=as_text)
    assert column.text.to_list() == [*labels, "" if is_missing else "NA"] * 4


def test_column_without_values_is_numeric(infer_column):
    column = infer_column([None, "NA", "-"])
    assert column.format == NumberFormat() and np.isnan(column.values).all()


def test_each_row_alone_is_read_as_it_was_among_all(write_file):
    header, rows = (
        "a;b;c;d;e;f\n",
        ["1,5;2,5;0.125;1.000;13/01/2021;01/13/2021\n", "2,5;1,250;1.125;2.500;14/01/2021;02/03/2021\n"],
    )
    columns = load_table(write_file("t.csv", header + "".join(rows * 2)))[0].values()
    assert [column.values[1] for column in columns][:4] == [2.5, 1.25, 1.125, 2500]
    formats = dict(enumerate(column.format for column in columns))
    for index, row in enumerate(rows):
        alone = read_table(write_file("t.csv", header + row), formats=formats)
        assert alone.numbers[0].tolist() == [column.values[index] for column in columns]


@pytest.mark.parametrize("in_bulk", [False, True])
def test_cells_below_a_plain_sample_are_examined(write_file, in_bulk):
    text = "a;b;c;d\n" + "1,5;2;3;4\n" * 150 + "NA;1.234;3+;-999\n"
    columns = load_table(write_file("t.csv", text), in_bulk=in_bulk, missing="-999")[0]
    np.testing.assert_equal([column.values[-1] for column in columns.values()], [np.nan, 1234, "3+", np.nan])
    assert [columns[name].format.decimal for name in "abd"] == [",", ",", None]
    with pytest.raises(MlpError, match=r"line 153, column 'a'.*not finite"):
        load_table(write_file("t.csv", text + "inf;1;1;1\n"), in_bulk=in_bulk)


def test_typed_numbers_are_no_evidence_about_text():
    def load_values(*cells, **options):
        return load_table([{"x": cell} for cell in cells], **options)[0]["x"].values.tolist()

    assert load_values(1.234, -0.125, 2.5, "1,5", "2.000") == [1.234, -0.125, 2.5, 1.5, 2000]
    assert load_values(1.234, 20.5, decimal=",", date_format="%Y%m%d") == [1.234, 20.5]
    assert load_values(19700102.0, 19700103, date_format="%Y%m%d") == [86_400, 172_800]
    with pytest.raises(MlpError, match="decimal="):
        load_values(0.125, 2.5, "1,234")
