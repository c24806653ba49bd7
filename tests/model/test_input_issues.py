import warnings

import numpy as np
import polars as pl
import pytest

import mlpcli
from mlpcli import MlpError
from tests.helpers import CONFIGS, train_small_model

NEW = pl.read_csv(CONFIGS / "flats_new.csv")


def test_missing_and_unknown_cells_give_warnings_at_the_call_site(rent_model):
    frame = NEW[:2].with_columns(district=pl.Series(["moon", "hills"]), area=pl.Series([None, 50]))
    with pytest.warns(UserWarning) as caught:
        mlpcli.load(rent_model).predict(frame)
    assert "1 in 'area'" in str(caught[0].message) and "'moon'" in str(caught[1].message)
    assert caught[0].filename == __file__


@pytest.mark.parametrize("factor", [60, -60])
def test_values_far_outside_the_training_range_are_counted(rent_model, factor):
    model, frame = mlpcli.load(rent_model), NEW.with_columns(pl.col("area") * factor)
    with pytest.warns(UserWarning, match="80 cells of 'area'.*training range"):
        model.predict(frame)
    with pytest.raises(MlpError, match="row 1, column 'area': far outside"):
        model.predict(frame, strict=True)


def test_strict_mode_accepts_missing_cells_only_where_training_had_some(rent_model):
    model = mlpcli.load(rent_model)
    with pytest.warns(UserWarning, match="filled in 80"):
        model.predict(NEW.with_columns(built=None), strict=True)
    with pytest.raises(MlpError, match="column 'district': the cell is missing"):
        model.predict(NEW.with_columns(district=None), strict=True)


def make_skewed_table(row_count, seed):
    rng = np.random.default_rng(seed)
    brand = pl.Series([f"b{code}" for code in rng.zipf(1.6, row_count)])
    return pl.DataFrame({"income": rng.lognormal(size=row_count), "brand": brand, "y": rng.normal(size=row_count)})


@pytest.mark.filterwarnings("ignore:the model does no better")
def test_long_tails_and_rare_categories_warn_only_beyond_their_training_rate():
    model, frame = train_small_model(make_skewed_table(1500, 0), "y"), make_skewed_table(1500, 1)
    with warnings.catch_warnings(action="error"):
        model.predict(frame)
    with pytest.warns(UserWarning, match="1,500 cells of 'brand'"):
        model.predict(frame.with_columns(pl.col("brand") + "x"))
