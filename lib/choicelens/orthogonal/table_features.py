"""Smooth features of table columns, in blocks that the feature reader can weigh one by one."""

from dataclasses import dataclass
from typing import Self

import numpy as np

WAVES = 8  # cosines of a numeric column's rank
WAVE_DECAY = 1.5  # a wave's prior spread falls with this power of its frequency
KNOTS = 33
PAIR_WAVES = 3
MOST_PAIRS = 8
PAIR_ERRORS = 3.0  # a product of two columns is tried if it predicts a variable beyond this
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
        """
        cases, alts = np.nonzero(available)
        rows = views[cases, alts % views.shape[1]]
        first_of_case = rows[np.searchsorted(cases, cases)]
        constant = (rows == first_of_case).all(axis=0)
        two_valued = ((rows == rows.min(axis=0)) | (rows == rows.max(axis=0))).all(axis=0)
        # Commonest levels first, since a block that is too wide loses its end.
        blocks = [sorted(block, key=lambda column: -rows[:, column].var()) for block in blocks]
        quantiles = np.linspace(0, 1, KNOTS)
        knots: list[list[float]] = [
            np.quantile(rows[:, block[0]], quantiles).tolist()
            if len(block) == 1 and not two_valued[block[0]]
            else []
            for block in blocks
        ]
        by_alternative = [bool(constant[block].all()) for block in blocks]
        pairs = _telling_pairs(rows, blocks, x[available])
        copies = np.where(by_alternative, available.shape[1] - 1, 1)
        widths = [
            1 + WAVES if some else len(block) for block, some in zip(blocks, knots, strict=True)
        ]
        budget = min(MOST_FEATURES, MOST_VALUES // len(rows))
        fitting = (w for w in range(budget, 0, -1) if np.minimum(widths, w) @ copies <= budget)
        return cls(blocks, knots, by_alternative, pairs, next(fitting, 1))

    def __call__(self, views: np.ndarray, available: np.ndarray) -> list[np.ndarray]:
        """The blocks of features, each with a row for every available alternative."""
        cases, alts = np.nonzero(available)
        rows = views[cases, alts % views.shape[1]]
        bases = [
            _waves(rows[:, block[0]], knots) if knots else rows[:, block[: self.widest]]
            for block, knots in zip(self.blocks, self.knots, strict=True)
        ]
        dummies = np.eye(available.shape[1])[alts, 1:]
        features = [
            products(dummies, basis[:, : self.widest]) if own else basis[:, : self.widest]
            for basis, own in zip(bases, self.by_alternative, strict=True)
        ]
        leading = [basis[:, : 1 + PAIR_WAVES] for basis in bases]
        return features + [products(leading[one], leading[other]) for one, other in self.pairs]


def products(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Every column of one array times every column of another, row by row."""
    return (one[:, :, None] * other[:, None, :]).reshape(len(one), -1)


def _waves(values: np.ndarray, knots: list[float]) -> np.ndarray:
    """A number itself, and cosines of its rank, which follow a skewed column where it is dense."""
    ranks = np.interp(values, knots, np.linspace(0, 1, len(knots)))
    frequencies = np.arange(1, WAVES + 1)
    waves = np.cos(np.pi * ranks[:, None] * frequencies) / frequencies**WAVE_DECAY
    return np.column_stack([values, 2 * waves])


def _telling_pairs(rows: np.ndarray, blocks: list[list[int]], x: np.ndarray) -> list[list[int]]:
    """The pairs of one-column blocks whose product goes most clearly with some variable."""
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
