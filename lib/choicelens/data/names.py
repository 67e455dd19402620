"""Matching names and labels the way people mean them: whatever their case or padding."""

import unicodedata
from collections.abc import Hashable, Iterable
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from choicelens.errors import ChoiceError, unknown

FLAGS = dict.fromkeys(["1", "true", "t", "yes", "y"], 1.0)
FLAGS |= dict.fromkeys(["0", "false", "f", "no", "n"], 0.0)


def spelling(label: object) -> str:
    """One spelling for all the ways of writing a label: `Bus ` and `bus`, or 2.0 and 2."""
    return _respelt(str(label))


@lru_cache(maxsize=2**16)  # every look-up of a column spells all of the table's names
def _respelt(text: str) -> str:
    words = unicodedata.normalize("NFKC", text).casefold().split()
    return " ".join(words).removesuffix(".0")


def plain(label: object) -> Any:
    """A label that JSON can hold, and that is spelt the same."""
    return label if isinstance(label, str | int | float) else str(label)


def locate(kind: str, name: Hashable, known: Iterable[Hashable]) -> int:
    """The position of a name among the known ones. An exact match beats a loose one."""
    options = list(known)
    matches = [i for i, option in enumerate(options) if option == name]
    if not matches:
        matches = np.flatnonzero(places(options, [name]) >= 0).tolist()
    if not matches:
        raise unknown(kind, name, options)
    if len(matches) > 1:
        raise ChoiceError(f"More than one {kind} is called `{name}`. Rename all but one.")
    return matches[0]


def among(name: object, known: Iterable[object]) -> bool:
    """Whether a name is one of the known ones, however it is written."""
    return spelling(name) in map(spelling, known)


def column(table: pd.DataFrame, name: Hashable) -> pd.Series:
    """A column of the table, or an error that suggests the nearest name."""
    if not (name in table.columns and table.columns.is_unique):
        name = table.columns[locate("column", name, table.columns.tolist())]
    return table[name]


def may_hold_text(cells: pd.Series) -> bool:
    """Whether a column has one of the types in which pandas keeps text, categories aside."""
    return cells.dtype == object or isinstance(cells.dtype, pd.StringDtype)


def categories(values: pd.Series) -> tuple[np.ndarray, list[Any]]:
    """Code each value by its place among the sorted distinct labels; a blank gets -1."""
    codes, distinct = pd.factorize(values, sort=True)
    if values.dtype.kind in "biu":  # these have one spelling each
        return codes, distinct.tolist()
    labels = [_tidied(label) if isinstance(label, str) else label for label in distinct.tolist()]
    labels = [int(x) if isinstance(x, float) and x.is_integer() else x for x in labels]
    spelt = [spelling(label) for label in labels]
    # A label written in several ways goes by its commonest.
    order = np.bincount(codes + 1, minlength=len(labels) + 1)[1:].argsort(kind="stable")
    commonest = {spelt[i]: labels[i] for i in order.tolist()}
    keys = [key for key in dict.fromkeys(spelt) if key != ""]
    if may_hold_text(values):
        keys.sort()
    if keys != spelt:  # the appended -1 keeps a blank's code
        codes = np.append(pd.Index(keys, dtype=object).get_indexer(spelt), -1)[codes]
    return codes, [commonest[key] for key in keys]


def _tidied(label: str) -> str:
    return unicodedata.normalize("NFC", label.strip())


def places(labels: Iterable[Any], known: Iterable[Any]) -> np.ndarray:
    """Each label's position among the known ones, or -1.

    A file gives 2139 where a DataFrame had the text `02139`, so a number matches such text too.
    """
    labels, known = list(labels), list(known)
    place = {spelling(label): i for i, label in enumerate(known)}
    found = np.array([place.get(spelling(label), -1) for label in labels], np.intp)
    in_digits = [i for i in np.flatnonzero(found < 0).tolist() if _digits(labels[i])]
    if in_digits:
        # Text only matches a number here, since the texts `007` and `7` are different labels.
        by_digits = {(isinstance(x, str), _digits(x)): i for i, x in enumerate(known) if _digits(x)}
        for i in in_digits:
            found[i] = by_digits.get((not isinstance(labels[i], str), _digits(labels[i])), -1)
    return found


def _digits(label: object) -> str | None:
    """The digits of a whole number, without leading zeros."""
    text = spelling(label)
    return (text.lstrip("0") or "0") if text.isdecimal() else None


def recode(codes: np.ndarray, labels: list[Any], known: Iterable[Any]) -> np.ndarray:
    """Turn codes into `labels` into codes into `known`; a blank or unknown label gets -1."""
    return np.append(places(labels, known), -1)[codes]


def flags(values: pd.Series) -> np.ndarray:
    """Read 0/1, True/False or yes/no as 0.0 and 1.0, and anything else as NaN."""
    codes, distinct = pd.factorize(values)
    meanings = [FLAGS.get(spelling(label), np.nan) for label in distinct]
    return np.append(meanings, np.nan)[codes]
