"""Codes that stand for a missing value, such as -99."""

from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from choicelens.data import names
from choicelens.errors import ChoiceError

# One list for the whole table, or a list for each of some columns.
Missing: TypeAlias = list[Any] | dict[str, list[Any]] | None

# The habits of survey programs: a run of nines, with 8 and 7 at its end for kinds of refusal.
NINES = [10**digits - less for digits in range(2, 11) for less in (1, 2, 3)]
HIGH_CODES = np.array([9, 888, 8888, *NINES], float)
LOW_CODES = -np.array([1, 2, 7, 8, 9, 66, 77, 88, 888, 8888, *NINES], float)
GAP_RATIO = 3  # of the gap below a code to any other; a price list that doubles has a ratio of 2
MANY_VALUES = 10


def as_codes(missing: Any) -> Missing:
    """The `missing` option as lists of plain values."""
    if missing is None:
        return None
    if isinstance(missing, Mapping):
        return {str(name): _listed(codes) for name, codes in missing.items()}
    return _listed(missing)


def _listed(codes: Any) -> list[Any]:
    several = isinstance(codes, Iterable) and not isinstance(codes, str)
    return pd.Series([*codes] if several else [codes]).dropna().tolist()


def codes_for(missing: Missing, name: object) -> list[Any] | None:
    """The codes declared for one column. An empty list says that it has none."""
    if not isinstance(missing, dict):
        return missing
    return next((codes for key, codes in missing.items() if names.among(key, [name])), None)


def blanked(table: pd.DataFrame, missing: Missing, spared: list[str]) -> pd.DataFrame:
    """The table with the declared codes made blank, except in the `spared` columns."""
    table = table.copy(deep=False)
    for position, (name, cells) in enumerate(table.items()):
        if (codes := codes_for(missing, name)) and not names.among(name, spared):
            table.isetitem(position, cells.mask(_is_code(cells, codes)))
    return table


def _is_code(cells: pd.Series, codes: list[Any]) -> np.ndarray:
    if cells.dtype.kind in "iuf":
        return cells.isin(pd.to_numeric(pd.Series(codes), errors="coerce").dropna()).to_numpy(bool)
    found, labels = pd.factorize(cells)
    return names.recode(found, labels.tolist(), codes) >= 0


def suspected_code(values: np.ndarray, low: float, high: float) -> float | None:
    """A conventional code that stands apart from a column's other values, if there is one.

    `low` and `high` are the column's extremes. A code can only be one of them.
    """
    if low not in LOW_CODES and high not in HIGH_CODES:
        return None
    distinct = np.unique(values)
    if low in LOW_CODES:
        rest = distinct[~np.isin(distinct, LOW_CODES)]
        # Effects coding, and a scale from -2 to 2, mirror their negative values.
        mirrored = low == -high and np.array_equal(distinct, -distinct[::-1])
        two_valued = len(distinct) == 2 and low > -9
        if len(rest) and rest[0] >= 0 and not (mirrored or two_valued):
            return low
        if low < -9 and _apart(-distinct[::-1], -LOW_CODES):
            return low
    return high if high in HIGH_CODES and _apart(distinct, HIGH_CODES) else None


def _apart(distinct: np.ndarray, codes: np.ndarray) -> bool:
    """Whether the largest of some sorted values, with codes like it, lies far above the rest."""
    top = distinct[-1]
    rest = distinct[~(np.isin(distinct, codes) & (distinct > top - 3))]
    if not len(rest):
        return False
    price_points = len(rest) > 1 and (rest[rest != 0] % 10 == 9).all()  # as in 19, 29, 99
    if price_points or top - rest[-1] <= GAP_RATIO * np.diff(rest).max(initial=0):
        return False
    if top == 9:
        return bool(rest[-1] <= 2 and len(rest) > 1)
    return bool(top > 2 * rest[-1] or len(rest) >= MANY_VALUES)


def unseen_code(values: np.ndarray, low: float, high: float) -> np.ndarray:
    """Which new values are codes, judged one by one against the range of the fitted values."""
    reach = 2 * max(abs(low), abs(high))
    below = (values < 0) & (low >= 0) | (values < min(-reach, -9))
    above = values > max(reach, 9)
    suspects = below | above
    suspects[suspects] = np.isin(values[suspects], np.append(LOW_CODES, HIGH_CODES))
    return suspects


def refusal(code: float, name: str, where: str) -> ChoiceError:
    """The error for a value that looks like a code."""
    return ChoiceError(
        f"{code:.0f} in {where} stands apart from the other values, and looks like a code for a "
        f"missing one. If it is, read the data with `missing=[{code:.0f}]`. If it is a real value, "
        f"say so with `missing=[]`, or for this column alone `missing={{{name!r}: []}}`."
    )
