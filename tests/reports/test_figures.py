import pytest
from hypothesis import given
from hypothesis import strategies as st

from mlpcli.reports.figures import format_labels


@given(st.lists(st.text("ab\n", max_size=40), max_size=8, unique=True), st.sampled_from([8, 20]))
def test_labels_are_distinct_printable_and_short(texts, max_length):
    labels = format_labels(texts, max_length)
    assert len(set(labels)) == len(texts)
    assert all(label.isprintable() and len(label) <= max_length + len(" (8)") for label in labels)


@pytest.mark.parametrize(
    "pattern", ["{}_averaged_over_the_whole_day", "reading_from_the_sensor_{}_averaged_over_the_day"]
)
def test_labels_show_where_long_names_differ(pattern):
    sides = ["north", "south", "east"]
    labels = format_labels([pattern.format(side) for side in sides])
    assert all(side in label for side, label in zip(sides, labels, strict=True))
