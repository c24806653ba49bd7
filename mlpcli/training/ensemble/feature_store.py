"""The centered features of the rows that one member reads."""

import numpy as np

from mlpcli.nn import Array
from mlpcli.training.ensemble.training_data import TrainingData

_MAX_CACHED_VALUES = 1 << 23
_MAX_SAMPLE_VALUES, _MIN_SAMPLE_ROWS = 1 << 22, 1000


class FeatureStore:
    """Holds a small table's features, and expands a large table's on each read.

    `centers` and `stds` [features] are estimated from the training `rows`. Unless `is_centered`, the centers are 0.
    """

    def __init__(self, data: TrainingData, rows: Array, is_centered: bool) -> None:
        self._data, self._is_centered, width = data, is_centered, len(data.expansion)
        sample = data.expand_rows(rows[:: 1 + len(rows) // max(_MIN_SAMPLE_ROWS, _MAX_SAMPLE_VALUES // width)])
        self.centers = sample.mean(axis=0) if is_centered else np.zeros(width, sample.dtype)
        self.stds = sample.std(axis=0)
        self._cache: Array | None = None
        if len(data.targets) * width <= _MAX_CACHED_VALUES:
            cache = np.empty((len(data.targets), width), sample.dtype)
            for chunk in data.split_rows(np.arange(len(cache))):
                cache[chunk] = self.read_rows(chunk)
            self._cache = cache

    def read_rows(self, rows: Array) -> Array:
        """Return the centered features [rows, features] of `rows`."""
        if self._cache is not None:
            return self._cache.take(rows, axis=0)
        features = self._data.expand_rows(rows)
        if self._is_centered:
            features -= self.centers
        return features
