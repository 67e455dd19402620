"""Dealing persons or pictures into folds."""

from typing import NamedTuple

import numpy as np

LEAST_FOLDS = 2
LEAST_PERSONS_A_FOLD = 20
VALIDATION_EVERY = 8  # one in this many of those outside a fold is kept to decide when to stop
MOST_CHECKS = 200


class Split(NamedTuple):
    """The positions of those that a fold holds out, and of those that train its network."""

    held_out: np.ndarray
    training: np.ndarray
    validation: np.ndarray


def split(places: np.ndarray, fold: int, folds: int, *, validated: int = 0) -> Split:
    """Deal shuffled places round the folds.

    `validated` says which round of the deal, out of every `VALIDATION_EVERY`, goes to validation.
    """
    rounds, dealt_to = np.divmod(places, folds)
    others = dealt_to != fold
    validation = others & (rounds % VALIDATION_EVERY == validated % VALIDATION_EVERY)
    return Split(*map(np.flatnonzero, (~others, others & ~validation, validation)))
