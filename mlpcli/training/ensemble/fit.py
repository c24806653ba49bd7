"""Fits an ensemble to the folds of a split: which members to train, and in what order."""

import time
from collections.abc import Iterable, Sequence
from copy import replace
from itertools import count, product
from statistics import fmean

import numpy as np

from mlpcli.common.limits import MAX_PARAMETERS, check_limit
from mlpcli.common.parallel import limit_blas_threads
from mlpcli.common.resources import check_memory
from mlpcli.nn import Array
from mlpcli.training.dataset.splits import Fold
from mlpcli.training.ensemble.blend import Blend, create_ensemble
from mlpcli.training.ensemble.compression import compress_ensemble
from mlpcli.training.ensemble.hyperparameters import resolve_candidates, resolve_hyperparameters
from mlpcli.training.ensemble.member_fit import MemberFit, MemberTask
from mlpcli.training.ensemble.training_data import Budget, EnsembleFit, EpochRecord, TrainingData
from mlpcli.training.ensemble.worker_pool import WorkerPool

_COPIES_IN_TRAINING = 8  # the weights, their gradients, two moments, the average and snapshots
_MIN_ROWS_FOR_WORKERS = 700  # a smaller table is fitted in about the time that a process takes to start
_MIN_BATCH_COST_FOR_BLAS_THREADS = 8_000_000  # multiply-adds
_FIRST_CANDIDATE_COUNT, _FIRST_FOLD_COUNT = 2, 2
_MAX_MEMBERS = 32  # that a time limit can lead to
# The part of a time limit that is kept for compressing, scoring and writing.
_RESERVED_SECONDS, _RESERVED_SECONDS_PER_ROW, _RESERVED_FRACTION = 1.0, 2e-6, 0.12
_SCORING_SECONDS = 0.6
_MIN_SECONDS_FOR_WORKERS = 1.5


def fit_ensemble(
    data: TrainingData, folds: Sequence[Fold], budget: Budget, backtests: Sequence[EnsembleFit] = ()
) -> EnsembleFit:
    """Fit the members of `data.spec`, which take `folds` in turn.

    With `backtests`, the fits of earlier periods, there are no validation rows, and those fits decide the candidates'
    weights and epochs.
    """
    search = _EnsembleSearch(data, folds, budget)
    with (
        limit_blas_threads(search.blas_thread_count),
        WorkerPool(data, search.process_count - 1, search.report_epoch) as pool,
    ):
        weights = search.repeat_backtests(pool, backtests) if backtests else search.compare_candidates(pool)

    fits = [fit for fit in search.fits if weights[fit.task.candidate_index]]
    ensemble = create_ensemble(fits, weights)
    rows, outputs = search.create_blend().compute_held_out_outputs()
    deadline = budget.deadline and budget.deadline - _SCORING_SECONDS
    if data.spec.training.compress and (deadline is None or time.monotonic() < deadline):
        # With no held-out rows of its own, the fit of the latest period stands in.
        scored = (backtests[-1].held_out_rows, backtests[-1].held_out_outputs) if backtests else (rows, outputs)
        with limit_blas_threads(1):
            ensemble = compress_ensemble(ensemble, data, *scored, deadline)
    best_epochs = [
        [fit.history.best_epoch for fit in search.fits if fit.task.candidate_index == index]
        for index in range(len(weights))
    ]
    return EnsembleFit(
        ensemble,
        [fit.history for fit in fits],
        rows,
        outputs,
        is_converged=any(fit.is_converged for fit in fits),
        candidate_weights=weights,
        candidate_epochs=[round(fmean(epochs or [0])) for epochs in best_epochs],
        is_timed_out=search.is_timed_out,
    )


