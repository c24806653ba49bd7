"""Synthetic rows that stand in for the training rows, which a model does not store.

Each column follows its own training distribution, and a Gaussian copula of low rank joins the columns.
"""

import numpy as np

from mlpcli.encoders.table import TableEncoder
from mlpcli.nn import Array

type ColumnFactors = tuple[tuple[float, ...], ...]
"""[factors, input columns]: a square root of the columns' rank correlation, apart from its diagonal"""

_MAX_FACTORS = 8
_MIN_ROWS = 50  # the correlation of fewer is noise, and says too much about each of them
_MAX_ROWS = 2_000
_POWER_ITERATIONS = 4


def fit_column_factors(encoder: TableEncoder, compact: Array) -> ColumnFactors:
    """Summarize how the columns vary together in `compact` [rows, compact values], whose rows are in random order."""
    if len(compact) < _MIN_ROWS or len(encoder.columns) < 2:
        return ()
    ranks = np.column_stack([compute_ranks(compact[:_MAX_ROWS, part.start]) for part in encoder.compact_slices]) - 0.5
    ranks /= np.linalg.norm(ranks, axis=0).clip(1e-9)
    # A randomized SVD, whose cost is linear in the number of columns.
    basis = np.random.default_rng(0).normal(size=(len(ranks), 2 * _MAX_FACTORS))
    for _ in range(_POWER_ITERATIONS):
        basis = np.linalg.qr(ranks @ (ranks.T @ basis)).Q
    _, singular_values, directions = np.linalg.svd(basis.T @ ranks, full_matrices=False)
    return tuple(map(tuple, (singular_values[:, None] * directions)[:_MAX_FACTORS].round(3).tolist()))


def sample_background(encoder: TableEncoder, factors: ColumnFactors, row_count: int, rng: np.random.Generator) -> Array:
    """Return compact rows [row_count, compact values], in column-major order.

    It is a Latin hypercube: each column takes `row_count` evenly spaced quantiles, in the order that the copula draws.
    """
    shared = np.reshape(factors, (len(factors), len(encoder.columns)))
    independent_scales = np.sqrt((1 - np.square(shared).sum(axis=0)).clip(0))
    # Draws that are exactly uncorrelated give the correlation of `factors` even with few rows.
    draws = rng.normal(size=(row_count, len(shared) + len(encoder.columns)))
    left, _, right = np.linalg.svd(draws - draws.mean(axis=0), full_matrices=False)
    common, independent = np.hsplit(left[:, : row_count - 1] @ right[: row_count - 1], [len(shared)])
    scores = common @ shared + independent * independent_scales
    fractions = (scores.argsort(axis=0).argsort(axis=0) + 0.5) / row_count
    return np.vstack([column.sample_compact(fractions[:, index]) for index, column in enumerate(encoder.columns)]).T


def compute_ranks(values: Array) -> Array:
    """Return the rank of each of `values` [rows] as a fraction from 0 to 1. Equal values share their mean rank."""
    ordered = np.sort(values)
    return (ordered.searchsorted(values, "left") + ordered.searchsorted(values, "right")) / (2 * len(values))
