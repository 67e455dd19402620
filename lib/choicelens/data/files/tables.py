"""From a file of any format, or a DataFrame, to a table whose numbers are numbers."""

import os
from pathlib import Path

import pandas as pd

from choicelens.data import ids, names, numbers
from choicelens.data.files import archives, headers, text
from choicelens.data.files.workbooks import read_workbook
from choicelens.data.layout import IfPresent, Layout
from choicelens.data.missing import blanked
from choicelens.errors import ChoiceError

type TableSource = pd.DataFrame | str | os.PathLike[str]

UNREAD_FORMATS = {
    ".xls": "an old Excel workbook",
    ".xlsb": "a binary Excel workbook",
    ".ods": "an OpenDocument spreadsheet",
    ".numbers": "a Numbers spreadsheet",
    **dict.fromkeys([".sav", ".zsav", ".por"], "an SPSS file"),
    **dict.fromkeys([".sas7bdat", ".xpt"], "a SAS file"),
    **dict.fromkeys([".rds", ".rda", ".rdata"], "an R data file"),
    **dict.fromkeys([".json", ".jsonl"], "JSON"),
    **dict.fromkeys([".pkl", ".pickle"], "a pickle"),
    **dict.fromkeys([".feather", ".arrow"], "an Arrow (Feather) file"),
    **dict.fromkeys([".h5", ".hdf5"], "an HDF5 file"),
    **dict.fromkeys([".7z", ".rar", ".lz4"], "a 7z, RAR or LZ4 archive"),
    ".mat": "a MATLAB file",
}


def read_table(source: TableSource, layout: Layout) -> pd.DataFrame:
    """Read a table, with its codes for missing values made blank.

    A file's index holds each row's number in the file, for messages. Its ids keep every digit.
    """
    if isinstance(source, pd.DataFrame):
        table = source.assign()  # a copy, which pandas puts off if it has copy-on-write
    elif isinstance(source, str | os.PathLike):
        table = _read_file(Path(source), layout).dropna(how="all")
    else:
        raise ChoiceError(f"Pass a pandas DataFrame or a path, not a {type(source).__name__}.")
    table = _with_index_as_columns(table, layout.required)
    skipped = headers.further_header_rows(table)
    table = table.iloc[skipped:]
    if len(table) == 0:
        raise ChoiceError("The table has no rows.")
    labels = [*layout.ids, *layout.image_columns, *filter(None, [layout.alt])]
    table = blanked(table, layout.missing, spared=labels)
    # A DataFrame's types are the user's own, unless the options or a Qualtrics header say more.
    if isinstance(source, pd.DataFrame) and not (skipped or layout.marks or layout.missing):
        return table
    for position, (name, cells) in enumerate(table.items()):
        if names.among(name, layout.ids):
            table.isetitem(position, ids.exact_ids(cells))
        elif names.may_hold_text(cells):
            table.isetitem(position, numbers.converted(cells, layout.marks))
    return blanked(table, layout.missing, labels)  # again, since `-99,0` is only now a number


def _read_file(path: Path, layout: Layout) -> pd.DataFrame:
    if not path.is_file():
        raise ChoiceError(f"There is no file `{path}`.")
    suffix = path.suffix.lower()
    if suffix in UNREAD_FORMATS:
        raise ChoiceError(
            f"`{path}` is {UNREAD_FORMATS[suffix]} ({path.suffix}), which is not read. Save it as "
            "CSV UTF-8 or xlsx, or read it with pandas and pass the DataFrame."
        )
    reader = READERS.get(suffix, text.read_text)
    if layout.sheet and not isinstance(layout.sheet, IfPresent) and reader is not read_workbook:
        raise ChoiceError(f"`sheet` is for workbooks, and `{path}` is not one.")
    archives.check_size(path, path.stat().st_size)
    try:
        return reader(path, layout)
    except ChoiceError:
        raise
    except UnicodeError as error:
        raise ChoiceError(f"`{path}` is not UTF-8 text. Save it as CSV UTF-8 or xlsx.") from error
    except archives.READ_ERRORS as error:
        raise ChoiceError(f"`{path}` cannot be read as a table: {error}") from error


def _read_parquet(path: Path, layout: Layout) -> pd.DataFrame:
    """Read a Parquet file, unless it would be too large at eight bytes a cell."""
    from pyarrow import parquet

    facts = parquet.read_metadata(path)
    archives.check_size(path, 8 * facts.num_rows * facts.num_columns)
    return pd.read_parquet(path)


def _read_stata(path: Path, layout: Layout) -> pd.DataFrame:
    """Labelled values become categories, unless only some have labels, as a refusal may."""
    table = pd.read_stata(path)
    for name, cells in table.select_dtypes("category").items():
        if not all(isinstance(label, str) for label in cells.cat.categories):
            table[name] = cells.astype(object)
    return headers.numbered(table, 1)


def _with_index_as_columns(table: pd.DataFrame, required: list[str]) -> pd.DataFrame:
    """The table, with a column for each level of its index if the layout needs one of them."""
    levels = [x for x in table.index.names if x is not None and not names.among(x, table.columns)]
    return table.reset_index(levels) if any(names.among(x, required) for x in levels) else table


READERS = {".parquet": _read_parquet, ".dta": _read_stata}
READERS |= dict.fromkeys([".xlsx", ".xlsm"], read_workbook)
