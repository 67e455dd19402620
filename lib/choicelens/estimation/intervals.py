"""Intervals from estimates, their errors, and how well those errors are known."""

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from choicelens.errors import ChoiceError


def intervals(
    estimates: pd.Series, errors: pd.Series, freedom: np.ndarray | pd.Series, alpha: float
) -> pd.DataFrame:
    """Student's t intervals. With infinite degrees of freedom they are the normal ones."""
    if not 0 < alpha < 1:
        raise ChoiceError(f"`alpha` must lie between 0 and 1, and is {alpha}.")
    reach = stdtrit(np.asarray(freedom), 1 - alpha / 2) * errors
    ends = {"lower": estimates - reach, "upper": estimates + reach}
    return pd.DataFrame({"estimate": estimates, "se": errors, **ends})


def delta_method(
    values: pd.Series, slopes: np.ndarray, covariance: np.ndarray, freedom: np.ndarray, alpha: float
) -> pd.DataFrame:
    """Intervals for functions of the estimates, given their (estimates, functions) slopes.

    A function's degrees of freedom are the harmonic mean of the estimates', each weighted by the
    variance that it brings.
    """
    variances = ((covariance @ slopes) * slopes).sum(axis=0).clip(min=0)
    brought = covariance.diagonal()[:, None] * slopes**2 + np.finfo(float).tiny
    with np.errstate(divide="ignore"):
        pooled = brought.sum(axis=0) / (1 / freedom[:, None] * brought).sum(axis=0)
    return intervals(values, pd.Series(np.sqrt(variances), values.index), pooled, alpha)
