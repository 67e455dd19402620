"""The second stage of the default estimator: beta, given what the readers made of their inputs."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from choicelens.estimation.covariance import Variance
from choicelens.orthogonal.allowance import allowances
from choicelens.orthogonal.controls import ControlledLogit
from choicelens.orthogonal.findings import LEAST_PICTURES, Findings
from choicelens.orthogonal.leakage import Leak, judge, partial_out
from choicelens.orthogonal.picture_effects import picture_effects
from choicelens.orthogonal.random_tastes import RandomTastes
from choicelens.orthogonal.study import Reading, Study
from choicelens.orthogonal.variation import ONCE

UPPER_ERRORS = 1.645  # the allowance uses the missed variance's upper 95% limit


class Estimate(NamedTuple):
    """The result of the second stage, and how to make utilities of x and the readers' outputs.

    Attributes
    ----------
    beta : ndarray, (variables,)
        The estimates. One that `findings` withholds is arbitrary, and serves only to predict.
    covariance : Variance
        Their sampling covariance, which leaves the allowance out. With random tastes, it is that
        of the parameters that `tastes` reports, and `beta` holds the means.
    llf : float
        Of the logit with the controls. It has the pictures' effects only with random tastes.
    findings : Findings
        What each estimate rests on.
    constants : ndarray, (alternatives,)
        What each alternative adds to its utility.
    mixes : list of ndarray, each (folds, 1 + variables)
        For each reader, the weights of r and m. The folds' utilities are to be averaged.
    own : ndarray, (units,), or None
        Where pictures recur, each one's whole utility, which replaces the readers' for it.
    tastes : RandomTastes or None
        The mixed logit, if the study has random coefficients.
    """

    beta: np.ndarray
    covariance: Variance
    llf: float
    findings: Findings
    constants: np.ndarray
    mixes: list[np.ndarray]
    own: np.ndarray | None
    tastes: RandomTastes | None


def second_stage(
    study: Study, readings: Sequence[Reading], *, allowance: float = 1.0, monotone: bool = False
) -> Estimate:
    """Estimate beta from the part of x that no reader predicts, and bound what they missed.

    Parameters
    ----------
    study : Study
        The choices.
    readings : sequence of Reading
        One for each reader. Beta is right if any of them has `r` or `m` right.
    allowance : float, default 1
        The multiple of the default bound by which the intervals are extended.
    monotone : bool, default False
        Whether predictions must keep the direction of each reader's `r`.

    Returns
    -------
    Estimate
    """
    logit = ControlledLogit(study, readings)
    likelihood, of_beta = logit.likelihood, logit.of_beta
    theta, top = maximum = likelihood.maximum()
    llf = top.value + likelihood.penalty(theta)

    # Withhold the estimates whose information the controls have taken.
    of_seen = np.concatenate([logit.of_constants, logit.of_readers])
    beside = partial(partial_out, top.information, of_beta)
    leak = Leak(beside(logit.of_constants), beside(of_seen), beside(logit.of_rest))
    within, designs = study.variation.within, study.variation.designs
    fixed = ~likelihood.free[of_beta]
    revealed, withheld = judge(leak.total, leak.residual, exempt=within | fixed)
    showings = study.showings
    pictures = 0 if showings is None else len(np.unique(showings.groups))
    if 0 < pictures < LEAST_PICTURES:
        withheld |= ~within & ~fixed

    # Where pictures recur, refit with a random effect, which measures the utility that was missed.
    effects, own, missed = None, None, 0.0
    if showings is not None and showings.recurring_share > 0 and set(designs) != {ONCE}:
        effects = picture_effects(logit, showings, theta)
        theta, variance = effects.theta, effects.covariance
    else:
        variance = study.variance_at(maximum, likelihood)

    # With random tastes, all of that only prepares a mixed logit on the same controls.
    tastes, reported, refit, scale = None, of_beta, logit.refit, 1.0
    if study.random:
        tastes = RandomTastes(logit, effects, withheld)
        theta, variance, llf = tastes.means, tastes.estimated.variance, tastes.estimated.llf
        reported, refit = tastes.reported, tastes.refit
        effects, scale = tastes.effects, tastes.scale
    if effects is not None and showings is not None:
        missed = scale**2 * (effects.variance + UPPER_ERRORS * effects.variance_error)
        read = logit.part(theta, np.concatenate([logit.of_readers, logit.of_means]))
        own = scale * effects.effects + showings.totals(read) / showings.counts

    bounds = np.zeros(len(of_beta))
    if allowance:
        bounds = allowances(logit, theta, variance.matrix, missed, withheld | fixed)
    findings = Findings(
        leak=leak,
        revealed=revealed,
        withheld=withheld,
        designs=None if showings is None else designs,
        plain=None if study.random else study.plain[0][~study.design.constants],
        allowance=allowance * bounds + 0.0,  # adding zero clears the sign of a zero
        multiple=allowance,
        pictures=pictures,
        missed=None if effects is None else scale * effects.variance**0.5,
    )

    # Predictions must do without the controls that new data lack, so the others are refitted.
    refitted = theta
    if len(logit.of_further) or effects is not None:
        of_held = of_beta[~withheld] if effects is None else of_beta
        refitted = logit.for_prediction(refit, theta, of_held, positive_r=monotone)
    # A known picture is predicted by the whole model, and so that model's constants are kept.
    constants = logit.part(refitted if effects is None else theta, logit.of_constants).mean(axis=0)
    mixes = [np.array([f.basis @ refitted[f.places] for f in folds]) for folds in logit.by_fold]
    beta, covariance = refitted[of_beta], variance.of(reported)
    return Estimate(beta, covariance, llf, findings, constants, mixes, own, tastes)
