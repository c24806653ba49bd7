"""Cross-fitted ridge regression on a TF-IDF matrix and a few dense covariates.

Each outer fold has a model for each of its inner folds. They are solved together, since a sparse product costs little
more for many columns than for one, but share no numbers. Arrays have the axes [rows or terms, folds, inner folds,
scores], or broadcast to them.
"""

import time
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mlpcli.encoders.text.covariates import CovariateRegression
from mlpcli.encoders.text.sparse import SparseBinaryMatrix, transpose_indices
from mlpcli.encoders.text.vocabulary import TermMatrix
from mlpcli.nn import Array

_PENALTIES = 8.0, 3.0, 1.2, 0.5, 0.2, 0.06, 0.02
_STEPS_PER_PENALTY = 3
_JACOBI_WEIGHT = 0.3  # the whole diagonal overcorrects where terms outnumber rows
_MIN_IMPROVEMENT = 0.002
_PRIOR_ROWS = 5
_MIN_RELEVANCE = 0.02
_TINY = np.float32(1e-30)


class RidgeFit(NamedTuple):
    coefficients: Array
    """[terms, folds, scores]: the mean over the inner folds, for a binary row that is divided by its norm"""
    intercepts: Array
    """[folds, scores]: they center the scores"""
    scores: Array
    """[rows, folds, scores]: the text's part of `predictions`"""
    predictions: Array
    """[rows, folds, scores]: for each training row, from the inner model that did not see it"""
    baselines: Array
    """The same from the covariates alone"""

    def get_fold(self, index: int, rows: Array) -> RidgeFit:
        """Return the fold `index` for its training `rows`, without the axis of the folds."""
        return RidgeFit(self.coefficients[:, index], self.intercepts[index], *(one[rows, index] for one in self[2:]))


class RidgeSolver:
    def __init__(self, matrix: TermMatrix, idfs: Array, covariates: Array, operand_width: int) -> None:
        """`idfs` [terms] weight the columns of `matrix`. `operand_width` is folds x inner folds x scores."""
        self._covariates = covariates
        is_known = matrix.indices < len(idfs)
        indices = matrix.indices[is_known]
        counts = np.add.reduceat(is_known, matrix.counts.cumsum() - matrix.counts, dtype=np.intp)
        self._matrix = SparseBinaryMatrix(indices, counts, len(idfs), operand_width)
        self._transpose = SparseBinaryMatrix(*transpose_indices(indices, counts, len(idfs)), len(counts), operand_width)
        self._row_scales = (1 / matrix.norms).astype(np.float32)[:, None, None, None]
        self._squared_idfs = np.square(idfs, dtype=np.float32)[:, None, None, None]

    def fit(self, targets: Array, weights: Array, inner_folds: Array, deadline: float | None) -> RidgeFit:
        """Fit `targets` [rows, scores], with the penalty that has each fold's least cross-fitted error.

        `weights` [rows, folds] is 0 outside a fold's training rows. `inner_folds` [rows] holds indices from 0.
        After `deadline`, by `time.monotonic`, no further penalty is tried.
        """
        is_held_out = inner_folds[:, None] == np.arange(inner_folds.max() + 1)
        inner_weights = (weights[:, :, None] * ~is_held_out[:, None])[..., None]
        fractions = inner_weights / (inner_weights.sum(axis=0, dtype=np.float64) + _TINY).astype(np.float32)
        regression = CovariateRegression(self._covariates, inner_weights)
        held_out, fold_count = (np.arange(len(targets)), slice(None), inner_folds), weights.shape[1]
        unexplained = targets[:, None, None] - regression.predict(targets[:, None, None])
        baselines = targets[:, None] - unexplained[held_out]
        best = RidgeFit(
            np.zeros((self._transpose.row_count, *baselines.shape[1:]), np.float32),
            np.zeros_like(baselines[0]),
            np.zeros_like(baselines),
            baselines.copy(),
            baselines,
        )
        best_errors, is_active = np.full(fold_count, np.inf), np.ones(fold_count, bool)
        for coefficients, scores in self._iterate_path(unexplained, inner_weights, fractions, regression):
            means = np.einsum("r...,r...->...", fractions, scores)
            predictions = baselines + (scores - regression.predict(scores))[held_out]
            errors = (weights * np.square(predictions - targets[:, None]).sum(axis=2)).sum(axis=0, dtype=np.float64)
            is_better = is_active & (errors < best_errors)
            best.coefficients[:, is_better] = coefficients[:, is_better].mean(axis=2)
            best.intercepts[is_better] = -means[is_better].mean(axis=1)
            best.scores[:, is_better] = (scores - means)[held_out][:, is_better]
            best.predictions[:, is_better] = predictions[:, is_better]
            is_active &= errors < (1 - _MIN_IMPROVEMENT) * best_errors
            best_errors = errors
            if not is_active.any() or (deadline is not None and time.monotonic() > deadline):
                break
        return best

    def _iterate_path(
        self, unexplained: Array, weights: Array, fractions: Array, regression: CovariateRegression
    ) -> Iterator[tuple[Array, Array]]:
        """Yield the coefficients and the rows' scores for each of `_PENALTIES`.

        Each takes a few steps of preconditioned conjugate gradients from the solution for the one before. Removing
        what the covariates explain from the targets and the scores is equivalent to fitting them jointly.
        """
        scaled_weights = weights * self._row_scales
        variances = self._compute_prior_variances(unexplained, weights, fractions)
        curvatures = self._transpose.multiply(scaled_weights * self._row_scales)
        residuals = self._transpose.multiply(scaled_weights * unexplained)
        coefficients = np.zeros_like(residuals)
        scores = np.zeros_like(unexplained)
        for previous, penalty in zip((0.0, *_PENALTIES), _PENALTIES, strict=False):
            residuals += (previous - penalty) / variances * coefficients
            precisions = penalty / variances
            preconditioner = 1 / (precisions + _JACOBI_WEIGHT * curvatures)
            direction, previous_size = np.zeros_like(residuals), np.ones_like(fractions[0])
            for _ in range(_STEPS_PER_PENALTY):
                steepest = residuals * preconditioner
                size = _multiply_models(residuals, steepest)
                direction = steepest + size / (previous_size + _TINY) * direction
                change = self._matrix.multiply(direction)
                change *= self._row_scales
                response = self._transpose.multiply(scaled_weights * (change - regression.predict(change)))
                response += precisions * direction
                step, previous_size = size / (_multiply_models(direction, response) + _TINY), size
                coefficients += step * direction
                residuals -= step * response
                scores += step * change
            yield coefficients, scores

    def _compute_prior_variances(self, centered: Array, weights: Array, fractions: Array) -> Array:
        """Penalize a term less if the mean target of its rows is far from the overall mean, as NBSVM does."""
        spread = np.sqrt((fractions * np.square(centered).sum(axis=3, keepdims=True)).sum(axis=0)) + _TINY
        totals = self._transpose.multiply(weights)
        means = self._transpose.multiply(weights * centered) / (totals + _PRIOR_ROWS)
        relevance = np.linalg.norm(means, axis=3, keepdims=True) / spread + _MIN_RELEVANCE
        mass = totals * self._squared_idfs + _TINY
        return self._squared_idfs * relevance * (mass.sum(axis=0) + _TINY) / ((mass * relevance).sum(axis=0) + _TINY)


def _multiply_models(first: Array, second: Array) -> Array:
    """Return the inner product [folds, inner folds, 1] of each model's arrays."""
    return np.einsum("t...,t...->...", first, second).sum(axis=2, keepdims=True)
