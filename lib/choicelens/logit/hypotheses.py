"""Tests that compare two fits."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.linalg import eigh
from scipy.special import chdtrc

from choicelens.data import arguments, names
from choicelens.data.choice_data import ChoiceData
from choicelens.errors import ChoiceError, listing
from choicelens.estimation.fit import Fit
from choicelens.estimation.likelihood import log_probabilities
from choicelens.estimation.newton import invert
from choicelens.formula.design import centred
from choicelens.logit.likelihood import LogitLikelihood
from choicelens.logit.mnl import estimate


def lr_test(restricted: Fit, full: Fit) -> pd.Series:
    """Test a model against one that contains it, by the ratio of their likelihoods.

    It assumes independent, unweighted or frequency-weighted cases. It is conservative for a spread
    of zero, which lies at the edge of what a spread can be.

    Parameters
    ----------
    restricted, full : Fit
        Two fits of the same cases with classical errors, in either order.

    Returns
    -------
    pandas.Series
        The chi-squared `statistic`, its degrees of freedom `df`, and the `pvalue`.

    Raises
    ------
    ChoiceError
        If the cases differ, neither model is a special case of the other, or a fit has a network
        or errors that are not classical. Also if the numbers of latent classes differ.

    Examples
    --------
    >>> import choicelens as cl
    >>> trips = cl.datasets.travel_mode()
    >>> cl.lr_test(cl.mnl("cost", trips), cl.mnl("cost | income", trips)).round(1).to_dict()
    {'statistic': 37.8, 'df': 3.0, 'pvalue': 0.0}
    """
    restricted, full = sorted((restricted, full), key=lambda fit: fit.df_model)
    for fit in (restricted, full):
        _require_exact_likelihood(fit, "A likelihood-ratio test")
    _require_same_heterogeneity(restricted, full)
    if not _same_sample(restricted, full):
        raise ChoiceError(
            "A likelihood-ratio test needs two fits of the same cases, with the same choices and "
            "values."
        )
    df, statistic = full.df_model - restricted.df_model, 2 * (full.llf - restricted.llf)
    foreign = _variables_beyond(full, restricted) + _nests_beyond(full, restricted)
    foreign += _values_beyond(full, restricted)
    if df == 0 or foreign or statistic < -1e-6:
        detail = f": the larger lacks {listing(foreign)}" if foreign else ""
        if foreign and (full.data is None or restricted.data is None):
            detail += ", as far as the names in a saved fit can show"
        raise ChoiceError(f"Neither model is a special case of the other{detail}. Compare `aic`.")
    return _chi_squared(max(statistic, 0), df)


def hausman_mcfadden(fit: Fit, without: Sequence[Any] | Any) -> pd.Series:
    """Test a multinomial logit's IIA: do its coefficients move when alternatives are left out?

    This is the test of Hausman and McFadden (1984).
    Both variances are taken at the full fit's estimates. The textbook form takes each at its own,
    and can then turn negative, and so accept IIA, just when IIA fails badly.

    Parameters
    ----------
    fit : Fit
        A fit of `mnl` with classical errors, which still has its data.
    without : alternative, or sequence of them
        Those to leave out. At least two others must remain.

    Returns
    -------
    pandas.Series
        The chi-squared `statistic`, its degrees of freedom `df`, and the `pvalue`. A small
        p-value rejects IIA.

    Raises
    ------
    ChoiceError
        If the fit is of another kind, too few alternatives remain, or the model reproduces the
        shares of any subset.

    Examples
    --------
    >>> import choicelens as cl
    >>> fit = cl.mnl("cost + wait", cl.datasets.travel_mode())
    >>> bool(cl.hausman_mcfadden(fit, without="air")["pvalue"] < 0.05)
    True
    """
    if type(fit) is not Fit or fit.data is None:
        raise ChoiceError("The Hausman-McFadden test needs a fit of `mnl` that still has its data.")
    if fit.fixed or fit.layout.ranked:
        raise ChoiceError("The Hausman-McFadden test takes no fixed coefficients, and no rankings.")
    _require_exact_likelihood(fit, "The Hausman-McFadden test")
    data, left_out = fit.data, arguments.one_or_several(without)

    def among_the_rest(data: ChoiceData) -> LogitLikelihood:
        rest = data.without(*left_out)
        if len(rest.alts) < 2:
            raise ChoiceError("The test needs two alternatives to be left.")
        design = fit.specification.design(rest)
        # If the base is left out, the first that is left takes its place.
        return LogitLikelihood.of(replace(design, base=design.base or 0), rest)

    observed = among_the_rest(data)
    design = observed.design
    # How the full fit's coefficients give those of the smaller model.
    mapping = pd.DataFrame(np.eye(len(fit.params)), fit.params.index).loc[design.names]
    rebased = [] if fit.specification.base in design.alts else design.chooser.keys() - design.owners
    for name in rebased:
        rows = [f"{name}:{alt}" for alt in design.alts[1:]]
        mapping.loc[rows] -= fit.params.index == f"{name}:{design.alts[0]}"
    to_rest = mapping.to_numpy()
    theta = fit.params.to_numpy()
    implied = to_rest @ theta

    # The information that the smaller sample is expected to hold: every case counts, by its chance
    # of choosing among the rest. Which of them it is said to choose makes no difference.
    p = np.exp(log_probabilities(fit.specification.design(data).utilities(theta), data.available))
    p = (p * (names.places(data.alts, design.alts) >= 0)[data.alt_codes]).T
    everyone = replace(data, chosen=p.argmax(axis=1)).take(p.any(axis=1))
    chances = (data.case_weights * p.sum(axis=1))[p.any(axis=1)]
    expected = replace(among_the_rest(everyone), weights=chances)
    information = expected.derivatives(implied).information
    gained = invert(information) - to_rest @ fit.covariance.to_numpy() @ to_rest.T
    # In some directions, such as those of constants alone, the two fits cannot differ.
    shares, directions = eigh(gained, invert(information))
    gaps = directions.T @ (estimate(observed).theta - implied)
    free = shares > 1e-8
    if not free.any():
        raise ChoiceError(
            "This model reproduces the shares of any subset, so IIA cannot be tested."
        )
    return _chi_squared((gaps[free] ** 2 / shares[free]).sum(), free.sum())


def _require_exact_likelihood(fit: Fit, test: str) -> None:
    if np.isnan(fit.aic):
        raise ChoiceError(f"{test} does not apply to a network. Compare `score` on held-out data.")
    if fit.cov_type != "classical":
        raise ChoiceError(
            f"{test} assumes independent cases of equal weight, but this fit has {fit.cov_type} "
            'errors. Use its `pvalues`, or refit with `cov="classical"` to accept that assumption.'
        )


def _require_same_heterogeneity(restricted: Fit, full: Fit) -> None:
    """Refuse mixtures of which one is no regular special case of the other."""
    if getattr(restricted, "classes", 1) != getattr(full, "classes", 1):
        raise ChoiceError(
            "The likelihood ratio of two numbers of classes is not chi-squared. Compare their "
            "`bic`, as `cl.class_table` does."
        )
    ours, theirs = (getattr(fit, "random", {}) for fit in (restricted, full))
    forms = {
        (getattr(fit, "money", None), getattr(fit, "panel", None)) for fit in (restricted, full)
    }
    if ours and (len(forms) > 1 or not ours.items() <= theirs.items()):
        raise ChoiceError(
            "Neither model's tastes are a special case of the other's. Compare `aic`."
        )


def _values_beyond(full: Fit, restricted: Fit) -> list[str]:
    """What the full model fixes, and the restricted one does not hold at the same value."""
    held = full._null.to_dict() | restricted.params.to_dict()  # it lacks a parameter at its null
    held |= dict.fromkeys(restricted.params.index.difference(restricted.fixed))
    return [f"another value of {name}" for name in full.fixed if held[name] != full.params[name]]


def _same_sample(one: Fit, other: Fit) -> bool:
    if one.nobs != other.nobs or not np.isclose(one.llnull, other.llnull):
        return False
    if one.data is None or other.data is None:
        return not (one.sample and other.sample) or one.sample.matches(other.sample)
    # With the data at hand, their values are compared through the variables that they make.
    ours, theirs = one.data, other.data
    alike = np.array_equal(names.recode(ours.choices, ours.alts, theirs.alts), theirs.choices)
    return alike and np.allclose(ours.case_weights, theirs.case_weights)


def _nests_beyond(full: Fit, restricted: Fit) -> list[str]:
    """The restricted model's nests whose members make no nest of the full one's."""
    ours, theirs = (getattr(fit, "nests", {}).values() for fit in (restricted, full))
    known = [set(map(names.spelling, members)) for members in theirs]
    foreign = [members for members in ours if set(map(names.spelling, members)) not in known]
    lacking = [f"the nest of {', '.join(map(str, members))}" for members in foreign]
    if getattr(full, "shared", False) and len(known) > 1 and ours:
        is_tied = getattr(restricted, "shared", False) and len(ours) == len(known)
        if not is_tied:
            lacking.append("lambdas that differ")
    return lacking


def _variables_beyond(full: Fit, restricted: Fit) -> list[str]:
    """The restricted model's coefficients whose variables the full one's cannot add up to."""
    known = set(map(names.spelling, full.params.index))
    known |= set(map(names.spelling, full._coefficients))  # which classes may each have
    ours = [name for name in restricted.params.index if not name.startswith("lambda:")]
    foreign = [name for name in ours if names.spelling(name) not in known]
    if full.data is None or restricted.data is None:
        return foreign
    if full.data is restricted.data and not foreign:
        return []
    width = None if full.data.packed is None else len(full.data.packed)
    spans = []
    for fit, data in ((full, full.data), (restricted, restricted.data)):
        design = fit.specification.design(data.rearranged(full.data.alts, width))
        values = centred(design.dense(constants=True), design.available.T)
        values = values.reshape(-1, len(design.names))
        spans.append(values / np.linalg.norm(values, axis=0))
    basis = np.linalg.qr(spans[0]).Q
    left = np.abs(spans[1] - basis @ (basis.T @ spans[1])).max(axis=0)
    own = [name for name in foreign if name not in design.names]
    return own + [name for name, size in zip(design.names, left, strict=True) if size > 1e-9]


def _chi_squared(statistic: float, df: int) -> pd.Series:
    return pd.Series({"statistic": statistic, "df": df, "pvalue": chdtrc(df, statistic)})
