"""Makes a trained ensemble cheaper to score: merges its members into one network, and prunes units and bins.

No step reads a target. The held-out loss only sets how far the result may differ from the ensemble.
"""

import math
import time
from collections.abc import Sequence
from copy import copy
from functools import cached_property
from itertools import accumulate, pairwise

import numpy as np

from mlpcli.encoders.features import BinFeature, SoftClippedFeature
from mlpcli.model.ensemble import Ensemble, Member
from mlpcli.nn import Array
from mlpcli.nn.layer import DenseLayer
from mlpcli.nn.network import MLP
from mlpcli.training.ensemble.subset_selection import InputBlock, PrunedMap, prune_inputs
from mlpcli.training.ensemble.training_data import TrainingData

_MAX_LOSS_INCREASE = 0.005  # relative; the error is about the root of the loss, so it rises by half as much
_MAX_ATTEMPTS = 3
_MAX_MERGED_UNITS = 1300
_MIN_FIT_ROWS, _MAX_FIT_ROWS, _FIT_ROWS_PER_UNIT = 2048, 6144, 4
_MAX_CHECK_ROWS, _MAX_FEATURE_ROWS = 4096, 50_000
_SWAP_PROBABILITY = 0.1
_ACTIVATION_COST, _FEATURE_COST = 30, 25  # in multiply-adds


def compress_ensemble(
    ensemble: Ensemble, data: TrainingData, held_out_rows: Array, held_out_outputs: Array, deadline: float | None = None
) -> Ensemble:
    """Return a cheaper equivalent of `ensemble`, or itself. A removed feature's weights are all zero.

    `held_out_outputs` [rows, outputs] are its averaged outputs for the `held_out_rows` of `data`. No attempt starts
    that would end after `deadline`, by `time.monotonic`.
    """
    if not len(held_out_rows) or not _can_merge(ensemble):
        return ensemble
    tolerance = _MAX_LOSS_INCREASE * _compute_held_out_loss(data, held_out_rows, held_out_outputs)
    pruner = _Pruner(ensemble, data, tolerance, deadline)
    options = [ensemble]
    if pruner.is_merge_accurate() and (merged := pruner.prune_network(prune_units=True)):
        options.append(Ensemble((merged,)))
    # A precise target leaves few units to remove, and then the members' separate layers cost less than merged ones.
    is_halved = 2 * estimate_cost(options[-1]) <= estimate_cost(ensemble)
    if not is_halved and (merged := pruner.prune_network(prune_units=False)):
        options.append(_replace_first_layers(ensemble, merged.network.layers[0]))
    return min(options, key=estimate_cost)


def estimate_cost(ensemble: Ensemble) -> int:
    """Return the time to score one row with `ensemble`, in multiply-adds, without the features that it ignores."""
    feature_count = int(ensemble.projection_matrix.any(axis=1).sum())
    layer_costs = (
        one.weights.size + _ACTIVATION_COST * one.inputs for net in ensemble.networks for one in net.layers[1:]
    )
    return feature_count * (ensemble.projection_matrix.shape[1] + _FEATURE_COST) + sum(layer_costs)


def merge_members(members: Sequence[Member]) -> Member:
    """Return one network whose last pre-activation is the weighted mean of those of `members`."""
    total = sum(member.weight for member in members)
    first, *middle, last = zip(*(member.network.layers for member in members), strict=True)
    merged = [_replace_parameters(first[0], np.hstack([one.weights for one in first]), _join_biases(first))]
    for layers in middle:
        weights = np.zeros((merged[-1].size, sum(one.size for one in layers)), layers[0].weights.dtype)
        row, column = 0, 0
        for one in layers:
            weights[row : (row := row + one.inputs), column : (column := column + one.size)] = one.weights
        merged.append(_replace_parameters(layers[0], weights, _join_biases(layers)))
    pairs = [(member.weight / total, member) for member in members]
    weights = np.vstack([fraction * member.network.layers[-1].weights for fraction, member in pairs])
    bias = np.sum([fraction * _join_biases(member.network.layers[-1:]) for fraction, member in pairs], axis=0)
    shortcuts = [fraction * member.shortcut for fraction, member in pairs if member.shortcut is not None]
    network = MLP([*merged, _replace_parameters(last[0], weights, bias)])
    return Member(network, shortcut=np.sum(shortcuts, axis=0) if shortcuts else None)


