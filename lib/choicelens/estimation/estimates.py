"""The estimates of a model, and the inference that needs nothing else."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from choicelens.data import names
from choicelens.errors import ChoiceError, IdentificationError, listing
from choicelens.estimation.covariance import DESCRIPTIONS, Variance
from choicelens.estimation.likelihood import central_differences

SLOPE_STEP = 1e-4  # of the delta method's differences, in standard errors


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Estimates:
    """The part of a `Fit` that concerns its coefficients. `Fit` describes the attributes."""

    params: pd.Series
    covariance: pd.DataFrame
    freedom: pd.Series
    cov_type: str
    llf: float
    llnull: float
    nobs: float
    fixed: list[str] = field(default_factory=list)

    @property
    def df_model(self) -> int:
        """The number of parameters that were estimated, and not fixed."""
        return len(self.params) - len(self.fixed)

    @property
    def identified(self) -> pd.Series:
        """Whether the data identify each coefficient. Those that they do not are NaN."""
        return self.params.notna().rename("identified")

    @property
    def bse(self) -> pd.Series:
        """The standard errors."""
        return pd.Series(np.sqrt(np.diag(self.covariance)), index=self.params.index)

    @property
    def errors(self) -> str:
        """The kind of the standard errors, in words."""
        return DESCRIPTIONS[self.cov_type]

    @property
    def tvalues(self) -> pd.Series:
        """Each estimate's distance from zero, or a lambda's from one, in standard errors."""
        return (self.params - self._null) / self.bse.where(self.bse > 0)

    @property
    def _null(self) -> pd.Series:
        """The value against which each estimate is tested."""
        return pd.Series(0.0, self.params.index)

    @property
    def llf_is_held_out(self) -> bool:
        """Whether `llf` rests on predictions for cases that the readers were not trained on."""
        return False

    @property
    def pvalues(self) -> pd.Series:
        """Two-sided p-values of `tvalues`, at the least favourable point of the allowance."""
        distance = self.params - self._null
        lowest, highest = np.sort([distance, distance + self.allowance], axis=0)
        nearest = np.abs(np.clip(0, lowest, highest))
        return 2 * stdtr(self.freedom.to_numpy(), -nearest / self.bse.where(self.bse > 0))

    @property
    def allowance(self) -> pd.Series:
        """How far each interval is extended for bias, with its sign. Only `cl.lmnl` has any."""
        return 0 * self.params.abs().rename("allowance")  # NaN where a coefficient is withheld

    @property
    def aic(self) -> float:
        """Akaike's information criterion."""
        return 2 * self.df_model - 2 * self.llf

    @property
    def bic(self) -> float:
        """The Bayesian information criterion."""
        return float(np.log(self.nobs)) * self.df_model - 2 * self.llf

    @property
    def prsquared(self) -> float:
        """McFadden's rho², which is `1 - llf / llnull`."""
        return 1 - self.llf / self.llnull

    def cov_params(self) -> pd.DataFrame:
        """Give the covariance of the estimates, as statsmodels does.

        Returns
        -------
        pandas.DataFrame
            It has a row and a column for each coefficient.

        Examples
        --------
        >>> import choicelens as cl
        >>> cl.mnl("cost + wait | 0", cl.datasets.travel_mode()).cov_params().shape
        (2, 2)
        """
        return self.covariance

    def conf_int(self, alpha: float = 0.05) -> pd.DataFrame:
        """Give each coefficient's confidence interval, extended by its `allowance`.

        Parameters
        ----------
        alpha : float, default 0.05
            The share of samples in which an interval misses the truth, between 0 and 1.

        Returns
        -------
        pandas.DataFrame
            The columns are `lower` and `upper`. They are NaN for a withheld coefficient.

        Raises
        ------
        ChoiceError
            If `alpha` is not between 0 and 1.

        Examples
        --------
        >>> import choicelens as cl
        >>> fit = cl.mnl("cost + wait", cl.datasets.travel_mode())
        >>> fit.conf_int().loc["wait"].round(3).tolist()
        [-0.121, -0.079]
        """
        table = _intervals(self.params, self.bse, self.freedom, alpha)
        allowance = self.allowance.to_numpy()
        extensions = np.column_stack([allowance.clip(max=0), allowance.clip(min=0)])
        return (table[["lower", "upper"]] + extensions).clip(*self._limits, axis=0)

    @property
    def _limits(self) -> tuple[np.ndarray, np.ndarray]:
        """The lowest and the highest value that each parameter can have."""
        return np.full(len(self.params), -np.inf), np.full(len(self.params), np.inf)

    def ratio(self, numerator: str, denominator: str, *, alpha: float = 0.05) -> pd.Series:
        """Divide one coefficient by another, as for a value of time, with a delta-method interval.

        Parameters
        ----------
        numerator, denominator : str
            Names in `params`.
        alpha : float, default 0.05
            The share of samples in which the interval misses the truth, between 0 and 1.

        Returns
        -------
        pandas.Series
            `estimate`, `se`, `lower` and `upper`. The interval holds wherever the coefficients lie
            within their allowances, and has no ends if the denominator's reaches zero.

        Raises
        ------
        IdentificationError
            If either coefficient is withheld.
        ChoiceError
            If a name is unknown, or `alpha` is not between 0 and 1.

        Examples
        --------
        A minute of waiting is worth this many dollars:

        >>> import choicelens as cl
        >>> fit = cl.mnl("cost + wait", cl.datasets.travel_mode())
        >>> round(float(fit.ratio("wait", "cost")["estimate"]), 1)
        10.3
        """
        pair = [names.locate("coefficient", x, self.params.index) for x in (numerator, denominator)]
        self._require_identified(self.params.index[pair], "That ratio")
        # A ratio is extreme at a corner of the two allowances. The first corner is the estimate.
        corners = [[0, 0], [1, 1]]
        if pair[0] != pair[1]:
            corners += [[0, 1], [1, 0]]
        top, bottom = (self.params.to_numpy()[pair] + corners * self.allowance.to_numpy()[pair]).T
        slopes = np.array([np.ones(len(top)), -top / bottom]) / bottom
        table = self._delta_method(pd.Series(top / bottom), slopes, pair, alpha)
        row = table.iloc[0].rename(f"{numerator} / {denominator}")
        row[["lower", "upper"]] = table["lower"].min(), table["upper"].max()
        if bottom.min() < 0 < bottom.max():
            row[["lower", "upper"]] = -np.inf, np.inf
        return row

    def _delta_method(
        self, values: pd.Series, slopes: np.ndarray, places: Any, alpha: float
    ) -> pd.DataFrame:
        """Intervals for functions of some estimates, given their (estimates, functions) slopes."""
        covariance = self.covariance.iloc[places, places].to_numpy()
        variances = ((covariance @ slopes) * slopes).sum(axis=0).clip(min=0)
        freedom = Variance(covariance, self.freedom.iloc[places].to_numpy()).pooled_freedom(slopes)
        return _intervals(values, pd.Series(np.sqrt(variances), values.index), freedom, alpha)

    def _intervals_of(
        self, function: Callable[[np.ndarray], np.ndarray], index: Any, alpha: float
    ) -> pd.DataFrame:
        """A function of all the estimates, with intervals that the allowances extend."""
        theta, known = self.params.to_numpy(), self.identified.to_numpy()
        slopes = central_differences(function, theta, SLOPE_STEP * self.bse.to_numpy())[known]
        table = self._delta_method(pd.Series(function(theta), index), slopes, known, alpha)
        shifts = self.allowance.to_numpy()[known, None] * slopes
        table["lower"] += shifts.clip(max=0).sum(axis=0)
        table["upper"] += shifts.clip(min=0).sum(axis=0)
        return table

    def _require_identified(self, coefficients: Iterable[str], purpose: str) -> None:
        if withheld := [name for name in coefficients if not self.identified[name]]:
            raise IdentificationError(
                f"{purpose} needs {listing(withheld)}, which is not identified. See the summary."
            )


def _intervals(estimates: pd.Series, errors: pd.Series, freedom: Any, alpha: float) -> pd.DataFrame:
    """Student's t intervals. With infinite degrees of freedom they are the normal ones."""
    if not 0 < alpha < 1:
        raise ChoiceError(f"`alpha` must lie between 0 and 1, and is {alpha}.")
    reach = stdtrit(np.asarray(freedom), 1 - alpha / 2) * errors
    ends = {"lower": estimates - reach, "upper": estimates + reach}
    return pd.DataFrame({"estimate": estimates, "se": errors, **ends})
