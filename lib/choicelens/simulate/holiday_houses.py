"""A simulated market for holiday houses, with a photograph of each listing on disk."""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image, ImageDraw

from choicelens.data.choice_data import ChoiceData
from choicelens.errors import ChoiceError

LISTINGS = ["first", "second", "third"]
TRUTH = {"price": -1.0, "windows": 0.4}
APPEAL = 1.2  # its coefficient
SIZE, HORIZON = 96, 62
WALLS = np.array([(232, 220, 196), (214, 170, 140), (236, 232, 226), (226, 200, 130)])
DRY, LUSH = np.array([176, 150, 96]), np.array([46, 140, 58])
PETALS = ["#e8437a", "#ffd83d", "#b25fe0", "#ff7a2e"]


def houses(folder: str | os.PathLike[str], n: int = 2000, seed: int = 0) -> ChoiceData:
    """Write `houses.csv` and three JPEGs for each of `n` choices into a folder, and read them.

    Utility is `-price + 0.4 windows + 1.2 appeal`. The picture shows the windows, and it alone
    shows appeal, as a green lawn with flowers. Price rises with both. The result's table also has
    `appeal`, for checking; the file does not.
    """
    folder = Path(folder)
    if n < 1:
        raise ChoiceError("`n` must be 1 or more.")
    if (folder / "houses.csv").exists():
        raise ChoiceError(f"`{folder}` already has a houses.csv. Choose an empty folder.")
    (folder / "simulated").mkdir(parents=True, exist_ok=True)
    rng, shape = np.random.default_rng(seed), (n, len(LISTINGS))
    windows, appeal = rng.integers(1, 7, shape), rng.uniform(-1.7, 1.7, shape)
    price = (4 + 0.3 * windows + 0.7 * appeal + rng.normal(0, 0.7, shape)).round(2)
    utility = TRUTH["price"] * price + TRUTH["windows"] * windows + APPEAL * appeal
    utility += rng.gumbel(size=shape)
    table = pd.DataFrame(
        {
            "id": np.arange(n).repeat(len(LISTINGS)),
            "listing": LISTINGS * n,
            "chosen": (utility == utility.max(axis=1, keepdims=True)).ravel().astype(int),
            "price": price.ravel(),
            "windows": windows.ravel(),
            "photo": [f"simulated/{i}.jpg" for i in range(windows.size)],
        }
    )
    for name, count, charm in zip(table["photo"], windows.flat, appeal.flat, strict=True):
        _photograph(int(count), (charm + 1.7) / 3.4, rng).save(folder / name, quality=88)
    table.to_csv(folder / "houses.csv", index=False)
    data = ChoiceData.from_long(folder / "houses.csv", "id", "listing", "chosen", image="photo")
    return replace(
        data.assign(appeal=appeal.ravel()), label="simulated houses", truth=pd.Series(TRUTH)
    )


def house_pictures(
    folder: str | os.PathLike[str], n: int = 1000, seed: int = 0, *, visible: float = 1.0
) -> pd.DataFrame:
    """Draw houses into a folder, each with a quality that its lawn shows in part.

    Parameters
    ----------
    folder : path
        It is made if need be, and may not hold such pictures already.
    n : int, default 1000
    seed : int, default 0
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
    >>> import tempfile, choicelens as cl
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     cl.simulate.house_pictures(folder, 5).shape
    (5, 2)
    """
    if n < 1 or not 0 <= visible <= 1:
        raise ChoiceError("`n` must be 1 or more, and `visible` from 0 to 1.")
    paths = [Path(folder).absolute() / f"simulated_{i}.jpg" for i in range(n)]
    if any(path.exists() for path in paths):
        raise ChoiceError(f"`{folder}` already has simulated pictures. Choose an empty folder.")
    Path(folder).mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(seed)
    charm = rng.random(n)
    for path, shown in zip(paths, charm, strict=True):
        _photograph(int(rng.integers(1, 7)), shown, rng).save(path, quality=88)
    quality = np.sqrt(12 * visible) * (charm - 0.5) + rng.normal(0, np.sqrt(1 - visible), n)
    table = pd.DataFrame({"photo": [*map(str, paths)], "quality": quality})
    table.attrs["label"] = "drawn houses"
    return table


def _photograph(windows: int, charm: float, rng: np.random.Generator) -> Image.Image:
    """A house on its lawn. `charm` runs from 0 to 1."""
    picture = Image.new("RGB", (SIZE, SIZE), _shade(np.array([150, 190, 228]), 20, rng))
    pen = ImageDraw.Draw(picture)
    for x, y in rng.uniform((-10, 0), (SIZE, 40), (3, 2)):
        pen.ellipse((x, y, x + 24, y + 8), _shade(np.array([228, 232, 238]), 8, rng))
    pen.rectangle((0, HORIZON, SIZE, SIZE), _shade(DRY + charm * (LUSH - DRY), 0, rng))
    left, top = int(rng.integers(4, 28)), int(rng.integers(22, 32))
    pen.rectangle((left, top, left + 64, top + 38), _shade(rng.choice(WALLS), 10, rng))
    roof = [(left - 4, top), (left + 32, top - int(rng.integers(10, 19))), (left + 68, top)]
    pen.polygon(roof, _shade(np.array([140, 70, 56]), 25, rng))
    # Two storeys of four places; one on the ground floor has the door.
    door = 4 + rng.integers(4)
    for place in [door, *rng.permutation(np.delete(np.arange(8), door))[:windows]]:
        x, y = np.array([left + 4 + 15 * (place % 4), top + 4 + 17 * (place // 4)])
        x, y = x + rng.integers(3), y + rng.integers(3)
        if place == door:
            pen.rectangle((x, y, x + 8, top + 38), "#6b4226")
        else:
            pen.rectangle((x, y, x + 8, y + 9), _shade(np.array([50, 96, 150]), 15, rng), "white")
    for x, y in rng.uniform((0, 74), (SIZE - 3, SIZE - 3), (rng.binomial(24, charm), 2)):
        pen.ellipse((x, y, x + 3, y + 3), PETALS[rng.integers(len(PETALS))])
    blotches = Image.fromarray(rng.normal(0, 7, (12, 12)).astype(np.float32)).resize((SIZE, SIZE))
    texture = np.asarray(blotches) + rng.uniform(-10, 10, (SIZE, SIZE))
    return Image.fromarray((np.asarray(picture) + texture[..., None]).clip(0, 255).astype(np.uint8))


def _shade(colour: np.ndarray, within: float, rng: np.random.Generator) -> tuple[int, ...]:
    return tuple((colour + rng.uniform(-within, within, 3)).clip(0, 255).astype(int).tolist())
