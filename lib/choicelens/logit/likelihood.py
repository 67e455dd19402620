"""The multinomial logit's log-likelihood and its derivatives."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from choicelens.formula.blocks import Block, dense
from choicelens.formula.design import Design


class Derivatives(NamedTuple):
    """A log-likelihood at one point."""

    value: float
    gradient: np.ndarray
    information: np.ndarray  # minus the Hessian


def log_probabilities(utilities: np.ndarray, available: np.ndarray) -> np.ndarray:
    """(alternatives, cases): the logit formula in logs, minus infinity where unavailable."""
    shifted = np.where(available, utilities, -np.inf)
    shifted -= shifted.max(axis=0)
    return shifted - np.log(np.exp(shifted).sum(axis=0))


@dataclass(frozen=True, eq=False)
class Likelihood:
    """The likelihood of some choices, as a function of the coefficients."""

    design: Design
    chosen: np.ndarray  # slots
    weights: np.ndarray
    offset: np.ndarray | None = None  # (alternatives, cases): a fixed part of the utilities

    @property
    def names(self) -> list[str]:
        """The parameters' names."""
        return self.design.names

    @property
    def choices(self) -> np.ndarray:
        """Each case's choice, as a position among the alternatives."""
        return self.design.alt_codes[self.chosen, np.arange(len(self.chosen))]

    def take(self, cases: np.ndarray) -> Self:
        """The likelihood of the cases at these positions."""
        return replace(
            self,
            design=self.design.take(cases),
            chosen=self.chosen[cases],
            weights=self.weights[cases],
            offset=None if self.offset is None else self.offset[:, cases],
        )

    def __call__(self, beta: np.ndarray) -> Derivatives:
        value, gradient, information = 0.0, np.zeros(len(beta)), np.zeros((len(beta), len(beta)))
        for block in self.design.blocks():
            weights = self.weights[block.cases]
            log_p, picked = self._evaluated(block, beta)
            p = np.exp(log_p)
            value += weights @ log_p[self.chosen[block.cases], np.arange(len(weights))]
            # The information is the variance of x under p: the mean square less the squared mean.
            mean = block.weighted_sum(p * np.sqrt(weights))
            information -= dense(mean @ mean.T)
            block.add_moments((picked - p) * weights, p * weights, gradient, information)
        return Derivatives(value, gradient, information)

    def scores(self, beta: np.ndarray) -> np.ndarray:
        """(parameters, cases): each case's gradient, before weighting."""
        scores = []
        for block in self.design.blocks():
            log_p, picked = self._evaluated(block, beta)
            scores.append(dense(block.weighted_sum(picked - np.exp(log_p))))
        return np.hstack(scores)

    def chances(self, beta: np.ndarray) -> np.ndarray:
        """The logit's probability of each case's choice."""
        utilities = self.design.utilities(beta[: len(self.design.names)])
        if self.offset is not None:
            utilities += self.offset
        log_p = log_probabilities(utilities, self.design.available)
        return np.exp(log_p[self.chosen, np.arange(len(self.chosen))])

    def margins(self, direction: np.ndarray) -> np.ndarray:
        """How far each chosen alternative gains on each rival when beta moves in a direction."""
        change = self.design.utilities(direction[: len(self.design.names)])
        gain = change[self.chosen, np.arange(len(self.chosen))] - change
        return gain * (self.design.available & (self.weights > 0))

    def _evaluated(self, block: Block, beta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A block's log-probabilities, and which of its cells were chosen."""
        utilities = block.utilities(beta)
        if self.offset is not None:
            utilities += self.offset[:, block.cases]
        picked = self.chosen[block.cases] == np.arange(len(utilities))[:, None]
        return log_probabilities(utilities, self.design.available[:, block.cases]), picked
