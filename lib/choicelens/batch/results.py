"""How a notebook hands over its result, and shows the stored one from real data."""

import io
import platform
from importlib.metadata import version
from pathlib import Path

import nbformat
import pandas as pd
from IPython.display import display

from choicelens.checkout import course_folder
from choicelens.errors import ChoiceError

MEDIA_TYPE = "application/vnd.choicelens.result+json"
RESULT_FILE = "result.json"  # of one point of a sweep
PACKAGES = ["choicelens", "numpy", "pandas", "scipy", "torch"]


def record(name: str, table: pd.DataFrame) -> None:
    """Keep a table, unseen and at full precision, in the output of the running notebook."""
    display({MEDIA_TYPE: {"name": name, "csv": table.to_csv(index=False)}}, raw=True)


def recorded(notebook: Path) -> dict[str, pd.DataFrame]:
    """The tables that an executed notebook recorded."""
    return {name: pd.read_csv(io.StringIO(text)) for name, text in recorded_text(notebook).items()}


def recorded_text(notebook: Path) -> dict[str, str]:
    """Those tables as CSV."""
    outputs = [o for cell in nbformat.read(notebook, 4).cells for o in cell.get("outputs", [])]
    found = [o["data"][MEDIA_TYPE] for o in outputs if MEDIA_TYPE in o.get("data", {})]
    return {result["name"]: result["csv"] for result in found}


def versions() -> dict[str, str]:
    """Of Python and of the packages on which a result depends."""
    return {"python": platform.python_version()} | {name: version(name) for name in PACKAGES}


def stored(name: str) -> pd.DataFrame:
    """A table that `make reproduce` made from real data."""
    path = course_folder("reports") / f"{name}.csv"
    if not path.is_file():
        raise ChoiceError(f"There is no stored result `{name}`. `make reproduce` writes it.")
    return pd.read_csv(path)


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
