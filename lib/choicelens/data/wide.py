"""Reshaping a table with one row a case into one with a row for each alternative."""

import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from choicelens.data.layout import Layout
from choicelens.data.names import among, spelling
from choicelens.errors import ChoiceError


class Origin(NamedTuple):
    """The columns of a wide table that were stacked into one."""

    columns: dict[Any, str]  # by alternative; one that has no such column is left out
    alt_first: bool  # `bus.cost`, and not `cost.bus`
    replaced: str | None  # a plain `cost` that stood beside them

    def name_for(self, variable: str, alt: Any, sep: str) -> str:
        """Return what the column of an alternative is called, or would be."""
        return self.columns.get(alt, self.joined(variable, str(alt), sep))

    def joined(self, variable: str, alt: str, sep: str) -> str:
        """Join a variable and an alternative in the order of these columns' names."""
        return f"{alt}{sep}{variable}" if self.alt_first else f"{variable}{sep}{alt}"

    def covering(self, variable: str, alts: list[Any], sep: str) -> "Origin":
        """Return a copy with columns for these alternatives too, whose values have been set."""
        named = {alt: self.name_for(variable, alt, sep) for alt in alts}
        return self._replace(columns=self.columns | named)


def lengthen(table: pd.DataFrame, layout: Layout) -> tuple[pd.DataFrame, dict[str, Origin]]:
    """Stack `cost.car` and `cost.bus` (or `car.cost` and `bus.cost`) into `cost`.

    Other columns are repeated. The rows come alternative by alternative. Also returns the origin
    of each stacked column.
    """
    if not table.columns.is_unique:
        repeated = table.columns[table.columns.duplicated()][0]
        raise ChoiceError(f"More than one column is called `{repeated}`. Rename all but one.")
    alts = layout.alts or []
    found = _attributes(table, layout)
    # `car.owner` beside no `bus.owner` may well describe the chooser, so it also stays as it is.
    stacked = [name for x in found.values() if len(x.columns) > 1 for name in x.columns.values()]
    long = pd.concat([table.drop(columns=stacked)] * len(alts))
    origins = {}
    for variable, origin in found.items():
        plain = next((name for name in long if among(name, [variable])), None)
        # A plain `cost` beside `cost.car` and `cost.bus` is the chosen one's: never a predictor.
        if len(origin.columns) > 1 or plain is None:
            long = long if plain is None else long.drop(columns=plain)
            long[variable] = _stacked([table.get(origin.columns.get(alt)) for alt in alts])
            origins[variable] = origin._replace(replaced=plain)
    return long, origins


def _attributes(table: pd.DataFrame, layout: Layout) -> dict[str, Origin]:
    """Group the columns that are named after an alternative by their variable."""
    alts = layout.alts or []
    labels = [(str(alt), alt) for alt in alts]
    # Columns may go by the alternatives' codes, if none goes by their names.
    if layout.codes and not any(_split(name, labels, layout.sep) for name in table.columns):
        labels = [(str(code), alt) for code, alt in zip(layout.codes, alts, strict=True)]
    # Longest first, so that `cost_red_bus` goes to `red_bus` and not to `bus`.
    labels.sort(key=lambda pair: -len(pair[0]))
    found: dict[str, Origin] = {}
    first_spellings: dict[str, str] = {}  # `Cost.car` and `cost.bus` are one variable
    for name in table.columns:
        parts = _split(name, labels, layout.sep)
        if parts is None or among(name, layout.required):
            continue
        variable, alt, alt_first = parts
        variable = first_spellings.setdefault(spelling(variable), variable)
        columns = found.setdefault(variable, Origin({}, alt_first, replaced=None)).columns
        if alt in columns:
            raise ChoiceError(
                f"`{columns[alt]}` and `{name}` both hold `{variable}` of `{alt}`. Keep one."
            )
        columns[alt] = name
    return found


def _split(name: object, labels: list[tuple[str, Any]], sep: str) -> tuple[str, Any, bool] | None:
    """Return the variable and the alternative in a name, and whether the alternative is first."""
    text = str(name).strip()
    lower = text.lower()
    for label, alt in labels:
        size = len(sep + label)
        if len(text) > size and lower.endswith((sep + label).lower()):
            return text[:-size], alt, False
        if sep and len(text) > size and lower.startswith((label + sep).lower()):
            return text[size:], alt, True
    return None


def _stacked(pieces: Sequence[pd.Series | None]) -> Any:
    """Join the alternatives' columns end to end. One that has no column gets blanks."""
    present = [piece for piece in pieces if piece is not None]
    blank = pd.Series(np.nan, present[0].index)
    values = pd.concat([blank if piece is None else piece for piece in pieces])
    if all(isinstance(piece.dtype, pd.CategoricalDtype) for piece in present):
        # pandas would turn categories that differ between the columns into plain numbers.
        levels = dict.fromkeys(level for piece in present for level in piece.cat.categories)
        return pd.Categorical(values, [*levels])
    return values.array


def unlisted(columns: Iterable[object], origins: dict[str, Origin], sep: str) -> list[str]:
    """List the columns that are named like the stacked ones, but for some other alternative."""
    known = {name for origin in origins.values() for name in origin.columns.values()}
    escaped = re.escape(sep)
    any_alt = f"(?:(?!{escaped}).)+" if sep else r"\d+"  # any text without the separator
    patterns = [x.joined(re.escape(variable), any_alt, escaped) for variable, x in origins.items()]
    pattern = re.compile("|".join(patterns), re.IGNORECASE)
    others = [str(name) for name in columns if name not in known and name not in origins]
    return [name for name in others if patterns and pattern.fullmatch(name.strip())]
