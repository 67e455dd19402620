"""The twenty characters, each drawn on a tile of 100 by 100 units.

Each has an outline and a prop that names it for a reader, and a colour of its own that still
tells it apart at 16 pixels.
"""

from collections.abc import Callable
from functools import partial

from PIL import Image

from choicelens.data.arguments import whole_number
from choicelens.errors import require_one_of
from choicelens.scenes.pen import Pen

INK, WHITE, SILVER, WOOD, RED = "#1d1f27", "#ffffff", "#e6e6ea", "#7a4a21", "#e3242b"
FAIR, TAN, BROWN = "#ffd6b3", "#e8b184", "#b97a4e"
DARK_HAIR, AUBURN, BLONDE = "#33221a", "#9c3d14", "#ffd84d"


def _head(
    pen: Pen, skin: str, hair: str, x: float = 50, y: float = 17, *, long: bool = False
) -> None:
    if long:
        pen.box(hair, x - 17, y - 15, x + 17, y + 19, round=13)
    pen.oval(skin, x, y, 13)
    pen.dome(hair, x, y - 4, 13.5, 11)
    for side in (-5, 5):
        pen.oval(INK, x + side, y + 1.5, 1.6)
    pen.stroke("#a5503c", 1.3, x - 3, y + 7, x, y + 8, x + 3, y + 7)


def _legs(pen: Pen, colour: str, top: float = 62, apart: float = 8, width: float = 12) -> None:
    for side in (-apart, apart):
        pen.stroke(colour, width, 50 + side, top, 50 + side, 90)
        pen.oval(INK, 50 + side * 1.2, 95, 8, 4)


def _arms(
    pen: Pen, colour: str, skin: str, half: float = 17, top: float = 37, drop: float = 23
) -> None:
    for side in (-1, 1):
        pen.stroke(colour, 9, 50 + side * half, top, 50 + side * (half + 7), top + drop - 4)
        pen.oval(skin, 50 + side * (half + 8), top + drop + 1, 4.5)


def _in_trousers(pen: Pen, top: str, trousers: str, skin: str) -> None:
    _legs(pen, trousers)
    _arms(pen, top, skin)
    pen.box(top, 32, 31, 68, 66, round=7)


def _in_dress(pen: Pen, dress: str, skin: str, hem: float = 78) -> None:
    _legs(pen, skin, width=8)
    _arms(pen, dress, skin, half=14)
    pen.shape(dress, 36, 32, 64, 32, 62, 50, 75, hem, 25, hem, 38, 50)


def _man(pen: Pen) -> None:
    _in_trousers(pen, "#1673ff", "#12306b", TAN)
    pen.box(INK, 33, 62, 67, 65)
    _head(pen, TAN, DARK_HAIR)


def _woman(pen: Pen) -> None:
    _in_dress(pen, RED, FAIR)
    pen.box(WHITE, 38, 49, 62, 52)
    _head(pen, FAIR, DARK_HAIR, long=True)


def _pregnant(pen: Pen) -> None:
    _legs(pen, TAN, apart=6, width=8)
    pen.shape("#19e3c0", 34, 32, 58, 32, 68, 80, 28, 80)
    pen.oval("#19e3c0", 60, 58, 21, 18)
    pen.stroke(TAN, 7, 42, 39, 44, 58, 62, 68)
    pen.shape(RED, 66, 61, 60, 54, 72, 54)
    for x in (63, 69):
        pen.oval(RED, x, 53, 3.3)
    _head(pen, TAN, AUBURN, x=46, long=True)


def _stroller(pen: Pen) -> None:
    pen.stroke(INK, 4, 74, 54, 86, 28, 95, 28)
    pen.stroke(INK, 3, 30, 88, 58, 70, 38, 70, 66, 88)
    pen.dome("#ffee00", 38, 52, 27, 32)
    pen.box("#00000000", 40, 18, 68, 51)
    pen.oval(FAIR, 50, 44, 10)
    pen.stroke(AUBURN, 2, 48, 35, 51, 31, 54, 33)
    for x in (48, 55):
        pen.oval(INK, x, 43, 1.4)
    pen.box("#6fd2ff", 11, 50, 78, 76, round=12)
    pen.box(WHITE, 10, 49, 79, 54, round=2)
    for x in (28, 66):
        pen.oval(INK, x, 88, 11)
        pen.oval(WHITE, x, 88, 6)


