"""The nested logit's probabilities, log-likelihood and derivatives."""

from dataclasses import dataclass, field

import numpy as np

from choicelens.logit.likelihood import Derivatives, Likelihood

COMPLEX_STEP = 1e-20


@dataclass(frozen=True)
class Tree:
    """Which nest each alternative is in. A last nest with no lambda of its own has a 1."""

    nest_of: list[int]

    def log_parts(
        self, utilities: np.ndarray, lambdas: np.ndarray, available: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Log-probabilities of each alternative given its nest, and of each nest.

        They are zero where there is nothing to choose. Complex arguments are allowed.
        """
        members = [np.equal(self.nest_of, nest) for nest in range(max(self.nest_of) + 1)]
        within, inclusive = np.zeros_like(utilities), []
        for rows, scale in zip(members, self.padded(lambdas), strict=True):
            within[rows], log_sum = _log_shares(utilities[rows] / scale, available[rows])
            inclusive.append(scale * log_sum)
        open_nests = np.array([available[rows].any(axis=0) for rows in members])
        return within, _log_shares(np.array(inclusive), open_nests)[0]

    def log_probabilities(
        self, utilities: np.ndarray, lambdas: np.ndarray, available: np.ndarray
    ) -> np.ndarray:
        """(alternatives, cases), minus infinity where unavailable."""
        within, nests = self.log_parts(utilities, lambdas, available)
        return np.where(available, within + nests[self.nest_of], -np.inf)

    def padded(self, lambdas: np.ndarray) -> np.ndarray:
        """A lambda for every nest."""
        return np.append(lambdas, np.ones(max(self.nest_of) + 1))[: max(self.nest_of) + 1]


def _log_shares(values: np.ndarray, present: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    top = np.where(present.any(axis=0), values.real.max(axis=0, where=present, initial=-np.inf), 0)
    total = (np.exp((values - top) * present) * present).sum(axis=0)
    log_sum = top + np.log(total + ~present.any(axis=0))
    return (values - log_sum) * present, log_sum


@dataclass(frozen=True, eq=False)
class NestedLikelihood(Likelihood):
    """The likelihood as a function of beta followed by the lambdas."""

    tree: Tree = field(kw_only=True)
    lambda_names: list[str] = field(kw_only=True)

    @property
    def names(self) -> list[str]:
        return [*self.design.names, *self.lambda_names]

    def __call__(self, theta: np.ndarray) -> Derivatives:
        size, alts = len(self.design.names), len(self.design.alts)
        value, gradient, information = 0.0, np.zeros(len(theta)), np.zeros((len(theta),) * 2)
        if theta[size:].min() <= 0:
            return Derivatives(-np.inf, gradient, information)
        for cases, features in self.design.blocks():
            utilities, weights = self.design.combine(theta, features), self.weights[cases]
            log_p, slopes = self._slopes(utilities, theta[size:], cases)
            value += weights @ log_p
            gradient += self._chain(slopes, features) @ weights
            # Differentiating the analytic slopes by a complex step is exact to rounding.
            for i, step in enumerate(1j * COMPLEX_STEP * np.eye(len(slopes))):
                moved = self._slopes(
                    utilities + step[:alts, None], theta[size:] + step[alts:], cases
                )
                curvature = self._chain(moved[1].imag / COMPLEX_STEP * weights, features)
                if i < alts:
                    information[self.design.slots[i]] -= features[i] @ curvature.T
                else:
                    information[size + i - alts] -= curvature.sum(axis=1)
        return Derivatives(value, gradient, (information + information.T) / 2)

    def scores(self, theta: np.ndarray) -> np.ndarray:
        lambdas, blocks = theta[len(self.design.names) :], []
        for cases, features in self.design.blocks():
            _, slopes = self._slopes(self.design.combine(theta, features), lambdas, cases)
            blocks.append(self._chain(slopes, features))
        return np.hstack(blocks)

    def _chain(self, slopes: np.ndarray, features: list[np.ndarray]) -> np.ndarray:
        """From slopes in the utilities and lambdas to slopes in beta and the lambdas."""
        alts = len(features)
        return np.vstack([self.design.weighted_sum(slopes[:alts], features), slopes[alts:]])

    def _slopes(
        self, utilities: np.ndarray, lambdas: np.ndarray, cases: slice
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each case's log-probability, and its derivatives in the utilities and the lambdas."""
        available, chosen = self.design.available[:, cases], self.chosen[cases]
        nest_of, each = np.array(self.tree.nest_of), np.arange(len(chosen))
        log_within, log_nests = self.tree.log_parts(utilities, lambdas, available)
        within, nests = np.exp(log_within) * available, np.exp(log_nests)
        scale = self.tree.padded(lambdas)[nest_of[chosen]]
        picked = chosen == np.arange(len(nest_of))[:, None]
        rivals = within * (nest_of[:, None] == nest_of[chosen])
        slopes = list((picked - rivals) / scale + rivals - within * nests[nest_of])
        of_chosen = log_within[chosen, each]
        for nest in range(len(lambdas)):
            entropy = -(within * log_within)[nest_of == nest].sum(axis=0)
            inside = (nest_of[chosen] == nest) * (entropy - (of_chosen + entropy) / scale)
            slopes.append(inside - nests[nest] * entropy)
        return of_chosen + log_nests[nest_of[chosen], each], np.array(slopes)
