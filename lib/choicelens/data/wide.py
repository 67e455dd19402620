"""Reshaping a table with one row a case into one with a row for each alternative."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from choicelens.data.names import spelling
from choicelens.errors import ChoiceError


def lengthen(
    table: pd.DataFrame, alts: Sequence[Any], sep: str, keep: Sequence[str]
) -> tuple[pd.DataFrame, dict[tuple[str, Any], str]]:
    """Stack `cost.car` and `cost.bus` (or `car.cost` and `bus.cost`) into `cost`.

    Other columns, and those in `keep`, are repeated. The rows come alternative by alternative.
    Also returns the wide names of each stacked column, for messages.
    """
    if not table.columns.is_unique:
        repeated = table.columns[table.columns.duplicated()][0]
        raise ChoiceError(f"More than one column is called `{repeated}`. Rename all but one.")
    found: dict[str, dict[int, str]] = {}
    spelt: dict[str, str] = {}
    for name in table.columns:
        parts = None if spelling(name) in map(spelling, keep) else _split(name, alts, sep)
        if parts is not None:
            variable = spelt.setdefault(spelling(parts[0]), parts[0])
            found.setdefault(variable, {})[parts[1]] = name
    # `car.owner` beside no `bus.owner` may well describe the chooser, so it also stays as it is.
    stacked = [name for names in found.values() if len(names) > 1 for name in names.values()]
    repeated_columns = table.drop(columns=stacked)
    long = pd.concat([repeated_columns] * len(alts))
    blank = pd.Series(np.nan, index=table.index)
    origins = {}
    for variable, names in found.items():
        # A plain `cost` beside `cost.car` and `cost.bus` is the chosen one's: never a predictor.
        if len(names) > 1 or variable not in table:
            pieces = [table[names[j]] if j in names else blank for j in range(len(alts))]
            long[variable] = pd.concat(pieces).array
            for j, alt in enumerate(alts):
                origins[variable, alt] = names.get(j, f"{variable}{sep}{alt}")
    return long, origins


def unlisted(table: pd.DataFrame, origins: dict[tuple[str, Any], str], sep: str) -> list[str]:
    """Columns named like the stacked ones, but for an alternative that is not among theirs."""
    variables = {spelling(variable) for variable, _ in origins}
    others = [str(name) for name in table.columns if name not in origins.values()]
    return [name for name in others if sep and spelling(name.rpartition(sep)[0]) in variables]


def _split(name: object, alts: Sequence[Any], sep: str) -> tuple[str, int] | None:
    """The variable and the alternative's position in a column name, if it has both."""
    text = str(name).strip()
    # Longest first, so that `cost_red_bus` goes to `red_bus` and not to `bus`.
    for j, alt in sorted(enumerate(alts), key=lambda pair: -len(str(pair[1]))):
        size = len(f"{sep}{alt}")
        if len(text) > size and text[-size:].lower() == f"{sep}{alt}".lower():
            return text[:-size], j
        if sep and len(text) > size and text[:size].lower() == f"{alt}{sep}".lower():
            return text[size:], j
    return None
