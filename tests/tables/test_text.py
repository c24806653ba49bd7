import csv
import gzip
import io
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from mlpcli.common.diagnostics import MlpError
from mlpcli.tables.cell_formats import DateFormat, NumberFormat
from mlpcli.tables.options import TableOptions
from mlpcli.tables.readers.text.boundaries import find_records_end
from mlpcli.tables.readers.text.layout import infer_layout
from mlpcli.tables.readers.text.records import read_records
from tests.tables.helpers import read_table

MATRIX = [[1.5, -2, 30], [4, 0.25, 6]]
both_readers = pytest.mark.parametrize("in_bulk", [False, True])


@both_readers
@pytest.mark.parametrize(
    "text",
    [
        "a,b,c\n1.5,-2,30\n4,0.25,6\n",
        "1.5,-2,30\n4,0.25,6",
        "\ufeffa,b,c\r\n1.5,-2,30\r\n4,.25,6\r\n",
        "a,b,c\r1.5,-2,3e1\r4,0.25,6\r",
        "a;b;c\n1,5;-2;30\n4;0,25;6\n",
        "a,b,c\nkg,-,[m/s]\n1.5,-2,30\n4,0.25,6\n",
        "sep=|\na|b|c\n1.5|-2|30\n4|0.25|6\n",
        "a\tb\tc\n1.5\t-2\t30\n4\t0.25\t6\n",
        "  a    b   c\n  1.5  -2  30\n  4  0.25   6  \n",
        "Sales, 2024\n\na,b,c\n1.5,-2,30\n,,\n\n4,0.25,6\n\n",
        "# it's \"odd\na,b,c,\n1.5,-2,30,\n4,0.25,6,\n",
        '"a","b\nb","c"\n"1.5","-2","30"\n"4","0.25","6"\n',
        "a , b , c\n 1.5 , \N{MINUS SIGN}2 , +30 \n 4 , 0.25 , 6 \n",
        "a,b,c\n$1.50,(2.00),3000%\n$4.00,0.25,600%\n",
        "$1.50,(2.00),3000%\n$4.00,0.25,600%\n",
        'a,b,c\n"1,50 €",-2,30\n"4,00 €","0,25",6\n',
    ],
)
def test_layouts_give_the_clean_matrix(write_file, text, in_bulk):
    assert read_table(write_file("t.csv", text), in_bulk=in_bulk).numbers.tolist() == MATRIX


@both_readers
@pytest.mark.parametrize(
    ("content", "pattern"),
    [
        ("a,b,c\n1,2,3\n4,5,6\n7,8\n", "line 4.*too few"),
        ("a,b,c\n1,2,3\n4,5,6\n\n7,8,9,1\n", "line 5.*too many"),
        ("a,b,c\n1,2,3\n4,5,6\n4,x,6\n7,8\n", "line 4, column 'b'.*not a number.*missing='x'"),
        ("a,b,c\n1,2,3\n4,NA,6\n", "line 3, column 'b'.*missing"),
        ("a,b,c\n1,2,3\n4,inf,6\n", "line 3.*not finite"),
        ('a,b,c\n1,2,3\n4,5,6\n4,"5,6\n', "line 4.*quote"),
        ("a;b\n1,234;5\n2,500;6\n", "line 2.*decimal=','"),
        ("a;b\n1.234;5\n250;6\n", "decimal='.'"),
        ("a,b\n$1.50,1\n€2.50,2\n", "line 3.*currencies"),
        ("a,b\n1.5,1\n2.5,1\n14.6 9,2\n", "line 4.*not a number.*correct the cell"),
        ("0,1,2,3\n1.5,2.5,3.5,4.5\n1.5,2.5,3.5,4.5\n", "header=True"),
        ("day,2021\n2024-01-01,5\n2024-01-02,7\n", "header=True"),
        ("a,b\n1,2\n".encode("utf-16"), "encoding="),
        ("é,b\n1,2\n".encode("cp1252"), "encoding="),
        (gzip.compress(b"a,b\n" + b"1,2\n" * 1000)[:-9], "truncated"),
        ("\n<!DOCTYPE html>\n<html>", "HTML page"),
        (b'\x20\0\0\0\0\0\0\0{"__metadata__"', "model file"),
        ("", "no rows"),
    ],
)
def test_errors_name_the_cause(write_file, content, pattern, in_bulk):
    with pytest.raises(MlpError, match=f"(?s){pattern}"):
        read_table(write_file("t.csv", content), in_bulk=in_bulk)


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ("0,1\n1.5,2.5\n", {"header": True}, [1.5, 2.5]),
        ("a;b\n1,234;5\n", {"decimal": ","}, [1.234, 5]),
        ("a;b\n1,234;5\n", {"decimal": "."}, [1234, 5]),
        ("a;b\n1.234;5\n", {"decimal": ","}, [1234, 5]),
        ("9,9\n1,2\n", {"skip": 1}, [1, 2]),
        ("é,b\n1,2\n".encode("utf-16"), {"encoding": "utf-16"}, [1, 2]),
    ],
)
def test_options_resolve_an_ambiguity(write_file, content, options, expected):
    assert read_table(write_file("t.csv", content), **options).numbers.tolist() == [expected]


