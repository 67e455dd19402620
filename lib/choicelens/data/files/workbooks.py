"""Reading a sheet of an Excel workbook."""

import zipfile
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from choicelens.data import names
from choicelens.data.files import archives, headers
from choicelens.data.layout import IfPresent, Layout
from choicelens.errors import ChoiceError, listing

MAX_SHEET_CELLS = 50_000_000


class Candidate(NamedTuple):
    """The row of a sheet that looks most like the header."""

    merit: tuple[int, bool, int]  # see `headers.merit`
    names: set[str]
    line: int  # from zero
    sheet: Any


def read_workbook(path: Path, layout: Layout) -> pd.DataFrame:
    """Read the sheet that was named, or else the visible one that has the expected columns."""
    import openpyxl

    with zipfile.ZipFile(path) as archive:
        archives.check_size(path, sum(member.file_size for member in archive.infolist()))
    with closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book:
        sheets = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
        titles = [sheet.title for sheet in book.worksheets]
        optional = isinstance(layout.sheet, IfPresent) and not names.among(layout.sheet, titles)
        if layout.sheet is not None and not optional:
            sheets = [book.worksheets[names.locate("sheet", layout.sheet, titles)]]
        best = _best([_candidate(sheet, layout.required) for sheet in sheets], path)
        rows = list(islice(_rows(best.sheet), best.line, None))
    width = max(map(len, rows), default=0)
    rows = [row + [None] * (width - len(row)) for row in rows]
    columns = headers.checked(_texts(rows[0]) if rows else [], layout.required)
    table = pd.DataFrame(rows, dtype=object).iloc[1:].set_axis(columns, axis=1)
    worded = [headers.keeps_words(cells, layout.missing) for _, cells in table.items()]
    blank = table.isin(headers.BLANKS) & ~np.array(worded)
    return headers.numbered(table.mask(blank).infer_objects(), best.line + 1)


def _rows(sheet: Any) -> Iterator[list[Any]]:
    """A sheet's rows, each up to its last value, while they stay within the limit."""
    sheet.reset_dimensions()  # what a file says of its own extent is often wrong
    width = 0
    for number, cells in enumerate(sheet.iter_rows(values_only=True), 1):
        row = list(cells)
        while row and row[-1] is None:
            row.pop()
        width = max(width, len(row))
        if row and number * width > MAX_SHEET_CELLS:
            raise ChoiceError(
                f"The sheet `{sheet.title}` reaches row {number:,} and column {width:,}, which is "
                f"over the limit of {MAX_SHEET_CELLS:,} cells. Delete what lies outside the table."
            )
        yield row


def _texts(row: list[Any]) -> list[str]:
    return ["" if cell is None else str(cell) for cell in row]


def _candidate(sheet: Any, expected: list[str]) -> Candidate:
    rows = [_texts(row) for row in islice(_rows(sheet), headers.SEARCH_LINES)] or [[]]
    merits = [headers.merit(row, expected) for row in rows]
    line = merits.index(max(merits))
    return Candidate(merits[line], set(map(names.spelling, rows[line])) - {""}, line, sheet)


def _best(candidates: list[Candidate], path: Path) -> Candidate:
    """The candidate with the most merit, unless another has mostly the same columns."""
    # A codebook names the columns too, but one to a row.
    best = max(candidates, key=lambda candidate: candidate.merit)
    rivals = [candidate for candidate in candidates if candidate.merit[0] == best.merit[0]]
    alike = [x.sheet.title for x in rivals if 2 * len(x.names & best.names) > len(best.names)]
    if len(alike) > 1:
        raise ChoiceError(
            f"The sheets {listing(alike)} of `{path}` all have these columns. Name one with "
            "`sheet=`, or put all the rows on one."
        )
    return best
