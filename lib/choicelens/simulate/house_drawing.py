"""Drawing a house whose windows can be counted, on a lawn that shows its charm."""

import numpy as np
from PIL import Image, ImageDraw

SIZE_PIXELS = 96
HORIZON_PIXELS = 62  # from the top
WALLS = np.array([(232, 220, 196), (214, 170, 140), (236, 232, 226), (226, 200, 130)])
DRY_LAWN = np.array([176, 150, 96])
LUSH_LAWN = np.array([46, 140, 58])
PETALS = ["#e8437a", "#ffd83d", "#b25fe0", "#ff7a2e"]


def draw_house(windows: int, charm: float, rng: np.random.Generator) -> Image.Image:
    """Draw a house with up to seven windows. As `charm` goes from 0 to 1, its lawn blooms."""
    size = (SIZE_PIXELS, SIZE_PIXELS)
    picture = Image.new("RGB", size, _shade((150, 190, 228), 20, rng))
    pen = ImageDraw.Draw(picture)
    for x, y in rng.uniform((-10, 0), (SIZE_PIXELS, 40), (3, 2)).tolist():  # clouds
        pen.ellipse((x, y, x + 24, y + 8), _shade((228, 232, 238), 8, rng))
    lawn = DRY_LAWN + charm * (LUSH_LAWN - DRY_LAWN)
    pen.rectangle([(0, HORIZON_PIXELS), size], _shade(lawn, 0, rng))
    left, top = int(rng.integers(4, 28)), int(rng.integers(22, 32))
    pen.rectangle((left, top, left + 64, top + 38), _shade(rng.choice(WALLS), 10, rng))
    roof = [(left - 4, top), (left + 32, top - int(rng.integers(10, 19))), (left + 68, top)]
    pen.polygon(roof, _shade((140, 70, 56), 25, rng))
    # There are two storeys of four places, and one on the ground floor has the door.
    door = 4 + int(rng.integers(4))
    others = rng.permutation(np.delete(np.arange(8), door)).tolist()
    for place in [door, *others[:windows]]:
        x = left + 4 + 15 * (place % 4) + int(rng.integers(3))
        y = top + 4 + 17 * (place // 4) + int(rng.integers(3))
        if place == door:
            pen.rectangle((x, y, x + 8, top + 38), "#6b4226")
        else:
            pen.rectangle((x, y, x + 8, y + 9), _shade((50, 96, 150), 15, rng), outline="white")
    flowers = rng.binomial(24, charm)
    for x, y in rng.uniform((0, 74), SIZE_PIXELS - 3, (flowers, 2)):
        pen.ellipse((x, y, x + 3, y + 3), PETALS[rng.integers(len(PETALS))])
    # Blotches and grain, so that no two pictures share exact colours.
    blotches = Image.fromarray(rng.normal(0, 7, (12, 12)).astype(np.float32)).resize(size)
    texture = np.asarray(blotches) + rng.uniform(-10, 10, size)
    return Image.fromarray((np.asarray(picture) + texture[..., None]).clip(0, 255).astype(np.uint8))


def _shade(colour: np.ndarray | tuple, within: float, rng: np.random.Generator) -> tuple[int, ...]:
    """A colour with each channel moved at random, by `within` at most."""
    return tuple((colour + rng.uniform(-within, within, 3)).clip(0, 255).astype(int).tolist())
