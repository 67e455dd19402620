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
from choicelens.datasets.downloads import SOURCES, download
from choicelens.errors import ChoiceError, require_one_of
from choicelens.paths import data_folder

HOUSES = 535
# Each kind of room stands for a quality that anyone can see.
ROOMS = {"frontal": 0.0, "kitchen": 1.0, "bedroom": -1.0, "bathroom": 0.3}
CORNERS = ["UL", "UR", "LL", "LR"]  # of the screen on which snacks were shown
BOOKS = {  # by their numbers in the choices' table, with shortened titles
    3: ("Please Tell Me", "thriller"),
    4: ("Housemaid", "thriller"),
    8: ("Ritual", "thriller"),
    9: ("Inmate", "thriller"),
    21: ("Serpent", "fantasy"),
    23: ("Ashes", "fantasy"),
    29: ("Court of Ravens", "fantasy"),
    45: ("Dopamine Detox", "self-help"),
    46: ("Believe Everything", "self-help"),
    47: ("Letting Go", "self-help"),
}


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
    table = pd.DataFrame({"task": np.arange(len(raw)).repeat(len(CORNERS))})
    table["person"] = raw["Participant"].to_numpy().repeat(len(CORNERS))
    table["corner"] = CORNERS * len(raw)
    table["photo"] = [str(folder / "images" / item) for item in items.flat]
    table["bid"] = raw[[f"{corner}_Value" for corner in CORNERS]].to_numpy().ravel()
    table["chosen"] = (items == raw[["Chosen_Img"]].to_numpy()).ravel()
    table = table[items.ravel() != "empty.png"]
    data = ChoiceData.from_long(table, "task", "corner", "chosen", person="person", image="photo")
    return data.labelled("Folke et al.'s snacks")


def books() -> ChoiceData:
    """9,265 real choices among ten e-books, each by another person (Compiani et al. 2023).

    Returns
    -------
    ChoiceData
        The alternatives are the books, by `title`. Each was offered at a random `price`, in
        dollars, and `position` in the list. It has a `genre`, and its `cover` is its picture.

    Raises
    ------
    ChoiceError
        If the files are missing and cannot be downloaded.

    Examples
    --------
    >>> import choicelens as cl
    >>> len(cl.datasets.books())  # downloads
    9265
    """
    folder = collection("books")
    table = pd.read_csv(folder / "long_choice_data.csv")
    facts = pd.DataFrame.from_dict(BOOKS, "index", columns=["title", "genre"])
    facts["cover"] = [str(folder / "images" / f"{number}.jpg") for number in facts.index]
    table = table.join(facts, on="product_id")
    data = ChoiceData.from_long(table, "choice_id", "title", "choice", image="cover")
    return data.labelled("Compiani et al.'s books")


def collection(name: str) -> Path:
    """A collection's folder, downloaded and checked first if it is missing."""
    folder = data_folder().absolute() / "photos" / name
    if folder.is_dir():
        return folder
    source = SOURCES["collections"][name]
    by_hand = f"Place the files in `{folder}` yourself, as data/README.md describes."
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".", dir=folder.parent) as scratch:
            extracted = Path(scratch, name)
            for archive in source["archives"]:
                saved = download(archive["url"], scratch, PurePosixPath(archive["url"]).name)
                for pattern, subfolder in archive["take"].items():
                    _extract(saved, pattern, extracted / subfolder)
            if digest(extracted, pixels=source["pixels"]) != source["sha256"]:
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
