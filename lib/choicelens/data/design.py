"""The numbers that a formula makes of some data, and how they add up to utilities."""

from collections import Counter
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from choicelens.data import names
from choicelens.data.choice_data import ChoiceData
from choicelens.data.columns import Columns, first_available, per_case
from choicelens.data.expressions import State
from choicelens.data.formula import Formula, variables
from choicelens.errors import ChoiceError, listing

CONSTANT = "asc"
BLOCK_VALUES = 100_000  # about what a core's cache holds


@dataclass(frozen=True, eq=False)
class Design:
    """Variables by the kind of coefficient that they get. Cases run along the last axis.

    Each variable is stored once: a chooser's variable is not repeated for every alternative.
    """

    generic: dict[str, np.ndarray]  # each (alternatives, cases), with one coefficient
    chooser: dict[str, np.ndarray]  # each (cases,), with one for each alternative but the base
    specific: dict[str, np.ndarray]  # each (alternatives, cases), with one for each alternative
    available: np.ndarray
    alts: list[Any]
    base: int | None  # None if the base is not among these alternatives

    def _names_for(self, j: int) -> list[str]:
        own = [*(self.chooser if j != self.base else ()), *self.specific]
        return [*self.generic, *(f"{name}:{self.alts[j]}" for name in own)]

    @cached_property
    def names(self) -> list[str]:
        """The coefficients' names: constants, then the formula's parts in order."""
        others = [alt for j, alt in enumerate(self.alts) if j != self.base]
        chooser = [f"{name}:{alt}" for name in self.chooser for alt in others]
        specific = [f"{name}:{alt}" for name in self.specific for alt in self.alts]
        constants = len(others) * (CONSTANT in self.chooser)
        every = [*chooser[:constants], *self.generic, *chooser[constants:], *specific]
        if repeated := [name for name, count in Counter(every).items() if count > 1]:
            raise ChoiceError(f"The formula gives {listing(repeated)} twice. Keep it in one part.")
        return every

    @cached_property
    def constants(self) -> np.ndarray:
        """Which of `names` are constants."""
        others = len(self.alts) - (self.base is not None)
        return np.arange(len(self.names)) < others * (CONSTANT in self.chooser)

    @property
    def slopes(self) -> list[str]:
        """The names other than constants."""
        return self.names[self.constants.sum() :]

    @cached_property
    def slots(self) -> list[np.ndarray]:
        """For each alternative, the position in `names` of each of its `features`."""
        position = {name: i for i, name in enumerate(self.names)}
        return [
            np.array([position[name] for name in self._names_for(j)], dtype=int)
            for j in range(len(self.alts))
        ]

    def features(self, j: int, cases: slice) -> np.ndarray:
        """(variables, cases): what enters one alternative's utility."""
        rows = [values[j, cases] for values in self.generic.values()]
        rows += [values[cases] for values in self.chooser.values() if j != self.base]
        rows += [values[j, cases] for values in self.specific.values()]
        return np.array(rows) if rows else np.empty((0, len(self.available[j, cases])))

    def blocks(self) -> Iterator[tuple[slice, list[np.ndarray]]]:
        """Runs of cases that fit in the cache, each with every alternative's features."""
        size = max(1024, BLOCK_VALUES // max(1, sum(map(len, self.slots))))
        for start in range(0, self.available.shape[1], size):
            cases = slice(start, start + size)
            yield cases, [self.features(j, cases) for j in range(len(self.alts))]

    def combine(self, beta: np.ndarray, features: list[np.ndarray]) -> np.ndarray:
        """(alternatives, cases): the utilities of one block."""
        return np.array([beta[slots] @ x for slots, x in zip(self.slots, features, strict=True)])

    def utilities(self, beta: np.ndarray) -> np.ndarray:
        """(alternatives, cases): the linear utilities, up to a constant for each case."""
        return np.hstack([self.combine(beta, features) for _, features in self.blocks()])

    def constant_utilities(self, beta: np.ndarray) -> np.ndarray:
        """What the constants alone add to each alternative's utility."""
        return self.take(np.arange(1)).utilities(np.where(self.constants, beta, 0))[:, 0]

    def weighted_sum(self, factors: np.ndarray, features: list[np.ndarray]) -> np.ndarray:
        """(coefficients, cases): one block's features summed over alternatives, with factors."""
        total, shared = np.zeros((len(self.names), factors.shape[1])), len(self.generic)
        generic = total[self.constants.sum() :][:shared]
        for slots, x, factor in zip(self.slots, features, factors, strict=True):
            generic += x[:shared] * factor
            # Row by row, since indexing by `slots` would copy the block twice over.
            for slot, values in zip(slots[shared:].tolist(), x[shared:], strict=True):
                np.multiply(values, factor, out=total[slot])
        return total

    def dense(self, *, constants: bool = False) -> np.ndarray:
        """(cases, alternatives, coefficients): the slopes' variables and, if asked, constants."""
        values = np.zeros((*self.available.T.shape, len(self.names)))
        for j, slots in enumerate(self.slots):
            values[:, j, slots] = self.features(j, slice(None)).T
        return values if constants else values[..., ~self.constants]

    def take(self, cases: np.ndarray) -> Self:
        """The design of the cases at these positions."""
        return replace(
            self,
            generic={name: values[:, cases] for name, values in self.generic.items()},
            chooser={name: values[cases] for name, values in self.chooser.items()},
            specific={name: values[:, cases] for name, values in self.specific.items()},
            available=self.available[:, cases],
        )


@dataclass(frozen=True)
class Specification:
    """A formula with all that it learned from the fitted data, so that it reads new data alike."""

    formula: str
    alts: list[Any]
    base: Any
    state: State

    @classmethod
    def learn(cls, formula: str, data: ChoiceData, base: Any = None) -> tuple[Self, Design]:
        """The specification and the design of the data to be fitted."""
        if len(data.alts) < 2:
            raise ChoiceError(f"There is only one alternative, {listing(data.alts)}, to choose.")
        # Alphabetical, so that the fit does not depend on the order of rows or of `alts`.
        if base is None:
            base = names.categories(pd.Series(data.alts))[1][0]
        position = names.locate("alternative", base, data.alts)
        specification = cls(formula, list(data.alts), data.alts[position], {})
        return specification, specification._build(data, specification.state)

    def design(self, data: ChoiceData) -> Design:
        """The design of new data, whose alternatives may differ from the fitted ones."""
        return self._build(data, deepcopy(self.state))

    def levels(self, data: ChoiceData) -> np.ndarray:
        """(cases, alternatives, slopes): the variables themselves, and not their differences."""
        return self._build(data, deepcopy(self.state), differences=False).dense()

    def _build(self, data: ChoiceData, state: State, *, differences: bool = True) -> Design:
        formula = Formula.parse(self.formula)
        columns = Columns(data)
        generic = {
            name: _differences(columns.grid(values), data) if differences else columns.grid(values)
            for name, values in variables(formula.generic, columns, state, has_constant=True)
        }
        chooser = {CONSTANT: np.ones(len(data))} if formula.constants else {}
        remedy = "It describes the alternatives: move it before the first bar, or after the second."
        for name, values in variables(
            formula.chooser, columns, state, has_constant=formula.constants
        ):
            if name == CONSTANT:
                raise ChoiceError(f"`{CONSTANT}` names the constants. Rename that column.")
            chooser[name] = per_case(columns.grid(values), data, name, remedy)
        specific = {
            name: columns.grid(values)
            for name, values in variables(formula.specific, columns, state, has_constant=True)
        }
        fitted = {names.spelling(alt): alt for alt in self.alts}
        alts = [fitted.get(names.spelling(alt), alt) for alt in data.alts]
        base = alts.index(self.base) if self.base in alts else None
        return Design(generic, chooser, specific, data.available, alts, base)


def _differences(grid: np.ndarray, data: ChoiceData) -> np.ndarray:
    """Values less one of the case's own. Only differences matter, and they lose no digits in sums.

    The chosen alternative's is best: a cost of 9999999 that stands for "none" is never chosen.
    """
    known = data.chosen is not None
    own = grid[data.choices, np.arange(len(data))] if known else first_available(grid, data)
    grid = grid - own
    if not data.available.all():
        grid *= data.available
    rounding_only = max(grid.max(), -grid.min()) <= 1e-14 * np.abs(own).max()
    return np.zeros_like(grid) if rounding_only else grid


def centred(values: np.ndarray, available: np.ndarray) -> np.ndarray:
    """(cases, alternatives, variables) less each case's mean, and zero where unavailable."""
    offered = available[..., None]
    return (values - values.mean(axis=1, keepdims=True, where=offered)) * offered
