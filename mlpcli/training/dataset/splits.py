"""Which rows are held out. The splits are made before anything reads the target."""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from mlpcli.common.diagnostics import MlpError, Option
from mlpcli.common.formatting import format_count, quote_value
from mlpcli.model.training_summary import SplitKind
from mlpcli.nn import Array
from mlpcli.training.dataset.dataset import Dataset
from mlpcli.training.dataset.duplicates import find_copies

_PERIOD_COUNT_BY_ROW_COUNT = {300: 3, 100: 2, 0: 1}
_MAX_TIME_FRACTION = 0.6
_HELD_OUT_GROUP_FRACTION = 1 / 3


class Fold(NamedTuple):
    train: Array
    """Row indices"""
    validation: Array
    """Row indices; may be empty"""
    is_first_half: Array
    """[validation rows]: two independent halves, so that what one half selects can be scored on the other"""

    @classmethod
    def from_training_rows(cls, rows: Array) -> Fold:
        return cls(rows, rows[:0], np.zeros(0, bool))


@dataclass(frozen=True, eq=False)
class Split:
    folds: list[Fold]
    """With a split by time, one for each period, and the saved model is then fitted to all rows"""
    kind: SplitKind | None = None
    description: str = ""
    groups: Array | None = None
    """A code [rows] shared by rows that are not independent"""
    horizon: float = 0.0
    """How far the held-out times reach beyond the training times"""


def create_split(dataset: Dataset, fraction: float, fold_count: int, seed: int) -> Split:
    """Choose the kind of split that suits `dataset`, and hold out about `fraction` of the rows in each fold."""
    rows, rng, settings = np.arange(len(dataset)), np.random.default_rng(seed), dataset.settings
    if dataset.validation_row_count:
        train, validation = np.split(rows, [-dataset.validation_row_count])
        folds = [Fold(train, validation, rng.permutation(len(validation)) % 2 == 0)]
        horizon = 0.0 if dataset.times is None else _measure_horizon(np.asarray(dataset.times.values), folds)
        return Split(folds, "file", "the rows of the validation table", horizon=horizon)
    if not fraction:
        return Split([Fold.from_training_rows(rows)])
    if dataset.times is not None:
        return _split_by_time(dataset, fraction, rng)

    groups, kind, description = dataset.groups, "group", f"whole groups of {quote_value(settings.group or '')}"
    if groups is None and not settings.split:
        groups = find_copies(dataset.inputs, dataset.targets.values)
        description = "rows together with all their copies, since the table repeats rows"
    if groups is None:
        kind, description = "random", "random rows" + ", stratified by class" * bool(dataset.targets.classes)
    _, first_rows, units = np.unique(rows if groups is None else groups, return_index=True, return_inverse=True)
    strata = dataset.targets.values[first_rows] if dataset.targets.classes else np.zeros(len(first_rows), np.intp)
    folds = _split_units(units, strata, fraction, fold_count, rng)
    if any(len(fold.validation) for fold in folds):
        return Split(folds, kind, description, groups)  # type: ignore[arg-type]
    if settings.group:
        raise MlpError(t"{Option('group')} leaves too few groups to hold one out", found=str(len(first_rows)))
    return Split(folds[:1])


def _split_units(units: Array, strata: Array, fraction: float, fold_count: int, rng: np.random.Generator) -> list[Fold]:
    """Hold out `fraction` of each stratum's units, with as little overlap between the folds as possible.

    `units` [rows] indexes `strata`. A stratum of one unit is never held out, since no member could learn it.
    """
    order = rng.permutation(len(strata))
    order = order[np.argsort(strata[order], kind="stable")]
    _, starts, sizes = np.unique(strata[order], return_index=True, return_counts=True)
    # Each stratum's units are spaced evenly around a circle, of which each fold holds out an arc.
    ranks = np.arange(len(strata)) - starts.repeat(sizes) + rng.random(len(sizes)).repeat(sizes)
    positions, is_first_half = np.empty(len(strata)), np.empty(len(strata), bool)
    positions[order] = np.where(sizes.repeat(sizes) > 1, ranks / sizes.repeat(sizes), np.nan)
    is_first_half[order] = np.arange(len(strata)) % 2 == 0
    folds = []
    for index in range(fold_count):
        is_held_out = ((positions - index / fold_count) % 1 < fraction)[units]
        validation = np.flatnonzero(is_held_out & ~is_held_out.all())
        train = np.flatnonzero(~is_held_out | is_held_out.all())
        folds.append(Fold(train, validation, is_first_half[units[validation]]))
    return folds


def _split_by_time(dataset: Dataset, fraction: float, rng: np.random.Generator) -> Split:
    """Hold out consecutive periods at the end. Each is predicted from all the rows before it."""
    assert dataset.times
    times, groups, name = np.asarray(dataset.times.values), dataset.groups, quote_value(dataset.times.name)
    known = np.sort(times[~np.isnan(times)])
    period_count = next(count for rows, count in _PERIOD_COUNT_BY_ROW_COUNT.items() if len(known) >= rows)
    total = min(fraction * (2 if period_count > 1 else 1), max(fraction, _MAX_TIME_FRACTION))
    later = known[known > known[0]] if len(known) else known
    if not len(later):
        raise MlpError(t"{Option('time')} needs at least two different times", location=f"column {name}")
    start_rows = len(known) * (1 - total * np.arange(period_count, 0, -1) / period_count)
    starts = np.unique(known[start_rows.astype(int)].clip(later[0]))

    folds = []
    for start, stop in pairwise([*starts, np.inf]):
        is_train, is_validation = ~(times >= start), (times >= start) & (times < stop)
        if groups is not None:
            # Groups that begin in the period are held out, and some of those that continue from before it.
            is_held_out = rng.random(groups.max() + 1) < _HELD_OUT_GROUP_FRACTION
            is_held_out &= np.bincount(groups, is_validation) > 0
            is_held_out |= np.bincount(groups, is_train) == 0
            if (is_validation & is_held_out[groups]).any() and (is_train & ~is_held_out[groups]).any():
                is_train, is_validation = is_train & ~is_held_out[groups], is_validation & is_held_out[groups]
        validation = np.flatnonzero(is_validation)
        validation = validation[np.argsort(times[validation], kind="stable")]
        folds.append(Fold(np.flatnonzero(is_train), validation, np.arange(len(validation)) < len(validation) / 2))
    description = f"the latest rows by {name}, in {format_count(len(folds), 'period')}"
    if groups is not None:
        description += f", and whole groups of {quote_value(dataset.settings.group or '')}"
    return Split(folds, "time", description, groups, _measure_horizon(times, folds))


def _measure_horizon(times: Array, folds: list[Fold]) -> float:
    times = np.nan_to_num(times, nan=np.nanmin(times))
    return max(0.0, *(float(times[fold.validation].max() - times[fold.train].max()) for fold in folds))
