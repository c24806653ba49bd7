"""Inverted dropout."""

import numpy as np

from mlpcli.nn import Array

_LEVEL_COUNT = 1 << 16
_BLOCK_SIZE = 1 << 16  # values that are sampled at once; none is used twice


class Dropout:
    """Samples masks that zero the fraction `rate` of the values, and scale the others so that the mean is unchanged."""

    def __init__(self, rate: float, rng: np.random.Generator) -> None:
        self.rng = rng
        self.threshold = min(round(rate * _LEVEL_COUNT), _LEVEL_COUNT - 1)
        self.scale = _LEVEL_COUNT / (_LEVEL_COUNT - self.threshold)
        self._unused = np.empty(0)

    def sample_mask(self, y: Array) -> Array:
        """Return a new column-major mask with the shape and dtype of `y` [rows, units]."""
        if len(self._unused) < y.size or self._unused.dtype != y.dtype:
            # Each 64-bit output of the generator gives four values, which is several times as fast as sampling floats.
            levels = self.rng.bit_generator.random_raw((max(y.size, _BLOCK_SIZE) + 3) // 4).view(np.uint16)
            self._unused = (levels >= self.threshold).view(np.uint8).astype(y.dtype)
            self._unused *= self.scale
        mask, self._unused = self._unused[: y.size], self._unused[y.size :]
        return mask.reshape(y.shape, order="F")
