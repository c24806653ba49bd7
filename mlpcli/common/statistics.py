"""Descriptive statistics that neither overflow nor underflow."""

from typing import Any

import numpy as np


def compute_mean_and_std(values: np.ndarray[Any], weights: np.ndarray[Any] | None = None) -> tuple[Any, Any]:
    """Return the mean and the standard deviation down `values` [rows, ...], weighted by `weights` [rows]."""
    magnitude = np.abs(values).max(axis=0)
    magnitude = np.where(magnitude > 0, magnitude, 1)
    scaled = values / magnitude
    mean = np.average(scaled, axis=0, weights=weights)
    return mean * magnitude, np.sqrt(np.average(np.square(scaled - mean), axis=0, weights=weights)) * magnitude
