"""Minibatch training of one network, with its gates and its shortcut."""

from collections.abc import Callable
from statistics import fmean

import numpy as np

from mlpcli.encoders.features import ValueFeature
from mlpcli.model.builder import build_network
from mlpcli.model.ensemble import Member
from mlpcli.nn import Array
from mlpcli.nn.backpropagation import Backpropagation
from mlpcli.nn.optimizers import OPTIMIZERS, MovingAverage, Muon
from mlpcli.training.ensemble.column_dropout import ColumnDropout
from mlpcli.training.ensemble.feature_store import FeatureStore
from mlpcli.training.ensemble.gates import FeatureGates
from mlpcli.training.ensemble.hyperparameters import Hyperparameters
from mlpcli.training.ensemble.shortcut import LinearShortcut
from mlpcli.training.ensemble.training_data import TrainingData

_LOSS_SAMPLES_PER_EPOCH, _MAX_LOSS_INTERVAL = 4, 32  # the training loss is computed on only a few batches
_AVERAGING_INTERVAL, _MIN_AVERAGING_STEPS = 4, 100
_MAX_SAMPLE_ROWS = 20_000


class NetworkTrainer:
    """Trains the network of `data.spec` on `rows`, and keeps a moving average of its parameters."""

    def __init__(self, data: TrainingData, hyperparameters: Hyperparameters, member_index: int, rows: Array) -> None:
        spec, settings, rate = data.spec, data.spec.training, hyperparameters.learning_rate
        self._data, self._rows, self._batch_size = data, rows, min(hyperparameters.batch_size, len(rows))
        self._rng = np.random.default_rng([spec.seed, member_index, len(spec.layers)])
        network = build_network(spec, len(data.expansion), member_index)
        first, last = network.layers[0], network.layers[-1]
        has_shortcut = settings.shortcut and data.expansion.get_type_mask(ValueFeature).any()
        # The centers are finally folded into the biases, so those must exist.
        can_center = first.bias is not None and not (has_shortcut and (last.bias is None or last.norm))
        self.store = FeatureStore(data, rows, can_center and bool(settings.bins or settings.column_dropout))
        sample = rows[:: 1 + len(rows) // _MAX_SAMPLE_ROWS]
        self.shortcut = LinearShortcut(data, hyperparameters, sample) if has_shortcut else None
        self.gates = FeatureGates(data.expansion, self.store.stds, settings) if settings.bins else None
        self._unit_scales = np.ones_like(self.store.centers)
        targets = data.get_dense_targets(sample)
        self._dropout = None
        if settings.column_dropout:
            variance = float(targets.var(axis=0).sum())
            self._dropout = ColumnDropout(settings.column_dropout, data.expansion.column_indices, variance, self._rng)

        if self.gates:
            self.gates.initialize_layer(first)
        if settings.bins and spec.classes and last.bias is not None:
            weights = None if data.weights is None else data.weights[sample] + 1e-12
            priors = np.average(targets, axis=0, weights=weights).clip(1e-4, 1 - 1e-4)
            last.bias += np.log(priors if last.size > 1 else priors / (1 - priors))
        if self.shortcut and self.shortcut.passthrough is not None and last.bias is not None:
            last.bias += self.store.centers[self.shortcut.features] @ self.shortcut.passthrough

        self.backpropagation = Backpropagation(network, data.loss, [one.dropout for one in spec.layers], self._rng)
        parameters, decayed_count = self.backpropagation.parameters, self.backpropagation.weight_count
        arguments = parameters, decayed_count, rate, settings.momentum, hyperparameters.weight_decay
        self._optimizer = (
            Muon(*arguments, self.backpropagation.hidden_matrices)
            if settings.optimizer == "muon"
            else OPTIMIZERS[settings.optimizer](*arguments)
        )
        epoch_steps = len(rows) // self._batch_size
        window = max(_MIN_AVERAGING_STEPS, epoch_steps) / _AVERAGING_INTERVAL
        self._averages = {"network": MovingAverage(parameters, window)}
        if self.gates:
            self._averages["gates"] = MovingAverage(self.gates.parameters, window)
        if self.shortcut:
            self._averages["shortcut"] = MovingAverage(self.shortcut.weights, window)
        self._loss_interval = min(_MAX_LOSS_INTERVAL, 1 + epoch_steps // _LOSS_SAMPLES_PER_EPOCH)
        self.initial_loss: float | None = None

    def run_epoch(self, is_interrupted: Callable[[], bool]) -> float:
        """Train on the shuffled rows, or until `is_interrupted()`, and return the mean loss of a sample of batches."""
        data, size, losses, index = self._data, self._batch_size, [], 0
        rows = self._rng.permutation(self._rows)
        if (remainder := len(rows) % size) < size / 2:  # a few rows would give a noisy step
            rows = rows[: len(rows) - remainder]
        for chunk in data.split_rows(rows, size):
            x, targets = self.store.read_rows(chunk), data.get_dense_targets(chunk)
            for batch in (slice(start, start + size) for start in range(0, len(chunk), size)):
                weights = None if data.weights is None else data.weights[chunk[batch]]
                if (
                    loss := self._step(x[batch], targets[batch], weights, index % self._loss_interval == 0)
                ) is not None:
                    losses.append(loss)
                index += 1
            if is_interrupted():
                break
        if self.initial_loss is None:
            self.initial_loss = losses[0]
        return fmean(losses) if np.isfinite(losses).all() else np.inf

    def scale_learning_rates(self, factor: float) -> None:
        """Multiply the learning rates of the network, the gates and the shortcut by `factor`."""
        for optimizer in [self._optimizer, *(part.optimizer for part in (self.gates, self.shortcut) if part)]:
            optimizer.learning_rate *= factor

    def create_member(self) -> Member:
        """Return a copy of the averaged network, on the centered features of `store`, with the gates folded in."""
        network = self.backpropagation.create_network(self._averages["network"].values)
        scales = self._unit_scales
        if self.gates:
            scales = self.gates.compute_scales(self._averages["gates"].values)
            network.layers[0].weights *= scales[:, None]
        shortcut = self.shortcut.create_matrix(self._averages["shortcut"].values, scales) if self.shortcut else None
        return Member(network, shortcut=shortcut)

    def fold_centers(self, member: Member) -> None:
        """Change the biases of a `create_member` result in place, so that it reads features that are not centered."""
        layers = member.network.layers
        for layer, matrix in zip((layers[0], layers[-1]), member.input_matrices, strict=False):
            if layer.bias is not None:
                layer.bias -= self.store.centers @ matrix

    def _step(self, x: Array, targets: Array, weights: Array | None, return_loss: bool) -> float | None:
        backpropagation, gates, shortcut, scaled = self.backpropagation, self.gates, self.shortcut, x
        if self._dropout:
            scaled = self._dropout.apply(x, gates.scales if gates else self._unit_scales)
        elif gates:
            scaled = x * gates.scales
        offsets = shortcut.compute_offsets(x, scaled) if shortcut else None
        loss = backpropagation.compute_gradients(scaled, targets, weights, offsets=offsets, return_loss=return_loss)

        if self._dropout:
            self._dropout.update_rate(backpropagation.output_gradient)
        shortcut_gradients = shortcut.step(scaled, backpropagation.output_gradient) if shortcut else 0
        if gates:
            # Scaling a feature has the same effect as scaling its row of weights.
            gradients = np.vecdot(backpropagation.layers[0].weights, backpropagation.layer_gradients[0].weights)
            if shortcut:
                gradients[shortcut.features] += shortcut_gradients
            gates.step(gradients)
        self._optimizer.step(backpropagation.gradients)
        if self._optimizer.step_count % _AVERAGING_INTERVAL == 1:
            for average in self._averages.values():
                average.update()
        return loss
