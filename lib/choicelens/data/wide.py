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
        """What the column of an alternative is called, or would be."""
        return self.columns.get(alt, sep.join([variable, str(alt)][:: -1 if self.alt_first else 1]))

    def covering(self, variable: str, alts: list[Any], sep: str) -> "Origin":
        """With columns for these alternatives too, whose values have been set since."""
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
    alts, found = layout.alts or [], _attributes(table, layout)
    # `car.owner` beside no `bus.owner` may well describe the chooser, so it also stays as it is.
    stacked = [x for columns, *_ in found.values() if len(columns) > 1 for x in columns.values()]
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
    alts = layout.alts or []
    labels = [(str(alt), alt) for alt in alts]
    # Columns may go by the alternatives' codes, if none goes by their names.
    if layout.codes and not any(_split(name, labels, layout.sep) for name in table.columns):
        labels = [(str(code), alt) for code, alt in zip(layout.codes, alts, strict=True)]
    # Longest first, so that `cost_red_bus` goes to `red_bus` and not to `bus`.
    labels.sort(key=lambda pair: -len(pair[0]))
    found: dict[str, Origin] = {}
    spelt: dict[str, str] = {}
    for name in table.columns:
        if not among(name, layout.required) and (parts := _split(name, labels, layout.sep)):
            variable, alt, alt_first = parts
            variable = spelt.setdefault(spelling(variable), variable)
            columns = found.setdefault(variable, Origin({}, alt_first, None)).columns
            if columns.setdefault(alt, name) != name:
                raise ChoiceError(
                    f"`{columns[alt]}` and `{name}` both hold `{variable}` of `{alt}`. Keep one."
                )
    return found


def _split(name: object, labels: list[tuple[str, Any]], sep: str) -> tuple[str, Any, bool] | None:
    """The variable and the alternative in a column's name, and whether the alternative is first."""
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
    """The alternatives' columns end to end. One that has no column gets blanks."""
    present = [piece for piece in pieces if piece is not None]
    blank = pd.Series(np.nan, present[0].index)
    values = pd.concat([blank if piece is None else piece for piece in pieces])
    if all(isinstance(piece.dtype, pd.CategoricalDtype) for piece in present):
        # pandas would turn categories that differ between the columns into plain numbers.
        levels = dict.fromkeys(level for piece in present for level in piece.cat.categories)
        return pd.Categorical(values, [*levels])
    return values.array


def unlisted(columns: Iterable[object], origins: dict[str, Origin], sep: str) -> list[str]:
    """Columns named like the stacked ones, but for an alternative that is not among theirs."""
    known = {name for origin in origins.values() for name in origin.columns.values()}
    label = f"(?:(?!{re.escape(sep)}).)+" if sep else r"\d+"
    patterns = [
        re.escape(sep).join([re.escape(variable), label][:: -1 if origin.alt_first else 1])
        for variable, origin in origins.items()
    ]
    pattern = re.compile("|".join(patterns), re.IGNORECASE)
    others = [str(name) for name in columns if name not in known and name not in origins]
    return [name for name in others if patterns and pattern.fullmatch(name.strip())]
