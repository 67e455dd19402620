"""The multinomial logit."""

from typing import Any

import numpy as np

from choicelens.data.choice_data import ChoiceData
from choicelens.errors import ChoiceError
from choicelens.estimation.covariance import CovType, choose_cov_type, covariance
from choicelens.estimation.fit import Fit, fit_fields
from choicelens.estimation.newton import MAX_ITERATIONS, maximise
from choicelens.formula.specification import Specification
from choicelens.formula.terms import Formula
from choicelens.formula.variables import complete_cases
from choicelens.logit.identification import check_alternatives, check_rank
from choicelens.logit.likelihood import Derivatives, Likelihood

PILOT_FROM = 50_000  # cases
PILOT_SHARE = 16  # one case in this many


def mnl(
    formula: str,
    data: ChoiceData,
    base: Any = None,
    *,
    cov: CovType | None = None,
    max_iterations: int = MAX_ITERATIONS,
) -> Fit:
    """Fit a multinomial logit by maximum likelihood.

    `formula` reads `generic | chooser's | alternative-specific`. `base` is the alternative whose
    constant and chooser's coefficients are zero: by default the first in sorted order. Standard
    errors are clustered if the data have persons, robust if they have sampling weights, and
    otherwise classical; `cov` overrides that.
    """
    data = usable_cases(formula, data)
    specification, likelihood = specify(formula, data, base)
    cov_type = choose_cov_type(data, cov)
    beta, top = estimate(likelihood, max_iterations)
    variance = covariance(cov_type, likelihood, beta, top.information, data)
    return Fit(
        **fit_fields(specification, data, likelihood.names, beta, variance, cov_type, top.value)
    )


def usable_cases(formula: str, data: ChoiceData) -> ChoiceData:
    """The data to be fitted: all of them, unless they were read with `drop_incomplete`."""
    if not isinstance(data, ChoiceData):
        raise ChoiceError("Pass ChoiceData: `cl.ChoiceData.from_long(table, ...)` or `from_wide`.")
    return complete_cases(Formula.vetted(formula, data), data)


def specify(
    formula: str, data: ChoiceData, base: Any, *, constants: bool = True
) -> tuple[Specification, Likelihood]:
    """Apply a formula to the data to be fitted."""
    specification, design = Specification.learn(formula, data, base, constants=constants)
    return specification, Likelihood(design, data.chosen_slots, data.case_weights)


def estimate(
    likelihood: Likelihood, max_iterations: int = MAX_ITERATIONS
) -> tuple[np.ndarray, Derivatives]:
    """Check that a logit likelihood has one maximum, and find it."""
    if not likelihood.names:
        raise ChoiceError("The formula has neither variables nor constants: nothing to estimate.")
    check_alternatives(likelihood)
    start = _pilot(likelihood)
    if start is not None:
        at_start = likelihood(start)
    else:
        start = np.zeros(len(likelihood.names))
        at_start = likelihood(start)
        check_rank(likelihood, at_start.information)
    return maximise(likelihood, start, at_start, max_iterations)


def _pilot(likelihood: Likelihood) -> np.ndarray | None:
    """A start from a sample of a large data set, which halves the passes over all of it.

    If the sample identifies every coefficient, then so does the whole.
    """
    cases = len(likelihood.chosen)
    if cases < PILOT_FROM:
        return None
    sample = np.sort(np.random.default_rng(0).choice(cases, cases // PILOT_SHARE, replace=False))
    try:
        return estimate(likelihood.take(sample))[0]
    except ChoiceError:
        return None