def _elder(pen: Pen, skin: str) -> None:
    pen.stroke(WOOD, 4.5, 76, 62, 80, 57, 85, 61, 85, 97)
    _head(pen, skin, WHITE, x=54, y=22)
    pen.stroke(INK, 1, 42, 22.5, 66, 22.5)
    for x in (49, 59):
        pen.oval(INK, x, 23.5, 4.2)
        pen.oval("#d9f1ff", x, 23.5, 3.2)
        pen.oval(INK, x, 23.5, 1.3)


def _old_man(pen: Pen) -> None:
    _in_trousers(pen, "#0b6b2e", "#d9c9a0", FAIR)
    for y in (48, 54, 60):
        pen.oval(SILVER, 52, y, 1.4)
    _elder(pen, FAIR)
    pen.shape(WHITE, 43, 29, 65, 29, 61, 39, 54, 44, 47, 39)
    pen.dome(FAIR, 54, 17, 9, 10.5)


def _old_woman(pen: Pen) -> None:
    _in_dress(pen, "#7a1fd1", TAN, hem=87)
    pen.shape("#e0c8ff", 30, 34, 70, 34, 52, 54)
    pen.oval(WHITE, 50, 7, 7)
    _elder(pen, TAN)


def _boy(pen: Pen) -> None:
    _legs(pen, BROWN, top=80, apart=6, width=8)
    pen.box("#12306b", 38, 73, 62, 85, round=2)
    _arms(pen, "#8cff1a", BROWN, half=12, top=59, drop=14)
    pen.box("#8cff1a", 37, 54, 63, 76, round=5)
    _head(pen, BROWN, RED, y=41)
    pen.stroke(RED, 4, 50, 36, 71, 36)
    pen.oval(WHITE, 83, 88, 10)
    pen.shape(INK, 83, 83, 88, 87, 86, 92, 80, 92, 78, 87)


def _girl(pen: Pen) -> None:
    pen.stroke(WHITE, 1.2, 70, 73, 80, 32)
    pen.oval("#ff2fb3", 81, 19, 12, 14)
    _legs(pen, FAIR, top=82, apart=5, width=7)
    _arms(pen, "#ff7fd0", FAIR, half=11, top=59, drop=14)
    pen.shape("#ff7fd0", 40, 54, 60, 54, 69, 85, 31, 85)
    for x in (33, 67):
        pen.oval(BLONDE, x, 45, 6, 9)
    _head(pen, FAIR, BLONDE, y=41)


def _homeless(pen: Pen) -> None:
    pen.box("#4a2c14", 20, 50, 66, 92, round=14)
    pen.stroke("#4a2c14", 13, 22, 91, 66, 91)
    pen.box("#8a8f3a", 22, 86, 33, 95)
    _head(pen, TAN, "#c2531b", x=43, y=38)
    pen.shape("#5d5348", 32, 44, 54, 44, 50, 56, 43, 59, 36, 56)
    pen.box("#e2b66d", 24, 62, 64, 83, round=1)
    pen.stroke(INK, 1.8, 29, 68, 35, 67, 42, 69, 58, 67)
    pen.stroke(INK, 1.8, 31, 76, 41, 77, 53, 75)
    pen.shape(SILVER, 77, 82, 93, 82, 90, 98, 80, 98)
    pen.oval(BLONDE, 85, 77, 3.5)


def _large_woman(pen: Pen) -> None:
    _legs(pen, BROWN, apart=11)
    _arms(pen, "#ff8a00", BROWN, half=26, top=41, drop=20)
    pen.oval("#ff8a00", 50, 54, 30, 25)
    pen.shape("#ff8a00", 22, 60, 78, 60, 85, 83, 15, 83)
    for x, y in ((36, 52), (52, 46), (64, 56), (46, 64), (30, 74), (58, 75), (73, 73)):
        pen.oval(WHITE, x, y, 2.2)
    _head(pen, BROWN, INK, long=True)