@both_readers
def test_missing_markers_apply_to_numbers_and_not_to_text(write_file, in_bulk):
    path = write_file("t.csv", 'x,t\n1,007\n,NA\nNA,"a,""b"""\n#N/A,3" nail\n-,\ntbd, x \n-999," x"\n2,x\n')
    result = read_table(path, texts=[1], allow_missing=True, in_bulk=in_bulk, missing=("TBD", "-999"))
    assert np.isnan(result.numbers[:, 0]).tolist() == [False, *[True] * 6, False]
    assert result.texts == [["007", "NA", 'a,"b"', '3" nail', None, "x", " x", "x"]]


@pytest.mark.parametrize("header", ["time\n", "created at\n", ""])
@pytest.mark.parametrize("cell", ["1970-01-02 00:00:05", "January 2, 1970 00:00:05", "2 Jan 1970 00:00:05"])
def test_one_column_of_timestamps_is_not_split(write_file, header, cell):
    path = write_file("t.csv", header + f"{cell}\n" * 3)
    assert read_table(path, formats={0: DateFormat()}).numbers.tolist() == [[86_405]] * 3


@pytest.mark.parametrize("name", ["title", "job title"])
def test_one_named_column_of_text_is_not_split(write_file, name):
    path = write_file("t.csv", f'{name}\nsenior sales manager\nnurse, night shift; ward\n"a, ""b"" c"\n')
    expected = ["senior sales manager", "nurse, night shift; ward", 'a, "b" c']
    assert read_table(path, texts=[0], names=[name]).texts == [expected]


def test_one_named_column_of_numbers(write_file):
    assert read_table(write_file("t.csv", "x\n1,5\n1 234,5\n"), names=["x"]).numbers.tolist() == [[1.5], [1234.5]]
    assert read_table(write_file("t.csv", "X\n\nx,y\n1,5\n"), names=["x"]).numbers.tolist() == [[1, 5]]
    with pytest.raises(MlpError, match="too many cells"):
        read_table(write_file("t.csv", "x\n1\n2\n3,4\n5\n"), names=["x"])


@both_readers
@pytest.mark.parametrize(
    ("text", "stored", "expected"),
    [
        ("x;y\n1.234;5\n", NumberFormat(",", has_thousands=True), 1234),
        ("x;y\n1,234;5\n", NumberFormat(","), 1.234),
        ("x;y\n1,234;5\n", NumberFormat("."), 1234),
        ("x,y\n1.234,5\n", NumberFormat(","), 1.234),
        ("x;y\n1.234;5.5\n", NumberFormat(",", has_thousands=True), 1.234),
        ("x;y\n1,234;5,5\n", NumberFormat("."), 1.234),
        ("x;y\n1.234;5,5\n", NumberFormat(), 1234),
        ("x,y\n1234.5,5\n", NumberFormat(",", True, "€"), 1234.5),
        ("x,y\n02/01/1970,5\n", DateFormat("dmy"), 86_400),
        ("x,y\n02/01/1970,5\n", DateFormat("mdy"), 31 * 86_400),
        ("x,y\n02/01/1970,5\n13/01/1970,5\n", DateFormat("mdy"), 86_400),
        ("x,y\n02/01/1970,13/01/1970\n", DateFormat("mdy"), 86_400),
        ("x,y\n1970-01-02,5\n", DateFormat("mdy"), 86_400),
    ],
)
def test_file_evidence_precedes_the_stored_format(write_file, text, stored, expected, in_bulk):
    assert read_table(write_file("t.csv", text), formats={0: stored}, in_bulk=in_bulk).numbers[0, 0] == expected