class _Pruner:
    """Prunes the merged members of `ensemble`, up to a divergence from the unpruned network of `tolerance`."""

    def __init__(self, ensemble: Ensemble, data: TrainingData, tolerance: float, deadline: float | None) -> None:
        start = time.monotonic()
        self._ensemble, self._head = ensemble, data.head
        self._merged = merged = merge_members(ensemble.members)
        self._tolerance, self._is_classifier = tolerance, bool(data.spec.classes)
        rng, expansion = np.random.default_rng(data.spec.seed), data.expansion
        rows = rng.permutation(len(data.targets))
        check_rows, fit_rows = np.split(rows, [min(_MAX_CHECK_ROWS, (len(rows) + 2) // 3)])
        self._check_x = data.expand_rows(check_rows)
        self._check_logits = merged.compute_logits(self._check_x)

        # A step between rare values may matter a great deal, so the features' statistics come from many more rows.
        compact = np.asfortranarray(data.compact[rows[:_MAX_FEATURE_ROWS]])
        masks = (expansion.column_indices == column for column in np.unique(expansion.column_indices))
        self._columns = [
            InputBlock.from_sample(np.flatnonzero(one), expansion.select(one).expand(compact)) for one in masks
        ]
        self._is_required = ~expansion.get_type_mask(BinFeature, SoftClippedFeature)

        # Some cells come from other rows, so that the reconstruction also holds for new combinations of values.
        min_count = max(_MIN_FIT_ROWS, _FIT_ROWS_PER_UNIT * merged.network.layers[0].size)
        x = data.expand_rows(np.resize(fit_rows, max(min_count, min(len(fit_rows), _MAX_FIT_ROWS))))
        for column in self._columns:
            swapped = np.flatnonzero(rng.random(len(x)) < _SWAP_PROBABILITY)
            x[np.ix_(swapped, column.indices)] = x[np.ix_(rng.integers(len(x), size=len(swapped)), column.indices)]
        self._values = merged.trace(x)
        self._output_gradients = self._sample_output_gradients(self._values[-1].z, rng)
        # An attempt takes up to about twice as long as this preparation.
        self._latest_start = math.inf if deadline is None else deadline - 2 * (time.monotonic() - start)

    @cached_property
    def _hidden_blocks(self) -> list[InputBlock]:
        return [InputBlock.from_sample(np.arange(one.y.shape[1]), one.y) for one in self._values[:-1]]

    def is_merge_accurate(self) -> bool:
        """Whether the mean of the members' logits gives about the mean of their probabilities."""
        if not self._is_classifier:
            return True
        x, logits = self._values[0].x, self._values[-1].z
        expected = self._ensemble.average(self._ensemble.project(x), self._head.convert_member_outputs)
        return (
            _compute_kl_divergence(np.log(expected.clip(1e-30)), _compute_log_probabilities(logits)) <= self._tolerance
        )

    def prune_network(self, *, prune_units: bool) -> Member | None:
        """Return the network without some bins, and with `prune_units` some hidden units; None if none is close."""
        layer_tolerance = self._tolerance / (len(self._values) if prune_units else 1.5)
        for _ in range(_MAX_ATTEMPTS):
            if time.monotonic() > self._latest_start:
                break
            member = self._prune_layers(layer_tolerance, prune_units)
            divergence = self._compute_divergence(member.compute_logits(self._check_x))
            if divergence <= self._tolerance:
                return member
            layer_tolerance *= 0.6 * self._tolerance / divergence
        return None

    def _prune_layers(self, tolerance: float, prune_units: bool) -> Member:
        """Prune from the last layer to the first, so that each reconstructs only the units that the next one keeps."""
        layers, gradients, kept_outputs = [], self._output_gradients, np.ones(self._output_gradients.shape[1], bool)
        originals = self._merged.network.layers
        for index in range(len(originals) - 1, -1, -1):
            layer = originals[index]
            weights, bias = layer.weights[:, kept_outputs], _join_biases([layer])[kept_outputs]
            if index == 0:
                pruned = prune_inputs(self._columns, weights, gradients, tolerance, self._is_required)
                layers.append(_replace_parameters(layer, pruned.weights, bias + pruned.bias_shift))
                break
            pruned = PrunedMap(np.ones(layer.inputs, bool), weights, np.zeros_like(bias))
            if prune_units:
                pruned = prune_inputs([self._hidden_blocks[index - 1]], weights, gradients, tolerance, ~pruned.is_kept)
            kept_outputs, previous, activation = (
                pruned.is_kept,
                self._values[index - 1],
                originals[index - 1].activation,
            )
            layers.append(_replace_parameters(layer, pruned.weights[kept_outputs], bias + pruned.bias_shift))
            z, y = previous.z[:, kept_outputs], previous.y[:, kept_outputs]
            gradients = activation.backward((layers[-1].weights @ gradients.T).T, z, y, activation.parameter)
        return Member(MLP(reversed(layers)), shortcut=self._merged.shortcut)

    def _sample_output_gradients(self, logits: Array, rng: np.random.Generator) -> Array:
        """Return random vectors [rows, outputs] whose covariance is the Hessian of the loss in `logits`."""
        signs = (2 * rng.integers(2, size=logits.shape) - 1).astype(logits.dtype)
        if not self._is_classifier:
            return signs
        probabilities = np.exp(_compute_log_probabilities(logits)).astype(logits.dtype)
        if logits.shape[1] == 1:
            return signs * np.sqrt(probabilities.prod(axis=1, keepdims=True))
        noise = signs * np.sqrt(probabilities)
        return np.subtract(noise, probabilities * noise.sum(axis=1, keepdims=True))

    def _compute_divergence(self, logits: Array) -> float:
        """Return the expected increase of the loss if the unpruned network were the true model."""
        if not self._is_classifier:
            return float(np.square(logits - self._check_logits).sum(axis=1).mean() / 2)
        return _compute_kl_divergence(*map(_compute_log_probabilities, (self._check_logits, logits)))


def _can_merge(ensemble: Ensemble) -> bool:
    layers = ensemble.networks[0].layers
    is_plain = all(one.norm is None and one.bias is not None for one in layers)
    is_linear_output = layers[-1].activation.name == "linear" or layers[-1].activation.to_probabilities is not None
    has_unit_wise_hidden_layers = len(layers) > 1 and not any(one.activation.is_row_wise for one in layers[:-1])
    unit_count = max(
        sum(one.size for one in same) for same in zip(*(net.layers for net in ensemble.networks), strict=True)
    )
    return is_plain and is_linear_output and has_unit_wise_hidden_layers and unit_count <= _MAX_MERGED_UNITS


def _compute_held_out_loss(data: TrainingData, rows: Array, outputs: Array) -> float:
    if data.spec.classes:
        losses = -np.log(outputs[np.arange(len(rows)), data.targets[rows]].clip(1e-4))
    else:
        losses = np.square(outputs - data.targets[rows]).sum(axis=1) / 2
    return float(losses.mean())


def _compute_log_probabilities(logits: Array) -> Array:
    logits = logits.astype(np.float64)
    if logits.shape[1] == 1:
        logits = np.hstack([np.zeros_like(logits), logits])
    logits -= logits.max(axis=1, keepdims=True)
    return logits - np.log(np.exp(logits).sum(axis=1, keepdims=True))


def _compute_kl_divergence(expected: Array, actual: Array) -> float:
    """Both arguments are log probabilities [rows, classes]."""
    return float((np.exp(expected) * (expected - actual)).sum(axis=1).mean())


def _replace_first_layers(ensemble: Ensemble, merged: DenseLayer) -> Ensemble:
    """Give each member of `ensemble` its units of the `merged` first layer."""
    ends = pairwise(accumulate((network.layers[0].size for network in ensemble.networks), initial=0))
    members = []
    for member, (start, stop) in zip(ensemble.members, ends, strict=True):
        first = _replace_parameters(merged, merged.weights[:, start:stop], _join_biases([merged])[start:stop])
        members.append(Member(MLP([first, *member.network.layers[1:]]), member.weight, member.shortcut))
    return Ensemble(tuple(members))


def _join_biases(layers: Sequence[DenseLayer]) -> Array:
    return np.concatenate([layer.bias for layer in layers if layer.bias is not None])


def _replace_parameters(layer: DenseLayer, weights: Array, bias: Array) -> DenseLayer:
    layer = copy(layer)
    layer.weights, layer.bias, (layer.inputs, layer.size) = np.ascontiguousarray(weights), bias, weights.shape
    return layer
