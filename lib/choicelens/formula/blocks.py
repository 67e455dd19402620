"""The variables of a run of cases, and the three sums that a logit's derivatives need of them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse


@dataclass(frozen=True, eq=False)
class SlotBlock:
    """A run of cases in which each slot has the same coefficients in every case.

    The factors and weights that its methods take are (slots, cases).
    """

    cases: slice
    features: list[np.ndarray]  # for each slot, (its variables, cases), with the generic ones first
    positions: list[np.ndarray]  # of their coefficients
    generic: slice  # the positions that all the slots share
    size: int  # the number of coefficients

    def utilities(self, beta: np.ndarray) -> np.ndarray:
        """Return the (slots, cases) linear utilities."""
        return np.array([beta[at] @ x for at, x in zip(self.positions, self.features, strict=True)])

    def weighted_sum(self, factors: np.ndarray) -> np.ndarray:
        """Return (coefficients, cases): the variables times the factors, summed in each case."""
        total = np.zeros((self.size, factors.shape[1]))
        # In place: `total[at] += x * factor` copies out and back, which slows a fit by a fifth.
        shared = total[self.generic]
        for at, x, factor in zip(self.positions, self.features, factors, strict=True):
            shared += x[: len(shared)] * factor
            for position, row in zip(at[len(shared) :].tolist(), x[len(shared) :], strict=True):
                np.multiply(row, factor, out=total[position])
        return total

    def add_moments(
        self, factors: np.ndarray, weights: np.ndarray, first: np.ndarray, second: np.ndarray
    ) -> None:
        """Add the sums of `factors × x` to `first`, and of `weights × xx'` to `second`."""
        slots = zip(self.positions, self.features, factors, np.sqrt(weights), strict=True)
        for at, x, factor, root in slots:
            first[at] += x @ factor
            scaled = x * root
            second[at[:, None], at] += scaled @ scaled.T


@dataclass(frozen=True, eq=False)
class SparseBlock:
    """Packed rows, whose coefficients depend on which alternative each one is.

    Its methods are those of `SlotBlock`, but `weighted_sum` is sparse.
    """

    cases: slice
    matrix: sparse.csr_array  # (slots × cases, coefficients)
    case_of: np.ndarray  # the case of each of its rows

    def utilities(self, beta: np.ndarray) -> np.ndarray:
        return (self.matrix @ beta).reshape(-1, self.case_of[-1] + 1)

    def weighted_sum(self, factors: np.ndarray) -> sparse.csr_array:
        by_case = sparse.csr_array((factors.ravel(), (self.case_of, np.arange(factors.size))))
        return (by_case @ self.matrix).T

    def add_moments(
        self, factors: np.ndarray, weights: np.ndarray, first: np.ndarray, second: np.ndarray
    ) -> None:
        first += factors.ravel() @ self.matrix
        second += dense(self.matrix.T @ (self.matrix * weights.reshape(-1, 1)))


type Block = SlotBlock | SparseBlock


def dense(matrix: Any) -> np.ndarray:
    """Return a dense or sparse matrix as a plain array."""
    return matrix.toarray() if sparse.issparse(matrix) else matrix
