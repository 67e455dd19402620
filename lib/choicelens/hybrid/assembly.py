"""From the second stage's estimate and the readers' terms to a fit."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from choicelens.estimation.fitting import shared_fields
from choicelens.formula.design import centred
from choicelens.hybrid.fit import HybridFit
from choicelens.hybrid.utility import Term, Utility, treatment_of
from choicelens.nets.inputs import Inputs
from choicelens.orthogonal.second_stage import Estimate
from choicelens.orthogonal.study import Study

USUAL_QUANTILE = 0.99  # of the residuals x - m


class Guess(NamedTuple):
    """How a reader's held-out m missed x, by which a fit later knows data like its own."""

    offsets: np.ndarray  # (alternatives, variables): the constants that complete m
    usual_residuals: np.ndarray

    @classmethod
    def of(cls, study: Study, m: np.ndarray) -> "Guess":
        """From the (cases, alternatives, variables) prediction."""
        residuals = centred(study.x - m, study.available)
        offsets = residuals.sum(axis=0) / np.maximum(study.available.sum(axis=0), 1)[:, None]
        return cls(offsets, usual_size(centred(residuals - offsets, study.available)))


def usual_size(residuals: np.ndarray) -> np.ndarray:
    """For each variable, what the largest of a case's residuals seldom exceeds."""
    return np.quantile(np.abs(residuals).max(axis=1), USUAL_QUANTILE, axis=0)


def assemble(
    study: Study, estimate: Estimate, inputs: Inputs, terms: list[Term], usual_residuals: np.ndarray
) -> HybridFit:
    """Make the default estimator's fit, with NaN for the coefficients that it withholds.

    Parameters
    ----------
    study : Study
    estimate : Estimate
        What `second_stage` made of the readings.
    inputs : Inputs
        How the terms get their views of new data.
    terms : list of Term
        What the readers add to the utilities of new data.
    usual_residuals : ndarray, (variables,)
        The `usual_size` of x less the terms' guess. A withheld variable that strays further from
        the guess in new data is refused.
    """
    findings, predictor = estimate.findings, estimate.predictor
    known = np.where(findings.withheld, np.nan, 1.0)
    params = pd.Series(predictor.beta * known, study.likelihood.design.slopes)
    variance = estimate.covariance
    variance = variance._replace(matrix=variance.matrix * np.outer(known, known))
    shared = shared_fields(
        study.specification, study.data, params, variance, study.cov_type, estimate.llf
    )
    utility = Utility(
        inputs=inputs,
        terms=terms,
        beta=predictor.beta,
        constants=predictor.constants,
        usual_residuals=usual_residuals,
        treatment=treatment_of(study.data, inputs),
    )
    revealed = pd.Series(findings.revealed, shared["params"].index, name="revealed")
    return HybridFit(
        **shared, method="orthogonal", revealed=revealed, findings=findings, _utility=utility
    )
