"""Calibrates prediction intervals on held-out errors. docs/decisions.md gives the method."""

from itertools import pairwise
from typing import Any

import numpy as np

from mlpcli.encoders.expansion import FeatureExpansion
from mlpcli.encoders.features import BinFeature, SoftClippedFeature, TrendFeature, ValueFeature
from mlpcli.model.intervals import MAX_LEVEL, MIN_LEVEL, ErrorScale, IntervalModel, count_required_rows
from mlpcli.nn import Array

MAX_CALIBRATION_ROWS = 10_000
_MAX_TERMS = 200
_MAX_BINS = 12
_MIN_BIN_ROWS = 100
_KNOT_QUANTILES = (0, 0.02, 0.1, 0.3, 0.5, 0.7, 0.9, 0.98, 1)
_VALUE_TYPES = SoftClippedFeature, ValueFeature
_FOLD_COUNT = 5
_FEATURE_PENALTIES = (3.0, 30.0, 300.0, 1e9)
_KNOT_PENALTY = 10.0
_EXPONENTS = (0.0, 0.6, 1.0, 1.3, 1.6)
_ERROR_FLOOR = 0.3  # times the mean error; keeps errors near zero from dominating the logarithms
_SELECTION_LEVEL = 0.9
_LEVELS = np.linspace(MIN_LEVEL, MAX_LEVEL, 50).round(2)


def fit_intervals(
    expansion: FeatureExpansion,
    compact: Array,
    predictions: Array,
    targets: Array,
    groups: Array,
    weights: Array | None,
) -> IntervalModel | None:
    """Fit the scale of the error, and the quantiles of the scaled error. Return None if there are too few rows.

    `predictions` and `targets` [rows] are held-out values in network units, for the rows `compact`. The scale of each
    row is predicted without the rows that share its code in `groups` [rows], so that the quantiles are not optimistic.
    """
    errors = targets - predictions
    if len(errors) < count_required_rows(MIN_LEVEL) or not np.isfinite(errors).all():
        return None
    is_used = _select_features(expansion)
    features = expansion.select(is_used).expand(compact)
    columns, lows, highs, units = _create_terms(features)
    knots = np.unique(np.quantile(predictions, _KNOT_QUANTILES))
    prediction_bins = ((predictions[:, None] - knots[:-1]) / np.diff(knots)).clip(0, 1)
    design = np.column_stack([features[:, columns].clip(lows, highs) / units, prediction_bins])
    means = design.mean(axis=0)
    design -= means
    log_errors = np.log(np.abs(errors) + _ERROR_FLOOR * np.abs(errors).mean() + 1e-12)
    log_errors -= log_errors.mean()

    folds = [np.flatnonzero(groups % _FOLD_COUNT == index) for index in range(_FOLD_COUNT)]
    grams = np.array([design[rows].T @ design[rows] for rows in folds])
    moments = np.array([design[rows].T @ log_errors[rows] for rows in folds])[..., None]
    candidates = []
    for penalty in _FEATURE_PENALTIES:
        gram = grams.sum(axis=0) + np.diag(np.repeat([penalty, _KNOT_PENALTY], [len(columns), len(knots) - 1]))
        cross_fitted = np.empty(len(errors))
        for rows, coefficients in zip(folds, np.linalg.solve(gram - grams, moments.sum(axis=0) - moments), strict=True):
            cross_fitted[rows] = design[rows] @ coefficients[:, 0]
        coefficients = np.linalg.solve(gram, moments.sum(axis=0))[:, 0]
        candidates += [(exponent * cross_fitted, exponent * coefficients) for exponent in _EXPONENTS]
    log_scales, coefficients = min(candidates, key=lambda one: _compute_interval_score(errors, np.exp(one[0])))

    feature_weights, steps = np.split(coefficients, [len(columns)])
    terms = np.flatnonzero(is_used)[columns], lows, highs, feature_weights / units
    scale = ErrorScale(
        *(tuple(values.tolist()) for values in terms),  # type: ignore[call-arg]
        tuple(knots.tolist()),
        tuple((np.append(0, steps.cumsum()) - means @ coefficients).tolist()),
        (float(log_scales.min()), float(log_scales.max())),
    )
    lower, upper = _compute_offsets(errors / np.exp(log_scales), _LEVELS, weights)
    return IntervalModel(scale, tuple(_LEVELS.tolist()), tuple(lower.tolist()), tuple(upper.tolist()), len(errors))


def _select_features(expansion: FeatureExpansion) -> Array:
    """Return a mask of at most `_MAX_TERMS` features. A bin counts only if its column has no other type of feature."""
    has_value = np.isin(expansion.compact_indices, expansion.compact_indices[expansion.get_type_mask(*_VALUE_TYPES)])
    mask = ~(expansion.get_type_mask(BinFeature) & has_value) & ~expansion.get_type_mask(TrendFeature)
    return mask & (mask.cumsum() <= _MAX_TERMS)


def _create_terms(features: Array) -> tuple[Array, ...]:
    """Return the column, low, high and unit [terms] of a linear term for each of `features`, and of quantile bins."""
    count = features.shape[1]
    terms: list[tuple[Any, ...]] = [(column, values.min(), values.max(), 1) for column, values in enumerate(features.T)]
    continuous = [column for column in range(count) if len(np.unique(features[:, column])) > 2]
    bin_count = min(_MAX_BINS, len(features) // _MIN_BIN_ROWS, (_MAX_TERMS - count) // max(1, len(continuous)))
    for column in continuous if bin_count > 1 else ():
        edges = np.unique(np.quantile(features[:, column], np.linspace(0, 1, bin_count + 1)))
        terms += [(column, low, high, high - low) for low, high in pairwise(edges)]
    columns, *bounds = np.array(terms, np.float64).reshape(-1, 4).T
    return columns.astype(np.intp), *bounds


def _compute_offsets(scores: Array, levels: Array, weights: Array | None = None) -> Array:
    """Return the equal-tailed quantiles [2, levels] of `scores`, at the ranks that a new row falls outside."""
    order = np.argsort(scores)
    weights = np.ones(len(scores)) if weights is None else weights[order] / weights.mean()
    probabilities = (weights.cumsum() - weights / 2 + 0.5) / (len(scores) + 1)
    return np.interp([(1 - levels) / 2, (1 + levels) / 2], probabilities, scores[order])


def _compute_interval_score(errors: Array, scales: Array) -> float:
    """The Winkler score: the width, plus a penalty for each error outside the interval."""
    lower, upper = _compute_offsets(errors / scales, np.array([_SELECTION_LEVEL])) * scales
    excess = (lower - errors).clip(0) + (errors - upper).clip(0)
    return float(np.mean(upper - lower + 2 / (1 - _SELECTION_LEVEL) * excess))
