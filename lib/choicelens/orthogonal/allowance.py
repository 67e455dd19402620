"""How far what the readers missed can move a coefficient, judged by what they saw."""

from typing import NamedTuple

import numpy as np

from choicelens.orthogonal.controls import ControlledLogit
from choicelens.orthogonal.showings import TINY, weighted_rows, with_constants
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
    """Return the largest bias under equal selection, where nothing measures the missed utility.

    With a bias b, x has the covariance `link + b predicted` with the seen utility, and `b left`
    with the missed. If the missed utility is no larger than the seen, the second is at most the
    first. And if it makes up a share f of what is left of x, then b is f / (1 - f) times the
    coefficient of m. The tighter of the two bounds holds:

        b = link / max(left - predicted, predicted (1 - f) / f)
    """
    _, predicted, left, link = moments
    odds = MOST_SHARE_OF_REST / (1 - MOST_SHARE_OF_REST)
    return link / max(left - predicted, predicted / odds)


def equal_selection_bias(moments: Moments, missed: float) -> float:
    """Return the bias if x follows the missed utility as steeply as the seen (Oster 2019).

    With a bias b, the seen utility is really `seen + b m`, and the missed one `u + b (x - m)`.
    Equating the slopes of x on those two gives a quadratic in b, with one root of each sign:

        left link b² + (left seen - missed predicted) b - missed link = 0

    Parameters
    ----------
    moments : Moments
        Those of the variable.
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
    logit: ControlledLogit, theta: np.ndarray, cov: np.ndarray, missed: float, withheld: np.ndarray
) -> np.ndarray:
    """Compute how far each interval is extended, with its sign: minus the bound on the bias.

    Parameters
    ----------
    logit : ControlledLogit
        The second stage.
    theta, cov : ndarray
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
    columns = _Columns(logit, theta, cov)
    for k, design in enumerate(logit.study.variation.designs):
        moments = None if withheld[k] or design == WITHIN else columns.moments(k)
        if moments is None:
            continue
        if design == CATALOGUE:
            # Cinelli and Hazlett (2020): if the missed utility has the correlation rho with x - m,
            # the bias is rho / sqrt(1 - rho²) × sd(missed) / sd(x - m).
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
        self.given = weighted_rows(given, weights)[study.available]
        self.controls = weighted_rows(every[..., logit.of_readers], weights)[study.available]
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
        """Return the moments of variable k, or None if its link with the seen utility is chance."""
        # Frisch-Waugh-Lovell: hold the other variables, the means and the constants fixed.
        others = np.delete(self.given, k, axis=1)
        x, seen = _residuals(np.column_stack([self.given[:, k], self.seen]), others).T
        # The link x'seen has a cluster-robust error from the sample of pictures, and a delta-method
        # error from the controls' coefficients, which make up the seen utility.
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
    """Return the least-squares residuals of some values, on columns that may be collinear."""
    scaled = columns / np.linalg.norm(columns, axis=0).clip(min=TINY)
    return values - scaled @ np.linalg.lstsq(scaled, values, rcond=1e-8)[0]