class _EnsembleSearch:
    """Trains members in rounds, and collects them in `fits`."""

    def __init__(self, data: TrainingData, folds: Sequence[Fold], budget: Budget) -> None:
        self._data, self._folds, self._budget = data, folds, budget
        self._specs, self._size = resolve_candidates(data.spec), data.spec.training.ensemble
        row_count = len(folds[0].train) + len(folds[0].validation)
        self._hyperparameters = [resolve_hyperparameters(spec.training, row_count) for spec in self._specs]
        self._member_indices, self._planned_count = count(), self._size
        self._deadline = budget.deadline
        if budget.deadline is not None:
            remaining = budget.deadline - time.monotonic()
            reserve = _RESERVED_SECONDS + _RESERVED_SECONDS_PER_ROW * row_count + _RESERVED_FRACTION * remaining
            self._deadline = budget.deadline - min(reserve, remaining / 2)
        self.fits: list[MemberFit] = []
        self.is_timed_out = False

        round_size = max(self._size, min(len(self._specs), _FIRST_CANDIDATE_COUNT))
        is_brief = self._deadline is not None and self._deadline - time.monotonic() < _MIN_SECONDS_FOR_WORKERS
        self.process_count = 1 if is_brief or row_count < _MIN_ROWS_FOR_WORKERS else min(budget.cpu_count, round_size)
        parameter_count = max(spec.count_parameters(len(data.expansion)) for spec in self._specs)
        check_limit(parameter_count * self._size, MAX_PARAMETERS, "parameters")
        copy_count = _COPIES_IN_TRAINING * self.process_count + 2 * self._size
        check_memory(
            parameter_count * np.dtype(data.spec.dtype).itemsize * copy_count, "the network", "use smaller layers"
        )
        is_large = parameter_count * self._hyperparameters[0].batch_size > _MIN_BATCH_COST_FOR_BLAS_THREADS
        self.blas_thread_count = budget.cpu_count if is_large and round_size == 1 else 1

    def report_epoch(self, record: EpochRecord) -> None:
        self._budget.on_epoch(record, self._planned_count)

    def create_blend(self) -> Blend:
        return Blend(self._data, self._folds, self.fits, len(self._specs))

    def compare_candidates(self, pool: WorkerPool) -> Array:
        """Train the first candidates on the first folds, and the better one on the others. Return their weights."""
        slots, has_validation = range(self._size), any(len(fold.validation) for fold in self._folds)
        candidates = range(len(self._specs) if has_validation else 1)
        if len(candidates) == 1:
            self._run_round(pool, product(candidates, slots))
        else:
            first_slots, other_slots = slots[:_FIRST_FOLD_COUNT], slots[_FIRST_FOLD_COUNT:]
            self._planned_count = _FIRST_CANDIDATE_COUNT * len(first_slots) + len(other_slots)
            self._run_round(pool, product(candidates[:_FIRST_CANDIDATE_COUNT], first_slots))
            self._run_round(pool, product([int(self.create_blend().weights.argmax())], other_slots))
        if self._deadline is not None and has_validation and self._data.spec.training.candidates:
            self._use_remaining_time(pool)
        return self.create_blend().weights

    def repeat_backtests(self, pool: WorkerPool, backtests: Sequence[EnsembleFit]) -> Array:
        """Train the candidates that `backtests` selected, for the epochs that they took. Return their weights."""
        weights = np.mean([fit.candidate_weights for fit in backtests], axis=0)
        for index in np.flatnonzero(weights):
            old = self._hyperparameters[index]
            epochs = np.median([fit.candidate_epochs[index] for fit in backtests if fit.candidate_weights[index]])
            self._hyperparameters[index] = replace(
                old, epochs=max(round(epochs), min(old.epochs, old.patience // 2), 1)
            )
        self._run_round(pool, self._allocate_slots(weights))
        return weights

    def _use_remaining_time(self, pool: WorkerPool) -> None:
        """Train each candidate on every fold, and then more members of those in the blend."""
        trained = {(fit.task.candidate_index, fit.task.fold_index) for fit in self.fits}
        for candidate in range(len(self._specs)):
            slots = [slot for slot in range(self._size) if (candidate, slot % len(self._folds)) not in trained]
            if not self._run_round(pool, product([candidate], slots), is_optional=True):
                return
        while True:
            weights = self.create_blend().weights
            counts = np.bincount([fit.task.candidate_index for fit in self.fits], minlength=len(weights))
            if counts[weights > 0].sum() + self._size > _MAX_MEMBERS:
                return
            if not self._run_round(
                pool, product([int((weights / counts).argmax())], range(self._size)), is_optional=True
            ):
                return

    def _allocate_slots(self, weights: Array) -> list[tuple[int, int]]:
        """Divide the ensemble's slots among the candidates in proportion to `weights`."""
        counts, pairs = np.zeros(len(weights)), []
        for slot in range(self._size):
            candidate = int((weights / (counts + 0.5)).argmax())
            counts[candidate] += 1
            pairs.append((candidate, slot))
        return pairs

    def _create_task(self, candidate: int, slot: int) -> MemberTask:
        spec, hyperparameters, fold_index = (
            self._specs[candidate],
            self._hyperparameters[candidate],
            slot % len(self._folds),
        )
        member_index, fold = next(self._member_indices), self._folds[fold_index]
        return MemberTask(spec, hyperparameters, candidate, member_index, fold_index, *fold, self._deadline)

    def _run_round(self, pool: WorkerPool, pairs: Iterable[tuple[int, int]], *, is_optional: bool = False) -> bool:
        """Train a member for each (candidate, slot) of `pairs`, and return whether all of them finished in time."""
        tasks = [self._create_task(candidate, slot) for candidate, slot in pairs]
        if not tasks:
            return True
        self._planned_count = max(self._planned_count, tasks[-1].member_index + 1)
        fits = pool.run_tasks(tasks, is_first_required=not self.fits)
        finished = [fit for fit in fits if not fit.is_timed_out]
        is_complete = len(finished) == len(tasks)
        if is_complete or not is_optional:
            # An interrupted member would only dilute finished ones. Candidates need a shared fold to be compared.
            kept = finished if finished or self.fits else fits
            self.fits += [
                fit for fit in kept if is_complete or fit.task.candidate_index == kept[0].task.candidate_index
            ]
            self.is_timed_out |= not is_complete
        return is_complete
