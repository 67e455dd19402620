"""Fit: what every model returns."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from choicelens.data import names
from choicelens.data.choice_data import ChoiceData
from choicelens.data.design import Specification
from choicelens.data.files import TableSource
from choicelens.data.formula import Formula
from choicelens.data.layout import Layout
from choicelens.errors import ChoiceError, IdentificationError, bracketed, listing
from choicelens.logit import storage
from choicelens.logit.covariance import DESCRIPTIONS
from choicelens.logit.likelihood import log_probabilities
from choicelens.logit.scenario import Scenario, nudged
from choicelens.logit.tables import Report

NewData: TypeAlias = ChoiceData | TableSource | None
# From the estimates to (alternatives, cases) log-probabilities, for some fixed data.
Predictor = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Fit:
    """A fitted multinomial logit, and the base of the other models. Names follow statsmodels.

    Methods that take data accept ChoiceData, or a table laid out like the fitted one; by default
    they use the fitted data.
    """

    model: ClassVar[str] = "Multinomial logit"

    params: pd.Series
    covariance: pd.DataFrame
    cov_type: str
    llf: float
    llnull: float  # with all available alternatives equally likely
    nobs: float
    specification: Specification
    layout: Layout
    label: str
    data: ChoiceData | None  # None once saved and loaded

    @property
    def identified(self) -> pd.Series:
        """Which coefficients the data can tell. The others are NaN."""
        return self.params.notna().rename("identified")

    @property
    def bse(self) -> pd.Series:
        """Standard errors."""
        return pd.Series(np.sqrt(np.diag(self.covariance)), index=self.params.index)

    @property
    def errors(self) -> str:
        """The kind of the standard errors, in words."""
        return DESCRIPTIONS[self.cov_type]

    @property
    def tvalues(self) -> pd.Series:
        """Estimates over their standard errors."""
        return self.params / self.bse

    @property
    def pvalues(self) -> pd.Series:
        """Two-sided p-values against zero, at the least favourable point of the allowance."""
        ends = np.sort([self.params, self.params + self.allowance], axis=0)
        return 2 * ndtr(-np.abs(np.clip(0, *ends)) / self.bse)

    @property
    def allowance(self) -> pd.Series:
        """How far each interval is extended for bias, with its sign. Only `cl.lmnl` has any."""
        return (0 * self.params.abs()).rename("allowance")

    @property
    def aic(self) -> float:
        """Akaike's information criterion."""
        return 2 * len(self.params) - 2 * self.llf

    @property
    def bic(self) -> float:
        """The Bayesian information criterion."""
        return float(np.log(self.nobs)) * len(self.params) - 2 * self.llf

    def cov_params(self) -> pd.DataFrame:
        """The covariance of the estimates."""
        return self.covariance

    def conf_int(self, alpha: float = 0.05) -> pd.DataFrame:
        """Intervals that miss the truth in a share `alpha` of samples, with their `allowance`.

        Parameters
        ----------
        alpha : float, default 0.05

        Returns
        -------
        pandas.DataFrame
            `lower` and `upper`, for each coefficient.
        """
        table = _intervals(self.params, self.bse, alpha)[["lower", "upper"]]
        return table + np.sort([0 * self.allowance, self.allowance], axis=0).T

    def summary(self) -> Report:
        """The estimates and the facts of the fit, as text, HTML or LaTeX."""
        table = pd.DataFrame({"estimate": self.params, "s.e.": self.bse}).join(self.conf_int())
        table = table.map("{:#.4g}".format).assign(p=self.pvalues.map("{:.3f}".format))
        table.loc[~self.identified] = ["not identified", "", "", "", ""]
        return Report(self.model + bracketed([self.label]), table, self._notes())

    def _notes(self) -> list[str]:
        return [
            f"{self.nobs:,.0f} cases; log-likelihood {self.llf:.3f}; "
            f"base {self.specification.base}.",
            f"Standard errors are {self.errors}; the intervals are at 95%.",
        ]

    def __repr__(self) -> str:
        return str(self.summary())

    def _repr_html_(self) -> str:
        return self.summary().as_html()

    def predict(
        self,
        new: NewData = None,
        *,
        constants: Mapping[Any, float] | None = None,
        like: Mapping[Any, Any] | None = None,
        remove: Sequence[Any] = (),
    ) -> pd.DataFrame:
        """Choice probabilities, cases by alternatives. See `shares` for the options."""
        scenario = self._scenario(new, constants, like, remove, weight=None)
        p = np.exp(self._predictor(scenario)(self.params.to_numpy()))
        frame = pd.DataFrame(p.T, index=scenario.data.cases, columns=scenario.data.alts)
        return frame.loc[:, scenario.offered]

    def shares(
        self,
        new: NewData = None,
        *,
        constants: Mapping[Any, float] | None = None,
        like: Mapping[Any, Any] | None = None,
        remove: Sequence[Any] = (),
    ) -> pd.Series:
        """Each alternative's share: the weighted mean of its probabilities.

        An alternative that was not fitted needs its constant, as `constants={"tram": -0.5}`, or
        a fitted one whose coefficients it borrows, as `like={"tram": "bus"}`. `remove` lists
        alternatives to take away from everybody.
        """
        index, shares = self._shares(new, constants, like, remove)
        return pd.Series(shares(self.params.to_numpy()), index=index, name="share")

    def share_intervals(
        self,
        new: NewData = None,
        *,
        constants: Mapping[Any, float] | None = None,
        like: Mapping[Any, Any] | None = None,
        remove: Sequence[Any] = (),
        alpha: float = 0.05,
    ) -> pd.DataFrame:
        """`shares` with the uncertainty of the coefficients; the cases are taken as given."""
        index, shares = self._shares(new, constants, like, remove)
        table = self._delta_method(shares, index, alpha).rename(columns={"estimate": "share"})
        return table.clip(0, 1)

    def score(self, new: NewData = None) -> pd.Series:
        """Log-likelihood, mean loss (minus the log-likelihood a case) and accuracy."""
        data = self._read(new)
        log_p = self._predictor(Scenario(data))(self.params.to_numpy())
        weights, of_chosen = data.case_weights, log_p[data.choices, np.arange(len(data))]
        best = log_p == log_p.max(axis=0)
        hits = (of_chosen == log_p.max(axis=0)) / best.sum(axis=0)  # a tie is a fair draw
        llf, total = weights @ of_chosen, weights.sum()
        return pd.Series({"llf": llf, "loss": -llf / total, "accuracy": weights @ hits / total})

    def ratio(self, numerator: str, denominator: str, *, alpha: float = 0.05) -> pd.Series:
        """A ratio of coefficients, such as a value of time, with its delta-method interval.

        Parameters
        ----------
        numerator, denominator : str
        alpha : float, default 0.05

        Returns
        -------
        pandas.Series
            `estimate`, `se`, `lower` and `upper`. The interval holds wherever the coefficients lie
            within their allowances, and has no ends if the denominator's reaches zero.

        Raises
        ------
        IdentificationError
            If either coefficient is withheld.
        """
        pair = [names.locate("coefficient", x, self.params.index) for x in (numerator, denominator)]
        self._require_identified(self.params.index[pair], "That ratio")
        # A ratio is extreme at a corner of the two allowances. The first corner is the estimate.
        corners = np.array([[0, 0], [1, 1], [0, 1], [1, 0]][: 2 if pair[0] == pair[1] else 4])
        top, bottom = (self.params.to_numpy()[pair] + corners * self.allowance.to_numpy()[pair]).T
        slopes = np.array([np.ones(len(top)), -top / bottom]) / bottom
        covariance = self.covariance.to_numpy()[np.ix_(pair, pair)]
        errors = np.sqrt(np.einsum("ac,ab,bc->c", slopes, covariance, slopes).clip(min=0))
        table = _intervals(pd.Series(top / bottom), pd.Series(errors), alpha)
        row = table.iloc[0].rename(f"{numerator} / {denominator}")
        row[["lower", "upper"]] = table["lower"].min(), table["upper"].max()
        if bottom.min() < 0 < bottom.max():
            row[["lower", "upper"]] = -np.inf, np.inf
        return row

    def elasticities(self, column: str, new: NewData = None) -> pd.DataFrame:
        """The per cent change in each share (columns) for one per cent more of a variable.

        There is a row for each alternative whose variable changes, or one for a chooser's.
        """
        return self._responses(column, new, relative=True) / self.shares(new)

    def marginal_effects(self, column: str, new: NewData = None) -> pd.DataFrame:
        """The mean change in each probability for a unit more of a variable; as `elasticities`."""
        return self._responses(column, new, relative=False)

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write the fit, without its data, to a folder that `cl.load` reads."""
        storage.write(self, folder, *self._stored())

    def _stored(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """What a model saves beyond the fields of Fit: plain values, and arrays."""
        return {}, {}

    @classmethod
    def _restored(
        cls, fields: dict[str, Any], extra: dict[str, Any], arrays: dict[str, np.ndarray]
    ) -> Self:
        """The inverse of `_stored`."""
        return cls(**fields, **extra)

    def _predictor(self, scenario: Scenario) -> Predictor:
        utilities = scenario.utilities(self.specification, list(self.params.index))
        return lambda theta: log_probabilities(utilities(theta), scenario.data.available)

    def _inputs(self) -> list[str]:
        """The columns on which predictions depend."""
        return Formula.parse(self.specification.formula).columns

    def _read(self, new: NewData, **changes: Any) -> ChoiceData:
        if isinstance(new, ChoiceData):
            return new
        if new is not None:
            return ChoiceData.read(new, replace(self.layout, person=None, **changes))
        if self.data is None:
            raise ChoiceError("A saved fit holds no data. Pass the data to use.")
        return self.data

    def _scenario(
        self,
        new: NewData,
        constants: Mapping[Any, float] | None,
        like: Mapping[Any, Any] | None,
        remove: Sequence[Any],
        **changes: Any,
    ) -> Scenario:
        if self.layout.alts is not None:  # a wide table shows a new alternative only if told of it
            changes["alts"] = [
                *dict.fromkeys([*self.layout.alts, *(constants or ()), *(like or ())])
            ]
        return Scenario(self._read(new, choice=None, **changes), constants, like, remove)

    def _shares(
        self, new: NewData, *options: Any
    ) -> tuple[pd.Index, Callable[[np.ndarray], np.ndarray]]:
        scenario = self._scenario(new, *options)
        predictor, weights = self._predictor(scenario), scenario.data.case_weights
        offered = scenario.offered
        return (
            pd.Index(scenario.data.alts)[offered],
            lambda theta: np.exp(predictor(theta)[offered]) @ weights / weights.sum(),
        )

    def _responses(self, column: str, new: NewData, *, relative: bool) -> pd.DataFrame:
        """Derivatives of the shares, by central differences, so that transforms are respected."""
        inputs = list(dict.fromkeys(self._inputs()))
        column = inputs[names.locate("variable in the model called", column, inputs)]
        step, nudges = nudged(self._read(new, choice=None), column, relative=relative)
        rows = {row: (self.shares(up) - self.shares(down)) / (2 * step) for row, up, down in nudges}
        return pd.DataFrame(rows).T.rename_axis(index=f"{column} of", columns="share of")

    def _delta_method(
        self, function: Callable[[np.ndarray], np.ndarray], index: pd.Index, alpha: float
    ) -> pd.DataFrame:
        theta = self.params.to_numpy()
        steps = 1e-4 * self.bse.to_numpy()
        slopes = np.array([function(theta + h) - function(theta - h) for h in np.diag(steps)])
        slopes /= 2 * steps[:, None]
        variances = np.einsum("ai,ab,bi->i", slopes, self.covariance.to_numpy(), slopes)
        errors = pd.Series(np.sqrt(np.maximum(variances, 0)), index=index)
        return _intervals(pd.Series(function(theta), index=index), errors, alpha)

    def _require_identified(self, coefficients: Sequence[str] | pd.Index, purpose: str) -> None:
        if withheld := [name for name in coefficients if not self.identified[name]]:
            raise IdentificationError(
                f"{purpose} needs {listing(withheld)}, which is not identified. See the summary."
            )


def _intervals(estimates: pd.Series, errors: pd.Series, alpha: float) -> pd.DataFrame:
    if not 0 < alpha < 1:
        raise ChoiceError(f"`alpha` must lie between 0 and 1, and is {alpha}.")
    reach = ndtri(1 - alpha / 2) * errors
    return pd.DataFrame(
        {
            "estimate": estimates,
            "se": errors,
            "lower": estimates - reach,
            "upper": estimates + reach,
        }
    )


def fit_fields(
    specification: Specification,
    data: ChoiceData,
    coefficients: list[str],
    estimates: np.ndarray,
    variance: np.ndarray,
    cov_type: str,
    llf: float,
) -> dict[str, Any]:
    """The arguments that every kind of Fit takes."""
    index = pd.Index(coefficients, dtype=str)
    return {
        "params": pd.Series(estimates, index=index),
        "covariance": pd.DataFrame(variance, index=index, columns=index),
        "cov_type": cov_type,
        "llf": float(llf),
        "llnull": float(-data.case_weights @ np.log(data.available.sum(axis=0))),
        "nobs": round(float(data.case_weights.sum()), 6),
        "specification": specification,
        "layout": data.layout,
        "label": data.label,
        "data": data,
    }
