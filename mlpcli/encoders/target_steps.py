"""Where the target changes abruptly along one column: the splits of a small regression tree."""

import heapq

import numpy as np

from mlpcli.nn import Array

_MAX_SPLITS = 8
_MIN_LEAF_ROWS = 5
_MIN_GAIN = 20.0  # in variances of the target, which noise seldom reaches


def find_target_steps(values: Array, targets: Array) -> list[tuple[float, float]]:
    """Return the values on both sides of each split, for `values` [n] and `targets` [n, outputs]."""
    order = np.argsort(values, kind="stable")
    values, targets = values[order], targets[order].T.astype(np.float64, order="C")
    sums = np.pad(targets.cumsum(axis=1), ((0, 0), (1, 0)))
    squares = np.pad(np.square(targets).sum(axis=0).cumsum(), (1, 0))
    cuts = np.flatnonzero(np.diff(values.astype(np.float64)) > 1e-30) + 1
    leaves: list[tuple[float, int, int, int]] = []

    def add_leaf(start: int, stop: int) -> None:
        inner = cuts[cuts.searchsorted(start + _MIN_LEAF_ROWS) : cuts.searchsorted(stop - _MIN_LEAF_ROWS, "right")]
        if not len(inner):
            return
        row_count, left_counts, total = stop - start, inner - start, sums[:, stop] - sums[:, start]
        excess = sums.take(inner, axis=1) - sums[:, start, None] - np.outer(total, left_counts / row_count)
        gains = np.square(excess).sum(axis=0) * row_count / (left_counts * (row_count - left_counts))
        variance = (squares[stop] - squares[start] - total @ total / row_count) / row_count
        if gains.max() > max(_MIN_GAIN * variance, 1e-9):
            heapq.heappush(leaves, (-gains.max(), start, int(inner[gains.argmax()]), stop))

    add_leaf(0, len(values))
    steps: list[tuple[float, float]] = []
    while leaves and len(steps) < _MAX_SPLITS:
        _, start, cut, stop = heapq.heappop(leaves)
        steps.append((float(values[cut - 1]), float(values[cut])))
        add_leaf(start, cut)
        add_leaf(cut, stop)
    return sorted(steps)
