"""Changing a column of a table, as a scenario does."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from choicelens.data import names
from choicelens.data.wide import Origin
from choicelens.errors import ChoiceError, unknown

ROW_IN_FILE = "row in file"  # the name of the index of a table that was read from one


class Assignment(NamedTuple):
    """A column that was set by `assign`, for one alternative or, if that is None, for all."""

    column: str
    alt: Any

    def __str__(self) -> str:
        return f"`{self.column}`" + ("" if self.alt is None else f" of `{self.alt}`")


def meant_by(name: str, table: pd.DataFrame, origins: dict[str, Origin]) -> tuple[Any, Any]:
    """The column that a name stands for, and any alternative in it, as in `cost_rail`."""
    for variable, origin in origins.items():
        for alt, wide_name in origin.columns.items():
            if names.among(name, [wide_name]):
                return variable, alt
    return names.column(table, name).name if names.among(name, table.columns) else name, None


def computed(values: Any, table: pd.DataFrame, aliases: dict[str, str]) -> Any:
    """The values, or those of a function of the table, whose columns may have further names."""
    if callable(values):
        known = table.assign(**{alias: table[name] for alias, name in aliases.items()})
        try:
            values = values(known)
        except KeyError as error:
            raise unknown("column", error.args[0], known.columns) from error
        except AttributeError as error:
            if error.obj is not known:
                raise
            raise unknown("column", error.name, [*table, *aliases]) from error
    if isinstance(values, pd.Series) and table.index.name == ROW_IN_FILE != values.index.name:
        raise ChoiceError(
            "These data are indexed by the rows of their file, and pandas would match that Series "
            "to the wrong ones. Compute it from `data.table`, or pass `.to_numpy()` in its order."
        )
    return values


def with_column(
    table: pd.DataFrame, name: Any, values: Any, rows: np.ndarray | None
) -> pd.DataFrame:
    """A copy with a column set: at these positions, or at all."""
    changed = table.copy(deep=False)
    try:
        changed[name] = values
    except ValueError as error:
        raise ChoiceError(f"`{name}` cannot be assigned: {error}") from error
    if rows is None:
        return changed
    before, after = (x[name].reset_index(drop=True) for x in (table, changed))
    if before.dtype.kind in "iuf" and after.dtype.kind in "iuf":
        merged = before.to_numpy(float, copy=True, na_value=np.nan)
        merged[rows] = after.to_numpy(float, na_value=np.nan)[rows]
        changed[name] = merged
    else:  # joined, and not written in place, so that the new values may be of another type
        changed[name] = pd.concat([before.drop(rows), after[rows]]).sort_index().array
    return changed
