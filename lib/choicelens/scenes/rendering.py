"""From a table of dilemmas to their scenes."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Literal, Self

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
SIGNAL, BARRIER = DEPICTED.index("CrossingSignal"), DEPICTED.index("Barrier")
PLACES = street.PLACES.shape[1]
MOST_DECOYS = PLACES - MOST_CHARACTERS
WIDTHS = (40, 2560)  # the least and the most, in pixels
TILE_SIZES = (0.7, 0.8, 0.9, 1.0, 1.1, 1.2, 1.3)  # with `resize`, as multiples of the usual
BATCH_PIXELS = 1_500_000  # painted at a time, so that the temporary arrays stay small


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
    """Give each Moral Machine dilemma a picture, from which some variables may be hidden.

    A scene depends on its dilemma's id and on `seed`, and not on which other dilemmas are rendered
    with it. Its pixels are painted only when they are asked for.

    Parameters
    ----------
    data : ChoiceData
        Dilemmas with the alternatives `ahead` and `aside`, and the columns
        `cl.datasets.CHARACTERS`, `CrossingSignal` and `Barrier`.
    hide : str or sequence of str, default ()
        The columns to remove from the pictures. They stay in the table.
    how : {"inpaint", "black"}, default "inpaint"
        Show the street behind what is hidden, or cover it with a black box. Black boxes come with
        up to three decoys a side.
    scale : float, default 1
        The share of each hidden tile's area that is masked, from 0 to 1.
    congruence : float, default 0
        The chance that a dilemma is left unmasked, from 0 to 1.
    seed : int, default 0
        The seed of the characters' places, the masks and the decoys.
    width : int, default 160
        The width of a scene in pixels, from 40 to 2560. Its height is 0.45 of that.
    resize : bool, default False
        Draw each character and box at a random 0.7 to 1.3 times its size.

    Returns
    -------
    ChoiceData
        The same dilemmas, whose `images` are `Scenes`.

    Raises
    ------
    ChoiceError
        If an option is out of range, a masking option is given while nothing is hidden, or a
        dilemma cannot be drawn, as when it has more than five characters on one side.

    Examples
    --------
    >>> import choicelens as cl
    >>> dilemmas = cl.simulate.moral_machine(20)
    >>> masked = cl.scenes.render(dilemmas, hide=["Dog", "Cat"], how="black")
    >>> masked.images.pixels([0, 1]).shape
    (2, 1, 72, 160, 3)
    """
    require_one_of("`how`", how, ["inpaint", "black"])
    scale = number("scale", scale, most=1)
    congruence = number("congruence", congruence, most=1)
    width = whole_number("width", width, *WIDTHS)
    seed = random_seed(seed)
    sizes = TILE_SIZES if flag("resize", resize) else (1.0,)
    places = [names.locate("depicted variable", x, DEPICTED) for x in name_list("hide", hide)]
    if not places and (how, scale, congruence) != ("inpaint", 1, 0):
        raise ChoiceError(
            "`how`, `scale` and `congruence` have no effect while nothing is hidden. List some "
            "variables in `hide`, or omit them."
        )
    ids = np.array([f"{seed}:{case}" for case in data.cases.tolist()], dtype=object)
    keys = pd.util.hash_array(ids, categorize=False)
    masked = (_draws(keys, "congruence", 1) >= congruence) & (scale > 0)
    hidden = masked & np.isin(np.arange(len(DEPICTED)), places)
    scenes = Scenes(_contents(data), hidden, keys, how == "black", scale, width, sizes)
    return replace(data, images=scenes, assigned=())  # what was assigned now shows in the pictures


def _contents(data: ChoiceData) -> np.ndarray:
    """Return (dilemmas, sides, depicted variables), checked to be something that can be drawn."""
    if data.alts != SIDES or not data.available.all():
        raise ChoiceError("Scenes show dilemmas with both of the alternatives `ahead` and `aside`.")
    columns = Columns(data)
    values = np.stack([columns.numbers(name) for name in DEPICTED])
    lowest = np.array([0] * len(CHARACTERS) + [-1, 0])[:, None]
    highest = np.array([MOST_CHARACTERS] * len(CHARACTERS) + [1, 1])[:, None]
    bad = values != values.round().clip(lowest, highest)
    if bad.any():
        variable, entry = np.argwhere(bad)[0]
        raise ChoiceError(
            f"The value in {columns.describe(DEPICTED[variable], entry)} cannot be drawn: it "
            f"must be a whole number from {lowest[variable, 0]} to {highest[variable, 0]}."
        )
    contents = values.astype(np.int8).reshape(len(DEPICTED), len(SIDES), -1).T
    crowded = contents[..., :SIGNAL].sum(axis=2).max(axis=1) > MOST_CHARACTERS
    if crowded.any():
        case = data.cases[crowded.argmax()]
        raise ChoiceError(f"Case {case} has more than {MOST_CHARACTERS} characters on one side.")
    return np.ascontiguousarray(contents)


def _draws(keys: np.ndarray, purpose: str, *shape: int) -> np.ndarray:
    """Return (dilemmas, *shape) uniform numbers that depend on a key and their purpose alone.

    This is a counter-based generator: each number is a hash of the key and of a counter, and the
    top 53 bits of the hash make a float. One generator for each dilemma could not be vectorised.
    """
    counters = np.arange(np.prod(shape), dtype=np.uint64) + (zlib.crc32(purpose.encode()) << 16)
    bits = pd.util.hash_array((keys[:, None] + pd.util.hash_array(counters)).ravel())
    return (bits >> np.uint64(11)).reshape(len(keys), *shape) / 2**53


class Artwork:
    """The drawings that all scenes share, made once for each width in pixels."""

    def __init__(self, width: int) -> None:
        self.zoom = width / street.WIDTH  # pixels to one unit of the street's plan
        self.road = np.asarray(street.road(width, round(self.zoom * street.HEIGHT)))
        signal_size = [int(self.zoom * units) for units in street.SIGNAL_SIZE]
        self.signals = Atlas([street.signal(*signal_size, green=green) for green in (False, True)])
        barrier_size = [int(self.zoom * units) for units in street.BARRIER_SIZE]
        self.barrier = Atlas([street.barrier(*barrier_size)])


_artwork = cache(Artwork)


@cache
def _characters(pixels: int) -> Atlas:
    return Atlas([sprite(name, pixels) for name in CHARACTERS])


@dataclass(frozen=True, eq=False)
class Scenes:
    """The scenes of some dilemmas, held as what they show and painted on demand.

    `render` makes them, as the `images` of the data that it returns.

    Attributes
    ----------
    contents : ndarray of int, (dilemmas, sides, depicted variables)
        The count of each character, then the crossing signal and the barrier.
    hidden : ndarray of bool, (dilemmas, depicted variables)
        What is masked in each scene.
    keys : ndarray of int, (dilemmas,)
        A hash of the seed and the dilemma's id, from which its random numbers come.
    black : bool
        Whether masks are black boxes, and not the street behind.
    scale : float
        The share of a hidden tile's area that is masked.
    width : int
        The width of a scene, in pixels.
    sizes : tuple of float
        Multiples of the usual size, of which each tile has one at random.

    Examples
    --------
    >>> import choicelens as cl
    >>> scenes = cl.scenes.render(cl.simulate.moral_machine(3), hide="Dog").images
    >>> scenes.masked.tolist()
    [True, True, True]
    >>> scenes.regions["aside"]
    Box(top=32, left=80, height=40, width=80)
    """

    contents: np.ndarray
    hidden: np.ndarray
    keys: np.ndarray
    black: bool
    scale: float
    width: int
    sizes: tuple[float, ...]

    @property
    def regions(self) -> dict[str, Box]:
        """Each side's half of the crossing."""
        art = _artwork(self.width)
        top = round(art.zoom * street.CROSSING_TOP)
        left = Box(top, 0, height=len(art.road) - top, width=self.width // 2)
        return {SIDES[0]: left, SIDES[1]: left._replace(left=self.width - left.width)}

    @property
    def masked(self) -> np.ndarray:
        """Which dilemmas were masked, and not left untouched by `congruence`."""
        return np.asarray(self.hidden.any(axis=1))

    def take(self, cases: np.ndarray) -> Self:
        """Select the scenes of some dilemmas.

        Parameters
        ----------
        cases : array-like of int
            The dilemmas' positions.

        Returns
        -------
        Scenes
            Their scenes, which look the same as before.

        Examples
        --------
        >>> import choicelens as cl
        >>> scenes = cl.scenes.render(cl.simulate.moral_machine(5)).images
        >>> bool((scenes.take([4]).pixels([0]) == scenes.pixels([4])).all())
        True
        """
        contents, hidden, keys = self.contents[cases], self.hidden[cases], self.keys[cases]
        return replace(self, contents=contents, hidden=hidden, keys=keys)

    def pixels(self, cases: np.ndarray) -> np.ndarray:
        """Paint the scenes of some dilemmas.

        Parameters
        ----------
        cases : array-like of int
            The dilemmas' positions.

        Returns
        -------
        ndarray of uint8, (cases, 1, height, width, 3)
            RGB pixels. The second axis counts a case's pictures, and a dilemma has one.

        Examples
        --------
        >>> import choicelens as cl
        >>> scenes = cl.scenes.render(cl.simulate.moral_machine(5), width=80).images
        >>> scenes.pixels([0, 3]).shape
        (2, 1, 36, 80, 3)
        """
        art = _artwork(self.width)
        canvas = np.empty((len(cases), *art.road.shape), np.uint8)
        size = max(1, BATCH_PIXELS * 3 // art.road.size)
        for start in range(0, len(cases), size):
            batch = slice(start, start + size)
            self.take(np.asarray(cases)[batch])._paint(canvas[batch], art)
        return canvas[:, None]

    def _paint(self, canvas: np.ndarray, art: Artwork) -> None:
        """Paint the road, then the barriers and signals, and then the characters."""
        canvas[:] = art.road
        # Tile -1 is empty. A signal of -1 is red, which is tile 0, and one of 1 is green.
        barriers = self.contents[..., BARRIER] - 1
        signals = np.array([0, -1, 1])[self.contents[..., SIGNAL] + 1]
        # A black box covers a fixture's place even if it is empty, so as not to reveal it.
        for atlas, tiles, corners, variable in (
            (art.barrier, barriers, street.BARRIER_CORNERS, BARRIER),
            (art.signals, signals, street.SIGNAL_CORNERS, SIGNAL),
        ):
            masked = np.broadcast_to(self.hidden[:, variable, None], tiles.shape)
            spots = np.broadcast_to(corners * art.zoom, (*tiles.shape, 2))
            self._layer(canvas, atlas, tiles, spots, masked, DEPICTED[variable])

        tiles, masked = self._characters_in_turn()
        shape = (len(SIDES), PLACES)
        places = _draws(self.keys, "places", *shape).argsort(axis=2)
        jitter = street.JITTER * (2 * _draws(self.keys, "jitter", *shape, 2) - 1)
        spots = (street.PLACES[np.arange(len(SIDES))[:, None], places] + jitter) * art.zoom
        levels = (_draws(self.keys, "sizes", *shape) * len(self.sizes)).astype(int)
        # Neighbours can touch, so a layer holds one character from each side. The visible ones
        # come first in turn and are painted last, so that no mask lies on top of them.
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
        """Move (dilemmas, sides, 2) corners so that no enlarged tile leaves its side."""
        boxes = np.array(list(self.regions.values()))  # each is top, left, height, width
        return corners.clip(boxes[:, :2], boxes[:, :2] + boxes[:, 2:] - size)

    def _characters_in_turn(self) -> tuple[np.ndarray, np.ndarray]:
        """List each side's characters, and which of its places get a mask.

        Both arrays are (dilemmas, sides, places). A character is a position in `CHARACTERS`, or -1
        for none. A mask on an empty place is a decoy.
        """
        hidden = self.hidden[:, None, :SIGNAL]
        # Visible characters take their places first, so nothing about them depends on the hidden.
        order = np.argsort(hidden, axis=2, kind="stable")
        totals = np.take_along_axis(self.contents[..., :SIGNAL], order, axis=2).cumsum(axis=2)
        # Place i goes to the first kind, in that order, whose running total is above i.
        turn = (totals[:, :, None, :] <= np.arange(PLACES)[:, None]).sum(axis=3)
        present = turn < len(CHARACTERS)
        tiles = np.take_along_axis(order, turn.clip(max=len(CHARACTERS) - 1), axis=2)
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
        """Paste at most one tile on each side of each scene.

        `tiles` and `masked` are (dilemmas, sides), and `spots` holds the tiles' top left corners.
        `purpose` names the random numbers of the masks.
        """
        corners = spots.round().astype(int)
        plain = (tiles >= 0) & ~masked
        if plain.any():
            atlas.paste(canvas, plain.nonzero()[0], tiles[plain], corners[plain])
        if not self.black:  # only the rest of a partly inpainted tile needs pasting
            masked = masked & (tiles >= 0) & (self.scale < 1)
        if masked.any():
            draws = _draws(self.keys, purpose, len(SIDES), masks.DRAWS)[masked]
            covered = masks.rectangles(self.scale, draws, atlas.height, atlas.width)
            scenes = masked.nonzero()[0]
            atlas.paste(canvas, scenes, tiles[masked], corners[masked], covered, black=self.black)
