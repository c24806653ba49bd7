"""Removes inputs of a linear map that the remaining inputs can reconstruct by least squares."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mlpcli.nn import Array

_RIDGE_PENALTY = 1e-4  # relative to each input's variance; it keeps the reconstruction's coefficients small


class PrunedMap(NamedTuple):
    is_kept: Array
    """[inputs]"""
    weights: Array
    """[inputs, outputs], zero for an input that is not kept"""
    bias_shift: Array
    """[outputs]"""


class InputBlock(NamedTuple):
    """Inputs that may be reconstructed from each other."""

    indices: Array
    means: Array
    covariance: Array

    @classmethod
    def from_sample(cls, indices: Array, x: Array) -> InputBlock:
        """Return the statistics of the inputs `indices` in their sample `x` [rows, len(indices)]."""
        centered = x - (means := x.mean(axis=0))
        return cls(indices, means, (centered.T @ centered).astype(np.float64) / len(x))


def prune_inputs(
    blocks: Sequence[InputBlock], weights: Array, gradients: Array, tolerance: float, is_required: Array
) -> PrunedMap:
    """Approximate `x @ weights` with as few of the inputs x as greedy forward selection finds.

    Args:
        blocks: A partition of the inputs.
        weights: The map [inputs, outputs].
        gradients: Samples [rows, outputs] whose covariance is the curvature of the loss in the outputs.
        tolerance: The largest estimated increase of the loss.
        is_required: A mask [inputs] of those that must be kept.
    """
    weighted = weights @ (gradients.T @ gradients / len(gradients))
    gains, ranks = np.full((2, len(weights)), np.inf)
    stop_loss = tolerance / 2 if len(blocks) == 1 else 0.0
    for indices, _, covariance in blocks:
        if not is_required[indices].all():
            curvature = weighted[indices] @ weights[indices].T / 2
            order, block_gains = _select_forward(covariance, curvature, is_required[indices], stop_loss)
            gains[indices[order]] = block_gains
            # A gain assumes the inputs selected before it, so the ranks must fall strictly in the order of selection.
            later_gains = np.maximum.accumulate(block_gains[::-1] + 1e-30)[::-1]
            ranks[indices[order]] = later_gains * np.linspace(1.001, 1, len(indices))

    order = np.argsort(ranks, kind="stable")
    is_kept = np.ones(len(weights), bool)
    is_kept[order[:-1][gains[order[:-1]].cumsum() <= tolerance]] = False
    pruned, bias_shift = weights * is_kept[:, None], np.zeros_like(weights[0])
    for indices, means, covariance in blocks:
        kept, removed = is_kept[indices], ~is_kept[indices]
        if kept.any() and removed.any():
            coefficients = np.linalg.solve(_add_ridge(covariance[kept][:, kept]), covariance[kept][:, removed])
            pruned[indices[kept]] += coefficients @ weights[indices[removed]]
        bias_shift += means @ (weights[indices] - pruned[indices])
    return PrunedMap(is_kept, pruned, bias_shift)


def _add_ridge(covariance: Array) -> Array:
    return covariance + np.diag(_RIDGE_PENALTY * covariance.diagonal() + 1e-12)


def _select_forward(
    covariance: Array, curvature: Array, is_required: Array, stop_loss: float = 0.0
) -> tuple[Array, Array]:
    """Return the inputs in the order of selection, and the decrease of the loss at each: infinite if it is required.

    The loss is the sum of `curvature` times the covariance that the selected inputs leave unexplained. The steps are
    those of a pivoted Cholesky factorization. Once the loss is below `stop_loss`, the other inputs share it equally.
    """
    size, regularized = len(covariance), _add_ridge(covariance)
    factor, weighted_factor = np.zeros((size, size)), np.zeros((size, size))
    weighted = covariance @ curvature
    variances, numerators = regularized.diagonal().copy(), np.vecdot(weighted, covariance)
    order, gains = np.zeros(size, np.intp), np.full(size, np.inf)
    is_open, required = np.ones(size, bool), np.flatnonzero(is_required)
    loss = float(np.trace(weighted))
    for step in range(size):
        if stop_loss and loss <= stop_loss and step >= len(required):
            order[step:], gains[step:] = np.flatnonzero(is_open), max(loss, 0.0) / (size - step)
            break
        scores = np.where(is_open, numerators / variances, -np.inf)
        pivot = required[step] if step < len(required) else scores.argmax()
        order[step], is_open[pivot] = pivot, False
        loss -= scores[pivot]
        if not is_required[pivot]:
            gains[step] = max(scores[pivot], 0.0)
        previous, root = factor[:step], np.sqrt(variances[pivot])
        column = (covariance[pivot] - previous[:, pivot] @ previous) / root
        weighted_column = (weighted[pivot] - previous[:, pivot] @ weighted_factor[:step]) / root
        cross_terms = covariance @ weighted_column - (previous @ weighted_column) @ previous
        numerators += column * (column * (column @ weighted_column) - 2 * cross_terms)
        variances = np.maximum(variances - column**2, 1e-12)
        factor[step], weighted_factor[step] = column, weighted_column
    return order, gains
