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
KEPT_VALUES = 2_000_000  # a larger design is cut into blocks anew for each pass, to save memory
DENSE_FROM = 0.1  # the share of a matrix's cells in use from which dense products are quicker


@dataclass(frozen=True, eq=False)
class Design:
    """Variables by the kind of coefficient that they get. Cases run along the last axis.

    Each variable is stored once: a chooser's variable is not repeated for every alternative.
    """

    generic: dict[str, np.ndarray]  # each (slots, cases), with one coefficient
    chooser: dict[str, np.ndarray]  # each (cases,), with one for each alternative but the base
    specific: dict[str, np.ndarray]  # each (slots, cases), with one for each alternative
    available: np.ndarray
    alts: list[Any]
    base: int | None  # None if the base is not among these alternatives
    packed: np.ndarray | None = None  # as in ChoiceData
    # The alternatives that have a coefficient for a variable, where those rules do not hold.
    owners: dict[str, list[int]] = field(default_factory=dict)

    @property
    def alt_codes(self) -> np.ndarray:
        """(slots, cases): each slot's alternative, as a position in `alts`."""
        own = np.arange(len(self.available))[:, None] if self.packed is None else self.packed
        return np.broadcast_to(own, self.available.shape)

    def owners_of(self, variable: str) -> list[int]:
        """The alternatives that have a coefficient for a chooser's or specific variable."""
        skipped = self.base if variable in self.chooser else None
        return self.owners.get(variable, [j for j in range(len(self.alts)) if j != skipped])

    @cached_property
    def names(self) -> list[str]:
        """The coefficients' names: constants, then the formula's parts in order."""
        own = [*self.chooser, *self.specific]
        labelled = [f"{name}:{self.alts[j]}" for name in own for j in self.owners_of(name)]
        every = [*labelled[: self._constants], *self.generic, *labelled[self._constants :]]
        if repeated := [name for name, count in Counter(every).items() if count > 1]:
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
        own = [*self.chooser, *self.specific]
        places = np.full((len(self.generic) + len(own), len(self.alts)), -1)
        places[: len(self.generic)] = self._constants + np.arange(len(self.generic))[:, None]
        position = {name: i for i, name in enumerate(self.names)}
        for row, name in zip(places[len(self.generic) :], own, strict=True):
            owners = self.owners_of(name)
            row[owners] = [position[f"{name}:{self.alts[j]}"] for j in owners]
        return places

    @property
    def _grids(self) -> list[np.ndarray]:
        """Every variable as (slots, cases), in the order of `_places`."""
        chooser = [np.broadcast_to(x, self.available.shape) for x in self.chooser.values()]
        return [*self.generic.values(), *chooser, *self.specific.values()]

    def blocks(self) -> Iterable[Block]:
        """Runs of cases that fit in the cache, each with its variables."""
        if self.packed is not None and (self.chooser or self.specific):
            return [self._sparse_block]
        small = self.available.size * len(self._places) < KEPT_VALUES
        return self._kept_blocks if small else self._slot_blocks()

    @cached_property
    def _kept_blocks(self) -> list[SlotBlock]:
        return [*self._slot_blocks()]

    def _slot_blocks(self) -> Iterator[SlotBlock]:
        slots, cases = self.available.shape
        places, grids = self._places[:, :slots].T, self._grids
        used = [np.flatnonzero(row >= 0).tolist() for row in places]
        positions = [row[some] for row, some in zip(places, used, strict=True)]
        size = max(1024, BLOCK_VALUES // max(1, sum(map(len, used))))
        generic = slice(self._constants, self._constants + len(self.generic))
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
        """(cells, coefficients): the variables of some cells. It is sparse if that saves time."""
        places = self._places.T[self.alt_codes[slots, cases]]
        values = np.array([grid[slots, cases] for grid in self._grids]).reshape(-1, len(slots)).T
        used = places >= 0
        starts = np.append(0, used.sum(axis=1).cumsum())
        rows = sparse.csr_array((values[used], places[used], starts), (len(slots), len(self.names)))
        return rows.toarray() if rows.nnz >= DENSE_FROM * np.prod(rows.shape) else rows

    def utilities(self, beta: np.ndarray) -> np.ndarray:
        """(slots, cases): the linear utilities, up to a constant for each case."""
        return np.hstack([block.utilities(beta) for block in self.blocks()])

    def constant_utilities(self, beta: np.ndarray) -> np.ndarray:
        """What the constants alone add to each alternative's utility."""
        return self.take(np.arange(1)).utilities(np.where(self.constants, beta, 0))[:, 0]

    def dense(self, *, constants: bool = False) -> np.ndarray:
        """(cases, slots, coefficients): the slopes' variables and, if asked, constants."""
        slots, cases = np.indices(self.available.shape)
        values = np.zeros((*self.available.T.shape, len(self.names) + 1))  # the last is for -1
        for places, grid in zip(self._places, self._grids, strict=True):
            values[cases, slots, places[self.alt_codes]] = grid
        return np.ascontiguousarray(values[..., 0 if constants else self._constants : -1])

    def take(self, cases: np.ndarray) -> Self:
        """The design of the cases at these positions."""
        return replace(
            self,
            generic={name: values[:, cases] for name, values in self.generic.items()},
            chooser={name: values[cases] for name, values in self.chooser.items()},
            specific={name: values[:, cases] for name, values in self.specific.items()},
            available=self.available[:, cases],
            packed=None if self.packed is None else self.packed[:, cases],
        )


def centred(values: np.ndarray, available: np.ndarray) -> np.ndarray:
    """(cases, alternatives, variables) less each case's mean, and zero where unavailable."""
    offered = available[..., None]
    return (values - values.mean(axis=1, keepdims=True, where=offered)) * offered
