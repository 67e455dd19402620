"""How a notebook hands over its result, and shows the stored one from real data."""

import platform
import sys
from importlib.metadata import version
from pathlib import Path
from typing import Any

import nbformat
import pandas as pd
from IPython.display import display

from choicelens.batch import table_text
from choicelens.batch.kernel import RECORD_EVENT
from choicelens.errors import ChoiceError
from choicelens.paths import course_folder

__all__ = ["median_and_range", "record", "recorded", "stored", "versions"]

MEDIA_TYPE = "application/vnd.choicelens.result+json"
RESULT_FILE = "result.json"  # of one point of a sweep
PACKAGES = ["choicelens", "numpy", "pandas", "scipy", "torch"]


def record(name: str, table: pd.DataFrame | pd.Series) -> None:
    """Keep a table, unseen and at full precision, in the output of the running notebook.

    Parameters
    ----------
    name : str
        Any text. A notebook may use each name once.
    table : pandas.DataFrame or pandas.Series
        Its index, labels and types are kept. A cell that is no number, text, truth value or time
        is kept as its text.

    Raises
    ------
    ChoiceError
        If the name is not text, or the table is not one of pandas'.
    """
    if not isinstance(name, str) or not isinstance(table, pd.DataFrame | pd.Series):
        raise ChoiceError(
            "`record` takes a name and a DataFrame, and was given "
            f"`{type(name).__name__}` and `{type(table).__name__}`."
        )
    sys.audit(RECORD_EVENT, name)  # so that a run notices if this output is cleared
    display({MEDIA_TYPE: {"name": name, **table_text.encode(pd.DataFrame(table))}}, raw=True)


def recorded(notebook: Path) -> dict[str, pd.DataFrame]:
    """The tables that an executed notebook recorded.

    Parameters
    ----------
    notebook : pathlib.Path

    Returns
    -------
    dict
        Each table as it was given to `record`, by its name.

    Raises
    ------
    ChoiceError
        If two tables have one name.
    """
    return {name: table_text.decode(text) for name, text in recorded_text(notebook).items()}


def recorded_text(notebook: Path) -> dict[str, Any]:
    """Those tables as `table_text` encodes them."""
    outputs = [o for cell in nbformat.read(notebook, 4).cells for o in cell.get("outputs", [])]
    tables = {}
    for found in (o["data"][MEDIA_TYPE] for o in outputs if MEDIA_TYPE in o.get("data", {})):
        if (name := found.pop("name")) in tables:
            raise ChoiceError(
                f"Two tables were recorded as `{name}`. Name them apart, or join them with "
                "`pd.concat` and record that."
            )
        tables[name] = found.get("csv", found)
    return tables


def versions() -> dict[str, str]:
    """Of Python and of the packages on which a result depends."""
    return {"python": platform.python_version()} | {name: version(name) for name in PACKAGES}


def stored(name: str) -> pd.DataFrame:
    """A table that `make reproduce` made from real data."""
    path = course_folder("reports") / f"{name}.csv"
    if not path.is_file():
        raise ChoiceError(f"There is no stored result `{name}`. `make reproduce` writes it.")
    return table_text.from_csv(path.read_text("utf-8"))


def median_and_range(runs: pd.DataFrame, by: str, digits: dict[str, int]) -> pd.DataFrame:
    """Summarise repeated runs, with a column for each measure in `digits`."""

    def cell(values: pd.Series) -> str:
        if values.isna().any():
            return "–" if values.isna().all() else f"none in {values.isna().sum()} of {len(values)}"
        low, middle, high = (
            f"{x:.{digits[str(values.name)]}f}" for x in values.quantile([0, 0.5, 1])
        )
        return middle if low == high else f"{middle} ({low} to {high})"

    return runs.groupby(by, sort=False)[list(digits)].agg(cell)
