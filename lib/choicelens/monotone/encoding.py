"""A table's columns as a network's inputs."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from choicelens.data import names
from choicelens.data.numbers import mostly_numeric
from choicelens.errors import ChoiceError, listing

MOST_CATEGORIES = 500
# What pandas infers that a column holds, whatever its dtype.
NUMBERS = {"integer", "floating", "mixed-integer-float", "decimal", "boolean"}
TIMES = {"datetime64", "datetime", "date", "timedelta64", "timedelta", "time", "period"}


@dataclass(frozen=True, eq=False)
class Encoding:
    """How a table's columns become a network's inputs: first the numbers, then the indicators.

    Attributes
    ----------
    knots : dict of str to numpy.ndarray
        For each numeric column, the values that go to equally spaced points of [0, 1].
    categories : dict of str to list
        For each categorical column, its labels in the order of their first appearance.
    with_blanks : set of str
        The categorical columns in which the fitted table had a blank.
    """

    knots: dict[str, np.ndarray]
    categories: dict[str, list[Any]]
    with_blanks: set[str]

    @classmethod
    def of(cls, table: pd.DataFrame, pieces: int) -> Self:
        """Learn the encoding of a table, with `pieces` intervals between each column's knots."""
        knots, categories, with_blanks = {}, {}, set()
        for name in table:
            values = _column(table, name)
            if pd.api.types.infer_dtype(values) in NUMBERS:
                # Quantiles of the distinct values, so that a heap at zero takes only one knot.
                distinct = np.unique(_finite_numbers(table, name))
                knots[name] = np.quantile(distinct, np.linspace(0, 1, pieces + 1))
                continue
            codes, labels = names.categories(values)
            filled = codes[codes >= 0]
            categories[name] = [labels[code] for code in pd.unique(filled)]
            if values.dtype != "category" and mostly_numeric(filled, labels):
                raise ChoiceError(
                    f"`{name}` holds quantities as text, such as `{values.dropna().iloc[0]}`. "
                    'Convert it to numbers, or with `.astype("category")` if these are categories.'
                )
            if len(categories[name]) > MOST_CATEGORIES:
                raise ChoiceError(
                    f"`{name}` is text with over {MOST_CATEGORIES} different values. Drop it if it "
                    "is a name, or convert it if it holds numbers."
                )
            if (codes < 0).any():
                with_blanks.add(name)
        return cls(knots, categories, with_blanks)

    def __call__(self, table: pd.DataFrame) -> Tensor:
        """Return the table's inputs as (rows, inputs). A blank category sets no indicator."""
        scaled = np.empty((len(table), len(self.knots)), np.float32)
        for i, (name, knots) in enumerate(self.knots.items()):
            equal_steps = np.linspace(0, 1, len(knots))
            scaled[:, i] = np.interp(_finite_numbers(table, name), knots, equal_steps)
        indicators = [self._indicators(table, name) for name in self.categories]
        return torch.from_numpy(np.hstack([scaled, *indicators]))

    def _indicators(self, table: pd.DataFrame, name: str) -> np.ndarray:
        """Return a column as (rows, fitted categories) indicators, or refuse what is new."""
        known = self.categories[name]
        codes, labels = names.categories(_column(table, name))
        unseen = [x for x, at in zip(labels, names.places(labels, known), strict=True) if at < 0]
        if unseen:
            raise ChoiceError(
                f"`{name}` holds {listing(unseen)}, which the fit never saw. It knows "
                f"{listing(known)}. Recode or drop those rows."
            )
        blank = codes < 0
        if blank.any() and name not in self.with_blanks:
            raise ChoiceError(
                f"`{name}` is blank in {blank.sum()} rows, first at `{table.index[blank.argmax()]}`"
                ", and was never blank in fitting. Fill or drop them."
            )
        # `pd.get_dummies` gives the same, but makes a table's encoding 30% slower.
        return names.recode(codes, labels, known)[:, None] == np.arange(len(known))


def numbers(table: pd.DataFrame, name: str) -> np.ndarray:
    """Return a column as floats, with NaN where a cell is no number. Times are refused."""
    return pd.to_numeric(_column(table, name), errors="coerce").to_numpy(float, na_value=np.nan)


def _finite_numbers(table: pd.DataFrame, name: str) -> np.ndarray:
    values = numbers(table, name)
    bad = ~np.isfinite(values)
    if bad.any():
        raise ChoiceError(
            f"`{name}` is missing or not a number in {bad.sum()} rows, first at "
            f"`{table.index[bad.argmax()]}`. Fill or drop them."
        )
    return values


def _column(table: pd.DataFrame, name: str) -> pd.Series:
    """Return a column, unless it holds times, which pandas counts in whatever unit it stores."""
    values = names.column(table, name)
    held = values.cat.categories if isinstance(values.dtype, pd.CategoricalDtype) else values
    if pd.api.types.infer_dtype(held) in TIMES:
        raise ChoiceError(
            f"`{name}` holds dates or durations. Convert it to numbers in a unit of your choice, "
            'as in `duration / pd.Timedelta("1 min")` or `(date - start).dt.days`.'
        )
    return values
