"""Linear scores of a text column: one model for each fold, calibrated to the units of the network's outputs."""

import time
from collections.abc import Iterator
from itertools import batched
from typing import NamedTuple

import numpy as np

from mlpcli.encoders.base import FitContext
from mlpcli.encoders.text.covariates import create_covariates
from mlpcli.encoders.text.ridge import RidgeFit, RidgeSolver
from mlpcli.encoders.text.vocabulary import TermMatrix
from mlpcli.nn import Array

_MAX_CLASS_SCORES = 256
_MIN_CODE_LENGTH, _MAX_CODE_LENGTH = 32, 128
_MAX_COMPACT_VALUES = 1 << 25
_INNER_FOLD_COUNT, _MIN_INNER_FOLD_COUNT = 5, 3
_MAX_PRODUCT_SIZE = 10_000_000  # nonzeros x scores, beyond which fewer inner folds are used
_OPERAND_WIDTH = 64
_TIME_FRACTION = 0.25  # of what remains of a time limit
_MAX_CALIBRATION_VALUES = 1 << 18
_CALIBRATION_STEPS, _CALIBRATION_TOLERANCE = 50, 1e-3
_MAX_LOGIT_STEP = 3.0


class FoldScores(NamedTuple):
    coefficients: Array
    """[terms, scores]"""
    intercepts: Array
    """[scores]"""
    cross_fitted: Array
    """[the fold's training rows, scores]"""
    t_statistic: float
    """Of the covariance between the text and the targets, given the other columns"""


