"""The nested logit's log-likelihood and its derivatives.

For an alternative j in nest m, let q be its probability given the nest and P the nest's own. Let
H = -sum(q log q) be the nest's entropy, and d = log q + H. The score of a case that chose c, in
nest m, is then

    in beta:        (x_c - x_m) / lambda_m + x_m - sum(P x_nest)
    in a lambda:    H_m - d_c / lambda_m for the chosen nest, less P H for every nest

where x_m is the mean of x under q. The information is a sum of variances within and between nests.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from choicelens.errors import ConvergenceError
from choicelens.estimation.likelihood import Derivatives, among_free
from choicelens.estimation.newton import scaled_curvatures
from choicelens.formula.blocks import dense
from choicelens.logit.likelihood import LogitLikelihood
from choicelens.logit.nesting import Nesting, summing

RUN_CELLS = 20_000  # about what a core's cache holds, with a few variables each
FLAT_BELOW = 1e-9  # an eigenvalue of the information, scaled to a unit diagonal
LAMBDA_RANGE = (1e-3, 1e3)  # beyond it, a choice within the nest is certain, or pure chance
LEAST_LAMBDA_PRECISION = 0.01  # a lambda over its standard error, with all else fixed


class _Run(NamedTuple):
    """Some consecutive cases."""

    cases: slice
    nesting: Nesting
    x: Any  # (cells, coefficients), dense or sparse
    picked: np.ndarray  # (cells,): whether each was chosen


@dataclass(frozen=True, eq=False)
class NestedLikelihood(LogitLikelihood):
    """The likelihood as a function of beta followed by the lambdas.

    Attributes
    ----------
    nest_of : ndarray of int, (alternatives,)
        Those that stand alone share a last nest, whose lambda is one.
    lambdas : list of str
        The name of each other nest's lambda. Nests whose names are equal share one.
    """

    nest_of: np.ndarray = field(kw_only=True)
    lambdas: list[str] = field(kw_only=True)

    @property
    def names(self) -> list[str]:
        return [*self.design.names, *dict.fromkeys(self.lambdas)]

    @cached_property
    def _ties(self) -> np.ndarray:
        """The 0/1 matrix from the parameters to beta and each nest's lambda, the last as zero."""
        every = [*self.design.names, *self.lambdas, None]
        return np.equal.outer(np.array(every, object), self.names).astype(float)

    def _points(self, theta: np.ndarray) -> Iterator[tuple[_Run, "_Point"]]:
        untied = np.append(self._ties[:-1] @ theta, 1.0)
        return ((run, _Point(run, untied)) for run in self._runs)

    @cached_property
    def _runs(self) -> list[_Run]:
        design, runs = self.design, []
        nests = self.nest_of[design.alt_codes]
        size = max(RUN_CELLS // len(nests), len(self.names))
        for start in range(0, len(self.chosen), size):
            cases = slice(start, start + size)
            nesting = Nesting.of(design.available[:, cases], nests[:, cases])
            x = design.matrix(nesting.slots, start + nesting.cases)
            runs.append(_Run(cases, nesting, x, nesting.slots == self.chosen[cases][nesting.cases]))
        return runs

    def derivatives(self, theta: np.ndarray) -> Derivatives:
        ties, size = self._ties, len(self._ties)
        value, gradient, information = 0.0, np.zeros(size), np.zeros((size, size))
        if theta[len(self.design.names) :].min() <= 0:
            return Derivatives(-np.inf, gradient @ ties, ties.T @ information @ ties)
        for run, point in self._points(theta):
            weights = self.weights[run.cases]
            value += weights @ point.log_likelihoods
            gradient += weights @ point.scores()
            information += point.information(weights)
        return Derivatives(value, gradient @ ties, ties.T @ information @ ties)

    def scores(self, theta: np.ndarray) -> np.ndarray:
        return np.hstack([(point.scores() @ self._ties).T for _, point in self._points(theta)])

    def log_likelihoods(self, theta: np.ndarray) -> np.ndarray:
        return np.hstack([point.log_likelihoods for _, point in self._points(theta)])

    def chances(self, theta: np.ndarray) -> np.ndarray:
        """The plain logit's, which are near enough to weigh the cases by."""
        return np.exp(super().log_likelihoods(theta))

    def check_maximum(self, theta: np.ndarray, information: np.ndarray) -> None:
        """A lambda on its way to zero or infinity stalls where the likelihood has gone flat."""
        first = len(self.design.names)
        lambdas = theta[first:]
        precisions = lambdas * np.sqrt(np.abs(information.diagonal()[first:]))
        extreme = (lambdas != lambdas.clip(*LAMBDA_RANGE)) | (precisions < LEAST_LAMBDA_PRECISION)
        curvatures, _, _ = scaled_curvatures(among_free(information, self.free))
        if (extreme & self.free[first:]).any() or curvatures[0] < FLAT_BELOW:
            raise ConvergenceError("The likelihood is flat in a lambda.")


class _Point:
    """A run of cases at one value of the parameters, in the notation of the module's docstring."""

    def __init__(self, run: _Run, theta: np.ndarray) -> None:
        _, nesting, self.x, self.picked = run
        beta, lambdas = np.split(theta, [self.x.shape[1]])
        self.nesting, self.nests, groups = nesting, len(lambdas), nesting.groups
        log_q, log_p, self.scale, _ = nesting.levels(self.x @ beta, lambdas)
        self.chosen = groups[self.picked]  # each case's chosen group
        self.log_likelihoods = log_q[self.picked] + log_p[self.chosen]
        self.q, self.p = np.exp(log_q), np.exp(log_p)
        self.entropy = -np.bincount(groups, self.q * log_q)
        self.d = log_q + self.entropy[groups]
        self.is_chosen = np.bincount(self.chosen, minlength=len(self.p))
        self.nest_means = summing(self.q, groups, len(self.p)) @ self.x
        self.means = dense(summing(self.p, nesting.group_cases, len(self.chosen)) @ self.nest_means)

    def _by_case_and_nest(self, values: np.ndarray) -> np.ndarray:
        table = np.zeros((len(self.chosen), self.nests))
        table[self.nesting.group_cases, self.nesting.group_nests] = values
        return table

    def scores(self) -> np.ndarray:
        """(cases, parameters)."""
        scale, own_means = self.scale[self.chosen], dense(self.nest_means[self.chosen])
        of_beta = (dense(self.x[self.picked]) - own_means) / scale[:, None] + own_means - self.means
        of_lambdas = (self.is_chosen - self.p) * self.entropy
        of_lambdas[self.chosen] -= self.d[self.picked] / scale
        return np.hstack([of_beta, self._by_case_and_nest(of_lambdas)])

    def information(self, weights: np.ndarray) -> np.ndarray:
        """(parameters, parameters): minus the Hessian, summed over the weighted cases."""
        groups, group_nests = self.nesting.groups, self.nesting.group_nests
        x, nest_means, entropy, scale = self.x, self.nest_means, self.entropy, self.scale
        group_weights = weights[self.nesting.group_cases]
        # How much each nest's inner variance counts, and how much its chosen alternative does.
        inner = group_weights * (self.p * scale + self.is_chosen * (1 - scale)) / scale**2
        direct = group_weights * self.is_chosen / scale**2
        between, within = group_weights * self.p, inner[groups] * self.q
        picks = direct[groups] * self.picked
        mean_entropy = self._by_case_and_nest(self.p * entropy)
        weighted_entropy = mean_entropy.T * weights

        of_beta = dense(x.T @ (x * within[:, None]))
        of_beta += dense(nest_means.T @ (nest_means * (between - inner)[:, None]))
        of_beta -= (self.means.T * weights) @ self.means
        cross = dense(summing(picks - within * self.d, group_nests[groups], self.nests) @ x)
        cross += dense(summing(between * entropy - direct, group_nests, self.nests) @ nest_means)
        cross -= weighted_entropy @ self.means
        own = np.bincount(groups, (within * self.d - 2 * picks) * self.d) + between * entropy**2
        of_lambdas = np.diag(np.bincount(group_nests, own, self.nests))
        of_lambdas -= weighted_entropy @ mean_entropy
        return np.block([[of_beta, cross.T], [cross, of_lambdas]])
