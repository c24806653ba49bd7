import numpy as np
import polars as pl
import pytest

from mlpcli import MlpError
from tests.training.dataset.helpers import load_frame

RNG = np.random.default_rng(0)
FRAME = pl.DataFrame({"x": RNG.normal(size=600), "y": RNG.normal(size=600)})
FEW, MANY = RNG.permutation(600) // 4, RNG.permutation(600) // 40
"""Codes with 4 and with 40 rows each"""


def format_codes(pattern, codes):
    return [pattern.format(code) for code in codes]


def make_full_names(codes):
    return [f"{chr(65 + code % 26)}da {chr(65 + code // 26)}erg" for code in codes]


@pytest.mark.parametrize(
    ("name", "values", "is_input", "is_group"),
    [
        ("customer_id", format_codes("C{:05}", FEW), False, True),
        ("PatientID", 7000 + FEW, False, True),
        ("user", format_codes("u{}", MANY), False, True),
        ("reply_to", format_codes("p{}@example.com", MANY), False, True),
        ("seen_by", make_full_names(FEW), False, True),
        ("ticket", format_codes("T-{:04}", FEW), False, True),
        ("childid", np.sort(FEW), False, True),
        ("store_id", format_codes("S{:02}", MANY), True, False),
        ("postal_code", format_codes("AB{:03}", FEW), True, False),
        ("product_model", format_codes("XR{:03}", FEW), True, False),
        ("city", make_full_names(FEW), True, False),
        ("customer_age", FEW, True, False),
        ("paid", FEW, True, False),
        ("order_id", RNG.permutation(600) * 7, False, False),
        ("n", RNG.permutation(600), False, False),
        ("constant", [1] * 600, False, False),
        ("token", format_codes("x{}z", range(600)), False, False),
    ],
)
def test_column_role_follows_its_name_and_values(name, values, is_input, is_group):
    dataset, notices = load_frame(FRAME.with_columns(pl.Series(name, values)))
    assert [column.name for column in dataset.inputs] == ["x", *[name] * is_input]
    assert dataset.settings.group == (name if is_group else None)
    assert is_input or repr(name) in notices


@pytest.mark.parametrize(("name", "start"), [("year", 1950), ("season", 1950), ("week", 1), ("temperature", -20)])
def test_consecutive_measurements_are_not_row_counters(name, start):
    dataset, _ = load_frame(FRAME[:70].with_columns(pl.Series(name, start + np.arange(70))))
    assert [column.name for column in dataset.inputs] == ["x", name]


def test_uncertain_column_is_an_input_and_names_the_other_reading():
    dataset, notices = load_frame(FRAME.with_columns(lot=pl.Series(format_codes("{}th lot", FEW))))
    assert len(dataset.inputs) == 2 and dataset.groups is None and "group='lot'" in notices


def test_options_override_the_detected_identifier():
    frame = FRAME.with_columns(customer_id=FEW)
    declared, dropped = load_frame(frame, categorical=["customer_id"])[0], load_frame(frame, drop=["customer_id"])[0]
    assert len(declared.inputs) == 2 and declared.groups is None
    assert len(dropped.inputs) == 1 and dropped.settings.group == "customer_id"
    assert load_frame(frame, split="random")[0].groups is None


DAYS = np.datetime64("2022-01-01") + np.arange(600).astype("timedelta64[D]")


@pytest.mark.parametrize(
    ("days", "is_ordered"),
    [
        (DAYS, True),
        (DAYS[::-1], True),
        (DAYS[np.arange(600) // 100], True),
        (DAYS[np.arange(600) % 6], True),  # within each shop
        (DAYS[(np.arange(600) + RNG.integers(-5, 5, 600)).clip(0, 599)], True),
        (RNG.permutation(DAYS), False),
        (RNG.permutation(DAYS[np.arange(600) % 5]), False),
    ],
    ids=["rising", "falling", "snapshots", "panel", "late entries", "shuffled", "shuffled snapshots"],
)
def test_time_column_must_order_the_rows(days, is_ordered):
    shops = pl.Series(format_codes("shop in city {}", np.arange(600) // 6))
    dataset, notices = load_frame(FRAME.with_columns(day=pl.Series(days.astype(str)), location=shops))
    assert dataset.settings.time == ("day" if is_ordered else None)
    assert is_ordered or "time='day'" in notices


@pytest.mark.parametrize(("cell", "message"), [(-1.0, "negative"), (None, "missing")])
def test_invalid_weight_is_an_error_with_its_row(cell, message):
    with pytest.raises(MlpError, match=f"row 42, column 'w': the weight is {message}"):
        load_frame(FRAME.with_columns(w=pl.Series([1.0] * 41 + [cell] + [1.0] * 558)), weight="w")


@pytest.mark.parametrize(
    ("values", "classes"),
    [
        (["10", "9", "10.0", "10"] * 150, ("9", "10")),
        (["True", "False", "nan"] * 200, ("False", "True")),
        (["NA", "EU", "01"] * 200, ("01", "EU", "NA")),
        (["$5", "$6", "$7"] * 200, ()),
        ([0.5, 1, 2] * 200, ()),
    ],
)
def test_task_and_classes_follow_the_target(values, classes):
    assert load_frame(FRAME.with_columns(y=pl.Series(values)))[0].targets.classes == classes
