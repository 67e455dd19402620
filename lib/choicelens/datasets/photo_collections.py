"""Public collections of photographs. `data/README.md` gives the source and terms of each."""

import hashlib
import tempfile
import zipfile
from itertools import product
from pathlib import Path, PurePosixPath
from typing import Literal

import numpy as np
import pandas as pd

from choicelens.data.choice_data import ChoiceData
from choicelens.datasets.downloads import download
from choicelens.errors import ChoiceError, require_one_of
from choicelens.paths import data_folder

GITHUB = "https://github.com"
HOUSES = 535
# Each kind of room stands for a quality that anyone can see.
ROOMS = {"frontal": 0.0, "kitchen": 1.0, "bedroom": -1.0, "bathroom": 0.3}
CORNERS = ["UL", "UR", "LL", "LR"]  # of the screen on which snacks were shown

COMMITS = {
    "emanhamed/Houses-dataset": "5e148219500558089cf5cf121b626b17fdde9b92",
    "kywch/StreetPsych": "790bee92f78b10303fdddcfa6ffd9c1977ae218e",
    "BDMLab/Folke_De_Martino_NHB_2016_Github": "4ee3bfcef6111bd443b1f2675d9302150aa9efb1",
    "BDMLab/3_Options_Value_ET_Task": "7d3853530dee36d70a1bde4f730cdfe95c1604d5",
}
# For each collection and each of its repositories, the subfolder that takes each pattern of files.
FILES = {
    "houses": {"emanhamed/Houses-dataset": {"*_*.jpg": "images"}},
    "streets": {
        "kywch/StreetPsych": {"images_main/stp*.jpg": "images_main", "visualize/scoreTable.csv": ""}
    },
    "snacks": {
        "BDMLab/Folke_De_Martino_NHB_2016_Github": {"data/exp2_main_data.csv": ""},
        "BDMLab/3_Options_Value_ET_Task": {"images/[0-9]*_*.png": "images"},
    },
}
# An archive has no stable checksum, so the extracted files are checked: see `digest`.
DIGESTS = {
    "houses": "db64821721d98a237ae15869c4cd7fdabf8f8a6ad23178e166b1777e926f925a",
    "streets": "f804e9b795d1be633090f8abd67a9a3f5ac56c2444424581be661965d40c91ee",
    "snacks": "8cdab99bcb277e7aab491e9a972a0997489e95063db112a62e45183ed5332f10",
}
# Of these pictures only the names are checked. The results use a copy of the houses that was
# reduced to 256 pixels, and the snacks' repository holds several copies of each.
BY_NAME_ONLY = {"houses", "snacks"}


def photographs(name: Literal["rooms", "streets"]) -> pd.DataFrame:
    """Real photographs, each with a quality, for `cl.simulate.listings`.

    Parameters
    ----------
    name : {"rooms", "streets"}
        Four photographs of each of 535 houses, whose quality is set by the kind of room (Ahmed and
        Moustafa 2016); or 1,119 streets, whose quality is the share of people who preferred each
        (Choe et al. 2020).

    Returns
    -------
    pandas.DataFrame
        `photo` and `quality` and, for the rooms, `room` and `house`.

    Raises
    ------
    ChoiceError
        If the name is unknown, or the files are missing and cannot be downloaded.

    Examples
    --------
    >>> import choicelens as cl
    >>> rooms = cl.datasets.photographs("rooms")  # downloads
    >>> rooms.groupby("room")["quality"].first().to_dict()
    {'bathroom': 0.3, 'bedroom': -1.0, 'frontal': 0.0, 'kitchen': 1.0}
    """
    require_one_of("collection", name, ["rooms", "streets"])
    if name == "rooms":
        folder = collection("houses") / "images"
        table = pd.DataFrame(product(ROOMS, range(1, HOUSES + 1)), columns=["room", "house"])
        paths = [str(folder / f"{house}_{room}.jpg") for room, house in table.to_numpy()]
        table = table.assign(photo=paths, quality=table["room"].map(ROOMS))
    else:
        folder = collection("streets")
        scores = pd.read_csv(folder / "scoreTable.csv")
        paths = [str(folder / f"images_main/stp{number:05}.jpg") for number in scores["Image_ID"]]
        table = pd.DataFrame({"photo": paths, "quality": scores["Preference"]})
    table.attrs["label"] = f"real {name}"
    return table


