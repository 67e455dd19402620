"""Which pixels of a tile a mask covers."""

import numpy as np

DRAWS = 3  # random numbers that one rectangle needs


def rectangles(scale: float, draws: np.ndarray, height: int, width: int) -> np.ndarray:
    """Return (tiles, height, width) masks of random rectangles that cover a share `scale`.

    `draws` holds uniform numbers, (tiles, 3): the rectangle's shape and its two offsets.
    """
    area = scale * height * width
    # Between scale^(3/4) and scale^(1/4) of the height, so that both sides always fit.
    tall = np.round(height * scale ** (0.25 + draws[:, 0] / 2)).clip(1, height)
    wide = np.round(area / tall).clip(0, width)

    def span(length: np.ndarray, draw: np.ndarray, limit: int) -> np.ndarray:
        start = np.floor(draw * (limit - length + 1))[:, None]
        return (np.arange(limit) >= start) & (np.arange(limit) < start + length[:, None])

    return span(tall, draws[:, 1], height)[:, :, None] & span(wide, draws[:, 2], width)[:, None, :]
