"""Choice probabilities when the alternatives are grouped in nests. One nest is the plain logit."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse


class Levels(NamedTuple):
    """The two levels of a nested logit, as log-probabilities."""

    within: np.ndarray  # (cells,): of each alternative, given its nest
    nests: np.ndarray  # (groups,): of each nest
    lambdas: np.ndarray  # (groups,)
    logsums: np.ndarray  # (cases,)


@dataclass(frozen=True, eq=False)
class Nesting:
    """The available cells of some cases in a row, ordered by case and then by nest.

    The cells of one nest in one case are a group. Work on them follows the rows of the table,
    however many alternatives and nests there are.

    Attributes
    ----------
    slots, cases, groups : ndarray of int, (cells,)
    group_nests, group_cases : ndarray of int, (groups,)
    """

    slots: np.ndarray
    cases: np.ndarray
    groups: np.ndarray
    group_nests: np.ndarray
    group_cases: np.ndarray

    @classmethod
    def of(cls, available: np.ndarray, nests: np.ndarray) -> Self:
        """From (slots, cases) grids of what is available, and of the nest that it is in."""
        cases, slots = np.nonzero(available.T)
        nests = np.broadcast_to(nests, available.shape)[slots, cases]
        keys = cases * (nests.max() + 1) + nests
        order = keys.argsort(kind="stable")
        begins = np.diff(keys[order], prepend=-1) > 0
        return cls(slots[order], cases, begins.cumsum() - 1, nests[order][begins], cases[begins])

    def levels(self, utilities: np.ndarray, lambdas: np.ndarray) -> Levels:
        """From the cells' utilities and each nest's lambda to the probabilities of both levels."""
        lambdas = lambdas[self.group_nests]
        scaled = utilities / lambdas[self.groups]
        within, log_sums = _log_shares(scaled, self.groups, self._starts[0])
        nests, of_cases = _log_shares(lambdas * log_sums, self.group_cases, self._starts[1])
        return Levels(within, nests, lambdas, of_cases)

    @cached_property
    def _starts(self) -> list[np.ndarray]:
        """Where each group begins among the cells, and each case among the groups."""
        return [np.flatnonzero(np.diff(x, prepend=-1)) for x in (self.groups, self.group_cases)]

    def log_probabilities(self, utilities: np.ndarray, lambdas: np.ndarray) -> np.ndarray:
        """From (slots, cases) utilities to log-probabilities, minus infinity where unavailable."""
        within, nests, *_ = self.levels(utilities[self.slots, self.cases], lambdas)
        log_p = np.full(utilities.shape, -np.inf)
        log_p[self.slots, self.cases] = within + nests[self.groups]
        return log_p


def _log_shares(
    values: np.ndarray, runs: np.ndarray, starts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The logit formula in logs within each run of values, and each run's logsum."""
    top = np.maximum.reduceat(values, starts)
    shifted = values - top[runs]
    log_sums = np.log(np.bincount(runs, np.exp(shifted)))
    return shifted - log_sums[runs], top + log_sums


def summing(factors: np.ndarray, into: np.ndarray, size: int) -> sparse.csc_array:
    """The matrix that adds each row of an array, times its factor, into one of `size` rows."""
    return sparse.csc_array((factors, into, np.arange(len(into) + 1)), (size, len(into)))
