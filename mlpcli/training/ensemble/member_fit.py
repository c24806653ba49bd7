"""The epoch loop of one member: the learning-rate schedule and the conditions for stopping."""

import math
import time
from collections.abc import Callable
from copy import replace
from statistics import fmean
from typing import NamedTuple

import numpy as np

from mlpcli.common.diagnostics import MlpError
from mlpcli.model.ensemble import Member, replace_input_matrices
from mlpcli.nn import Array
from mlpcli.spec.schema import Spec
from mlpcli.training.ensemble.early_stopping import EarlyStopping
from mlpcli.training.ensemble.gates import get_usable_features
from mlpcli.training.ensemble.hyperparameters import Hyperparameters
from mlpcli.training.ensemble.network_trainer import NetworkTrainer
from mlpcli.training.ensemble.training_data import EpochRecord, MemberHistory, TrainingData

_DIVERGENCE_LOSS_RATIO = 1e4
_LEARNING_RATE_DROP = 0.3
_FIRST_DROP_PROGRESS = 0.75  # the fraction of the epochs after which the first drop is forced
_CONVERGED_LOSS_RATIO, _CONVERGED_PROGRESS_RATIO = 0.05, 0.97


class MemberTask(NamedTuple):
    spec: Spec
    hyperparameters: Hyperparameters
    candidate_index: int
    member_index: int
    """Selects the random streams"""
    fold_index: int
    train_rows: Array
    validation_rows: Array
    is_first_half: Array
    """The arrays of the `Fold`. A worker process would have to import polars to unpickle that class."""
    deadline: float | None

    def is_past_deadline(self) -> bool:
        return self.deadline is not None and time.monotonic() >= self.deadline


class MemberFit(NamedTuple):
    task: MemberTask
    member: Member
    """On all the features of the expansion"""
    history: MemberHistory
    held_out_outputs: Array
    """[validation rows, outputs], in the form that the ensemble averages"""
    is_converged: bool
    is_timed_out: bool


@np.errstate(all="ignore")
def fit_member(data: TrainingData, task: MemberTask, on_epoch: Callable[[EpochRecord], None]) -> MemberFit:
    """Train the network of `task` with the features that its fold may use."""
    is_used = get_usable_features(data.expansion, task.spec.training, task.fold_index)
    data = replace(data, spec=task.spec, expansion=data.expansion.select(is_used))
    hyperparameters, has_validation = task.hyperparameters, len(task.validation_rows) > 0
    trainer = NetworkTrainer(data, hyperparameters, task.member_index, task.train_rows)
    stopping = EarlyStopping(data, trainer.store, task.validation_rows, task.is_first_half)
    if has_validation and trainer.shortcut and trainer.shortcut.passthrough is not None:
        stopping.evaluate_epoch(trainer.create_member(), 0)  # the free-text scores alone may be the best model

    records: list[EpochRecord] = []
    drop_count, drop_epoch, is_timed_out = 0, 0, False
    for epoch in range(1, hyperparameters.epochs + 1):
        loss = trainer.run_epoch(task.is_past_deadline)
        _check_divergence(trainer, loss, epoch, hyperparameters.learning_rate)
        validation = stopping.evaluate_epoch(trainer.create_member(), epoch) if has_validation else ()
        records.append(EpochRecord(task.member_index, epoch, loss, *validation))
        on_epoch(records[-1])
        if is_timed_out := task.is_past_deadline():
            break
        stalled_epochs = epoch - max(stopping.best_epoch, drop_epoch) if has_validation else 0
        is_stalled = stalled_epochs * (1 + drop_count) >= hyperparameters.patience
        # A member that peaked early is overfitting, which a lower learning rate does not cure.
        is_plateau = is_stalled and stopping.best_epoch > hyperparameters.patience
        is_late = not drop_count and epoch >= math.floor(_FIRST_DROP_PROGRESS * hyperparameters.epochs)
        if drop_count < task.spec.training.learning_rate_drops and (is_plateau or is_late):
            trainer.scale_learning_rates(_LEARNING_RATE_DROP)
            drop_count, drop_epoch = drop_count + 1, epoch
        elif is_stalled:
            break

    def restore_features(matrix: Array) -> Array:
        full = np.zeros((len(is_used), matrix.shape[1]), matrix.dtype)
        full[is_used] = matrix
        return full

    trainer.fold_centers(member := stopping.best_member or trainer.create_member())
    best_epoch = stopping.best_epoch if stopping.best_member else len(records)
    is_converged = best_epoch < hyperparameters.epochs or _has_converged(records, trainer.initial_loss or 0)
    outputs = data.head.convert_member_outputs(stopping.outputs, member.network.layers[-1])
    history = MemberHistory(records, best_epoch)
    return MemberFit(
        task, replace_input_matrices(member, restore_features), history, outputs, is_converged, is_timed_out
    )


def _check_divergence(trainer: NetworkTrainer, loss: float, epoch: int, learning_rate: float) -> None:
    is_bounded = loss <= _DIVERGENCE_LOSS_RATIO * max(1.0, trainer.initial_loss or 0)
    if not (is_bounded and np.isfinite(trainer.backpropagation.parameters).all()):
        raise MlpError(
            f"training diverged in epoch {epoch}",
            found=f"a loss of {loss:.3g}, from {trainer.initial_loss:.3g} at the start",
            hint=f"set a learning_rate well below {learning_rate:g}, or omit `init`",
        )


def _has_converged(records: list[EpochRecord], initial_loss: float) -> bool:
    """Whether the loss of the last fifth of `records` is close to zero, or close to that of the fifth before it."""
    losses = [record.loss if record.validation_loss is None else record.validation_loss for record in records]
    window = math.ceil(len(losses) / 5)
    last, previous = fmean(losses[-window:]), fmean(losses[-2 * window : -window] or [initial_loss])
    return last <= _CONVERGED_LOSS_RATIO * initial_loss or last >= _CONVERGED_PROGRESS_RATIO * previous