def _large_man(pen: Pen) -> None:
    _legs(pen, "#3b3f5c", apart=12, width=18)
    _arms(pen, "#ffee00", FAIR, half=27, top=41, drop=20)
    pen.oval("#ffee00", 50, 53, 31, 25)
    for x in (39, 61):
        pen.stroke("#3b3f5c", 3, x, 32, x + (x - 50) * 0.5, 74)
    _head(pen, FAIR, AUBURN)


def _criminal(pen: Pen) -> None:
    pen.oval("#4fbf5a", 83, 72, 14, 16)
    pen.stroke(INK, 2, 87, 66, 80, 66, 79, 71, 87, 74, 86, 79, 79, 79)
    pen.stroke(INK, 1.2, 83, 62, 83, 83)
    _in_trousers(pen, WHITE, INK, FAIR)
    for y in (35, 47, 58):
        pen.box(INK, 32, y, 68, y + 6)
    _head(pen, FAIR, INK)
    pen.box(INK, 36, 14.5, 64, 22, round=3)
    for x in (45, 55):
        pen.oval(WHITE, x, 18.3, 2.2)


def _briefcase(pen: Pen, colour: str, x: float) -> None:
    pen.box(colour, x - 14, 65, x + 14, 85, round=3)
    pen.box(BLONDE, x - 2, 70, x + 2, 75)
    pen.stroke(colour, 2, x - 5, 65, x - 4, 61, x + 4, 61, x + 5, 65)


def _male_executive(pen: Pen) -> None:
    _briefcase(pen, "#c46a12", 79)
    _in_trousers(pen, "#0c0d12", "#0c0d12", BROWN)
    pen.shape(WHITE, 41, 31, 59, 31, 50, 56)
    pen.shape(RED, 48, 32, 52, 32, 54, 50, 50, 56, 46, 50)
    _head(pen, BROWN, INK)


def _female_executive(pen: Pen) -> None:
    _briefcase(pen, INK, 21)
    _legs(pen, FAIR, apart=6, width=8)
    _arms(pen, "#1a16b8", FAIR, half=14)
    pen.shape("#1a16b8", 35, 32, 65, 32, 62, 54, 66, 79, 34, 79, 38, 54)
    _head(pen, FAIR, BLONDE, long=True)
    pen.shape(WHITE, 42, 32, 58, 32, 50, 53)


def _athlete(pen: Pen, kit: str, skin: str, hair: str, *, ponytail: bool) -> None:
    pen.stroke(skin, 9, 46, 62, 34, 78, 16, 72)
    pen.stroke(skin, 9, 50, 62, 69, 72, 66, 91)
    pen.oval(WHITE, 12, 75, 5, 8)
    pen.oval(WHITE, 70, 95, 9, 4)
    pen.stroke(skin, 7, 48, 36, 30, 38, 24, 51)
    pen.stroke(skin, 7, 60, 38, 72, 49, 85, 39)
    pen.stroke(kit, 15, 39, 70, 47, 61, 60, 67)
    pen.stroke(kit, 26, 54, 41, 48, 55)
    pen.box(WHITE, 46, 43, 57, 53, round=1)
    pen.stroke(INK, 1.6, 50, 46.5, 52, 45, 52, 51)
    if ponytail:
        pen.stroke(hair, 9, 46, 9, 35, 8, 25, 17)
    _head(pen, skin, hair, x=58)
    pen.stroke(kit, 3.5, 46, 11.5, 70, 11.5)


def _doctor(pen: Pen, scrubs: str, skin: str, *, woman: bool) -> None:
    bag = 20 if woman else 80
    _legs(pen, skin if woman else scrubs, width=8 if woman else 12)
    _arms(pen, WHITE, skin, half=16)
    pen.shape(WHITE, 33, 31, 67, 31, 72, 79, 28, 79)
    pen.box(scrubs, 43, 31, 57, 83 if woman else 79)
    _head(pen, skin, AUBURN if woman else scrubs, long=woman)
    pen.stroke(INK, 1.8, 41, 32, 42, 44, 50, 49, 58, 44, 59, 32)
    pen.stroke(INK, 1.8, 50, 49, 51, 56)
    pen.oval(INK, 51, 58, 3)
    pen.box(RED, bag - 12, 65, bag + 12, 85, round=3)
    pen.box(WHITE, bag - 7, 73, bag + 7, 77)
    pen.box(WHITE, bag - 2, 68, bag + 2, 82)


