"""LatentClassFit: the result of `cl.latent_class`."""

from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from choicelens.data.choice_data import ChoiceData
from choicelens.errors import ChoiceError
from choicelens.estimation.fit import Fit
from choicelens.estimation.forecasts import NewData, Predictor
from choicelens.estimation.scenario import Scenario
from choicelens.formula.design import Design
from choicelens.formula.terms import Formula
from choicelens.logit import persons
from choicelens.logit.latent import membership
from choicelens.logit.latent.classes import Classes
from choicelens.logit.latent.likelihood import ClassLikelihood, Posterior


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LatentClassFit(Fit):
    """A fitted latent class logit. A coefficient that varies is `name:class1`, and so on.

    It has all the attributes and methods of `Fit`. The parameters end with `membership:class2` and
    `membership:covariate:class2`, which are those of a logit over the classes.

    Attributes
    ----------
    classes : int
        Their number.
    vary : list of str
        The coefficients that differ between them.
    membership : str or None
        The formula of the covariates.
    panel : bool
        Whether a person keeps their class from case to case.
    starts, reached : int
        How many searches there were, and how many ended at this maximum.

    Examples
    --------
    >>> import choicelens as cl
    >>> fit = cl.latent_class("price + time | 0", cl.simulate.classes(200), vary="time")
    >>> fit.params.index.tolist()
    ['price', 'time:class1', 'time:class2', 'membership:class2']
    """

    model: ClassVar[str] = "Latent class logit"

    classes: int
    vary: list[str]
    membership: str | None
    panel: bool
    starts: int
    reached: int
    _shared_and_varying: list[str]
    _covariates: list[str]
    _state: dict[str, Any]
    # The fitted people's mean shares, and their (parameters, classes) slopes.
    _mean_shares: list[float]
    _share_slopes: list[list[float]]

    def class_shares(self, *, alpha: float = 0.05) -> pd.DataFrame:
        """Give the share of each class among the fitted people, whose covariates count as given.

        Parameters
        ----------
        alpha : float, default 0.05
            The share of samples in which an interval misses the truth, between 0 and 1.

        Returns
        -------
        pandas.DataFrame
            `share`, `se`, `lower` and `upper`. The interval is symmetric in the log-odds.

        Raises
        ------
        ChoiceError
            If `alpha` is not between 0 and 1.

        Examples
        --------
        >>> import choicelens as cl
        >>> fit = cl.latent_class("price + time + comfort | 0", cl.simulate.classes(500))
        >>> fit.class_shares()["share"].round(1).to_dict()
        {'class1': 0.6, 'class2': 0.4}
        """
        shares = pd.Series(self._mean_shares, self._classes.labels)
        rates = shares * (1 - shares)  # of a share, with its log-odds
        slopes = np.array(self._share_slopes) / rates.to_numpy()
        odds = self._delta_method(logit(shares), slopes, slice(None), alpha)
        table = pd.DataFrame({"share": shares, "se": odds["se"] * rates})
        return table.join(expit(odds[["lower", "upper"]]))

    def individual(self, new: NewData = None) -> pd.DataFrame:
        """Give each person's probability of being in each class, given the choices that they made.

        Parameters
        ----------
        new : ChoiceData, DataFrame or path, optional
            The cases to use, by default the fitted ones. A table is laid out like the fitted one.

        Returns
        -------
        pandas.DataFrame
            A row for each person, or outside a panel for each case, and a column for each class.

        Raises
        ------
        ChoiceError
            If the data cannot be read as the fitted ones were, or hold no choices.

        Examples
        --------
        >>> import choicelens as cl
        >>> fit = cl.latent_class("price + time + comfort | 0", cl.simulate.classes(200))
        >>> fit.individual().shape
        (200, 2)
        """
        data = self._usable(self._read(new))
        chances = self._posterior(data)[1].chances.T
        return pd.DataFrame(chances, persons.index(data, panel=self.panel), self._classes.labels)

    def _notes(self) -> list[str]:
        shares = self.class_shares().itertuples()
        sizes = ", ".join(
            f"{x.Index} {x.share:.1%} ({x.lower:.1%} to {x.upper:.1%})" for x in shares
        )
        found = f"{self.reached} of {self.starts} starts ended at this maximum, and none higher."
        if self.reached == 1:
            found += " There may be a better one: take more `starts`."
        return [*super()._notes(), f"The classes' shares are {sizes}.", found]

    @property
    def _coefficients(self) -> list[str]:
        return self._shared_and_varying

    @cached_property
    def _classes(self) -> Classes:
        return Classes(self.classes, self._coefficients, self.vary, self._covariates)

    @property
    def _formula(self) -> Formula:
        own = super()._formula
        return own if self.membership is None else own.including(Formula.parse(self.membership))

    def _covariates_of(self, data: ChoiceData) -> dict[str, np.ndarray]:
        return membership.covariates(self.membership, data, deepcopy(self._state), learning=False)

    def _traits(self, data: ChoiceData) -> np.ndarray:
        """(1 + covariates, cases)."""
        return np.array([np.ones(len(data)), *self._covariates_of(data).values()])

    def _predictor(self, scenario: Scenario) -> Predictor:
        classes, traits, of_class = (
            self._classes,
            self._traits(scenario.data),
            super()._predictor(scenario),
        )

        def log_probabilities(theta: np.ndarray) -> np.ndarray:
            each = np.array([of_class(beta) for beta in theta[classes.places]])
            each += classes.log_shares(theta, traits)[:, None]
            return np.logaddexp.reduce(each)

        return log_probabilities

    def _welfare(self, scenario: Scenario, price: int | None) -> Predictor:
        classes, traits, of_class = (
            self._classes,
            self._traits(scenario.data),
            self._logsums(scenario),
        )

        def mean(theta: np.ndarray) -> np.ndarray:
            betas = theta[classes.places]
            each = [of_class(beta) / (1 if price is None else -beta[price]) for beta in betas]
            return (np.exp(classes.log_shares(theta, traits)) * each).sum(axis=0)

        return mean

    def _posterior(self, data: ChoiceData) -> tuple[ClassLikelihood, Posterior]:
        """That of some data's choices. Each class's utilities stand in for the variables."""
        theta, utilities = self.params.to_numpy(), self._utilities(Scenario(data))
        labels, codes = self._classes.labels, persons.codes(data, panel=self.panel)
        variables = dict(zip(labels, map(utilities, theta[self._classes.places]), strict=True))
        design = Design(variables, {}, {}, data.available, data.alts, None, data.packed)
        traits = membership.by_person(self._covariates_of(data), codes, data)
        classes = Classes(self.classes, labels, labels, self._covariates)
        own = {
            "persons": codes,
            "classes": classes,
            "traits": traits,
            "sizes": np.ones(self.classes),
        }
        likelihood = ClassLikelihood.of(design, data, **own)
        of_membership = theta[self._classes.places.max() + 1 :]
        return likelihood, likelihood.posterior(np.append(np.eye(self.classes), of_membership))

    def _log_likelihood(self, data: ChoiceData, log_p: np.ndarray) -> float:
        likelihood, posterior = self._posterior(data)
        return likelihood.unit_weights @ posterior.log_likelihoods

    def _wtp(self, price: int, alpha: float) -> pd.DataFrame:
        classes, money, pairs = self._classes, self._coefficients[price], {}
        for name in self._coefficients:
            for label in classes.labels * (name != money):
                row = f"{name}:{label}" if money in self.vary else classes.name(name, label)
                pairs[row] = (classes.name(name, label), classes.name(money, label))
        return self._in_money(pairs, alpha)

    def _check_money(self, price: int) -> None:
        self._require_negative([*self.params.index[np.unique(self._classes.places[:, price])]])

    def _check_comparable(self, before: ChoiceData, after: ChoiceData) -> None:
        super()._check_comparable(before, after)
        if not np.array_equal(self._traits(before), self._traits(after)):
            raise ChoiceError(
                "The scenario changes who belongs to which class, and a surplus cannot compare "
                "people with different tastes. Leave the covariates of `membership` as they are."
            )
