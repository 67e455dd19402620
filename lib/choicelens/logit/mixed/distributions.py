"""The distributions that a random coefficient can have.

Each is made from a standard normal z. First z is given the distribution's shape, and then it is
scaled by the spread and moved to the location. A lognormal is the exponential of that.
"""

from functools import cache

import numpy as np
from scipy.special import ndtr, ndtri

LOGNORMAL_SIGNS = {"lognormal": 1.0, "-lognormal": -1.0}
# The variance of each shape. The last two run from -1 to 1, so their spread is a half-width.
VARIANCES = {
    "normal": 1.0,
    "lognormal": 1.0,
    "-lognormal": 1.0,
    "uniform": 1 / 3,
    "triangular": 1 / 6,
}
BOUNDED = ("uniform", "triangular")
QUANTILE_BITS = 16


@cache
def normal_quantiles() -> np.ndarray:
    """The standard normal at the middles of 65,536 equally likely intervals."""
    count = 2**QUANTILE_BITS
    return ndtri((np.arange(count) + 0.5) / count)


def shaped(distribution: str, z: np.ndarray) -> np.ndarray:
    """The standard form of a distribution, at the same quantiles as some standard normals."""
    if distribution == "uniform":
        return 2 * ndtr(z) - 1
    if distribution == "triangular":
        return np.sign(z) * (1 - np.sqrt(2 * ndtr(-np.abs(z))))
    return z


def moment(distribution: str, location: float, spread: float, power: int) -> float:
    """The mean of a coefficient's first or second power, or of those of its inverse."""
    if distribution in LOGNORMAL_SIGNS:
        size = np.exp(power * location + (power * spread) ** 2 / 2)
        return LOGNORMAL_SIGNS[distribution] ** power * size
    if power > 0:
        return location**power + (power - 1) * VARIANCES[distribution] * spread**2
    return np.mean((location + spread * shaped(distribution, normal_quantiles())) ** power)


def median(distribution: str, location: float) -> float:
    """The coefficient of the middle person."""
    sign = LOGNORMAL_SIGNS.get(distribution)
    return location if sign is None else sign * np.exp(location)


def share_above_zero(distribution: str, location: float, spread: float) -> float:
    """The share of people whose coefficient is positive."""
    if distribution in LOGNORMAL_SIGNS:
        return float(LOGNORMAL_SIGNS[distribution] > 0)
    return float(np.mean(location + spread * shaped(distribution, normal_quantiles()) > 0))


def reaches_zero(distribution: str, location: float, spread: float) -> bool:
    """Whether some people's coefficient is as near to zero as one likes."""
    if distribution in LOGNORMAL_SIGNS:
        return False
    return abs(location) <= spread or (distribution == "normal" and spread > 0)
