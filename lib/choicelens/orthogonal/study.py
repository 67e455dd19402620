"""What the second stage is given: the choices, and each reader's account of its inputs."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from choicelens.data import arguments, names, ranks
from choicelens.data.choice_data import ChoiceData
from choicelens.estimation.covariance import choose_cov_type
from choicelens.estimation.fitting import Setup
from choicelens.estimation.newton import Maximum
from choicelens.formula.design import centred
from choicelens.logit.likelihood import LogitLikelihood
from choicelens.logit.mixed.estimation import plain_values
from choicelens.logit.mixed.tastes import Tastes
from choicelens.logit.mnl import estimate
from choicelens.orthogonal.alignment import specify_for_network
from choicelens.orthogonal.showings import Showings
from choicelens.orthogonal.variation import ONCE, Variation, variation


@dataclass(frozen=True, eq=False)
class Reading:
    """What one reader makes of the pictures or columns that it was given.

    Attributes
    ----------
    r : ndarray, (cases, alternatives)
        The utility that it reads. No case's own choice may have gone into it.
    m : ndarray, (cases, alternatives, variables)
        Its prediction of each variable, in the variable's units.
    folds : ndarray of int, (cases,), optional
        If a separate model read each fold of cases, each fold gets coefficients of its own.
    further : ndarray, (cases, alternatives, controls), optional
        Controls that serve the estimate of beta, and take no part in predictions.
    """

    r: np.ndarray
    m: np.ndarray
    folds: np.ndarray | None = None
    further: np.ndarray | None = None


@dataclass(frozen=True, eq=False)
class Study(Setup):
    """Choices whose utility is `beta·x + r`. The design is that of x and constants alone.

    Attributes
    ----------
    showings : Showings, optional
        Which picture each alternative shows. Drawn scenes and table columns have none.
    fixed : dict of str to float
        The parameters that are held at a value.
    random : dict of str to str
        The distribution of each coefficient that differs between people.
    seed : int
        Of their draws.
    """

    showings: Showings | None = None
    fixed: dict[str, float] = field(default_factory=dict)
    random: dict[str, str] = field(default_factory=dict)
    seed: int = 0

    @classmethod
    def of(
        cls, formula: str, data: ChoiceData, base: Any = None, cov: Any = None, *, pictures: bool
    ) -> Self:
        """The study of a formula on complete cases, for readers of `pictures` or of columns."""
        ranks.refuse(data, "An L-MNL")
        data, specification, design = specify_for_network(formula, data, base, pictures=pictures)
        return cls(data, specification, design, choose_cov_type(data, cov))

    def with_options(self, fixed: Any, random: Any, seed: int) -> Self:
        """The same study, with those options of `cl.lmnl` checked."""
        known, chosen = self.design.slopes, {}
        if random is not None:
            tastes = Tastes.checked(known, random)
            known, chosen = tastes.names, tastes.random
        values = arguments.fixed_values(fixed)
        held = {known[names.locate("coefficient", x, known)]: values[x] for x in values}
        return replace(self, fixed=held, random=chosen, seed=seed)

    @cached_property
    def likelihood(self) -> LogitLikelihood:
        """That of the logit which ignores the readers."""
        held = plain_values(Tastes(self.design.slopes, self.random, []), self.fixed)
        return LogitLikelihood.of(self.design, self.data, fixed=held)

    @cached_property
    def levels(self) -> np.ndarray:
        """(cases, alternatives, variables): the variables as the table has them."""
        return self.specification.levels(self.data).dense()

    @cached_property
    def available(self) -> np.ndarray:
        """(cases, alternatives): what could be chosen."""
        return self.data.available.T

    @cached_property
    def picked(self) -> np.ndarray:
        """(cases, alternatives): what was chosen."""
        return self.likelihood.chosen[:, None] == np.arange(len(self.data.rows))

    @cached_property
    def x(self) -> np.ndarray:
        """(cases, alternatives, variables), less each case's mean."""
        return centred(self.design.dense(), self.available)

    @cached_property
    def plain(self) -> Maximum:
        """The coefficients of the logit that ignores the readers, and its derivatives."""
        return estimate(self.likelihood)

    @cached_property
    def spreads(self) -> np.ndarray:
        """Each variable's root mean square within cases, weighted by the likelihood's curvature."""
        information = self.plain[1].information.diagonal()[~self.design.constants]
        return np.sqrt(information / self.likelihood.weights.sum())

    @cached_property
    def variation(self) -> Variation:
        """The design of each variable."""
        if self.showings is None:
            return Variation([ONCE] * self.x.shape[-1], self.x)
        return variation(self.levels, self.showings)
