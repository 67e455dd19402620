"""The multinomial logit's log-likelihood and its derivatives."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from choicelens.errors import ChoiceError
from choicelens.estimation.likelihood import Derivatives, Likelihood, log_probabilities
from choicelens.formula.blocks import Block, dense
from choicelens.logit.identification import margins, separation_error


@dataclass(frozen=True, eq=False)
class LogitLikelihood(Likelihood):
    """The logit's likelihood, with exact derivatives (McFadden 1974).

    A case's score is the chosen alternative's x less the mean of x under the probabilities p, and
    its information is the variance of x under p.
    """

    offset: np.ndarray | None = None  # (slots, cases): a fixed part of the utilities

    def take(self, cases: np.ndarray) -> Self:
        """The likelihood of the cases at these positions."""
        offset = None if self.offset is None else self.offset[:, cases]
        design, chosen, weights = self.design.take(cases), self.chosen[cases], self.weights[cases]
        return replace(self, design=design, chosen=chosen, weights=weights, offset=offset)

    def derivatives(self, beta: np.ndarray) -> Derivatives:
        value, gradient, information = 0.0, np.zeros(len(beta)), np.zeros((len(beta), len(beta)))
        for block in self.design.blocks():
            weights = self.weights[block.cases]
            log_p, picked = self._evaluated(block, beta)
            p = np.exp(log_p)
            value += weights @ log_p[self.chosen[block.cases], np.arange(len(weights))]
            # A variance is the mean square less the squared mean.
            mean = block.weighted_sum(p * np.sqrt(weights))
            information -= dense(mean @ mean.T)
            block.add_moments((picked - p) * weights, p * weights, gradient, information)
        return Derivatives(value, gradient, information)

    def scores(self, beta: np.ndarray) -> np.ndarray:
        scores = []
        for block in self.design.blocks():
            log_p, picked = self._evaluated(block, beta)
            scores.append(dense(block.weighted_sum(picked - np.exp(log_p))))
        return np.hstack(scores)

    def log_likelihoods(self, beta: np.ndarray) -> np.ndarray:
        utilities = self.design.utilities(beta[: len(self.design.names)])
        if self.offset is not None:
            utilities += self.offset
        return self.of_chosen(log_probabilities(utilities, self.design.available))

    def stride(self, step: np.ndarray) -> float:
        return np.abs(margins(self, step)).max()

    def runaway_error(self, direction: np.ndarray) -> ChoiceError:
        return separation_error(self, direction)

    def check_maximum(self, theta: np.ndarray, information: np.ndarray) -> None:
        """Accept it: a logit that is flat anywhere is flat at the start, where that is checked."""

    def _evaluated(self, block: Block, beta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A block's log-probabilities, and which of its cells were chosen."""
        utilities = block.utilities(beta)
        if self.offset is not None:
            utilities += self.offset[:, block.cases]
        picked = self.chosen[block.cases] == np.arange(len(utilities))[:, None]
        return log_probabilities(utilities, self.design.available[:, block.cases]), picked
