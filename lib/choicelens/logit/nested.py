"""The nested logit."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from choicelens.data import arguments, names, ranks
from choicelens.data.choice_data import ChoiceData
from choicelens.errors import ChoiceError, ConvergenceError, IdentificationError, listing
from choicelens.estimation import fitting, newton
from choicelens.estimation.covariance import CovType
from choicelens.estimation.fit import Fit
from choicelens.estimation.forecasts import Kernel, Predictor
from choicelens.estimation.scenario import Scenario
from choicelens.estimation.storage import Stored
from choicelens.logit.likelihood import LogitLikelihood
from choicelens.logit.mnl import estimate
from choicelens.logit.nested_likelihood import NestedLikelihood
from choicelens.logit.nesting import Nesting

SHARED = "lambda:shared"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class NestedFit(Fit):
    """A fitted nested logit. Each nest's `lambda:name` follows the other coefficients.

    It has all the attributes and methods of `Fit`.

    Attributes
    ----------
    nests : dict of str to list
        The members of each nest that has two or more.
    shared : bool
        Whether they have one lambda between them, `lambda:shared`.

    Examples
    --------
    >>> import choicelens as cl
    >>> nests = {"ground": ["train", "bus", "car"]}
    >>> fit = cl.nested("cost + wait", cl.datasets.travel_mode(), nests)
    >>> fit.nests
    {'ground': ['train', 'bus', 'car']}
    """

    model: ClassVar[str] = "Nested logit"
    _separable = True

    nests: dict[str, list[Any]]
    shared: bool = False

    @property
    def _lambdas(self) -> list[str]:
        """The name of each nest's lambda."""
        return _lambda_names(self.nests, shared=self.shared)

    @property
    def _coefficients(self) -> list[str]:
        return [name for name in self.params.index if name not in self._lambdas]

    def _notes(self) -> list[str]:
        lambdas = self.params.iloc[len(self._coefficients) :]
        notes = ["A lambda of 1 is the multinomial logit; below 1, a nest's members are alike."]
        if (lambdas > 1).any():
            notes.append(
                f"{listing(lambdas.index[lambdas > 1])} exceeds 1, which utility maximisation does "
                "not in general allow: the data do not support that nest."
            )
        return [*super()._notes(), *notes, "The p-value of a lambda is against 1."]

    @property
    def _null(self) -> pd.Series:
        return super()._null.mask(self.params.index.isin(self._lambdas), 1.0)

    def _nesting(self, scenario: Scenario) -> tuple[Nesting, Predictor]:
        """A scenario's nests, and the function from the estimates to their lambdas."""
        data, fitted = scenario.data, self.specification.alts
        nest_of = np.append(_nest_of(self.nests, fitted), len(self.nests))  # a new one stands alone
        nesting = Nesting.of(data.available, nest_of[scenario.models(fitted)][data.alt_codes])
        places = self.params.index.get_indexer(self._lambdas)
        return nesting, lambda theta: np.append(theta[places], 1)

    def _kernel(self, scenario: Scenario) -> Kernel:
        nesting, lambdas = self._nesting(scenario)
        return lambda utilities, theta: nesting.log_probabilities(utilities, lambdas(theta))

    def _logsums(self, scenario: Scenario) -> Predictor:
        (nesting, lambdas), utilities = self._nesting(scenario), self._utilities(scenario)
        cells = (nesting.slots, nesting.cases)
        return lambda theta: nesting.levels(utilities(theta)[cells], lambdas(theta)).logsums

    @classmethod
    def _restored(cls, stored: Stored, device: str | None) -> Self:
        fit = super()._restored(stored, device)
        lambdas = [name for name in fit.params.index if name.startswith("lambda:")]
        members = [alt for nest in fit.nests.values() for alt in nest]
        whole = all(len(nest) > 1 for nest in fit.nests.values())
        distinct = len({*members} & {*fit.specification.alts}) == len(members)
        if not (fit.nests and whole and distinct and lambdas == [*dict.fromkeys(fit._lambdas)]):
            raise ValueError("its nests do not match its lambdas and alternatives")
        return fit


