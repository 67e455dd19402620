"""Pasting many tiles onto many pictures at once."""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image


class Atlas:
    """Tiles of one size, ready to blend. Tile -1 is empty."""

    def __init__(self, tiles: Sequence[Image.Image]) -> None:
        self.width, self.height = tiles[0].size
        every = [*tiles, Image.new("RGBA", tiles[0].size)]
        rgba = np.stack([np.asarray(tile.convert("RGBa")) for tile in every]).astype(np.uint16)
        # Channels are folded into the row, which makes numpy's inner loops three times as long.
        shape = (len(every), self.height, 3 * self.width)
        self.colour = rgba[..., :3].reshape(shape).astype(np.uint8)
        # The colours are premultiplied by alpha. Transparency is in 256ths, so that blending
        # divides by a shift, and it is exactly zero where a tile is opaque.
        alpha = rgba[..., 3]
        self.transparency = np.where(alpha == 255, 0, 256 - alpha).repeat(3).reshape(shape)

    def paste(
        self,
        canvas: np.ndarray,
        pictures: np.ndarray,
        tiles: np.ndarray,
        corners: np.ndarray,
        covered: np.ndarray | None = None,
        *,
        black: bool = False,
    ) -> None:
        """Blend tiles, which must not overlap, into (pictures, height, width, 3) bytes.

        Parameters
        ----------
        canvas : ndarray of bytes, (pictures, height, width, 3)
            It is changed in place.
        pictures, tiles : ndarray of int, (n,)
            For each tile that is pasted: on which picture, and which of the atlas it is.
        corners : ndarray of int, (n, 2)
            The top and left of each. A tile that would stick out is moved inside.
        covered : ndarray of bool, (n, tile height, tile width), optional
            The pixels at which a tile is left out.
        black : bool, default False
            Paint those pixels black instead.
        """
        rows = canvas.reshape(*canvas.shape[:2], -1)
        # A view of every tile-sized window, so that one assignment writes all the tiles.
        windows = sliding_window_view(rows, self.colour.shape[1:], axis=(1, 2), writeable=True)
        top, left = corners.clip(0, np.subtract(canvas.shape[1:3], (self.height, self.width))).T
        behind = windows[pictures, top, 3 * left]
        blended = (behind * self.transparency[tiles] >> 8).astype(np.uint8) + self.colour[tiles]
        if covered is not None:
            blended = np.where(covered.repeat(3, axis=2), 0 if black else behind, blended)
        windows[pictures, top, 3 * left] = blended
