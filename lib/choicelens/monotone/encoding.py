"""A table's columns as a network's inputs."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from choicelens.errors import ChoiceError, require_one_of

MOST_CATEGORIES = 500


@dataclass(frozen=True, eq=False)
class Encoding:
    """Numbers go to [0, 1] in order, with their knots equally spaced. Indicators follow them."""

    knots: dict[str, np.ndarray]
    categories: dict[str, pd.Index]

    @classmethod
    def of(cls, table: pd.DataFrame, pieces: int) -> Self:
        """The knots are quantiles of the distinct values, so a heap at zero takes only one."""
        numeric, knots, categories = table.select_dtypes(["number", "bool"]), {}, {}
        for name in table:
            if name in numeric:
                values = np.unique(_numbers(table, name))
                knots[name] = np.quantile(values, np.linspace(0, 1, pieces + 1))
            elif table[name].nunique() > MOST_CATEGORIES:
                raise ChoiceError(
                    f"`{name}` is text with over {MOST_CATEGORIES} different values. Drop it if it "
                    "is a name, or convert it if it holds numbers."
                )
            else:
                categories[name] = pd.Index([*table[name].dropna().unique()])
        return cls(knots, categories)

    @property
    def width(self) -> int:
        """The number of inputs."""
        return len(self.knots) + sum(map(len, self.categories.values()))

    def __call__(self, table: pd.DataFrame) -> Tensor:
        """(rows, inputs). A category that is new or missing sets no indicator."""
        for name in [*self.knots, *self.categories]:
            require_one_of("column", name, table)
        x, start = np.zeros((len(table), self.width), np.float32), len(self.knots)
        for i, (name, knots) in enumerate(self.knots.items()):
            x[:, i] = np.interp(_numbers(table, name), knots, np.linspace(0, 1, len(knots)))
        for name, known in self.categories.items():
            codes, names = pd.factorize(table[name], use_na_sentinel=False)
            places = known.get_indexer(names)[codes]
            x[places >= 0, start + places[places >= 0]] = 1
            start += len(known)
        return torch.from_numpy(x)


def _numbers(table: pd.DataFrame, name: str) -> np.ndarray:
    values = pd.to_numeric(table[name], errors="coerce").to_numpy(float, na_value=np.nan)
    if (bad := ~np.isfinite(values)).any():
        raise ChoiceError(
            f"`{name}` is missing or not a number in {bad.sum()} rows, first at "
            f"`{table.index[bad.argmax()]}`. Fill or drop them."
        )
    return values
