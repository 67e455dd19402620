"""The design of a study: how each variable varies with respect to the pictures."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import lsqr

from choicelens.orthogonal.showings import Showings, products_beyond_constants

WITHIN, CATALOGUE, ONCE = "within pictures", "catalogue", "shown once"
# With a twentieth of its information left, an interval is about as wide as an allowance makes it.
LEAST_WITHIN_SHARE = 0.05
LEAST_RECURRING_SHARE = 0.5
# A correlation between the alternatives of a case. Below it, ignoring what they share lets about
# 1% of the pictures' confounding through.
LEAST_SHARED_SHIFT = 0.05


class Variation(NamedTuple):
    """What the table and the pictures' identities say about the design.

    Attributes
    ----------
    designs : list of str
        For each variable: `WITHIN`, `CATALOGUE` or `ONCE`.
    means : ndarray, (cases, alternatives, variables)
        The mean of each variable over the showings of the picture on offer.
    """

    designs: list[str]
    means: np.ndarray

    @property
    def within(self) -> np.ndarray:
        """Which variables change between the showings of one picture."""
        return np.array([design == WITHIN for design in self.designs], bool)


def variation(levels: np.ndarray, showings: Showings) -> Variation:
    """Tell the design of each variable from the data.

    Parameters
    ----------
    levels : ndarray, (cases, alternatives, variables)
        The variables as the table has them, and not as differences within a case.
    showings : Showings
        Which picture each alternative shows.

    Returns
    -------
    Variation
    """
    count = levels.shape[-1]
    otherwise = CATALOGUE if showings.recurring_share >= LEAST_RECURRING_SHARE else ONCE
    if showings.recurring_share == 0 or count == 0:
        return Variation([otherwise] * count, levels)
    means = np.stack([_picture_means(levels[..., k], showings) for k in range(count)], axis=-1)
    # The share of a coefficient's information that lies within pictures is its variance with all
    # the variation over its variance with that part alone. So each is judged given the others: two
    # variables can both change while their difference never does.
    weights = showings.available.astype(float)
    total = products_beyond_constants(levels, weights)
    within = products_beyond_constants(levels - means, weights) + 1e-9 * total
    shares = np.linalg.inv(total).diagonal() / np.linalg.inv(within).diagonal()
    return Variation([WITHIN if x >= LEAST_WITHIN_SHARE else otherwise for x in shares], means)


def _picture_means(values: np.ndarray, showings: Showings) -> np.ndarray:
    """Return each picture's mean of a variable, net of what alternatives and cases add to it."""
    cases, alts = np.nonzero(showings.available)
    factors = [showings.units[cases, alts], alts]
    observed = values[cases, alts] - values[cases, alts].mean()
    means, residuals = _additive_fit(observed, factors)
    # A season that raises every price of a case is no variation within pictures, since it cancels
    # out of the choice. Effects for the cases cost information, so they are used only if needed:
    # if the residuals of one case are correlated. `pairs` sums e_i e_j over i != j in each case.
    squares = residuals @ residuals
    pairs = np.bincount(cases, residuals) ** 2 - np.bincount(cases, residuals**2)
    rivals = len(cases) / len(values) - 1
    chance = 3 * np.sqrt(pairs @ pairs)
    if pairs.sum() > max(LEAST_SHARED_SHIFT * rivals * squares, chance):
        means, _ = _additive_fit(observed, [*factors, cases])
    return showings.spread(means)


def _additive_fit(values: np.ndarray, factors: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Regress on some factors' dummies. Return the first factor's effects, and the residuals."""
    rows = np.arange(len(values))
    scales = [np.bincount(codes).clip(min=1) ** -0.5 for codes in factors]  # for quick convergence
    scaled = zip(factors, scales, strict=True)
    blocks = [sparse.csr_array((scale[codes], (rows, codes))) for codes, scale in scaled]
    dummies = sparse.hstack(blocks).tocsr()
    effects = lsqr(dummies, values, atol=1e-9, btol=1e-9)[0]
    return effects[: len(scales[0])] * scales[0], values - dummies @ effects
