"""The default spec. docs/accuracy.md gives the reasons for its parts."""

import math
from copy import replace

from mlpcli.spec.schema import LayerSpec, Spec
from mlpcli.spec.training import CandidateSpec
from mlpcli.training.dataset.dataset import Dataset
from mlpcli.training.ensemble.hyperparameters import MIN_ROWS_FOR_SPLIT

_HIDDEN_LAYER_COUNT = 3
_HIDDEN_SIZE_BY_ROW_COUNT = {100_000: 64, 6_000: 48, 0: 40}
_MIN_ROWS_FOR_CANDIDATES = 700  # with fewer, the held-out rows cannot tell the candidates apart
_MIN_ROWS_FOR_TWO_FOLDS = 10_000
_LARGE_ROW_COUNT = 100_000  # beyond it the members differ little, and take long
_VALIDATION_FRACTION, _MAX_VALIDATION_ROWS = 0.15, 50_000
_STEPS_PER_EPOCH, _MIN_STEPS_PER_EPOCH, _MIN_BATCH_SIZE = 16, 4, 64
_MAX_BATCH_SIZE_BY_ROW_COUNT = {400_000: 1024, 0: 512}
_PATIENCE_STEPS, _MIN_PATIENCE, _MAX_PATIENCE = 220, 3, 25
_MAX_STEPS, _MIN_EPOCHS, _MAX_EPOCHS = 1_800, 4, 150

_CANDIDATES = [CandidateSpec(gates="sparse"), CandidateSpec(gates="dense", column_dropout=0.25)]
_TIME_LIMIT_CANDIDATES = [
    CandidateSpec(hidden_size=96, gates="dense", bin_scale=3.0, column_dropout=0.1),
    CandidateSpec(gate_shrinkage=5.0, column_dropout=0.1),
    CandidateSpec(gates="dense", bin_scale=0.2, column_dropout=0.1),
    CandidateSpec(hidden_size=96, weight_decay=0.3, gate_shrinkage=0.3),
    CandidateSpec(learning_rate=0.003, weight_decay=3.0, gates="dense", column_dropout=0.4),
]

RECIPE_COMMENTS = {
    "inputs": "the columns to learn from",
    "layers": "the last one decides the task",
    "log_target": "fit the target's logarithm",
    "categorical": "columns whose numbers are labels",
    "text": "columns of free text",
    "group": "its groups of rows are held out together",
    "time": "the latest rows by this column are held out",
    "epochs": "at most",
    "optimizer": "or adamw, or sgd",
    "learning_rate_drops": "how often to lower the learning rate on a plateau",
    "weight_decay": "shrinks the weights toward 0",
    "patience": "stop after this many epochs without improvement",
    "monitor": "what early stopping minimizes",
    "validation": "the fraction of rows that each member holds out, for early stopping",
    "bins": "quantile bins for each numeric column; 0 only standardizes it",
    "column_dropout": "the highest rate at which columns are hidden in training",
    "shortcut": "a linear path from the numeric columns to the output",
    "ensemble": "the number of networks that are trained and averaged",
    "candidates": "settings to compare on held-out rows, and blend",
    "compress": "merge the networks and prune them, for faster scoring",
}


def create_default_spec(dataset: Dataset) -> Spec:
    """Return the spec that `train` uses for `dataset` when it is given none. It depends on the row count."""
    targets, row_count, has_time_limit = dataset.targets, len(dataset), dataset.settings.time_limit is not None
    is_tiny, is_large = row_count < MIN_ROWS_FOR_SPLIT, row_count > _LARGE_ROW_COUNT
    hidden = [LayerSpec(_get_by_row_count(_HIDDEN_SIZE_BY_ROW_COUNT, row_count), "hardswish")] * _HIDDEN_LAYER_COUNT
    last = LayerSpec(len(targets.classes or targets.names), "softmax" if targets.classes else "linear", init="zeros")

    validation = max(0.01, round(min(_VALIDATION_FRACTION, _MAX_VALIDATION_ROWS / row_count), 2))
    fitted_count = row_count * (1 - validation)
    batch_size = _choose_batch_size(fitted_count, _get_by_row_count(_MAX_BATCH_SIZE_BY_ROW_COUNT, row_count))
    epoch_steps = max(1, round(fitted_count / batch_size))
    has_candidates = has_time_limit or (row_count >= _MIN_ROWS_FOR_CANDIDATES and not is_large)
    step_factor = (1 + is_large) * (1 + has_time_limit)
    fold_count = 2 if is_tiny or row_count >= _MIN_ROWS_FOR_TWO_FOLDS else 4
    if has_time_limit and not is_tiny:
        fold_count += 2
    training = replace(
        dataset.settings,
        epochs=min(_MAX_EPOCHS, max(_MIN_EPOCHS, round(_MAX_STEPS * step_factor / epoch_steps))),
        batch_size=batch_size,
        optimizer="muon",
        learning_rate=0.008,
        learning_rate_drops=1,
        weight_decay=0.1 if is_large else 0.8,
        patience=min(_MAX_PATIENCE, max(_MIN_PATIENCE, math.ceil(_PATIENCE_STEPS / epoch_steps))),
        monitor="brier" if targets.classes else "loss",
        validation=0.0 if is_tiny else validation,
        bins=16,
        column_dropout=0.0 if has_candidates or is_tiny or is_large else 0.1,
        shortcut=True,
        ensemble=fold_count,
        candidates=_CANDIDATES + _TIME_LIMIT_CANDIDATES * has_time_limit if has_candidates else None,
        compress=True,
    )
    return Spec(inputs=[column.name for column in dataset.inputs], layers=[*hidden, last], training=training)


def create_backtest_spec(spec: Spec) -> Spec:
    """Return a cheaper `spec` for each period of a split by time, whose networks are scored but not saved."""
    size = 1 if spec.training.candidates else min(spec.training.ensemble, 2)
    return replace(spec, training=replace(spec.training, ensemble=size, compress=False))


def _get_by_row_count(values: dict[int, int], row_count: int) -> int:
    return next(value for min_row_count, value in values.items() if row_count >= min_row_count)


def _choose_batch_size(row_count: float, max_size: int) -> int:
    """Return a multiple of 16, which column dropout divides evenly."""
    size = min(max_size, max(_MIN_BATCH_SIZE, row_count / _STEPS_PER_EPOCH), row_count / _MIN_STEPS_PER_EPOCH)
    return max(16, int(size) // 16 * 16)
