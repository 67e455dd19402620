"""From a table of dilemmas to their scenes."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Literal, NamedTuple, Self

import numpy as np
import pandas as pd

from choicelens.data import names
from choicelens.data.arguments import flag, name_list, number, random_seed, whole_number
from choicelens.data.choice_data import ChoiceData
from choicelens.data.columns import Columns
from choicelens.data.images import Box
from choicelens.dilemmas import CHARACTERS, MOST_CHARACTERS, SIDES
from choicelens.errors import ChoiceError, require_one_of
from choicelens.scenes import masks, street
from choicelens.scenes.painting import Atlas
from choicelens.scenes.sprites import sprite

DEPICTED = [*CHARACTERS, "CrossingSignal", "Barrier"]
SIGNAL, BARRIER = len(CHARACTERS), len(CHARACTERS) + 1
PLACES = street.PLACES.shape[1]
MOST_DECOYS = PLACES - MOST_CHARACTERS
WIDTHS = (40, 2560)
TILE_SIZES = (0.7, 0.8, 0.9, 1.0, 1.1, 1.2, 1.3)  # with `resize`, as multiples of the usual
BATCH_PIXELS = 1_500_000  # painted at a time, to stay in the cache


def render(
    data: ChoiceData,
    hide: Sequence[str] = (),
    how: Literal["inpaint", "black"] = "inpaint",
    scale: float = 1.0,
    congruence: float = 0.0,
    seed: int = 0,
    *,
    width: int = street.WIDTH,
    resize: bool = False,
) -> ChoiceData:
    """The dilemmas with a scene each, `width` pixels across. Pixels are painted when asked for.

    The variables in `hide` are removed from the picture, over a share `scale` of each of their
    tiles, by showing the street behind (`inpaint`) or by a `black` box; black boxes come with up
    to three decoys a side. With chance `congruence`, a dilemma is left untouched. `resize` draws
    each character and box at 0.7 to 1.3 times its size. A scene depends on its dilemma's id and on
    `seed`, and not on which other dilemmas are rendered with it.
    """
    require_one_of("`how`", how, ["inpaint", "black"])
    scale, congruence = number("scale", scale, 1), number("congruence", congruence, 1)
    width, seed = whole_number("width", width, *WIDTHS), random_seed(seed)
    listed = name_list("hide", hide)
    if not listed and (how, scale, congruence) != ("inpaint", 1, 0):
        raise ChoiceError(
            "`how`, `scale` and `congruence` have no effect while nothing is hidden. List some "
            "variables in `hide`, or omit them."
        )
    hidden = np.zeros(len(DEPICTED), bool)
    hidden[[names.locate("depicted variable", name, DEPICTED) for name in listed]] = True
    ids = np.array([f"{seed}:{case}" for case in data.cases.tolist()], dtype=object)
    keys = pd.util.hash_array(ids, categorize=False)
    touched = (_draws(keys, "congruence", 1)[:, 0] >= congruence) & (scale > 0)
    hidden, sizes = touched[:, None] & hidden, TILE_SIZES if flag("resize", resize) else (1.0,)
    scenes = Scenes(_contents(data), hidden, keys, how == "black", scale, width, sizes)
    return replace(data, images=scenes, assigned=())  # what was assigned now shows in the pictures


def _contents(data: ChoiceData) -> np.ndarray:
    """(dilemmas, sides, depicted variables), checked to be something that can be drawn."""
    if data.alts != SIDES or not data.available.all():
        raise ChoiceError("Scenes show dilemmas with both of the alternatives `ahead` and `aside`.")
    columns = Columns(data)
    values = np.stack([columns.numbers(name) for name in DEPICTED])
    lowest = np.array([0] * len(CHARACTERS) + [-1, 0])[:, None]
    highest = np.array([MOST_CHARACTERS] * len(CHARACTERS) + [1, 1])[:, None]
    if (bad := values != values.round().clip(lowest, highest)).any():
        variable, entry = np.argwhere(bad)[0]
        raise ChoiceError(
            f"The value in {columns.describe(DEPICTED[variable], entry)} cannot be drawn: it "
            f"must be a whole number from {lowest[variable, 0]} to {highest[variable, 0]}."
        )
    contents = values.astype(np.int8).reshape(len(DEPICTED), len(SIDES), -1).T
    if (crowded := contents[..., :SIGNAL].sum(axis=2).max(axis=1) > MOST_CHARACTERS).any():
        case = data.cases[crowded.argmax()]
        raise ChoiceError(f"Case {case} has more than {MOST_CHARACTERS} characters on one side.")
    return np.ascontiguousarray(contents)


def _draws(keys: np.ndarray, purpose: str, *shape: int) -> np.ndarray:
    """Uniform numbers that depend on a dilemma's key and their purpose alone."""
    counters = np.arange(np.prod(shape), dtype=np.uint64) + (zlib.crc32(purpose.encode()) << 16)
    bits = pd.util.hash_array((keys[:, None] + pd.util.hash_array(counters)).ravel())
    return (bits >> np.uint64(11)).reshape(len(keys), *shape) / 2**53


