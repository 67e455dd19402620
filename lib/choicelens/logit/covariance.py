"""Classical, robust and clustered covariances of maximum likelihood estimates."""

from typing import Literal

import numpy as np

from choicelens.data.choice_data import ChoiceData
from choicelens.errors import ChoiceError, require_one_of
from choicelens.logit.likelihood import Likelihood
from choicelens.logit.newton import invert

CovType = Literal["classical", "robust", "cluster"]
DESCRIPTIONS = {
    "classical": "classical",
    "robust": "robust (sandwich)",
    "cluster": "clustered by person",
}


def choose_cov_type(data: ChoiceData, requested: str | None) -> str:
    """The kind of standard errors asked for or, by default, the kind that the data need."""
    if requested is None:
        sampled = data.weights is not None and data.layout.weight_kind == "sampling"
        requested = "cluster" if data.persons is not None else "robust" if sampled else "classical"
    kind = {"clustered": "cluster", "sandwich": "robust"}.get(requested, requested)
    require_one_of("cov", kind, DESCRIPTIONS)
    if kind == "cluster" and (data.persons is None or np.ptp(data.persons) == 0):
        raise ChoiceError(
            "Clustered errors need two or more persons: read the data with `person=`."
        )
    return kind


def covariance(
    kind: str, likelihood: Likelihood, theta: np.ndarray, information: np.ndarray, data: ChoiceData
) -> np.ndarray:
    """The covariance of the estimates `theta`."""
    bread = invert(information)
    if kind == "classical":
        return bread
    return sandwich(kind, likelihood.scores(theta), likelihood.weights, bread, data)


def sandwich(
    kind: str, scores: np.ndarray, weights: np.ndarray, bread: np.ndarray, data: ChoiceData
) -> np.ndarray:
    """The robust or clustered covariance, from (parameters, cases) scores, which it overwrites."""
    # A frequency weight stands for that many independent cases; a sampling weight for one.
    repeated = data.layout.weight_kind == "frequency"
    if kind == "robust":
        scores *= np.sqrt(weights) if repeated else weights
        return bread @ (scores @ scores.T) @ bread
    persons = np.asarray(data.persons)
    totals = np.array([np.bincount(persons, score * weights) for score in scores])
    clusters, cases = np.count_nonzero(np.bincount(persons, weights)), weights.sum()
    small_sample = clusters / (clusters - 1) * (cases - 1) / max(cases - len(bread), 1)
    return small_sample * bread @ (totals @ totals.T) @ bread
