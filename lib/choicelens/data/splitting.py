"""Random orders and cuts that keep a person's cases, or a picture's, together."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from choicelens.errors import ChoiceError

SHARE_TOLERANCE = 0.01  # how much further from the test share a cut may be, if it keeps more cases


def shuffled_groups(groups: np.ndarray, seed: int) -> np.ndarray:
    """Put the distinct groups in a random order, and return the place of each entry's group."""
    distinct, codes = np.unique(groups, return_inverse=True)
    return np.random.default_rng(seed).permutation(len(distinct))[codes]


def sides_by_picture(
    pictures: np.ndarray, test_share: float, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return masks of the training and the test cases, which have no picture in common.

    `pictures` has a row of identities for each case. The pictures are put in a random order, and
    that order is cut where the test cases come nearest to their share. A case with pictures on
    both sides of the cut is in neither mask.
    """
    places = _shuffled_families(np.searchsorted(np.unique(pictures), pictures), seed)
    count = places.max() + 1
    lowest, highest = places.min(axis=1), places.max(axis=1)

    # For a cut after each place: the cases that lie wholly before it, and wholly after.
    before = np.bincount(highest, minlength=count).cumsum()
    after = len(places) - np.bincount(lowest, minlength=count).cumsum()
    possible = (before > 0) & (after > 0)
    if not (0 < test_share < 1 and possible.any()):
        raise ChoiceError(
            f"A test share of {test_share} of {count} pictures leaves one side empty. Each side "
            "needs cases whose pictures all lie on it."
        )
    kept = before + after
    misses = np.where(possible, np.abs(before / np.maximum(kept, 1) - test_share), np.inf)
    cut = np.where(misses <= misses.min() + SHARE_TOLERANCE, kept, 0).argmax()
    return lowest > cut, highest <= cut


def _shuffled_families(shown: np.ndarray, seed: int) -> np.ndarray:
    """Replace each picture's code by its place in a random order that keeps families together.

    A family is a connected component of the graph that links the pictures of each case. A cut
    between two families loses no case.
    """
    count = shown.max() + 1
    links = (shown[:, 0].repeat(shown.shape[1]), shown.ravel())
    graph = sparse.coo_array((np.ones(shown.size), links), (count, count))
    _, families = connected_components(graph, directed=False)
    rng = np.random.default_rng(seed)
    order = np.lexsort([rng.permutation(count), rng.permutation(count)[families]])
    return order.argsort()[shown]
