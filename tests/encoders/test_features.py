import numpy as np
import polars as pl

from mlpcli.encoders.categorical import CategoricalEncoder
from mlpcli.encoders.datetime import DatetimeEncoder
from mlpcli.encoders.features import BinFeature, CategoryFeature, MissingFeature, SoftClippedFeature, ValueFeature
from mlpcli.encoders.numeric import NumericEncoder
from mlpcli.encoders.signal import Signal
from mlpcli.encoders.table import TableEncoder
from mlpcli.tables.cell_formats import NumberFormat, TextFormat

DAY = 86_400


def compute_features(encoders, values):
    encoder = TableEncoder(tuple(encoders))
    return encoder.expand(encoder.transform(values).compact)


def test_features_match_a_manual_calculation():
    features = (
        BinFeature(-1, 0),
        BinFeature(0, 4),
        MissingFeature(source=1),
        ValueFeature(-2, 2),
        SoftClippedFeature(3),
    )
    numeric = NumericEncoder(
        name="x", features=features, format=NumberFormat(), signals=(Signal(10, 0.5),), has_missing_flag=True
    )
    one_hot = (CategoryFeature(0, 0.75), CategoryFeature(1, 0.25))
    categorical = CategoricalEncoder(name="t", features=one_hot, format=TextFormat(), categories=("a", "b"))
    actual = compute_features([categorical, numeric], [pl.Series(["b", "a", "new"]), np.array([18.0, np.nan, 9.0])])
    # The soft-clipped value, the clipped value, the missing flag, two bins and two categories.
    expected = [[2.4, 2, 0, 1, 1, 0, 1], [0, 0, 1, 1, 0, 1, 0], [-3 / 37**0.5, -0.5, 0, 0.5, 0, 0.75, 0.25]]
    np.testing.assert_allclose(actual, expected, rtol=1e-6)


def test_large_timestamps_stay_distinct_in_float32():
    encoder = NumericEncoder(name="t", features=(ValueFeature(),), format=NumberFormat(), signals=(Signal(1.7e9, 1),))
    assert compute_features([encoder], [np.array([1.7e9 + 1, 1.7e9 + 2])]).tolist() == [[1], [2]]


def test_calendar_signals_need_enough_cycles_to_forecast():
    def list_periods(day_count, is_time):
        signals = DatetimeEncoder.select_signals(np.arange(day_count) * float(DAY), is_time)
        return sorted({round(signal.period / DAY) for signal in signals[1:]})

    assert list_periods(400, is_time=False) == list_periods(730, is_time=True) == [7, 365]
    assert list_periods(400, is_time=True) == [7] and list_periods(10, is_time=True) == []
