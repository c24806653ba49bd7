"""The scaling and the features of one signal. docs/accuracy.md gives the reasons for these choices."""

from copy import replace
from itertools import pairwise

import numpy as np

from mlpcli.common.statistics import compute_mean_and_std
from mlpcli.encoders.base import FitContext
from mlpcli.encoders.features import AnyFeature, BinFeature, SoftClippedFeature, ValueFeature
from mlpcli.encoders.signal import Signal
from mlpcli.encoders.target_steps import find_target_steps
from mlpcli.nn import Array

_SOFT_LIMIT = 3.0
_MIN_BIN_ROWS = 20
_MAX_STEP_ROWS, _MAX_STEP_CLASSES = 50_000, 8


@np.errstate(all="ignore")
def fit_scaling(signal: Signal, sample: Array, context: FitContext) -> Signal:
    """Return the unscaled `signal` with the center and scale of the finite values `sample` [n]."""
    values = signal.compute(sample)
    if len(values) == 0 or values.min() == values.max():
        return replace(signal, scale=0.0)
    if signal.function in ("sin", "cos"):
        return signal
    if context.settings.bins:
        low, center, high = np.quantile(values, [0.25, 0.5, 0.75])
        dispersion = high - low or values.max() / 2 - values.min() / 2
    else:
        center, dispersion = compute_mean_and_std(values)
    return replace(signal, center=float(center), scale=1 / max(float(dispersion), 1e-300))


def fit_features(signal: Signal, source: int, sample: Array, values: Array, context: FitContext) -> list[AnyFeature]:
    """Return the features of `signal`, the compact value `source`.

    `sample` [n] holds finite training values, and `values` [rows] the whole column, for features that read the target.
    """
    if not context.settings.bins:
        return [ValueFeature(source=source)]
    if not signal.scale or signal.function in ("sin", "cos"):
        return [SoftClippedFeature(_SOFT_LIMIT, source=source)]
    distinct, counts = np.unique(signal.transform(sample), return_counts=True)
    features: list[AnyFeature] = [ValueFeature(float(distinct[0]), float(distinct[-1]), source=source)]
    if len(distinct) <= 2:
        return features
    bins = list(pairwise(_compute_bin_edges(distinct, counts, context.settings.bins)))
    features += [SoftClippedFeature(_SOFT_LIMIT, source=source)]
    features += [BinFeature(low, high, source=source) for low, high in bins if len(bins) > 1]
    for fold, rows in enumerate(context.fold_rows):
        steps = _fit_steps(signal, values, rows[:: 1 + len(rows) // _MAX_STEP_ROWS], context)
        features += [BinFeature(*step, source=source, fold=fold) for step in steps if step not in bins]
    return features


def _compute_bin_edges(distinct: Array, counts: Array, bin_count: int) -> list[float]:
    """Quantiles in which a repeated value counts for at most one bin, so a mostly constant column has bins too."""
    ranks = np.minimum(counts, counts.sum() / bin_count).cumsum()
    bin_count = int(min(bin_count, max(2, ranks[-1] / _MIN_BIN_ROWS)))
    edges = np.unique(distinct[ranks.searchsorted(np.linspace(0, ranks[-1], bin_count + 1) - 1e-6)])
    return edges[np.diff(edges.astype(np.float64), prepend=-np.inf) > 1e-30].tolist()


def _fit_steps(signal: Signal, values: Array, rows: Array, context: FitContext) -> list[tuple[float, float]]:
    rows = rows[~np.isnan(values[rows])]
    targets = context.targets[rows]
    if context.class_count:
        frequent = np.argsort(-np.bincount(targets, minlength=2), kind="stable")
        targets = targets[:, None] == frequent[: min(context.class_count - 1, _MAX_STEP_CLASSES)]
    return find_target_steps(signal.transform(values[rows]), targets)
