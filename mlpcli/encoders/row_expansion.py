"""Fast path of `FeatureExpansion` for a single row, whose time goes to NumPy's overhead per call."""

import math
from itertools import groupby

import numpy as np

from mlpcli.encoders.expansion import FeatureExpansion
from mlpcli.encoders.features import BinFeature, CategoryFeature, Feature, ValueFeature
from mlpcli.nn import Array
from mlpcli.tables.categories import UNKNOWN


class RowExpansion:
    """Most features are `clip((value - offset) * scale, low, high)`, so all of those share four calls."""

    def __init__(self, expansion: FeatureExpansion) -> None:
        self._indices = expansion.compact_indices
        parameters = [_get_clip_parameters(feature) or (0, 1, -math.inf, math.inf) for feature in expansion.features]
        self._offsets, self._scales, self._lows, self._highs = np.array(parameters, np.float32).reshape(-1, 4).T.copy()
        self._categories: tuple[slice, Array, Array] | None = None
        self._other_blocks: list[tuple[type[Feature], slice, list[Array]]] = []
        start = 0
        for _, group in groupby(expansion.features, type):
            features = list(group)
            feature_type, block = type(features[0]), slice(start, start := start + len(features))
            arguments = [parameter.ravel() for parameter in feature_type.collect_parameters(features)]
            if feature_type is CategoryFeature:
                self._categories = block, np.ones(len(features), np.float32), arguments[1]
            elif feature_type.apply is not Feature.apply and not _get_clip_parameters(features[0]):
                self._other_blocks.append((feature_type, block, arguments))

    def expand(self, compact: list[float]) -> Array:
        """Map the `compact` values of one row to its float32 features [features]."""
        sources = np.array(compact, np.float32)[self._indices]
        features = sources - self._offsets
        features *= self._scales
        np.minimum(np.maximum(features, self._lows, out=features), self._highs, out=features)
        if self._categories:
            block, ones, frequencies = self._categories
            distances = features[block]  # from each feature's own code: -1, 0 or 1
            distances *= distances
            np.subtract(ones, distances, out=distances)
            if UNKNOWN in compact:
                np.putmask(distances, sources[block] == UNKNOWN, frequencies)
        for feature_type, block, arguments in self._other_blocks:
            feature_type.apply(features[block], *arguments)
        return features


def _get_clip_parameters(feature: Feature) -> tuple[float, float, float, float] | None:
    """Return the offset, the scale and the bounds of `feature`, if it has that form."""
    if type(feature) is ValueFeature:
        return 0, 1, feature.low, feature.high
    if type(feature) is BinFeature:
        return feature.low, 1 / (feature.high - feature.low), 0, 1
    return (feature.code, 1, -1, 1) if type(feature) is CategoryFeature else None
