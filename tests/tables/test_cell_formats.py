import math
from datetime import UTC, datetime, timedelta, timezone

import msgspec
import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mlpcli.tables.cell_formats import DateFormat, NumberFormat, TextFormat
from mlpcli.tables.parsing import shapes

NUMBERS = {
    "$1,234.50": 1234.5,
    "1.234,50 €": 1234.5,
    "1 234": 1234,
    "1\u202f234,5": 1234.5,
    "CHF 1'234.50": 1234.5,
    "₹12,34,567.00": 1234567,
    "-£5": -5,
    "$-5": -5,
    "\N{MINUS SIGN}5": -5,
    "(120.00)": -120,
    "($120.00)": -120,
    "$(120.00)": -120,
    "120.00-": -120,
    " $ -   ": 0,
    "13.9%": 0.139,
    "13,9 %": 0.139,
    "1,5E+03": 1500,
    "1.234": 1.234,
    "\uff11\uff0e25": 1.25,
    "0,123": 0.123,
    "1,234,567": 1234567,
}
NOT_NUMBERS = [
    *["1,234", "1.234 €", "14.6 9", "1,23,4", "12 34", "1.2.3", "(5", "5)", "--5", "-(5)", "$5%", "$5€", "3-"],
    *["1_000", "0x10", "inf", "1e999", "USD100", "5kg", "٣", "1,234.567,8", "- 5"],
]
DATES = {
    "2024-03-31": (2024, 3, 31),
    "2024-03": (2024, 3, 1),
    "2024/3/31": (2024, 3, 31),
    "2024-02-29T14:05:09.25Z": (2024, 2, 29, 14, 5, 9, 250_000),
    "2024-03-31 14:05+02:00": (2024, 3, 31, 12, 5),
    "2024-06-26 05:00:00.000 -0800": (2024, 6, 26, 13),
    "2024-06-26 05:00:00 UTC": (2024, 6, 26, 5),
    "2016-12-31 23:59:60": (2017, 1, 1),
    "14:05": (1970, 1, 1, 14, 5),
    "3/14/2021 12:30 AM": (2021, 3, 14, 0, 30),
    "3/14/21 12:30 PM": (2021, 3, 14, 12, 30),
    "14.03.2021 7:05": (2021, 3, 14, 7, 5),
    "03/03/2021": (2021, 3, 3),
    "14 Mar 2021": (2021, 3, 14),
    "14MAR2021:10:00:00": (2021, 3, 14, 10),
    "14. März 2021": (2021, 3, 14),
    "14-Mar-69": (1969, 3, 14),
    "Sunday, March 14th, 2021 at 3pm": (2021, 3, 14, 15),
    "Sun, 14 Mar 2021 10:00:00 GMT": (2021, 3, 14, 10),
    "Sun Mar 14 10:00:00 +0100 2021": (2021, 3, 14, 9),
    "38:31:00": (1970, 1, 2, 14, 31),
    "2021Q3": (2021, 7, 1),
    "Q4 2021": (2021, 10, 1),
    "2021-W01": (2021, 1, 4),
    "2020 W01": (2019, 12, 30),
    "2015-W53": (2015, 12, 28),
    "March 2021": (2021, 3, 1),
}
NOT_DATES = [
    "03/04/2021",
    "2023-02-29",
    "1900-02-29",
    "2024-13-01",
    "2024-03-31 24:00",
    "2021Q5",
    "2021-W54",
    "13:00 PM",
    "1.2.10",
    "14 Foo 2021",
    "5",
]


@pytest.mark.parametrize(("cell", "expected"), NUMBERS.items())
def test_parse_number(cell, expected):
    assert NumberFormat().parse_cell(cell) == expected


@pytest.mark.parametrize("cell", NOT_NUMBERS)
def test_parse_number_rejects(cell):
    assert NumberFormat().parse_cell(cell) is None


