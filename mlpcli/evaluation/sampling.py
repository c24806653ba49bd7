"""A uniform sample of rows that arrive in batches."""

import numpy as np

from mlpcli.nn import Array

_GOLDEN_RATIO = (1 + 5**0.5) / 2


class ReservoirSample:
    """Keeps the `max_rows` rows that draw the smallest random keys, in the order of their keys."""

    def __init__(self, max_rows: int) -> None:
        self.max_rows = max_rows
        self.arrays: tuple[Array, ...] = ()
        self._rng = np.random.default_rng(0)
        self._keys: Array = np.empty(0)

    def add(self, *arrays: Array, row_numbers: Array | None = None) -> None:
        """Offer a batch, as arrays of shape [rows, ...].

        With `row_numbers` [rows] the keys follow from those, so the sample does not depend on the order of batches.
        """
        keys = self._rng.random(len(arrays[0])) if row_numbers is None else row_numbers * _GOLDEN_RATIO % 1
        if self.arrays:
            rows = keys < (self._keys[-1] if len(self._keys) == self.max_rows else 1)
            keys = np.concatenate([self._keys, keys[rows]])
            arrays = tuple(np.concatenate([old, new[rows]]) for old, new in zip(self.arrays, arrays, strict=True))
        order = keys.argsort()[: self.max_rows]
        self._keys, self.arrays = keys[order], tuple(array[order] for array in arrays)
