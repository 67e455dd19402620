"""The nested logit."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from choicelens.data import names
from choicelens.data.arguments import one_or_several
from choicelens.data.choice_data import ChoiceData
from choicelens.errors import ChoiceError, ConvergenceError, IdentificationError, listing
from choicelens.estimation.covariance import CovType, choose_cov_type, covariance
from choicelens.estimation.fit import Fit, Kernel, fit_fields
from choicelens.estimation.newton import MAX_ITERATIONS, maximise
from choicelens.estimation.scenario import Scenario
from choicelens.logit.mnl import estimate, specify, usable_cases
from choicelens.logit.nested_likelihood import NestedLikelihood
from choicelens.logit.nesting import Nesting

FLAT_BELOW = 1e-9  # an eigenvalue of the information, scaled to a unit diagonal
LAMBDA_RANGE = (1e-3, 1e3)  # beyond it, a choice within the nest is certain, or pure chance
LEAST_LAMBDA_PRECISION = 0.01  # a lambda over its standard error, with all else fixed


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class NestedFit(Fit):
    """A fitted nested logit. Each nest's `lambda:name` follows the other coefficients."""

    model: ClassVar[str] = "Nested logit"

    nests: dict[str, list[Any]]

    def _notes(self) -> list[str]:
        lambdas = self.params.iloc[-len(self.nests) :]
        notes = ["A lambda of 1 is the multinomial logit; below 1, a nest's members are alike."]
        if (lambdas > 1).any():
            notes.append(
                f"{listing(lambdas.index[lambdas > 1])} exceeds 1, which utility maximisation does "
                "not in general allow: the data do not support that nest."
            )
        return [*super()._notes(), *notes, "The p-value of a lambda is against 1."]

    @property
    def _null(self) -> pd.Series:
        return super()._null.mask(self.params.index.isin(_lambda_names(self.nests)), 1.0)

    def _kernel(self, scenario: Scenario) -> Kernel:
        data, fitted = scenario.data, self.specification.alts
        nest_of = np.append(_nest_of(self.nests, fitted), len(self.nests))  # a new one stands alone
        nesting = Nesting.of(data.available, nest_of[scenario.models(fitted)][data.alt_codes])
        return lambda utilities, theta: nesting.log_probabilities(
            utilities, np.append(theta[-len(self.nests) :], 1.0)
        )

    def _stored(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        return {"nests": self.nests}, {}

    @classmethod
    def _restored(
        cls, fields: dict[str, Any], extra: dict[str, Any], arrays: dict[str, np.ndarray]
    ) -> Self:
        fit = super()._restored(fields, extra, arrays)
        lambdas = [name for name in fit.params.index if name.startswith("lambda:")]
        members = [alt for nest in fit.nests.values() for alt in nest]
        whole = all(len(nest) > 1 for nest in fit.nests.values())
        distinct = len({*members} & {*fit.specification.alts}) == len(members)
        if not (fit.nests and whole and distinct and lambdas == _lambda_names(fit.nests)):
            raise ValueError("its nests do not match its lambdas and alternatives")
        return fit


def nested(
    formula: str,
    data: ChoiceData,
    nests: Mapping[str, Sequence[Any]],
    base: Any = None,
    *,
    cov: CovType | None = None,
    max_iterations: int = MAX_ITERATIONS,
) -> NestedFit:
    """Fit a nested logit by full maximum likelihood. The other arguments are those of `mnl`.

    `nests` names groups of similar alternatives; one that is in no nest stands alone. Utilities
    are divided by their nest's lambda, the form that agrees with utility maximisation.
    """
    data = usable_cases(formula, data)
    specification, plain = specify(formula, data, base)
    cov_type, groups = choose_cov_type(data, cov), _checked(nests, data)
    likelihood = NestedLikelihood(
        *(plain.design, plain.chosen, plain.weights),
        nest_of=_nest_of(groups, data.alts),
        lambda_names=_lambda_names(groups),
    )
    start = np.append(estimate(plain)[0], np.ones(len(groups)))
    _check_lambdas(likelihood, start)
    try:
        theta, top = maximise(likelihood, start, likelihood(start), max_iterations)
    except ChoiceError as error:
        raise _no_maximum(groups) from error
    # A lambda on its way to zero or infinity stalls where the likelihood has gone flat.
    spread = np.sqrt(np.abs(top.information.diagonal()))
    lambdas = theta[-len(groups) :]
    stalled = (lambdas * spread[-len(groups) :]).min() < LEAST_LAMBDA_PRECISION
    stalled |= (lambdas != lambdas.clip(*LAMBDA_RANGE)).any()
    if stalled or np.linalg.eigvalsh(top.information / np.outer(spread, spread))[0] < FLAT_BELOW:
        raise _no_maximum(groups)
    variance = covariance(cov_type, likelihood, theta, top.information, data)
    fields = fit_fields(specification, data, likelihood.names, theta, variance, cov_type, top.value)
    return NestedFit(**fields, nests=groups)


def _checked(nests: Mapping[str, Sequence[Any]], data: ChoiceData) -> dict[str, list[Any]]:
    """The nests of two or more, spelt as the data spell them."""
    if not isinstance(nests, Mapping):
        raise ChoiceError('`nests` must give each nest a name: `{"public": ["bus", "rail"]}`.')
    groups = {}
    for name, given in nests.items():
        members = one_or_several(given)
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
    linear, of_lambdas = scores[:size].T / np.linalg.norm(scores[:size], axis=1), scores[size:].T
    left = of_lambdas - linear @ np.linalg.lstsq(linear, of_lambdas)[0]
    for name, own in zip(likelihood.lambda_names, left.T, strict=True):
        if own @ own <= 1e-14 * likelihood.weights.sum():
            raise IdentificationError(
                f"`{name}` is not identified. A nest needs cases that offer two of its members and "
                "something outside it, and a variable that differs between those cases."
            )


def _no_maximum(groups: dict[str, list[Any]]) -> ConvergenceError:
    return ConvergenceError(
        f"The nested logit did not converge, so there is no result: a lambda of {listing(groups)} "
        "runs to zero or infinity, or `max_iterations` is too low. Try other nests, or `mnl`."
    )


def _lambda_names(nests: dict[str, list[Any]]) -> list[str]:
    return [f"lambda:{name}" for name in nests]


def _nest_of(nests: dict[str, list[Any]], alts: Sequence[Any]) -> np.ndarray:
    # A lambda of one makes no difference, so those that stand alone can share such a nest.
    place = {alt: nest for nest, members in enumerate(nests.values()) for alt in members}
    return np.array([place.get(alt, len(nests)) for alt in alts])
