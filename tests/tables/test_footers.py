import numpy as np
import polars as pl
import pytest

from mlpcli.tables.cell_formats import NumberFormat
from tests.tables.helpers import load_table, read_table, write_workbook

VALUES = np.random.default_rng(0).uniform(1, 9, (300, 2)).round(2)
ROWS = [[f"firm {index % 7}", *row] for index, row in enumerate(VALUES.tolist())]
SUMS, MEANS = VALUES.sum(axis=0).round(2).tolist(), VALUES.mean(axis=0).round(2).tolist()
NOTE = ["Source: annual report", "", ""]


@pytest.fixture(params=["records", "bulk", "workbook"])
def count_rows(request, write_file):
    """Return a function that gives the number of rows, on which both readers agree, and the notices."""

    def count(rows):
        rows = [["name", "a", "b"], *rows]
        path = write_file("t", "".join(",".join(map(str, row)) + "\n" for row in rows))
        if request.param == "workbook":
            write_workbook(path, {"Sheet1": rows})
        formats, in_bulk = dict.fromkeys([1, 2], NumberFormat()), request.param == "bulk"
        result = read_table(path, [0], formats, max_rows=50, in_bulk=in_bulk, allow_missing=True)
        columns, notices = load_table(path, in_bulk=in_bulk)
        assert len(result.numbers) == len(result.texts[0]) == len(columns["a"].values) == len(columns["name"].values)
        assert result.notices == notices
        return len(result.numbers), notices

    return count


@pytest.mark.parametrize(
    "footer",
    [
        [["Total", *SUMS]],
        [["GRAND TOTAL:", "", round(SUMS[1])]],
        [["Summe", MEANS[0], SUMS[1]]],
        [["", *SUMS]],
        [["", "Total", SUMS[1]]],
        [["Average", *MEANS], ["Total", *SUMS]],
        [["Max", 9, 9], ["Total", *SUMS], NOTE],
    ],
)
def test_summary_rows_are_skipped(count_rows, footer):
    row_count, notices = count_rows(ROWS + footer)
    assert row_count == 300 and " 302," in notices


def test_note_below_a_blank_row_is_skipped(count_rows):
    assert count_rows([*ROWS, ["", "", ""], NOTE])[0] == 300


@pytest.mark.parametrize(
    "rows",
    [
        [*ROWS, ["Total", 8.25, 3.5]],
        [*ROWS, ["Total", 900.5, 700.25]],
        [*ROWS, ["firm 1", *SUMS]],
        [*ROWS, ["John Smith", "", ""]],
        [["", 0, 0], ["", 0, 1], ["", 1, 0], ["", 1, 1]],
        [["Total", 1, 2]],
    ],
)
def test_rows_that_only_resemble_a_summary_are_data(count_rows, rows):
    assert count_rows(rows) == (len(rows), "")


@pytest.mark.parametrize("label", ["Total", None])
def test_totals_in_a_frame_are_not_trained_on_but_get_a_prediction(label):
    frame = pl.DataFrame([*ROWS, [label, *SUMS]], ["name", "a", "b"], orient="row")
    for source in (frame, frame.to_dicts()):
        columns, notices = load_table(source)
        assert columns["b"].values.tolist() == VALUES[:, 1].tolist() and " 301," in notices
        assert len(read_table(source, texts=[0]).numbers) == 301


def test_company_named_total_above_the_totals_is_data(count_rows):
    assert count_rows([*ROWS, ["Total", 8, 3], ["Total", SUMS[0] + 8, SUMS[1] + 3]])[0] == 301


def test_subtotals_are_not_trained_on(write_file):
    rows = []
    for start in range(0, 300, 100):
        rows += [*ROWS[start : start + 100], [f"Group {start} Total", *VALUES[start : start + 100].sum(axis=0)]]
    frame = pl.DataFrame([*rows, ["Grand Total", *SUMS]], ["name", "a", "b"], orient="row")
    columns, notices = load_table(write_file("t.csv", frame.write_csv(float_precision=2)))
    assert columns["b"].values.tolist() == VALUES[:, 1].tolist() and "102, 203, 304" in notices


def test_category_named_total_is_data():
    rng = np.random.default_rng(0)
    frame = pl.DataFrame(
        {"loss": rng.choice(["Total", "Partial"], 300), "n": rng.integers(0, 3, 300), "x": VALUES[:, 0]}
    )
    assert load_table(frame)[1] == ""


def test_repeated_header_that_starts_with_a_label_costs_no_row(write_file):
    assert len(read_table(write_file("t.csv", "total,b\n1.5,2\n3.5,4\n5.5,9\ntotal,b\n")).numbers) == 3
