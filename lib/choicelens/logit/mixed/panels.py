"""The choices, arranged by person, and worked on in pieces that fit in a core's cache."""

import math
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import batched
from typing import NamedTuple

import numpy as np
from threadpoolctl import ThreadpoolController

from choicelens.data import slots
from choicelens.formula.design import Design

PIECE_VALUES = 2_000_000  # in the arrays that one piece works on
QUEUED_PIECES = 256  # at a time, which bounds the memory that their results take
MOST_THREADS = 8  # more would wait for the interpreter's lock
SAFE_EXPONENT = 30.0  # below it, the logit formula cannot overflow


class Panel(NamedTuple):
    """Some people who made the same number of choices.

    Attributes
    ----------
    persons : ndarray of int, (persons,)
    x : ndarray, (persons, choices, rivals, coefficients)
        Each rival's variables, less those of the alternative that was chosen.
    absent : ndarray, (persons, choices, rivals, 1), or None
        Minus infinity where a choice had fewer rivals, and otherwise zero.
    """

    persons: np.ndarray
    x: np.ndarray
    absent: np.ndarray | None

    def pieces(self, most_persons: int) -> Iterator["Panel"]:
        """The same people, a few at a time."""
        count = math.ceil(len(self.persons) / max(most_persons, 1))
        count += count > 1 and count % 2  # so that no core is left alone with the last
        size = math.ceil(len(self.persons) / count)
        for start in range(0, len(self.persons), size):
            run = slice(start, start + size)
            yield Panel(
                self.persons[run], self.x[run], None if self.absent is None else self.absent[run]
            )

    def utilities(self, mixing: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """(persons, choices, rivals, draws): those of the coefficients `mixing @ rows`."""
        persons, choices, rivals, size = self.x.shape
        loadings = (self.x.reshape(-1, size) @ mixing).astype(rows.dtype)
        utilities = loadings.reshape(persons, choices * rivals, -1) @ rows
        return utilities.reshape(persons, choices, rivals, -1)

    def probabilities(self, utilities: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The rivals' probabilities, and the (persons, draws) log-probability of all the choices.

        The chosen alternative's utility is zero. The `utilities` are overwritten.
        """
        if self.absent is not None:
            utilities += self.absent
        top = np.zeros((1, 1, 1, 1), utilities.dtype)
        if utilities.max() > SAFE_EXPONENT:
            top = utilities.max(axis=2, keepdims=True, initial=0)
            utilities -= top
        # Smaller probabilities become zero: their products would be denormal, and so slow.
        least = np.log(np.finfo(utilities.dtype).tiny) / 3
        if utilities.min() < least:
            utilities[utilities < least] = -np.inf
        p = np.exp(utilities, out=utilities)
        totals = p.sum(axis=2, keepdims=True)
        totals += np.exp(-top)
        p /= totals
        return p, -np.log(totals, out=totals).sum(axis=(1, 2)) - top.sum(axis=(1, 2))


def panels(design: Design, chosen: np.ndarray, persons: np.ndarray) -> list[Panel]:
    """Arrange some choices by person. Every code of `persons` from zero up must be in use."""
    slots.check_size(
        design.available.size, len(design.names), "Fit fewer constants, or fewer cases."
    )
    is_rival = design.available.T & (np.arange(len(design.available)) != chosen[:, None])
    lengths, in_order = np.bincount(persons), persons.argsort(kind="stable")
    # A width is rounded up to a power of two, so that ragged data make few panels and little waste.
    widths = np.zeros(len(lengths), int)
    np.maximum.at(widths, persons, is_rival.sum(axis=1))
    kinds = lengths * 64 + np.ceil(np.log2(widths.clip(min=1))).astype(int)
    found = []
    for kind in np.unique(kinds):
        members = np.flatnonzero(kinds == kind)
        cases = in_order[(kinds == kind)[persons[in_order]]]
        x, each = design.take(cases).dense(constants=True), np.arange(len(cases))[:, None]
        rivals = (~is_rival[cases]).argsort(axis=1, kind="stable")[
            :, : max(widths[members].max(), 1)
        ]
        present = is_rival[cases[:, None], rivals, None]
        differences = x[each, rivals]
        differences -= x[each, chosen[cases, None]]
        differences *= present
        shape = (len(members), -1, rivals.shape[1])
        absent = (
            None
            if present.all()
            else np.where(present, 0, -np.inf).astype(np.float32).reshape(*shape, 1)
        )
        found.append(Panel(members, differences.reshape(*shape, x.shape[-1]), absent))
    return found


def in_parallel[T, R](work: Callable[[T], R], pieces: Iterable[T]) -> Iterator[R]:
    """Do some work on each piece, in order, with as many threads as linear algebra is allowed."""
    threads = max((pool["num_threads"] for pool in _thread_pools().info()), default=1)
    # numpy lets go of the interpreter's lock, and matrices this small gain nothing from threads.
    with _thread_pools().limit(limits=1):
        if threads == 1:
            yield from map(work, pieces)
            return
        with ThreadPoolExecutor(min(threads, MOST_THREADS)) as executor:
            for some in batched(pieces, QUEUED_PIECES):
                yield from executor.map(work, some)


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")
