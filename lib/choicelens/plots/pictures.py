"""The pictures that go with choices."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import matplotlib.pyplot as plt
import numpy as np

from choicelens.data.arguments import whole_number
from choicelens.data.choice_data import ChoiceData
from choicelens.errors import ChoiceError
from choicelens.plots.style import (
    heading,
    literal,
    source_note,
    theme,
)

if TYPE_CHECKING:
    from choicelens.hybrid.fit import HybridFit


def gallery(
    pictures: Sequence[Any], captions: Sequence[str], *, title: str, columns: int = 2
) -> None:
    """Pictures in a grid."""
    theme()
    height, width = np.shape(pictures[0])[:2]
    rows = -(-len(pictures) // columns)
    size = (9, 0.4 + rows * (9 / columns * height / width + 0.3))
    figure, grid = plt.subplots(rows, columns, figsize=size, layout="constrained", squeeze=False)
    heading(figure, title)
    for ax in grid.flat:
        ax.axis("off")
    for ax, picture, caption in zip(grid.flat, pictures, captions, strict=False):
        ax.imshow(np.full((height, width, 3), 0.72))  # shows through where a picture is clear
        ax.imshow(
            picture, interpolation="nearest" if width < 200 and columns < 4 else "antialiased"
        )
        literal(ax.set_title(caption, loc="center", fontsize=9, fontweight="normal"))


def scenes(shown: Mapping[str, ChoiceData], cases: Sequence[int], *, title: str) -> None:
    """The scenes at some positions, with a column for each version of the data."""
    pictures, captions = [], []
    for case in cases:
        for label, data in shown.items():
            if data.images is None:
                raise ChoiceError(f"`{label}` has no images. Render it first.")
            pictures.append(data.images.pixels(np.array([case]))[0, 0])
            captions.append(label)
    gallery(pictures, captions, title=title + source_note(shown), columns=max(2, len(shown)))


def favourites(fit: "HybridFit", data: ChoiceData | None = None, count: int = 6) -> None:
    """The pictures to which the network gives the highest utility, and the lowest."""
    data, count = fit.as_seen(data), whole_number("count", count)
    if data.images is None:
        raise ChoiceError("These data have no images.")
    data, by_slot = fit._neural_term(data)
    assert data.images is not None
    term, boxes = np.where(data.available, by_slot, np.nan).T, data.images.regions
    # The originals are easier to recognise than what erasing has left of them.
    images = getattr(data.images, "original", data.images)
    ranked = np.argsort(term, axis=None)[: np.isfinite(term).sum()]
    rows = []
    for order in (ranked[::-1], ranked):
        found: dict[bytes, tuple[np.ndarray, str]] = {}
        for case, slot in zip(*np.unravel_index(order[: 200 * count], term.shape), strict=True):
            pictures, alt = images.pixels(np.array([case]))[0], data.alt_at(slot, case)
            picture = boxes[alt].crop(pictures[0]) if boxes else pictures[slot % len(pictures)]
            found.setdefault(picture.tobytes(), (picture, f"{alt}: {term[case, slot]:+.1f}"))
            if len(found) == count:
                break
        rows.append([*found.values()])
    columns = min(map(len, rows))
    shown, captions = zip(*rows[0][:columns], *rows[1][:columns], strict=True)
    title = f"Liked most (top) and least, against their rivals{source_note({'': data})}"
    gallery(shown, captions, title=title, columns=columns)