@both_readers
@pytest.mark.parametrize("repeated", ["a,note", "\ufeffa,note", '"a","note"'])
def test_repeated_header_is_skipped(write_file, repeated, in_bulk):
    path = write_file("t.csv", f'a,note\r\n1,"x\r\na,note\r\ny"\r\n{repeated}\r\n2,note\r\n{repeated}\n3,z\n')
    result = read_table(path, texts=[1], in_bulk=in_bulk)
    assert result.texts == [["x\r\na,note\r\ny", "note", "z"]]
    assert result.lines == [2, 6, 8]
    assert "line 5, 7" in result.notices


def test_error_line_is_exact_below_many_quoted_line_ends(write_file):
    path = write_file("t.csv", "x,t\n" + '1.5,"two\r\nlines"\n\n' * 20_000 + "oops,x\n")
    with pytest.raises(MlpError, match="line 60002, column 'x'"):
        read_table(path, texts=[1], in_bulk=True, max_rows=3000)


def test_wide_table(write_file):
    matrix = np.random.default_rng(0).normal(size=(50, 300)).round(4)
    np.savetxt(path := write_file("t.csv", ""), matrix, delimiter=",", fmt="%.4f")
    assert (read_table(path, max_rows=7, in_bulk=True).numbers == matrix).all()


NUMBERS = st.one_of(
    st.integers(-2000, 2000).map(str), st.floats(-1e6, 1e6).map(repr), st.floats(-9, 9).map("{:.3f}".format)
)
NOTES = st.text('ab ,;|"\n#é', max_size=6).map(lambda text: f"x{text}x")
DEBRIS = st.lists(
    st.sampled_from([*',,;\t| "#\n\n\r.-e1a[]$%', "1.5", "2,5", "NA", "sep=", '""', "\r\n", "inf"]), max_size=40
).map("".join)
BROKEN_ROWS = st.lists(st.sampled_from(["1,2\n", "3;4\n", "5,6\r\n", *"7,; \t\r\n\0"]), max_size=8).map("".join)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("tables") / "t.csv"


@st.composite
def draw_saved_table(draw):
    """Return the text, its numbers, its text columns, and the options that state how it was saved."""
    width, height = draw(st.integers(2, 5)), draw(st.integers(2, 30))
    rows = draw(st.lists(st.lists(NUMBERS, min_size=width, max_size=width), min_size=height, max_size=height))
    matrix, separator = np.array(rows, float), draw(st.sampled_from(",;\t|"))
    decimal = "." if separator == "," else draw(st.sampled_from(".,"))
    notes = [draw(st.lists(NOTES, min_size=height, max_size=height))] if draw(st.booleans()) else []
    rows = [[*(cell.replace(".", decimal) for cell in row), *(each[i] for each in notes)] for i, row in enumerate(rows)]
    if has_header := draw(st.booleans()):
        rows.insert(0, [f"name {letter}" for letter in "abcdef"[: len(rows[0])]])
    for index in draw(st.lists(st.integers(1, height), max_size=3)):
        rows.insert(index, draw(st.sampled_from([[], [""] * len(rows[0])])))
    buffer, end = io.StringIO(), draw(st.sampled_from(["\n", "\r\n"]))
    quoting = draw(st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]))
    csv.writer(buffer, delimiter=separator, lineterminator=end, quoting=quoting).writerows(rows)
    above = draw(st.sampled_from(["", "\ufeff", f"Quarterly report{end}{end}", f"# a note{end}", end]))
    return (
        above + buffer.getvalue(),
        matrix,
        notes,
        {"decimal": decimal, "header": has_header, "skip": above.count(end)},
    )


