"""Input columns that alone predict the target almost perfectly."""

from collections.abc import Iterator

import numpy as np

from mlpcli.common.diagnostics import Diagnostic, Option, create_warning
from mlpcli.common.formatting import quote_value
from mlpcli.nn import Array
from mlpcli.training.dataset.codes import compute_codes, to_series
from mlpcli.training.dataset.dataset import Dataset

_MIN_ROWS = 30
_MAX_ROWS = 4_000
_MIN_CLASS_R2 = 0.95
_MIN_RANK_R2 = 0.98


def find_leaks(dataset: Dataset, groups: Array | None) -> Iterator[Diagnostic]:
    """Yield a warning for each leaking column. Only one row of each of `groups` [rows] is used.

    With the rows sorted by one column, each target is compared with the next. Half of the mean squared difference
    estimates the error of the best model of that column, whether by its values or by being missing.
    """
    rng = np.random.default_rng(0)
    rows = rng.permutation(len(dataset))
    if groups is not None:
        rows = rows[np.sort(np.unique(groups[rows], return_index=True)[1])]
    y_true, class_count = dataset.targets.values, len(dataset.targets.classes)
    if class_count and len(rows) > _MAX_ROWS:  # a rare class must not be sampled away
        counts = np.bincount(y_true[rows])
        rows = rows[rng.random(len(rows)) * counts[y_true[rows]] < _MAX_ROWS / class_count]
    rows = rows[:_MAX_ROWS]
    if len(rows) < _MIN_ROWS or len(dataset.inputs) < 2:
        return
    if class_count:
        targets = y_true[rows, None] == np.unique(y_true[rows])
    else:
        targets = np.stack([np.sort(values).searchsorted(values) for values in y_true[rows].T], axis=1)
    targets = targets.astype(np.float32)
    if not (variance := targets.var(axis=0).sum()):
        return

    for column in dataset.inputs:
        order = np.argsort(compute_codes(to_series(column.take(rows))), kind="stable")
        r2 = 1 - np.square(np.diff(targets[order], axis=0)).sum(axis=1).mean() / (2 * variance)
        if r2 >= (_MIN_CLASS_R2 if class_count else _MIN_RANK_R2) and column.name != dataset.settings.time:
            yield create_warning(
                t"{quote_value(column.name)} alone predicts the target almost perfectly (r2 {r2:.3f}); if it is "
                t"not known when you predict, leave it out with {Option('drop', column.name)}"
            )