class Artwork(NamedTuple):
    """Every drawing, at one resolution."""

    zoom: float
    road: np.ndarray
    signals: Atlas  # red, green
    barrier: Atlas


@cache
def _artwork(width: int) -> Artwork:
    zoom = width / street.WIDTH
    signal_size, barrier_size = (
        [int(zoom * units) for units in size] for size in (street.SIGNAL_SIZE, street.BARRIER_SIZE)
    )
    return Artwork(
        zoom,
        np.asarray(street.road(width, round(zoom * street.HEIGHT))),
        Atlas([street.signal(green, *signal_size) for green in (False, True)]),
        Atlas([street.barrier(*barrier_size)]),
    )


@cache
def _characters(pixels: int) -> Atlas:
    return Atlas([sprite(name, pixels) for name in CHARACTERS])


@dataclass(frozen=True, eq=False)
class Scenes:
    """The scenes of some dilemmas, held as what they show and painted on demand."""

    contents: np.ndarray  # (dilemmas, sides, depicted variables)
    hidden: np.ndarray  # (dilemmas, depicted variables)
    keys: np.ndarray
    black: bool
    scale: float
    width: int
    sizes: tuple[float, ...]  # each tile has one of them, at random

    @property
    def regions(self) -> dict[str, Box]:
        """Each side's half of the crossing."""
        art = _artwork(self.width)
        top, half = round(art.zoom * street.CROSSING_TOP), self.width // 2
        lefts = dict(zip(SIDES, (0, self.width - half), strict=True))
        return {side: Box(top, left, len(art.road) - top, half) for side, left in lefts.items()}

    @property
    def masked(self) -> np.ndarray:
        """Which dilemmas were masked, and not left untouched by `congruence`."""
        return self.hidden.sum(axis=1) > 0

    def take(self, cases: np.ndarray) -> Self:
        return replace(
            self, contents=self.contents[cases], hidden=self.hidden[cases], keys=self.keys[cases]
        )

    def pixels(self, cases: np.ndarray) -> np.ndarray:
        art, cases = _artwork(self.width), np.asarray(cases)
        canvas = np.empty((len(cases), *art.road.shape), np.uint8)
        batch = max(1, BATCH_PIXELS * 3 // art.road.size)
        for start in range(0, len(cases), batch):
            self.take(cases[start : start + batch])._paint(canvas[start : start + batch], art)
        return canvas[:, None]

    def _paint(self, canvas: np.ndarray, art: Artwork) -> None:
        canvas[:] = art.road
        signals, barriers = self.contents[..., SIGNAL], self.contents[..., BARRIER]
        # A black box hides a fixture's place whether it is there or not, or the box would tell.
        for atlas, tiles, corners, variable in (
            (art.barrier, barriers - 1, street.BARRIER_CORNERS, BARRIER),
            (art.signals, np.where(signals == 0, -1, signals > 0), street.SIGNAL_CORNERS, SIGNAL),
        ):
            masked = np.broadcast_to(self.hidden[:, variable, None], tiles.shape)
            spots = np.broadcast_to(corners * art.zoom, (*tiles.shape, 2))
            self._layer(canvas, atlas, tiles, spots, masked, DEPICTED[variable])
        tiles, masked = self._cast()
        shape = (len(SIDES), PLACES)
        places = _draws(self.keys, "places", *shape).argsort(axis=2)
        jitter = street.JITTER * (2 * _draws(self.keys, "jitter", *shape, 2) - 1)
        spots = (street.PLACES[np.arange(len(SIDES))[:, None], places] + jitter) * art.zoom
        levels = (_draws(self.keys, "sizes", *shape) * len(self.sizes)).astype(int)
        # Neighbours can touch, so a layer holds one character from each side. The visible ones
        # come first in the cast and are painted last, so that no mask lies on top of them.
        for i in reversed(range(PLACES)):
            for level, size in enumerate(self.sizes):
                atlas = _characters(int(art.zoom * street.TILE * size))
                here = levels[..., i] == level
                corners = spots[:, :, i] + art.zoom * street.TILE * (1 - size) / 2
                if size > 1:
                    corners = self._within_regions(corners, atlas.width)
                layer = np.where(here, tiles[..., i], -1)
                self._layer(canvas, atlas, layer, corners, masked[..., i] & here, f"tile{i}")

    def _within_regions(self, corners: np.ndarray, size: int) -> np.ndarray:
        """(dilemmas, sides, 2) corners, moved so that no enlarged tile leaves its side."""
        boxes = np.array([*self.regions.values()])
        return corners.clip(boxes[:, :2], boxes[:, :2] + boxes[:, 2:] - size)

    def _cast(self) -> tuple[np.ndarray, np.ndarray]:
        """(dilemmas, sides, places): the characters in turn, -1 for none, and which are masked."""
        hidden = self.hidden[:, None, :SIGNAL]
        # Visible characters take their places first, so nothing about them depends on the hidden.
        order = np.argsort(hidden, axis=2, kind="stable")
        totals = np.take_along_axis(self.contents[..., :SIGNAL], order, axis=2).cumsum(axis=2)
        turn = (totals[:, :, None, :] <= np.arange(PLACES)[:, None]).sum(axis=3)
        present, turn = turn < len(CHARACTERS), turn.clip(max=len(CHARACTERS) - 1)
        tiles = np.take_along_axis(order, turn, axis=2)
        masked = np.take_along_axis(hidden, tiles, axis=2) & present
        if self.black:
            decoys = np.floor(_draws(self.keys, "decoys", len(SIDES), 1) * (MOST_DECOYS + 1))
            boxed = np.arange(PLACES) < totals[..., -1:] + decoys
            masked |= boxed & ~present & hidden.any(axis=2, keepdims=True)
        return np.where(present, tiles, -1), masked

    def _layer(
        self,
        canvas: np.ndarray,
        atlas: Atlas,
        tiles: np.ndarray,
        spots: np.ndarray,
        masked: np.ndarray,
        purpose: str,
    ) -> None:
        """Paste at most one tile on each side of each scene."""
        corners = spots.round().astype(int)
        plain = (tiles >= 0) & ~masked
        if plain.any():
            atlas.paste(canvas, plain.nonzero()[0], tiles[plain], corners[plain])
        masked = masked & (self.black | ((tiles >= 0) & (self.scale < 1)))
        if masked.any():
            draws = _draws(self.keys, purpose, len(SIDES), masks.DRAWS)[masked]
            covered = masks.rectangles(self.scale, draws, atlas.height, atlas.width)
            atlas.paste(
                canvas, masked.nonzero()[0], tiles[masked], corners[masked], covered, self.black
            )
