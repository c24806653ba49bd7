import numpy as np
import polars as pl
import pytest

from tests.helpers import train_small_model

DAYS = np.arange(400)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("level", "expected_slope"),
    [(DAYS / 2, 0.5), (np.minimum(DAYS, 310) / 2, 0), (50 * (DAYS > 100), 0), (np.abs(DAYS - 120) / 2, 0)],
    ids=["steady", "ended", "step", "reversed"],
)
def test_only_a_steady_trend_is_extrapolated(level, expected_slope):
    frame = pl.DataFrame({"day": DAYS, "y": 100 + level + np.random.default_rng(0).normal(0, 2, len(DAYS))})
    model = train_small_model(frame, "y", training="{epochs: 5, bins: 8}", time="day")
    assert np.diff(model.forward([[500], [600]])[:, 0]) / 100 == pytest.approx(expected_slope, abs=0.01)
