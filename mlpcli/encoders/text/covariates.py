"""The other columns, as covariates of a text column's linear model."""

import numpy as np

from mlpcli.encoders.base import FitContext
from mlpcli.encoders.expansion import FeatureEntry, FeatureExpansion
from mlpcli.encoders.features import BinFeature, CategoryFeature
from mlpcli.nn import Array

_MAX_COVARIATES, _MAX_VALUES = 256, 1 << 23
_MIN_ROWS_PER_COVARIATE = 10
_PENALTY = 2.0


def create_covariates(context: FitContext) -> Array:
    """Return float32 [rows, covariates]: ones, a feature for each numeric value, and the most frequent categories."""
    row_count = len(context.targets)
    candidates = {
        (index, feature.source, getattr(feature, "code", None)): (index, feature)
        for index, (encoder, _) in enumerate(context.fitted_columns)
        for feature in encoder.features
        if feature.is_trainable and feature.fold is None and not isinstance(feature, BinFeature)
    }
    ranked = sorted(candidates.values(), key=lambda one: -one[1].frequency if type(one[1]) is CategoryFeature else -1)
    chosen = ranked[: min(_MAX_COVARIATES, _MAX_VALUES // row_count, len(context.rows) // _MIN_ROWS_PER_COVARIATE)]
    blocks = [np.ones((row_count, 1), np.float32)]
    for index, (encoder, column) in enumerate(context.fitted_columns):
        if entries := [FeatureEntry(feature, index, feature.source) for owner, feature in chosen if owner == index]:
            encoder.transform(column.values, compact := np.empty((encoder.width, row_count), np.float32))
            features = FeatureExpansion(entries).expand(compact.T).astype(np.float64)
            features -= features[context.rows].mean(axis=0)
            # A rare category keeps its small scale, so that the penalty shrinks it.
            blocks.append((features / features[context.rows].std(axis=0).clip(1)).astype(np.float32))
    return np.hstack(blocks)


class CovariateRegression:
    """Least squares on `covariates` [rows, covariates], for each model of `weights` [rows, folds, inner, 1]."""

    def __init__(self, covariates: Array, weights: Array) -> None:
        self._covariates, self._weights = covariates, weights
        penalties = np.diag([1e-9] + [_PENALTY] * (covariates.shape[1] - 1))  # the intercept has none
        precise = covariates.astype(np.float64)
        grams = np.array([(precise.T * column) @ precise for column in weights.reshape(len(weights), -1).T])
        self._inverses = np.linalg.inv(grams + penalties)

    def predict(self, values: Array) -> Array:
        """Return the fitted values [rows, folds, inner folds, scores] of `values`, which broadcast to that shape."""
        weighted = self._weights * values
        moments = self._covariates.T @ weighted.reshape(len(weighted), -1)
        coefficients = self._inverses @ moments.reshape(len(moments), len(self._inverses), -1).swapaxes(0, 1)
        coefficients = coefficients.swapaxes(0, 1).reshape(moments.shape).astype(np.float32)
        return (self._covariates @ coefficients).reshape(weighted.shape)
