"""Layers, networks and their gradients, in NumPy alone."""

from typing import Any

import numpy as np

type Array = np.ndarray[Any, np.dtype[Any]]
