"""How a notebook hands over its result, and shows the stored one from real data."""

import platform
import sys
from importlib.metadata import version
from pathlib import Path
from typing import Any

import nbformat
import pandas as pd
from IPython.display import display

from choicelens.batch import kernel, table_text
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

    Examples
    --------
    In a notebook's cell, from where `choicelens sweep` gathers the table. Elsewhere, IPython prints
    what it would have kept.

    >>> import choicelens as cl
    >>> fit = cl.mnl("price + quality", cl.simulate.confounded(200))
    >>> cl.results.record("coefficients", fit.params)
    {'application/vnd.choicelens.result+json': {'name': 'coefficients', ...}}
    """
    if not isinstance(name, str) or not isinstance(table, pd.DataFrame | pd.Series):
        raise ChoiceError(
            "`record` takes a name and a DataFrame, and was given "
            f"`{type(name).__name__}` and `{type(table).__name__}`."
        )
    sys.audit(kernel.RECORD_EVENT, name)  # so that a run notices if this output is cleared
    display({MEDIA_TYPE: {"name": name, **table_text.encode(pd.DataFrame(table))}}, raw=True)


def recorded(notebook: str | Path) -> dict[str, pd.DataFrame]:
    """The tables that an executed notebook recorded.

    Parameters
    ----------
    notebook : str or pathlib.Path
        An `.ipynb` file with its outputs, as `choicelens run` writes it.

    Returns
    -------
    dict of str to pandas.DataFrame
        Each table as it was given to `record`, by its name.

    Raises
    ------
    ChoiceError
        If two tables have one name.

    Examples
    --------
    >>> import choicelens as cl
    >>> from choicelens.cli import main
    >>> from pathlib import Path
    >>> code = "import choicelens as cl; cl.results.record('t', cl.results.stored('snacks'))"
    >>> _ = Path("mine.py").write_text(code)
    >>> status = main(["run", "mine.py", "--out", "out"])
    out...mine.ipynb
    >>> list(cl.results.recorded("out/mine.ipynb")["t"])
    [...'model', 'bid', 'se'...]
    """
    return {name: table_text.decode(text) for name, text in recorded_text(notebook).items()}


def recorded_text(notebook: str | Path) -> dict[str, Any]:
    """The tables that an executed notebook recorded, as `table_text` encodes them."""
    outputs = [o for cell in nbformat.read(notebook, 4).cells for o in cell.get("outputs", [])]
    tables = {}
    for found in (o["data"][MEDIA_TYPE] for o in outputs if MEDIA_TYPE in o.get("data", {})):
        name = found.pop("name")
        if name in tables:
            raise ChoiceError(
                f"Two tables were recorded as `{name}`. Name them apart, or join them with "
                "`pd.concat` and record that."
            )
        tables[name] = found.get("csv", found)
    return tables


def versions() -> dict[str, str]:
    """The versions of Python and of the packages on which a result depends.

    Returns
    -------
    dict of str to str
        Each version, by the package's name.

    Examples
    --------
    >>> import choicelens as cl
    >>> list(cl.results.versions())
    ['python', 'choicelens', 'numpy', 'pandas', 'scipy', 'torch']
    """
    return {"python": platform.python_version()} | {name: version(name) for name in PACKAGES}


def stored(name: str) -> pd.DataFrame:
    """A table of the project's published results, as `make reproduce` made it.

    Parameters
    ----------
    name : str
        The name of a CSV file in `reports/`, without its suffix, such as "table1" or "figure4".

    Returns
    -------
    pandas.DataFrame
        The table. `reports/provenance.json` says whether its data were real or simulated.

    Raises
    ------
    ChoiceError
        If there is no such table.

    Examples
    --------
    >>> import choicelens as cl
    >>> cl.results.stored("figure5")["model"].unique().tolist()
    ['joint', 'joint, refitted', 'orthogonal', 'oracle']
    """
    path = course_folder("reports") / f"{name}.csv"
    if not path.is_file():
        raise ChoiceError(f"There is no stored result `{name}`. `make reproduce` writes it.")
    return table_text.from_csv(path.read_text("utf-8"))


def median_and_range(runs: pd.DataFrame, by: str, digits: dict[str, int]) -> pd.DataFrame:
    """Summarise repeated runs as text: each measure's median, with its range in brackets.

    Parameters
    ----------
    runs : pandas.DataFrame
        A row for each run. A missing value is a withheld one.
    by : str
        The column whose values get a row each.
    digits : dict of str to int
        The columns to summarise, each with its number of decimals.

    Returns
    -------
    pandas.DataFrame
        A column for each measure. A cell is a dash if every run withheld the value, and says how
        many did if only some.

    Examples
    --------
    >>> import choicelens as cl
    >>> import pandas as pd
    >>> runs = pd.DataFrame({"model": ["a"] * 3 + ["b"] * 2, "loss": [0.5, 0.6, 0.9, 0.4, None]})
    >>> cl.results.median_and_range(runs, "model", {"loss": 1})["loss"].to_dict()
    {'a': '0.6 (0.5 to 0.9)', 'b': 'none in 1 of 2'}
    """

    def cell(values: pd.Series) -> str:
        if values.isna().any():
            return "–" if values.isna().all() else f"none in {values.isna().sum()} of {len(values)}"
        decimals = digits[str(values.name)]
        low, middle, high = (f"{x:.{decimals}f}" for x in values.quantile([0, 0.5, 1]))
        return middle if low == high else f"{middle} ({low} to {high})"

    return runs.groupby(by, sort=False)[list(digits)].agg(cell)
