"""Codes that stand for a missing value, such as -99."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from choicelens.data import arguments, names
from choicelens.errors import ChoiceError

# One list for the whole table, or a list for each of some columns.
type Missing = list[Any] | dict[str, list[Any]] | None

# The habits of survey programs: a run of nines, its neighbours for kinds of refusal, a run of
# another digit (77 and 88 in the European Social Survey), and small negative numbers.
NINES = [10**digits - 1 for digits in range(2, 11)]
RUNS = [nines // 9 * digit for nines in NINES for digit in (6, 7, 8)]
NEIGHBOURS = [nines - less for nines in NINES for less in (1, 2, 3, 4)]
FRACTIONS = [round(nines + part, 2) for nines in NINES[:4] for part in (0.9, 0.99)]
HIGH_CODES = np.array([9, *NINES, *RUNS, *NEIGHBOURS, *FRACTIONS], float)
LOW_CODES = -np.append(np.arange(1, 9), HIGH_CODES)
GAP_RATIO = 3  # of the gap below a code to any other; a price list that doubles has a ratio of 2
MANY_VALUES = 10
# An experiment has few levels, and shows each about equally often. Missing values are rarer.
MOST_LEVELS = 7
EVEN_SHARE = 0.7


def as_codes(missing: Any) -> Missing:
    """The `missing` option as lists of plain values."""
    if missing is None:
        return None
    if isinstance(missing, Mapping):
        return {str(name): _listed(codes) for name, codes in missing.items()}
    return _listed(missing)


def _listed(codes: Any) -> list[Any]:
    return pd.Series(arguments.one_or_several(codes)).dropna().tolist()


def codes_for(missing: Missing, name: object) -> list[Any] | None:
    """The codes declared for one column. An empty list says that it has none."""
    if not isinstance(missing, dict):
        return missing
    return next((codes for key, codes in missing.items() if names.among(key, [name])), None)


def blanked(table: pd.DataFrame, missing: Missing, spared: list[str]) -> pd.DataFrame:
    """The table with the declared codes made blank, except in the `spared` columns."""
    table = table.copy(deep=False)  # enough, since `isetitem` never writes into a column
    for position, (name, cells) in enumerate(table.items()):
        codes = codes_for(missing, name)
        if codes and not names.among(name, spared):
            table.isetitem(position, cells.mask(_is_code(cells, codes)))
    return table


def _is_code(cells: pd.Series, codes: list[Any]) -> np.ndarray:
    if cells.dtype.kind in "iuf":
        return cells.isin(pd.to_numeric(pd.Series(codes), errors="coerce").dropna()).to_numpy(bool)
    found, labels = pd.factorize(cells)
    return names.recode(found, labels.tolist(), codes) >= 0


def ends_in_code(values: np.ndarray) -> bool:
    """Whether the lowest or the highest value is a conventional code. Most columns stop here."""
    return values.min(initial=np.inf) in LOW_CODES or values.max(initial=-np.inf) in HIGH_CODES


def suspected_code(values: np.ndarray) -> float | None:
    """A conventional code that stands apart from a column's other values, if there is one."""
    if not ends_in_code(values):
        return None
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) < 3:  # without the code, the column would not vary
        return None
    low, high = distinct[0], distinct[-1]
    if low in LOW_CODES and _stray_negatives(distinct, counts):
        return low
    if low < -9 and _apart(-distinct[::-1], counts[::-1]):
        return low
    return high if _apart(distinct, counts) else None


def _stray_negatives(distinct: np.ndarray, counts: np.ndarray) -> bool:
    """Whether a column's negative values are all codes, in a column that is otherwise not so."""
    negative = distinct < 0
    if negative.all() or not np.isin(distinct[negative], LOW_CODES).all():
        return False
    # Effects coding and a scale from -2 to 2 are mirrored. A temperature runs on through zero.
    mirrored = np.array_equal(distinct, -distinct[::-1])
    runs_on = distinct[0] < -2 and distinct[negative.sum()] == 0 and negative.sum() == -distinct[0]
    even = counts[negative].min() >= EVEN_SHARE * counts[~negative].mean()
    designed = distinct[0] > -9 and len(distinct) <= MOST_LEVELS and even
    return not (mirrored or runs_on or designed)


def _apart(distinct: np.ndarray, counts: np.ndarray) -> bool:
    """Whether the last few of some sorted values are codes, and lie far above the rest."""
    for cut in range(len(distinct) - 1, 1, -1):
        code, rest = distinct[cut], distinct[:cut]
        if code not in HIGH_CODES:
            break
        price_points = (rest[rest != 0] % 10 == 9).all()  # as in 19, 29, 99
        if price_points or code - rest[-1] <= GAP_RATIO * np.diff(rest).max():
            continue
        # One chooser may well be 97 where the next is 87, so such a value must recur.
        likely = distinct[-1] in NINES or counts[cut:].sum() > counts.min()
        far = rest[-1] <= 2 if code == 9 else code > 2 * rest[-1]
        if far or (code > 9 and likely and cut >= MANY_VALUES):
            return True
    return False


def unseen_code(values: np.ndarray, low: float, high: float) -> np.ndarray:
    """Which new values are codes, as judged against the range of the fitted values."""
    reach = max(2 * abs(low), 2 * abs(high), 9)
    suspects = np.abs(values) > reach
    # A discount may take values below zero, but then not only to codes.
    if low >= 0 and np.isin(values[values < 0], LOW_CODES).all():
        suspects |= values < 0
    suspects[suspects] = np.isin(values[suspects], np.append(LOW_CODES, HIGH_CODES))
    return suspects


def refusal(code: float, name: str, where: str) -> ChoiceError:
    """The error for a value that looks like a code."""
    return ChoiceError(
        f"{code:.0f} in {where} stands apart from the other values, and looks like a code for a "
        f"missing one. If it is, read the data with `missing=[{code:.0f}]`. If it is a real value, "
        f"say so with `missing=[]`, or for this column alone `missing={{{name!r}: []}}`."
    )
