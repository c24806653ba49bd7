"""Prediction intervals of a regressor, by conformal prediction with a width that depends on the row."""

import math
from functools import cached_property

import numpy as np
from msgspec import Struct

from mlpcli.model.heads import RegressionHead
from mlpcli.nn import Array

MIN_LEVEL, MAX_LEVEL = 0.5, 0.99


class ErrorScale(Struct, frozen=True, dict=True):
    """The logarithm of the size of the error, as a sum of piecewise-linear functions of features and the prediction."""

    feature_indices: tuple[int, ...]
    feature_lows: tuple[float, ...]
    feature_highs: tuple[float, ...]
    feature_weights: tuple[float, ...]
    """A term is its weight times its feature, clipped to [low, high]. A feature may have several terms."""
    knots: tuple[float, ...]
    knot_values: tuple[float, ...]
    log_range: tuple[float, float]
    """Of the calibration rows, beyond which the scale is not extrapolated"""

    def compute(self, features: Array, predictions: Array) -> Array:
        """Return the scale [rows] for `features` [rows, features] and `predictions` [rows], in network units."""
        indices, lows, highs, weights = self._arrays
        log_scale = features[:, indices].clip(lows, highs) @ weights + np.interp(
            predictions, self.knots, self.knot_values
        )
        return np.exp(log_scale.clip(*self.log_range))

    @cached_property
    def _arrays(self) -> tuple[Array, ...]:
        terms = np.array([self.feature_lows, self.feature_highs, self.feature_weights])
        return np.array(self.feature_indices, np.intp), *terms


class IntervalModel(Struct, frozen=True):
    """For a single target. A bound is `prediction + offset * scale`, in network units."""

    scale: ErrorScale
    levels: tuple[float, ...]
    lower_offsets: tuple[float, ...]
    upper_offsets: tuple[float, ...]
    row_count: int
    """The number of held-out rows that it was calibrated on"""

    @np.errstate(all="ignore")
    def compute_bounds(self, features: Array, outputs: Array, head: RegressionHead, level: float) -> Array:
        """Return the lower and upper bounds [rows, 2] at `level`, for `features` and their `outputs` [rows, 1]."""
        predictions = head.encode(outputs)
        offsets = [np.interp(level, self.levels, side) for side in (self.lower_offsets, self.upper_offsets)]
        bounds = head.decode(predictions + self.scale.compute(features, predictions[:, 0])[:, None] * offsets)
        return np.hstack([np.minimum(bounds[:, :1], outputs), np.maximum(bounds[:, 1:], outputs)])


def count_required_rows(level: float) -> int:
    """Return the fewest calibration rows that leave one row beyond each bound at `level`."""
    return math.ceil(2 / (1 - level) - 1e-9) - 1
