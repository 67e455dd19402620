"""Numbers that are written as text. Each column is judged by its own cells alone."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from choicelens.errors import ChoiceError

# The characters themselves, since Arrow's patterns do not know the escapes for them.
GROUPING_SPACES = " \xa0\u202f'\u2019"
SAMPLE_CELLS = 1000

# In a template, `#` stands for a number: `15 min` is `# min`.
NUMBER = r"[-+−]?[.,]?\d+(?:[.,'\s\xa0\u202f]\d+)*(?:[eE][-+]?\d+)?"
SYMBOLS = "$£¥\u20a0-\u20c0"  # the last are the block of currency signs
CURRENCY_NAMES = r"usd|eur|gbp|chf|aud|cad|sek|nok|dkk|jpy|cny|inr|(?:rs|rp|kr)\.?"
CURRENCY = rf"(?:[a-z]{{0,2}}[{SYMBOLS}]|{CURRENCY_NAMES})"
UNIT = rf"(?:[^\W\d_]|[°µ%/.²³{SYMBOLS}])+"
BARE = re.compile(rf"[-−(~]?{CURRENCY}?\s?#\s?([%){SYMBOLS}]|,?-)?|#(:#){{1,2}}(\s?[ap]m)?")
WITH_UNITS = re.compile(rf"(pt|~|{CURRENCY})?\s?(#(\s?{UNIT}|,)(\s{UNIT}|,)*\s?)+(#(:#){{0,2}})?")
BAND = re.compile(r"#th\b.*|.*#\D*\s(to|and|bis|à)\s\D*#.*")  # `5th grade`, `18 to 24`
DATE = re.compile(r"\d{1,4}[-/]\d{1,2}[-/]\d{1,4}([ t]\d.*)?")


@dataclass(frozen=True)
class Marks:
    """The decimal mark and the thousands separator of a table, where the user has named them."""

    decimal: str | None = None
    thousands: str | None = None

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise ChoiceError('`decimal` must be "." or ",".')
        if self.thousands not in (None, ".", ",", *GROUPING_SPACES):
            raise ChoiceError('`thousands` must be ".", ",", a space or an apostrophe.')
        if self.decimal is not None and self.decimal == self.thousands:
            raise ChoiceError("`decimal` and `thousands` must differ.")

    def __bool__(self) -> bool:
        return self.decimal is not None or self.thousands is not None

    @property
    def decimals(self) -> list[str]:
        """The decimal marks that remain possible."""
        return [mark for mark in ".," if self.decimal in (None, mark) and mark != self.thousands]

    def groupers(self, decimal: str) -> str:
        """The characters that may group thousands beside a decimal mark."""
        spaced = self.thousands is not None and self.thousands in GROUPING_SPACES
        return GROUPING_SPACES + ("" if spaced else ".,".replace(decimal, ""))


class UnclearNumber(Exception):
    """A cell is no number, or could be either of two."""

    def __init__(self, position: int, *, ambiguous: bool) -> None:
        self.position, self.ambiguous = position, ambiguous


def parse(cells: pd.Series, marks: Marks) -> pd.Series:
    """Read a column of text as numbers. Blank cells give NaN, and numbers stay as they are.

    `1,5` shows that the column's commas are decimal, and `1,234.5` that they are not. `1,234`
    shows neither, so a column that has nothing clearer is ambiguous.

    Raises
    ------
    UnclearNumber
        With the position of the first cell at fault.
    """
    codes, distinct = pd.factorize(cells)  # each spelling is then read once
    try:
        values = _parse_distinct(pd.Series(np.asarray(distinct, object)), marks)
    except UnclearNumber as fault:
        fault.position = int(np.argmax(codes == fault.position))
        raise
    if (codes < 0).any():
        values = np.append(values, np.nan)
    return pd.Series(values[codes], cells.index, name=cells.name)


def _parse_distinct(cells: pd.Series, marks: Marks) -> np.ndarray:
    is_text = np.full(len(cells), True)
    if pd.api.types.infer_dtype(cells) != "string":  # asking each cell slows reading by a tenth
        is_text = np.array([isinstance(cell, str) for cell in cells], bool)
    others = pd.to_numeric(cells.mask(is_text), errors="coerce")
    texts = cells.where(is_text, "").astype(str).str.strip().str.replace("−", "-")
    readable = is_text | others.notna().to_numpy()
    grammars = {decimal: _grammar(decimal, marks.groupers(decimal)) for decimal in marks.decimals}
    fits = {mark: readable & texts.str.fullmatch(x).to_numpy() for mark, x in grammars.items()}
    possible = [decimal for decimal, fit in fits.items() if fit.all()]
    if not possible:
        # The cell to blame is the first that fails under the mark which fits the most.
        raise UnclearNumber(int(max(fits.values(), key=np.sum).argmin()), ambiguous=False)
    if len(possible) > 1 and (marked := texts.str.contains("[.,]")).any():
        raise UnclearNumber(int(marked.argmax()), ambiguous=True)
    decimal = possible[0]
    plain = texts.str.replace(f"[{marks.groupers(decimal)}]", "", regex=True)
    values = pd.to_numeric(plain.str.replace(decimal, "."))
    return (values if is_text.all() else values.fillna(others.astype(float))).to_numpy()


def _grammar(decimal: str, groupers: str) -> str:
    """A pattern for a blank cell, or a number that is written with these marks."""
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{groupers}][0-9]{{3}})+)"
    number = rf"(?:{whole}(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:[eE][+-]?[0-9]+)?"
    return rf"(?:[+-]?(?:{number}|[iI]nf))?"


def proves_decimal_point(texts: pd.Series) -> bool:
    """Whether some cell, such as `1.25`, has a point that cannot be grouping thousands."""
    dotted = texts[texts.str.contains(".", regex=False, na=False)].str.strip()
    return not dotted.str.fullmatch(_grammar(",", ".")).all()


def converted(cells: pd.Series, marks: Marks) -> pd.Series:
    """A column of text as numbers, if it clearly is that. Otherwise it stays as it is."""
    try:
        parse(cells.iloc[:SAMPLE_CELLS], marks)  # most text is told at a glance
    except UnclearNumber as fault:
        if not fault.ambiguous:
            return cells
    try:
        numbers = parse(cells, marks)
    except UnclearNumber:
        return cells
    return cells if numbers.dtype == object else numbers  # whole numbers too long for 64 bits


def looks_numeric(labels: pd.Series) -> np.ndarray:
    """Which of some distinct labels are quantities in disguise: `1,220`, `15 min`, `0:15`, dates.

    A unit must follow two different numbers to count, so `1 Low` and `2nd` remain names.
    """
    texts = [str(label).strip().casefold() for label in labels]
    templates = pd.Series([re.sub(NUMBER, "#", text) for text in texts], dtype=object)
    singular = templates.str.removesuffix("s")
    recurs = singular.duplicated(keep=False) & templates.map(BAND.fullmatch).isna()
    with_units = templates.map(WITH_UNITS.fullmatch).notna() & recurs
    bare = templates.map(BARE.fullmatch).notna()
    dates = np.array([DATE.fullmatch(text) is not None for text in texts], bool)
    return (bare | with_units).to_numpy() | dates


def mostly_numeric(codes: np.ndarray, labels: list[object]) -> bool:
    """Whether most of a column's cells, or of its many labels, look like quantities.

    So neither a few `n.a.` nor a great many `Free` make it text.
    """
    numeric = looks_numeric(pd.Series(labels, dtype=object))
    return bool(numeric[codes].mean() > 0.5 or (numeric.sum() > 3 and numeric.mean() > 0.5))
