"""The multinomial logit."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from choicelens.data.arguments import fixed_values
from choicelens.data.choice_data import ChoiceData
from choicelens.errors import ChoiceError
from choicelens.estimation.covariance import CovType
from choicelens.estimation.fit import Fit
from choicelens.estimation.fitting import set_up
from choicelens.estimation.likelihood import among_free
from choicelens.estimation.newton import MAX_ITERATIONS, Maximum, maximise
from choicelens.logit.identification import check_alternatives, check_rank
from choicelens.logit.likelihood import LogitLikelihood

PILOT_FROM = 50_000  # cases
PILOT_SHARE = 16  # one case in this many


def mnl(
    formula: str,
    data: ChoiceData,
    base: Any = None,
    *,
    fixed: Mapping[str, float] | None = None,
    cov: CovType | None = None,
    max_iterations: int = MAX_ITERATIONS,
) -> Fit:
    """Fit a multinomial logit by maximum likelihood.

    Parameters
    ----------
    formula : str
        It reads `generic | chooser's | alternative-specific`, and the last two parts may be left
        out. A second part of `0` fits no constants.
    data : ChoiceData
        The cases, with their choices.
    base : alternative, optional
        The one whose constant and chooser's coefficients are zero. By default it is the first in
        sorted order.
    fixed : mapping of str to float, optional
        Coefficients to hold at a value, such as `{"cost": -1}`.
    cov : {"classical", "robust", "cluster"}, optional
        The kind of standard errors. By default they are clustered if the data have persons,
        robust if they have sampling weights, and otherwise classical.
    max_iterations : int, default 100
        The most steps of Newton's method.

    Returns
    -------
    Fit
        The estimates, and the means to predict with them.

    Raises
    ------
    IdentificationError
        If variables are collinear or cancel out of the choice, or one decides choices perfectly.
    ConvergenceError
        If the maximum is not reached.
    ChoiceError
        If the formula, a value in the data or an option cannot be used.

    Examples
    --------
    >>> import choicelens as cl
    >>> fit = cl.mnl("cost + wait | income", cl.datasets.travel_mode(), base="car")
    >>> fit.params[["cost", "wait", "income:train"]].round(3).to_dict()
    {'cost': 0.001, 'wait': -0.098, 'income:train': -0.064}
    """
    setup = set_up(formula, data, base, cov)
    likelihood = LogitLikelihood.of(setup.design, setup.data).holding(fixed_values(fixed))
    return setup.fit_at(estimate(likelihood, max_iterations), likelihood, Fit)


def estimate(likelihood: LogitLikelihood, max_iterations: int = MAX_ITERATIONS) -> Maximum:
    """Check that a logit likelihood has one maximum, and find it."""
    if not likelihood.names:
        raise ChoiceError("The formula has neither variables nor constants: nothing to estimate.")
    check_alternatives(likelihood)
    start = _pilot(likelihood)
    if start is not None:
        return maximise(likelihood, start, max_iterations)
    at_start = likelihood.derivatives(likelihood.start)
    check_rank(likelihood, among_free(at_start.information, likelihood.free))
    if any(likelihood.fixed.values()):  # the search then starts elsewhere
        return maximise(likelihood, likelihood.start, max_iterations)
    return maximise(likelihood, likelihood.start, max_iterations, at_start=at_start)


def sizes(plain: Maximum, weights: np.ndarray) -> np.ndarray:
    """(coefficients,): about how far a unit of each moves the utilities of a close choice."""
    found = np.sqrt(plain.derivatives.information.diagonal().clip(min=0) / weights.sum())
    return np.where(found > 0, found, 1.0)


def _pilot(likelihood: LogitLikelihood) -> np.ndarray | None:
    """A start from a sample of a large data set, which halves the passes over all of it.

    If the sample identifies every coefficient, then so does the whole.
    """
    cases = len(likelihood.chosen)
    if cases < PILOT_FROM:
        return None
    sample = np.sort(np.random.default_rng(0).choice(cases, cases // PILOT_SHARE, replace=False))
    try:
        return estimate(likelihood.take(sample)).theta
    except ChoiceError:
        return None
