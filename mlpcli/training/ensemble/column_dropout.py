"""Dropout of whole input columns, at a rate that falls with the training error."""

import math

import numpy as np

from mlpcli.nn import Array

_MASKS_PER_BATCH = 16
_ERROR_SMOOTHING = 0.05


class ColumnDropout:
    """Replaces columns by their means. `column_indices` [features] maps each centered feature to its column.

    The rate is `max_rate` times the fraction of `target_variance` that the network leaves unexplained, since dropout
    helps on noisy targets and harms on precise ones.
    """

    def __init__(
        self, max_rate: float, column_indices: Array, target_variance: float, rng: np.random.Generator
    ) -> None:
        self._max_rate, self._target_variance, self._rng = max_rate, max(target_variance, 1e-12), rng
        self._columns = np.unique(column_indices, return_inverse=True)[1]
        self._column_count, self._relative_error = self._columns.max() + 1, 1.0

    @property
    def rate(self) -> float:
        return self._max_rate * self._relative_error

    def apply(self, x: Array, scales: Array) -> Array:
        """Return `x` [rows, features] times `scales` [features], with random columns zeroed."""
        # Blocks of rows share a mask, which is folded into the scales and so takes no pass over the batch.
        mask_count = math.gcd(len(x), _MASKS_PER_BATCH)
        is_kept = self._rng.random((mask_count, 1, self._column_count)) >= self.rate
        masks = is_kept.take(self._columns, axis=2) * (scales / (1 - self.rate))
        return (x.reshape(mask_count, -1, x.shape[1]) * masks).reshape(x.shape)

    def update_rate(self, output_gradient: Array) -> None:
        """Track the error from `output_gradient` [rows, outputs], which is the residuals over the row count."""
        values = output_gradient.ravel(order="K")
        error = float(values.dot(values)) * len(output_gradient) / self._target_variance
        self._relative_error += _ERROR_SMOOTHING * (min(1.0, error) - self._relative_error)
