"""A simulated market for holiday houses, with a photograph of each listing on disk."""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from choicelens.data.arguments import number, whole_number
from choicelens.data.choice_data import ChoiceData
from choicelens.errors import ChoiceError
from choicelens.simulate import choosing, house_drawing

LISTINGS = ["first", "second", "third"]
TRUTH = {"price": -1.0, "windows": 0.4}
APPEAL_COEFFICIENT = 1.2


def houses(folder: str | os.PathLike[str], n: int = 2000, seed: int = 0) -> ChoiceData:
    """Simulate choices among three houses, write them to a folder with pictures, and read them.

    Utility is `-price + 0.4 windows + 1.2 appeal`. The picture shows the windows, and it alone
    shows appeal, as a green lawn with flowers. Price rises with both.

    Parameters
    ----------
    folder : path
        Where `houses.csv` and a subfolder of JPEGs are written. It is made if need be.
    n : int, default 2000
        The number of choices, 1 or more.
    seed : int, default 0
        Fixes the random numbers.

    Returns
    -------
    ChoiceData
        With `price`, `windows` and `photo`, and the coefficients as its `truth`. Its table also
        has `appeal`, for checking; the file does not.

    Raises
    ------
    ChoiceError
        If `n` is less than 1, or the folder already has a `houses.csv`.

    Examples
    --------
    >>> import choicelens as cl
    >>> cl.simulate.houses("houses", 5)
    ChoiceData (simulated houses): 5 cases; alternatives first, second, third; with images
    """
    folder, n = Path(folder), whole_number("n", n)
    if (folder / "houses.csv").exists():
        raise ChoiceError(f"`{folder}` already has a houses.csv. Choose an empty folder.")
    (folder / "simulated").mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(seed)
    shape = (n, len(LISTINGS))
    windows = rng.integers(1, 7, shape)
    appeal = rng.uniform(-1.7, 1.7, shape)
    price = (4 + 0.3 * windows + 0.7 * appeal + rng.normal(0, 0.7, shape)).round(2)
    utility = TRUTH["price"] * price + TRUTH["windows"] * windows + APPEAL_COEFFICIENT * appeal
    table = pd.DataFrame({"id": np.arange(n).repeat(len(LISTINGS)), "listing": LISTINGS * n})
    table["chosen"] = choosing.logit_choices(utility, rng).ravel().astype(int)
    table = table.assign(price=price.ravel(), windows=windows.ravel())
    table["photo"] = [f"simulated/{i}.jpg" for i in range(windows.size)]
    charms = (appeal + 1.7) / 3.4  # from 0 to 1
    for name, count, charm in zip(table["photo"], windows.flat, charms.flat, strict=True):
        house_drawing.draw_house(int(count), charm, rng).save(folder / name, quality=88)
    table.to_csv(folder / "houses.csv", index=False)
    data = ChoiceData.from_long(folder / "houses.csv", "id", "listing", "chosen", image="photo")
    data = data.assign(appeal=appeal.ravel())
    return replace(data, label="simulated houses", truth=pd.Series(TRUTH))


def house_pictures(
    folder: str | os.PathLike[str], n: int = 1000, seed: int = 0, *, visible: float = 1.0
) -> pd.DataFrame:
    """Draw houses into a folder, each with a quality that its lawn shows in part.

    Parameters
    ----------
    folder : path
        It is made if need be, and may not hold such pictures already.
    n : int, default 1000
        The number of pictures, 1 or more.
    seed : int, default 0
        Fixes the random numbers.
    visible : float, default 1
        The share of the quality's variance that a picture shows, from 0 to 1.

    Returns
    -------
    pandas.DataFrame
        `photo` and `quality`, as `listings` takes them.

    Raises
    ------
    ChoiceError
        If an argument is out of range, or a picture would be overwritten.

    Examples
    --------
    >>> import choicelens as cl
    >>> cl.simulate.house_pictures("pictures", 5)["quality"].round(1).tolist()
    [0.5, -0.8, -1.6, -1.7, 1.1]
    """
    n, visible = whole_number("n", n), number("visible", visible, most=1)
    paths = [Path(folder).absolute() / f"simulated_{i}.jpg" for i in range(n)]
    if any(path.exists() for path in paths):
        raise ChoiceError(f"`{folder}` already has simulated pictures. Choose an empty folder.")
    Path(folder).mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(seed)
    charm = rng.random(n)
    for path, shown in zip(paths, charm, strict=True):
        house_drawing.draw_house(int(rng.integers(1, 7)), shown, rng).save(path, quality=88)
    # A uniform charm has variance 1/12, so the quality has variance 1.
    quality = np.sqrt(12 * visible) * (charm - 0.5) + rng.normal(0, np.sqrt(1 - visible), n)
    table = pd.DataFrame({"photo": list(map(str, paths)), "quality": quality})
    table.attrs["label"] = "drawn houses"
    return table
