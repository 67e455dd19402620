"""A sweep's points gathered into tidy tables and one figure."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

import pandas as pd

from choicelens import plots
from choicelens.batch import snapshot, table_text
from choicelens.batch.sweep_point import Result
from choicelens.plots.figures import as_png

TABLE_FILE, FIGURE_FILE = "results.csv", "results.png"
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")
LONGEST_NAME = 50  # letters of up to four bytes, where a file's name may have 255 bytes
LONGEST_LABEL = 60  # letters, beyond which a label leaves the plot no room


def files(done: Sequence[Result], varied: Sequence[str], notebook: str) -> dict[str, bytes]:
    """The reports, by file name.

    The first table that the notebook records is `results.csv`, and others get their own names. A
    point that lacks the first table has a row there all the same.
    """
    if not done:
        return {}
    first, *further = dict.fromkeys(name for result in done for name in result.tables) or [""]
    parts = {TABLE_FILE: [_rows(r, r.tables.get(first, pd.DataFrame(index=[0]))) for r in done]}
    for name, file in _file_names(further).items():
        parts[file] = [_rows(r, r.tables[name]) for r in done if name in r.tables]
    tables = {file: pd.concat(rows, ignore_index=True) for file, rows in parts.items()}
    reports = {file: _csv(table) for file, table in tables.items()}
    runs = tables[TABLE_FILE].infer_objects()
    if len(runs):
        labels = {name for result in done for name in [*result.parameters, *result.facts]}
        recorded = runs[[name for name in runs if name not in labels]]
        reports[FIGURE_FILE] = _figure(runs, recorded, varied, notebook)
    return reports


def _file_names(names: Sequence[str]) -> dict[str, str]:
    """Names that a disk would not tell apart get a digest each."""
    stems = {name: re.sub(r"\W", "-", name)[:LONGEST_NAME] for name in names}
    uses = Counter(stem.casefold() for stem in stems.values())
    for name, stem in stems.items():
        if uses[stem.casefold()] > 1:
            stems[name] = f"{stem}-{snapshot.digest(name)}"
    return {name: f"results-{stem}.csv" for name, stem in stems.items()}


def _rows(result: Result, table: pd.DataFrame) -> pd.DataFrame:
    """A table between its point's parameters and facts, with no two columns of one name."""
    # As objects, so that a whole number stays whole beside another point's missing value.
    table = table_text.flattened(table).astype(object)
    taken = set(result.parameters)

    def unused(name: str, prefix: str) -> str:
        while name in taken:
            name = prefix + name
        taken.add(name)
        return name

    facts = [unused(name, "run_") for name in result.facts]
    recorded = [unused(name, "recorded_") for name in table.columns]
    rows = table.to_numpy()
    cells = [[*result.parameters.values(), *row, *result.facts.values()] for row in rows]
    return pd.DataFrame(cells, columns=[*result.parameters, *recorded, *facts], dtype=object)


def _csv(table: pd.DataFrame) -> bytes:
    cells = [[_inert(cell) for cell in row] for row in table.to_numpy()]
    table = pd.DataFrame(cells, columns=[_inert(name) for name in table.columns], dtype=object)
    # The writer leaves a lone carriage return unquoted, and a spreadsheet starts a row there.
    has_return = any("\r" in str(cell) for row in [table.columns, *cells] for cell in row)
    quoting = csv.QUOTE_NONNUMERIC if has_return else csv.QUOTE_MINIMAL
    return table.to_csv(index=False, quoting=quoting).encode()


def _inert(cell: Any) -> Any:
    """A spreadsheet would run text that starts like a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(FORMULA_STARTS) else cell


def _figure(runs: pd.DataFrame, recorded: pd.DataFrame, varied: Sequence[str], name: str) -> bytes:
    """The first measure against the parameter with the most values, or else against the rows."""
    numbers = recorded.select_dtypes(["integer", "floating"], exclude="timedelta")
    seconds = "run_seconds" if "run_seconds" in runs else "seconds"
    measure = next((column for column in numbers if column != "index"), seconds)
    varied = sorted(set(varied) - {"seed"}, key=lambda key: (-runs[key].nunique(), key))
    texts = [name for name in recorded if pd.api.types.infer_dtype(recorded[name]) == "string"]
    x, *by = [*varied, *texts] or ["seed"]
    sources = ", ".join(runs["source"].map(str).unique()) if "source" in runs else ""
    note = f", {sources.replace('builtin', 'built-in or simulated')} data" if sources else ""
    runs = runs.assign(**{column: _labels(runs[column]) for column in [x, *by]})
    return as_png(plots.sweep(runs, x, measure, by, title=f"{name}: {measure} by {x}{note}"))


def _labels(values: pd.Series) -> pd.Series:
    """Numbers as they are, and anything else as text that fits and stays distinct."""
    if pd.api.types.is_numeric_dtype(values):
        return values
    texts = values.map(str)
    long = {text: i for i, text in enumerate(texts.unique(), start=1) if len(text) > LONGEST_LABEL}
    return texts.replace({text: f"{text[:LONGEST_LABEL]}… ({i})" for text, i in long.items()})