@given(draw_saved_table(), st.booleans(), st.sampled_from([1, 1000]))
def test_saved_table_gives_its_matrix_after_the_suggested_options(path, saved, in_bulk, max_rows):
    text, matrix, notes, true_options = saved
    path.write_bytes(text.encode())
    options = {}
    while True:
        try:
            result = read_table(path, [matrix.shape[1]] * len(notes), max_rows=max_rows, in_bulk=in_bulk, **options)
            break
        except MlpError as error:
            suggested = {name: value for name, value in true_options.items() if f"{name}=" in str(error)}
            assert suggested.keys() - options.keys(), f"no new option resolves: {error}"
            options |= suggested
    assert result.numbers.tolist() == matrix.tolist()
    assert result.texts == notes


@given(
    st.one_of(DEBRIS, BROKEN_ROWS),
    st.sampled_from(",; "),
    st.sampled_from([[], [1]]),
    st.sampled_from([0, 100]),
    st.sampled_from([None, ","]),
)
@example("1.5  \n", " ", [], 0, None)
@example("7\n8,9,10\n", ",", [], 100, None)
@example("1,;2\n", ";", [], 100, ",")
@example("1.5;,5\n1.234;1.234e2\n", ";", [], 100, ",")
def test_bulk_reader_agrees_with_the_record_reader(path, debris, separator, texts, extra_row_count, decimal):
    path.write_bytes((("a,b\n1,4\n2,5\n" + "3,6\n" * (1 + extra_row_count)).replace(",", separator) + debris).encode())
    outcomes = []
    for in_bulk in (False, True):
        try:
            result = read_table(
                path, texts, in_bulk=in_bulk, allow_missing=True, separator=separator, header=True, decimal=decimal
            )
            outcomes.append((result.numbers.astype(str).tolist(), result.texts, result.lines))
        except MlpError as error:
            outcomes.append(str(error))
    assert outcomes[0] == outcomes[1]


@given(st.lists(st.sampled_from(["a", '3" nail', '"a,\n"', '"""a"",\n"', '",\r\n""b"', '""', ",", "\n", "\r\n"])))
def test_text_is_split_only_between_records(pieces):
    text = "".join(piece if piece in ",\r\n" else f",{piece}," for piece in pieces) + "x\n"
    record_ends = {record.end for record in read_records(text, ",")}
    for stop in (index + 1 for index, character in enumerate(text) if character == "\n"):
        end = find_records_end(text.encode(), stop, ",")
        assert end >= max((each for each in record_ends if each <= stop), default=0)
        cells = [[record.cells for record in read_records(part, ",")] for part in (text[:end], text[end:], text)]
        assert cells[0] + cells[1] == cells[2]


@both_readers
def test_dots_among_decimal_commas_group_thousands(write_file, in_bulk):
    path = write_file("t.csv", "a;b\n" + "1,5;2\n" * 120 + '1.234;3\n2,5;"4.000"\n1.5;1.234,5\n')
    assert read_table(path, in_bulk=in_bulk).numbers[-3:].tolist() == [[1234, 3], [2.5, 4000], [1.5, 1234.5]]
    path = write_file("t.csv", "a;b\n" + "1,5;2\n" * 120 + "1.234;1.5\n")
    assert read_table(path, in_bulk=in_bulk).numbers[-1].tolist() == [1234, 1.5]


@given(DEBRIS, st.booleans(), st.sampled_from([(), ("a",), ("1",)]), st.booleans())
def test_any_head_gives_a_layout_or_an_error(head, is_whole_file, expected_names, is_stalled):
    with suppress(MlpError):
        layout = infer_layout(head, is_whole_file, TableOptions(), expected_names, is_stalled)
        assert layout.width >= 1 if layout else not is_whole_file
