"""The numbers that a formula makes of some data, and how they add up to utilities."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from choicelens.errors import ChoiceError, listing
from choicelens.formula.blocks import Block, SlotBlock, SparseBlock

CONSTANT = "asc"
BLOCK_VALUES = 100_000  # about what a core's cache holds
LEAST_BLOCK_CASES = 1024
# Keeping the blocks makes a small fit about 8% quicker. A larger design gains little, and so is
# cut into blocks anew for each pass, which saves memory.
KEPT_VALUES = 2_000_000
DENSE_FROM = 0.1  # the share of a matrix's cells in use from which dense products are quicker


@dataclass(frozen=True, eq=False)
class Design:
    """Variables by the kind of coefficient that they get. Cases run along the last axis.

    Each variable is stored once: a chooser's variable is not repeated for every alternative.

    Attributes
    ----------
    generic : dict of str to ndarray, each (slots, cases)
        The variables that have one coefficient.
    chooser : dict of str to ndarray, each (cases,)
        Those that have one for each alternative but the base. The constants are among them.
    specific : dict of str to ndarray, each (slots, cases)
        Those that have one for each alternative.
    available : ndarray of bool, (slots, cases)
        What could be chosen.
    alts : list
        The names of the alternatives.
    base : int or None
        The base's position in `alts`, or None if it is not among them.
    packed : ndarray of int, (slots, cases), or None
        As in `ChoiceGrid`.
    owners : dict of str to list of int
        The alternatives that have a coefficient for a variable, where the rules above do not hold.
    """

    generic: dict[str, np.ndarray]
    chooser: dict[str, np.ndarray]
    specific: dict[str, np.ndarray]
    available: np.ndarray
    alts: list[Any]
    base: int | None
    packed: np.ndarray | None = None
    owners: dict[str, list[int]] = field(default_factory=dict)

    @property
    def alt_codes(self) -> np.ndarray:
        """Each slot's alternative as a position in `alts`, of shape (slots, cases)."""
        own = np.arange(len(self.available))[:, None] if self.packed is None else self.packed
        return np.broadcast_to(own, self.available.shape)

    @property
    def by_alternative(self) -> list[str]:
        """The variables whose coefficients differ between the alternatives."""
        return [*self.chooser, *self.specific]

    def owners_of(self, variable: str) -> list[int]:
        """List the alternatives that have a coefficient for a chooser's or specific variable."""
        skipped = self.base if variable in self.chooser else None
        return self.owners.get(variable, [j for j in range(len(self.alts)) if j != skipped])

    @cached_property
    def names(self) -> list[str]:
        """The coefficients' names: constants, then the formula's parts in order."""
        labelled = [f"{x}:{self.alts[j]}" for x in self.by_alternative for j in self.owners_of(x)]
        every = [*labelled[: self._constants], *self.generic, *labelled[self._constants :]]
        repeated = [name for name, count in Counter(every).items() if count > 1]
        if repeated:
            raise ChoiceError(f"The formula gives {listing(repeated)} twice. Keep it in one part.")
        return every

    @cached_property
    def _constants(self) -> int:
        return len(self.owners_of(CONSTANT)) if CONSTANT in self.chooser else 0

    @cached_property
    def constants(self) -> np.ndarray:
        """Which of `names` are constants."""
        return np.arange(len(self.names)) < self._constants

    @property
    def slopes(self) -> list[str]:
        """The names other than constants."""
        return self.names[self._constants :]

    @cached_property
    def _places(self) -> np.ndarray:
        """(variables, alternatives): the position in `names` of each coefficient, or -1."""
        position = {name: i for i, name in enumerate(self.names)}
        places = np.full((len(self.generic) + len(self.by_alternative), len(self.alts)), -1)
        for row, name in enumerate(self.generic):
            places[row] = position[name]
        for row, name in enumerate(self.by_alternative, start=len(self.generic)):
            owners = self.owners_of(name)
            places[row, owners] = [position[f"{name}:{self.alts[j]}"] for j in owners]
        return places

    @property
    def _grids(self) -> list[np.ndarray]:
        """Every variable as (slots, cases), in the order of `_places`."""
        chooser = [np.broadcast_to(x, self.available.shape) for x in self.chooser.values()]
        return [*self.generic.values(), *chooser, *self.specific.values()]

    def blocks(self) -> Iterable[Block]:
        """Cut the cases into runs that fit in the cache, each with its variables."""
        if self.packed is not None and self.by_alternative:
            return [self._sparse_block]
        small = self.available.size * len(self._places) < KEPT_VALUES
        return self._kept_blocks if small else self._slot_blocks()

    @cached_property
    def _kept_blocks(self) -> list[SlotBlock]:
        return list(self._slot_blocks())

    def _slot_blocks(self) -> Iterator[SlotBlock]:
        (slots, cases), grids = self.available.shape, self._grids
        # For each slot: the variables that have a coefficient there, and where those stand.
        places = self._places[:, :slots].T
        used = [np.flatnonzero(row >= 0).tolist() for row in places]
        positions = [row[some] for row, some in zip(places, used, strict=True)]
        generic = slice(self._constants, self._constants + len(self.generic))
        values_a_case = max(1, sum(len(some) for some in used))
        size = max(LEAST_BLOCK_CASES, BLOCK_VALUES // values_a_case)
        for start in range(0, cases, size):
            run = slice(start, min(start + size, cases))
            features = [
                np.array([grids[i][slot, run] for i in some]).reshape(-1, run.stop - start)
                for slot, some in enumerate(used)
            ]
            yield SlotBlock(run, features, positions, generic, len(self.names))

    @cached_property
    def _sparse_block(self) -> SparseBlock:
        slots, cases = np.indices(self.available.shape).reshape(2, -1)
        return SparseBlock(slice(None), sparse.csr_array(self.matrix(slots, cases)), cases)

    def matrix(self, slots: np.ndarray, cases: np.ndarray) -> np.ndarray | sparse.csr_array:
        """Return the variables of some cells as (cells, coefficients), sparse if most are zero."""
        places = self._places.T[self.alt_codes[slots, cases]]
        values = np.array([grid[slots, cases] for grid in self._grids]).reshape(-1, len(slots)).T
        used = places >= 0
        starts = np.append(0, used.sum(axis=1).cumsum())
        rows = sparse.csr_array((values[used], places[used], starts), (len(slots), len(self.names)))
        return rows.toarray() if rows.nnz >= DENSE_FROM * np.prod(rows.shape) else rows

    def utilities(self, beta: np.ndarray) -> np.ndarray:
        """Return the (slots, cases) linear utilities, up to a constant for each case."""
        return np.hstack([block.utilities(beta) for block in self.blocks()])

    def constant_utilities(self, beta: np.ndarray) -> np.ndarray:
        """Return what the constants alone add to each alternative's utility."""
        return self.take(np.arange(1)).utilities(np.where(self.constants, beta, 0))[:, 0]

    def dense(self, *, constants: bool = False) -> np.ndarray:
        """Return the slopes' variables, and the constants' if asked, as (cases, slots, names)."""
        slots, cases = np.indices(self.available.shape)
        # A place of -1, where there is no coefficient, writes to a last column that is dropped.
        values = np.zeros((*self.available.T.shape, len(self.names) + 1))
        for places, grid in zip(self._places, self._grids, strict=True):
            values[cases, slots, places[self.alt_codes]] = grid
        first = 0 if constants else self._constants
        return np.ascontiguousarray(values[..., first:-1])

    def take(self, cases: np.ndarray) -> Self:
        """Return the design of the cases at these positions."""
        return replace(
            self,
            generic={name: values[:, cases] for name, values in self.generic.items()},
            chooser={name: values[cases] for name, values in self.chooser.items()},
            specific={name: values[:, cases] for name, values in self.specific.items()},
            available=self.available[:, cases],
            packed=None if self.packed is None else self.packed[:, cases],
        )


def centred(values: np.ndarray, available: np.ndarray) -> np.ndarray:
    """Subtract each case's mean from (cases, alternatives, variables); unavailable cells get 0."""
    offered = available[..., None]
    return (values - values.mean(axis=1, keepdims=True, where=offered)) * offered
