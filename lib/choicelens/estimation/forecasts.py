"""What a fit predicts: probabilities, shares, and their response to a variable."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from choicelens.data import names, ranks
from choicelens.data.arguments import by_name
from choicelens.data.choice_data import ChoiceData
from choicelens.data.columns import Columns
from choicelens.data.files.tables import TableSource
from choicelens.data.layout import IfPresent, Layout
from choicelens.errors import ChoiceError
from choicelens.estimation import likelihood, vetting
from choicelens.estimation.effects import Response
from choicelens.estimation.estimates import Estimates
from choicelens.estimation.sample import Input, Sample
from choicelens.estimation.scenario import Scenario
from choicelens.formula.specification import Specification
from choicelens.formula.terms import Formula, has_factor
from choicelens.formula.variables import complete_cases, reading_of

type NewData = ChoiceData | TableSource | None
# For some fixed data: from the estimates to a (slots, cases) array.
Predictor = Callable[[np.ndarray], np.ndarray]
# From (slots, cases) utilities and the estimates to log-probabilities.
Kernel = Callable[[np.ndarray, np.ndarray], np.ndarray]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Forecasts(Estimates):
    """The part of a `Fit` that applies its coefficients to data. `Fit` describes the attributes."""

    specification: Specification
    layout: Layout
    label: str
    data: ChoiceData | None
    _saved_sample: Sample | None = None

    @cached_property
    def sample(self) -> Sample | None:
        """The fitted data in outline. A fit that was saved by 0.1.0 has none."""
        return self._saved_sample if self.data is None else Sample.of(self.data, self._formula)

    def require_data(self) -> ChoiceData:
        """Give the fitted cases, to code that cannot do without them.

        Returns
        -------
        ChoiceData
            The attribute `data`.

        Raises
        ------
        ChoiceError
            If the fit was loaded, and so has none.

        Examples
        --------
        >>> import choicelens as cl
        >>> fit = cl.mnl("cost + wait", cl.datasets.travel_mode())
        >>> len(fit.require_data())
        210
        """
        if self.data is None:
            raise ChoiceError("A saved fit holds no data. Pass the data to use.")
        return self.data

    def predict(
        self,
        new: NewData = None,
        *,
        constants: Mapping[Any, float] | None = None,
        like: Mapping[Any, Any] | None = None,
        remove: Sequence[Any] = (),
        long: bool = False,
    ) -> Any:
        """Predict each case's choice probabilities.

        Parameters
        ----------
        new : ChoiceData, DataFrame or path, optional
            The cases to use, by default the fitted ones. A table is laid out like the fitted one.
        constants : mapping of alternative to float, optional
            An assumed constant, such as `{"tram": -0.5}` for an alternative that was not fitted.
        like : mapping of alternative to alternative, optional
            A fitted alternative whose coefficients a new one borrows, as in `{"tram": "bus"}`.
        remove : sequence of alternatives, optional
            Those to take away from everybody.
        long : bool, default False
            Give a row for each case and available alternative, which suits a large catalogue.

        Returns
        -------
        pandas.DataFrame, or with `long` a Series
            Cases by alternatives. A catalogue's table is sparse from ten million cells on.

        Raises
        ------
        ChoiceError
            If the data cannot be read as the fitted ones were, or a new alternative needs a
            coefficient that it lacks.

        Examples
        --------
        >>> import choicelens as cl
        >>> fit = cl.mnl("cost + wait", cl.datasets.travel_mode())
        >>> fit.predict().head(1).round(2)
                     air   bus  car  train
        individual
        1           0.13  0.19  0.3   0.37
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
        """Predict each alternative's share, which is the weighted mean of its probabilities.

        Parameters
        ----------
        new : ChoiceData, DataFrame or path, optional
            The cases to use, by default the fitted ones. A table is laid out like the fitted one.
        constants : mapping of alternative to float, optional
            An assumed constant, such as `{"tram": -0.5}` for an alternative that was not fitted.
        like : mapping of alternative to alternative, optional
            A fitted alternative whose coefficients a new one borrows, as in `{"tram": "bus"}`.
        remove : sequence of alternatives, optional
            Those to take away from everybody.

        Returns
        -------
        pandas.Series
            The shares, which add up to one.

        Raises
        ------
        ChoiceError
            If the data cannot be read as the fitted ones were, or a new alternative needs a
            coefficient that it lacks.

        Examples
        --------
        >>> import choicelens as cl
        >>> fit = cl.mnl("cost + wait", cl.datasets.travel_mode())
        >>> fit.shares(remove=["bus"]).round(2).to_dict()
        {'air': 0.31, 'car': 0.34, 'train': 0.36}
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
        """Predict the shares with delta-method intervals. The cases are taken as given.

        Parameters
        ----------
        new : ChoiceData, DataFrame or path, optional
            The cases to use, by default the fitted ones. A table is laid out like the fitted one.
        constants : mapping of alternative to float, optional
            An assumed constant, such as `{"tram": -0.5}` for an alternative that was not fitted.
        like : mapping of alternative to alternative, optional
            A fitted alternative whose coefficients a new one borrows, as in `{"tram": "bus"}`.
        remove : sequence of alternatives, optional
            Those to take away from everybody.
        alpha : float, default 0.05
            The share of samples in which an interval misses the truth, between 0 and 1.

        Returns
        -------
        pandas.DataFrame
            `share`, `se`, `lower` and `upper`, for each alternative.

        Raises
        ------
        ChoiceError
            If the data cannot be read as the fitted ones were, or a new alternative needs a
            coefficient that it lacks.

        Examples
        --------
        >>> import choicelens as cl
        >>> fit = cl.mnl("cost + wait", cl.datasets.travel_mode())
        >>> fit.share_intervals().loc["car"].round(2).to_dict()
        {'share': 0.28, 'se': 0.03, 'lower': 0.23, 'upper': 0.34}
        """
        index, shares = self._shares(new, constants, like, remove)
        return (
            self._intervals_of(shares, index, alpha)
            .rename(columns={"estimate": "share"})
            .clip(0, 1)
        )

    def score(self, new: NewData = None) -> pd.Series:
        """Measure how well the fit predicts some choices.

        Parameters
        ----------
        new : ChoiceData, DataFrame or path, optional
            The cases to use, by default the fitted ones. A table is laid out like the fitted one.

        Returns
        -------
        pandas.Series
            The log-likelihood `llf`, the `loss`, which is minus its mean over the cases, and the
            `accuracy`, which is the share of cases whose most probable alternative was chosen.
            As in fitting, `llf` counts the whole of a ranking, and a panel model's goes by person.

        Raises
        ------
        ChoiceError
            If the data cannot be read as the fitted ones were, or hold no choices.

        Examples
        --------
        >>> import choicelens as cl
        >>> fit = cl.mnl("cost + wait", cl.datasets.travel_mode())
        >>> fit.score().round(2).to_dict()
        {'llf': -205.6, 'loss': 0.98, 'accuracy': 0.69}
        """
        data = self._usable(self._read(new))
        log_p = self._predictor(Scenario(data))(self.params.to_numpy())
        weights = data.case_weights
        of_chosen = log_p[data.chosen_slots, np.arange(len(data))]
        best = log_p == log_p.max(axis=0)
        hits = (of_chosen == log_p.max(axis=0)) / best.sum(axis=0)  # a tie is a fair draw
        llf, total = self._log_likelihood(data, log_p), weights.sum()
        return pd.Series({"llf": llf, "loss": -llf / total, "accuracy": weights @ hits / total})

    def elasticities(self, column: str, new: NewData = None) -> pd.DataFrame:
        """Give the per cent change in each share for one per cent more of a variable.

        Parameters
        ----------
        column : str
            A numeric column that the model reads.
        new : ChoiceData, DataFrame or path, optional
            The cases to use, by default the fitted ones. A table is laid out like the fitted one.

        Returns
        -------
        pandas.DataFrame
            A column for each share, and a row for each alternative whose variable changes, or one
            for a chooser's. A step, such as `I(cost > 5)`, is held where it is.

        Raises
        ------
        ChoiceError
            If the model does not read the column, or reads it as categories.

        Examples
        --------
        >>> import choicelens as cl
        >>> fit = cl.mnl("cost + wait", cl.datasets.travel_mode())
        >>> round(float(fit.elasticities("cost").loc["air", "air"]), 2)
        -0.38
        """
        facts, response = self._response(column, new)
        if facts.extent is None or self._dummies_of(response.column, facts):
            raise ChoiceError(f"`{column}` holds categories. Use `marginal_effects`.")
        return response.elasticities()

    def marginal_effects(self, column: str, new: NewData = None) -> pd.DataFrame:
        """Give the change in each share for a unit more of a variable, or between its levels.

        Parameters
        ----------
        column : str
            A column that the model reads. A dummy, a category, or a number that enters only in
            steps, is switched from its first level to each of the others.
        new : ChoiceData, DataFrame or path, optional
            The cases to use, by default the fitted ones. A table is laid out like the fitted one.

        Returns
        -------
        pandas.DataFrame
            As `elasticities`. With more than two levels, the rows are indexed by level too.

        Raises
        ------
        ChoiceError
            If the model does not read the column, or it has neither a slope nor a few levels.

        Examples
        --------
        >>> import choicelens as cl
        >>> fit = cl.mnl("cost + wait", cl.datasets.travel_mode())
        >>> round(float(fit.marginal_effects("wait").loc["bus", "bus"]), 4)
        -0.0088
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

    @property
    def _coefficients(self) -> list[str]:
        """The names of the linear utility's coefficients, in the order that it takes them."""
        return list(self.params.index)

    def _utilities(self, scenario: Scenario) -> Predictor:
        """The function from the estimates to a scenario's utilities."""
        return scenario.utilities(self.specification, self._coefficients)

    def _kernel(self, scenario: Scenario) -> Kernel:
        """The function from those utilities and the estimates to log-probabilities."""
        return lambda utilities, _: likelihood.log_probabilities(utilities, scenario.data.available)

    def _predictor(self, scenario: Scenario) -> Predictor:
        """The function from the estimates to a scenario's log-probabilities."""
        utilities, kernel = self._utilities(scenario), self._kernel(scenario)
        return lambda theta: kernel(utilities(theta), theta)

    def _log_likelihood(self, data: ChoiceData, log_p: np.ndarray) -> float:
        """That of some data's choices, given the log-probabilities that were predicted for them."""
        cases, chosen, available = ranks.stages(data)
        log_p = likelihood.log_probabilities(log_p[:, cases], available)
        return data.case_weights[cases] @ log_p[chosen, np.arange(len(cases))]

    @property
    def _separable(self) -> bool:
        """Whether a variable of the formula acts only through its own row's linear utility.

        That makes effects quicker to compute, and is assumed of no model that does not say so.
        """
        return False

    @property
    def _formula(self) -> Formula:
        """All that the model reads of a table's variables."""
        return Formula.parse(self.specification.formula)

    @property
    def _network_columns(self) -> list[str]:
        """The columns that the model reads through a network."""
        return []

    def _read(self, new: NewData, **changes: Any) -> ChoiceData:
        """New data, read as the fitted ones were but for some `changes` to their layout."""
        if new is None or new is self.data:
            return self.require_data()
        if isinstance(new, ChoiceData):
            vetting.check_alternatives(new, self.specification.alts, self.layout)
        else:
            for option in ("sheet", "person"):
                if name := getattr(self.layout, option):
                    changes[option] = IfPresent(name)
            new = ChoiceData.read(new, replace(self.layout, **changes))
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
        constants = by_name("constants", constants, "an alternative")
        like = by_name("like", like, "an alternative")
        layout = self.layout
        if layout.alts is not None:  # a wide table shows a new alternative only if told of it
            added = [alt for alt in constants | like if not names.among(alt, layout.alts)]
            changes["alts"] = layout.alts + added
            if layout.codes:
                changes["codes"] = layout.codes + added
        data = self._read(new, choice=None, **changes)
        scenario = Scenario(data, constants, like, remove)
        if data is not self.data:
            scenario.data = self._usable(scenario.data)  # now that some alternatives are removed
            stand_ins, formula = scenario.stand_ins(self.specification.alts), self._formula
            vetting.check_assignments(data, stand_ins, formula, self._network_columns, self.sample)
            if self.sample is not None:
                vetting.check_added_columns(data, stand_ins, formula, self.sample)
        return scenario

    def _shares(self, new: NewData, *options: Any) -> tuple[pd.Index, Predictor]:
        scenario = self._scenario(new, *options)
        predictor, data, offered = self._predictor(scenario), scenario.data, scenario.offered
        index = pd.Index(data.alts)[offered]
        return index, lambda theta: data.totals(np.exp(predictor(theta)))[offered]

    def _response(self, column: str, new: NewData) -> tuple[Input, Response]:
        """What kind of variable a column was in the fitted data, and the shares' response to it."""
        scenario, theta = self._scenario(new, None, None, ()), self.params.to_numpy()
        data, formula = scenario.data, self._formula
        inputs = [name for name in formula.columns if not Columns(data).is_alt(name)]
        column = inputs[names.locate("variable in the model called", column, inputs)]
        facts = self.sample.inputs[column] if self.sample else Input.of(column, formula, data)
        # Any model's log-probabilities can serve as the utilities of a logit.
        index = self._utilities if self._separable else self._predictor
        kernel = self._kernel(scenario) if self._separable else Forecasts._kernel(self, scenario)
        return facts, Response(
            column,
            reading_of(column, formula, data),
            of_chooser=not facts.varies,
            through_network=names.among(column, self._network_columns),
            separable=self._separable,
            utilities=lambda moved: np.where(data.available, index(Scenario(moved))(theta), 0),
            probabilities=lambda utilities: np.exp(kernel(utilities, theta)),
        )

    def _coefficients_of(self, column: str) -> list[str]:
        """Those whose variables are made from a column."""
        uses = Formula.parse(self.specification.formula).uses_of(column)
        factors = [factor for term, _ in uses for factor in term]
        texts = {factor.text for factor in factors if names.among(column, factor.columns)}
        return [name for name in self._coefficients if any(has_factor(name, x) for x in texts)]

    def _dummies_of(self, column: str, facts: Input) -> list[Any] | None:
        """A column's levels with the base first, if the formula makes a dummy of each."""
        return facts.levels and self.specification.dummies_of(column, facts.levels)
