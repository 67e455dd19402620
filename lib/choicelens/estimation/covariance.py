"""Classical, robust and clustered covariances of maximum likelihood estimates."""

from typing import Literal, NamedTuple

import numpy as np

from choicelens.data import ranks
from choicelens.data.choice_data import ChoiceData
from choicelens.errors import ChoiceError, require_one_of
from choicelens.estimation.likelihood import Likelihood
from choicelens.estimation.newton import invert

CovType = Literal["classical", "robust", "cluster"]
# With this many, even a normal interval covers 93.6%, so clustered ones keep the usual G - 1.
AMPLE_FREEDOM = 20
DESCRIPTIONS = {
    "classical": "classical",
    "robust": "robust (sandwich)",
    "cluster": "clustered by person",
}


def choose_cov_type(data: ChoiceData, requested: str | None) -> str:
    """The kind of standard errors asked for or, by default, the kind that the data need."""
    if requested is None:
        if data.persons is not None:
            return choose_cov_type(data, "cluster")
        sampled = data.weights is not None and data.layout.weight_kind == "sampling"
        return "robust" if sampled else "classical"
    kind = {"clustered": "cluster", "sandwich": "robust"}.get(requested, requested)
    require_one_of("cov", kind, DESCRIPTIONS)
    if kind == "cluster" and (data.persons is None or np.ptp(data.persons) == 0):
        raise ChoiceError(
            "Clustered errors need two or more persons: read the data with `person=`."
        )
    return kind


class Variance(NamedTuple):
    """A covariance matrix, and how well each of its variances is known."""

    matrix: np.ndarray
    freedom: np.ndarray  # degrees of freedom; infinite where the normal distribution serves

    @classmethod
    def exact(cls, matrix: np.ndarray) -> "Variance":
        """One whose own error is negligible."""
        return cls(matrix, np.full(len(matrix), np.inf))

    def of(self, places: np.ndarray) -> "Variance":
        """That of some of the estimates."""
        return Variance(self.matrix[np.ix_(places, places)], self.freedom[places])

    def through(self, slopes: np.ndarray) -> "Variance":
        """That of some functions of the estimates, given their (estimates, functions) slopes."""
        return Variance(slopes.T @ self.matrix @ slopes, self.pooled_freedom(slopes))

    def pooled_freedom(self, slopes: np.ndarray) -> np.ndarray:
        """The degrees of freedom of some functions of the estimates.

        Each is the harmonic mean of the estimates', weighted by the variance that they bring.
        """
        brought = self.matrix.diagonal()[:, None] * slopes**2 + np.finfo(float).tiny
        with np.errstate(divide="ignore"):
            return brought.sum(axis=0) / (1 / self.freedom[:, None] * brought).sum(axis=0)

    def plus(self, exact: np.ndarray) -> "Variance":
        """The sum with an exact covariance, which adds degrees of freedom (Satterthwaite 1946)."""
        total = self.matrix + exact
        growth = total.diagonal() / np.maximum(self.matrix.diagonal(), 1e-100)
        return Variance(total, self.freedom * np.maximum(growth, 1) ** 2)


def covariance(
    kind: str, likelihood: Likelihood, theta: np.ndarray, information: np.ndarray, data: ChoiceData
) -> Variance:
    """The covariance of the estimates `theta`."""
    bread = invert(information, likelihood.free)
    if kind == "classical":
        return Variance.exact(bread)
    scores = likelihood.scores(theta)
    if likelihood.persons is None and not data.layout.ranked:
        return sandwich(kind, scores, likelihood.chances(theta), bread, data)
    cases = ranks.stages(data).cases
    if likelihood.persons is None:  # the choices of one ranking are one observation
        scores = np.array([np.bincount(cases, row) for row in scores])
        return sandwich(kind, scores, np.ones(len(data)), bread, data)
    # Each person is one observation, for which their first case stands.
    persons, firsts = np.unique(likelihood.persons, return_index=True)
    standing = data.take(cases[firsts])
    return sandwich(kind, scores[:, persons], np.ones(len(persons)), bread, standing)


def sandwich(
    kind: str, scores: np.ndarray, chances: np.ndarray, bread: np.ndarray, data: ChoiceData
) -> Variance:
    """The robust or clustered covariance, from (parameters, cases) scores (White 1982).

    It is `bread @ sum(s s') @ bread`, where each `s` is the score of a case or of a person.

    `chances` are the fitted probabilities of the choices. The degrees of freedom are to reflect the
    design, so a choice that was less likely than a blind guess counts for less in them.
    """
    weights = data.case_weights
    influences = bread @ scores
    damping = np.minimum(chances * data.available.sum(axis=0), 1)
    # A frequency weight stands for that many independent cases; a sampling weight for one.
    repeated = data.layout.weight_kind == "frequency"
    squared_weights = weights if repeated else weights**2
    if kind == "robust":
        influences *= np.sqrt(squared_weights)
        matrix = influences @ influences.T
        if repeated or np.ptp(weights[weights > 0]) == 0:
            return Variance.exact(matrix)
        return Variance(matrix, np.array([_freedom(damping * row**2) for row in influences]))
    persons = np.asarray(data.persons)
    totals = np.array([np.bincount(persons, row * weights) for row in influences])
    clusters, cases = np.count_nonzero(np.bincount(persons, weights)), weights.sum()
    if clusters < 2:
        raise ChoiceError("Clustered errors need two or more persons whose weight is above zero.")
    estimated = np.count_nonzero(bread.diagonal())
    small_sample = clusters / (clusters - 1) * (cases - 1) / max(cases - estimated, 1)
    damping *= squared_weights
    freedom = [_freedom(np.bincount(persons, damping * row**2)) for row in influences]
    usual = np.where(np.array(freedom) < AMPLE_FREEDOM, freedom, clusters - 1.0)
    return Variance(small_sample * totals @ totals.T, usual)


def _freedom(parts: np.ndarray) -> float:
    """The degrees of freedom of a variance that is a sum of these independent parts.

    They are the effective number of parts, less one (Carter, Schnepel and Steigerwald 2017): G - 1
    for G equal persons, and fewer where some persons or some weights dominate.
    """
    if not parts.any():  # as for a fixed parameter
        return np.inf
    shares = parts / parts.sum()
    return max(1 / (shares @ shares) - 1, 1.0)
