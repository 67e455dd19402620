"""How a mixed logit's parameters and a person's draws make that person's coefficients."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any, Self

import numpy as np

from choicelens.data import arguments, names
from choicelens.errors import ChoiceError, listing, require_one_of
from choicelens.logit.mixed import distributions
from choicelens.logit.mixed.distributions import BOUNDED, LOGNORMAL_SIGNS, VARIANCES
from choicelens.logit.mixed.products import Product, Products
from choicelens.logit.selecting import coefficients_named, selected

MAX_RANDOM = 100
LARGEST_EXPONENT = 25.0  # of a lognormal taste, whose square must fit in float32
LEAST_EIGENVALUE = 1e-12  # of the correlations, so that a perfect one still has a Cholesky factor


@dataclass(frozen=True, eq=False)
class Tastes:
    """The distribution of the coefficients over people.

    The random tastes are `location + L @ draws`, or the exponential of that, where L is lower
    triangular. The parameters `theta` are a location for each coefficient, L's diagonal, and its
    entries below. `params`, which a fit reports, have spreads and correlations in the last places.

    Attributes
    ----------
    coefficients : list of str
    random : dict of str to str
        The distribution of each random one, in the order of `coefficients`.
    correlated : list of str
        Those that are correlated with each other.
    money : str or None
        The price, in willingness-to-pay space. Each other coefficient is then `-price × taste`.
    """

    coefficients: list[str]
    random: dict[str, str]
    correlated: list[str]
    money: str | None = None

    @classmethod
    def checked(
        cls, coefficients: list[str], random: Any, correlated: Any = False, wtp: Any = None
    ) -> Self:
        """From the options of `cl.mixed`."""
        chosen = _distributions(random, coefficients)
        if not chosen and wtp is None:
            raise ChoiceError('`random` is empty. Name a coefficient, as in `{"time": "normal"}`.')
        if len(chosen) > MAX_RANDOM:
            raise ChoiceError(
                f"{len(chosen):,} coefficients are random, and the limit is {MAX_RANDOM}."
            )
        money = (
            None if wtp is None else coefficients[names.locate("coefficient", wtp, coefficients)]
        )
        return cls(coefficients, chosen, _correlated(correlated, chosen), money)

    @cached_property
    def names(self) -> list[str]:
        """Of the parameters."""
        pairs = [f"corr:{one}:{other}" for one, other in combinations(self.correlated, 2)]
        return [*self.coefficients, *(f"sd:{name}" for name in self.random), *pairs]

    @cached_property
    def places(self) -> list[int]:
        """Those of the random coefficients, among all."""
        return [self.coefficients.index(name) for name in self.random]

    @cached_property
    def entries(self) -> tuple[np.ndarray, np.ndarray]:
        """The row and the column in L of each parameter that follows the locations."""
        dimension = {name: d for d, name in enumerate(self.random)}
        cells = [(d, d) for d in dimension.values()]
        cells += [(dimension[b], dimension[a]) for a, b in combinations(self.correlated, 2)]
        rows, columns = np.array(cells, np.intp).reshape(-1, 2).T
        return rows, columns

    @cached_property
    def owners(self) -> np.ndarray:
        """(parameters,): the coefficient whose taste each one moves."""
        of_entries = np.array(self.places, np.intp)[self.entries[0]]
        return np.append(np.arange(len(self.coefficients)), of_entries)

    @cached_property
    def signs(self) -> np.ndarray:
        """(coefficients,): 1 or -1 for a lognormal, and otherwise 0."""
        return np.array([LOGNORMAL_SIGNS.get(self.random.get(x, ""), 0) for x in self.coefficients])

    def column(self, dimension: int) -> np.ndarray:
        """The places in `theta` of one column of L, with its diagonal entry first."""
        return len(self.coefficients) + np.flatnonzero(self.entries[1] == dimension)

    def cholesky(self, theta: np.ndarray) -> np.ndarray:
        """The matrix L."""
        factor = np.zeros((len(self.random), len(self.random)))
        factor[self.entries] = theta[len(self.coefficients) :]
        return factor

    def params(self, theta: np.ndarray) -> np.ndarray:
        """The parameters as they are reported. A spread of zero has correlations of zero."""
        factor = self.cholesky(theta)
        spreads = np.linalg.norm(factor, axis=1)
        directions = factor / np.where(spreads > 0, spreads, 1)[:, None]
        table = directions @ directions.T
        np.fill_diagonal(table, spreads)
        return np.append(theta[: len(self.coefficients)], table[self.entries])

    def theta(self, params: np.ndarray) -> np.ndarray:
        """The inverse of `params`."""
        table = self.cholesky(params)
        correlations = np.eye(len(table)) + np.tril(table, -1)  # `eigh` reads the lower half
        values, vectors = np.linalg.eigh(correlations)
        root = np.linalg.cholesky(vectors * values.clip(min=LEAST_EIGENVALUE) @ vectors.T)
        factor = table.diagonal()[:, None] * root
        return np.append(params[: len(self.coefficients)], factor[self.entries])

    def factors(self, theta: np.ndarray, z: np.ndarray) -> np.ndarray:
        """The factors of `Products`, from (persons, dimensions, draws) standard normals."""
        persons, dimensions, draws = z.shape
        factors = np.empty((persons, 1 + 2 * dimensions, draws), z.dtype)
        shapes, tastes = factors[:, 1 : 1 + dimensions], factors[:, 1 + dimensions :]
        factors[:, 0] = 1
        for d, distribution in enumerate(self.random.values()):
            shapes[:, d] = distributions.shaped(distribution, z[:, d])
        factor = self.cholesky(theta).astype(z.dtype)
        if self.correlated:
            np.matmul(factor, shapes, out=tastes)
        else:
            np.multiply(factor.diagonal()[:, None], shapes, out=tastes)
        tastes += theta[self.places, None].astype(z.dtype)
        for d, sign in enumerate(self.signs[self.places].tolist()):
            if sign:
                tastes[:, d] = sign * np.exp(tastes[:, d].clip(-LARGEST_EXPONENT, LARGEST_EXPONENT))
        return factors

    def mixing(self, theta: np.ndarray) -> np.ndarray:
        """The (coefficients, rows) matrix from the rows of `products[0]` to the coefficients."""
        values = self.products[0]
        return np.eye(values.row_of.max() + 1)[values.row_of] * values.constants(theta)[:, None]

    @cached_property
    def products(self) -> list[Products]:
        """The coefficients, their first derivatives in `theta`, and their second."""
        values = [Product(k, (), 1.0, (k,)) for k in range(len(self.coefficients))]
        if self.money is not None:
            price = self.coefficients.index(self.money)
            priced = [Product(k, (), -1.0, (k, price)) for k in range(len(values))]
            values = [*priced[:price], values[price], *priced[price + 1 :]]
        first = self._derivatives(values)
        return [
            Products.of(some, self.places) for some in (values, first, self._derivatives(first))
        ]

    def _derivatives(self, products: list[Product]) -> list[Product]:
        draws = [None] * len(self.coefficients) + self.entries[1].tolist()
        return [
            product.derivative(parameter, taste, draws[parameter], lognormal=self.signs[taste] != 0)
            for product in products
            for taste in product.tastes
            for parameter in np.flatnonzero(self.owners == taste).tolist()
        ]


def _distributions(random: Any, coefficients: list[str]) -> dict[str, str]:
    if not isinstance(random, Mapping):
        raise ChoiceError(
            '`random` must give each coefficient a distribution: `{"time": "normal"}`.'
        )
    found: dict[str, str] = {}
    for given, distribution in random.items():
        require_one_of("distribution", names.spelling(distribution), VARIANCES)
        for name in coefficients_named(given, coefficients):
            if name in found:
                raise ChoiceError(f"`random` names `{name}` twice.")
            found[name] = names.spelling(distribution)
    return {name: found[name] for name in coefficients if name in found}


def _correlated(correlated: Any, random: dict[str, str]) -> list[str]:
    eligible = [name for name, distribution in random.items() if distribution not in BOUNDED]
    if isinstance(correlated, list | tuple | set):
        chosen = selected(arguments.name_list("correlated", correlated), list(random))
    elif arguments.flag("correlated", correlated):
        chosen = eligible
    else:
        return []
    if len(chosen) < 2 or not set(chosen) <= set(eligible):
        raise ChoiceError(
            "`correlated` needs two or more coefficients that are normal or lognormal, and no "
            f"others. This model has {listing(eligible) or 'none'}."
        )
    return chosen
