"""The upper tail Q(a) = P(Z > a) of the standard normal distribution, which exact GELU needs and NumPy lacks."""

import math
from collections.abc import Sequence
from functools import cache

import numpy as np

from mlpcli.nn import Array

# A minimax fit of Q(a)^(-1/16) on [0, 7], in the form of Abramowitz and Stegun's 7.1.28, highest power first.
_FLOAT32_COEFFICIENTS = (6.2166014e-6, 4.6671868e-5, 5.1271462e-5, 3.4092918e-3, 0.022083703, 0.052073978, 1.04427382)
_FLOAT64_DEGREE, _FLOAT64_LIMIT, _FLOAT64_SCALE = 20, 37.0, 4.0  # Q underflows beyond the limit


def multiply_by_normal_tail(factor: Array | float, a: Array) -> Array:
    """Return `factor * Q(a)` for `a` >= 0, in a new array. Q is within 1.3e-6 in float32, and 1e-14 in float64."""
    if a.dtype == np.float32:
        # This form needs no exponential, which in NumPy takes as long as 20 multiplications.
        reciprocal = _evaluate_polynomial(_FLOAT32_COEFFICIENTS, a)
        for _ in range(4):
            np.square(reciprocal, out=reciprocal)
        return np.divide(factor, reciprocal, out=reciprocal)
    tail = _evaluate_polynomial(_fit_float64_coefficients(), _FLOAT64_SCALE / (_FLOAT64_SCALE + a))
    tail *= np.exp(-0.5 * a * a)
    return np.multiply(factor, tail, out=tail)


@cache
def _fit_float64_coefficients() -> list[float]:
    """Interpolate Q(a) exp(a^2 / 2), which is nearly a polynomial in t = scale / (scale + a), from `math.erfc`."""

    def compute_factor(t: Array) -> Array:
        points = _FLOAT64_SCALE / t - _FLOAT64_SCALE
        return np.array([math.erfc(a / math.sqrt(2)) * math.exp(a * a / 2) / 2 for a in points])

    domain = [_FLOAT64_SCALE / (_FLOAT64_SCALE + _FLOAT64_LIMIT), 1]
    series = np.polynomial.Chebyshev.interpolate(compute_factor, _FLOAT64_DEGREE, domain=domain)
    return series.convert(kind=np.polynomial.Polynomial).coef[::-1].tolist()


def _evaluate_polynomial(coefficients: Sequence[float], x: Array) -> Array:
    """Horner's rule in one array, where `np.polyval` would allocate two for each coefficient."""
    highest, *middle, constant = coefficients
    result = x * highest
    for coefficient in middle:
        result += coefficient
        result *= x
    result += constant
    return result
