"""The coefficients and their derivatives, each written as a product of a few factors.

A coefficient is a taste or, in willingness-to-pay space, minus the product of two. The derivative
of a taste is one, or a draw; that of a lognormal taste has the taste itself as a further factor. So
the product rule gives every derivative of every coefficient, whatever the distributions.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np


class Product(NamedTuple):
    """One term of a derivative. Tastes are numbered as the coefficients, and draws by dimension."""

    coefficient: int
    parameters: tuple[int, ...]  # those in which it has been differentiated
    sign: float
    tastes: tuple[int, ...]
    draws: tuple[int, ...] = ()

    def derivative(self, parameter: int, taste: int, draw: int | None, *, lognormal: bool) -> Self:
        """Differentiate in a parameter, which moves one of the tastes by a draw, or else by one."""
        return self._replace(
            parameters=(*self.parameters, parameter),
            tastes=self.tastes if lognormal else tuple(x for x in self.tastes if x != taste),
            draws=self.draws if draw is None else (*self.draws, draw),
        )


@dataclass(frozen=True, eq=False)
class Products:
    """Many products, ready to be evaluated. Each is a constant times one of a few *rows*.

    A row is the part that differs between draws. It is made from the *factors*, which are an array
    of (persons, 1 + 2 × dimensions, draws): ones, the shaped draws, and the random tastes.

    Attributes
    ----------
    coefficients, row_of : ndarray of int, (products,)
    parameters : ndarray of int, (products, order of the derivative)
    """

    coefficients: np.ndarray
    parameters: np.ndarray
    row_of: np.ndarray
    _signs: np.ndarray
    _common_tastes: np.ndarray  # (products, most): those that are not random, padded with -1
    _row_factors: np.ndarray  # (rows, most), padded with the place of the ones

    @classmethod
    def of(cls, products: Sequence[Product], random: list[int]) -> Self:
        """From some products, and the numbers of the tastes that are random."""
        place = {taste: 1 + len(random) + d for d, taste in enumerate(random)}
        rows: dict[tuple[int, ...], int] = {}
        row_of, common = [], []
        for product in products:
            factors = [1 + draw for draw in product.draws]
            factors += [place[taste] for taste in product.tastes if taste in place]
            row_of.append(rows.setdefault(tuple(sorted(factors)), len(rows)))
            common.append([taste for taste in product.tastes if taste not in place])
        return cls(
            np.array([product.coefficient for product in products], np.intp),
            np.array([product.parameters for product in products], np.intp),
            np.array(row_of, np.intp),
            np.array([product.sign for product in products]),
            _padded(common, -1),
            _padded(list(rows), 0),
        )

    def __len__(self) -> int:
        return len(self.coefficients)

    def constants(self, theta: np.ndarray) -> np.ndarray:
        """(products,): the part of each that is the same in every draw."""
        return self._signs * np.append(theta, 1.0)[self._common_tastes].prod(axis=1)

    def rows(self, factors: np.ndarray) -> np.ndarray:
        """(persons, rows, draws)."""
        first, *others = self._row_factors.T
        rows = factors.take(first, axis=1)
        for places in others:
            rows *= factors.take(places, axis=1)
        return rows


def _padded(lists: Sequence[Sequence[int]], filler: int) -> np.ndarray:
    table = np.full((len(lists), max([1, *map(len, lists)])), filler)
    for row, values in zip(table, lists, strict=True):
        row[: len(values)] = values
    return table
