"""Laying the rows of a long table out in a grid of slots by cases.

Where most cases offer most alternatives, each alternative has a slot of its own. Where each offers
a few out of a catalogue, the rows are packed: a case's alternatives fill its first slots in their
order, so the grid follows the rows and not the size of the catalogue.
"""

import numpy as np

from choicelens.errors import ChoiceError

MAX_CELLS = 200_000_000
SPARSE_FROM_CELLS = 10_000_000  # of a table of cases by alternatives
PACK_FROM_ALTERNATIVES = 32
PACK_FROM_RATIO = 1.5  # of the number of alternatives to the most that one case offers


def packed_width(cases: np.ndarray, alternatives: int) -> int | None:
    """Return the number of slots that packing needs, or None if it would save little.

    `cases` holds the code of each row's case.
    """
    if alternatives < PACK_FROM_ALTERNATIVES:
        return None
    widest = int(np.bincount(cases).max())
    return widest if alternatives > PACK_FROM_RATIO * widest else None


def packed_slots(cases: np.ndarray, alts: np.ndarray) -> np.ndarray:
    """Return each row's rank among the alternatives of its case. A repeated row has the same."""
    stride = alts.max() + 1
    pairs, ranks = np.unique(cases * stride + alts, return_inverse=True)  # by case, then by alt
    offered = np.bincount(pairs // stride)
    first_ranks = offered.cumsum() - offered
    return ranks - first_ranks[cases]


def sources_of(
    codes: np.ndarray, alternatives: int, width: int | None, *, reserved: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Lay a grid out anew: with a slot for each alternative, or packed into `width` slots.

    `codes` holds each old slot's alternative, or -1. Returns, for each new slot, the old one that
    it takes over, and whether it is filled. An empty one points to the first on offer.
    """
    old, cases = np.nonzero(codes >= 0)
    new = codes[old, cases] if width is None else packed_slots(cases, codes[old, cases])
    if reserved:  # a case that lacks the first alternative leaves its slot empty
        lacks_first = (codes != 0).all(axis=0)
        new = np.where(lacks_first[cases], new + 1, new)
    first = np.where(codes >= 0, codes, alternatives).argmin(axis=0)
    sources = np.tile(first, (width or alternatives, 1))
    filled = np.zeros(sources.shape, bool)
    sources[new, cases] = old
    filled[new, cases] = True
    return sources, filled


def check_size(rows: int, columns: int, remedy: str) -> None:
    """Refuse a grid of more than `MAX_CELLS`."""
    if rows * columns > MAX_CELLS:
        raise ChoiceError(
            f"A table of {rows:,} by {columns:,} is over the limit of {MAX_CELLS:,} cells. {remedy}"
        )
