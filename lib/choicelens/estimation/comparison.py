"""Putting fits side by side."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from choicelens.data import names
from choicelens.data.arguments import by_name
from choicelens.data.choice_data import ChoiceData
from choicelens.errors import ChoiceError, bracketed, listing, require_one_of
from choicelens.estimation.covariance import DESCRIPTIONS
from choicelens.estimation.fit import Fit
from choicelens.estimation.report import Report
from choicelens.formula.design import CONSTANT

SCORES = ["accuracy", "loss"]
FACTS = [
    "cases", "persons", "parameters", "log-likelihood", "log-likelihood, held out",
    "null log-likelihood", "rho²", "AIC", "BIC", "errors",
]  # fmt: skip


def compare(
    fits: Mapping[str, Any], *, digits: int = 3, rename: Mapping[str, str] | None = None
) -> Report:
    """Set several fits side by side in a regression table.

    Parameters
    ----------
    fits : mapping of str to Fit
        A name for each column. A fit may also be a result from statsmodels.
    digits : int, default 3
        The significant digits of each estimate.
    rename : mapping of str to str, optional
        New names for some rows, such as `{"time": "Travel time, hours"}`. Coefficients of different
        fits that get the same name share a row.

    Returns
    -------
    Report
        The estimates with their standard errors, followed by the facts of each fit.

    Raises
    ------
    ChoiceError
        If `fits` is empty or is no mapping, or `rename` names a row that is not there, or gives two
        rows of one fit the same name.

    Examples
    --------
    >>> import choicelens as cl
    >>> data = cl.simulate.confounded(2000)
    >>> plain = cl.mnl("price + quality", data)
    >>> cl.compare({"plain": plain, "with age": cl.mnl("price + quality | age", data)})
    Estimates (simulated purchases)
                                   plain             with age
    asc:p2                0.213 (0.0488)        0.239 (0.156)
    price                -0.426 (0.0384)      -0.426 (0.0385)
    quality               0.434 (0.0373)       0.434 (0.0373)
    age:p2                                -0.000580 (0.00331)
    cases                          2,000                2,000
    parameters                         3                    4
    log-likelihood               -1243.6              -1243.5
    null log-likelihood          -1386.3              -1386.3
    rho²                           0.103                0.103
    AIC                           2493.1               2495.1
    BIC                           2509.9               2517.5
    errors                     classical            classical
    Standard errors in brackets. In the null model, all alternatives are equally likely.
    """
    if not isinstance(fits, Mapping) or not fits:
        raise ChoiceError('Give each fit a name: `cl.compare({"small": one, "large": other})`.')
    estimates = {name: _cells(fit, digits) for name, fit in fits.items()}
    facts = pd.DataFrame({name: _facts(fit) for name, fit in fits.items()})
    facts = facts.reindex(FACTS).dropna(how="all")
    rows = [*dict.fromkeys(row for cells in estimates.values() for row in cells.index), *FACTS]
    renamed = {
        rows[names.locate("row", old, rows)]: new
        for old, new in by_name("rename", rename, "a row").items()
    }
    estimates = {name: cells.rename(renamed) for name, cells in estimates.items()}
    for name, cells in estimates.items():
        if len(repeated := cells.index[cells.index.duplicated()]):
            raise ChoiceError(f"Two rows of `{name}` would be called {listing(repeated)}.")
    table = pd.concat([pd.concat(estimates, axis=1, sort=False), facts.rename(renamed)]).fillna("")
    title = "Estimates" + bracketed(getattr(fit, "label", "") for fit in fits.values())
    notes = ["Standard errors in brackets. In the null model, all alternatives are equally likely."]
    for name, fit in fits.items():
        if isinstance(fit, Fit) and len(extended := fit.allowance[fit.allowance.abs() > 0]):
            amounts = ", ".join(f"{variable} {x:+#.{digits}g}" for variable, x in extended.items())
            notes.append(f"They leave out the allowance for bias in {name}: {amounts}.")
    return Report(title, table, notes)


def _cells(fit: Any, digits: int) -> pd.Series:
    """Each estimate with its standard error, as text."""
    cells = {}
    for name, estimate, error in zip(fit.params.index, fit.params, fit.bse, strict=True):
        aside = "fixed" if name in getattr(fit, "fixed", ()) else f"{error:#.{digits}g}"
        cells[name] = (
            f"{estimate:#.{digits}g} ({aside})" if np.isfinite(estimate) else "not identified"
        )
    return pd.Series(cells, dtype=object)


def _facts(fit: Any) -> dict[str, str]:
    """Those of `FACTS` that a fit has."""
    facts = {"cases": f"{fit.nobs:,.0f}", "log-likelihood": f"{fit.llf:.1f}"}
    if np.isfinite(fit.aic):  # a network's parameters cannot be counted
        count = len(fit.params) - len(getattr(fit, "fixed", ()))
        bic = getattr(fit, "bic_llf", None) or fit.bic  # a GLM's own `bic` is from its deviance
        facts |= {"parameters": str(count), "AIC": f"{fit.aic:.1f}", "BIC": f"{bic:.1f}"}
    if not isinstance(fit, Fit):  # whose null model, in statsmodels, is another one
        errors = DESCRIPTIONS.get(fit.cov_type, fit.cov_type.replace("nonrobust", "classical"))
        return facts | {"errors": errors}
    if fit.llf_is_held_out:
        facts["log-likelihood, held out"] = facts.pop("log-likelihood")
    if fit.sample and fit.sample.persons:
        facts["persons"] = f"{fit.sample.persons:,}"
    facts |= {"null log-likelihood": f"{fit.llnull:.1f}", "rho²": f"{fit.prsquared:.3f}"}
    return facts | {"errors": fit.errors}


def scoreboard(
    fits: Mapping[str, Fit], reference: Fit, test: ChoiceData, ref: str = "Girl"
) -> pd.DataFrame:
    """Score several fits on their coefficients and on their predictions.

    Parameters
    ----------
    fits : mapping of str to Fit
        A name for each row.
    reference : Fit
        The fit whose ratios of coefficients are taken to be right.
    test : ChoiceData
        Held-out cases.
    ref : str, default "Girl"
        The coefficient by which the others are divided.

    Returns
    -------
    pandas.DataFrame
        `E_beta` as in `ratio_error`, the number of coefficients `withheld`, and the `accuracy` and
        `loss` on the test cases.

    Raises
    ------
    ChoiceError
        As in `ratio_error`, or if a fit cannot read the test cases.

    Examples
    --------
    >>> import choicelens as cl
    >>> data = cl.simulate.confounded(2000)
    >>> plain = cl.mnl("price + quality", data)
    >>> fits = {"no constants": cl.mnl("price + quality | 0", data)}
    >>> cl.scoreboard(fits, plain, cl.simulate.confounded(500, seed=1), "quality").round(2)
                  E_beta  withheld  accuracy  loss
    model
    no constants    0.05         0      0.67  0.62
    """
    rows = {}
    for name, fit in fits.items():
        error, withheld = ratio_error(fit, reference, ref), (~fit.identified).sum()
        rows[name] = {"E_beta": error, "withheld": withheld, **fit.score(test)[SCORES]}
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("model", columns=None)


def against_truth(fits: Mapping[str, Fit], truth: pd.Series) -> pd.DataFrame:
    """Check the estimates and intervals of several fits against a known truth.

    Parameters
    ----------
    fits : mapping of str to Fit
        Each must have all the coefficients of `truth`.
    truth : pandas.Series
        The true coefficients, such as the `truth` of simulated data.

    Returns
    -------
    pandas.DataFrame
        A row for each `model` and `coefficient`, with its `estimate`, `se` and `truth`. `covered`
        is 1 if the 95% interval holds the truth, 0 if it does not, and NaN if it is withheld.

    Raises
    ------
    ChoiceError
        If a fit lacks one of the coefficients.

    Examples
    --------
    >>> import choicelens as cl
    >>> data = cl.simulate.confounded(2000)
    >>> plain = cl.mnl("price + quality", data)
    >>> cl.against_truth({"plain": plain}, data.truth).round(2)
       model coefficient  estimate    se  truth  covered
    0  plain       price     -0.43  0.04   -1.0      0.0
    1  plain     quality      0.43  0.04    0.5      1.0
    """
    tables = {}
    for name, fit in fits.items():
        for coefficient in truth.index:
            require_one_of(f"coefficient in `{name}` called", coefficient, fit.params.index)
        table = fit.conf_int().assign(estimate=fit.params, se=fit.bse).loc[truth.index]
        covered = truth.between(table["lower"], table["upper"]).astype(float).where(fit.identified)
        tables[name] = table[["estimate", "se"]].assign(truth=truth, covered=covered)
    return pd.concat(tables, names=["model", "coefficient"]).reset_index()


def ratios(fit: Fit | pd.Series, ref: str) -> pd.Series:
    """Express the coefficients as multiples of one of them, which removes the scale of utility.

    Parameters
    ----------
    fit : Fit or pandas.Series
        A fit, or its coefficients.
    ref : str
        The coefficient by which the others are divided.

    Returns
    -------
    pandas.Series
        The ratios, without those of constants, lambdas, correlations and class memberships.

    Raises
    ------
    ChoiceError
        If there is no such coefficient.

    Examples
    --------
    >>> import choicelens as cl
    >>> data = cl.simulate.confounded(2000)
    >>> plain = cl.mnl("price + quality", data)
    >>> cl.ratios(plain, "quality").round(2).to_dict()
    {'price': -0.98, 'quality': 1.0}
    """
    params = fit if isinstance(fit, pd.Series) else fit.params
    scaled = params / params.iloc[names.locate("coefficient", ref, params.index)]
    return scaled[~scaled.index.str.startswith((f"{CONSTANT}:", "lambda:", "corr:", "membership:"))]


def ratio_error(fit: Fit | pd.Series, reference: Fit | pd.Series, ref: str = "Girl") -> float:
    """Sum the absolute errors of a fit's `ratios`, which is Sifringer and Alahi's E_beta.

    Parameters
    ----------
    fit : Fit or pandas.Series
        A fit, or its coefficients.
    reference : Fit or pandas.Series
        The one that is taken to be right. Only the coefficients that both have are counted.
    ref : str, default "Girl"
        The coefficient by which the others are divided.

    Returns
    -------
    float
        It is NaN if the fit withholds any coefficient.

    Raises
    ------
    ChoiceError
        If either lacks `ref`, or they share no other coefficient.

    Examples
    --------
    >>> import choicelens as cl
    >>> data = cl.simulate.confounded(2000)
    >>> plain = cl.mnl("price + quality", data)
    >>> round(cl.ratio_error(plain, data.truth, "quality"), 2)
    1.02
    """
    ours, theirs = ratios(fit, ref), ratios(reference, ref)
    shared = ours.index.intersection(theirs.index)
    if len(shared) < 2:
        raise ChoiceError(f"The two fits share no coefficient but `{ref}`.")
    return np.nan if ours.isna().any() else float((ours - theirs)[shared].abs().sum(skipna=False))
