"""Finding a table's header among titles and notes."""

import codecs
import csv
from collections import Counter
from collections.abc import Sequence
from typing import IO, Any, NamedTuple

import pandas as pd

from choicelens.data import assigning, names, numbers
from choicelens.data.missing import Missing, codes_for
from choicelens.errors import ChoiceError

SEPARATORS = ",;\t| "
SEARCH_LINES = 50
HEAD_BYTES = 2**22
# pandas' own list also has `None`, which is a common name for the alternative of not buying.
BLANKS = ["", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null"]
# Some columns' names, each with the question that Qualtrics writes under it.
QUALTRICS_QUESTIONS = {("responseid", "response id"), ("startdate", "start date")}


class Header(NamedTuple):
    """The header of a text file."""

    cells: list[str]
    separator: str
    lines: int  # up to its end
    size: int  # those lines' bytes

    def parse(self, rest: IO[bytes], **options: Any) -> Any:
        """Call `pd.read_csv` on the lines that follow this header."""
        options |= {"skipinitialspace": True, "index_col": False, "low_memory": False}
        return pd.read_csv(rest, sep=self.separator, names=self.cells, **options)


def merit(row: Sequence[object], expected: Sequence[str]) -> tuple[int, bool, int]:
    """How much a row looks like the header.

    First come the expected names in it, then whether it has several cells, and then how many of
    them could be names. A title has fewer of those than the header, and so has a row of numbers.
    """
    cells = {names.spelling(cell) for cell in row} - {""}
    worded = sum(cell[0].isalpha() for cell in cells)
    return len(cells & {names.spelling(name) for name in expected}), len(cells) > 1, worded


def checked(row: Sequence[object], expected: Sequence[str]) -> list[str]:
    """A header's cells as names of columns. Each must stand once, and the expected ones must."""
    cells = [" ".join(str(cell).split()) for cell in row]
    named = [cell for cell in cells if cell]
    if not named:
        raise ChoiceError("The file is empty.")
    repeated = [name for name, count in Counter(named).items() if count > 1]
    for name in [*expected, *repeated]:
        names.locate("column", name, named)  # which refuses a name that is missing or repeated
    return [cell or f"Unnamed: {i}" for i, cell in enumerate(cells)]


def find_header(head: bytes, expected: Sequence[str]) -> Header:
    """The first record of a text file's first bytes that names most of the `expected` columns."""
    lines = head.splitlines(keepends=True)[: 2 * SEARCH_LINES]
    decoder = codecs.getincrementaldecoder("utf-8-sig")()  # the head may end within a letter
    texts = [decoder.decode(line) for line in lines]
    candidates = []
    for start in range(min(len(texts), SEARCH_LINES)):
        for separator in SEPARATORS:
            reader = csv.reader(texts[start:], delimiter=separator, skipinitialspace=True)
            cells = next(reader)  # a quoted cell may run over several lines
            end = start + reader.line_num
            candidates.append(Header(cells, separator, end, sum(map(len, lines[:end]))))

    def rank(header: Header) -> tuple[int, ...]:
        """As `merit`, but any other separator beats a space, which prose has too."""
        matches, has_cells, worded = merit(header.cells, expected)
        return matches, has_cells and header.separator != " ", has_cells, worded

    best = max(candidates, key=rank, default=Header([], ",", 0, 0))
    return best._replace(cells=checked(best.cells, expected))


def numbered(table: pd.DataFrame, start: int) -> pd.DataFrame:
    """The table, indexed by each row's number in its file."""
    return table.set_axis(pd.Index(table.index + start, name=assigning.ROW_IN_FILE))


def keeps_words(cells: pd.Series, missing: Missing) -> bool:
    """Whether `NA` is a label in this column: it holds words, and is said to have no codes."""
    if codes_for(missing, cells.name) != [] or cells.dtype.kind != "O":
        return False
    return not numbers.mostly_numeric(*names.categories(cells[~cells.isin(BLANKS)].dropna()))


def further_header_rows(table: pd.DataFrame) -> int:
    """How many rows Qualtrics has put under the header: the questions, and then their ids."""
    top = [[names.spelling(cell) for cell in row] for row in table.head(2).to_numpy(object)]
    for position, row in enumerate(top):
        if any(cell.startswith(('{"importid"', "{'importid'")) for cell in row):
            return position + 1
    pairs = zip(map(names.spelling, table.columns), top[0] if top else [], strict=False)
    return 1 if any(pair in QUALTRICS_QUESTIONS for pair in pairs) else 0
