"""The ids of cases, persons and alternatives: names, even when they are written in digits."""

from typing import Any

import numpy as np
import pandas as pd

from choicelens.data import names
from choicelens.errors import ChoiceError

SPREADSHEET_DIGITS = 15  # it rounds a longer number to these


def exact_ids(cells: pd.Series) -> pd.Series:
    """Ids as integers where no digit is lost by that, so that a file and a DataFrame sort alike."""
    if cells.dtype.kind == "f":
        _refuse_rounded(pd.Index(cells), cells.name)
    elif not names.may_hold_text(cells):
        return cells
    texts = cells.astype(str).str.strip()
    whole = texts.str.removesuffix(".0")
    if whole.str.fullmatch(r"0|-?[1-9][0-9]{0,17}").all():
        return whole.astype("int64")
    return texts.where(cells.notna())  # before pandas 3, `astype` spells a blank out


def coded(table: pd.DataFrame, columns: list[str]) -> tuple[np.ndarray, pd.Index]:
    """A code for each row, and the sorted ids. Several columns together make one id."""
    parts = [_coded(names.column(table, name)) for name in columns]
    if len(parts) == 1:
        return parts[0]
    codes = table.groupby([some for some, _ in parts]).ngroup().to_numpy()
    first = np.unique(codes, return_index=True)[1]
    return codes, pd.MultiIndex.from_arrays([ids[some[first]] for some, ids in parts])


def _coded(values: pd.Series) -> tuple[np.ndarray, pd.Index]:
    codes, ids = pd.factorize(values, sort=True)
    _refuse_rounded(ids, values.name)
    refuse_blanks(codes, values)
    return codes, pd.Index(ids, name=values.name)


def alternatives(values: pd.Series) -> tuple[np.ndarray, list[Any]]:
    """A code for each cell, which is -1 if it is blank, and the alternatives in their order."""
    codes, alts = names.categories(values)
    _refuse_rounded(pd.Index(alts, dtype=float if values.dtype.kind == "f" else None), values.name)
    return codes, alts


def refuse_blanks(codes: np.ndarray, values: pd.Series) -> None:
    """Refuse a column in which some code is negative."""
    if (codes < 0).any():
        raise ChoiceError(f"`{values.name}` is blank in row {values.index[codes.argmin()]}.")


def _refuse_rounded(ids: pd.Index, name: object) -> None:
    """Refuse ids that have lost digits, since different ones would pass for the same."""
    if ids.dtype.kind == "f":
        exact_up_to = 2 ** (np.finfo(ids.to_numpy().dtype).nmant + 1)
        if np.abs(ids).max() > exact_up_to:
            raise ChoiceError(
                f"`{name}` holds ids too long for a float, so digits are already lost. Export or "
                "read that column as text (`dtype=str`)."
            )
        return
    if ids.dtype.kind in "iu" and np.abs(ids).max() < 10**SPREADSHEET_DIGITS:
        return
    texts = ids.astype(str)
    rounded = texts[texts.str.fullmatch(r"\d([.,]\d+)?[eE]\+\d\d+")]
    long = texts[texts.str.fullmatch(rf"[1-9]\d{{{SPREADSHEET_DIGITS},}}")]
    # One id may end in zeros by chance, but ten do not.
    if len(long) >= 10 and long.str[SPREADSHEET_DIGITS:].str.fullmatch("0+").all():
        rounded = long
    if len(rounded):
        raise ChoiceError(
            f"`{name}` holds ids such as `{rounded[0]}`, which a spreadsheet has rounded, so "
            "different ids may now be the same. Export that column again, as text."
        )
