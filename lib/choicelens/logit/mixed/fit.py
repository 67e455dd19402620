"""MixedFit: the result of `cl.mixed`."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np
import pandas as pd

from choicelens.data.choice_data import ChoiceData
from choicelens.errors import ChoiceError, listing
from choicelens.estimation.fit import Fit
from choicelens.estimation.forecasts import NewData, Predictor
from choicelens.estimation.scenario import Scenario
from choicelens.formula.design import Design
from choicelens.logit import persons
from choicelens.logit.mixed import distributions, money
from choicelens.logit.mixed.centring import centred
from choicelens.logit.mixed.distributions import BOUNDED, LOGNORMAL_SIGNS
from choicelens.logit.mixed.estimation import Simulation
from choicelens.logit.mixed.likelihood import MixedLikelihood, Sums
from choicelens.logit.mixed.population import Population
from choicelens.logit.mixed.tastes import Tastes

ASSUMED = "assumed utility"  # what a scenario adds to the formula's, with a coefficient of one
NOTABLE_ERROR = 0.25  # of simulation, in standard errors


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class MixedFit(Fit):
    """A fitted mixed logit. Each `sd:name`, and any `corr:one:other`, follows the coefficients.

    It has all the attributes and methods of `Fit`. Predictions average over the population.

    Attributes
    ----------
    random : dict of str to str
        The distribution of each random coefficient.
    correlated : list of str
        Those that are correlated.
    money : str or None
        The price, if the model is in willingness-to-pay space.
    panel : bool
        Whether a person keeps their tastes from case to case.
    draws : int
        How many each person had in the end.
    sequence : {"sobol", "halton"}
    seed : int
    collapsed : list of str
        The coefficients whose spread has collapsed to zero or, if they are correlated, is wholly
        explained by the others'.
    llf_error : float
        The simulation error of `llf`.

    Examples
    --------
    >>> import choicelens as cl
    >>> fit = cl.mixed("price + time | 0", cl.simulate.tastes(200), {"time": "normal"})
    >>> fit.params.index.tolist()
    ['price', 'time', 'sd:time']
    """

    model: ClassVar[str] = "Mixed logit"
    _separable = False

    random: dict[str, str]
    correlated: list[str]
    money: str | None
    panel: bool
    draws: int
    sequence: str
    seed: int
    collapsed: list[str]
    llf_error: float
    _by_scores: bool
    _errors: list[float]

    @property
    def errors(self) -> str:
        """The kind of the standard errors, in words."""
        return super().errors + ", from the scores alone (BHHH)" * self._by_scores

    @property
    def simulation_error(self) -> pd.Series:
        """How far each estimate may be from that of endless draws, as a root mean square."""
        errors = pd.Series(self._errors, self.params.index, name="simulation error")
        return errors.where(self.identified)

    @property
    def tastes(self) -> pd.DataFrame:
        """The `mean`, `sd`, `median` and share that is `positive` of each random coefficient."""
        rows = {}
        for name, distribution in self.random.items():
            shape = (distribution, self.params[name], self.params[f"sd:{name}"])
            mean, square = (distributions.moment(*shape, power) for power in (1, 2))
            rows[name] = [mean, np.sqrt(max(square - mean**2, 0)), distributions.median(*shape[:2])]
            rows[name].append(distributions.share_above_zero(*shape))
        table = pd.DataFrame.from_dict(rows, "index", columns=["mean", "sd", "median", "positive"])
        return table.where(self.identified[table.index], axis=0)

    def individual(self, new: NewData = None) -> pd.DataFrame:
        """Give the mean of each person's random coefficients, given the choices that they made.

        These lie nearer the population's mean than the true ones do, the more so the fewer the
        choices (Train 2009, chapter 11).

        Parameters
        ----------
        new : ChoiceData, DataFrame or path, optional
            The cases to use, by default the fitted ones. A table is laid out like the fitted one.

        Returns
        -------
        pandas.DataFrame
            A row for each person, or outside a panel for each case. In willingness-to-pay space
            the values are in money.

        Raises
        ------
        ChoiceError
            If the data cannot be read as the fitted ones were, or hold no choices.

        Examples
        --------
        >>> import choicelens as cl
        >>> fit = cl.mixed("price + time | 0", cl.simulate.tastes(200), {"time": "normal"})
        >>> fit.individual().shape
        (200, 1)
        """
        data = self._usable(self._read(new))
        _, sums = self._simulated(data)
        return pd.DataFrame(sums.tastes, persons.index(data, panel=self.panel), list(self.random))

    def _notes(self) -> list[str]:
        notes = super()._notes()
        for distribution in dict.fromkeys(self.random.values()):
            having = [name for name, own in self.random.items() if own == distribution]
            meaning = ""
            if distribution in LOGNORMAL_SIGNS:
                meaning = " The estimate and `sd:` are the mean and spread of the size's logarithm."
            elif distribution in BOUNDED:
                meaning = " The `sd:` is half the width of the range."
            notes.append(f"Distributed as {distribution}: {listing(having)}.{meaning}")
        if self.money is not None:
            notes.append(
                f"All but `{self.money}` are willingness to pay, in the units of that price."
            )
        if alone := [name for name in self.collapsed if self.params[f"sd:{name}"] == 0]:
            notes.append(
                f"The spread of {listing(alone)} has collapsed to zero: these data show no "
                "differences in that taste. Its interval says how large they could still be."
            )
        if tied := [name for name in self.collapsed if name not in alone]:
            notes.append(
                f"The own spread of {listing(tied)} has collapsed to zero: it varies only with the "
                "other correlated tastes."
            )
        return notes + self._simulation_notes() * bool(self.random)

    def _simulation_notes(self) -> list[str]:
        unit = "person" if self.panel and self.sample and self.sample.persons else "case"
        largest = (self.simulation_error / self.bse.where(self.bse > 0)).fillna(0).max()
        note = (
            f"Tastes are drawn for each {unit}, with {self.draws:,} {self.sequence.title()} draws. "
            f"The simulation error is {self.llf_error:.2f} in the log-likelihood, and at most "
            f"{largest:.0%} of a standard error."
        )
        return [
            note
            + " That is large enough to matter: take more `draws`." * bool(largest > NOTABLE_ERROR)
        ]

    @property
    def _limits(self) -> tuple[np.ndarray, np.ndarray]:
        lowest, highest = super()._limits
        spreads, correlations = np.split(
            np.arange(len(self._coefficients), len(lowest)), [len(self.random)]
        )
        lowest[spreads], lowest[correlations], highest[correlations] = 0, -1, 1
        return lowest, highest

    @cached_property
    def _coefficients(self) -> list[str]:
        pairs = len(self.correlated) * (len(self.correlated) - 1) // 2
        return list(self.params.index[: len(self.params) - len(self.random) - pairs])

    @cached_property
    def _tastes(self) -> Tastes:
        """Those of predictions, whose last coefficient is that of the `ASSUMED` utility."""
        return Tastes([*self._coefficients, ASSUMED], self.random, self.correlated, self.money)

    def _theta(self, params: np.ndarray) -> np.ndarray:
        """The parameters of `_tastes`."""
        return self._tastes.theta(np.insert(params, len(self._coefficients), 1))

    def _variables(self, scenario: Scenario) -> np.ndarray:
        """(coefficients, slots, cases): what each of `_tastes` multiplies."""
        utilities, count = self._utilities(scenario), len(self._coefficients)
        assumed = utilities(np.zeros(count))
        return np.array([*(utilities(axis) - assumed for axis in np.eye(count)), assumed])

    def _population(self, scenario: Scenario) -> Population:
        x = np.ascontiguousarray(self._variables(scenario).T)
        return Population(self._tastes, x, scenario.data.available.T)

    def _predictor(self, scenario: Scenario) -> Predictor:
        population = self._population(scenario)
        return lambda params: population.log_probabilities(self._theta(params))

    def _welfare(self, scenario: Scenario, price: int | None) -> Predictor:
        population = self._population(scenario)
        return lambda params: population.logsums(self._theta(params), price)

    def _simulated(self, data: ChoiceData) -> tuple[MixedLikelihood, Sums]:
        """The likelihood of some data's choices, with draws like those of the fit."""
        self._require_identified(self.random, "A person's tastes")
        tastes, theta = self._tastes, self._theta(self.params.to_numpy())
        variables = dict(zip(tastes.coefficients, self._variables(Scenario(data)), strict=True))
        design = Design(variables, {}, {}, data.available, data.alts, None, data.packed)
        simulation = Simulation(self.draws, self.sequence, self.seed, self.panel)
        likelihood = simulation.likelihood(MixedLikelihood, design, data, tastes)
        likelihood = replace(
            likelihood, draws=centred(likelihood.draws, likelihood.panels, tastes, theta)
        )
        return likelihood, likelihood.sums(theta, derivatives=False)

    def _log_likelihood(self, data: ChoiceData, log_p: np.ndarray) -> float:
        likelihood, sums = self._simulated(data)
        return likelihood.unit_weights @ sums.log_likelihoods

    def _wtp(self, price: int, alpha: float) -> pd.DataFrame:
        self._check_price(price)
        rows = money.rows(self._tastes, price, len(self._coefficients))

        def values(params: np.ndarray) -> np.ndarray:
            return money.moments(self._tastes, self._theta(params), price, len(self._coefficients))

        table = self._intervals_of(values, rows, alpha)
        spreads = table.index.str.startswith("sd:") & ~table.index.isin(self._coefficients)
        table.loc[spreads, "lower"] = table["lower"].clip(lower=0)
        withheld = self.params.index[~self.identified]
        table[table.index.isin([*withheld, *("sd:" + withheld)])] = np.nan
        return table

    def _check_price(self, price: int) -> None:
        """Refuse a price by which the coefficients cannot be divided."""
        name = self._coefficients[price]
        self._require_identified([name], "A value in money")
        if self.money not in (None, name):
            raise ChoiceError(f"This fit is already in the units of `{self.money}`. Name that.")
        shape = (
            self.random.get(name, "normal"),
            self.params[name],
            self.params.get(f"sd:{name}", 0),
        )
        if self.money is None and distributions.reaches_zero(*shape):
            raise ChoiceError(
                f"`{name}` is zero or near it for some people, so a value divided by it has no "
                f'mean (Daly, Hess and Train 2012). Make it `"-lognormal"` or not random, or fit '
                f'the values themselves with `wtp="{name}"`.'
            )

    def _check_money(self, price: int) -> None:
        self._check_price(price)
        name = self._coefficients[price]
        if self.random.get(name) == "lognormal":
            raise ChoiceError(f'`{name}` is positive. For a price, use `"-lognormal"`.')
        if self.random.get(name) != "-lognormal":
            super()._check_money(price)
