"""Early stopping on a fold's validation rows."""

import numpy as np

from mlpcli.model.ensemble import Member
from mlpcli.nn import Array
from mlpcli.nn.layer import DenseLayer, LayerValues
from mlpcli.training.ensemble.feature_store import FeatureStore
from mlpcli.training.ensemble.training_data import TrainingData

# A classifier becomes overconfident long before it stops improving, so it is evaluated with rescaled logits.
_LOGIT_SCALES = 2 ** np.linspace(-1.5, 0.75, 10)
_MAX_VALUES_PER_CALL = 1 << 16


class EarlyStopping:
    """Tracks the best epoch on the validation `rows`, by the spec's `monitor`. The loss selects the logits' scale.

    Selecting by some rows biases the score on them. So for each half of the rows, `outputs` [rows, units] holds the
    outputs of the epoch and scale that the other half selected.
    """

    def __init__(self, data: TrainingData, store: FeatureStore, rows: Array, is_first_half: Array) -> None:
        self._data, self._store, self._rows = data, store, rows
        is_scalable = data.spec.classes and not data.spec.layers[-1].norm
        self._scales = (_LOGIT_SCALES if is_scalable else np.ones(1)).astype(data.spec.dtype)
        self._targets = data.get_dense_targets(self._rows)
        self._halves = np.array([is_first_half, ~is_first_half])
        self._half_weights = self._halves * (1.0 if data.weights is None else data.weights[self._rows].astype(float))
        self._best_errors = np.full(3, np.inf)
        self.outputs = np.zeros_like(self._targets)
        self.best_member: Member | None = None
        self.best_epoch = 0

    def evaluate_epoch(self, member: Member, epoch: int) -> tuple[float, float]:
        """Return the validation loss and score, and store `member` (not a copy) if it is the best so far."""
        last, chunks = member.network.layers[-1], self._data.split_rows(self._rows)
        z = np.hstack([member.compute_logits(self._store.read_rows(chunk)).T for chunk in chunks]).T
        y = last.activate(z, keep_z=True)
        half_losses = self._half_weights @ self._compute_losses(z, y).T
        losses = np.vstack([half_losses, half_losses.sum(axis=0)])  # [the two halves and all rows, scales]
        scales, errors = self._scales[losses.argmin(axis=1)], losses.min(axis=1)
        outputs = {scale: last.activate(z * scale) for scale in set(scales)}
        if self._data.spec.training.monitor == "brier":
            row_weights = [*self._half_weights, self._half_weights.sum(axis=0)]
            errors = np.array(
                [
                    one @ self._compute_squared_errors(outputs[scale], last)
                    for one, scale in zip(row_weights, scales, strict=True)
                ]
            )

        for half, other in enumerate(self._halves[::-1]):
            if errors[half] <= self._best_errors[half]:
                self.outputs[other] = outputs[scales[half]][other]
        if errors[2] < self._best_errors[2]:
            self.best_member, self.best_epoch = member, epoch
            for parameter in (last.weights, last.bias, member.shortcut):
                if parameter is not None:
                    parameter *= scales[2]
        self._best_errors = np.fmin(self._best_errors, errors)
        return float(losses[2].min() / self._half_weights.sum()), self._compute_score(z, y)

    def _compute_squared_errors(self, y: Array, last: DenseLayer) -> Array:
        to_probabilities = last.activation.to_probabilities if self._data.spec.classes else None
        return np.square((to_probabilities(y) if to_probabilities else y) - self._targets).sum(axis=1)

    def _compute_losses(self, z: Array, y: Array) -> Array:
        """Return the loss [scales, rows]. Cross-entropy reads only z, and squared error, with its one scale, only y."""
        if len(self._scales) == 1:
            return self._data.loss.compute_row_losses(LayerValues(z, z, y), self._targets)[None]
        losses, step = [], max(1, _MAX_VALUES_PER_CALL // z.size)
        for scales in np.split(self._scales, range(step, len(self._scales), step)):
            logits = (z.T[:, None] * scales[:, None]).reshape(z.shape[1], -1).T
            targets = np.tile(self._targets.T, len(scales)).T
            losses.append(self._data.loss.compute_row_losses(LayerValues(logits, logits, logits), targets))
        return np.concatenate(losses).reshape(len(self._scales), -1)

    def _compute_score(self, z: Array, y: Array) -> float:
        if not self._data.spec.classes:
            return float(1 - np.square(y - self._targets).mean() / self._targets.var(axis=0).mean())
        y_pred = z[:, 0] > 0 if z.shape[1] == 1 else z.argmax(axis=1)
        return float(np.mean(y_pred == self._data.targets[self._rows]))
