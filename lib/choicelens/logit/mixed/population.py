"""Averages over the population's tastes, for cases whose choosers are not known."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from choicelens.logit.mixed.distributions import normal_quantiles
from choicelens.logit.mixed.draws import sobol_points
from choicelens.logit.mixed.panels import PIECE_VALUES, in_parallel
from choicelens.logit.mixed.tastes import Tastes

DRAWS_A_DIMENSION, MOST_DRAWS = 256, 2048


@dataclass(frozen=True, eq=False)
class Population:
    """Some cases, each met by the same sample of tastes, so that scenarios differ by no noise.

    Attributes
    ----------
    tastes : Tastes
    x : ndarray, (cases, slots, coefficients)
    available : ndarray of bool, (cases, slots)
    """

    tastes: Tastes
    x: np.ndarray
    available: np.ndarray

    @cached_property
    def _normals(self) -> np.ndarray:
        dimensions = len(self.tastes.random)
        wanted = min(max(DRAWS_A_DIMENSION * dimensions, 1), MOST_DRAWS)
        return normal_quantiles()[sobol_points(dimensions, 2 ** (wanted - 1).bit_length(), 0)][None]

    def log_probabilities(self, theta: np.ndarray) -> np.ndarray:
        """(slots, cases): the logs of the mean probabilities."""

        def mean(exponentials: np.ndarray, _: np.ndarray) -> np.ndarray:
            inverses = 1 / exponentials.sum(axis=1)
            return (exponentials @ inverses[..., None])[..., 0] / inverses.shape[1]

        p = self._over_cases(mean, theta).clip(min=np.finfo(float).tiny)
        return np.where(self.available, np.log(p), -np.inf).T

    def logsums(self, theta: np.ndarray, price: int | None) -> np.ndarray:
        """(cases,): the mean logsums, each divided by minus its coefficient of any price."""
        rows = self._rows(theta)
        values = np.ones(rows.shape[1])
        if price is not None:
            values /= -self.tastes.mixing(theta)[price] @ rows

        def mean(exponentials: np.ndarray, top: np.ndarray) -> np.ndarray:
            return (top + np.log(exponentials.sum(axis=1))) @ values / len(values)

        return self._over_cases(mean, theta)

    def _rows(self, theta: np.ndarray) -> np.ndarray:
        return self.tastes.products[0].rows(self.tastes.factors(theta, self._normals))[0]

    def _over_cases(
        self, mean: Callable[[np.ndarray, np.ndarray], np.ndarray], theta: np.ndarray
    ) -> np.ndarray:
        """Apply a function to `exp(V - top)` and the `top` of V, a few cases at a time."""
        rows, mixing = self._rows(theta), self.tastes.mixing(theta)
        cases, slots, size = self.x.shape

        def work(run: slice) -> np.ndarray:
            utilities = (self.x[run].reshape(-1, size) @ mixing @ rows).reshape(
                -1, slots, rows.shape[1]
            )
            utilities[~self.available[run]] = -np.inf
            top = utilities.max(axis=1)
            utilities -= top[:, None]
            return mean(np.exp(utilities, out=utilities), top)

        length = max(PIECE_VALUES // (8 * slots * rows.shape[1]), 1)
        runs = [slice(start, start + length) for start in range(0, cases, length)]
        return np.concatenate(list(in_parallel(work, runs)))
