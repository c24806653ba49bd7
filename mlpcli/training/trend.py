"""A linear trend in time. It is subtracted before the networks are fitted, and added back as their shortcut."""

from copy import replace

import numpy as np

from mlpcli.encoders.features import BinFeature, TrendFeature
from mlpcli.model.ensemble import Ensemble
from mlpcli.nn import Array
from mlpcli.nn.activations import get_activation
from mlpcli.training.ensemble.training_data import TrainingData

_MAX_ROWS = 10_000
_RIDGE_PENALTY = 1.0
_MIN_SLOPE_RATIO = 0.4
_STANDARD_ERRORS = 3.0
_RECENT_FRACTION = 0.2


def fit_trend(data: TrainingData, rows: Array) -> Array | None:
    """Return a shortcut [features, targets] that is zero but for the trend, or None if `rows` show no steady trend."""
    expansion, last = data.expansion, data.spec.layers[-1]
    is_trend = expansion.get_type_mask(TrendFeature)
    if not is_trend.any() or get_activation(last.activation).name != "linear" or last.norm:
        return None
    rows = rows[:: 1 + len(rows) // _MAX_ROWS]
    time_index = expansion.compact_indices[is_trend][0]
    times, targets = data.compact[rows, time_index].astype(np.float64), data.targets[rows]
    # The other columns are regressed out, so that a change in their mix is not taken for a trend.
    is_covariate = (expansion.compact_indices != time_index) & ~expansion.get_type_mask(BinFeature)
    design = np.column_stack([times, expansion.select(is_covariate).expand(data.compact[rows])])
    design -= design.mean(axis=0)
    penalty = np.diag([1e-9, *[_RIDGE_PENALTY] * (design.shape[1] - 1)])
    coefficients = np.linalg.solve(design.T @ design + penalty, design.T @ targets)
    residuals = targets - design[:, 1:] @ coefficients[1:]

    slopes = coefficients[0] * _is_steady(times, residuals, coefficients[0])
    return np.outer(is_trend, slopes).astype(data.spec.dtype) if slopes.any() else None


def _is_steady(times: Array, values: Array, slopes: Array) -> Array:
    """Return a mask [targets] of the `slopes` that both halves of the time show, and its end does not contradict."""
    is_early, is_steady = times <= np.median(times), np.ones(len(slopes), bool)
    is_recent = times >= np.quantile(times, 1 - _RECENT_FRACTION)
    for part in (is_early, ~is_early, is_recent):
        if part.sum() < 3 or np.ptp(times[part]) == 0:
            return is_steady & (part is is_recent)
        centered = times[part] - times[part].mean()
        local = centered @ values[part] / (centered @ centered)
        margin = _STANDARD_ERRORS * (values[part] - np.outer(centered, local)).std(axis=0) / np.linalg.norm(centered)
        local *= np.sign(slopes)
        if part is is_recent:
            is_steady &= local + margin > _MIN_SLOPE_RATIO * np.abs(slopes)
        else:
            is_steady &= local > np.maximum(margin, _MIN_SLOPE_RATIO * np.abs(slopes))
    return is_steady


def compute_trend(data: TrainingData, shortcut: Array) -> Array:
    """Return the trend's value [rows, targets] for every row of `data`."""
    is_trend = data.expansion.get_type_mask(TrendFeature)
    return data.compact[:, data.expansion.compact_indices[is_trend]] @ shortcut[is_trend]


def add_trend(ensemble: Ensemble, shortcut: Array) -> Ensemble:
    """Return `ensemble` with `shortcut` added to that of each member."""
    return Ensemble(
        tuple(
            replace(one, shortcut=shortcut if one.shortcut is None else one.shortcut + shortcut)
            for one in ensemble.members
        )
    )
