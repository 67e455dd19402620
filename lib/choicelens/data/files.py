"""Reading a user's table from a delimited text file, a workbook or Parquet."""

import csv
import io
import os
import warnings
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import IO, TypeAlias

import pandas as pd

from choicelens.data.names import locate, spelling
from choicelens.errors import ChoiceError

TableSource: TypeAlias = pd.DataFrame | str | os.PathLike[str]

SEPARATORS = ",;\t|"
HEADER_SEARCH_LINES = 50
MAX_FILE_BYTES = 4 * 2**30
# pandas' own list also has `None`, which is a common name for the alternative of not buying.
BLANKS = ["", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null"]


def read_table(source: TableSource, *, expected: Sequence[str], ids: Sequence[str]) -> pd.DataFrame:
    """Read a table, finding its header as the row that names the `expected` columns.

    The index holds each row's number in the file, for messages. The `ids` columns keep every digit.
    """
    if isinstance(source, pd.DataFrame):
        return source.copy(deep=False)
    path = Path(source)
    if not path.is_file():
        raise ChoiceError(f"There is no file `{path}`.")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise ChoiceError(
            f"`{path}` is over the limit of 4 GiB. Pass a DataFrame of what you need."
        )
    try:
        if path.suffix.lower() == ".parquet":
            return pd.read_parquet(path)
        workbook = path.suffix.lower() == ".xlsx"
        # pandas only warns of rows that are longer than the header, and drops their last cells.
        with warnings.catch_warnings(action="error", category=pd.errors.ParserWarning):
            table = (_read_workbook if workbook else _read_text)(path, expected, ids)
    except ChoiceError:
        raise
    except pd.errors.ParserWarning as error:
        raise ChoiceError(
            f"Rows of `{path}` have more cells than its header. Is a decimal comma unquoted?"
        ) from error
    except UnicodeError as error:
        raise ChoiceError(f"`{path}` is not UTF-8 text. Save it as CSV UTF-8 or xlsx.") from error
    except (ValueError, OSError, EOFError, csv.Error, zipfile.BadZipFile) as error:
        raise ChoiceError(f"`{path}` cannot be read as a table: {error}") from error
    table = table.dropna(how="all")
    for name in ids:
        label = table.columns[locate("column", name, table.columns)]
        table[label] = _exact_ids(table[label])
    return table


def _header(rows: Sequence[Sequence[object]], expected: Sequence[str]) -> int:
    """Which of the candidate rows is the header: the first to name most of `expected`."""
    if not any(rows):
        raise ChoiceError("The file is empty.")
    wanted = {spelling(name) for name in expected}
    merit = [(len(wanted & {spelling(cell) for cell in row}), len(row) > 1) for row in rows]
    best = merit.index(max(merit))
    names = [str(cell).strip() for cell in rows[best] if str(cell).strip()]
    for name in [*expected, *names]:
        locate("column", name, names)
    return best


def _as_text(header: Sequence[object], ids: Sequence[str]) -> dict[str, type]:
    return {str(cell): str for cell in header if spelling(cell) in map(spelling, ids)}


def _read_workbook(path: Path, expected: Sequence[str], ids: Sequence[str]) -> pd.DataFrame:
    tops = pd.read_excel(path, None, header=None, nrows=HEADER_SEARCH_LINES, na_filter=False)
    places = [(sheet, line) for sheet, top in tops.items() for line in range(len(top))]
    candidates = [tops[sheet].iloc[line].tolist() for sheet, line in places]
    best = _header(candidates, expected)
    sheet, line = places[best]
    table = pd.read_excel(
        path,
        sheet,
        header=line,
        dtype=_as_text(candidates[best], ids),
        na_values=BLANKS,
        keep_default_na=False,
    )
    return table.set_axis(table.index + line + 2)


def find_header(source: Path | IO[bytes], expected: Sequence[str]) -> tuple[int, str, list[str]]:
    """A text file's header: how many lines precede it, its separator, and its cells."""
    # Splitting on NUL, which text never holds, gives whole lines, also from a compressed file.
    lines = pd.read_csv(
        source,
        sep="\0",
        names=["line"],
        nrows=HEADER_SEARCH_LINES,
        dtype=str,
        na_filter=False,
        skip_blank_lines=False,
        quoting=csv.QUOTE_NONE,
    )["line"]
    candidates = [
        next(csv.reader(io.StringIO(line), delimiter=separator, skipinitialspace=True), [])
        for line in lines
        for separator in SEPARATORS
    ]
    best = _header(candidates, expected)
    return best // len(SEPARATORS), SEPARATORS[best % len(SEPARATORS)], candidates[best]


def _read_text(path: Path, expected: Sequence[str], ids: Sequence[str]) -> pd.DataFrame:
    line, separator, header = find_header(path, expected)
    id_types = _as_text(header, ids)
    table = pd.read_csv(
        path,
        sep=separator,
        skiprows=line,
        # Beside semicolons a dot may group thousands, so the numbers wait for _read_numbers.
        dtype=str if separator == ";" else id_types,
        na_values=BLANKS,
        keep_default_na=False,
        skipinitialspace=True,
        skip_blank_lines=False,
        low_memory=False,
        index_col=False,
    )
    texts = table.select_dtypes("str").drop(columns=list(id_types))
    return table.assign(**_read_numbers(texts)).set_axis(table.index + line + 2)


def _read_numbers(texts: pd.DataFrame) -> dict[str, pd.Series]:
    """Convert the columns that hold numbers written with a decimal comma or point.

    `1.234` and `1,234` can each be read in two ways, so a mark counts as decimal only if some cell
    of the file proves it. A column left as text is refused, with its cell, when a formula uses it.
    """
    cells = {name: texts[name].str.strip() for name in texts}
    numbers: dict[str, pd.Series] = {}
    for mark in ".,":
        number = rf"[+-]?(\d+|\d*[{mark}]\d+)([eE][+-]?\d+)?"
        grouped = rf"[+-]?[1-9]\d{{0,2}}[{mark}]\d{{3}}"
        found = {name: c for name, c in cells.items() if c.dropna().str.fullmatch(number).all()}
        marked = {name: c.str.contains(mark, regex=False) for name, c in found.items()}
        proven = any((marked[name] & ~c.str.fullmatch(grouped)).any() for name, c in found.items())
        for name, c in found.items():
            if proven or not marked[name].any():
                numbers[name] = pd.to_numeric(c.str.replace(",", "."))
    return numbers


def _exact_ids(texts: pd.Series) -> pd.Series:
    """Ids as integers where no digit is lost by that, so that a file and a DataFrame sort alike."""
    texts = texts.str.strip()
    whole = texts.str.removesuffix(".0")
    return whole.astype("int64") if whole.str.fullmatch(r"0|-?[1-9]\d{0,17}").all() else texts
