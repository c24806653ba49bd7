"""Copies of rows, as opposed to the repeats that few-valued columns give by chance."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from mlpcli.nn import Array
from mlpcli.tables.loading import Column
from mlpcli.training.dataset.codes import compute_codes, renumber_by_appearance, to_series

_MIN_COPIED_FRACTION = 0.01
_MIN_COPIED_FRACTION_OF_CLASS = 0.1
_MAX_CHANCE_REPEATS = 0.1
_NEIGHBOR_DISTANCE = 2
_MIN_COLUMNS_FOR_NEIGHBORS = 6
_SAMPLE_ROWS = 50
_MAX_COMPARED_CELLS = 1_000_000


def find_copies(inputs: Sequence[Column], y_true: Array) -> Array | None:
    """Return a code [rows] that rows with equal `inputs` share, or None if the table has no notable copies.

    `y_true` holds class indices [rows] or values [rows, targets].
    """
    series = [*map(to_series, inputs), *(pl.Series(values) for values in y_true.reshape(len(y_true), -1).T)]
    frame = pl.DataFrame({str(index): values for index, values in enumerate(series)})
    hashes = frame.hash_rows()
    is_copy = ~hashes.is_first_distinct().to_numpy()
    by_class = np.bincount(y_true, is_copy) / np.bincount(y_true).clip(20) if y_true.ndim == 1 else [0]
    if is_copy.mean() < _MIN_COPIED_FRACTION and max(by_class) < _MIN_COPIED_FRACTION_OF_CLASS:
        return None
    if _are_chance_repeats(frame, is_copy):
        return None
    # The hashes themselves may differ between versions of polars.
    return renumber_by_appearance(frame[:, : len(inputs)].hash_rows().to_numpy())


def _are_chance_repeats(frame: pl.DataFrame, is_copy: Array) -> bool:
    """A repeat is not chance if two of its values are rare enough, or if no other row even comes close to it."""
    rng = np.random.default_rng(0)
    copies, originals = np.flatnonzero(is_copy), np.flatnonzero(~is_copy)
    sample = rng.choice(copies, min(_SAMPLE_ROWS, len(copies)), replace=False)
    others = rng.permutation(originals)[: _MAX_COMPARED_CELLS // frame.width]
    frequencies, distances = [], np.zeros((len(sample), len(others)), np.int32)
    for values in frame:
        codes = compute_codes(values)
        frequencies.append(np.bincount(codes)[codes[sample]] / len(codes))
        distances += codes[sample, None] != codes[others]
    # Only two columns count, since many correlated columns would overstate how rare a row is.
    is_rare = len(is_copy) * np.sort(frequencies, axis=0)[:2].prod(axis=0) < _MAX_CHANCE_REPEATS
    is_improbable = len(is_copy) * np.prod(frequencies, axis=0) < _MAX_CHANCE_REPEATS
    has_neighbor = ((distances > 0) & (distances <= _NEIGHBOR_DISTANCE)).any(axis=1)
    is_isolated = is_improbable & ~has_neighbor & (frame.width >= _MIN_COLUMNS_FOR_NEIGHBORS)
    return bool(np.mean(is_rare | is_isolated) < 0.5)