@pytest.mark.parametrize(("cell", "expected"), DATES.items())
def test_parse_date(cell, expected):
    assert DateFormat().parse_cell(cell) == datetime(*expected, tzinfo=UTC).timestamp()


@pytest.mark.parametrize("cell", NOT_DATES)
def test_parse_date_rejects(cell):
    assert DateFormat().parse_cell(cell) is None


@given(st.datetimes(datetime(2, 1, 1), datetime(9998, 1, 1)), st.integers(-720, 840))
def test_parse_date_agrees_with_the_standard_library(moment, offset_minutes):
    moment = moment.replace(tzinfo=timezone(timedelta(minutes=offset_minutes)))
    assert DateFormat().parse_cell(moment.isoformat()) == pytest.approx(moment.timestamp(), rel=1e-15)


def test_stored_keys_are_fixed():
    formats = [NumberFormat(",", True, "€", ("x",)), DateFormat("dmy", "%d", True, ("x",)), TextFormat()]
    assert msgspec.to_builtins(formats) == [
        {"type": "number", "decimal": ",", "has_thousands": True, "unit": "€", "missing": ("x",)},
        {"type": "date", "order": "dmy", "pattern": "%d", "is_custom": True, "missing": ("x",)},
        {"type": "text"},
    ]


MISSING = st.sampled_from([(), ("1", "0,0", "1900-02-29", "2024-03-31")])
FORMATS = st.one_of(
    st.builds(NumberFormat, st.sampled_from([None, ".", ","]), st.booleans(), st.sampled_from(["", "$", "%"]), MISSING),
    st.builds(DateFormat, st.sampled_from([None, "dmy", "mdy", "ymd"]), missing=MISSING),
)
EXTRA_TEMPLATES = ["", "NA", "nan", "1", "-0", "1,5", "1.5 ", "1.", "+.5", "1e5", "0.1234567890123456", "1,5\0", "$0"]


@given(FORMATS, st.integers(0, 1000))
def test_vectorized_parsing_agrees_with_parse_cell(cell_format, seed):
    rng = np.random.default_rng(seed)
    templates = [*NUMBERS, *NOT_NUMBERS] if isinstance(cell_format, NumberFormat) else [*DATES, *NOT_DATES]
    cells = [
        "".join(str(rng.integers(10)) if "0" <= each <= "9" and rng.random() < 0.3 else each for each in template)
        for template in rng.choice(np.array(templates + EXTRA_TEMPLATES, object), 8)
        for _ in range(12)
    ]
    values, invalid_rows = shapes.parse_series(pl.Series([*cells, None]), cell_format)
    expected = [*map(cell_format.parse_cell, cells), math.nan]
    assert invalid_rows.tolist() == [row for row, value in enumerate(expected) if value is None]
    assert list(map(repr, values.tolist())) == [repr(math.nan if value is None else value) for value in expected]


@pytest.mark.parametrize(
    ("cell_format", "template"),
    [(NumberFormat(".", unit="$"), "$1,{:03}.50"), (DateFormat("dmy"), "14/03/2{:03} 7:05 PM")],
)
def test_usual_cells_are_not_deferred(cell_format, template, monkeypatch):
    calls = []
    parse_cell = type(cell_format).parse_cell
    monkeypatch.setattr(type(cell_format), "parse_cell", lambda *arguments: calls.append(1) or parse_cell(*arguments))
    values, _ = shapes.parse_series(pl.Series(map(template.format, range(500))), cell_format)
    assert np.isfinite(values).all() and len(calls) <= 2


@pytest.mark.parametrize("digit_count", range(13, 20))
def test_long_amounts_are_correctly_rounded(digit_count):
    cells = [f"{value:.{digit_count - 1}f}" for value in np.random.default_rng(0).uniform(1, 9, 100)]
    values, _ = shapes.parse_series("$" + pl.Series(cells), NumberFormat(".", unit="$"))
    assert values.tolist() == list(map(float, cells))
