"""How far what the readers missed can move a coefficient, judged by what they saw."""

from typing import NamedTuple

import numpy as np

from choicelens.orthogonal.controls import ControlledLogit
from choicelens.orthogonal.showings import deviations, with_constants
from choicelens.orthogonal.variation import CATALOGUE, WITHIN

# A link between x and the seen utility counts beyond three standard errors. Among few pictures even
# a strong one falls short of that, so a correlation that is too large to ignore counts as well.
CHANCE_ERRORS, NEGLIGIBLE_CORRELATION = 3.0, 0.2
# Nor does a link count if the choices leave its sign open: the seen utility is then mostly noise.
UTILITY_ERRORS = 2.0
# Equal selection is a best guess and no bound, so a catalogue gets twice the bias that it implies.
SELECTION_MARGIN = 2.0
MOST_CORRELATION = 0.9  # of the missed utility with what is left of x
# Of the variance of x - m. Without this limit, a missed utility as large as the seen could be all
# that is left of a variable that is half revealed, and the bias would have no bound.
MOST_SHARE_OF_REST = 0.4


class Moments(NamedTuple):
    """Variances and a covariance within cases, with the other variables held fixed."""

    seen: float  # the variance of the utility that the readers saw
    predicted: float  # that of m, their prediction of x
    left: float  # that of x - m
    link: float  # the covariance of x with the seen utility


def assumed_bias(moments: Moments) -> float:
    """The largest bias under equal selection, where nothing measures the missed utility.

    With a bias b, x has the covariance `link + b predicted` with the seen utility, and `b left`
    with the missed. If the missed utility is no larger than the seen, the second is at most the
    first. And if it makes up a share f of what is left of x, then b is f / (1 - f) times the
    coefficient of m. The tighter of the two bounds holds.

    Parameters
    ----------
    moments : Moments

    Returns
    -------
    float
    """
    _, predicted, left, link = moments
    odds = MOST_SHARE_OF_REST / (1 - MOST_SHARE_OF_REST)
    return link / max(left - predicted, predicted / odds)


def equal_selection_bias(moments: Moments, missed: float) -> float:
    """The bias if x follows the missed utility as steeply as it follows the seen (Oster 2019).

    With a bias b, the seen utility is really `seen + b m`, and the missed one `u + b (x - m)`.
    Equating the slopes of x on those two gives a quadratic in b, with one root of each sign.

    Parameters
    ----------
    moments : Moments
    missed : float
        The variance of u, the pictures' effects.

    Returns
    -------
    float
        The root that has the sign of `moments.link`.
    """
    seen, predicted, left, link = moments
    linear = left * seen - missed * predicted
    root = np.sqrt(linear**2 + 4 * left * link**2 * missed)
    return float((root - linear) / (2 * left * link))


def allowances(
    logit: ControlledLogit,
    theta: np.ndarray,
    covariance: np.ndarray,
    missed: float,
    withheld: np.ndarray,
) -> np.ndarray:
    """How far each interval is to be extended, with its sign: minus the bound on the bias.

    Parameters
    ----------
    logit : ControlledLogit
    theta, covariance : ndarray
        Its coefficients, and their covariance.
    missed : float
        An upper estimate of the variance of the pictures' effects. Only a catalogue uses it.
    withheld : ndarray of bool
        The variables that get no number.

    Returns
    -------
    ndarray, (variables,)
    """
    bounds = np.zeros(len(withheld))
    columns = _Columns(logit, theta, covariance)
    for k, design in enumerate(logit.study.variation.designs):
        if withheld[k] or design == WITHIN or (moments := columns.moments(k)) is None:
            continue
        if design == CATALOGUE:
            # Cinelli and Hazlett (2020): the bias at a given correlation.
            odds = MOST_CORRELATION / np.sqrt(1 - MOST_CORRELATION**2)
            most = odds * np.sqrt(missed / moments.left)
            bias = SELECTION_MARGIN * equal_selection_bias(moments, missed)
            bounds[k] = -np.clip(bias, -most, most)
        else:
            bounds[k] = -assumed_bias(moments)
    return bounds


class _Columns:
    """The second stage's columns as deviations within cases, with a row for each showing.

    They are not weighted by the curvature, which favours close calls and so would tie even a
    randomised variable to the rest of the utility.
    """

    def __init__(self, logit: ControlledLogit, theta: np.ndarray, covariance: np.ndarray) -> None:
        study = logit.study
        weights = study.available * study.likelihood.weights[:, None]
        every = logit.design.dense(constants=True)
        given = with_constants(every[..., [*logit.of_beta, *logit.of_means]])

        def rows(values: np.ndarray) -> np.ndarray:
            return (deviations(values, weights) * np.sqrt(weights)[..., None])[study.available]

        self.given, self.controls = rows(given), rows(every[..., logit.of_readers])
        self.seen = self.controls @ theta[logit.of_readers]
        self.covariance = covariance[np.ix_(logit.of_readers, logit.of_readers)]
        self.comparisons = weights.sum() - study.likelihood.weights.sum()
        cases = np.nonzero(study.available)[0]
        self.clusters = cases if study.data.persons is None else study.data.persons[cases]
        self.inflation = 1.0
        if study.showings is not None and CATALOGUE in study.variation.designs:
            self.clusters = study.showings.units[study.available]
            # Centring within cases moves a part of each picture's x into its rivals' rows.
            self.inflation = weights.sum() / self.comparisons

    def moments(self, k: int) -> Moments | None:
        """Those of one variable, or None if it goes with the seen utility only by chance."""
        others = np.delete(self.given, k, axis=1)
        x, seen = _residuals(np.column_stack([self.given[:, k], self.seen]), others).T
        by_cluster = np.bincount(self.clusters, x * seen)
        by_chance = CHANCE_ERRORS * self.inflation * np.linalg.norm(by_cluster)
        negligible = NEGLIGIBLE_CORRELATION * np.linalg.norm(x) * np.linalg.norm(seen)
        slopes = x @ self.controls
        by_noise = UTILITY_ERRORS * np.sqrt(slopes @ self.covariance @ slopes)
        if abs(x @ seen) <= max(min(by_chance, negligible), by_noise):
            return None
        left = _residuals(x, np.hstack([others, self.controls]))
        sums = np.array([seen @ seen, x @ x - left @ left, left @ left, x @ seen])
        return Moments(*(sums / self.comparisons))


def _residuals(values: np.ndarray, columns: np.ndarray) -> np.ndarray:
    scaled = columns / np.linalg.norm(columns, axis=0).clip(min=1e-300)
    return values - scaled @ np.linalg.lstsq(scaled, values, rcond=1e-8)[0]
