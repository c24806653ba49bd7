"""The second step of encoding: a compact matrix to the matrix of features."""

from collections.abc import Sequence
from itertools import compress, groupby
from typing import Any, NamedTuple

import numpy as np

from mlpcli.encoders.features import FEATURE_TYPES, Feature
from mlpcli.nn import Array


class FeatureEntry(NamedTuple):
    feature: Feature
    column_index: int
    """Among the model's input columns"""
    compact_index: int


class FeatureExpansion:
    """Computes `entries`, ordered by type, with a few NumPy calls for each type however many columns there are."""

    def __init__(self, entries: Sequence[FeatureEntry]) -> None:
        self.entries = sorted(entries, key=lambda entry: FEATURE_TYPES.index(type(entry.feature)))
        self.features = [entry.feature for entry in self.entries]
        self.column_indices = np.array([entry.column_index for entry in self.entries], np.intp)
        self.compact_indices = np.array([entry.compact_index for entry in self.entries], np.intp)
        self._blocks: list[tuple[type[Feature], slice, tuple[Array, ...]]] = []
        start = 0
        for _, group in groupby(self.features, type):
            features = list(group)
            feature_type = type(features[0])
            rows = slice(start, start := start + len(features))
            self._blocks.append((feature_type, rows, feature_type.collect_parameters(features)))

    def __len__(self) -> int:
        return len(self.entries)

    def expand(self, compact: Array) -> Array:
        """Map `compact` [rows, compact values] to float32 features [rows, features], in column-major order."""
        features = np.ascontiguousarray(compact.T).take(self.compact_indices, axis=0)
        for feature_type, rows, parameters in self._blocks:
            feature_type.apply(features[rows], *parameters)
        return features.T

    def select(self, mask: Array) -> FeatureExpansion:
        """Return the expansion of the features where `mask` [features] is true."""
        return FeatureExpansion(list(compress(self.entries, mask)))

    def get_type_mask(self, *feature_types: type[Feature]) -> Array:
        """Return a mask [features] of the features of `feature_types`."""
        return np.array([isinstance(feature, feature_types) for feature in self.features], bool)

    def get_fold_mask(self, fold_index: int) -> Array:
        """Return a mask [features] of the features that a member of fold `fold_index` may be trained on."""
        return np.array(
            [feature.is_trainable and feature.fold in (None, fold_index) for feature in self.features], bool
        )

    def to_onnx(self, graph: Any, compact: str) -> str:
        """Add the nodes of `expand`."""
        blocks = []
        for feature_type, rows, parameters in self._blocks:
            values = graph.Gather(compact, self.compact_indices[rows].astype(np.int64), axis=1)
            blocks.append(feature_type.to_onnx(graph, values, *(parameter.T for parameter in parameters)))
        return graph.Concat(*blocks, axis=1)
