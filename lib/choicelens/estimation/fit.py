"""Fit: what every model returns."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np
import pandas as pd
from scipy.special import stdtr

from choicelens.data import names
from choicelens.data.choice_data import ChoiceData
from choicelens.data.columns import Columns
from choicelens.data.files.tables import TableSource
from choicelens.data.layout import IfPresent, Layout
from choicelens.errors import ChoiceError, IdentificationError, bracketed, listing
from choicelens.estimation import storage, vetting
from choicelens.estimation.covariance import AMPLE_FREEDOM, DESCRIPTIONS, Variance
from choicelens.estimation.effects import Response
from choicelens.estimation.intervals import delta_method, intervals
from choicelens.estimation.report import Report
from choicelens.estimation.sample import Input, Sample
from choicelens.estimation.scenario import Scenario, by_name
from choicelens.formula.specification import Specification
from choicelens.formula.terms import Formula
from choicelens.formula.variables import complete_cases, reading_of
from choicelens.logit.likelihood import log_probabilities

NewData: TypeAlias = ChoiceData | TableSource | None
# For some fixed data: from the estimates to a (slots, cases) array.
Predictor = Callable[[np.ndarray], np.ndarray]
# From (slots, cases) utilities and the estimates to log-probabilities.
Kernel = Callable[[np.ndarray, np.ndarray], np.ndarray]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Fit:
    """A fitted multinomial logit, and the base of the other models. Names follow statsmodels.

    Methods that take data accept ChoiceData, or a table laid out like the fitted one; by default
    they use the fitted data.

    Attributes
    ----------
    params, freedom : pandas.Series
        The estimates, and the degrees of freedom of each one's interval.
    covariance : pandas.DataFrame
    llf, llnull : float
        The log-likelihood, and that with all available alternatives equally likely.
    nobs : float
    data : ChoiceData or None
        The fitted cases. A loaded fit has none.
    """

    model: ClassVar[str] = "Multinomial logit"

    params: pd.Series
    covariance: pd.DataFrame
    freedom: pd.Series
    cov_type: str
    llf: float
    llnull: float
    nobs: float
    specification: Specification
    layout: Layout
    label: str
    data: ChoiceData | None
    _saved_sample: Sample | None = None

    @cached_property
    def sample(self) -> Sample | None:
        """The fitted data in outline. A fit that was saved by 0.1.0 has none."""
        return self._saved_sample if self.data is None else Sample.of(self.data, self._formula)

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
        """Each estimate's distance from zero, or a lambda's from one, in standard errors."""
        return (self.params - self._null) / self.bse

    @property
    def _null(self) -> pd.Series:
        return pd.Series(0.0, self.params.index)

    @property
    def llf_is_held_out(self) -> bool:
        """Whether `llf` rests on predictions for cases that the readers were not trained on."""
        return False

    @property
    def pvalues(self) -> pd.Series:
        """Two-sided p-values of `tvalues`, at the least favourable point of the allowance."""
        distance = self.params - self._null
        ends = np.sort([distance, distance + self.allowance], axis=0)
        return 2 * stdtr(self.freedom.to_numpy(), -np.abs(np.clip(0, *ends)) / self.bse)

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
        table = intervals(self.params, self.bse, self.freedom, alpha)[["lower", "upper"]]
        return table + np.sort([0 * self.allowance, self.allowance], axis=0).T

    def summary(self) -> Report:
        """The estimates and the facts of the fit, as text, HTML or LaTeX."""
        table = pd.DataFrame({"estimate": self.params, "s.e.": self.bse}).join(self.conf_int())
        table = table.map("{:#.4g}".format).assign(p=self.pvalues.map("{:.3f}".format))
        table.loc[~self.identified] = ["not identified", "", "", "", ""]
        return Report(self.model + bracketed([self.label]), table, self._notes())

    def _notes(self) -> list[str]:
        level, least = "95%", self.freedom[self.identified].min()
        if least < AMPLE_FREEDOM:
            level += f", from Student's t with as few as {least:.1f} degrees of freedom"
        return [
            f"{self.nobs:,.0f} cases; log-likelihood {self.llf:.3f}; "
            f"base {self.specification.base}.",
            *(self.sample.notes() if self.sample else ()),
            f"Standard errors are {self.errors}; the intervals are at {level}.",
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
        long: bool = False,
    ) -> Any:
        """Choice probabilities.

        Parameters
        ----------
        new : ChoiceData, DataFrame or path, optional
        constants, like, remove : optional
            As in `shares`.
        long : bool, default False
            Give a row for each case and available alternative, which suits a large catalogue.

        Returns
        -------
        pandas.DataFrame, or with `long` a Series
            Cases by alternatives. A catalogue's table is sparse from ten million cells on.
        """
        scenario = self._scenario(new, constants, like, remove, weight=None)
        p = np.exp(self._predictor(scenario)(self.params.to_numpy()))
        if long:
            return scenario.data.by_row(p).rename("probability")
        table = scenario.data.probability_table(p)
        return table if scenario.offered.all() else table.loc[:, scenario.offered]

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
        theta, steps = self.params.to_numpy(), 1e-4 * self.bse.to_numpy()
        slopes = np.array([shares(theta + h) - shares(theta - h) for h in np.diag(steps)])
        values = pd.Series(shares(theta), index)
        table = self._delta_method(values, slopes / (2 * steps[:, None]), slice(None), alpha)
        return table.rename(columns={"estimate": "share"}).clip(0, 1)

    def score(self, new: NewData = None) -> pd.Series:
        """Log-likelihood, mean loss (minus the log-likelihood a case) and accuracy."""
        data = self._usable(self._read(new))
        log_p = self._predictor(Scenario(data))(self.params.to_numpy())
        weights, of_chosen = data.case_weights, log_p[data.chosen_slots, np.arange(len(data))]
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
        table = self._delta_method(pd.Series(top / bottom), slopes, pair, alpha)
        row = table.iloc[0].rename(f"{numerator} / {denominator}")
        row[["lower", "upper"]] = table["lower"].min(), table["upper"].max()
        if bottom.min() < 0 < bottom.max():
            row[["lower", "upper"]] = -np.inf, np.inf
        return row

    def elasticities(self, column: str, new: NewData = None) -> pd.DataFrame:
        """The per cent change in each share for one per cent more of a variable.

        Parameters
        ----------
        column : str
        new : ChoiceData, DataFrame or path, optional

        Returns
        -------
        pandas.DataFrame
            A column for each share, and a row for each alternative whose variable changes, or one
            for a chooser's. A step, such as `I(cost > 5)`, is held where it is.

        Raises
        ------
        ChoiceError
            If the model does not read the column, or reads it as categories.
        """
        facts, response = self._response(column, new)
        if facts.extent is None or self._dummies_of(response.column, facts):
            raise ChoiceError(f"`{column}` holds categories. Use `marginal_effects`.")
        return response.elasticities()

    def marginal_effects(self, column: str, new: NewData = None) -> pd.DataFrame:
        """The change in each share for a unit more of a variable, or between its levels.

        Parameters
        ----------
        column : str
            A dummy, a category, or a number that enters only in steps, is switched from its first
            level to each of the others.
        new : ChoiceData, DataFrame or path, optional

        Returns
        -------
        pandas.DataFrame
            As `elasticities`. With more than two levels, the rows are indexed by level too.

        Raises
        ------
        ChoiceError
            If the model does not read the column, or it has neither a slope nor a few levels.
        """
        facts, response = self._response(column, new)
        if facts.levels is not None:
            levels = self._dummies_of(response.column, facts) or facts.levels
            return response.switches(levels, merge=facts.extent is not None)
        if facts.extent is None or self._formula.only_in_steps(column):
            raise ChoiceError(
                f"`{column}` enters the utility only in steps, so it has no slope, and it has too "
                "many values to list. Compare the `shares` of two scenarios instead."
            )
        return response.slopes()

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

    def _utilities(self, scenario: Scenario) -> Predictor:
        return scenario.utilities(self.specification, list(self.params.index))

    def _kernel(self, scenario: Scenario) -> Kernel:
        return lambda utilities, _: log_probabilities(utilities, scenario.data.available)

    def _predictor(self, scenario: Scenario) -> Predictor:
        """Of log-probabilities."""
        utilities, kernel = self._utilities(scenario), self._kernel(scenario)
        return lambda theta: kernel(utilities(theta), theta)

    @property
    def _formula(self) -> Formula:
        """All that the model reads of a table's variables."""
        return Formula.parse(self.specification.formula)

    @property
    def _network_columns(self) -> list[str]:
        return []

    def _read(self, new: NewData, **changes: Any) -> ChoiceData:
        if new is None or new is self.data:
            if self.data is None:
                raise ChoiceError("A saved fit holds no data. Pass the data to use.")
            return self.data
        if isinstance(new, ChoiceData):
            vetting.check_alternatives(new, self.specification.alts, self.layout)
        else:
            sheet = self.layout.sheet and IfPresent(self.layout.sheet)
            new = ChoiceData.read(new, replace(self.layout, person=None, sheet=sheet, **changes))
        return self.specification.with_opt_out(new)

    def _usable(self, data: ChoiceData) -> ChoiceData:
        """New data with their values checked, and their incomplete cases dropped if they say so."""
        if data is self.data:
            return data
        data = complete_cases(self._formula, data)
        if self.sample is not None:
            vetting.check_values(data, self._formula, self.sample)
        return data

    def _scenario(
        self, new: NewData, constants: Any, like: Any, remove: Any, **changes: Any
    ) -> Scenario:
        constants, like = by_name("constants", constants), by_name("like", like)
        layout = self.layout
        if layout.alts is not None:  # a wide table shows a new alternative only if told of it
            added = [alt for alt in constants | like if not names.among(alt, layout.alts)]
            changes |= {"alts": layout.alts + added, "codes": layout.codes and layout.codes + added}
        data = self._read(new, choice=None, **changes)
        scenario = Scenario(data, constants, like, remove)
        if data is not self.data:
            scenario.data = self._usable(scenario.data)  # now that some alternatives are removed
            read = (scenario.stand_ins(self.specification.alts), self._formula)
            vetting.check_assignments(data, *read, self._network_columns, self.sample)
            if self.sample is not None:
                vetting.check_added_columns(data, *read, self.sample)
        return scenario

    def _shares(self, new: NewData, *options: Any) -> tuple[pd.Index, Predictor]:
        scenario = self._scenario(new, *options)
        predictor, data, offered = self._predictor(scenario), scenario.data, scenario.offered
        index = pd.Index(data.alts)[offered]
        return index, lambda theta: data.totals(np.exp(predictor(theta)))[offered]

    def _response(self, column: str, new: NewData) -> tuple[Input, Response]:
        """What kind of variable a column was in the fitted data, and the shares' response to it."""
        scenario, theta = self._scenario(new, None, None, ()), self.params.to_numpy()
        data, formula, kernel = scenario.data, self._formula, self._kernel(scenario)
        inputs = [name for name in formula.columns if not Columns(data).is_alt(name)]
        column = inputs[names.locate("variable in the model called", column, inputs)]
        facts = self.sample.inputs[column] if self.sample else Input.of(column, formula, data)
        return facts, Response(
            column,
            reading_of(column, formula, data),
            of_chooser=not facts.varies,
            through_network=names.among(column, self._network_columns),
            utilities=lambda moved: self._utilities(Scenario(moved))(theta),
            probabilities=lambda utilities: np.exp(kernel(utilities, theta)),
        )

    def _dummies_of(self, column: str, facts: Input) -> list[Any] | None:
        """A column's levels with the base first, if the formula makes a dummy of each."""
        return facts.levels and self.specification.dummies_of(column, facts.levels)

    def _delta_method(
        self, values: pd.Series, slopes: np.ndarray, places: Any, alpha: float
    ) -> pd.DataFrame:
        covariance, freedom = self.covariance.iloc[places, places], self.freedom.iloc[places]
        return delta_method(values, slopes, covariance.to_numpy(), freedom.to_numpy(), alpha)

    def _require_identified(self, coefficients: Sequence[str] | pd.Index, purpose: str) -> None:
        if withheld := [name for name in coefficients if not self.identified[name]]:
            raise IdentificationError(
                f"{purpose} needs {listing(withheld)}, which is not identified. See the summary."
            )


def fit_fields(
    specification: Specification,
    data: ChoiceData,
    coefficients: list[str],
    estimates: np.ndarray,
    variance: Variance,
    cov_type: str,
    llf: float,
) -> dict[str, Any]:
    """The arguments that every kind of Fit takes."""
    index = pd.Index(coefficients, dtype=str)
    return {
        "params": pd.Series(estimates, index=index),
        "covariance": pd.DataFrame(variance.matrix, index=index, columns=index),
        "freedom": pd.Series(variance.freedom, index=index, name="freedom"),
        "cov_type": cov_type,
        "llf": float(llf),
        "llnull": float(-data.case_weights @ np.log(data.available.sum(axis=0))),
        "nobs": round(float(data.case_weights.sum()), 6),
        "specification": specification,
        "layout": data.layout,
        "label": data.label,
        "data": data,
    }
