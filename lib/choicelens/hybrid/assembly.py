"""From the second stage's estimate and the readers' terms to a fit."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from choicelens.formula.design import centred
from choicelens.hybrid.fit import HybridFit
from choicelens.hybrid.mixed_fit import MixedHybridFit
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
    findings, beta, treatment = estimate.findings, estimate.beta, treatment_of(study.data, inputs)
    utility = Utility(inputs, terms, beta, estimate.constants, usual_residuals, treatment)
    params, tastes = pd.Series(beta, study.design.slopes), estimate.tastes
    withheld = params.index[findings.withheld]
    if tastes is not None:
        spreads = [f"sd:{name}" for name in study.random]
        params = pd.Series(tastes.estimated.params[tastes.reported], [*params.index, *spreads])
        params[withheld] = beta[findings.withheld]
    known = np.where(params.index.isin([*withheld, *("sd:" + withheld)]), np.nan, 1.0)
    variance = estimate.covariance._replace(
        matrix=estimate.covariance.matrix * np.outer(known, known)
    )
    fields = study.fields(params * known, variance, estimate.llf, study.fixed)
    fields |= {"findings": findings, "_revealed": findings.revealed}
    fields |= {"method": "orthogonal", "_utility": utility}
    if tastes is None:
        return HybridFit(**fields)
    facts = tastes.estimated.facts(tastes.simulation, tastes.reported)
    return MixedHybridFit(**fields, **facts, _complete=params.tolist())
