"""The pictures that go with choices."""

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from choicelens.data.arguments import whole_number
from choicelens.data.choice_data import ChoiceData
from choicelens.errors import ChoiceError
from choicelens.plots.figures import AxesGrid, panels_for
from choicelens.plots.style import literal, source_note

if TYPE_CHECKING:
    from choicelens.hybrid.fit import HybridFit

MOST_SHOWINGS = 200  # that are looked through for each distinct picture, since pictures recur


def gallery(
    pictures: Sequence[Any],
    captions: Sequence[str],
    *,
    title: str,
    columns: int = 2,
    ax: AxesGrid | None = None,
) -> np.ndarray:
    """Draw pictures in a grid.

    Parameters
    ----------
    pictures : sequence of numpy.ndarray or PIL.Image.Image
        Pictures of one size, in RGB or RGBA.
    captions : sequence of str
        A caption for each picture.
    title : str
        The heading.
    columns : int, default 2
        The number of pictures in a row of a new figure.
    ax : array of matplotlib.axes.Axes, optional
        Where to draw: axes for each picture, filled row by row.
        By default, a new figure in the course's theme.

    Returns
    -------
    numpy.ndarray of matplotlib.axes.Axes
        The panels: those given, or else the new figure's, as rows by columns.

    Raises
    ------
    ChoiceError
        If `ax` holds too few axes.

    Examples
    --------
    >>> import choicelens as cl
    >>> names = ["Girl", "Dog", "Cat"]
    >>> sprites = [cl.scenes.sprite(name) for name in names]
    >>> cl.plots.gallery(sprites, names, title="Three of the cast", columns=3).shape
    (1, 3)
    """
    height, width = np.shape(pictures[0])[:2]
    rows = math.ceil(len(pictures) / columns)
    inches = (9, 0.4 + rows * (9 / columns * height / width + 0.3))
    grid = panels_for(title, len(pictures), ax, shape=(rows, columns), inches=inches)
    is_enlarged = width < 200 and columns < 4
    for panel in grid.flat:
        panel.axis("off")
    for panel, picture, caption in zip(grid.flat, pictures, captions, strict=False):
        panel.imshow(np.full((height, width, 3), 0.72))  # shows through where a picture is clear
        panel.imshow(picture, interpolation="nearest" if is_enlarged else "antialiased")
        literal(panel.set_title(caption, loc="center", fontsize=9, fontweight="normal"))
    return grid


def scenes(
    shown: Mapping[str, ChoiceData], cases: Sequence[int], *, title: str, ax: AxesGrid | None = None
) -> np.ndarray:
    """Draw some cases' scenes, with a column for each version of the data.

    Parameters
    ----------
    shown : mapping of str to ChoiceData
        Data with images, as from `cl.scenes.render`, by their captions.
    cases : sequence of int
        The positions of the cases to show.
    title : str
        The heading.
    ax : array of matplotlib.axes.Axes, optional
        Where to draw: axes for each case and version, filled row by row.
        By default, a new figure in the course's theme.

    Returns
    -------
    numpy.ndarray of matplotlib.axes.Axes
        The panels: those given, or else the new figure's, as rows by columns.

    Raises
    ------
    ChoiceError
        If some data have no images, or `ax` holds too few axes.

    Examples
    --------
    >>> import choicelens as cl
    >>> data = cl.simulate.moral_machine(10)
    >>> shown = {"untouched": cl.scenes.render(data), "no men": cl.scenes.render(data, ["Man"])}
    >>> cl.plots.scenes(shown, [0], title="One dilemma, twice").shape
    (1, 2)
    """
    pictures = []
    for case in cases:
        for label, data in shown.items():
            if data.images is None:
                raise ChoiceError(f"`{label}` has no images. Render it first.")
            pictures.append(data.images.pixels(np.array([case]))[0, 0])
    captions = list(shown) * len(cases)
    title += source_note(shown)
    return gallery(pictures, captions, title=title, columns=max(2, len(shown)), ax=ax)


def favourites(
    fit: "HybridFit", data: ChoiceData | None = None, count: int = 6, *, ax: AxesGrid | None = None
) -> np.ndarray:
    """Draw the pictures to which the neural term gives the highest utility, above the lowest.

    Each is captioned with its alternative and its term, relative to its rivals in that case.

    Parameters
    ----------
    fit : HybridFit
        A result of `cl.lmnl` on pictures.
    data : ChoiceData, optional
        The data whose pictures are ranked. By default, those that were fitted.
    count : int, default 6
        The number of pictures in each row, if there are so many distinct ones.
    ax : array of matplotlib.axes.Axes, optional
        Where to draw: two rows of `count` axes, filled row by row.
        By default, a new figure in the course's theme.

    Returns
    -------
    numpy.ndarray of matplotlib.axes.Axes
        The panels: those given, or else the new figure's, as rows by columns.

    Raises
    ------
    ChoiceError
        If the data have no images, `count` is not a whole number above 0, or `ax` holds too few
        axes.

    Examples
    --------
    >>> import choicelens as cl
    >>> shown = cl.scenes.render(cl.simulate.moral_machine(200), width=64)
    >>> fit = cl.lmnl("Girl + Dog", shown, method="joint", epochs=1, progress=False)
    >>> cl.plots.favourites(fit, count=3).shape
    (2, 3)
    """
    count = whole_number("count", count)
    data = fit.as_seen(data)
    if data.images is None:
        raise ChoiceError("These data have no images.")
    term = fit.neural_term(data, long=True)
    cases, _ = np.nonzero(data.available.T)
    showings = pd.DataFrame({"case": cases, "alt": term.index.get_level_values(-1)})
    ranked = showings.assign(term=term.to_numpy()).sort_values("term")
    best = _distinct_pictures(data, ranked[::-1], count)
    worst = _distinct_pictures(data, ranked, count)
    columns = min(len(best), len(worst))
    pictures, captions = zip(*best[:columns], *worst[:columns], strict=True)
    title = f"Liked most (top) and least, against their rivals{source_note({'': data})}"
    return gallery(pictures, captions, title=title, columns=columns, ax=ax)


def _distinct_pictures(data: ChoiceData, showings: pd.DataFrame, count: int) -> list[tuple]:
    """The first `count` different pictures in rows of (case, alt, term), with their captions."""
    # The originals are easier to recognise than what erasing has left of them.
    images: Any = getattr(data.images, "original", data.images)
    found: dict[bytes, tuple[np.ndarray, str]] = {}
    for case, alt, term in showings.head(MOST_SHOWINGS * count).itertuples(index=False):
        pictures = images.pixels(np.array([case]))[0]
        if images.regions:
            picture = images.regions[alt].crop(pictures[0])
        else:  # a picture for each alternative, or one for the whole case
            slot = next(i for i in range(len(data.available)) if data.alt_at(i, case) == alt)
            picture = pictures[slot % len(pictures)]
        found.setdefault(picture.tobytes(), (picture, f"{alt}: {term:+.1f}"))
        if len(found) == count:
            break
    return list(found.values())
