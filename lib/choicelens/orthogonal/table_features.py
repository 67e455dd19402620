"""Smooth features of table columns, in blocks that the feature reader can weigh one by one."""

from dataclasses import dataclass
from typing import Self

import numpy as np

WAVES = 8  # cosines of a numeric column's rank
WAVE_DECAY = 1.5  # a wave's prior spread falls with this power of its frequency
KNOTS = 33  # quantiles, between which a number's rank is interpolated
PAIR_WAVES = 3  # of each column, in the product of a pair
MOST_PAIRS = 8
PAIR_ERRORS = 3.0  # a product of two columns is tried if it predicts a variable beyond this z
MOST_FEATURES = 600
MOST_VALUES = 100_000_000  # features times rows


@dataclass(frozen=True)
class TableFeatures:
    """A block for each column, and for the pairs of columns whose product predicts a variable.

    Attributes
    ----------
    blocks : list of list of int
        The places in a view of each block's columns: one number, or a category's indicators.
    knots : list of list of float
        For each block, its number's quantiles. Indicators have none.
    by_alternative : list of bool
        Whether a block describes the chooser, and so needs coefficients for each alternative.
    pairs : list of list of int
        Pairs of blocks.
    widest : int
        The most features that a block may have, which keeps the whole within its budget.
    """

    blocks: list[list[int]]
    knots: list[list[float]]
    by_alternative: list[bool]
    pairs: list[list[int]]
    widest: int

    @classmethod
    def learn(
        cls, views: np.ndarray, blocks: list[list[int]], x: np.ndarray, available: np.ndarray
    ) -> Self:
        """Choose the features.

        Parameters
        ----------
        views : ndarray, (cases, alternatives or 1, columns)
            Standardised numbers, and indicators.
        blocks : list of list of int
            The columns to use, grouped by the term that they come from.
        x : ndarray, (cases, alternatives, variables)
            The formula's variables, less each case's mean.
        available : ndarray of bool, (cases, alternatives)
            What could be chosen.
        """
        cases, alts = np.nonzero(available)
        rows = views[cases, alts % views.shape[1]]
        first_of_case = rows[np.searchsorted(cases, cases)]
        constant = (rows == first_of_case).all(axis=0)
        # Commonest levels first, since a block that is too wide loses its end.
        blocks = [sorted(block, key=lambda column: -rows[:, column].var()) for block in blocks]
        knots = [_knots(rows[:, block]) for block in blocks]
        by_alternative = [bool(constant[block].all()) for block in blocks]
        pairs = _predictive_pairs(rows, blocks, x[available])
        copies = np.where(by_alternative, available.shape[1] - 1, 1)
        widths = np.where([bool(some) for some in knots], 1 + WAVES, [len(b) for b in blocks])
        budget = min(MOST_FEATURES, MOST_VALUES // len(rows))
        fitting = (w for w in range(budget, 0, -1) if np.minimum(widths, w) @ copies <= budget)
        return cls(blocks, knots, by_alternative, pairs, next(fitting, 1))

    def __call__(self, views: np.ndarray, available: np.ndarray) -> list[np.ndarray]:
        """Return the blocks of features, each with a row for every available alternative."""
        cases, alts = np.nonzero(available)
        rows = views[cases, alts % views.shape[1]]
        bases = [
            _waves(rows[:, block[0]], knots) if knots else rows[:, block[: self.widest]]
            for block, knots in zip(self.blocks, self.knots, strict=True)
        ]
        dummies = np.eye(available.shape[1])[alts, 1:]
        kept = zip((basis[:, : self.widest] for basis in bases), self.by_alternative, strict=True)
        features = [products(dummies, basis) if own else basis for basis, own in kept]
        leading = [basis[:, : 1 + PAIR_WAVES] for basis in bases]
        return features + [products(leading[one], leading[other]) for one, other in self.pairs]


def products(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Multiply every column of one array by every column of another, row by row."""
    return (one[:, :, None] * other[:, None, :]).reshape(len(one), -1)


def _knots(block: np.ndarray) -> list[float]:
    """Return the quantiles of a block that is one number, and none for indicators."""
    if block.shape[1] != 1 or np.isin(block, [block.min(), block.max()]).all():
        return []
    return np.quantile(block, np.linspace(0, 1, KNOTS)).tolist()


def _waves(values: np.ndarray, knots: list[float]) -> np.ndarray:
    """Return a number itself, and the waves `2 cos(pi k rank) / k ** WAVE_DECAY` for each k.

    Waves of the rank follow a skewed column most closely where it is dense.
    """
    ranks = np.interp(values, knots, np.linspace(0, 1, len(knots)))
    frequencies = np.arange(1, WAVES + 1)
    waves = np.cos(np.pi * ranks[:, None] * frequencies) / frequencies**WAVE_DECAY
    return np.column_stack([values, 2 * waves])


def _predictive_pairs(rows: np.ndarray, blocks: list[list[int]], x: np.ndarray) -> list[list[int]]:
    """Find the pairs of one-column blocks whose product goes most clearly with some variable.

    For centred columns a and b the statistic is the robust z, `|sum(abx)| / sqrt(sum((abx)²))`.
    """
    single = np.array([i for i, block in enumerate(blocks) if len(block) == 1], int)
    columns = rows[:, [blocks[i][0] for i in single]].astype(float)
    columns -= columns.mean(axis=0)
    strength = np.zeros((len(single), len(single)))
    for variable in x.T:
        totals = (columns.T * variable) @ columns
        errors = np.sqrt((columns.T**2 * variable**2) @ columns**2)
        strength = np.maximum(strength, np.abs(totals) / errors.clip(min=1e-12))
    found = np.argwhere(np.triu(strength, 1) > PAIR_ERRORS)
    strongest = np.argsort(-strength[found[:, 0], found[:, 1]])[:MOST_PAIRS]
    return single[found[strongest]].tolist()
