"""A table's columns as checked arrays, with one entry for each available alternative."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from choicelens.data import names
from choicelens.data.choice_data import ChoiceData
from choicelens.errors import ChoiceError

# Digits with the marks that spreadsheets put among them: `1,234.5`, `12 %`, `$3`, `(4)`.
SPACES = "\xa0\u202f"  # the characters themselves: Arrow's patterns do not know these escapes
LOOKS_NUMERIC = rf"[-+−(]?[$€£]?\s?[-−]?[.,]?\d[\d.,'\s{SPACES}]*([eE][-+]?\d+)?[%$€£)-]?"


class Categorical(NamedTuple):
    """Values that are labels."""

    codes: np.ndarray
    labels: list[Any]


class Columns:
    """Reads columns on the available rows only, so a blank elsewhere does no harm."""

    def __init__(self, data: ChoiceData) -> None:
        self.data = data
        self.rows = data.rows[data.available]

    def read(self, name: str) -> np.ndarray | Categorical:
        """A column as numbers or, if it holds labels, as categories."""
        values = names.column(self.data.table, name)
        if values.dtype.kind in "biuf":
            return self.numbers(name)
        if isinstance(values.dtype, pd.CategoricalDtype):
            return self.categories(name)
        found = self.categories(name)
        labels = pd.Series(found.labels, dtype=str)
        # One stray `n.a.` must not turn a column of prices into a thousand categories.
        numeric = labels.str.fullmatch(LOOKS_NUMERIC).to_numpy()[found.codes].mean() > 0.5
        truth_values = set(labels.str.lower()) <= {"true", "false"}
        if truth_values:
            return names.flags(labels)[found.codes]
        return self.numbers(name) if numeric else found

    def numbers(self, name: str) -> np.ndarray:
        """A column as finite floats."""
        values = names.column(self.data.table, name)
        if values.dtype.kind in "biuf":
            return self.finite(values.to_numpy(float, na_value=np.nan)[self.rows], str(values.name))
        texts = values.iloc[self.rows]
        numbers = pd.to_numeric(texts, errors="coerce").to_numpy(float, na_value=np.nan)
        unclear = np.isnan(numbers) & texts.notna().to_numpy()
        if not unclear.any():
            # The file's reader leaves these as text when the dot may be grouping thousands.
            dotted = texts.astype(str).str.contains(".", regex=False).to_numpy()
            grouped = texts.astype(str).str.fullmatch(r"\s*[-+]?[1-9]\d{0,2}\.\d{3}\s*").to_numpy()
            unclear = grouped & (grouped == dotted).all()
        if unclear.any():
            entry = int(unclear.argmax())
            raise ChoiceError(
                f"`{texts.iloc[entry]}` in {self.describe(str(values.name), entry)} is not a plain "
                "number. Write numbers without units or thousands separators and with one kind of "
                f"decimal mark, or use `C({name})` if these are categories."
            )
        return self.finite(numbers, str(values.name))

    def categories(self, name: str) -> Categorical:
        """A column as labels, whatever its type."""
        values = names.column(self.data.table, name)
        found = Categorical(*names.categories(values.iloc[self.rows]))
        self.finite(np.where(found.codes < 0, np.nan, 0), str(values.name))
        return found

    def finite(self, values: np.ndarray, name: str) -> np.ndarray:
        """The values, unless one is blank or infinite."""
        good = np.isfinite(values)
        if not good.all():
            entry = int(good.argmin())
            fault = "blank or undefined (NaN)" if np.isnan(values[entry]) else "infinite"
            raise ChoiceError(
                f"The value in {self.describe(name, entry)} is {fault}. Fill it in, mark that "
                "alternative as unavailable, or drop the case."
            )
        return values

    def describe(self, name: str, entry: int) -> str:
        """Where an entry stands in the user's table."""
        alt, case = np.argwhere(self.data.available)[entry]
        return self.data.describe_cell(name, alt, case)

    def grid(self, values: np.ndarray) -> np.ndarray:
        """Entries laid out as (alternatives, cases), with zero where unavailable."""
        if len(values) == self.data.rows.size:
            return values.reshape(self.data.rows.shape)
        grid = np.zeros(self.data.rows.shape, values.dtype)
        grid[self.data.available] = values
        return grid


def first_available(grid: np.ndarray, data: ChoiceData) -> np.ndarray:
    """Each case's value for its first available alternative."""
    if data.available[0].all():
        return grid[0].copy()
    return grid[data.available.argmax(axis=0), np.arange(len(data))]


def varying_cases(grid: np.ndarray, data: ChoiceData) -> np.ndarray:
    """The cases in which the value differs between available alternatives."""
    return ((grid != first_available(grid, data)) & data.available).any(axis=0)


def per_case(grid: np.ndarray, data: ChoiceData, name: str, remedy: str = "") -> np.ndarray:
    """The one value that each case has."""
    if (varies := varying_cases(grid, data)).any():
        raise ChoiceError(
            f"`{name}` varies within case {data.cases[varies.argmax()]}, but must be the same on "
            f"all the rows of a case. {remedy}".rstrip()
        )
    return first_available(grid, data)
