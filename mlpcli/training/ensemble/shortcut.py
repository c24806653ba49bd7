"""The linear path from the numeric values and the free-text scores to the last layer."""

import numpy as np

from mlpcli.encoders.features import ValueFeature
from mlpcli.nn import Array
from mlpcli.nn.optimizers import AdamW
from mlpcli.training.ensemble.hyperparameters import Hyperparameters
from mlpcli.training.ensemble.training_data import TrainingData

_RATE_FACTOR = 0.5


class LinearShortcut:
    """Reads the `ValueFeature`s, which are the slice `features`, through two matrices [value features, outputs].

    `weights` is learned and reads the scaled features. `passthrough` is fixed, reads the unscaled ones, and combines
    the scores that column encoders have already fitted to the target, with coefficients from the training `rows`.
    """

    def __init__(self, data: TrainingData, hyperparameters: Hyperparameters, rows: Array) -> None:
        indices, spec = np.flatnonzero(data.expansion.get_type_mask(ValueFeature)), data.spec
        self.features = slice(indices[0], indices[-1] + 1)
        self.weights = np.zeros((len(indices), spec.layers[-1].size), spec.dtype)
        self.passthrough = _create_passthrough(data, indices, rows)
        rate, decay = hyperparameters.learning_rate * _RATE_FACTOR, hyperparameters.weight_decay / _RATE_FACTOR
        self.optimizer = AdamW(self.weights.reshape(-1), self.weights.size, rate, spec.training.momentum, decay)

    def compute_offsets(self, unscaled: Array, scaled: Array) -> Array:
        """Return the contribution [rows, outputs] for the features [rows, features] before and after their scaling."""
        offsets = scaled[:, self.features] @ self.weights
        return offsets if self.passthrough is None else offsets + unscaled[:, self.features] @ self.passthrough

    def step(self, scaled: Array, output_gradient: Array) -> Array:
        """Update `weights`, and return the gradient [value features] with respect to the features' log scales."""
        gradient = scaled[:, self.features].T @ output_gradient
        log_scale_gradients = np.vecdot(self.weights, gradient)
        self.optimizer.step(gradient.reshape(-1))
        return log_scale_gradients

    def create_matrix(self, weights: Array, scales: Array) -> Array:
        """Return the matrix [features, outputs] on unscaled features, for `weights` and `scales` [features]."""
        matrix = np.zeros((len(scales), weights.shape[1]), weights.dtype)
        matrix[self.features] = weights * scales[self.features, None]
        if self.passthrough is not None:
            matrix[self.features] += self.passthrough
        return matrix


def _create_passthrough(data: TrainingData, indices: Array, rows: Array) -> Array | None:
    spec, last = data.spec, data.spec.layers[-1]
    is_score = np.array([data.expansion.features[index].fold is not None for index in indices])
    score_count = 1 if len(spec.classes or ()) == 2 else last.size  # two classes have one score: the log odds
    columns = data.expansion.column_indices[indices]
    blocks = [np.flatnonzero(is_score & (columns == column)) for column in np.unique(columns[is_score])]
    blocks = [block for block in blocks if len(block) == score_count]
    if not blocks or not (spec.classes or last.activation == "linear"):
        return None
    matrix = np.zeros((len(indices), last.size), spec.dtype)
    # Each column's scores are calibrated, so their covariance with the target is their variance. Least squares then
    # gives independent columns a coefficient of 1, and n copies of a column 1/n.
    is_selected = np.isin(np.arange(len(data.expansion)), indices)
    values = data.expansion.select(is_selected).expand(data.compact[rows])
    scores = np.array([(values[:, block] - values[:, block].mean(axis=0)).ravel() for block in blocks], np.float64)
    coefficients = np.linalg.lstsq(scores @ scores.T, np.vecdot(scores, scores), rcond=1e-3)[0].clip(0, 1)
    for block, coefficient in zip(blocks, coefficients, strict=True):
        matrix[block, np.arange(last.size - score_count, last.size)] = coefficient
    return matrix
