"""A table's columns as checked arrays, with one entry for each available alternative."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress, pairwise
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from choicelens.data import missing, names, numbers
from choicelens.data.grid import ChoiceGrid
from choicelens.data.numbers import UnclearNumber
from choicelens.errors import ChoiceError

ALT = "alt"  # what a formula calls the row's alternative


class Categorical(NamedTuple):
    """Values that are labels. A code of -1 says that the variable does not apply there."""

    codes: np.ndarray
    labels: list[Any]


@dataclass(frozen=True, eq=False)
class Columns[Data: ChoiceGrid]:
    """Reads columns on the available rows only, so a blank elsewhere does no harm.

    A column comes as a flat array with an *entry* for each cell of `read_at`, slot by slot. `grid`
    lays entries out as slots by cases again.

    Attributes
    ----------
    data : ChoiceGrid
        The data whose table is read.
    within : ndarray of bool, (slots, cases), optional
        Restricts the reading to these cells.
    stand_ins : list, optional
        For each of the data's alternatives, the name by which a formula is to know it.
    """

    data: Data
    within: np.ndarray | None = None
    stand_ins: list[Any] | None = None

    @cached_property
    def read_at(self) -> np.ndarray:
        """A (slots, cases) mask of the cells that are read."""
        return self.data.available if self.within is None else self.data.available & self.within

    @cached_property
    def rows(self) -> np.ndarray:
        """The table's row of each entry."""
        return self.data.rows[self.read_at]

    @property
    def alts(self) -> list[Any]:
        """The name by which a formula knows each alternative."""
        return self.stand_ins or self.data.alts

    def only(self, alts: Sequence[Any]) -> Self:
        """Return a reader of the same columns, for some alternatives alone."""
        return replace(self, within=self.read_at & self._is_among(alts))

    def besides(self, opt_out: Any) -> Self:
        """Return a reader of the same columns that skips the opt-out, if there is one."""
        if opt_out is None:
            return self
        return replace(self, within=self.read_at & ~self._is_among([opt_out]))

    def entries_of(self, alts: Sequence[Any]) -> np.ndarray:
        """Return a mask of the entries that belong to some alternatives."""
        return self.by_entry(names.places(self.alts, alts) >= 0)

    def _is_among(self, alts: Sequence[Any]) -> np.ndarray:
        return (names.places(self.alts, alts) >= 0)[self.data.alt_codes]

    def before_nudge(self) -> Self:
        """Return a reader of the values from which a derivative is being taken."""
        if self.data.before_nudge is None:
            return self
        return replace(self, data=replace(self.data, table=self.data.before_nudge))

    def is_alt(self, name: str) -> bool:
        """Whether a name means the row's alternative: its column, or `alt` if that is free."""
        layout = self.data.layout
        if layout.alt is not None and names.among(name, [layout.alt]):
            return True
        if name != ALT:
            return False
        return names.among(ALT, [layout.choice]) or not names.among(ALT, self.data.table.columns)

    def cells(self, name: str) -> pd.Series:
        """Return a column's entries as the table has them."""
        if not self.is_alt(name):
            return names.column(self.data.table, name).iloc[self.rows]
        # A long table's alternatives are in their own order already.
        alts = pd.Series(self.alts, dtype=object)
        order = alts.unique() if self.data.layout.alt else names.categories(pd.Series(self.alts))[1]
        codes = self.by_entry(names.places(alts, order))
        return pd.Series(pd.Categorical.from_codes(codes, order), name=name)

    def holds_labels(self, name: str) -> bool:
        """Whether a column is categorical. A quantity in text, such as `15 min`, is not."""
        if self.is_alt(name):
            return True
        dtype = names.column(self.data.table, name).dtype
        if isinstance(dtype, pd.CategoricalDtype) or dtype.kind in "biufmM":  # the type settles it
            return isinstance(dtype, pd.CategoricalDtype)
        codes, labels = self.categories(name)
        return not (_are_truth_values(labels) or numbers.mostly_numeric(codes, labels))

    def numbers(self, name: str, *, vet: bool = False) -> np.ndarray:
        """Return a column as finite floats. With `vet`, refuse a likely code for a blank."""
        values = self.finite(self.floats(name), name)
        if vet:
            for entries in self._runs_to_vet(name, values):
                self._refuse_code(name, values, entries)
        return values

    def _runs_to_vet(self, name: str, values: np.ndarray) -> list[slice]:
        """List the runs of entries that may hide a code: all at once, then each alternative's."""
        doubted = self.may_hide_codes(name)
        everything = slice(0, len(values))
        if self.data.packed is not None:
            return [everything] if doubted.any() else []
        ends = np.count_nonzero(self.read_at, axis=1).cumsum()
        runs = [slice(start, end) for start, end in compress(pairwise([0, *ends]), doubted)]
        suspects = [entries for entries in runs if missing.ends_in_code(values[entries])]
        return [everything, *suspects] if suspects and doubted.all() else suspects

    def _refuse_code(self, name: str, values: np.ndarray, entries: slice) -> None:
        code = missing.suspected_code(values[entries])
        if code is not None:
            entry = entries.start + np.argmax(values[entries] == code)
            raise missing.refusal(code, name, self.describe(name, entry))

    def may_hide_codes(self, name: str) -> np.ndarray:
        """For each alternative, whether the user has yet to say that all its numbers are real."""
        declared = self.data.layout.missing
        doubted = np.full(len(self.data.alts), missing.codes_for(declared, name) != [])
        origin = self.data.origins.get(self._label(name)) if declared else None
        if origin is not None:
            own = (missing.codes_for(declared, origin.columns.get(x)) for x in self.data.alts)
            doubted &= [codes != [] for codes in own]
        return doubted

    def floats(self, name: str) -> np.ndarray:
        """Return a column as floats, with NaN for its blanks."""
        if not self.is_alt(name):
            column = names.column(self.data.table, name)
            if column.dtype.kind in "biuf":
                return column.to_numpy(float, na_value=np.nan)[self.rows]
        cells = self.cells(name)
        if cells.dtype.kind in "mM":
            raise ChoiceError(
                f"`{name}` holds durations or dates, which have no unit. Convert it to numbers, as "
                f"with `.dt.total_seconds() / 60`, or use `C({name})` if these are categories."
            )
        if _are_truth_values(cells.iloc[: numbers.SAMPLE_CELLS].dropna().unique()):
            flags = names.flags(cells)
            if (np.isnan(flags) == cells.isna()).all():
                return flags
        try:
            return numbers.parse(cells, self.data.layout.marks).to_numpy(float)
        except UnclearNumber as fault:
            raise self._unclear(name, cells.iloc[fault.position], fault) from None

    def _unclear(self, name: str, cell: object, fault: UnclearNumber) -> ChoiceError:
        found = f"`{cell}` in {self.describe(name, fault.position)}"
        if fault.ambiguous:
            return ChoiceError(
                f"{found} may have a decimal mark or a thousands separator, and no other cell of "
                'that column settles it. Say which, as with `decimal="."` or `thousands="."`.'
            )
        if self.data.layout.marks:
            found += f", read with the decimal mark `{self.data.layout.marks.decimals[0]}`,"
        return ChoiceError(
            f"{found} is text, and not a plain number. Write numbers without units, and with one "
            "`decimal=` mark and `thousands=` separator; list a code for a blank in `missing=`; "
            f"or use `C({name})` if these are categories."
        )

    def categories(self, name: str) -> Categorical:
        """Return a column as labels, whatever its type, and refuse a blank."""
        found = Categorical(*names.categories(self.cells(name)))
        self.finite(np.where(found.codes < 0, np.nan, 0), name)
        return found

    def blank_cases(self, name: str) -> np.ndarray:
        """Return a mask of the cases in which a column is blank.

        An alternative that has no such column in a wide table does not count as blank.
        """
        cells = self.cells(name)
        blank = cells.isna() if cells.dtype.kind in "biuf" else names.categories(cells)[0] < 0
        grid = self.grid(np.asarray(blank))
        origin = self.data.origins.get(self._label(name))
        if origin is not None:
            grid = grid & np.array([alt in origin.columns for alt in self.data.alts])[:, None]
        return np.asarray(grid.any(axis=0))

    def finite(self, values: np.ndarray, name: str) -> np.ndarray:
        """Return the entries of `name` as they are, or refuse one that is blank or infinite."""
        good = np.isfinite(values)
        if good.all():
            return values
        entry = int(good.argmin())
        alt = self.data.alt_at(*np.argwhere(self.read_at)[entry])
        origin = self.data.origins.get(self._label(name))
        if origin is not None and alt not in origin.columns:
            others = ", ".join(map(repr, origin.columns))
            absent = origin.name_for(self._label(name), alt, self.data.layout.sep)
            raise ChoiceError(
                f"The table has no column `{absent}`. If `{alt}` has no `{name}`, write "
                f"`only({name}, {others})` in the formula, or if it has no attributes at all, read "
                f"the data with `opt_out={alt!r}`."
            )
        fault = "blank or undefined (NaN)" if np.isnan(values[entry]) else "infinite"
        remedy = (
            "Fill it in, mark that alternative as unavailable, or read the data with "
            "`drop_incomplete=True` to drop such cases and count them."
        )
        of_alt = self.entries_of([alt])
        if of_alt.sum() > 1 and np.array_equal(of_alt, ~good):
            remedy = (
                f"It is so for every `{alt}`. If that alternative has no attributes, read the data "
                f"with `opt_out={alt!r}`. If it lacks this one alone, use `only({name}, ...)`."
            )
        raise ChoiceError(f"The value in {self.describe(name, entry)} is {fault}. {remedy}")

    def _label(self, name: str) -> str:
        """Return a column's name as the table writes it."""
        columns = self.data.table.columns
        return str(names.column(self.data.table, name).name) if names.among(name, columns) else name

    def describe(self, name: str, entry: int | np.integer) -> str:
        """Say where an entry stands in the user's table."""
        slot, case = np.argwhere(self.read_at)[entry].tolist()
        return self.data.describe_cell(self._label(name), slot, case)

    def by_entry(self, values: np.ndarray) -> np.ndarray:
        """Turn a value for each alternative into one for each entry."""
        return np.broadcast_to(values[self.data.alt_codes], self.read_at.shape)[self.read_at]

    def grid(self, values: np.ndarray) -> np.ndarray:
        """Lay entries out as (slots, cases), with zero where nothing is read."""
        if len(values) == self.data.rows.size:  # every cell is read, so no copy is needed
            return values.reshape(self.data.rows.shape)
        grid = np.zeros(self.data.rows.shape, values.dtype)
        grid[self.read_at] = values
        return grid


def _are_truth_values(labels: Sequence[Any]) -> bool:
    return {names.spelling(label) for label in labels} <= {"true", "false"}


def first_available(grid: np.ndarray, available: np.ndarray) -> np.ndarray:
    """Return each case's value for its first available alternative."""
    if available[0].all():  # the usual case, which needs no search
        return grid[0].copy()
    return grid[available.argmax(axis=0), np.arange(grid.shape[1])]


def varying_cases(grid: np.ndarray, available: np.ndarray) -> np.ndarray:
    """Return a mask of the cases in which the value differs between available alternatives."""
    return ((grid != first_available(grid, available)) & available).any(axis=0)


def per_case(grid: np.ndarray, columns: Columns, name: str, remedy: str = "") -> np.ndarray:
    """Return the one value that each case has, or refuse a column that varies within a case."""
    varies = varying_cases(grid, columns.read_at)
    if varies.any():
        raise ChoiceError(
            f"`{name}` varies within case {columns.data.case_name(varies.argmax())}, but must be "
            f"the same on all the rows of a case. {remedy}".rstrip()
        )
    return first_available(grid, columns.read_at)
