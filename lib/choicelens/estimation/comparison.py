"""Putting fits side by side."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from choicelens.data import names
from choicelens.data.choice_data import ChoiceData
from choicelens.errors import ChoiceError, bracketed
from choicelens.estimation.covariance import DESCRIPTIONS
from choicelens.estimation.fit import Fit
from choicelens.estimation.report import Report
from choicelens.formula.design import CONSTANT


def compare(fits: Mapping[str, Any], *, digits: int = 3) -> Report:
    """A regression table with a column for each named fit, from choicelens or statsmodels."""
    if not isinstance(fits, Mapping) or not fits:
        raise ChoiceError('Give each fit a name: `cl.compare({"small": one, "large": other})`.')
    columns = {}
    for name, fit in fits.items():
        cells = [
            f"{b:#.{digits}g} ({se:#.{digits}g})" if np.isfinite(b) else "not identified"
            for b, se in zip(fit.params, fit.bse, strict=True)
        ]
        columns[name] = pd.Series(cells, index=fit.params.index)
    facts = {
        name: {
            "cases": f"{fit.nobs:,.0f}",
            _llf_label(fit): f"{fit.llf:.1f}",
            "errors": fit.errors if isinstance(fit, Fit) else _statsmodels_errors(fit.cov_type),
        }
        for name, fit in fits.items()
    }
    rows = ["cases", *sorted({*map(_llf_label, fits.values())}), "errors"]
    estimates = pd.concat(columns, axis=1, sort=False)
    table = pd.concat([estimates, pd.DataFrame(facts).loc[rows]]).fillna("")
    title = "Estimates" + bracketed(getattr(fit, "label", "") for fit in fits.values())
    notes = ["Standard errors in brackets."]
    for name, fit in fits.items():
        if isinstance(fit, Fit) and len(extended := fit.allowance[fit.allowance.abs() > 0]):
            amounts = ", ".join(f"{variable} {x:+#.{digits}g}" for variable, x in extended.items())
            notes.append(f"They leave out the allowance for bias in {name}: {amounts}.")
    return Report(title, table, notes)


def _llf_label(fit: Any) -> str:
    return (
        "log-likelihood, held out" if getattr(fit, "llf_is_held_out", False) else "log-likelihood"
    )


def _statsmodels_errors(cov_type: str) -> str:
    return DESCRIPTIONS.get(cov_type, cov_type.replace("nonrobust", "classical"))


def scoreboard(
    fits: Mapping[str, Fit], reference: Fit, test: ChoiceData, ref: str = "Girl"
) -> pd.DataFrame:
    """For each fit: its E_beta, how many coefficients it withholds, and how well it predicts."""
    rows = {
        name: {
            "E_beta": ratio_error(fit, reference, ref),
            "withheld": (~fit.identified).sum(),
            **fit.score(test)[["accuracy", "loss"]],
        }
        for name, fit in fits.items()
    }
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("model", columns=None)


def against_truth(fits: Mapping[str, Fit], truth: pd.Series) -> pd.DataFrame:
    """A row for each fit and true coefficient. `covered` is NaN where the fit withholds it."""
    tables = {}
    for name, fit in fits.items():
        table = fit.conf_int().assign(estimate=fit.params, se=fit.bse).loc[truth.index]
        covered = truth.between(table["lower"], table["upper"]).astype(float)
        tables[name] = table[["estimate", "se"]].assign(
            truth=truth, covered=covered.where(fit.identified)
        )
    return pd.concat(tables, names=["model", "coefficient"]).reset_index()


def ratios(fit: Fit | pd.Series, ref: str) -> pd.Series:
    """The coefficients, other than constants and lambdas, as multiples of one of them."""
    params = fit if isinstance(fit, pd.Series) else fit.params
    scaled = params / params.iloc[names.locate("coefficient", ref, params.index)]
    return scaled[~scaled.index.str.startswith((f"{CONSTANT}:", "lambda:"))]


def ratio_error(fit: Fit | pd.Series, reference: Fit | pd.Series, ref: str = "Girl") -> float:
    """Sifringer and Alahi's E_beta: the summed absolute error of a fit's ratios to `ref`.

    Constants are left out. It is NaN if the fit withholds any coefficient.
    """
    ours, theirs = ratios(fit, ref), ratios(reference, ref)
    shared = ours.index.intersection(theirs.index)
    if len(shared) < 2:
        raise ChoiceError(f"The two fits share no coefficient but `{ref}`.")
    return np.nan if ours.isna().any() else float((ours - theirs)[shared].abs().sum(skipna=False))
