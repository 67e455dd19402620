"""What a model must say of its likelihood, so that it can be maximised and given errors."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from choicelens.data import names, ranks
from choicelens.data.choice_data import ChoiceData
from choicelens.errors import ChoiceError, IdentificationError, listing
from choicelens.formula.design import Design

# Central differences are most exact with a step near the cube root of the function's own error.
SCORE_STEP = 1e-5
HESSIAN_STEP = 1e-4
PROBE_STEP = 1e-7  # in a parameter's own units, before its scale is known
LEAST_SLOPE = 1e-8  # a slope that is smaller, as measured by that step, is rounding
LEAST_CURVATURE = 1e-6  # about ten times the error of a Hessian from two rounds of differences


class Derivatives(NamedTuple):
    """A log-likelihood at one point."""

    value: float
    gradient: np.ndarray
    information: np.ndarray  # minus the Hessian


def log_probabilities(utilities: np.ndarray, available: np.ndarray) -> np.ndarray:
    """(slots, cases): the logit formula in logs, and minus infinity where unavailable."""
    shifted = np.where(available, utilities, -np.inf)
    shifted -= shifted.max(axis=0)
    return shifted - np.log(np.exp(shifted).sum(axis=0))


@dataclass(frozen=True, eq=False)
class Likelihood(ABC):
    """The likelihood of some choices, as a function of a model's parameters `theta`.

    It is a product over independent units, which are the cases or, in a panel model, the persons.
    A model must give `log_likelihoods`. The scores and the Hessian then come from central
    differences, and a model that knows them overrides `scores` and `derivatives` to save time.

    Attributes
    ----------
    design : Design
    chosen : ndarray of int, (cases,)
        The slot of each choice.
    weights : ndarray, (cases,)
    persons : ndarray of int, (cases,), optional
        If they are given, the units are the persons, in the order of these codes.
    fixed : mapping of str to float
        The parameters that are held at a value. They keep their places in `theta`.
    """

    # The search ends when Newton's step would gain and move less than these.
    negligible_gain: ClassVar[float] = 1e-9  # in log-likelihood, when the weights average one
    negligible_stride: ClassVar[float] = 1e-6  # in utility
    rounding: ClassVar[float] = 1e-12  # the relative error of the log-likelihood

    design: Design
    chosen: np.ndarray
    weights: np.ndarray
    persons: np.ndarray | None = field(default=None, kw_only=True)
    fixed: Mapping[str, float] = field(default_factory=dict, kw_only=True)

    @classmethod
    def of(cls, design: Design, data: ChoiceData, **own_fields: Any) -> Self:
        """The likelihood of the choices in some data. A ranking is a series of choices."""
        if not data.layout.ranked:
            return cls(design, data.chosen_slots, data.case_weights, **own_fields)
        cases, chosen, available = ranks.stages(data)
        for name in ("persons", "offset"):
            if own_fields.get(name) is not None:
                own_fields[name] = own_fields[name][..., cases]
        design = replace(design.take(cases), available=available)
        return cls(design, chosen, data.case_weights[cases], **own_fields)

    def holding(self, fixed: Mapping[str, float]) -> Self:
        """The same likelihood, with some more parameters held. Their names may be in any case."""
        spelt = {
            self.names[names.locate("coefficient", name, self.names)]: value
            for name, value in fixed.items()
        }
        return replace(self, fixed={**self.fixed, **spelt}) if spelt else self

    @cached_property
    def free(self) -> np.ndarray:
        """(parameters,): which ones are estimated."""
        return np.array([name not in self.fixed for name in self.names], bool)

    def with_fixed(self, theta: np.ndarray) -> np.ndarray:
        """Some parameters, with the fixed ones at their values."""
        return np.array([self.fixed.get(*pair) for pair in zip(self.names, theta, strict=True)])

    @property
    def names(self) -> list[str]:
        """The parameters' names: the design's coefficients, followed by any of the model's own."""
        return self.design.names

    @property
    def start(self) -> np.ndarray:
        """Where the search for the maximum begins."""
        return np.zeros(len(self.names))

    @abstractmethod
    def log_likelihoods(self, theta: np.ndarray) -> np.ndarray:
        """(units,): the log-probability of each unit's choices, before weighting."""

    def scores(self, theta: np.ndarray) -> np.ndarray:
        """(parameters, units): the gradient of each of the `log_likelihoods`."""
        return central_differences(self.log_likelihoods, theta, SCORE_STEP * self._scales)

    def derivatives(self, theta: np.ndarray) -> Derivatives:
        """The weighted sum of the `log_likelihoods`, with its gradient and information."""

        def gradient(at: np.ndarray) -> np.ndarray:
            return self.scores(at) @ self.unit_weights

        value = self.unit_weights @ self.log_likelihoods(theta)
        hessian = central_differences(gradient, theta, HESSIAN_STEP * self._scales)
        return Derivatives(value, gradient(theta), -(hessian + hessian.T) / 2)

    def of_chosen(self, values: np.ndarray) -> np.ndarray:
        """(cases,): the chosen alternative's entry in some (slots, cases) values."""
        return values[self.chosen, np.arange(len(self.chosen))]

    def unit_totals(self, values: np.ndarray) -> np.ndarray:
        """(units,): some values of the cases, added up within each unit."""
        return values if self.persons is None else np.bincount(self.persons, values)

    @cached_property
    def unit_weights(self) -> np.ndarray:
        """(units,): the weight of each unit."""
        if self.persons is None:
            return self.weights
        weights = self.unit_totals(self.weights) / np.bincount(self.persons).clip(min=1)
        if not np.allclose(weights[self.persons], self.weights, atol=0):
            raise ChoiceError("In a panel model, all of a person's cases must have one weight.")
        return weights

    def chances(self, theta: np.ndarray) -> np.ndarray:
        """(units,): the probability of each unit's choices, for the degrees of freedom."""
        return np.exp(self.log_likelihoods(theta))

    def stride(self, step: np.ndarray) -> float:
        """How far a step in the parameters goes, in about the units of utility."""
        return np.abs(step / self._scales).max()

    def runaway_error(self, direction: np.ndarray) -> ChoiceError:
        """The error for a likelihood that never falls along a direction."""
        reach = np.abs(direction / self._scales)
        moving = np.array(self.names)[reach > reach.max() / 10]
        return IdentificationError(
            f"The likelihood has no single maximum in {listing(moving)}: it is flat there, or "
            "rises for ever. Look for variables that repeat each other or that decide some "
            "choices perfectly, or simplify the model."
        )

    def check_maximum(self, theta: np.ndarray, information: np.ndarray) -> None:
        """Refuse a maximum at which the likelihood is flat in some direction.

        It is flat too where every score is zero, as that of a spread is at zero. The sandwich
        would then claim an exact estimate. A saddle is left to the caller, which names it.
        """
        scores = self.scores(theta) * np.sqrt(self.unit_weights)
        units = np.outer(self._scales, self._scales) / self.unit_weights.sum()
        for matrix in (information, scores @ scores.T):
            curvatures, directions = np.linalg.eigh(among_free(matrix * units, self.free))
            if curvatures[0] < -LEAST_CURVATURE:
                return
            if curvatures[0] < LEAST_CURVATURE:
                raise self.runaway_error(directions[:, 0] * self._scales)

    @cached_property
    def _scales(self) -> np.ndarray:
        """The change in each parameter that moves a usual unit's log-likelihood by about one.

        Steps are taken in these units, so that no result depends on those of the variables.
        """
        steps = np.full(len(self.names), PROBE_STEP)
        slopes = central_differences(self.log_likelihoods, self.start, steps)
        usual = np.sqrt(np.average(slopes**2, axis=1, weights=self.unit_weights))
        return 1 / np.where(usual > LEAST_SLOPE, usual, 1.0)


def among_free(information: np.ndarray, free: np.ndarray) -> np.ndarray:
    """An information matrix in which each fixed parameter stands apart, with a curvature of one."""
    return np.where(np.outer(free, free), information, np.eye(len(free)))


def central_differences(
    function: Callable[[np.ndarray], np.ndarray], at: np.ndarray, steps: np.ndarray
) -> np.ndarray:
    """(arguments, values): the slopes of a function from one vector to another.

    An argument whose step is not positive, as that of a fixed parameter, gets slopes of zero.
    """
    moving = steps > 0
    rises = [function(at + step) - function(at - step) for step in np.diag(steps)[moving]]
    slopes = np.zeros((len(at), len(rises[0] if rises else function(at))))
    if rises:
        slopes[moving] = np.array(rises) / (2 * steps[moving, None])
    return slopes