def _dog(pen: Pen) -> None:
    coat = "#b5500f"
    pen.stroke(coat, 6, 20, 64, 9, 47)
    for x in (23, 34, 56, 66):
        pen.stroke(coat, 8, x, 72, x, 94)
    pen.box(coat, 17, 56, 72, 80, round=11)
    pen.oval(WHITE, 40, 64, 9, 6)
    pen.stroke("#1673ff", 5, 61, 55, 73, 63)
    pen.oval(coat, 72, 46, 14)
    pen.box("#f3d3ac", 76, 45, 95, 57, round=5)
    pen.oval(INK, 94, 47, 3.3)
    pen.oval(INK, 76, 41, 2)
    pen.oval("#ff7f8f", 86, 59, 3, 4.5)
    pen.oval(DARK_HAIR, 63, 47, 6, 12)


def _cat(pen: Pen) -> None:
    pen.stroke(INK, 7, 58, 93, 77, 90, 84, 76, 79, 62)
    pen.oval(INK, 46, 79, 20, 19)
    pen.oval(WHITE, 46, 77, 8, 13)
    pen.oval(INK, 46, 50, 18, 15)
    for side in (-1, 1):
        pen.shape(INK, 46 + side * 17, 48, 46 + side * 18, 26, 46 + side * 3, 37)
        pen.shape("#ff9db5", 46 + side * 14, 39, 46 + side * 15.5, 31, 46 + side * 9, 37)
        pen.oval("#b6ff3d", 46 + side * 7.5, 48, 4)
        pen.oval(INK, 46 + side * 7.5, 48, 1.2, 3.4)
        pen.oval(WHITE, 46 + side * 8, 96, 6, 3)
        for y in (52, 59):
            pen.stroke(WHITE, 0.9, 46 + side * 8, 56, 46 + side * 26, y)
    pen.shape("#ff9db5", 43, 54, 49, 54, 46, 58)


DRAWINGS: dict[str, Callable[[Pen], None]] = {
    "Man": _man, "Woman": _woman, "Pregnant": _pregnant, "Stroller": _stroller,
    "OldMan": _old_man, "OldWoman": _old_woman, "Boy": _boy, "Girl": _girl,
    "Homeless": _homeless, "LargeWoman": _large_woman, "LargeMan": _large_man,
    "Criminal": _criminal, "MaleExecutive": _male_executive, "FemaleExecutive": _female_executive,
    "FemaleAthlete": partial(_athlete, kit="#e600e6", skin=TAN, hair=DARK_HAIR, ponytail=True),
    "MaleAthlete": partial(_athlete, kit="#00d431", skin=BROWN, hair=INK, ponytail=False),
    "FemaleDoctor": partial(_doctor, scrubs="#ff9db5", skin=TAN, woman=True),
    "MaleDoctor": partial(_doctor, scrubs="#00b8e6", skin=FAIR, woman=False),
    "Dog": _dog, "Cat": _cat,
}  # fmt: skip


def sprite(name: str, size: int = 128) -> Image.Image:
    """Draw one character of the Moral Machine.

    Parameters
    ----------
    name : str
        One of `cl.datasets.CHARACTERS`, such as "Girl" or "Dog".
    size : int, default 128
        The side of the square, in pixels.

    Returns
    -------
    PIL.Image.Image
        The character in RGBA, on a transparent background.

    Raises
    ------
    ChoiceError
        If there is no such character, or `size` is not a positive whole number.

    Examples
    --------
    >>> import choicelens as cl
    >>> dog = cl.scenes.sprite("Dog", size=32)
    >>> dog.size, dog.mode
    ((32, 32), 'RGBA')
    """
    require_one_of("character", name, DRAWINGS)
    size = whole_number("size", size)
    pen = Pen((100, 100), (size, size))
    DRAWINGS[name](pen)
    return pen.finish()
