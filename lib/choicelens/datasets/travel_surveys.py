"""Surveys of how people choose to travel, which are downloaded on first use."""

import zipfile
from typing import Literal

import numpy as np
import pandas as pd

from choicelens.data.choice_data import ChoiceData
from choicelens.datasets.downloads import UNCHECKED, fetch
from choicelens.errors import require_one_of
from choicelens.paths import data_folder

MTC_MODES = ["drive", "share2", "share3", "transit", "bike", "walk"]
SWISSMETRO_MODES = {"train": "TRAIN", "swissmetro": "SM", "car": "CAR"}  # as the file names them
SWISSMETRO_TRAITS = [
    "PURPOSE", "FIRST", "TICKET", "WHO", "LUGGAGE", "AGE", "MALE", "INCOME", "GA", "ORIGIN", "DEST",
    "SM_SEATS",
]  # fmt: skip


def mtc() -> ChoiceData:
    """5,029 Bay Area workers' trips to work in 1990 (Koppelman and Bhat 2006).

    Returns
    -------
    ChoiceData
        There are six modes, which are not open to all. `totcost` is in cents, `tottime` in
        minutes, and the household's income `hhinc` in thousands of dollars.

    Raises
    ------
    ChoiceError
        If the file is missing and cannot be downloaded.

    Examples
    --------
    >>> import choicelens as cl
    >>> data = cl.datasets.mtc()  # downloads
    >>> print(round(cl.mnl("totcost + tottime | hhinc", data).llf, 1))
    -3626.2
    """
    table = pd.read_csv(fetch("MTCwork.csv.gz"))
    table["mode"] = pd.Categorical.from_codes(table["altnum"] - 1, MTC_MODES)
    return ChoiceData.from_long(table, "casenum", "mode", "chose").labelled("MTC work trips")


def swissmetro(part: Literal["all", "train", "test"] = "all") -> ChoiceData:
    """Stated choices of train, Swissmetro or car (Bierlaire, Axhausen and Abay 2001).

    Parameters
    ----------
    part : {"all", "train", "test"}, default "all"
        The whole survey, or one side of Sifringer, Lurkin and Alahi's (2020) split.

    Returns
    -------
    ChoiceData
        `time` and `headway` are in hundreds of minutes, and `cost` in hundreds of francs. Holders
        of the annual pass (`GA`) ride for nothing. The columns in `SWISSMETRO_TRAITS` keep the
        survey's codes. Rows with no recorded choice are dropped.

    Raises
    ------
    ChoiceError
        If the part is unknown, or its file is missing and cannot be downloaded.

    Examples
    --------
    >>> import choicelens as cl
    >>> cl.datasets.swissmetro()  # downloads
    ChoiceData (Swissmetro): 10,719 cases; alternatives train, swissmetro, car; 1,191 persons
    """
    require_one_of("part", part, ["all", "train", "test"])
    name = "swissmetro.dat" if part == "all" else f"swissmetro_{part}.dat"
    raw = pd.read_csv(fetch(name), sep="\t").query("CHOICE != 0")
    modes = list(SWISSMETRO_MODES)
    table = raw[["ID", *SWISSMETRO_TRAITS, "CAR_AV"]].copy()
    table["mode"] = np.array(modes)[raw["CHOICE"] - 1]
    for mode, code in SWISSMETRO_MODES.items():
        is_free = (raw["GA"] == 1) & (mode != "car")
        table[f"time.{mode}"] = raw[f"{code}_TT"] / 100
        table[f"cost.{mode}"] = raw[f"{code}_CO"].mask(is_free, 0) / 100
        table[f"headway.{mode}"] = 0.0 if mode == "car" else raw[f"{code}_HE"] / 100
        table[f"available.{mode}"] = raw[f"{code}_AV"]
    data = ChoiceData.from_wide(table, "mode", modes, available="available", person="ID")
    return data.labelled("Swissmetro")


def nhts(*, weighted: bool = False) -> ChoiceData:
    """34,043 working households in large US cities in 2017, by the mode that they use daily.

    They come from the National Household Travel Survey. A household that uses several modes is
    given rail before bus, and bus before car.

    Parameters
    ----------
    weighted : bool, default False
        Whether the cases carry the survey's sampling weights.

    Returns
    -------
    ChoiceData
        Every column describes the household: whether it owns its `home`, its `size`, its `income`
        bracket, whether it is `urban`, and the `density` around it in thousands of people a square
        mile. `rail_area` marks the cities that have heavy rail.

    Raises
    ------
    ChoiceError
        If the file is missing and cannot be downloaded. The download has 84 MB.

    Examples
    --------
    >>> import choicelens as cl
    >>> cl.datasets.nhts(weighted=True)  # downloads
    ChoiceData (NHTS 2017): 34,043 cases; alternatives bus, car, rail; sampling weights
    """
    path = data_folder() / UNCHECKED
    if path.exists():
        raw = pd.read_csv(path, low_memory=False)
    else:
        with zipfile.ZipFile(fetch("nhts2017_csv.zip")) as archive:
            raw = pd.read_csv(archive.open("hhpub.csv"), low_memory=False)
    raw = raw.query("WRKCOUNT > 0 and MSACAT in (1, 2) and (CAR == 1 or BUS == 1 or TRAIN == 1)")
    raw = raw.query("HOMEOWN > 0 and HHFAMINC > 0 and HTPPOPDN > 0")  # a negative is no answer
    columns = {
        "household": raw["HOUSEID"],
        "mode": np.select([raw["TRAIN"] == 1, raw["BUS"] == 1], ["rail", "bus"], "car"),
        "home": (raw["HOMEOWN"] == 1).astype(int),
        "size": raw["HHSIZE"],
        "income": raw["HHFAMINC"],
        "urban": (raw["URBAN"] == 1).astype(int),
        "density": raw["HTPPOPDN"] / 1000,
        "rail_area": (raw["RAIL"] == 1).astype(int),
        "weight": raw["WTHHFIN"],
    }
    weight = "weight" if weighted else None
    data = ChoiceData.from_wide(pd.DataFrame(columns), "mode", case="household", weight=weight)
    return data.labelled("NHTS 2017")
