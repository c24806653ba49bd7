import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mlpcli.tables.categories import UNKNOWN, CategoryLookup, count_categories


@pytest.mark.parametrize(
    ("categories", "expected"),
    [
        (["gold", "New York", ""], {"Gold": 0, " gOLd ": 0, "new  york": 1, None: 2, "silver": UNKNOWN}),
        (["ms", "Ms"], {"ms": 0, "Ms": 1, "MS": UNKNOWN}),
        (["True", "False"], {"1": 0, "true": 0, "Yes": 0, "0.0": 1, "N": 1, "2": UNKNOWN, None: UNKNOWN}),
        (["0", "1"], {"true": 1, "no": 0}),
        (["0", "1", "2"], {"1.0": 1, "2,00": 2, "01": UNKNOWN, "yes": UNKNOWN}),
        (["F", "M"], {"f": 0, "0": UNKNOWN}),
        (["Yes", "No", "No phone service"], {"true": 0, "0": 1}),
        (["2024-03-31", "caf\u00e9"], {"2024-03-31 00:00:00": 0, "cafe\u0301": 1}),
    ],
)
def test_get_code(categories, expected):
    assert {cell: CategoryLookup(categories).get_code(cell) for cell in expected} == expected


SPELLINGS = st.sampled_from(["a", "A", " a", "1", "1.0", "01", "true", "NO", "", "ß", "SS"])


@given(st.lists(SPELLINGS.map(str.strip), unique=True), st.lists(SPELLINGS | st.none(), min_size=1))
def test_get_codes_agrees_with_get_code(categories, cells):
    lookup = CategoryLookup(categories)
    assert lookup.get_codes(pl.Series(cells * 200, dtype=pl.String)).tolist() == [*map(lookup.get_code, cells)] * 200


def test_count_categories_merges_only_equivalent_spellings():
    counts = count_categories(pl.Series(["a", "a", "a", "A", "1", "1", "1.0", "1.0", "01"]))
    assert list(counts.items()) == [("1", 4), ("a", 3), ("01", 1), ("A", 1)]
    assert count_categories(pl.Series(["O'Neil Jr", "O\u2019Neil\u00a0Jr", "yes", "yes", "Yes"])) == {
        "yes": 3,
        "O'Neil Jr": 2,
    }