def count_scores(context: FitContext) -> int:
    """Return the number of scores for each fold: one for each output, unless there are too many classes."""
    if not context.class_count:
        return context.targets.shape[1]
    if context.class_count <= 2:
        return 1
    limit = max(_MAX_COMPACT_VALUES // (len(context.targets) * len(context.fold_rows)), _MIN_CODE_LENGTH)
    return context.class_count if context.class_count <= min(limit, _MAX_CLASS_SCORES) else min(limit, _MAX_CODE_LENGTH)


def fit_scores(matrix: TermMatrix, idfs: Array, context: FitContext) -> Iterator[FoldScores]:
    """Yield the model of each of `context.fold_rows`, which reads only the targets of those rows."""
    rng, row_count, score_count = np.random.default_rng(context.seed), len(context.targets), count_scores(context)
    groups = np.arange(row_count) if context.groups is None else np.unique(context.groups, return_inverse=True)[1]
    is_large = len(matrix.indices) * score_count > _MAX_PRODUCT_SIZE
    inner_count = _MIN_INNER_FOLD_COUNT if is_large else _INNER_FOLD_COUNT
    inner_folds = rng.permutation(groups.max() + 1)[groups] % inner_count
    weights = np.ones(row_count, np.float32) if context.weights is None else context.weights.astype(np.float32)
    targets = _encode_targets(context, score_count, rng)

    batch_size = min(len(context.fold_rows), max(1, _OPERAND_WIDTH // (inner_count * score_count)))
    solver = RidgeSolver(matrix, idfs, create_covariates(context), batch_size * inner_count * score_count)
    batches, start = list(batched(context.fold_rows, batch_size, strict=False)), time.monotonic()
    for number, batch in enumerate(batches, 1):
        deadline = context.deadline and start + (context.deadline - start) * _TIME_FRACTION * number / len(batches)
        fold_weights = np.zeros((row_count, len(batch)), np.float32)
        for index, rows in enumerate(batch):
            fold_weights[rows, index] = weights[rows]
        fit = solver.fit(targets, fold_weights, inner_folds, deadline)
        for index, rows in enumerate(batch):
            labels = context.targets[rows] if 0 < context.class_count <= max(2, score_count) else None
            yield _calibrate_fold(fit.get_fold(index, rows), targets[rows], labels, weights[rows], groups[rows])


def _calibrate_fold(fit: RidgeFit, targets: Array, labels: Array | None, weights: Array, groups: Array) -> FoldScores:
    """Scale one fold's scores to the logits of `labels` [rows], or without them to `targets` [rows, scores]."""
    weights, gains = weights.astype(np.float64), fit.predictions - fit.baselines
    products = weights[:, None] * gains * (targets - fit.baselines)
    totals, shares = np.bincount(groups, products.sum(axis=1)), np.bincount(groups, weights) / weights.sum()
    t_statistic = totals.sum() / (np.sqrt(np.square(totals - shares * totals.sum()).sum()) or 1)
    if t_statistic <= 0:
        slopes = offsets = np.zeros(gains.shape[1])
    elif labels is not None:
        centered = fit.predictions - np.average(targets, axis=0, weights=weights).astype(np.float32)
        slopes, offsets = _calibrate_logits(centered, labels, weights)
    else:
        sizes = (weights[:, None] * np.square(gains)).sum(axis=0)
        slopes, offsets = products.sum(axis=0).clip(0) / sizes.clip(1e-30), np.zeros(len(sizes))
    cross_fitted = (slopes * fit.scores + offsets).astype(np.float32)
    return FoldScores(slopes * fit.coefficients, slopes * fit.intercepts + offsets, cross_fitted, t_statistic)


def _encode_targets(context: FitContext, score_count: int, rng: np.random.Generator) -> Array:
    """Return float32 targets [rows, scores]. Where scores are fewer than classes, each class has a random code."""
    if not context.class_count:
        return context.targets.astype(np.float32)
    if context.class_count <= 2 or score_count == context.class_count:
        return np.eye(context.class_count, dtype=np.float32)[context.targets, -score_count:]
    return rng.choice([-1, 1], (context.class_count, score_count)).astype(np.float32)[context.targets]


def _calibrate_logits(scores: Array, labels: Array, weights: Array) -> tuple[Array, Array]:
    """Fit softmax(log prior + slope * `scores` + offsets) to `labels` [rows], and return the slope and the offsets.

    `scores` is [rows, classes], or [rows, 1] for the second of two classes.
    """
    sample = np.random.default_rng(0).permutation(len(labels))[: _MAX_CALIBRATION_VALUES // scores.shape[1]]
    score_count, scores, weights = scores.shape[1], scores[sample].astype(np.float64), weights[sample]
    if score_count == 1:
        scores = np.hstack([np.zeros_like(scores), scores])
    # As in Platt scaling, smoothed labels keep the slope finite where the classes are separable.
    smoothing = 1 / len(sample)
    targets = (labels[sample, None] == np.arange(scores.shape[1])) * (1 - smoothing) + smoothing / scores.shape[1]
    weights = (weights / weights.sum())[:, None]
    prior = (weights * targets).sum(axis=0)
    slope, offsets = 0.0, np.zeros(len(prior))
    for _ in range(_CALIBRATION_STEPS):
        logits = slope * scores + offsets + np.log(prior)
        probabilities = np.exp(logits - logits.max(axis=1, keepdims=True))
        probabilities /= probabilities.sum(axis=1, keepdims=True)
        # One Newton step. The offsets have the curvature diag(totals) - P'P, which is singular without a small ridge.
        weighted, residuals = weights * probabilities, weights * (targets - probabilities)
        deviations = scores - (probabilities * scores).sum(axis=1, keepdims=True)
        hessian = np.empty((len(prior) + 1,) * 2)
        hessian[0, 0] = (weighted * np.square(deviations)).sum()
        hessian[0, 1:] = hessian[1:, 0] = (weighted * deviations).sum(axis=0)
        hessian[1:, 1:] = np.diag(weighted.sum(axis=0)) - weighted.T @ probabilities
        gradient = np.append((residuals * scores).sum(), residuals.sum(axis=0))
        step = np.linalg.solve(hessian + 1e-9 * np.identity(len(hessian)), gradient)
        change = np.sqrt((weighted * np.square(step[0] * deviations + step[1:])).sum())
        step /= max(1, np.abs(step[0] * deviations + step[1:]).max() / _MAX_LOGIT_STEP)
        slope, offsets = slope + step[0], offsets + step[1:]
        if change < _CALIBRATION_TOLERANCE:
            break
    return np.full(score_count, slope), offsets[1:] - offsets[0] if score_count == 1 else offsets