def nested(
    formula: str,
    data: ChoiceData,
    nests: Mapping[str, Sequence[Any]],
    base: Any = None,
    *,
    shared: bool = False,
    fixed: Mapping[str, float] | None = None,
    cov: CovType | None = None,
    max_iterations: int = newton.MAX_ITERATIONS,
) -> NestedFit:
    """Fit a nested logit by full maximum likelihood.

    Utilities are divided by their nest's lambda, the form that agrees with utility maximisation.

    Parameters
    ----------
    formula : str
        It reads `generic | chooser's | alternative-specific`, and the last two parts may be left
        out. A second part of `0` fits no constants.
    data : ChoiceData
        The cases, with their choices.
    nests : mapping of str to sequence of alternatives
        Named groups of similar alternatives. One that is in no nest stands alone.
    base : alternative, optional
        The one whose constant and chooser's coefficients are zero. By default it is the first in
        sorted order.
    shared : bool, default False
        Give all the nests one lambda, `lambda:shared`.
    fixed : mapping of str to float, optional
        Parameters to hold at a value, such as `{"cost": -1}` or `{"lambda:public": 0.5}`.
    cov : {"classical", "robust", "cluster"}, optional
        The kind of standard errors. By default they are clustered if the data have persons,
        robust if they have sampling weights, and otherwise classical.
    max_iterations : int, default 100
        The most steps of Newton's method.

    Returns
    -------
    NestedFit
        The estimates, which end with each nest's `lambda:name`.

    Raises
    ------
    IdentificationError
        If the data do not identify a lambda, or as in `mnl`.
    ConvergenceError
        If a lambda runs to zero or infinity, or the maximum is not reached.
    ChoiceError
        If no nest has two members, an alternative is in two, the data are rankings, or as in `mnl`.

    Examples
    --------
    >>> import choicelens as cl
    >>> nests = {"ground": ["train", "bus", "car"]}
    >>> fit = cl.nested("cost + wait", cl.datasets.travel_mode(), nests)
    >>> round(float(fit.params["lambda:ground"]), 2)
    0.79
    """
    setup = fitting.set_up(formula, data, base, cov)
    design, data = setup.design, setup.data
    ranks.refuse(data, "A nested logit")
    nests, shared = _checked(nests, data), arguments.flag("shared", shared)
    nest_of, lambdas = _nest_of(nests, data.alts), _lambda_names(nests, shared=shared)
    likelihood = NestedLikelihood.of(design, data, nest_of=nest_of, lambdas=lambdas)
    likelihood = likelihood.holding(arguments.fixed_values(fixed))
    if wrong := [name for name in lambdas if likelihood.fixed.get(name, 1) <= 0]:
        raise ChoiceError(f"`{wrong[0]}` must be fixed above zero.")
    plain = estimate(LogitLikelihood.of(design, data, fixed=likelihood.fixed)).theta
    start = likelihood.with_fixed(np.append(plain, np.ones(len(set(lambdas)))))
    _check_lambdas(likelihood, start)
    try:
        maximum = newton.maximise(likelihood, start, max_iterations)
    except ChoiceError as error:
        raise ConvergenceError(
            "The nested logit did not converge, so there is no result: a lambda of "
            f"{listing(nests)} runs to zero or infinity, or `max_iterations` is too low. Try other "
            "nests, or `mnl`."
        ) from error
    return setup.fit_at(maximum, likelihood, NestedFit, nests=nests, shared=shared)


def _checked(nests: Mapping[str, Sequence[Any]], data: ChoiceData) -> dict[str, list[Any]]:
    """The nests of two or more, spelt as the data spell them."""
    if not isinstance(nests, Mapping):
        raise ChoiceError('`nests` must give each nest a name: `{"public": ["bus", "rail"]}`.')
    groups = {}
    for name, given in nests.items():
        members = arguments.one_or_several(given)
        groups[str(name)] = [data.alts[names.locate("alternative", x, data.alts)] for x in members]
    times = Counter(alt for members in groups.values() for alt in members)
    if repeated := [alt for alt, count in times.items() if count > 1]:
        raise ChoiceError(f"{listing(repeated)} is listed twice. An alternative has one nest.")
    groups = {name: members for name, members in groups.items() if len(members) > 1}
    if not groups:
        raise ChoiceError(
            "No nest has two alternatives, so this is a multinomial logit: use `mnl`."
        )
    return groups


def _check_lambdas(likelihood: NestedLikelihood, start: np.ndarray) -> None:
    """Refuse a lambda whose effect on every case the other coefficients can imitate."""
    scores = likelihood.scores(start) * np.sqrt(likelihood.weights)
    size = len(likelihood.design.names)
    of_beta = scores[:size][likelihood.free[:size]]
    linear = of_beta.T / np.linalg.norm(of_beta, axis=1)
    of_lambdas = scores[size:].T
    left = of_lambdas - linear @ np.linalg.lstsq(linear, of_lambdas)[0]
    for name, own in zip(likelihood.names[size:], left.T, strict=True):
        if own @ own <= 1e-14 * likelihood.weights.sum() and name not in likelihood.fixed:
            raise IdentificationError(
                f"`{name}` is not identified. A nest needs cases that offer two of its members and "
                "something outside it, and a variable that differs between those cases."
            )


def _lambda_names(nests: Mapping[str, Any], *, shared: bool) -> list[str]:
    return [SHARED if shared else f"lambda:{name}" for name in nests]


def _nest_of(nests: Mapping[str, Any], alts: Sequence[Any]) -> np.ndarray:
    # A lambda of one makes no difference, so those that stand alone can share such a nest.
    place = {alt: nest for nest, members in enumerate(nests.values()) for alt in members}
    return np.array([place.get(alt, len(nests)) for alt in alts])
