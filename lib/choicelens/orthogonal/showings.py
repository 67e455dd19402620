"""Which picture each alternative shows, and sums over the showings of one picture."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from choicelens.data.splitting import shuffled_groups

TINY = 1e-300  # stands in for a divisor of zero, such as the total weight of an empty case


@dataclass(frozen=True, eq=False)
class Showings:
    """The units that have a utility of their own, and where each is on offer.

    A unit is an alternative's picture, or its set of pictures. A scene that serves a whole case
    makes one unit for each alternative. Among table columns, every row is a unit.

    Attributes
    ----------
    units : ndarray of int, (cases, alternatives)
        The unit on offer, numbered from zero, or -1 where the alternative is unavailable.
    groups : ndarray of int, (units,)
        Units of one group go into one fold: those of a scene, or the rows of a person.
    """

    units: np.ndarray
    groups: np.ndarray

    @classmethod
    def of_rows(cls, available: np.ndarray, persons: np.ndarray) -> Self:
        """Make a unit of each available cell of a (cases, alternatives) grid, grouped by person."""
        units = np.full(available.shape, -1)
        units[available] = np.arange(available.sum())
        return cls(units, persons[np.nonzero(available)[0]])

    def __len__(self) -> int:
        return len(self.groups)

    @cached_property
    def available(self) -> np.ndarray:
        """A (cases, alternatives) mask of where a unit is on offer."""
        return self.units >= 0

    @cached_property
    def indicators(self) -> sparse.csr_array:
        """The (cases × alternatives, units) matrix Z, which is one where a cell shows a unit."""
        cells = np.flatnonzero(self.available)
        shape = (self.units.size, len(self))
        return sparse.csr_array((np.ones(len(cells)), (cells, self.units.flat[cells])), shape)

    @cached_property
    def counts(self) -> np.ndarray:
        """How often each unit is shown."""
        return np.bincount(self.units[self.available], minlength=len(self))

    @property
    def recurring_share(self) -> float:
        """The share of showings whose unit is shown elsewhere too."""
        return float(self.counts[self.counts > 1].sum() / self.counts.sum())

    @property
    def freedom(self) -> int:
        """How many independent comparisons between units the cases hold, at most."""
        return int(min(len(self) - 1, self.available.sum() - len(self.units)))

    def totals(self, values: np.ndarray) -> np.ndarray:
        """Sum (cases, alternatives, ...) values over each unit's showings, to (units, ...)."""
        return self.indicators.T @ values.reshape(self.units.size, *values.shape[2:])

    def spread(self, values: np.ndarray) -> np.ndarray:
        """Lay (units, ...) values out as (cases, alternatives, ...), zero where unavailable."""
        return (self.indicators @ values).reshape(*self.units.shape, *values.shape[1:])

    def curvature(self, weights: np.ndarray) -> sparse.csr_array:
        """Return the (units, units) matrix L for which u'Lu is u's sum of squares within cases.

        L = Z'(diag(w) - ww' / sum(w))Z, summed over cases, where w holds a case's weights.
        With the choice probabilities as `weights`, it is the logit's information about the units'
        utilities: diag(p) - pp', summed over cases.
        """
        cases = np.nonzero(self.available)[0]
        entries = (weights[self.available], (cases, self.units[self.available]))
        offers = sparse.csr_array(entries, (len(self.units), len(self)))
        per_case = sparse.diags_array(1 / np.maximum(offers.sum(axis=1), TINY))
        return (sparse.diags_array(offers.sum(axis=0)) - offers.T @ per_case @ offers).tocsr()

    def folds(self, count: int, seed: int) -> np.ndarray:
        """Deal the groups into `count` folds at random, and return each unit's fold."""
        return shuffled_groups(self.groups, seed) % count


def deviations(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Subtract each case's weighted mean from (cases, alternatives, columns) values."""
    shares = weights / np.maximum(weights.sum(axis=1, keepdims=True), TINY)
    return values - shares[:, None] @ values


def weighted_rows(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return sqrt(w) × the deviations, on which ordinary least squares is weighted within cases."""
    return deviations(values, weights) * np.sqrt(weights)[..., None]


def cross_products(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the (columns, columns) weighted sums of squares and products within cases."""
    rows = weighted_rows(values, weights).reshape(weights.size, values.shape[-1])
    return rows.T @ rows


def with_constants(values: np.ndarray) -> np.ndarray:
    """Append a dummy for each alternative but the first to (cases, alternatives, columns)."""
    cases, alts, _ = values.shape
    dummies = np.broadcast_to(np.eye(alts)[:, 1:], (cases, alts, alts - 1))
    return np.concatenate([values, dummies], axis=-1)


def explained(left: np.ndarray, constants: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Return the part of cross products A'B that is due to the constants C: A'C (C'C)⁺ C'B.

    The arguments are A'C, C'C and B'C. By Frisch-Waugh-Lovell, subtracting the result partials the
    constants out. It takes the pseudo-inverse because an alternative may have no weight at all.
    """
    return left @ np.linalg.pinv(constants, hermitian=True) @ right.T


def products_beyond_constants(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return `cross_products`, after taking out a constant for each alternative."""
    count = values.shape[-1]
    products = cross_products(with_constants(values), weights)
    cross = products[:count, count:]
    return products[:count, :count] - explained(cross, products[count:, count:], cross)
