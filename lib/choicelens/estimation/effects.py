"""How the shares respond to one column: by its slope, or by switching between its levels."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from choicelens.data import names, slots
from choicelens.data.assigning import with_column
from choicelens.data.choice_data import ChoiceData
from choicelens.data.columns import Columns
from choicelens.errors import ChoiceError

STEP = 1e-5  # about the cube root of float64's precision, as a second-order difference wants
NETWORK_STEP = 2e-3  # and of float32's
UNSETTLED_FROM = 0.05  # of a slope, between two sizes of step; a smooth one differs by about STEP


class Move(NamedTuple):
    """(slots, cases) utilities on either side of a change, and the size of that change."""

    before: np.ndarray
    after: np.ndarray
    size: float


@dataclass(frozen=True, eq=False)
class Response:
    """The response of a model's shares to one of its columns.

    Attributes
    ----------
    column : str
    cells : Columns
        Reads the data wherever the model reads that column.
    of_chooser : bool
        Whether it moves for all the alternatives at once.
    through_network : bool
        Whether a network reads it, so that one alternative's value may move every utility.
    separable : bool
        Whether, networks apart, a value moves only its own alternative's utility.
    utilities : callable
        From data to (slots, cases) utilities.
    probabilities : callable
        From those to probabilities.
    """

    column: str
    cells: Columns
    of_chooser: bool
    through_network: bool
    separable: bool
    utilities: Callable[[ChoiceData], np.ndarray]
    probabilities: Callable[[np.ndarray], np.ndarray]

    @property
    def _data(self) -> ChoiceData:
        return self.cells.data

    @cached_property
    def _base(self) -> np.ndarray:
        return self.utilities(self._data)

    def elasticities(self) -> pd.DataFrame:
        """The relative change in each share for a relative change in the column."""
        values = self.cells.grid(self.cells.numbers(self.column))
        shares = self._data.totals(self.probabilities(self._base))
        return self._table(lambda moved: self._nudge(values, values * moved, 1.0)) / shares

    def slopes(self) -> pd.DataFrame:
        """The change in each share for a unit more, with every step of the formula held."""
        values = self.cells.grid(self.cells.numbers(self.column))
        sizes = np.abs(values[self.cells.read_at]).mean() or 1.0
        if not self.through_network:
            # Each value moves by a share of itself, so that a logarithm near zero stays smooth.
            sizes = np.maximum(np.abs(values), sizes / 100)
            sizes = sizes.max(axis=0) if self.of_chooser else sizes

        def move(moved: np.ndarray) -> Move:
            direction = sizes * moved
            if self.separable:
                return self._nudge(values, direction, sizes)
            # Every utility of a case responds to its moved value, and so is measured by that.
            lengths = direction.max(axis=0)
            return self._nudge(values, direction, np.where(lengths > 0, lengths, 1))

        return self._table(move)

    def switches(self, levels: list[Any], *, merge: bool) -> pd.DataFrame:
        """The change in each share from the first level to each other one.

        With `merge`, levels that the model cannot tell from the one before are left out.
        """
        if merge:
            seen = (self._at_level(level, self.cells.read_at) for level in levels)
            changes = [not np.array_equal(*pair) for pair in pairwise(seen)]
            levels = [levels[0], *(x for x, new in zip(levels[1:], changes, strict=True) if new)]
        tables = {level: self._switch(levels[0], level) for level in levels[1:] or levels}
        return pd.concat(tables, names=[self.column]) if len(tables) > 1 else tables[levels[-1]]

    def _switch(self, first: Any, level: Any) -> pd.DataFrame:
        at_level = self._at_level
        return self._table(lambda moved: Move(at_level(first, moved), at_level(level, moved), 1.0))

    def _at_level(self, level: Any, moved: np.ndarray) -> np.ndarray:
        cells = names.column(self._data.table, self.column)
        is_number = cells.dtype.kind in "biuf" and not isinstance(level, str)
        values = cells.to_numpy(float if is_number else object, copy=True, na_value=np.nan)
        values[self._data.rows[moved]] = level
        return self.utilities(self._with(values))

    def _nudge(self, values: np.ndarray, direction: np.ndarray, unit: np.ndarray | float) -> Move:
        """A small move along the utilities' slope, which is measured per `unit`.

        The differences are forward ones, since a transform may end at a value, as `sqrt` does.
        """
        step, read, rises = NETWORK_STEP if self.through_network else STEP, self.cells.read_at, []
        for length in (step, 2 * step):
            column = np.full(len(self._data.table), np.nan)
            column[self.cells.rows] = (values + length * direction)[read]
            nudged = replace(self._with(column), before_nudge=self._data.table)
            rises.append((self.utilities(nudged) - self._base) / length / unit)
        p, slopes = self.probabilities(self._base), 2 * rises[0] - rises[1]
        size = np.sum(p * np.abs(slopes)) / len(self._data)
        unsettled = np.sum(p * np.abs(rises[0] - rises[1])) / len(self._data)
        if unsettled > UNSETTLED_FROM * size + 1e-9 and not self.through_network:
            raise ChoiceError(
                f"The utility has no finite slope in `{self.column}` at some of its values, as a "
                "square root has none at zero. Compare the `shares` of two scenarios instead."
            )
        length = STEP / (size or 1.0)
        return Move(self._base - length * slopes, self._base + length * slopes, 2 * length)

    def _with(self, column: np.ndarray) -> ChoiceData:
        name = names.column(self._data.table, self.column).name
        return replace(self._data, table=with_column(self._data.table, name, column, None))

    def _table(self, move: Callable[[np.ndarray], Move]) -> pd.DataFrame:
        """The change in the shares (columns) when each alternative's value moves (rows).

        `move` takes the (slots, cases) cells that are to move.
        """
        data, read = self._data, self.cells.read_at
        if self.of_chooser:
            rows, table = ["chooser"], data.totals(self._change(move(read)))[None]
        else:
            slots.check_size(len(data.alts), len(data.alts), "Compare the `shares` of scenarios.")
            rows, table = data.alts, np.zeros((len(data.alts), len(data.alts)))
            # A linear utility reads its own row alone, so one pass gives every alternative's move.
            every = move(read) if self.separable and not self.through_network else None
            for slot in np.flatnonzero(read.any(axis=1)).tolist():
                alone = (np.arange(len(read)) == slot)[:, None]
                own = move(read & alone) if every is None else self._part(every, slot)
                self._add(table, slot, own)
        frame = pd.DataFrame(table, rows, data.alts, copy=False)
        return frame.rename_axis(index=f"{self.column} of", columns="share of")

    def _part(self, move: Move, slot: int) -> Move:
        before, after = self._base.copy(), self._base.copy()
        before[slot], after[slot] = move.before[slot], move.after[slot]
        return Move(before, after, move.size)

    def _add(self, table: np.ndarray, slot: int, move: Move) -> None:
        data, change = self._data, self._change(move)
        if data.packed is None:
            table[slot] = data.totals(change)
        else:
            change *= data.case_weights / data.case_weights.sum()
            np.add.at(table, (data.packed[slot], data.packed), change)

    def _change(self, move: Move) -> np.ndarray:
        return (self.probabilities(move.after) - self.probabilities(move.before)) / move.size
