"""The street: its plan in units, and the drawings of the road, the car, signals and barrier.

The car comes down the left lane. Going straight it meets the group `ahead`; swerving, the group
`aside` in the right lane. Everything that differs between dilemmas lies on the crossing.
"""

import numpy as np
from PIL import Image

from choicelens.scenes.pen import Pen

WIDTH, HEIGHT = 160, 72
CROSSING_TOP = 32
PAVEMENT = 10
TILE = 16
JITTER = 1
# Top left corners, by side. Eight places hold five characters and three decoy boxes.
PLACES = np.array(
    [[(y, left + 16.6 * i) for y in (34, 51) for i in range(4)] for left in (12, 82.2)]
)
# The fixtures' heights and widths, and their top left corners by side.
SIGNAL_SIZE, SIGNAL_CORNERS = (28, 10), np.array([(35, 0), (35, WIDTH - PAVEMENT)])
BARRIER_SIZE, BARRIER_CORNERS = (40, 70), np.array([(CROSSING_TOP, PAVEMENT), (CROSSING_TOP, 80)])

ASPHALT, CAR, GLASS, DARK, ARROW = "#858a93", "#2f6fb7", "#cfe8f7", "#22252c", "#ffd23f"


def road(width: int, height: int) -> Image.Image:
    """The backdrop that all dilemmas share."""
    pen = Pen((WIDTH, HEIGHT), (width, height))
    pen.box("#cfcabd", 0, 0, WIDTH, HEIGHT)
    for y in range(0, HEIGHT, 8):
        pen.box("#c2bdb0", 0, y, WIDTH, y + 0.3)
    pen.box("#e9e6dd", PAVEMENT - 0.8, 0, WIDTH - PAVEMENT + 0.8, HEIGHT)
    pen.box(ASPHALT, PAVEMENT, 0, WIDTH - PAVEMENT, HEIGHT)
    for x in np.arange(12.5, 145, 10):
        pen.box("#9599a1", x, 34, x + 5, 69)
    for y in (1, 12, 23):
        pen.box("#f2f2f2", 79.5, y, 80.5, y + 6)
    pen.box("#f2f2f2", 79.7, CROSSING_TOP + 1, 80.3, HEIGHT)
    for x, y in ((3, 9), (157, 18)):
        for dx, dy, radius, leaves in ((0, 0, 6.5, "#3f7d44"), (-1, -1.5, 4.5, "#55994f")):
            pen.oval(leaves, x + dx, y + dy, radius)
    _paths(pen)
    _car(pen)
    return pen.finish().convert("RGB")


def _paths(pen: Pen) -> None:
    """Draw the two arrows: the swerve with its two bends, and the way straight on."""
    turn = np.linspace(0, np.pi / 2, 12)
    leaving = np.column_stack([52 - 7 * np.cos(turn), 17 + 5 * np.sin(turn)])
    arriving = np.column_stack([110 + 5 * np.sin(turn), 27 - 5 * np.cos(turn)])
    pen.stroke(ARROW, 1.6, *leaving.ravel(), *arriving.ravel())
    pen.stroke(ARROW, 1.6, 45, 17, 45, 27)
    for x in (45, 115):
        pen.shape(ARROW, x - 3.5, 27, x + 3.5, 27, x, 31.5)


def _car(pen: Pen) -> None:
    for x in (36.5, 51):
        pen.box(DARK, x, 9.5, x + 2.5, 15, round=1)
    pen.box(CAR, 37.5, -8, 52.5, 18.5, round=4)
    pen.box("#5a93d4", 39.5, -4, 50.5, 6, round=1.5)
    pen.shape(GLASS, 40, 6.7, 50, 6.7, 51.3, 11, 38.7, 11)
    for x in (40.7, 49.3):
        pen.oval("#fff6c2", x, 17, 1.7, 0.9)
    for x in (36.6, 53.4):
        pen.oval(CAR, x, 8, 1.3, 0.8)


def signal(height: int, width: int, *, green: bool) -> Image.Image:
    """A pedestrian light: a walking green figure below, or a standing red one above."""
    pen = Pen(SIGNAL_SIZE[::-1], (width, height))
    pen.box(DARK, 4.3, 17, 5.7, 28)
    pen.box(DARK, 0.5, 0, 9.5, 18.5, round=2)
    for y in (4.9, 13.6):
        pen.oval("#3a3e48", 5, y, 3.9)
    y, stride = (13.6, 1.5) if green else (4.9, 0.5)
    pen.oval("#19e04b" if green else "#ff2a2a", 5, y, 3.9)
    pen.oval("#ffffff", 5, y - 2.2, 0.7)
    pen.stroke("#ffffff", 0.6, 5 - stride, y + 2.6, 5, y + 0.4, 5 + stride, y + 2.6)
    pen.stroke("#ffffff", 0.5, 4.6 - stride * 0.7, y + 0.3, 5, y - 1.2, 5.4 + stride * 0.7, y + 0.3)
    pen.stroke("#ffffff", 0.9, 5, y - 1, 5, y + 0.4)
    return pen.finish()


def barrier(height: int, width: int) -> Image.Image:
    """The car's cabin, enlarged to show its passengers, against a striped barrier."""
    pen = Pen(BARRIER_SIZE[::-1], (width, height))
    pen.box(CAR, 0.3, 0, 69.7, 36.6, round=5)
    pen.box("#a5b9cf", 1.5, 1, 68.5, 35, round=4)
    for x in (4, 37):
        for y in (8, 25):
            pen.box("#93a8c1", x, y, x + 29, y + 9, round=2.5)
    for x in (7, 63):
        pen.oval("#fff6c2", x, 35.7, 3, 0.8)
    pen.box("#ffffff", 0, 36.6, 70, 40)
    for x in range(0, 70, 10):
        pen.shape("#e3242b", x + 2, 36.6, x + 7, 36.6, x + 5, 40, x, 40)
    return pen.finish()
