import numpy as np
import polars as pl
import pytest

import mlpcli
from mlpcli import MlpError
from tests.helpers import ROOT, train_small_model


def make_table(row_count, seed):
    """The noise is skewed, and five times as large where `volatility` is above one half."""
    rng = np.random.default_rng(seed)
    size, volatility = rng.uniform(size=(2, row_count))
    noise = np.where(volatility > 0.5, 10, 2) * rng.exponential(size=row_count)
    return pl.DataFrame({"size": size, "volatility": volatility, "price": 100 + 50 * size + noise})


@pytest.fixture(scope="module", params=[False, True], ids=["linear", "logarithmic"])
def model(request):
    return mlpcli.train(make_table(3000, 0), "price", log_target=request.param, threads=1)


@pytest.mark.parametrize("level", [0.5, 0.8, 0.95])
def test_coverage_holds_for_quiet_and_volatile_rows(model, level):
    rows = model.predict(make_table(5000, 1), keep=["price", "volatility"], interval=level)
    is_covered, is_volatile = rows["price"].is_between(rows["lower"], rows["upper"]), rows["volatility"] > 0.5
    assert is_covered.mean() == pytest.approx(level, abs=0.04)
    assert [is_covered.filter(mask).mean() for mask in (is_volatile, ~is_volatile)] == pytest.approx(
        [level] * 2, abs=0.06
    )


def test_interval_follows_the_skew(model):
    rows = model.predict(make_table(500, 1), interval=0.95)
    assert (rows["upper"] - rows["prediction"]).mean() > 1.5 * (rows["prediction"] - rows["lower"]).mean() > 0


def test_too_few_held_out_rows_for_the_level_is_refused():
    frame = make_table(200, 0)
    model = train_small_model(frame, "price")
    assert model.predict(frame, interval=0.9).columns == ["prediction", "lower", "upper"]
    with pytest.raises(MlpError, match=r"(?s)too few rows.*199"):
        model.predict(frame, interval=0.99)


@pytest.mark.parametrize(
    ("name", "level", "message"),
    [("log_regressor", 0.9, "format 1"), ("binary", 0.9, "regressor"), ("log_regressor", 0.3, "0.5 to 0.99")],
)
def test_unsuitable_model_or_level_is_refused(name, level, message):
    directory = ROOT / "tests" / "released" / "1"
    with pytest.raises(MlpError, match=message):
        mlpcli.load(directory / f"{name}.safetensors").predict(directory / "rows.csv", interval=level)
