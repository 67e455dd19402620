"""What things are worth to the choosers: willingness to pay, logsums and consumer surplus."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from choicelens.data import arguments, names
from choicelens.data.choice_data import ChoiceData
from choicelens.errors import ChoiceError, listing, require_one_of
from choicelens.estimation.forecasts import Forecasts, NewData, Predictor
from choicelens.estimation.scenario import Scenario

INTERVAL_COLUMNS = ["estimate", "se", "lower", "upper"]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Valuations(Forecasts):
    """The part of a `Fit` that puts values in money."""

    def wtp(self, price: str, *, alpha: float = 0.05) -> pd.DataFrame:
        """Give the willingness to pay for a unit more of each variable, `-coefficient / price`.

        Parameters
        ----------
        price : str
            The coefficient of the price. No other may be made from the same column.
        alpha : float, default 0.05
            The share of samples in which an interval misses the truth, between 0 and 1.

        Returns
        -------
        pandas.DataFrame
            `estimate`, `se`, `lower` and `upper`, in the price's units. Random tastes give the mean
            over people and its spread, `sd:name`. Latent classes give a row for each class.

        Raises
        ------
        ChoiceError
            If there is no such coefficient, or the price has several. Also if it is random and can
            be zero, since the ratio then has no mean.

        Examples
        --------
        The Dutch would pay about twelve guilders to save an hour:

        >>> import choicelens as cl
        >>> fit = cl.mnl("price + time + change + comfort | 0", cl.datasets.rail_tickets())
        >>> fit.wtp("price").loc["time"].round(1).to_dict()
        {'estimate': -11.6, 'se': 1.3, 'lower': -14.2, 'upper': -9.0}
        """
        return self._wtp(self._price(price), alpha)

    def logsums(
        self,
        new: NewData = None,
        *,
        constants: Mapping[Any, float] | None = None,
        like: Mapping[Any, Any] | None = None,
        remove: Sequence[Any] = (),
        intervals: Literal["mean", "cases"] | None = None,
        alpha: float = 0.05,
    ) -> Any:
        """Give each case's logsum, which is the utility that it expects of its best alternative.

        Its level depends on the base, so only differences between scenarios mean anything.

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
        intervals : {"mean", "cases"}, optional
            Give a delta-method interval for the weighted mean over the cases, or for each of them.
        alpha : float, default 0.05
            The share of samples in which an interval misses the truth, between 0 and 1.

        Returns
        -------
        pandas.Series or pandas.DataFrame
            A value for each case. With `intervals`, the `estimate`, `se`, `lower` and `upper`.

        Raises
        ------
        ChoiceError
            As in `predict`.

        Examples
        --------
        >>> import choicelens as cl
        >>> fit = cl.mnl("cost + wait", cl.datasets.travel_mode())
        >>> bool((fit.logsums(remove=["bus"]) < fit.logsums()).all())
        True
        """
        scenario = self._scenario(new, constants, like, remove)
        logsums = self._welfare(scenario, None)
        return self._by_case("logsum", logsums, scenario.data, intervals, alpha)

    def surplus(
        self,
        new: NewData = None,
        price: str = "cost",
        *,
        before: NewData = None,
        add: Sequence[Any] = (),
        constants: Mapping[Any, float] | None = None,
        like: Mapping[Any, Any] | None = None,
        remove: Sequence[Any] = (),
        intervals: Literal["mean", "cases"] | None = None,
        alpha: float = 0.05,
    ) -> Any:
        """Give what each case gains by a scenario, in money: the change in its consumer surplus.

        It is the change in the logsum, divided by minus the price's coefficient (Small and Rosen
        1981), and averaged over any random tastes or classes.

        Parameters
        ----------
        new : ChoiceData, DataFrame or path, optional
            The cases after the change. A table is laid out like the fitted one.
        price : str, default "cost"
            The coefficient of the price, as in `wtp`. It must be negative.
        before : ChoiceData, DataFrame or path, optional
            The same cases before the change, by default the fitted ones. It is also the default of
            `new`, and `constants`, `like` and `remove` do not apply to it.
        add : sequence of alternatives, optional
            Those that the change brings. They are taken out of `before`, whose default is then
            `new`.
        constants : mapping of alternative to float, optional
            An assumed constant, such as `{"tram": -0.5}` for an alternative that was not fitted.
        like : mapping of alternative to alternative, optional
            A fitted alternative whose coefficients a new one borrows, as in `{"tram": "bus"}`.
        remove : sequence of alternatives, optional
            Those to take away from everybody.
        intervals : {"mean", "cases"}, optional
            Give a delta-method interval for the weighted mean over the cases, or for each of them.
        alpha : float, default 0.05
            The share of samples in which an interval misses the truth, between 0 and 1.

        Returns
        -------
        pandas.Series or pandas.DataFrame
            A value for each case. With `intervals`, the `estimate`, `se`, `lower` and `upper`.

        Raises
        ------
        ChoiceError
            If the two scenarios have different cases, if the price's coefficient is not negative
            for everybody, or as in `wtp` and `predict`.

        Examples
        --------
        >>> import choicelens as cl
        >>> trips = cl.datasets.commuters()
        >>> fit = cl.mnl("cost + time", trips)
        >>> cheaper = trips.assign(cost=lambda table: table["cost"] - 1)
        >>> round(float(fit.surplus(cheaper, price="cost").mean()), 6)
        1.0
        >>> fit.surplus(remove=["rail"], intervals="mean").round(2).to_dict()
        {'estimate': -0.53, 'se': 0.07, 'lower': -0.67, 'upper': -0.38}
        """
        place = self._price(price)
        if before is None and arguments.one_or_several(add):
            before = new
        if before is None and self.data is None:
            raise ChoiceError("A saved fit holds no data. Pass the cases as they were in `before`.")
        earlier = self._scenario(before, None, None, add)
        later = self._scenario(before if new is None else new, constants, like, remove)
        self._check_comparable(earlier.data, later.data)
        old, changed = self._welfare(earlier, place), self._welfare(later, place)
        self._check_money(place)

        def gains(theta: np.ndarray) -> np.ndarray:
            return changed(theta) - old(theta)

        return self._by_case("surplus", gains, earlier.data, intervals, alpha)

    def _price(self, price: str) -> int:
        """The place among `_coefficients` of the one by which money alone acts."""
        place = names.locate("coefficient", price, self._coefficients)
        price = self._coefficients[place]
        for column in self._formula.columns:
            facts = self.sample.inputs.get(column) if self.sample else None
            reading = self._coefficients_of(column)
            if price not in reading or (facts and not facts.varies):
                continue
            if len(reading) > 1 or names.among(column, self._network_columns):
                others = listing(x for x in reading if x != price) or "the network"
                raise ChoiceError(
                    f"`{column}` acts through {others} as well as `{price}`, so money has no one "
                    "value. Give it a single coefficient, or divide two yourself with `ratio`."
                )
        return place

    def _wtp(self, price: int, alpha: float) -> pd.DataFrame:
        money = self._coefficients[price]
        return self._in_money({x: (x, money) for x in self._coefficients if x != money}, alpha)

    def _in_money(self, pairs: dict[str, tuple[str, str]], alpha: float) -> pd.DataFrame:
        """For each name, minus the ratio of a pair of parameters. A withheld one gives NaN."""
        table = pd.DataFrame(np.nan, list(pairs), INTERVAL_COLUMNS)
        for name, (top, bottom) in pairs.items():
            self._require_identified([bottom], "A value in money")
            if self.params[bottom] == 0:
                raise ChoiceError(f"`{bottom}` is zero, so nothing has a value in money.")
            if self.identified[top]:
                estimate, error, lower, upper = self.ratio(top, bottom, alpha=alpha)
                table.loc[name] = -estimate, error, -upper, -lower
        return table

    def _check_money(self, price: int) -> None:
        """Refuse a price that some choosers do not dislike."""
        self._require_negative([self._coefficients[price]])

    def _require_negative(self, prices: list[str]) -> None:
        self._require_identified(prices, "A surplus")
        if wrong := [name for name in prices if self.params[name] >= 0]:
            raise ChoiceError(
                f"The coefficient {listing(wrong)} is not negative, so by this fit a higher price "
                "is no loss, and a surplus has no value in money."
            )

    def _check_comparable(self, before: ChoiceData, after: ChoiceData) -> None:
        """Refuse two scenarios whose logsums are not those of the same choosers."""
        if not before.cases.equals(after.cases):
            raise ChoiceError(
                "A surplus compares the same cases before and after a change, and these differ. "
                "Pass the cases as they were in `before`."
            )

    def _logsums(self, scenario: Scenario) -> Predictor:
        """The function from the coefficients to each case's logsum."""
        utilities, available = self._utilities(scenario), scenario.data.available
        return lambda beta: logsumexp(np.where(available, utilities(beta), -np.inf), axis=0)

    def _welfare(self, scenario: Scenario, price: int | None) -> Predictor:
        """The function from the estimates to the expected logsums, in money if there is a price."""
        if not self._separable:
            raise ChoiceError("This model does not say what its logsum is.")
        logsums = self._logsums(scenario)
        return logsums if price is None else lambda theta: logsums(theta) / -theta[price]

    def _by_case(
        self, name: str, values: Predictor, data: ChoiceData, intervals: str | None, alpha: float
    ) -> pd.Series | pd.DataFrame:
        if intervals is None:
            return pd.Series(values(self.params.to_numpy()), data.cases, name=name)
        require_one_of("`intervals`", intervals, ["mean", "cases"])
        if intervals == "cases":
            return self._intervals_of(values, data.cases, alpha)
        shares = data.case_weights[None] / data.case_weights.sum()
        return self._intervals_of(lambda theta: shares @ values(theta), [name], alpha).iloc[0]
