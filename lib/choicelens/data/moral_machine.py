"""Reading Moral Machine responses (Awad et al. 2018), from the US sample or the official files."""

import os
import tarfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import IO

import numpy as np
import pandas as pd

from choicelens.data.choice_data import ChoiceData
from choicelens.data.dilemmas import CHARACTERS, MOST_CHARACTERS, SIDES, as_choice_data
from choicelens.data.downloads import fetch
from choicelens.data.files import find_header
from choicelens.data.names import locate
from choicelens.errors import ChoiceError

MOST_ANSWERS = 100  # more than this, and the paper suspects a bot
CHUNK_ROWS = 200_000
IDS = ["ResponseID", "UserID"]
# Each numeric column, with the largest of the whole numbers from zero that it may hold.
LARGEST = {
    **dict.fromkeys(["Intervention", "Saved", "PedPed", "Barrier"], 1),
    "CrossingSignal": 2,
    **dict.fromkeys(CHARACTERS, MOST_CHARACTERS),
}


def moral_machine(
    path: str | os.PathLike[str] | None = None,
    *,
    survey: str | os.PathLike[str] | None = None,
    pedestrians_only: bool = True,
    sample: int | None = None,
    seed: int = 0,
) -> ChoiceData:
    """Real Moral Machine dilemmas, filtered as by Sifringer and Alahi (2023).

    With no `path`, reads the US sample. Otherwise `path` is the official `SharedResponses` file,
    and `survey` the `SharedResponsesSurvey` file, whose respondents alone are kept. `sample` draws
    that many dilemmas (the paper: 40,000). The result's `dropped` counts the rows left out.
    """
    label = "Moral Machine, US sample" if path is None else f"Moral Machine, {Path(path).name}"
    responses = fetch("moral_machine_us_sample.csv.gz") if path is None else Path(path)
    takers = None if survey is None else _survey_takers(Path(survey))
    dropped: Counter[str] = Counter()

    def keep(rows: pd.DataFrame, good: pd.Series | np.ndarray, otherwise: str) -> pd.DataFrame:
        dropped[otherwise] += int((~good).sum())
        return rows[good]

    parts = []
    for chunk in _chunks(responses, [*IDS, *LARGEST]):
        numbers = chunk[list(LARGEST)].apply(pd.to_numeric, errors="coerce")
        valid = (numbers.ge(0) & numbers.le(pd.Series(LARGEST)) & (numbers % 1 == 0)).all(axis=1)
        valid &= numbers[CHARACTERS].sum(axis=1).between(1, MOST_CHARACTERS)
        valid &= chunk[IDS].notna().all(axis=1)
        rows = keep(chunk[IDS].join(numbers), valid, "an empty or invalid cell")
        rows = rows.astype(dict.fromkeys(LARGEST, "int8"))
        if takers is not None:
            rows = keep(rows, takers.get_indexer(rows["UserID"]) >= 0, "did not take the survey")
        parts.append(rows)
    rows = pd.concat(parts, ignore_index=True)
    rows = keep(rows, ~rows.duplicated(), "a repeat of another row")
    answers = rows.groupby("UserID")["ResponseID"].transform("nunique")
    rows = keep(rows, answers <= MOST_ANSWERS, f"a respondent with over {MOST_ANSWERS} answers")
    pairs = rows.groupby("ResponseID")
    size = pairs["Saved"].transform("size")
    coherent = (pairs[["Intervention", "Saved"]].transform("sum") == 1).all(axis=1) & (size == 2)
    coherent &= (pairs[["UserID", "PedPed"]].transform("nunique") == 1).all(axis=1)
    rows = keep(rows, size > 1, "no row for the other side")
    rows = keep(rows, coherent[rows.index], "the two sides contradict each other")
    if pedestrians_only:
        rows = keep(rows, rows["PedPed"] == 1, "passengers on one side")
    if sample is not None:
        ids = rows["ResponseID"].drop_duplicates().sort_values()
        if not 0 < sample <= len(ids):
            raise ChoiceError(f"`sample` must lie between 1 and the {len(ids):,} dilemmas kept.")
        drawn = ids.sample(sample, random_state=seed)
        rows = keep(rows, rows["ResponseID"].isin(drawn), "not drawn for the sample")
    counts = pd.Series(dropped, name="rows dropped")
    if rows.empty:
        raise ChoiceError(f"No dilemma is left in `{responses}`. Rows dropped: {dict(+dropped)}.")
    return replace(as_choice_data(_tidy(rows)), label=label, dropped=counts)


def _tidy(rows: pd.DataFrame) -> pd.DataFrame:
    # Wide integers, so that nobody's arithmetic on the counts overflows.
    table = rows.astype(dict.fromkeys(LARGEST, "int64"))
    table["side"] = np.array(SIDES)[table["Intervention"]]
    table["CrossingSignal"] = table["CrossingSignal"].replace(2, -1)
    table = table.sort_values(["ResponseID", "side"], ignore_index=True)
    return table[[*IDS, "side", "Saved", "Barrier", "CrossingSignal", *CHARACTERS]]


def _survey_takers(path: Path) -> pd.Index:
    users = [chunk["UserID"].dropna().drop_duplicates() for chunk in _chunks(path, ["UserID"])]
    return pd.Index(pd.concat(users).unique())


def _chunks(path: Path, columns: list[str]) -> Iterator[pd.DataFrame]:
    """Some columns of a CSV file, plain or in a compressed archive, a run of rows at a time."""
    if not path.is_file():
        raise ChoiceError(f"There is no file `{path}`.")
    try:
        with _opened(path) as source:
            line, separator, header = find_header(source, columns)
        named = {header[locate("column", name, header)]: name for name in columns}
        with _opened(path) as source:
            for raw in pd.read_csv(
                source,
                sep=separator,
                skiprows=line,
                usecols=list(named),
                dtype={cell: str for cell, name in named.items() if name in IDS},
                skipinitialspace=True,
                chunksize=CHUNK_ROWS,
                low_memory=False,
            ):
                chunk = raw.rename(columns=named)
                # One file writes an id as 123 and another as 123.0.
                yield chunk.assign(UserID=chunk["UserID"].str.removesuffix(".0"))
    except (ValueError, OSError, EOFError, tarfile.TarError) as error:
        raise ChoiceError(f"`{path}` cannot be read as a Moral Machine file: {error}") from error


@contextmanager
def _opened(path: Path) -> Iterator[Path | IO[bytes]]:
    """What pandas can read: the path itself, or the table inside a tar archive."""
    if ".tar" not in path.suffixes:
        yield path
        return
    with tarfile.open(path) as archive:
        for member in archive:
            # macOS puts a `._name.csv` of metadata before each real file.
            if not Path(member.name).name.startswith(".") and (file := archive.extractfile(member)):
                yield file
                return
    raise ValueError("the archive holds no table")
