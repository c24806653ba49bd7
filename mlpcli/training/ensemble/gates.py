"""A learned scale for each feature: its own gate times its column's gate, both with L1 shrinkage."""

import math
from typing import NamedTuple

import numpy as np

from mlpcli.encoders.expansion import FeatureExpansion
from mlpcli.encoders.features import BinFeature, CategoryFeature, ValueFeature
from mlpcli.nn import Array
from mlpcli.nn.layer import DenseLayer
from mlpcli.nn.optimizers import AdamW
from mlpcli.spec.training import TrainingSpec

_STEP_SCALE, _CATEGORY_SCALE = 1.5, 1.5  # relative to a bin, and to a standardized value
_INITIAL_WEIGHT_SCALE = 0.7
_MOMENTUM = 0.9
_FEATURE_SHRINKAGE, _COLUMN_SHRINKAGE = 0.02, 0.05  # per step, in units of the learning rate
_MIN_GATE = 1e-3


class _GateMode(NamedTuple):
    input_scale: float
    """Of all features. The first layer's effective learning rate is proportional to it."""
    bin_scale: float
    learning_rate: float
    is_sparse: bool


_GATE_MODES = {"sparse": _GateMode(1.0, 0.6, 0.05, True), "dense": _GateMode(0.4, 0.25, 0.035, False)}


class _SharedMomentAdam(AdamW):
    """Adam with one second moment for each of `groups`, so that a small gradient gives a small step."""

    def __init__(self, parameters: Array, learning_rate: float, groups: list[slice]) -> None:
        super().__init__(parameters, 0, learning_rate, _MOMENTUM, 0.0)
        self._groups = groups

    def _compute_update(self, gradients: Array) -> Array:
        for values in (gradients[group] for group in self._groups):
            values.fill(math.sqrt(values.dot(values) / len(values)))
        return super()._compute_update(gradients)


def get_usable_features(expansion: FeatureExpansion, settings: TrainingSpec, fold_index: int) -> Array:
    """Return a mask [features] of those that a member of the fold `fold_index` reads. Steps need sparse gates."""
    is_usable = expansion.get_fold_mask(fold_index)
    return is_usable if _GATE_MODES[settings.gates].is_sparse else is_usable & ~_get_step_mask(expansion)


class FeatureGates:
    """Scales the features of `expansion`, whose standard deviations are `stds` [features].

    Dense gates all move at the same speed, which suits many small effects. Sparse gates move in proportion to their
    gradients, so the shrinkage closes all but the important ones.
    """

    def __init__(self, expansion: FeatureExpansion, stds: Array, settings: TrainingSpec) -> None:
        self._mode = mode = _GATE_MODES[settings.gates]
        self._is_bin, self._count = expansion.get_type_mask(BinFeature), len(expansion)
        self._base = np.full_like(stds, mode.input_scale)
        self._base[self._is_bin] *= mode.bin_scale * settings.bin_scale
        self._base[_get_step_mask(expansion)] *= _STEP_SCALE
        self._base[expansion.get_type_mask(CategoryFeature)] *= _CATEGORY_SCALE
        np.divide(self._base, stds, out=self._base, where=expansion.get_type_mask(ValueFeature) & (stds > 1e-6))

        self._columns = np.unique(expansion.column_indices, return_inverse=True)[1]
        self.parameters = np.ones(self._count + self._columns.max() + 1, stds.dtype)
        self.optimizer = (
            _SharedMomentAdam(self.parameters, mode.learning_rate, [slice(self._count), slice(self._count, None)])
            if mode.is_sparse
            else AdamW(self.parameters, 0, mode.learning_rate, _MOMENTUM, 0.0)
        )
        self._shrinkage = np.full_like(self.parameters, settings.gate_shrinkage * _COLUMN_SHRINKAGE)
        self._shrinkage[: self._count] = settings.gate_shrinkage * _FEATURE_SHRINKAGE
        self.scales = self.compute_scales(self.parameters)

    def initialize_layer(self, first: DenseLayer) -> None:
        """Zero the bins' weights in the `first` layer, so that the initial function is smooth, and rescale the rest."""
        first.weights[self._is_bin] = 0
        first.weights *= _INITIAL_WEIGHT_SCALE / self._mode.input_scale / math.sqrt(1 - self._is_bin.mean())

    def step(self, log_scale_gradients: Array) -> None:
        """Update the gates from the gradient [features] of the loss with respect to the logarithm of `scales`."""
        column_gradients = np.bincount(self._columns, log_scale_gradients)
        gradients = np.concatenate([log_scale_gradients, column_gradients], dtype=self.parameters.dtype)
        gradients /= self.parameters
        self.optimizer.step(gradients)
        self.parameters -= self.optimizer.learning_rate * self._shrinkage
        np.maximum(self.parameters, _MIN_GATE, out=self.parameters)
        self.scales = self.compute_scales(self.parameters)

    def compute_scales(self, parameters: Array) -> Array:
        """Return the scales [features] for `parameters`, such as a moving average of `self.parameters`."""
        return self._base * parameters[: self._count] * parameters[self._count :].take(self._columns)


def _get_step_mask(expansion: FeatureExpansion) -> Array:
    return np.array([isinstance(one, BinFeature) and one.fold is not None for one in expansion.features], bool)
