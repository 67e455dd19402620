"""Reading delimited text."""

import csv
import io
import re
import warnings
from pathlib import Path
from typing import Any

import pandas as pd

from choicelens.data import names, numbers
from choicelens.data.files import archives, headers
from choicelens.data.files.headers import BLANKS, HEAD_BYTES, Header
from choicelens.data.layout import Layout
from choicelens.errors import ChoiceError

ROW_NAMES = "Unnamed: row names"


def read_text(path: Path, layout: Layout) -> pd.DataFrame:
    """Read a text file. A column stays text unless its cells show how its numbers are written."""
    content = archives.content(path)
    header = headers.find_header(content[:HEAD_BYTES], layout.required)
    if _has_row_names(content, header):
        header = header._replace(cells=[ROW_NAMES, *header.cells])
    ids = [cell for cell in header.cells if names.among(cell, layout.ids)]
    try:
        table = _parsed(content, header, dtype=dict.fromkeys(ids, str))
    except (pd.errors.ParserWarning, pd.errors.ParserError) as error:
        raise _malformed(path, content, header) from error

    # pandas takes every point for a decimal one, but `1.220` may be 1220.
    doubtful = [name for name in table if table[name].dtype.kind == "f"]
    if doubtful and "." in layout.marks.decimals:
        top = _parsed(content, header, dtype=str, usecols=doubtful, nrows=numbers.SAMPLE_CELLS)
        doubtful = [name for name in doubtful if not numbers.proves_decimal_point(top[name])]
    if doubtful and layout.marks.decimals != ["."]:
        table[doubtful] = _parsed(content, header, dtype=str, usecols=doubtful)[doubtful]
    worded = [name for name in table if headers.keeps_words(table[name], layout.missing)]
    if worded:
        table[worded] = _parsed(content, header, dtype=str, usecols=worded, blanks=[""])[worded]
    table = headers.numbered(table, header.lines + 1)
    if b'"' in content:
        _refuse_swallowed_rows(path, table, header.separator)
    return table


def _parsed(
    content: bytes, header: Header, blanks: list[str] = BLANKS, **options: Any
) -> pd.DataFrame:
    """The rows under the header, as pandas reads them with these options."""
    body = io.BytesIO(content)
    body.seek(header.size)
    options |= {"keep_default_na": False, "skip_blank_lines": False}
    # pandas only warns of rows that are longer than the header, and drops their last cells.
    with warnings.catch_warnings(action="error", category=pd.errors.ParserWarning):
        return header.parse(body, na_values=blanks, **options)


def _has_row_names(content: bytes, header: Header) -> bool:
    """Whether the rows begin as R's `write.table` has them: a quoted name with no heading."""
    line = b"".join(content[header.size : HEAD_BYTES].splitlines()[:1]).decode(errors="replace")
    cells = next(csv.reader([line], delimiter=header.separator))
    one_more = len(cells) == len(header.cells) + 1 and cells[-1] != ""
    return one_more and line.startswith('"') and line.count('"') < 2 * len(cells)


def _malformed(path: Path, content: bytes, header: Header) -> ChoiceError:
    """The error for a file that pandas cannot split into rows, with the line at fault."""
    text = io.TextIOWrapper(io.BytesIO(content[header.size :]), "utf-8", newline="")
    reader = csv.reader(text, delimiter=header.separator, skipinitialspace=True)
    start = following = header.lines + 1  # the first lines of this record and of the next
    try:
        for cells in reader:
            start = following
            following = header.lines + reader.line_num + 1
            if len(cells) > len(header.cells) and following == start + 1 and any(cells):
                return ChoiceError(
                    f"Line {start} of `{path}` has more cells than its header. Is a decimal comma "
                    "unquoted, or does the line begin with one of R's row names?"
                )
            if len(cells) > len(header.cells):
                break
    except csv.Error:  # a cell longer than any text
        start = following
    return _stray_quote(path, start)


def _refuse_swallowed_rows(path: Path, table: pd.DataFrame, separator: str) -> None:
    """Refuse a cell that holds whole rows, as it does between two stray quotation marks."""
    numeric_cell = rf"[\r\n{re.escape(separator)}]\s*-?\d[\d.,]*{re.escape(separator)}"
    for _, cells in table.select_dtypes(exclude=["number", "bool"]).items():
        texts = cells.astype(str)  # a column of True, False and blanks is not text yet
        broken = texts[texts.str.contains("[\r\n]", na=False)]
        long_enough = broken[broken.str.count(re.escape(separator)) >= table.shape[1] - 1]
        swallowing = long_enough.str.contains(numeric_cell)
        if swallowing.any():
            raise _stray_quote(path, swallowing.idxmax())


def _stray_quote(path: Path, line: int) -> ChoiceError:
    return ChoiceError(
        f"A quotation mark in line {line} of `{path}` is not closed there, so the rows after it "
        "would be lost inside one cell. Remove the stray quote."
    )
