import polars as pl
import pytest

import mlpcli
from tests.helpers import CONFIGS

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

NEW = pl.read_csv(CONFIGS / "flats_new.csv")


@pytest.mark.parametrize("row_count", [1, 5, 20, 80])
def test_sampling_noise_is_not_drift(rent_model, row_count):
    assert mlpcli.load(rent_model).evaluate(NEW[:row_count]).drift == []


@pytest.mark.parametrize("change", [pl.col("area") / 3, pl.lit("hills").alias("district"), pl.lit(None).alias("floor")])
def test_shifted_column_is_listed(rent_model, change):
    drift = mlpcli.load(rent_model).evaluate(NEW.with_columns(change)).drift
    assert [entry.column for entry in drift] == [change.meta.output_name()]
