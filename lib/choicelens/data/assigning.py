"""Changing a column of a table, as a scenario does."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from choicelens.data import names
from choicelens.data.grid import ChoiceGrid
from choicelens.data.wide import Origin
from choicelens.errors import ChoiceError, unknown

ROW_IN_FILE = "row in file"  # the name of the index of a table that was read from one


class Assignment(NamedTuple):
    """A column that was set by `assign`, for one alternative or, if that is None, for all."""

    column: str
    alt: Any

    def __str__(self) -> str:
        return f"`{self.column}`" + ("" if self.alt is None else f" of `{self.alt}`")


def meant_by(name: str, data: ChoiceGrid) -> tuple[Any, Any]:
    """Return the column that a name stands for, and the alternative in it, as in `cost_rail`.

    The alternative is None if the name has none. A name that matches no column is a new one.
    """
    for variable, origin in data.origins.items():
        for alt, wide_name in origin.columns.items():
            if names.among(name, [wide_name]):
                return variable, alt
    if names.among(name, data.table.columns):
        return names.column(data.table, name).name, None
    return name, None


def assign_column(
    data: ChoiceGrid, name: Any, alt: Any, values: Any
) -> tuple[pd.DataFrame, dict[str, Origin]]:
    """Return the table and its origins with a column set for `alt` or, if that is None, for all."""
    if names.among(name, data.layout.shaping):
        raise ChoiceError(
            f"`{name}` gives the data their shape. Change it in the table, and read that "
            "again with `from_long` or `from_wide`."
        )
    rows = None if alt is None else data.rows[data.offers(alt)]
    # A function for `rail` may call `cost` by its name in the wide table, `cost_rail`.
    origins = dict(data.origins)
    aliases = {x.columns[alt]: variable for variable, x in origins.items() if alt in x.columns}
    table = with_column(data.table, name, _computed(values, data.table, aliases), rows)
    if name in origins:
        # A column that one alternative alone has is in the table under its wide name too.
        wide_name = origins[name].columns.get(alt)
        if wide_name in table:
            table = with_column(table, wide_name, _across_case(data, table[name], alt), None)
        filled = data.alts if alt is None else [alt]
        origins[name] = origins[name].covering(name, filled, data.layout.sep)
    return table, origins


def _across_case(data: ChoiceGrid, cells: pd.Series, alt: Any) -> Any:
    """Return a wide table's column with one alternative's value on every row of its case."""
    alt_rows = np.broadcast_to(data.rows[data.alts.index(alt)], data.rows.shape)
    both_available = data.available & (alt_rows >= 0)
    sources = np.arange(len(cells))
    sources[data.rows[both_available]] = alt_rows[both_available]
    return cells.array[sources]


def _computed(values: Any, table: pd.DataFrame, aliases: dict[str, str]) -> Any:
    """Return the values or, for a function, its result on the table with these further names."""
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
    from_file = table.index.name == ROW_IN_FILE
    if from_file and isinstance(values, pd.Series) and values.index.name != ROW_IN_FILE:
        raise ChoiceError(
            "These data are indexed by the rows of their file, and pandas would match that Series "
            "to the wrong ones. Compute it from `data.table`, or pass `.to_numpy()` in its order."
        )
    return values


def with_column(
    table: pd.DataFrame, name: Any, values: Any, rows: np.ndarray | None
) -> pd.DataFrame:
    """Return a copy with a column set at the positions `rows` or, if that is None, in every row."""
    changed = table.assign()  # a copy, which pandas puts off if it has copy-on-write
    try:
        changed[name] = values
    except ValueError as error:
        raise ChoiceError(f"`{name}` cannot be assigned: {error}") from error
    if rows is None:
        return changed
    before = table[name].reset_index(drop=True)
    after = changed[name].reset_index(drop=True)
    if before.dtype.kind in "iuf" and after.dtype.kind in "iuf":
        merged = before.to_numpy(float, copy=True, na_value=np.nan)
        merged[rows] = after.to_numpy(float, na_value=np.nan)[rows]
        changed[name] = merged
    else:  # joined, and not written in place, so that the new values may be of another type
        changed[name] = pd.concat([before.drop(rows), after[rows]]).sort_index().array
    return changed
