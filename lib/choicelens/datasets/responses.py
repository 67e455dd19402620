"""Reading Moral Machine responses (Awad et al. 2018), from the US sample or the official files."""

import os
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from choicelens.data.arguments import whole_number
from choicelens.data.choice_data import ChoiceData
from choicelens.datasets.downloads import fetch
from choicelens.datasets.streaming import chunks, regrouped
from choicelens.dilemmas import CHARACTERS, MOST_CHARACTERS, SIDES, as_choice_data
from choicelens.errors import ChoiceError

MOST_ANSWERS = 100  # more than this, and the paper suspects a bot
CONTRADICTION = "the two sides contradict each other"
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

    The files are streamed, so with a `sample` their size does not decide the memory used.

    Parameters
    ----------
    path : path, optional
        The official `SharedResponses` file, plain or compressed. By default the US sample is read,
        and downloaded first if it is missing.
    survey : path, optional
        The official `SharedResponsesSurvey` file. Only its respondents are then kept.
    pedestrians_only : bool, default True
        Whether to leave out the dilemmas in which one side is the car's passengers.
    sample : int, optional
        How many dilemmas to draw at random; the paper draws 40,000. By default all are kept.
    seed : int, default 0
        Fixes which dilemmas are drawn.

    Returns
    -------
    ChoiceData
        The alternatives are the group `ahead` of the car and the one `aside`, and the choice is
        which is saved. There is a count of each of the `CHARACTERS`. `CrossingSignal` is 1 for a
        green light, -1 for a red one and 0 for none, and `Barrier` marks passengers. `dropped`
        counts the rows that were left out, by reason.

    Raises
    ------
    ChoiceError
        If a file cannot be had or read, or it leaves no dilemmas or fewer than `sample`.

    Examples
    --------
    >>> import choicelens as cl
    >>> data = cl.datasets.moral_machine(sample=1000)  # downloads
    >>> len(data), data.alts
    (1000, ['ahead', 'aside'])
    """
    label = "Moral Machine, US sample" if path is None else f"Moral Machine, {Path(path).name}"
    responses = fetch("moral_machine_us_sample.csv.gz") if path is None else Path(path)
    takers = None if survey is None else _survey_takers(Path(survey))
    sample = None if sample is None else whole_number("sample", sample)
    dropped = _Dropped()
    valid = (_valid_rows(chunk, takers, dropped) for chunk in chunks(responses, IDS, list(LARGEST)))
    kept: list[pd.DataFrame] = []
    for part in regrouped(valid, "UserID", responses):
        kept.append(_whole_dilemmas(part, pedestrians_only, dropped))
        if sample is not None:
            kept = [_drawn(pd.concat(kept, ignore_index=True), sample, seed, dropped)]
    rows = pd.concat(kept, ignore_index=True)
    if sample is not None and 0 < rows["ResponseID"].nunique() < sample:
        found = rows["ResponseID"].nunique()
        raise ChoiceError(f"`sample` must lie between 1 and the {found:,} dilemmas kept.")
    # One response may also stand, whole, under two respondents.
    repeated = rows.duplicated(["ResponseID", "Intervention"], keep=False)
    rows = dropped.keep(rows, ~repeated, CONTRADICTION)
    counts = pd.Series(dropped, name="rows dropped")
    if rows.empty:
        reasons = counts[counts > 0].to_dict()
        raise ChoiceError(f"No dilemma is left in `{responses}`. Rows dropped: {reasons}.")
    return replace(as_choice_data(_tidy(rows)), label=label, dropped=counts)


class _Dropped(Counter[str]):
    """The number of rows left out for each reason."""

    def keep(self, rows: pd.DataFrame, good: pd.Series | np.ndarray, reason: str) -> pd.DataFrame:
        """The good rows. The others are counted under the reason."""
        self[reason] += int((~good).sum())
        return rows[good]


def _valid_rows(chunk: pd.DataFrame, takers: pd.Index | None, dropped: _Dropped) -> pd.DataFrame:
    """The filters that judge each row by itself."""
    valid = chunk[IDS].notna().all(axis=1).to_numpy(copy=True)
    for name, largest in LARGEST.items():
        values = chunk[name].to_numpy()
        valid &= values == values.round().clip(0, largest)
    valid &= chunk[CHARACTERS].sum(axis=1).between(1, MOST_CHARACTERS).to_numpy()
    rows = dropped.keep(chunk.assign(UserID=_users), valid, "an empty or invalid cell")
    rows = rows.astype(dict.fromkeys(LARGEST, "int8"))
    if takers is None:
        return rows
    # Unlike `isin`, the index hashes the takers once for all the chunks.
    return dropped.keep(rows, takers.get_indexer(rows["UserID"]) >= 0, "did not take the survey")


def _whole_dilemmas(rows: pd.DataFrame, pedestrians_only: bool, dropped: _Dropped) -> pd.DataFrame:
    """The paper's filters, which need all of a respondent's rows at once."""
    # Integers are grouped faster than the ids' text.
    rows = rows.assign(user=rows["UserID"].factorize()[0])
    rows = rows.assign(response=rows["ResponseID"].factorize()[0])
    repeated = rows.duplicated(["user", "response", *LARGEST])
    rows = dropped.keep(rows, ~repeated, "a repeat of another row")
    is_human = rows.groupby("user")["response"].transform("nunique") <= MOST_ANSWERS
    rows = dropped.keep(rows, is_human, f"a respondent with over {MOST_ANSWERS} answers")
    pairs = rows.groupby(["user", "response"])
    size = pairs.transform("size")
    sums = pairs[["Intervention", "Saved", "PedPed"]].transform("sum")
    # Of two sides, one is swerved into and one is saved, and both agree on who is on foot.
    coherent = (sums["Intervention"] == 1) & (sums["Saved"] == 1) & (sums["PedPed"] != 1)
    coherent &= size == 2
    rows = dropped.keep(rows, size > 1, "no row for the other side")
    rows = dropped.keep(rows, coherent[size > 1], CONTRADICTION)
    if pedestrians_only:
        rows = dropped.keep(rows, rows["PedPed"] == 1, "passengers on one side")
    return rows.drop(columns=["user", "response"])


def _drawn(rows: pd.DataFrame, sample: int, seed: int, dropped: _Dropped) -> pd.DataFrame:
    """The dilemmas whose ids hash lowest: a random sample that needs no view of the whole file."""
    key = f"{seed:016}"[-16:]  # pandas takes exactly 16 characters
    lots = pd.util.hash_array(rows["ResponseID"].to_numpy(), hash_key=key)
    return dropped.keep(rows, np.isin(lots, np.unique(lots)[:sample]), "not drawn for the sample")


def _tidy(rows: pd.DataFrame) -> pd.DataFrame:
    """The rows in order, with the columns that the result has."""
    # Wide integers, so that nobody's arithmetic on the counts overflows.
    table = rows.astype(dict.fromkeys(LARGEST, "int64"))
    table["side"] = np.array(SIDES)[table["Intervention"]]
    table["CrossingSignal"] = table["CrossingSignal"].replace(2, -1)  # the file's red light
    table = table.sort_values(["ResponseID", "side"], ignore_index=True)
    return table[[*IDS, "side", "Saved", "Barrier", "CrossingSignal", *CHARACTERS]]


def _survey_takers(path: Path) -> pd.Index:
    takers: set[str] = set()
    for chunk in chunks(path, ["UserID"], []):
        takers.update(_users(chunk).dropna().unique().tolist())
    return pd.Index(list(takers), dtype=object)


def _users(chunk: pd.DataFrame) -> pd.Series:
    """One file writes an id as 123, and another as 123.0."""
    return chunk["UserID"].str.removesuffix(".0")
