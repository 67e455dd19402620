"""Holding pictures out."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from choicelens.errors import ChoiceError

SHARE_TOLERANCE = 0.01  # given up for a cut that keeps more cases


def sides_by_picture(
    pictures: np.ndarray, test_share: float, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Masks of the training and the test cases, which have no picture in common.

    `pictures` has a row of identities for each case. The pictures are put in a random order, in
    which those that ever meet in a case stay together, and the order is cut where the test cases
    come nearest to their share.
    """
    shown: np.ndarray = np.searchsorted(np.unique(pictures), pictures)
    cases, first = len(shown), shown[:, 0]
    count, rng = shown.max() + 1, np.random.default_rng(seed)
    meetings = (np.ones(shown.size), (first.repeat(shown.shape[1]), shown.ravel()))
    _, families = connected_components(sparse.coo_array(meetings, (count, count)), directed=False)
    places = np.lexsort([rng.permutation(count), rng.permutation(count)[families]]).argsort()[shown]
    lowest, highest = places.min(axis=1), places.max(axis=1)

    # For a cut after each place: the cases that lie wholly before it, and wholly after.
    before = np.bincount(highest, minlength=count).cumsum()
    after = cases - np.bincount(lowest, minlength=count).cumsum()
    possible = (before > 0) & (after > 0)
    if not (0 < test_share < 1 and possible.any()):
        raise ChoiceError(
            f"A test share of {test_share} of {count} pictures leaves one side empty. Each side "
            "needs cases whose pictures all lie on it."
        )
    misses = np.where(possible, np.abs(before / np.maximum(before + after, 1) - test_share), np.inf)
    cut = np.where(misses <= misses.min() + SHARE_TOLERANCE, before + after, 0).argmax()
    return lowest > cut, highest <= cut