def snacks() -> ChoiceData:
    """3,443 real choices among three of 72 snacks, by 24 people (Folke et al. 2016).

    Returns
    -------
    ChoiceData
        The alternatives are the corners of the screen, of which one is always empty. `bid` is what
        the person had offered for the snack, in pounds, and `photo` is its picture.

    Raises
    ------
    ChoiceError
        If the files are missing and cannot be downloaded.

    Examples
    --------
    >>> import choicelens as cl
    >>> cl.datasets.snacks()  # downloads
    ChoiceData (Folke et al.'s snacks): 3,443 cases; alternatives LL, LR, UL, UR; 24 persons; ...
    """
    folder = collection("snacks")
    raw = pd.read_csv(folder / "exp2_main_data.csv")
    items = raw[[f"{corner}_Item" for corner in CORNERS]].to_numpy()
    columns = {
        "task": np.arange(len(raw)).repeat(len(CORNERS)),
        "person": raw["Participant"].to_numpy().repeat(len(CORNERS)),
        "corner": CORNERS * len(raw),
        "photo": [str(folder / "images" / item) for item in items.flat],
        "bid": raw[[f"{corner}_Value" for corner in CORNERS]].to_numpy().ravel(),
        "chosen": (items == raw[["Chosen_Img"]].to_numpy()).ravel(),
    }
    table = pd.DataFrame(columns)[items.ravel() != "empty.png"]
    data = ChoiceData.from_long(table, "task", "corner", "chosen", person="person", image="photo")
    return data.labelled("Folke et al.'s snacks")


def collection(name: str) -> Path:
    """A collection's folder, downloaded and checked first if it is missing."""
    folder = data_folder().absolute() / "photos" / name
    if folder.is_dir():
        return folder
    by_hand = f"Place the files in `{folder}` yourself, as data/README.md describes."
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".", dir=folder.parent) as scratch:
            extracted = Path(scratch, name)
            for repository, subfolders in FILES[name].items():
                url = f"{GITHUB}/{repository}/archive/{COMMITS[repository]}.zip"
                archive = download(url, scratch, f"{Path(repository).name}.zip")
                for pattern, subfolder in subfolders.items():
                    _extract(archive, pattern, extracted / subfolder)
            if digest(extracted, pixels=name not in BY_NAME_ONLY) != DIGESTS[name]:
                raise ChoiceError(f"The downloaded {name} are not the published files. {by_hand}")
            return extracted.rename(folder)  # so the folder is never found half filled
    except (OSError, zipfile.BadZipFile) as error:
        raise ChoiceError(f"The {name} could not be downloaded ({error}). {by_hand}") from error


def _extract(archive: Path, pattern: str, folder: Path) -> None:
    """Write the members that match a pattern straight into a folder."""
    folder.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(archive) as members:
        for member in map(PurePosixPath, members.namelist()):
            if member.match(pattern):
                # The tables name their pictures in lower case.
                name = member.name if member.suffix == ".csv" else member.name.lower()
                (folder / name).write_bytes(members.read(str(member)))


def digest(folder: Path, *, pixels: bool) -> str:
    """One SHA-256 over a folder's file names, its tables and, if asked, its pictures."""
    total = hashlib.sha256()
    files = filter(Path.is_file, folder.rglob("*"))
    for path in sorted(files, key=lambda file: file.name):
        content = path.read_bytes() if pixels or path.suffix == ".csv" else b""
        total.update(path.name.encode() + content)
    return total.hexdigest()
