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
    """Numbers go to [0, 1] in order, with their knots equally spaced. Indicators follow them."""

    knots: dict[str, np.ndarray]
    categories: dict[str, list[Any]]
    with_blanks: set[str]  # the categorical columns in which training met a blank

    @classmethod
    def of(cls, table: pd.DataFrame, pieces: int) -> Self:
        """The knots are quantiles of the distinct values, so a heap at zero takes only one."""
        knots, categories, with_blanks = {}, {}, set()
        for name in table:
            values = _column(table, name)
            if pd.api.types.infer_dtype(values) in NUMBERS:
                distinct = np.unique(_finite_numbers(table, name))
                knots[name] = np.quantile(distinct, np.linspace(0, 1, pieces + 1))
                continue
            codes, labels = names.categories(values)
            categories[name] = [labels[code] for code in pd.unique(codes[codes >= 0])]
            if values.dtype != "category" and mostly_numeric(codes[codes >= 0], labels):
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

    @property
    def width(self) -> int:
        """The number of inputs."""
        return len(self.knots) + sum(map(len, self.categories.values()))

    def __call__(self, table: pd.DataFrame) -> Tensor:
        """(rows, inputs). A blank category sets no indicator."""
        x, start = np.zeros((len(table), self.width), np.float32), len(self.knots)
        for i, (name, knots) in enumerate(self.knots.items()):
            x[:, i] = np.interp(_finite_numbers(table, name), knots, np.linspace(0, 1, len(knots)))
        for name, known in self.categories.items():
            places = self._places(table, name)
            x[places >= 0, start + places[places >= 0]] = 1
            start += len(known)
        return torch.from_numpy(x)

    def _places(self, table: pd.DataFrame, name: str) -> np.ndarray:
        """Each row's place among the fitted categories, or -1 for a blank."""
        known, (codes, labels) = self.categories[name], names.categories(_column(table, name))
        unseen = [x for x, at in zip(labels, names.places(labels, known), strict=True) if at < 0]
        if unseen:
            raise ChoiceError(
                f"`{name}` holds {listing(unseen)}, which the fit never saw. It knows "
                f"{listing(known)}. Recode or drop those rows."
            )
        if name not in self.with_blanks and (blank := codes < 0).any():
            raise ChoiceError(
                f"`{name}` is blank in {blank.sum()} rows, first at `{table.index[blank.argmax()]}`"
                ", and was never blank in fitting. Fill or drop them."
            )
        return names.recode(codes, labels, known)


def numbers(table: pd.DataFrame, name: str) -> np.ndarray:
    """A column as floats, with NaN where a cell is no number. Dates and durations are refused."""
    return pd.to_numeric(_column(table, name), errors="coerce").to_numpy(float, na_value=np.nan)


def _finite_numbers(table: pd.DataFrame, name: str) -> np.ndarray:
    values = numbers(table, name)
    if (bad := ~np.isfinite(values)).any():
        raise ChoiceError(
            f"`{name}` is missing or not a number in {bad.sum()} rows, first at "
            f"`{table.index[bad.argmax()]}`. Fill or drop them."
        )
    return values


def _column(table: pd.DataFrame, name: str) -> pd.Series:
    """A column, unless it holds times: pandas would count those in whatever unit it stores."""
    values = names.column(table, name)
    held = values.cat.categories if isinstance(values.dtype, pd.CategoricalDtype) else values
    if pd.api.types.infer_dtype(held) in TIMES:
        raise ChoiceError(
            f"`{name}` holds dates or durations. Convert it to numbers in a unit of your choice, "
            'as in `duration / pd.Timedelta("1 min")` or `(date - start).dt.days`.'
        )
    return values
