"""The weights of the candidates in the ensemble, by greedy selection on held-out rows (Caruana et al. 2004)."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from copy import replace

import numpy as np

from mlpcli.model.ensemble import Ensemble
from mlpcli.nn import Array
from mlpcli.training.dataset.splits import Fold
from mlpcli.training.ensemble.member_fit import MemberFit
from mlpcli.training.ensemble.training_data import TrainingData

_SELECTION_STEPS_PER_CANDIDATE = 2


def select_weights(error_products: Array) -> Array:
    """Return the weights [candidates], with a sum of 1, that greedy selection with replacement finds.

    `error_products` [candidates, candidates] holds the inner products of the candidates' residuals, so the squared
    error of the weights w is `w @ error_products @ w`.
    """
    identity = np.eye(len(error_products))
    counts, steps = np.zeros(len(identity)), []
    for total in range(1, _SELECTION_STEPS_PER_CANDIDATE * len(identity) + 1):
        trials = (counts + identity) / total
        errors = np.vecdot(trials @ error_products, trials)
        counts[errors.argmin()] += 1
        steps.append((errors.min(), counts / total))
    return min(steps, key=lambda step: step[0])[1]


def create_ensemble(fits: Sequence[MemberFit], weights: Array) -> Ensemble:
    """Return the members of `fits`, which share the `weights` [candidates] of their candidates equally."""
    counts = Counter(fit.task.candidate_index for fit in fits)
    member_weights = [weights[fit.task.candidate_index] / counts[fit.task.candidate_index] for fit in fits]
    pairs = zip(fits, member_weights, strict=True)
    return Ensemble(tuple(replace(fit.member, weight=float(one / max(member_weights))) for fit, one in pairs if one))


class Blend:
    """Compares the candidates of `fits` on the folds that all of them were trained on. `weights` is the result."""

    def __init__(self, data: TrainingData, folds: Sequence[Fold], fits: Sequence[MemberFit], candidate_count: int):
        self._data, self._folds = data, folds
        grouped: dict[int, dict[int, list[Array]]] = defaultdict(lambda: defaultdict(list))
        for fit in fits:
            grouped[fit.task.fold_index][fit.task.candidate_index].append(fit.held_out_outputs)
        self._outputs = {
            fold_index: {candidate: np.mean(outputs, axis=0) for candidate, outputs in sorted(by_candidate.items())}
            for fold_index, by_candidate in grouped.items()
        }
        candidates = sorted({fit.task.candidate_index for fit in fits})
        self._shared_folds = [index for index, outputs in self._outputs.items() if len(outputs) == len(candidates)]
        products = np.zeros((2, len(candidates), len(candidates)))
        if len(candidates) > 1:
            products += sum(map(self._compute_error_products, self._shared_folds))
        weights = np.zeros((3, candidate_count))
        weights[:, candidates] = [select_weights(one) for one in (products.sum(axis=0), *products)]
        self.weights, *self._half_weights = weights

    def compute_held_out_outputs(self) -> tuple[Array, Array]:
        """Return the held-out rows and their blended outputs [rows, outputs].

        A row that took part in the selection gets the weights that the other half of the rows selected.
        """
        data = self._data
        total = np.zeros((len(data.targets), len(data.head.output_names)), data.spec.dtype)
        counts = np.zeros(len(total), np.float32)
        for fold_index, outputs in self._outputs.items():
            fold, weights = self._folds[fold_index], self.weights[None]
            if fold_index in self._shared_folds:
                weights = np.where(fold.is_first_half[:, None], self._half_weights[1], self._half_weights[0])
            for candidate, values in outputs.items():
                total[fold.validation] += weights[:, candidate, None] * values
                counts[fold.validation] += weights[:, candidate]
        rows = np.flatnonzero(counts)
        return rows, total[rows] / counts[rows, None]

    def _compute_error_products(self, fold_index: int) -> Array:
        """Return the residuals' inner products [halves, candidates, candidates] on the fold `fold_index`."""
        data, fold = self._data, self._folds[fold_index]
        targets = data.targets[fold.validation]
        if data.spec.classes:
            targets = targets[:, None] == np.arange(len(data.spec.classes))
        residuals = np.array(list(self._outputs[fold_index].values()), np.float64) - targets
        if data.weights is not None:
            residuals *= np.sqrt(data.weights[fold.validation, None])
        halves = (residuals[:, half] for half in (fold.is_first_half, ~fold.is_first_half))
        return np.array([np.tensordot(half, half, ((1, 2), (1, 2))) for half in halves])
