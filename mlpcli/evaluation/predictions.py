"""A model's outputs beside the true targets."""

from copy import replace
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mlpcli.model.heads import ClassificationHead, Head
from mlpcli.nn import Array


@dataclass(frozen=True, eq=False)
class LabeledPredictions:
    y_true: Array
    outputs: Array
    weights: Array | None
    """[rows]"""

    def __len__(self) -> int:
        return len(self.y_true)

    def take(self, rows: Array) -> LabeledPredictions:
        weights = None if self.weights is None else self.weights[rows]
        return replace(self, y_true=self.y_true[rows], outputs=self.outputs[rows], weights=weights)

    def compute_mean(self, values: Array) -> Array:
        """Return the weighted mean down `values` [rows, ...]."""
        return np.average(values, axis=0, weights=self.weights)


@dataclass(frozen=True, eq=False)
class RegressionPredictions(LabeledPredictions):
    """`y_true` and `outputs` have shape [rows, targets]."""


@dataclass(frozen=True, eq=False)
class ClassPredictions(LabeledPredictions):
    """`outputs` holds probabilities [rows, classes], and `y_true` class indices [rows].

    An index beyond the model's classes stands for a class that the model does not know.
    """

    head: ClassificationHead
    threshold: float | None = None

    @property
    def positive_class(self) -> str:
        """Of a model with two classes."""
        return self.head.classes[self.head.positive_index]

    @cached_property
    def y_pred(self) -> Array:
        return self.head.predict_classes(self.outputs, self.threshold)

    @cached_property
    def confusion_matrix(self) -> Array:
        """Weighted counts [true class, predicted class]."""
        size = max(self.outputs.shape[1], int(self.y_true.max()) + 1)
        return np.bincount(self.y_true * size + self.y_pred, self.weights, size * size).reshape(size, size)


def create_predictions(
    head: Head, y_true: Array, outputs: Array, weights: Array | None = None, threshold: float | None = None
) -> LabeledPredictions:
    """Pair `y_true` with the `outputs` of a model with `head`."""
    if isinstance(head, ClassificationHead):
        return ClassPredictions(y_true, outputs, weights, head, threshold)
    return RegressionPredictions(y_true, outputs, weights)
