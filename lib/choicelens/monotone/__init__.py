"""Predictions that only rise, or only fall, with chosen features."""

from choicelens.monotone.fitting import MonotoneFit, fit
from choicelens.monotone.measure import choice_curves, curves, monotonicity, shape, violations
from choicelens.monotone.networks import LatticeNetwork
from choicelens.monotone.pointwise import PointwiseLoss

__all__ = [
    "LatticeNetwork", "MonotoneFit", "PointwiseLoss", "choice_curves", "curves", "fit",
    "monotonicity", "shape", "violations",
]  # fmt: skip
